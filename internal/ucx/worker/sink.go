package worker

import (
	"fmt"
	"unsafe"

	"github.com/gompi/gompi/internal/ucx/lane"
)

// sink is the engine as its lanes see it.
type sink Engine

// Deliver implements lane.Sink.
func (s *sink) Deliver(peer int, header *lane.Header, payload []byte) (more bool) {
	e, h := (*Engine)(s), (*envelopeHeader)(header)
	ep, size := e.endpoints[peer], h.eagerSize()
	if ep == nil {
		ep = e.connect(peer)
	}
	e.lastSender = peer
	if h.Kind != kindEager || size > MaxEager || len(payload) > size || ep.inbound.size != 0 || ep.failure != nil {
		if ep.failure == nil && !e.arriveOther(ep, header, payload) {
			s.malformed(peer, h.Kind)
		}
		return !e.satisfied
	}
	ep.arrivals++
	e.Inflow++
	id, matched := e.posted.Take(h.envelope())
	if !matched {
		e.holdEager(ep, h, payload)
		return !e.satisfied
	}
	op := e.operations.all[id]
	if e.posted.Len() == 0 {
		e.satisfied = true // a further message could only be copied twice
	}
	if ep.refund(size) {
		e.returnCredit(ep)
	}
	if h.complete(len(payload)) && op.fits(size, h.sig()) {
		r, m := op.request, h.envelope()
		r.source, r.tag, r.bytes = m.Source, m.Tag, size
		copy(unsafe.Slice((*byte)(op.base), len(payload)), payload)
		e.finish(op)
	} else {
		e.storeEager(op, ep, h, payload)
	}
	return !e.satisfied
}

func (s *sink) malformed(peer int, kind uint32) {
	s.Broken(peer, fmt.Errorf("it sent a malformed message of kind %d", kind))
}

// arriveOther takes all but valid eager messages. Like the functions that it calls, it reports
// whether the message made sense.
func (e *Engine) arriveOther(ep *endpoint, h *lane.Header, payload []byte) bool {
	switch h.Kind {
	case kindEager:
		return false
	case kindFragment:
		return e.arriveFragment(ep, payload)
	case kindRTS:
		return e.arriveRTS(ep, (*envelopeHeader)(h), decodeRTS(payload))
	case kindCredit:
		e.arriveCredit(ep, decodeCredit(h))
	case kindCreditUnused:
		ep.owed += decodeCredit(h).bytes
		e.returnCredit(ep)
	case kindCreditRequest:
		e.grantCredit(ep, decodeCredit(h).bytes)
	case kindCancel:
		e.arriveCancel(ep, decodeNotice(h).id)
	case kindRevoke:
		e.arriveRevoke(decodeRevoke(h).context, payload)
	case kindReport:
		e.arriveReport(ep.peer, payload)
	case kindGreeting, kindRelease, kindRetain, kindRetained, kindClose:
		return e.arriveExternal(ep, h)
	case kindUnmap, kindUnmapDone:
		e.arriveUnmap(ep, h)
	default:
		rv := e.rendezvous.find(ep, addressee(h))
		return rv != nil && rv.deliver(h, payload)
	}
	return true
}

// Place implements lane.Sink.
func (s *sink) Place(peer int, id uint64, offset, n int) []byte {
	rv := s.rendezvous.find(s.endpoints[peer], rendezvousID(id))
	if rv == nil || !rv.expects(offset, n) {
		return nil
	}
	if rv.abandoned {
		return make([]byte, n) // the bytes must still be counted
	}
	memory, _ := rv.buffer.Bytes()
	if len(memory) < offset+n {
		return nil
	}
	return memory[offset : offset+n]
}

// Placed implements lane.Sink.
func (s *sink) Placed(peer int, id uint64, n int) {
	if rv := s.rendezvous.find(s.endpoints[peer], rendezvousID(id)); rv != nil {
		rv.arrived(n)
	}
}

// Broken implements lane.Sink.
func (s *sink) Broken(peer int, cause error) { s.broken = append(s.broken, brokenPeer{peer, cause}) }

// Wake implements lane.Sink.
func (s *sink) Wake() { s.worker.Wake() }
