package core

import (
	"errors"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/collectives/reduce"
	"github.com/gompi/gompi/internal/collectives/schedule"
)

// Collective runs a blocking collective. Name is the call as the user made it, for
// errors. If c's context ends first, the communicator is revoked.
func (c *Comm) Collective(name string, call *schedule.Call) error {
	if c.Null() || c.stop != nil || c.freed.Load() || c.Job.profiler != nil {
		return c.collectiveWithChecks(name, call)
	}
	return c.runBlocking(name, call)
}

// Intercepted returns a view of c whose blocking collectives are passed to f instead of being made.
func (c *Comm) Intercepted(f func(name string, call *schedule.Call) error) *Comm {
	// A channel that is never closed takes the view off the path of plain calls.
	return &Comm{state: c.state, stop: make(chan struct{}), intercept: &f}
}

func (c *Comm) collectiveWithChecks(name string, call *schedule.Call) error {
	if !c.Null() && c.intercept != nil {
		own := *call // so that every caller's can stay on its stack
		return c.Fail(name, (*c.intercept)(name, &own))
	}
	if c.Timed() {
		_, timed := c.BeginCall(name, Waits)
		defer timed.End()
		timed.CountCollective(call)
	}
	if err := c.CheckCollective(); err != nil {
		return c.Fail(name, err)
	}
	return c.runBlocking(name, call)
}

// runBlocking starts a collective and waits for it.
func (c *Comm) runBlocking(name string, call *schedule.Call) (err error) {
	c.w.Do(func() {
		t := c.collectives
		if t == nil || t.busy {
			if t, err = c.beginBlocking(); err != nil {
				return
			}
		}
		b, q := &t.blocking, t.queue
		t.busy, b.comm = true, c
		if c.Remote == nil && !c.Job.sumsExactly(call.Kernel) {
			err = b.Prepare(call, c.rank, len(c.peers))
		} else {
			err = b.prepare(c, call)
		}
		if err == nil {
			if c.Job.checker != nil {
				q.compare(c.comparison(name, call, b))
			}
			q.enter(name, b)
			if c.w.Faults() != q.faults {
				q.checkFaults()
			}
			if ended, failure := q.Start(&b.Operation); !ended || failure != nil {
				err = c.concludeBlocking(name, b, ended, failure)
			}
			c.w.Flush()
		}
		b.Operation.ClearBuffers()
		if b.builder != nil {
			b.builder.reset()
		}
		t.busy = c.held
	})
	if err != nil {
		return c.Fail(name, err)
	}
	return nil
}

// concludeBlocking returns the outcome of a blocking collective that has not succeeded at once.
func (c *Comm) concludeBlocking(name string, b *collective, ended bool, failure error) (err error) {
	if ended {
		err = b.end(failure)
	} else {
		err = c.awaitCollective(name, b)
	}
	if err != nil && c.collectives.SharingFailed && errors.Is(err, errs.Unsupported) {
		c.w.Flush()
		c.w.Unlocked(func() { err = c.DeathOr(err) })
	}
	return err
}

// awaitCollective drives a blocking collective to its end.
func (c *Comm) awaitCollective(name string, b *collective) error {
	q := b.queue
	for cancel := c.stop; ; cancel = nil {
		c.w.Drive(func() (moved, done bool) {
			if b.Running() {
				moved, _ = q.advance()
			}
			return moved, !b.Running()
		}, func() *Request {
			if b.request == nil {
				q.leaveToWorker(name, b, &q.owner.request)
			}
			return b.request
		}, cancel)
		if !b.Running() {
			return b.err
		}
		b.cancel(c.ctx.Err())
	}
}

// beginBlocking marks the start of a blocking collective. Setting busy to c.held ends it.
func (c *Comm) beginBlocking() (*commCollectives, error) {
	t := c.collectiveState()
	if t.busy && !c.held {
		return nil, errs.New(errs.Sync, "another goroutine is in a blocking collective on this communicator; give each its own Dup")
	}
	t.busy = true
	return t, nil
}

// BeginCompound starts a blocking call that consists of several collectives, which
// the caller runs on the view returned. Until c.EndCompound, blocking collectives of
// other goroutines are refused, so none can come between them.
func (c *Comm) BeginCompound() (*Comm, error) {
	if err := c.CheckCollective(); err != nil {
		return nil, err
	}
	var err error
	c.w.Do(func() { _, err = c.beginBlocking() })
	if err != nil {
		return nil, err
	}
	view := *c
	view.held = true
	return &view, nil
}

// EndCompound ends a BeginCompound of c.
func (c *Comm) EndCompound() {
	c.w.Do(func() { c.collectiveState().busy = c.held })
}

// CheckCollective is Usable for a call that other ranks will wait for. If c's
// context has ended it revokes the communicator, so that they do not wait forever.
func (c *Comm) CheckCollective() error {
	err := c.Usable()
	if err != nil && !c.Null() && !c.freed.Load() {
		c.w.Do(func() { c.RevokeForContext() })
	}
	return err
}

