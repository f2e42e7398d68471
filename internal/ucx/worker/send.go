package worker

import (
	"unsafe"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/ucx/lane"
)

// PostSend starts a send. Like UCX's, it first tries to write the message to the link
// inline, which leaves r as it is, and otherwise posts an operation.
func (e *Engine) PostSend(c *Comm, t *Transfer, r *Request) {
	if !e.sendInline(c, t) {
		e.postSend(c, t, r)
	} else if t.Hooks != nil && t.Hooks.OnDone != nil {
		t.Hooks.OnDone(r)
	}
}

// sendInline sends a message of one fragment if nothing is in its way.
func (e *Engine) sendInline(c *Comm, t *Transfer) bool {
	ep, b := e.endpoints[t.Process], &t.Buffer
	size := b.Count
	if b.Type != nil {
		size = b.Size()
	}
	if ep == nil || size > ep.inlineLimit || c.checked != e.faults || t.Sync || b.Memory != datatype.Host {
		return false
	}
	if b.Type == nil {
		if !ep.link.Send(envelopeFor(kindEager, c, int32(t.Tag), size, t.Sig), unsafe.Slice((*byte)(b.Base), size)) {
			return false
		}
	} else if !e.putFragment(ep, envelopeFor(kindEager, c, int32(t.Tag), size, t.Sig), b, 0, size) {
		return false
	}
	e.Inflow = 0
	if ep.Coalesces {
		e.unflushed = true
	}
	if ep.spend(size) {
		ep.updateLimit()
	}
	return true
}

// postSend sends as much as it can at once, and queues the rest.
func (e *Engine) postSend(c *Comm, t *Transfer, r *Request) {
	ep := e.endpoint(t.Process) // first, since hooks may run in it
	op := e.newOperation(c, t, r, isSend)
	err := e.unusable(c)
	if err == nil {
		err = ep.failure
	}
	cold := e.cold(op)
	op.phase, cold.sync, cold.ready, e.Inflow = queued, t.Sync, t.Ready, 0
	if err == nil && cold.buffer.Memory != datatype.Host {
		err = e.stageSend(ep, op)
	}
	switch {
	case err != nil:
		e.end(op, err)
	case ep.sendHead == nil && e.emit(ep, op):
		e.emitted(op)
	default:
		e.enqueue(ep, op)
	}
}

// emit sends as much of a message's envelope and eager data as the link takes, and reports
// whether that was all.
func (e *Engine) emit(ep *endpoint, op *operation) bool {
	cold, size := op.cold, op.request.bytes
	if op.phase == queued && !e.emitEnvelope(ep, op, size) {
		return false
	}
	for op.phase == moving && cold.sent < size {
		n := min(size-cold.sent, ep.maxFragment)
		if !e.putFragment(ep, lane.Header{Kind: kindFragment}, &cold.buffer, cold.sent, n) {
			cold.pushed = 0 // a wait for room says nothing of the cost
			return false
		}
		cold.sent += n
	}
	if cold.pushed != 0 && op.phase == moving {
		ep.observePush(cold.pushed, size)
	}
	return true
}

// emitEnvelope chooses between the eager protocol and a rendezvous.
func (e *Engine) emitEnvelope(ep *endpoint, op *operation, size int) bool {
	cold, r := op.cold, op.request
	if cold.staging != nil && !cold.staging.filled {
		return false
	}
	limit := ep.EagerLimit
	if cold.sync {
		limit = min(limit, ep.maxFragment) // the answer must not overtake a fragment
	} else if cold.ready && cold.buffer.Memory == datatype.Host {
		limit = MaxEager
	}
	covered := charge(size) <= ep.credit
	switch {
	case size > limit || !covered && cold.sync:
		return e.sendRTS(ep, op, false, 0)
	case !covered && ep.refused:
		return e.sendRTS(ep, op, true, 0)
	case !covered:
		e.requestCredit(ep, size)
		return false
	}
	if address := ep.pullable(op, size); address != 0 {
		return e.sendRTS(ep, op, false, address)
	}
	h, n := envelopeFor(kindEager, r.comm, r.tag, size, op.sig), min(size, ep.maxFragment)
	if cold.sync {
		(*envelopeHeader)(&h).requestAck(e.newRendezvous(ep, op, true).id)
	}
	if !e.putFragment(ep, h, &cold.buffer, 0, n) {
		if cold.sync {
			cold.rendezvous.free()
		}
		return false
	}
	op.phase, cold.sent = moving, n
	if cold.sync {
		op.phase = announced
	}
	ep.spend(size)
	ep.updateLimit()
	return true
}

// emitted finishes a send that emit is done with, unless it awaits an answer.
func (e *Engine) emitted(op *operation) {
	if op.phase != announced {
		e.finish(op)
	}
}
