package worker

import (
	"errors"
	"slices"
	"time"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/ucx/lane"
)

// Cancel needs the peer's help once the peer knows of a message, and a stopped peer gives none.
// So a transfer that is still pending after cancelGrace is abandoned: its request ends, and its
// operation goes on without the caller's buffer until the peer answers.
//
// That is safe only for a Cancellable transfer, which keeps to the protocols that this rank can
// shut the peer out of. A process may be stopped just before its process_vm_writev, and nothing
// could then prevent the write. So such a receive never has its sender write (BySplit). A late
// read cannot be prevented either, but the reader can notice: such a send is never pulled, and
// registers its buffer as lane.Cancellable.

// cancelGrace is how long a peer has to answer a cancellation, or to finish a matched transfer.
const cancelGrace = 400 * time.Millisecond

// ErrAbandoned is within the error of every transfer that this rank has abandoned.
var ErrAbandoned = errors.New("the context has ended")

var (
	errSendUnanswered = errs.New(errs.Other, "%w and the receiver does not answer; whether it gets the message is unknown", ErrAbandoned)
	errSendAborted    = errs.New(errs.Other, "%w in the middle of the message; its receive will fail", ErrAbandoned)
	errRecvAbandoned  = errs.New(errs.Other, "%w in the middle of the message; it is lost, and how much of it the buffer holds is unknown", ErrAbandoned)
)

func errAbandonedBy(peer string) error {
	return errs.New(errs.Other, "%s abandoned the message when its context ended", peer)
}

// AfterGrace runs f under the lock once cancelGrace has passed. It needs no lock.
func (w *Worker) AfterGrace(f func()) { time.AfterFunc(cancelGrace, func() { w.Do(f) }) }

// awaitCancelled waits for a request that has been cancelled, and abandons it after cancelGrace.
func (w *Worker) awaitCancelled(r *Request) {
	if r.Pending() {
		late := make(chan struct{})
		timer := time.AfterFunc(cancelGrace, func() { close(late) })
		w.wait(r, nil, late)
		timer.Stop()
		w.Abandon(r)
	}
	w.Await(r, nil)
}

// AwaitOrWithdraw waits for the parts of one call, as a blocking call does for its request: once cancel is
// closed, it cancels those that are left, and abandons them if need be. It needs the lock.
func (w *Worker) AwaitOrWithdraw(cancel <-chan struct{}, parts ...*Request) {
	if !slices.ContainsFunc(parts, func(r *Request) bool { return !w.Await(r, cancel) }) {
		return
	}
	for _, r := range parts {
		w.Cancel(r, nil)
	}
	for _, r := range parts {
		w.awaitCancelled(r)
	}
}

// Abandon follows Cancel, and makes a Cancellable request end with no help from its peer. It may
// still take steps of progress, and it waits for a device as before.
func (e *Engine) Abandon(r *Request) {
	if !r.Pending() {
		return
	}
	switch op, cold := r.op, e.cold(r.op); {
	case op.phase == external && cold.hooks != nil:
		for _, part := range cold.hooks.Parts {
			if r.Pending() { // or else the part may be in other use
				e.Abandon(part)
			}
		}
	case !op.cancellable || op.phase == external:
	case cold.rendezvous != nil:
		cold.rendezvous.abandon()
	case r.is(isSend): // an eager message has begun to leave, and a copy supplies the rest
		data := make([]byte, r.bytes)
		cold.buffer.Pack(data, 0)
		e.detach(op, datatype.Of(data), nil)
	default:
		for _, ep := range e.endpoints {
			if ep != nil && ep.inbound.op == op {
				ep.inbound.op, r.bytes = nil, 0
				e.end(op, errRecvAbandoned)
				return
			}
		}
	}
}

// AbandonRevoked abandons the library's own transfers on a revoked communicator, which are
// those outside its first sub-context.
func (e *Engine) AbandonRevoked(context uint64) {
	for _, op := range e.pendingOn(context / SubContexts) {
		r := op.request // a hook may have ended the operation, and used it again
		if r != nil && op.phase != external && r.comm.Context%SubContexts != 0 && e.Revoked(r.comm.Context) != nil {
			e.Abandon(r)
		}
	}
}

// abandon takes the buffer back from the peer and the lanes. A copy that this rank's own core
// makes runs to its end first.
func (rv *rendezvous) abandon() {
	if rv.device != nil || rv.abandoned {
		return
	}
	rv.abandoned = true
	if rv.key != 0 {
		rv.ep.Registrar.Deregister(rv.key)
		rv.key = 0
	}
	switch supplying := rv.sending && rv.busy > 0; {
	case supplying && rv.protocol == ByStream:
		rv.ep.link.(lane.Streamer).Abort(rv)
	case supplying && rv.protocol == ByFragments:
		rv.ep.dequeueBulk(rv)
		rv.Complete(lane.ErrAborted)
	default:
		rv.finishIfDone()
	}
}

// detach ends the request of an abandoned rendezvous, which still waits for the peer.
func (rv *rendezvous) detach() {
	rv.buffer, rv.err = datatype.Buffer{}, errRecvAbandoned
	if rv.sending {
		rv.err = errSendUnanswered
	}
	rv.e.detach(rv.op, rv.buffer, rv.err)
}

// detach ends an operation's request with err. The operation keeps its place in the engine, and
// goes on with the buffer b and a request that nobody waits for.
func (e *Engine) detach(op *operation, b datatype.Buffer, err error) {
	r, background := op.request, new(Request)
	comm := *r.comm // its owner may rebind it
	ending := e.newOperation(&comm, &Transfer{Call: op.call()}, background, r.state&(isSend|isReceive))
	background.bytes, r.bytes = r.bytes, 0
	op.request, background.op, ending.request, r.op = background, op, r, ending
	from, to := op.cold, e.cold(ending)
	to.hooks, to.waiters, to.observers = from.hooks, from.waiters, from.observers
	from.hooks, from.waiters, from.observers = nil, nil, nil
	from.buffer, op.base, op.cancellable = b, nil, false
	e.end(ending, err)
}
