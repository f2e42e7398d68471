package worker

import (
	"unsafe"

	"github.com/gompi/gompi/internal/lane"
	"github.com/gompi/gompi/internal/release"
	"github.com/gompi/gompi/tagmatch"
)

// Most nonblocking receives get exactly what they ask for, in the order of
// asking. Those from Expect therefore wait in a plain list, with no Request and
// outside the matcher, and are posted in earnest only when something else
// happens. The list is in use only while no receive is posted.

const (
	maxExpected = 256
	// burstPause is how many pauses a receiver lets a sender of many messages
	// get ahead by. Looking at the slot being written would stall the sender.
	burstPause = 12
)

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

type expectation struct {
	receipt *Receipt
	base    unsafe.Pointer
	context uint64
	peer    int
}

type expectations struct {
	expected  []expectation // empty once all are met
	met       int           // how many of them are
	fulfilled *Request      // spares for post, which need no zeroing
}

// CanExpect reports whether a new receive is sure to have to wait.
func (w *Worker) CanExpect() bool { return w.unexpected.Len() == 0 && !w.troubled }

// Expect starts a receive whose Receipt already says what is expected: Source,
// Tag, Sig, and Bytes at base. CanExpect must hold.
//
// If exactly such a message comes before anyone waits for Op, the worker sets
// Done and leaves Op nil. Otherwise Op finishes like any other request. It is
// set by PostExpected at the latest.
func (w *Worker) Expect(rank int, context uint64, base unsafe.Pointer, receipt *Receipt) {
	if n := len(w.expected); n < cap(w.expected) && w.posted.Len() == 0 {
		w.expected = w.expected[:n+1]
		e := &w.expected[n]
		e.receipt, e.base, e.context, e.peer = receipt, base, context, rank
		return
	}
	w.expectSlowly(expectation{receipt, base, context, rank})
}

func (w *Worker) expectSlowly(e expectation) {
	switch {
	case w.posted.Len() > 0 || len(w.expected)-w.met >= maxExpected:
		w.PostExpected()
		w.post(e)
	case w.met > len(w.expected)/2:
		n := copy(w.expected, w.expected[w.met:])
		clear(w.expected[n:])
		w.expected, w.met = append(w.expected[:n], e), 0
	default:
		w.expected = append(w.expected, e)
	}
}

// PostExpected gives every pending receive from Expect its Op.
func (w *Worker) PostExpected() {
	if len(w.expected) > 0 {
		w.postExpected()
	}
}

func (w *Worker) postExpected() {
	for _, e := range w.expected[w.met:] {
		w.post(e)
	}
	w.forgetExpected()
}

func (w *Worker) forgetExpected() {
	clear(w.expected)
	w.expected, w.met = w.expected[:0], 0
}

func (w *Worker) post(e expectation) {
	r, receipt := w.fulfilled, e.receipt
	if r != nil {
		w.fulfilled, r.next = r.next, nil
		w.spares--
	} else {
		r = w.NewRequest()
		r.Call = "Irecv"
	}
	r.Buffer.Base, r.Buffer.Count = e.base, receipt.Bytes
	r.Context, r.Peer, r.Source, r.Tag, r.Sig = e.context, e.peer, int(receipt.Source), int(receipt.Tag), receipt.Sig
	r.Status.Source, r.Status.Tag = r.Source, r.Tag
	r.receipt, receipt.Op = receipt, r
	r.phase, r.ticket = posted, w.posted.Add(tagmatch.Envelope{Context: e.context, Source: receipt.Source, Tag: receipt.Tag}, r)
}

// meetsFirst stores a message if it is just what the first expectation wants.
func (w *Worker) meetsFirst(p *peer, h *lane.Header, payload []byte) bool {
	e := &w.expected[w.met]
	r := e.receipt
	if h.A != e.context || h.B != packEnvelope(r.Source, r.Tag) || h.Sig != r.Sig || int(h.C) != r.Bytes || len(payload) != r.Bytes {
		return false
	}
	copy(unsafe.Slice((*byte)(e.base), r.Bytes), payload)
	w.firstMet(p, r)
	return true
}

func (w *Worker) firstMet(p *peer, r *Receipt) {
	p.owed += charge(r.Bytes)
	release.Store32(&r.Done, 1)
	if w.met++; w.met == len(w.expected) {
		w.forgetExpected()
	}
	if p.owed >= w.window/4 {
		w.returnCredit(p)
	}
}

// AwaitExpected takes messages straight out of the lanes for as long as they
// come soon and as expected. It returns with the receipt done, or its Op set.
func (w *Worker) AwaitExpected(awaited *Receipt) {
	w.moves++
	for quiet := w.undisturbed(); quiet && awaited.Done == 0; {
		e := &w.expected[w.met]
		p, r := w.peers[e.peer], e.receipt
		if p == nil || p.front == nil || r.Bytes > p.piece {
			break
		}
		p.wanted(e.context, r.Source, r.Tag, r.Bytes, r.Sig)
		buf := unsafe.Slice((*byte)(e.base), r.Bytes)
		if !p.front.Take(&p.want, buf, 0) {
			for i := 0; i < burstPause && len(w.expected)-w.met > 4 && w.pace.looks > 0; i++ {
				release.Pause()
			}
			if !p.front.Take(&p.want, buf, w.pace.looks) {
				break
			}
		}
		w.firstMet(p, r)
	}
	if awaited.Done == 0 {
		w.PostExpected()
	}
}

// fulfil ends a posted receive from Expect, if this is the message that it expects.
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
