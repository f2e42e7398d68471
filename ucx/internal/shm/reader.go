package shm

import (
	"sync/atomic"

	"github.com/gompi/gompi/internal/base/memorder"
)

const (
	// drainLimit bounds the messages that one Poll takes from one ring.
	drainLimit = 64
	// maxPrefetch is the most of a payload that is fetched while its message is matched.
	maxPrefetch = 2 << 10
	// maxBurst is the most messages that count as one answer, rather than as a stream.
	maxBurst = 8
)

// reader is the receiving end of a ring.
type reader struct {
	next     *slot    // where the next message will be
	at       position // how much has been read
	reported position
	ring
	lane     *Lane
	answers  *writer // the ring in the other direction, or nil
	sender   *mailbox
	peer     int
	answered uint32 // answers.at.slots when its next slot was last prefetched
	// burstStart is at.slots at that time. InBursts is set if the peer then had answered with
	// several messages.
	burstStart uint32
	inBursts   bool
	// swept is at.slots as of the last sweep. Active is set while it is in Lane.active.
	swept  uint32
	active bool
}

func (r *reader) ready() bool { return uint32(atomic.LoadUint64(&r.next.word)) == r.at.slots+1 }

// watchSecond has the slot after the next one fetched, while a burst is awaited. Its two cache
// misses then overlap.
func (r *reader) watchSecond() {
	if r.answers.at.slots != r.answered {
		atomic.LoadUint64(&r.slot(r.at.slots + 1).word)
	}
}

// drain delivers the messages of a ring that is ready, for as long as the sink wants more.
func (r *reader) drain() {
	// Prefetch the slot that a reply would use, while the program handles the message.
	if w := r.answers; w != nil && w.at.slots != r.answered {
		r.answered = w.at.slots
		r.inBursts, r.burstStart = r.at.slots-r.burstStart > 1 && r.at.slots-r.burstStart <= maxBurst, r.at.slots
		memorder.PrefetchForWrite(&w.slot(w.at.slots).word)
	}
	for left := drainLimit; ; left-- {
		s := r.next
		n, payload := int(atomic.LoadUint64(&s.word)>>32), s.inline[:]
		if n > inlineSize {
			var at int
			at, r.at.bytes = r.place(r.at.bytes, n)
			payload = r.data[at:]
			memorder.PrefetchLines(&payload[0], min(n, maxPrefetch))
		}
		more := r.lane.sink.Deliver(r.peer, &s.header, payload[:n])
		r.at.slots++
		r.next = r.slot(r.at.slots)
		if r.reportDue() {
			r.report()
		}
		if !more || left == 1 || !r.ready() {
			return
		}
	}
}

// reportDue holds back too little to block the sender for good: a payload and
// the gap before it take at most half of the ring.
func (r *reader) reportDue() bool {
	return int(r.at.slots-r.reported.slots) >= len(r.slots)>>2 || int(r.at.bytes-r.reported.bytes) >= len(r.data)>>3
}

func (r *reader) report() {
	r.reported = r.at
	memorder.StoreAndFence(&r.consumed, uint64(r.at.bytes)<<32|uint64(r.at.slots))
	if atomic.LoadUint32(r.sender.sleep) == asleepForRoom {
		r.sender.wake()
	}
}
