package worker

import (
	"unsafe"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/tagmatch"
)

// inbound is the eager message that is arriving from a peer in fragments. They go to a
// matched receive, to a held message, or with neither nowhere.
type inbound struct {
	op           *operation
	message      *Message
	offset, size int
}

// pattern returns the envelope that a receive or probe accepts.
func (t *Transfer) pattern(c *Comm) tagmatch.Envelope {
	return tagmatch.Envelope{Context: c.Context, Source: int32(t.Peer), Tag: int32(max(t.Tag, tagmatch.Any))}
}

// PostRecv starts a receive. It takes a message that is here already, or else waits in the
// posted queue.
func (e *Engine) PostRecv(c *Comm, t *Transfer, r *Request) {
	op, m := e.newOperation(c, t, r, isReceive), t.Message
	if m == nil && e.held.queue.Len() > 0 {
		m = e.held.take(t.pattern(c))
	}
	if m != nil {
		e.receiveHeld(op, m)
	} else if e.faults == 0 || !e.failIfUnreachable(op) {
		op.phase, op.ticket = posted, e.posted.Add(t.pattern(c), op.id)
	}
}

func (e *Engine) receiveHeld(op *operation, m *Message) {
	ep, id, key, eager := m.from, m.id, m.key, m.eager
	e.accept(op, ep, m.Envelope, m.Size, m.sig, m.serial)
	if !eager {
		e.recycle(m)
		e.fetch(ep, op, rtsBody{sender: id, key: key})
		return
	}
	e.store(op, m.data, 0)
	whole := len(m.data) == m.Size
	e.recycle(m)
	switch {
	case whole:
		e.finishEager(ep, op, id)
	case ep.failure != nil:
		e.end(op, ep.failure)
	default:
		ep.inbound.op, ep.inbound.message = op, nil
	}
}

// accept binds a receive to a message, and sets how much of it is stored.
func (e *Engine) accept(op *operation, ep *endpoint, m tagmatch.Envelope, size int, sig uint32, serial uint64) {
	r := op.request
	op.phase, r.source, r.tag = moving, m.Source, m.Tag
	if op.fits(size, sig) {
		r.bytes = size
	} else {
		e.fit(op, ep, size, sig, serial)
	}
}

// fits reports whether a message can be copied to a receive's memory with nothing more to check.
func (op *operation) fits(size int, sig uint32) bool {
	r := op.request
	return op.cold == nil && sig == op.sig && (size == r.bytes || size < r.bytes && (r.elem == 0 || uint32(size|int(r.elem))&(r.elem-1) == 0))
}

// fit checks a message against a receive's type and buffer.
func (e *Engine) fit(op *operation, ep *endpoint, size int, sig uint32, serial uint64) {
	r := op.request
	op.peer = int32(ep.peer)
	hooks := op.matched(Match{ep.peer, serial, sig, size})
	if sig != op.sig && (size > 0 || r.comm.EmptyHasSig) && !datatype.Matches(sig, op.sig) {
		e.setError(op, errs.New(errs.Type, "%s data received as %s", datatype.SigName(sig), datatype.SigName(op.sig)))
		r.bytes = 0
		return
	}
	if hooks != nil && hooks.Allocate != nil {
		op.cold.buffer = hooks.Allocate(size)
		r.bytes = op.cold.buffer.Size()
	}
	if size > r.bytes {
		e.setError(op, newTruncatedError(size, r.bytes, r.Elem()))
		return
	}
	r.bytes = size
	if elem := int(r.elem); elem != 0 && (size|elem)&(elem-1) != 0 && size%elem != 0 {
		e.setError(op, errs.New(errs.Count, "%d bytes are not a whole number of elements of %d bytes", size, elem))
	}
}

// matched calls the operation's OnMatch. It returns the hooks, or nil if there are none.
func (op *operation) matched(m Match) *Hooks {
	if op.cold == nil {
		return nil
	}
	hooks := op.cold.hooks
	if hooks != nil && hooks.OnMatch != nil {
		hooks.OnMatch(m)
	}
	return hooks
}

