package worker

import (
	"unsafe"

	"github.com/gompi/gompi/internal/lane"
	"github.com/gompi/gompi/internal/release"
	"github.com/gompi/gompi/tagmatch"
)

// The short cuts here serve messages of one piece in contiguous host memory.
// Each either does exactly what the general path would, or does nothing.

// frontLooks is how often TryRecv looks for its message. It takes a few
// microseconds, during which other peers are not served.
const frontLooks = 128

// TrySend sends data at once if nothing is in its way. It may make progress, so
// Tasks and OnDone must not call it.
func (w *Worker) TrySend(rank int, context uint64, source, tag int, sig uint32, data []byte) bool {
	p := w.peers[rank]
	cost := charge(len(data))
	if p == nil || p.credit < cost || w.troubled {
		if p = w.peer(rank); p.credit < cost && len(data) <= p.piece {
			w.Progress() // credit may be waiting in a lane
		}
		if p.credit < cost || w.obstacle(context, p) != nil {
			return false
		}
	}
	if len(data) > p.piece || p.sends.head != nil || !p.link.Send(envelopeHeader(kindEager, context, source, tag, len(data), sig), data) {
		return false
	}
	w.unflushed = w.unflushed || p.coalesces
	p.credit -= cost
	p.traffic.Messages++
	p.traffic.Bytes += uint64(len(data))
	return true
}

// TryRecv takes the next message from a peer straight out of its lane, if the
// rank has nothing else under way, and the message comes soon, has this envelope
// and signature, and fills buf exactly.
func (w *Worker) TryRecv(rank int, context uint64, source, tag int, sig uint32, buf []byte) bool {
	p := w.peers[rank]
	if p == nil || p.front == nil || len(buf) > p.piece || w.posted.Len()|w.unexpected.Len()|len(w.tasks)|len(w.backlog)|len(w.parked) != 0 ||
		w.polling || w.unflushed || w.troubled || w.transfers.active() {
		return false
	}
	p.want = envelopeHeader(kindEager, context, source, tag, len(buf), sig)
	if !p.front.Take(&p.want, buf, min(w.pace.spins, frontLooks)) {
		return false
	}
	w.moves++
	if p.owed += charge(len(buf)); p.owed >= w.window/4 {
		w.returnCredit(p)
	}
	return true
}

// Receipt is where the holder of a nonblocking receive keeps its outcome.
type Receipt struct {
	// Op is the pending request, or nil.
	Op          *Request
	Bytes       int
	Source, Tag int32
	Sig         uint32
	// Done is set last, with a release store.
	Done uint32
}

// CanExpect reports whether a new receive is sure to have to wait.
func (w *Worker) CanExpect() bool { return w.unexpected.Len() == 0 && !w.troubled }

// Expect posts a receive whose Receipt already says what is expected: Source,
// Tag, Sig, and Bytes at base. CanExpect must hold.
//
// If exactly such a message comes before anyone waits for Op, the worker sets
// Done and releases Op. Otherwise Op finishes like any other request.
func (w *Worker) Expect(rank int, context uint64, base unsafe.Pointer, receipt *Receipt, call string) {
	r := w.fulfilled
	if r != nil {
		w.fulfilled, r.next = r.next, nil
		w.spares--
	} else {
		r = w.NewRequest()
	}
	r.Buffer.Base, r.Buffer.Count, r.Call = base, receipt.Bytes, call
	r.Context, r.Peer, r.Source, r.Tag, r.Sig = context, rank, int(receipt.Source), int(receipt.Tag), receipt.Sig
	r.Status.Source, r.Status.Tag = r.Source, r.Tag
	r.receipt, receipt.Op = receipt, r
	r.phase, r.ticket = posted, w.posted.Add(tagmatch.Envelope{Context: context, Source: receipt.Source, Tag: receipt.Tag}, r)
}

// fulfil ends a receive from Expect, if this is the message that it expects.
func (w *Worker) fulfil(r *Request, h *lane.Header, payload []byte) bool {
	if h.Sig != r.Sig || len(payload) != r.Buffer.Count || int(h.C) != len(payload) {
		return false
	}
	copy(unsafe.Slice((*byte)(r.Buffer.Base), len(payload)), payload)
	receipt := r.receipt
	receipt.Op = nil
	release.Store32(&receipt.Done, 1)
	if w.spares < maxSpares {
		r.Buffer.Base, r.receipt = nil, nil
		r.next, w.fulfilled = w.fulfilled, r
		w.spares++
	}
	return true
}
