package worker

import (
	"math"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/freelist"
	"github.com/gompi/gompi/tagmatch"
)

// operation is a send, receive, probe or task that could not finish at once. It is
// pooled, and goes back as it ends. It is one cache line, which is all that a receive
// into contiguous memory needs; the rest is in its cold part.
type operation struct {
	request *Request
	base    unsafe.Pointer // of the buffer, which has request.bytes bytes, unless cold is set
	cold    *coldPart
	// The call's name is in two fields, since a string would not fit.
	callData *byte
	ticket   tagmatch.Ticket
	id       operationID
	sig      uint32
	peer     int32 // an index, or AnySource
	callLen  uint8
	phase    phase
	// awaited is set if a caller waits for this very operation.
	awaited, cancelled, cancellable bool
}

const _ = uint(64 - unsafe.Sizeof(operation{})) // does not compile if it outgrows the line

func (op *operation) call() string { return unsafe.String(op.callData, op.callLen) }

func (op *operation) setCall(name string) {
	if op.callData != unsafe.StringData(name) {
		op.callData = unsafe.StringData(name)
	}
	op.callLen = uint8(min(len(name), math.MaxUint8))
}

// phase says where the engine keeps an operation.
type phase uint8

const (
	moving    phase = iota // matched, or partly sent: too late to cancel
	posted                 // in Engine.posted
	probing                // in Engine.probes
	queued                 // in its endpoint's queue of sends, with nothing sent
	announced              // a send that awaits its receiver's answer
	external               // from Begin
)

// coldPart is what few operations need.
type coldPart struct {
	buffer    datatype.Buffer
	hooks     *Hooks
	waiters   []subscription
	observers []func(*Request)

	err, cancelCause error

	sync, ready bool
	hasContext  bool          // see MarkCancellable
	claim       **Message     // where a probe puts the message that it takes out of matching
	sent        int           // bytes of an eager send that are on their way
	pushed      time.Duration // when the first of them left, if they are timed
	prev, next  *operation
	rendezvous  *rendezvous
	staging     *staging
	place       int // in operationTable.byComm, counted from 1, or 0 if it is not there
}

// newOperation makes r pending. Role is isSend, isReceive or 0.
func (e *Engine) newOperation(c *Comm, t *Transfer, r *Request, role uint32) *operation {
	if len(e.operations.idle) == 0 {
		e.operations.grow()
	}
	op := e.operations.get()
	op.request, op.base, r.comm, r.op = r, t.Buffer.Base, c, op
	op.setCall(t.Call)
	op.sig, op.peer, op.awaited, op.cancelled, op.cancellable = t.Sig, int32(t.Process), false, false, t.Cancellable
	r.bytes, r.source, r.tag, r.elem, r.state = t.Buffer.Count, int32(t.Peer), int32(t.Tag), t.Elem, pending|role
	if t.Buffer.Type != nil || t.Buffer.Memory != datatype.Host || t.Hooks != nil {
		cold := freelist.GetOrNew(&e.coldParts)
		op.cold, cold.hooks, cold.buffer.Base, cold.buffer.Type = cold, t.Hooks, t.Buffer.Base, t.Buffer.Type
		cold.buffer.Count, cold.buffer.Memory, r.bytes = t.Buffer.Count, t.Buffer.Memory, t.Buffer.Size()
	}
	return op
}

// cold returns an operation's cold part, and gives it one if need be.
func (e *Engine) cold(op *operation) *coldPart {
	if op.cold == nil {
		op.cold = freelist.GetOrNew(&e.coldParts)
		op.cold.buffer.Base, op.cold.buffer.Count = op.base, op.request.bytes
	}
	return op.cold
}

// finish ends an operation that is in no queue. Its request's owner may see that at once,
// without the lock.
func (e *Engine) finish(op *operation) {
	e.finished++
	if op.awaited {
		e.satisfied = true
	}
	r := op.request
	state := r.state &^ pending
	if op.cancelled {
		state |= cancelled
	}
	if op.cold != nil {
		e.finishCold(op, state)
		return
	}
	op.request, op.base = nil, nil
	e.operations.put(op)
	atomic.StoreUint32(&r.state, state)
}

func (e *Engine) finishCold(op *operation, state uint32) {
	r, cold, hooks := op.request, op.cold, op.cold.hooks
	if op.cancelled && cold.err == nil {
		cold.err = cold.cancelCause
	}
	if cold.err != nil {
		state |= failed
	}
	if cold.staging != nil {
		e.dropStaging(cold)
	}
	if cold.place != 0 {
		e.operations.unindex(op)
	}
	waiters := cold.waiters
	op.base, cold.buffer.Base, cold.waiters = nil, nil, nil
	if state&(failed|unseen) == 0 {
		e.recycleOperation(op)
	} else {
		e.operations.disown(op)
	}
	atomic.StoreUint32(&r.state, state)
	if waiters != nil {
		for _, each := range waiters {
			if !each.stale() {
				e.worker.wake(each.waiter)
			}
		}
		clear(waiters)
		cold.waiters = waiters[:0]
	}
	if hooks != nil && hooks.OnDone != nil {
		hooks.OnDone(r)
	}
}