// store writes the part of an eager fragment that the receive has room for.
func (e *Engine) store(op *operation, fragment []byte, offset int) {
	room := op.request.bytes
	if offset >= room {
		return
	}
	if op.cold == nil {
		copy(unsafe.Slice((*byte)(op.base), room)[offset:], fragment)
		return
	}
	if op.cold.buffer.Memory != datatype.Host {
		e.stageReceive(op)
	}
	op.cold.buffer.Unpack(fragment[:min(len(fragment), room-offset)], offset)
}

// finishEager follows the last fragment of an eager message. Ack is 0 unless its sender waits.
func (e *Engine) finishEager(ep *endpoint, op *operation, ack rendezvousID) {
	if ack != 0 {
		e.sendNotice(ep, kindFIN, ack)
	}
	if op.cold != nil && op.cold.staging != nil {
		op.cold.staging.upload()
	} else {
		e.finish(op)
	}
}

// storeEager gives the first fragment of an eager message to the receive that it has matched.
func (e *Engine) storeEager(op *operation, ep *endpoint, h *envelopeHeader, payload []byte) {
	size := h.eagerSize()
	e.accept(op, ep, h.envelope(), size, h.sig(), ep.arrivals)
	e.store(op, payload, 0)
	if len(payload) == size {
		e.finishEager(ep, op, h.ack())
	} else {
		ep.inbound = inbound{op: op, offset: len(payload), size: size}
	}
}

func (e *Engine) arriveFragment(ep *endpoint, payload []byte) bool {
	in := &ep.inbound
	if len(payload) > in.size-in.offset {
		return false
	}
	op := in.op
	if op != nil {
		e.store(op, payload, in.offset)
	} else if in.message != nil {
		in.message.data = append(in.message.data, payload...)
		e.satisfied = true // as in holdEager
	}
	in.offset += len(payload)
	if in.offset == in.size {
		*in = (inbound{})
		if op != nil {
			e.satisfied = e.satisfied || e.posted.Len() == 0
			e.finishEager(ep, op, 0)
		}
	}
	return true
}

func (e *Engine) arriveRTS(ep *endpoint, h *envelopeHeader, rts rtsBody) bool {
	if rts.sender == 0 || h.rtsSize() < 0 || rts.address != 0 && h.rtsSize() > MaxEager {
		return false
	}
	ep.arrivals++
	id, matched := e.posted.Take(h.envelope())
	var op *operation
	if matched {
		op = e.operations.all[id]
	}
	if rts.address != 0 && e.pull(ep, h, rts, op) {
		e.satisfied = e.satisfied || e.posted.Len() == 0
		return true
	}
	if matched {
		e.accept(op, ep, h.envelope(), h.rtsSize(), h.sig(), ep.arrivals)
		e.fetch(ep, op, rts)
		return true
	}
	m := e.newMessage(ep, h, 0)
	m.Size, m.eager, m.id, m.key = h.rtsSize(), false, rts.sender, rts.key
	e.hold(m)
	return true
}

// PostProbe starts waiting for a message that a receive like t would take. The request's
// status then describes it. Unless claim is nil, the message is taken out of matching and
// stored there.
func (e *Engine) PostProbe(c *Comm, t *Transfer, claim **Message, r *Request) {
	op := e.newOperation(c, t, r, isReceive)
	if claim != nil {
		e.cold(op).claim = claim
	}
	if m, found := e.held.queue.Peek(t.pattern(c)); found {
		e.finishProbe(op, m)
	} else if e.faults == 0 || !e.failIfUnreachable(op) {
		op.phase, op.ticket = probing, e.probes.Add(t.pattern(c), op)
	}
}

func (e *Engine) finishProbe(op *operation, m *Message) {
	r := op.request
	r.source, r.tag, r.bytes = m.Source, m.Tag, m.Size
	op.matched(Match{m.from.peer, m.serial, m.sig, m.Size})
	if op.cold != nil && op.cold.claim != nil {
		e.held.remove(m)
		*op.cold.claim = m
	}
	e.finish(op)
}

// Claim takes a message that a receive like t would take out of matching, or returns nil.
func (e *Engine) Claim(c *Comm, t *Transfer) *Message { return e.held.take(t.pattern(c)) }
