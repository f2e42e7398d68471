package core

import (
	"cmp"
	"slices"

	"github.com/gompi/gompi/internal/base/datatype"
)

// This file has the point-to-point calls that are built on the basic ones.

// A packedSend is a send whose data is a packed copy, on the host.
type packedSend struct {
	Transfer
	job  *Job
	data []byte
	// request and hooks serve a buffered send, which releases itself.
	request  Request
	hooks    Hooks
	detached bool // the call that started it has returned
}

func (c *Comm) pack(t *Transfer) (*packedSend, error) {
	p, ok := c.Job.packedSends.Get().(*packedSend)
	if !ok {
		p = &packedSend{job: c.Job}
		p.hooks.OnDone = func(*Request) {
			if p.detached {
				p.release()
			}
		}
	}
	size := t.Buffer.Size()
	p.data = slices.Grow(p.data[:0], size)[:size]
	p.Transfer = *t
	c.Job.checker.sign(&p.Transfer)
	p.Buffer = datatype.Of(p.data)
	if t.Buffer.Memory == datatype.Host {
		t.Buffer.Pack(p.data, 0)
		return p, nil
	}
	alone := c.Job.NewComm(c.Job.NewContext(), c.Job.Self.Group, nil).Untimed()
	_, err := alone.Sendrecv(&Transfer{Call: t.Call, Buffer: t.Buffer}, &Transfer{Call: t.Call, Buffer: p.Buffer})
	return p, err
}

// release keeps the memory for another copy.
func (p *packedSend) release() { p.job.packedSends.Put(p) }

// TrySend sends a message if its arguments are plainly right and it can leave at once.
func (c *Comm) TrySend(t *Transfer) bool {
	return c.direct(t) && !c.observed() && c.w.TrySend(&c.wire, t)
}

// IsendCopy starts sending a copy of t's data. Unless the request is refused, ended runs as the
// send ends, under the worker's lock.
func (c *Comm) IsendCopy(t *Transfer, ended func()) (*Request, error) {
	p, err := c.pack(t)
	if err != nil {
		return nil, err
	}
	send := p.Transfer // p may be in use again before Isend returns
	send.Hooks = &Hooks{OnDone: func(*Request) {
		p.release()
		ended()
	}}
	return c.Isend(&send, nil), nil
}

// Bsend returns at once: what cannot leave yet is copied, and sent in the background.
func (c *Comm) Bsend(t *Transfer) error {
	if ok, err := c.route(t, false); !ok {
		return err
	}
	if c.Timed() {
		_, call := c.BeginCall(t.Call, Starts)
		defer call.End()
		call.Gave(t.Peer, t.Buffer.Size())
	}
	if c.w.TrySend(&c.wire, t) {
		return nil
	}
	p, err := c.pack(t)
	if err != nil {
		return err
	}
	p.request, p.Hooks, p.detached = Request{}, &p.hooks, false
	c.w.Do(func() {
		c.w.StartSend(&c.wire, &p.Transfer, &p.request)
		c.w.Flush()
		if p.detached = p.request.Pending(); !p.detached {
			err = p.request.Err()
			p.release()
		}
	})
	return c.failed(t, err)
}

// replaces reports whether a receive may overwrite what a send has yet to read.
func (c *Comm) replaces(send, recv *Transfer) bool {
	return !c.Null() && send.Peer != ProcNull && recv.Peer != ProcNull
}

// SendrecvReplace is Sendrecv where both have the same buffer.
func (c *Comm) SendrecvReplace(send, recv *Transfer) (Status, error) {
	if !c.replaces(send, recv) {
		return c.Sendrecv(send, recv)
	}
	p, err := c.pack(send)
	if err != nil {
		return emptyStatus(), err
	}
	defer p.release()
	return c.Sendrecv(&p.Transfer, recv)
}

