package worker

import (
	"github.com/gompi/gompi/internal/base/freelist"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/tagmatch"
)

// Message is a message that arrived before its receive.
type Message struct {
	tagmatch.Envelope
	Size int

	from   *endpoint
	serial uint64
	sig    uint32
	// An eager message has as much data as has arrived. Otherwise that is still with the
	// sender, under key if it is registered.
	eager bool
	data  []byte
	key   lane.Key
	// id is set if the sender awaits an answer.
	id     rendezvousID
	ticket tagmatch.Ticket
}

// Peer returns the sender's index.
func (m *Message) Peer() int { return m.from.peer }

// heldMessages is the unexpected queue.
type heldMessages struct {
	queue tagmatch.Messages[*Message]
	// cancellable finds the messages of the queue whose senders await an answer.
	cancellable map[senderKey]*Message
	bytes       int // of data
	// While seeking is set, a probe that does not wait is taking a step to find sought.
	sought  tagmatch.Envelope
	seeking bool
	// soughtPeer is the index of its source, for reports.
	soughtPeer int

	idle      [sizeClasses]freelist.List[*Message]
	idleBytes int
}

type senderKey struct {
	from *endpoint
	id   rendezvousID
}

func (h *heldMessages) has(pattern tagmatch.Envelope) bool {
	_, found := h.queue.Peek(pattern)
	return found
}

// take removes and returns the earliest message that the pattern accepts, or nil.
func (h *heldMessages) take(pattern tagmatch.Envelope) *Message {
	m, found := h.queue.Take(pattern)
	if found {
		h.forget(m)
	}
	return m
}

func (h *heldMessages) remove(m *Message) {
	h.queue.Remove(m.ticket)
	h.forget(m)
}

func (h *heldMessages) forget(m *Message) {
	m.ticket = (tagmatch.Ticket{})
	if m.id != 0 {
		delete(h.cancellable, senderKey{m.from, m.id})
	}
}

// newMessage returns a message with room for the given bytes of data.
func (e *Engine) newMessage(ep *endpoint, h *envelopeHeader, room int) *Message {
	held, class := &e.held, classOf(room)
	m, reused := held.idle[class].Get()
	if reused {
		held.idleBytes -= messageOverhead + cap(m.data)
	} else {
		m = &Message{data: make([]byte, 0, 1<<smallestClassBits<<class)}
	}
	m.Envelope, m.sig, m.from, m.serial, m.data = h.envelope(), h.sig(), ep, ep.arrivals, m.data[:0]
	held.bytes += room
	return m
}

// recycle takes back a message that has left the queue. Idle messages may take an eighth
// of the budget, and those of other sizes make way for this one's.
func (e *Engine) recycle(m *Message) {
	held, class := &e.held, classOf(cap(m.data))
	if m.eager {
		held.bytes -= m.Size
		if m.from.refund(m.Size) {
			e.returnCredit(m.from)
		}
	}
	memory := messageOverhead + cap(m.data)
	if held.idleBytes+memory > e.budget.limit>>3 {
		kept := held.idle[class]
		clear(held.idle[:])
		held.idle[class], held.idleBytes = kept, kept.Len()*memory
	}
	if held.idleBytes+memory <= e.budget.limit>>3 {
		held.idle[class].Put(m)
		held.idleBytes += memory
	}
}

// longFragment is the size from which a copy costs more than a step of progress.
const longFragment = 2048

func (e *Engine) holdEager(ep *endpoint, h *envelopeHeader, payload []byte) {
	size := h.eagerSize()
	m := e.newMessage(ep, h, size)
	m.Size, m.eager, m.id, m.data = size, true, h.ack(), append(m.data, payload...)
	if len(payload) < size {
		ep.inbound = inbound{message: m, offset: len(payload), size: size}
	}
	if len(payload) >= longFragment {
		e.satisfied = true // the program may post its receives before more is copied twice
	}
	e.hold(m)
}

// hold keeps a message until a receive wants it, and shows it to the probes.
func (e *Engine) hold(m *Message) {
	if e.faults != 0 && e.Revoked(m.Context) != nil {
		e.discard(m)
		return
	}
	held := &e.held
	m.ticket = held.queue.Add(m.Envelope, m)
	if m.id != 0 {
		if held.cancellable == nil {
			held.cancellable = map[senderKey]*Message{}
		}
		held.cancellable[senderKey{m.from, m.id}] = m
	}
	if held.seeking && held.sought.Accepts(m.Envelope) {
		e.satisfied = true
	}
	// A probe may claim the message, and its hook may receive it.
	for ticket := m.ticket; e.probes.Len() > 0 && m.ticket == ticket; {
		probe, found := e.probes.Take(m.Envelope)
		if !found {
			break
		}
		e.finishProbe(probe, m)
	}
}

// discard drops a message that is not in the queue and will never be received.
func (e *Engine) discard(m *Message) {
	ep := m.from
	if m.id != 0 {
		e.explainRejection(m)
		e.sendNotice(ep, kindReject, m.id)
	}
	if ep.inbound.message == m {
		ep.inbound.message = nil
	}
	e.recycle(m)
}

// discardRevoked drops the held messages of a revoked communicator.
func (e *Engine) discardRevoked(number uint64) {
	for context := number * SubContexts; context < (number+1)*SubContexts; context++ {
		all := tagmatch.Envelope{Context: context, Source: tagmatch.Any, Tag: tagmatch.Any}
		for context%SubContexts != Agreement && e.held.has(all) {
			e.discard(e.held.take(all))
		}
	}
}

// discardIf drops the held messages that meet a condition.
func (e *Engine) discardIf(condition func(*Message) bool) {
	var unwanted []*Message
	for _, m := range e.held.queue.All() {
		if condition(m) {
			unwanted = append(unwanted, m)
		}
	}
	for _, m := range unwanted {
		e.held.remove(m)
		e.discard(m)
	}
}

// arriveCancel drops a message that its sender has withdrawn. If a receive has matched
// it, the answer is already on its way.
func (e *Engine) arriveCancel(ep *endpoint, id rendezvousID) {
	if m := e.held.cancellable[senderKey{ep, id}]; m != nil {
		e.held.remove(m)
		e.discard(m)
	}
}
