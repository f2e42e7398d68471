package core

import (
	"context"

	"github.com/gompi/gompi/internal/ucx/worker"
)

// Request is a nonblocking call. The worker completes it, alone or in a list.
type Request = worker.Request

// Finished returns the request of a call that could not start, or with a nil error of one
// that had nothing to do. That is r, which must be zero, or for nil a new one. C may be nil.
func (c *Comm) Finished(call string, err error, r *Request) *Request {
	if r == nil {
		r = new(Request)
	}
	if err != nil && c.Null() {
		r.FinishWith(nil, call, c.name(call, "", err))
	} else if err != nil {
		r.FinishWith(&c.wire, call, err)
	}
	return r
}

// Report implements worker.Owner.
func (s *state) Report(f worker.Failure) error {
	c := &Comm{state: s}
	if f.PointToPoint {
		return c.FailWith(f.Call, f.Peer, f.Tag, f.Err)
	}
	return c.Fail(f.Call, f.Err)
}

// Begin makes a zero Request stand for other work than a transfer, until Worker.Finish. If
// c's context ends first, the request is cancelled. Begin needs the worker's lock.
func (c *Comm) Begin(call string, hooks *Hooks, r *Request) {
	c.w.Begin(&c.wire, call, hooks, r)
	c.adopt(r, call, nil)
}

// observed reports whether a nonblocking call needs more than the worker does for it.
func (c *Comm) observed() bool { return raceEnabled || c.stop != nil || c.Job.instrumented }

// startObserved starts a transfer as usual, and shows it to the profiler, the race detector,
// the checks and the context.
func (c *Comm) startObserved(t *Transfer, receive bool, r *Request) *Request {
	_, call := c.BeginCall(t.Call, Starts)
	defer call.End()
	shadowed := *t
	if receive {
		call.countOnMatch(&shadowed)
	} else {
		call.Gave(t.Peer, t.Buffer.Size())
	}
	endShadow := shadowTransfer(&shadowed, receive)
	if r == nil {
		r = new(Request)
	}
	c.w.Do(func() {
		if receive {
			c.w.StartRecv(&c.wire, &shadowed, r)
		} else {
			c.w.StartSend(&c.wire, &shadowed, r)
			c.Job.checker.trackSend(c, r, t)
		}
		c.adopt(r, t.Call, t)
		if endShadow != nil {
			c.w.Observe(&c.wire, r, endShadow)
		}
	})
	return r
}

// adopt follows the start of a request that the program is going to hold. T is nil unless
// the request is a transfer.
func (c *Comm) adopt(r *Request, call string, t *Transfer) {
	c.Job.checker.trackRequest(c, r, call, t)
	if c.stop != nil && r.Pending() {
		c.watchContext(r)
	}
}

func (c *Comm) watchContext(r *Request) {
	w, ctx := c.w, c.ctx
	stop := context.AfterFunc(ctx, func() {
		w.Do(func() { w.Cancel(r, ctx.Err()) })
		if r.Pending() {
			w.AfterGrace(func() { w.Abandon(r) })
		}
	})
	w.Observe(&c.wire, r, func(*Request) { stop() })
	w.MarkCancellable(r)
}

// Untrack exempts a request from the checks, because the program may never wait for it, or
// may learn of its completion in a way that they do not see.
func Untrack(r *Request) {
	if r.Finished() {
		return
	}
	if s, ok := r.Comm().Owner.(*state); ok && s.Job.checker != nil {
		s.w.Do(func() { s.Job.checker.forget(r) })
	}
}
