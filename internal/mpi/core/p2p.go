package core

import (
	"errors"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// Each point-to-point operation has one entry here, for every binding. It checks the
// arguments, hands them to the worker, and names the call, rank, peer and tag in an error.

// Transfer is the arguments of a point-to-point call. The core sets its Process.
type Transfer = worker.Transfer

// Hooks lets a caller take part in a transfer.
type Hooks = worker.Hooks

// Status describes a received or probed message.
type Status = worker.Status

func emptyStatus() Status { return Status{Source: AnySource, Tag: AnyTag} }
func nullStatus() Status  { return Status{Source: ProcNull, Tag: AnyTag} }

// direct is route for a valid rank and tag on a usable communicator without a context.Context. It is
// small enough for the compiler to inline.
func (c *Comm) direct(t *Transfer) bool {
	if c == nil || c.state == nil || c.stop != nil || uint(t.Peer) >= uint(len(c.peers)) || uint(t.Tag) > MaxTag || c.freed.Load() {
		return false
	}
	t.Process = c.peers[t.Peer]
	return true
}

// route reports whether a call has a peer to talk to, and sets t.Process. If not, the
// error is nil for ProcNull, and otherwise says what is wrong with the arguments.
func (c *Comm) route(t *Transfer, receive bool) (bool, error) {
	if err := c.Usable(); err != nil && t.Message == nil {
		return false, c.failed(t, err)
	}
	t.Cancellable = c.stop != nil
	switch {
	case uint(t.Peer) < uint(len(c.peers)):
		t.Process = c.peers[t.Peer]
	case receive && t.Peer == AnySource:
		t.Process = AnySource
	case t.Peer != ProcNull:
		return false, c.badRank(t)
	}
	if uint(t.Tag) > MaxTag && (!receive || t.Tag != AnyTag) {
		return false, c.failed(t, checkTag(t.Tag))
	}
	return t.Peer != ProcNull, nil
}

func (c *Comm) badRank(t *Transfer) error {
	return c.failed(t, errs.New(errs.Rank, "%d is not one of the communicator's ranks, 0 to %d", t.Peer, len(c.peers)-1))
}

func checkTag(tag int) error {
	if uint(tag) > MaxTag {
		return errs.New(errs.Tag, "%d is not between 0 and %d", tag, MaxTag)
	}
	return nil
}

// Check returns the error that a send or a receive would give for t's arguments.
func (c *Comm) Check(t *Transfer, receive bool) error {
	_, err := c.route(t, receive)
	return err
}

func (c *Comm) failed(t *Transfer, err error) error { return c.FailWith(t.Call, t.Peer, t.Tag, err) }

// blockingError names the error of a blocking call. Only the context withdraws one.
func (c *Comm) blockingError(call string, peer, tag int, withdrawn bool, err error) error {
	if err == nil && withdrawn {
		err = c.ctx.Err()
	} else if c.Context%worker.SubContexts != 0 && errors.Is(err, worker.ErrAbandoned) {
		err = c.collectiveCancelled() // the message was a part of one
	}
	return c.FailWith(call, peer, tag, err)
}

// Send returns when the buffer may be used again.
func (c *Comm) Send(t *Transfer) error {
	if !c.direct(t) {
		if ok, err := c.route(t, false); !ok {
			return err
		}
	}
	if c.Job.profiler != nil && !c.untimed {
		return c.timedSend(t)
	}
	if s, err := c.w.Send(&c.wire, t, c.stop); err != nil || s.Cancelled {
		return c.blockingError(t.Call, t.Peer, t.Tag, s.Cancelled, err)
	}
	return nil
}

func (c *Comm) timedSend(t *Transfer) error {
	parts, call := c.BeginCall(t.Call, Waits)
	defer call.End()
	call.Gave(t.Peer, t.Buffer.Size())
	return parts.Send(t)
}

// Recv returns when a message is in the buffer.
func (c *Comm) Recv(t *Transfer) (Status, error) {
	if !c.direct(t) {
		if ok, err := c.route(t, true); !ok {
			return unrouted(err), err
		}
	}
	if c.Job.profiler != nil && !c.untimed {
		return c.timedRecv(t)
	}
	s, err := c.w.Recv(&c.wire, t, c.stop)
	if err != nil || s.Cancelled {
		err = c.blockingError(t.Call, s.Source, s.Tag, s.Cancelled, err)
	}
	return s, err
}

func (c *Comm) timedRecv(t *Transfer) (Status, error) {
	parts, call := c.BeginCall(t.Call, Waits)
	defer call.End()
	s, err := parts.Recv(t)
	call.gotMessage(s, err)
	return s, err
}

// gotMessage counts the outcome of a blocking receive.
func (k *TimedCall) gotMessage(s Status, err error) {
	if err == nil || errors.Is(err, errs.Truncate) {
		k.Moved(s.Bytes)
	}
}

// unrouted is the status of a receive for which route has returned false and this error.
func unrouted(err error) Status {
	if err != nil {
		return emptyStatus()
	}
	return nullStatus()
}

// Sendrecv sends and receives at once. Under a context the send is synchronous,
// so that it can be withdrawn. If the context ends with one half done and the
// other withdrawn, the error says so and is not the context's.
func (c *Comm) Sendrecv(send, recv *Transfer) (Status, error) {
	if !c.direct(send) || !c.direct(recv) {
		sends, err := c.route(send, false)
		if err != nil {
			return emptyStatus(), err
		}
		receives, err := c.route(recv, true)
		switch {
		case err != nil:
			return emptyStatus(), err
		case !sends:
			return c.Recv(recv)
		case !receives:
			return nullStatus(), c.Send(send)
		}
	}
	if c.Job.profiler != nil && !c.untimed {
		return c.timedSendrecv(send, recv)
	}
	send.Sync = send.Sync || c.stop != nil
	var x worker.Exchange
	c.w.Sendrecv(&c.wire, send, recv, c.stop, &x)
	s := x.Received
	switch {
	case x.SendCancelled && errors.Is(x.RecvErr, worker.ErrAbandoned):
	case x.SendCancelled && !s.Cancelled:
		return s, c.failed(send, halfDone(c.ctx.Err(), true, false))
	case x.SendErr != nil || x.SendCancelled:
		return s, c.blockingError(send.Call, send.Peer, send.Tag, x.SendCancelled, x.SendErr)
	case s.Cancelled:
		x.RecvErr = halfDone(c.ctx.Err(), false, true)
	case x.RecvErr == nil:
		return s, nil
	}
	return s, c.FailWith(recv.Call, s.Source, s.Tag, x.RecvErr)
}

func (c *Comm) timedSendrecv(send, recv *Transfer) (Status, error) {
	parts, call := c.BeginCall(send.Call, Waits)
	defer call.End()
	call.Gave(send.Peer, send.Buffer.Size())
	s, err := parts.Sendrecv(send, recv)
	call.gotMessage(s, err)
	return s, err
}

// halfDone is the error of a send and receive of which a context has withdrawn
// one, or nil if it withdrew neither. It does not wrap the context's error, which
// would say that nothing happened.
func halfDone(cause error, unsent, unreceived bool) error {
	switch {
	case unsent:
		return errs.New(errs.Other, "%v; a message was received, but none was sent", cause)
	case unreceived:
		return errs.New(errs.Other, "%v; the message was sent, but none was received", cause)
	}
	return nil
}

// Isend starts a send, whose errors come from its request. That is r, which must be zero,
// or for nil a new one.
func (c *Comm) Isend(t *Transfer, r *Request) *Request {
	if !c.direct(t) {
		if ok, err := c.route(t, false); !ok {
			return c.unstarted(t.Call, err, r)
		}
	}
	if c.observed() {
		return c.startObserved(t, false, r)
	}
	return c.w.Isend(&c.wire, t, r)
}

// Irecv starts a receive, as Isend starts a send.
func (c *Comm) Irecv(t *Transfer, r *Request) *Request {
	if !c.direct(t) {
		if ok, err := c.route(t, true); !ok {
			return c.unstarted(t.Call, err, r)
		}
	}
	if c.observed() {
		return c.startObserved(t, true, r)
	}
	return c.w.Irecv(&c.wire, t, r)
}

// unstarted returns the request of a call for which route has returned false and this error.
func (c *Comm) unstarted(call string, err error, r *Request) *Request {
	r = c.Finished(call, err, r)
	if err == nil {
		r.FinishAs(nullStatus())
	}
	return r
}

// Probe looks for a message that a receive like t would take, and with wait
// waits for one. With claim it takes the message out of matching, for a later
// Transfer.Message; from ProcNull that is nil.
func (c *Comm) Probe(t *Transfer, wait, claim bool) (s Status, m *worker.Message, found bool, err error) {
	if !c.direct(t) {
		if ok, err := c.route(t, true); !ok {
			return unrouted(err), nil, err == nil, err
		}
	}
	if c.Job.profiler != nil {
		_, call := c.BeginCall(t.Call, waitsIf(wait))
		defer call.End()
	}
	s, m, err = c.w.Probe(&c.wire, t, wait, claim, c.stop)
	found = err == nil && !s.Cancelled
	s.Cancelled = s.Cancelled && wait
	if err != nil || s.Cancelled {
		err = c.blockingError(t.Call, t.Peer, t.Tag, s.Cancelled, err)
	}
	return s, m, found, err
}