// StartCollective starts a collective, whose errors come from its request. See Isend for r.
// Only the call's buffers, kernel and steps stay in use.
func (c *Comm) StartCollective(name string, call *schedule.Call, r *Request) *Request {
	if c.Timed() {
		_, timed := c.BeginCall(name, Starts)
		defer timed.End()
		timed.CountCollective(call)
	}
	err := c.CheckCollective()
	if err == nil {
		var endShadow func(*Request)
		if raceEnabled {
			shadowed := *call
			call, endShadow = &shadowed, c.shadowCollective(&shadowed)
		}
		c.w.Do(func() {
			o, q := c.Job.collectives.takeOperation(), c.collectiveState().queue
			if err = o.prepare(c, call); err != nil {
				return
			}
			if c.Job.checker != nil {
				q.compare(c.comparison(name, call, o))
			}
			r = q.startNonblocking(name, o, r)
			if endShadow != nil {
				c.w.Observe(&c.wire, r, endShadow)
			}
		})
		if err != nil && endShadow != nil {
			endShadow(nil)
		}
	}
	if err != nil {
		return c.Finished(name, c.Fail(name, err), r)
	}
	return r
}

// startNonblocking needs the worker's lock. See Isend for r.
func (q *queue) startNonblocking(name string, o *collective, r *Request) *Request {
	c := o.comm
	ended, err := q.start(name, o)
	switch {
	case r != nil:
	case ended && err == nil && !c.observed():
		r = c.w.Succeeded()
	default:
		r = c.w.NewRequest()
	}
	if !ended {
		q.leaveToWorker(name, o, r)
	} else if err != nil {
		c.w.Begin(&c.wire, name, nil, r)
		c.w.Finish(r, err)
	}
	c.adopt(r, name, nil)
	c.Job.checker.trackCollective(r, o)
	c.w.Flush()
	return r
}

// PersistentCollective is a collective that can be started again and again. It
// has a queue of its own, so ranks may start theirs in different orders.
type PersistentCollective struct {
	name  string
	op    collective
	queue *queue // nil once freed
	// comparison checks the ranks' arguments before the first run, in a checked job.
	comparison *schedule.Call
	volume     volume // of each run, in a timed job
}

// InitCollective makes a persistent collective. All ranks make theirs in the
// same order.
func (c *Comm) InitCollective(name string, call *schedule.Call) (*PersistentCollective, error) {
	if err := c.CheckCollective(); err != nil {
		return nil, c.Fail(name, err)
	}
	p := &PersistentCollective{name: name}
	p.op.bind()
	if c.Timed() {
		p.volume = c.volumeOf(call)
	}
	var err error
	c.w.Do(func() {
		err = p.op.prepare(c, call)
		if err == nil {
			t := c.collectiveState()
			t.lastQueue = t.lastQueue%schedule.MaxQueue + 1
			p.queue, p.comparison = t.newQueue(t.lastQueue), c.comparison(name, call, &p.op)
		}
	})
	if err != nil {
		return nil, c.Fail(name, err)
	}
	return p, nil
}

// Start starts p, which must not be running. See Isend for r.
func (p *PersistentCollective) Start(r *Request) *Request {
	c := p.op.comm
	if c.Timed() {
		_, timed := c.BeginCall(p.name, Starts)
		defer timed.End()
		timed.count(p.volume)
	}
	var err error
	c.w.Do(func() {
		switch {
		case p.queue == nil:
			err = errs.New(errs.Request, "it has been freed")
		case p.op.Running():
			err = errs.New(errs.Request, "it is still running")
		case c.ctx != nil && c.ctx.Err() != nil:
			c.RevokeForContext()
			err = c.ctx.Err()
		default:
			p.queue.compare(p.comparison)
			p.comparison = nil
			r = p.queue.startNonblocking(p.name, &p.op, r)
		}
	})
	if err != nil {
		return c.Finished(p.name, c.Fail(p.name, err), r)
	}
	return r
}

// Free releases p, once it has stopped running.
func (p *PersistentCollective) Free() error {
	c := p.op.comm
	var q *queue
	c.w.Do(func() {
		q = p.queue
		p.queue = nil
		if q != nil {
			q.close()
		}
	})
	if q == nil {
		return c.Fail("Free", errs.New(errs.Request, "it has been freed"))
	}
	return nil
}

// Barrier returns once every rank has called it. Like the three below, it is a
// shorthand for Collective on host memory.
func (c *Comm) Barrier(name string) error {
	return c.Collective(name, &schedule.Call{Kind: schedule.Barrier})
}

// Bcast gives every rank the root's buf.
func (c *Comm) Bcast(name string, buf []byte, root int) error {
	return c.Collective(name, &schedule.Call{Kind: schedule.Bcast, Recv: datatype.Of(buf), Root: root})
}

// Allreduce reduces every rank's buf, in place.
func (c *Comm) Allreduce(name string, buf []byte, k *reduce.Kernel) error {
	return c.Collective(name, &schedule.Call{Kind: schedule.Allreduce, Recv: datatype.Of(buf), Kernel: k, InPlace: true})
}

// Allgather returns every rank's send, one after another.
func (c *Comm) Allgather(name string, send []byte) ([]byte, error) {
	if c.Null() {
		return nil, c.Fail(name, c.Usable())
	}
	all := make([]byte, len(send)*len(c.peers))
	return all, c.Collective(name, &schedule.Call{Kind: schedule.Allgather, Send: datatype.Of(send), Recv: datatype.Of(all)})
}
