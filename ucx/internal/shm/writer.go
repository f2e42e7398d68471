package shm

import (
	"sync/atomic"

	"github.com/gompi/gompi/internal/base/memorder"
	"github.com/gompi/gompi/internal/ucx/lane"
)

// A cache line that the receiver has read must be taken from it before it can be written. So that
// a message does not wait for that, the sender asks in advance for the slot claimAhead slots on,
// and for room for another payload like the last. For a long one, the processor's own
// prefetching does better.
const claimAhead, maxClaim = 2, 1 << 10

// position counts the messages and data bytes that have passed through a ring.
type position struct{ slots, bytes uint32 }

// writer is the sending end of a ring, and the lane's Link.
type writer struct {
	ring              // mapped on first use
	at       position // how much has been written
	limit    position // how far the receiver's last report lets it go
	mailbox  mailbox  // the receiver's
	lane     *Lane
	peer     int
	fragment int
	reserved int
	bell     *uint64 // the word of the receiver's doorbell that has this rank's bit
	bit      uint64
	// blocked is set while the writer is in Lane.blocked, and broken if its ring could not be mapped.
	blocked, broken bool
}

func (w *writer) MaxPayload() int { return w.fragment }

func (w *writer) Send(h lane.Header, payload []byte) bool {
	if len(payload) > inlineSize || w.at.slots == w.limit.slots {
		room := w.Reserve(len(payload))
		if room == nil {
			return false
		}
		copy(room, payload)
	} else {
		copy(w.slot(w.at.slots).inline[:], payload)
	}
	// Field by field, since a copy of the whole would wait for the stores that spilled h.
	s := w.slot(w.at.slots)
	s.header.Word0, s.header.Word1, s.header.Word2, s.header.Aux, s.header.Kind = h.Word0, h.Word1, h.Word2, h.Aux, h.Kind
	w.publish(s, len(payload))
	if w.unheard() {
		w.alert()
	}
	return true
}

func (w *writer) Reserve(n int) []byte {
	if w.slots == nil && !w.open() {
		return nil
	}
	at, after := 0, w.at.bytes
	if n > inlineSize {
		at, after = w.place(after, n)
	}
	for w.at.slots == w.limit.slots || int32(w.limit.bytes-after) < 0 {
		if !w.refresh() {
			w.block()
			return nil
		}
	}
	w.reserved, w.at.bytes = n, after
	if n <= inlineSize {
		return w.slot(w.at.slots).inline[:n]
	}
	return w.data[at : at+n]
}

func (w *writer) Commit(h lane.Header) {
	s := w.slot(w.at.slots)
	s.header.Word0, s.header.Word1, s.header.Word2, s.header.Aux, s.header.Kind = h.Word0, h.Word1, h.Word2, h.Aux, h.Kind
	w.publish(s, w.reserved)
	if w.unheard() {
		w.alert()
	}
}

// publish makes a message visible. The fence pairs with those of a receiver that stops
// polling the ring or goes to sleep: either it sees the message, or this rank sees its flag.
func (w *writer) publish(s *slot, length int) {
	w.at.slots++
	memorder.StoreFenceAndPrefetch(&s.word, uint64(length)<<32|uint64(w.at.slots), &w.slot(w.at.slots+claimAhead).word)
	if length > inlineSize && length <= maxClaim {
		if at, after := w.place(w.at.bytes, length); int32(w.limit.bytes-after) >= 0 {
			memorder.PrefetchLinesForWrite(&w.data[at], length)
		}
	}
}

// unheard reports whether the receiver may not be looking at the ring.
func (w *writer) unheard() bool {
	return atomic.LoadUint32(&w.polled) == 0 || atomic.LoadUint32(w.mailbox.sleep) != awake
}

func (w *writer) alert() {
	if atomic.LoadUint32(&w.polled) == 0 {
		w.ringDoorbell()
	}
	if atomic.LoadUint32(w.mailbox.sleep) != awake {
		w.mailbox.wake()
	}
}

func (w *writer) ringDoorbell() {
	if atomic.LoadUint64(w.bell)&w.bit == 0 {
		atomic.OrUint64(w.bell, w.bit)
		atomic.StoreUint32(w.mailbox.rung, 1)
	}
}

func (w *writer) open() bool {
	if !w.broken {
		var ok bool
		to := w.lane.locals[w.peer]
		w.ring, ok = w.lane.openRing(to, w.lane.me, to)
		w.broken = !ok
	}
	return !w.broken
}

// refresh reads the receiver's report, and says whether it is news.
func (w *writer) refresh() bool {
	word := atomic.LoadUint64(&w.consumed)
	limit := position{uint32(word) + uint32(len(w.slots)), uint32(word>>32) + uint32(len(w.data))}
	news := limit != w.limit
	w.limit = limit
	return news
}

func (w *writer) block() {
	if w.blocked {
		return
	}
	l := w.lane
	w.blocked, l.blocked = true, append(l.blocked, w)
	if atomic.LoadUint32(l.mailbox.sleep) == asleep {
		l.sink.Wake() // to arm again, now asking for room
	}
}
