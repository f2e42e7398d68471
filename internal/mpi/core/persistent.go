package core

import (
	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
)

// Mode says what a PersistentTransfer does.
type Mode uint8

// The modes. A synchronous send is a Sending with Transfer.Sync.
const (
	Sending Mode = iota
	Buffering
	Receiving
)

// PersistentTransfer is a send or receive that can be started again and again,
// also after its communicator has been freed.
type PersistentTransfer struct {
	comm Comm
	mode Mode
	// routed is set if it has a peer, and nothing to do at a start but to post.
	routed bool

	// externals are the members outside the job, on which it has a hold until Free.
	externals []int
	// The worker's lock guards the rest.
	transfer Transfer
	last     *Request
	// starting is set while startInFull is at work without the lock.
	starting, freed bool
}

// InitTransfer checks and keeps the arguments of a send or receive.
func (c *Comm) InitTransfer(t *Transfer, mode Mode) (*PersistentTransfer, error) {
	routed, err := c.route(t, mode == Receiving)
	if err != nil {
		return nil, err
	}
	return &PersistentTransfer{comm: c.outlivingFree(), externals: c.holdExternals(), transfer: *t, mode: mode, routed: routed && mode != Buffering && !c.observed()}, nil
}

// Start starts the transfer, which must not be running. See Isend for r.
func (p *PersistentTransfer) Start(r *Request) *Request {
	c := &p.comm
	var err error
	c.w.Do(func() {
		if err = p.startError(r); err != nil {
			return
		}
		if p.routed && p.mode == Sending {
			r = c.w.StartSend(&c.wire, &p.transfer, r)
		} else {
			if r == nil {
				r = c.w.NewRequest()
			}
			if p.routed {
				c.w.StartRecv(&c.wire, &p.transfer, r)
			}
		}
		p.last, p.starting = r, !p.routed
	})
	switch {
	case err != nil:
		return c.Finished(p.transfer.Call, err, r)
	case p.routed:
		return r
	}
	defer c.w.Do(func() { p.starting = false })
	return p.startInFull(r)
}

func (p *PersistentTransfer) startInFull(r *Request) *Request {
	switch c, t := &p.comm, p.transfer; p.mode {
	case Sending:
		return c.Isend(&t, r)
	case Buffering:
		return c.Finished(t.Call, c.Bsend(&t), r)
	default:
		return c.Irecv(&t, r)
	}
}

// startError says why p cannot be started. A binding may use one request for all runs.
func (p *PersistentTransfer) startError(r *Request) error {
	if p.freed {
		return errs.New(errs.Request, "it has been freed")
	}
	if p.starting {
		return errs.New(errs.Request, "it is still running")
	}
	if last := p.last; last != nil && last != r && !last.Finished() {
		p.comm.w.Progress()
		if last.Pending() {
			return errs.New(errs.Request, "it is still running")
		}
		p.comm.w.Await(last, nil)
	}
	return nil
}

// Free ends the use of p. A run that is under way goes on.
func (p *PersistentTransfer) Free() error {
	c, again := &p.comm, false
	c.w.Do(func() {
		c.Job.checker.forget(p.last)
		again, p.freed, p.last = p.freed, true, nil
		c.releaseExternals(p.externals)
		p.externals = nil
		if p.routed {
			p.transfer.Buffer = datatype.Buffer{}
		}
	})
	if again {
		return c.Fail("Free", errs.New(errs.Request, "it has been freed"))
	}
	return nil
}
