package worker

import (
	"unsafe"

	"github.com/gompi/gompi/internal/lane"
	"github.com/gompi/gompi/internal/release"
	"github.com/gompi/gompi/tagmatch"
)

// Most nonblocking receives get exactly what they ask for. Those from Expect
// therefore do without a Request. They wait in a plain list while messages come
// in their order, and otherwise in a matcher of their own. They are posted in
// earnest only when something else happens. Of the list, that matcher and
// Worker.posted, at most one is in use at a time.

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

func (e *expectation) envelope() tagmatch.Envelope {
	return tagmatch.Envelope{Context: e.context, Source: e.receipt.Source, Tag: e.receipt.Tag}
}

type expectations struct {
	expected  []expectation // empty once all are met
	met       int           // how many of them are
	unordered tagmatch.Receives[expectation]
}

// CanExpect reports whether a new receive is sure to have to wait.
func (w *Worker) CanExpect() bool { return w.unexpected.Len() == 0 && !w.troubled }

// Expect starts a receive whose Receipt already says what is expected: Source,
// Tag, Sig, and Bytes at base. CanExpect must hold.
//
// If exactly such a message comes first, the worker sets Done and leaves Op nil.
// Otherwise it sets Op, in PostExpected at the latest, and Op finishes like any
// other request.
func (w *Worker) Expect(rank int, context uint64, base unsafe.Pointer, receipt *Receipt) {
	if n := len(w.expected); n < cap(w.expected) && w.posted.Len()|w.unordered.Len() == 0 {
		w.expected = w.expected[:n+1]
		e := &w.expected[n]
		e.receipt, e.base, e.context, e.peer = receipt, base, context, rank
		return
	}
	w.expectSlowly(expectation{receipt, base, context, rank})
}

func (w *Worker) expectSlowly(e expectation) {
	switch {
	case w.posted.Len() > 0:
		w.post(e)
	case w.unordered.Len() > 0:
		w.unordered.Add(e.envelope(), e)
	case len(w.expected)-w.met >= maxExpected:
		w.expected = append(w.expected, e)
		w.disorder()
	case w.met > len(w.expected)/2:
		n := copy(w.expected, w.expected[w.met:])
		clear(w.expected[n:])
		w.expected, w.met = append(w.expected[:n], e), 0
	default:
		w.expected = append(w.expected, e)
	}
}

func (w *Worker) expecting() bool { return len(w.expected)|w.unordered.Len() != 0 }

// PostExpected gives every pending receive from Expect its Op.
func (w *Worker) PostExpected() {
	if w.expecting() {
		w.postExpected()
	}
}

func (w *Worker) postExpected() {
	for _, e := range w.expected[w.met:] {
		w.post(e)
	}
	w.forgetExpected()
	for w.unordered.Len() > 0 {
		for ticket, e := range w.unordered.All() {
			w.unordered.Remove(ticket)
			w.post(e)
			break
		}
	}
}

// disorder moves the list into the matcher.
func (w *Worker) disorder() {
	for _, e := range w.expected[w.met:] {
		w.unordered.Add(e.envelope(), e)
	}
	w.forgetExpected()
}

func (w *Worker) forgetExpected() {
	clear(w.expected)
	w.expected, w.met = w.expected[:0], 0
}

func (w *Worker) post(e expectation) {
	r := w.requestFor(e)
	r.phase, r.ticket = posted, w.posted.Add(e.envelope(), r)
}

func (w *Worker) requestFor(e expectation) *Request {
	r, receipt := w.NewRequest(), e.receipt
	r.Call, r.Buffer.Base, r.Buffer.Count = "Irecv", e.base, receipt.Bytes
	r.Context, r.Peer, r.Source, r.Tag, r.Sig = e.context, e.peer, int(receipt.Source), int(receipt.Tag), receipt.Sig
	r.Status.Source, r.Status.Tag = r.Source, r.Tag
	receipt.Op = r
	return r
}

// meetExpected offers the first piece of an eager message to the expectations.
// It reports whether one has stored all of it. If not, it returns the request of
// the one that matches, if any does.
func (w *Worker) meetExpected(p *peer, h *lane.Header, payload []byte) (r *Request, stored bool) {
	var e expectation
	if len(w.expected) > 0 && w.expected[w.met].envelope() == envelopeOf(h) {
		e = w.expected[w.met]
		w.firstMet()
	} else {
		if len(w.expected) > 0 {
			w.disorder()
		}
		var ok bool
		if e, ok = w.unordered.Take(envelopeOf(h)); !ok {
			return nil, false
		}
	}
	size := e.receipt.Bytes
	if h.Sig != e.receipt.Sig || int(h.C) != size || len(payload) != size {
		return w.requestFor(e), false
	}
	copy(unsafe.Slice((*byte)(e.base), size), payload)
	w.fulfil(p, e.receipt)
	return nil, true
}

func (w *Worker) firstMet() {
	if w.met++; w.met == len(w.expected) {
		w.forgetExpected()
	}
}

func (w *Worker) fulfil(p *peer, r *Receipt) {
	p.owed += charge(r.Bytes)
	release.Store32(&r.Done, 1)
	if p.owed >= w.window/4 {
		w.returnCredit(p)
	}
}

// AwaitExpected waits a moment for a receive from Expect, without releasing the
// lock. It returns with the receipt done, or its Op set.
func (w *Worker) AwaitExpected(awaited *Receipt) {
	if len(w.expected) > 0 && w.undisturbed() {
		w.takeExpected(awaited)
	}
	pending := func() bool { return awaited.Done == 0 && awaited.Op == nil }
	for idle := 0; pending() && idle <= w.pace.spins && !w.polling && w.wanted.Load() == 0; idle++ {
		if w.polls++; w.progress() {
			idle = -1
		} else {
			release.Pause()
		}
	}
	if pending() {
		w.PostExpected()
	}
}

// takeExpected takes messages straight out of the lanes for as long as they come
// soon and in the order of the list.
func (w *Worker) takeExpected(awaited *Receipt) {
	w.moves++
	for awaited.Done == 0 {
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
		w.firstMet()
		w.fulfil(p, r)
	}
}