// IsendrecvReplace is Isendrecv where both have the same buffer.
func (c *Comm) IsendrecvReplace(send, recv *Transfer, r *Request) *Request {
	if !c.replaces(send, recv) {
		return c.isendrecv(send, recv, nil, r)
	}
	p, err := c.pack(send)
	if err != nil {
		return c.Finished(send.Call, err, r)
	}
	return c.isendrecv(&p.Transfer, recv, p, r)
}

// Isendrecv starts a send and a receive with one request, whose status is the receive's.
// Cancel withdraws the receive alone. The end of a context withdraws both, with the errors
// of Sendrecv. See Isend for r.
func (c *Comm) Isendrecv(send, recv *Transfer, r *Request) *Request {
	return c.isendrecv(send, recv, nil, r)
}

// isendrecv releases packed, unless that is nil, when the send has ended.
func (c *Comm) isendrecv(send, recv *Transfer, packed *packedSend, r *Request) *Request {
	sends, err := c.route(send, false)
	if err != nil {
		return c.Finished(send.Call, err, r)
	}
	if !sends {
		return c.Irecv(recv, r)
	}
	receives, err := c.route(recv, true)
	if err != nil {
		return c.Finished(recv.Call, err, r)
	}
	var call *TimedCall
	if c.Timed() {
		_, call = c.BeginCall(send.Call, Starts)
		defer call.End()
		call.Gave(send.Peer, send.Buffer.Size())
	}
	c.w.Do(func() {
		if r == nil {
			r = c.w.NewRequest()
		}
		x := c.Job.newExchange()
		x.whole, x.packed, x.pending = r, packed, 3
		send.Sync, send.Hooks, recv.Hooks = send.Sync || c.stop != nil, &x.halves, &x.halves
		c.w.StartSend(&c.wire, send, &x.out)
		x.receives = receives
		if receives {
			if call != nil {
				call.countOnMatch(recv)
			}
			c.w.StartRecv(&c.wire, recv, &x.in)
		} else {
			x.in.FinishAs(nullStatus())
			x.pending--
		}
		recv.Hooks = &x.hooks
		c.w.BeginTransfer(&c.wire, recv, true, r)
		c.adopt(r, recv.Call, recv)
		x.halfEnded(nil)
		c.w.Flush()
	})
	return r
}

// An exchange is a pending Isendrecv. The worker's lock guards it.
type exchange struct {
	job           *Job
	whole         *Request
	in, out       Request
	hooks, halves Hooks
	packed        *packedSend
	// pending counts the halves that have not ended, and the call that starts them.
	pending  int
	receives bool
	expired  error // the context's, if that has cancelled it
}

func (j *Job) newExchange() *exchange {
	x, reused := j.exchanges.Get()
	if !reused {
		x = &exchange{job: j}
		x.hooks.OnCancel, x.hooks.Parts, x.halves.OnDone = x.cancel, []*Request{&x.in, &x.out}, x.halfEnded
	}
	x.in, x.out, x.expired = Request{}, Request{}, nil
	return x
}

func (x *exchange) cancel(cause error) {
	x.expired = cmp.Or(x.expired, cause)
	x.pending++
	x.job.Worker.Cancel(&x.in, nil)
	if cause != nil {
		x.job.Worker.Cancel(&x.out, nil)
	}
	x.halfEnded(nil)
}

func (x *exchange) halfEnded(*Request) {
	w := x.job.Worker
	if x.out.Err() != nil {
		w.Cancel(&x.in, nil)
	}
	x.pending--
	if x.pending > 0 {
		return
	}
	if x.job.instrumented {
		w.Await(&x.in, nil) // it has ended, and this tells the trace
	}
	s, err := x.in.Status(), cmp.Or(x.out.Err(), x.in.Err())
	if unsent, unreceived := x.out.Status().Cancelled, s.Cancelled; x.expired != nil {
		s.Cancelled = unsent && (unreceived || !x.receives)
		if err == nil && !s.Cancelled {
			err = halfDone(x.expired, unsent, unreceived)
		}
	}
	if x.packed != nil {
		x.packed.release()
	}
	w.FinishTransfer(x.whole, s, err)
	x.whole, x.packed = nil, nil
	x.job.exchanges.Put(x)
}