// recycleOperation takes back an operation with a cold part.
func (e *Engine) recycleOperation(op *operation) {
	waiters := op.cold.waiters
	*op.cold = coldPart{}
	op.cold.waiters = waiters
	e.coldParts.Put(op.cold)
	op.request, op.cold = nil, nil
	if op.id != disowned {
		e.operations.put(op)
	}
}

// setError gives an operation an error to end with, unless it has one.
func (e *Engine) setError(op *operation, err error) {
	if cold := e.cold(op); cold.err == nil {
		cold.err = err
	}
}

// end ends an operation that is in no queue, with an error unless that is nil.
func (e *Engine) end(op *operation, err error) {
	if err != nil {
		e.cold(op).err = err
	}
	e.finish(op)
}

// Begin makes a zero Request stand for work of another layer, until Finish.
func (e *Engine) Begin(c *Comm, call string, hooks *Hooks, r *Request) {
	e.newOperation(c, &Transfer{Call: call, Hooks: hooks}, r, 0).phase = external
}

// BeginTransfer is Begin for work that the program knows as the send or receive t.
func (e *Engine) BeginTransfer(c *Comm, t *Transfer, receive bool, r *Request) {
	role := uint32(isSend)
	if receive {
		role = isReceive
	}
	e.newOperation(c, t, r, role).phase = external
}

// Finish ends a request from Begin.
func (e *Engine) Finish(r *Request, err error) { e.end(r.op, err) }

// FinishCounting is Finish for work that has succeeded, and whose status has a count: so many
// bytes, in elements of a size.
func (e *Engine) FinishCounting(r *Request, bytes, elem int) {
	r.source, r.tag, r.bytes, r.elem = AnySource, AnyTag, bytes, uint32(elem)
	atomic.OrUint32(&r.state, isReceive)
	e.end(r.op, nil)
}

// FinishTransfer ends a request from BeginTransfer.
func (e *Engine) FinishTransfer(r *Request, s Status, err error) {
	if r.is(isReceive) {
		r.source, r.tag, r.bytes = int32(s.Source), int32(s.Tag), s.Bytes
	}
	r.op.cancelled = s.Cancelled
	e.end(r.op, err)
}

// Observe has seen run once, under the lock, when the program learns that a request on c
// has ended. The request must not have left the call that posted it.
func (e *Engine) Observe(c *Comm, r *Request, seen func(*Request)) {
	if !r.is(pending | failed | unseen) {
		r.comm, r.op = c, &operation{request: r, id: disowned}
	}
	cold := e.cold(r.op)
	cold.observers, r.state = append(cold.observers, seen), r.state|unseen
}

// collect makes the outcome of a request final, and reports false if it is still pending.
func (e *Engine) collect(r *Request) bool {
	state := atomic.LoadUint32(&r.state)
	if state&unfinished != 0 && state&pending == 0 {
		e.conclude(r, state)
	}
	return state&pending == 0
}

func (e *Engine) conclude(r *Request, state uint32) {
	e.Flush()
	if state&unseen != 0 {
		for _, seen := range r.op.cold.observers {
			seen(r)
		}
		if state&failed == 0 {
			e.recycleOperation(r.op)
		}
	}
	atomic.StoreUint32(&r.state, state&^unfinished)
}

// Cancel withdraws a pending request unless it has been matched. Either way it goes on
// to finish, with Status.Cancelled telling which, and then with cause as its error.
func (e *Engine) Cancel(r *Request, cause error) {
	if !r.Pending() {
		return
	}
	op := r.op
	if cause != nil {
		e.cold(op).cancelCause = cause
	}
	switch {
	case op.phase == external:
		if op.cold != nil && op.cold.hooks != nil && op.cold.hooks.OnCancel != nil {
			op.cold.hooks.OnCancel(cause)
		}
	case op.phase == announced:
		op.cold.rendezvous.cancel()
	case e.withdraw(op):
		op.cancelled = true
		e.finish(op)
	}
}

// withdraw takes an operation that no peer knows of out of its queue.
func (e *Engine) withdraw(op *operation) bool {
	switch op.phase {
	case posted:
		e.posted.Remove(op.ticket)
	case probing:
		e.probes.Remove(op.ticket)
	case queued:
		e.endpoints[op.peer].dequeue(op)
	default:
		return false
	}
	op.phase, op.request.bytes = moving, 0
	return true
}
