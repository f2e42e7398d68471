package sockets

import (
	"slices"
	"time"

	"github.com/gompi/gompi/internal/base/freelist"
	"github.com/gompi/gompi/internal/ucx/lane"
)

const (
	// minFragment is the least that is worth a frame and a system call.
	minFragment = 16 << 10
	// fragmentTime is how long a fragment may occupy a rail, and so delay a message.
	fragmentTime = float64(500 * time.Microsecond)
)

// transfer is a buffer of the caller's that is being written to the sockets.
type transfer struct {
	header fragmentHeader // of the next fragment
	data   []byte         // what is not yet assigned to a rail
	done   lane.Completion
	err    error
	refs   int // one for the link's queue, and one for each piece of an outbox
	next   *transfer
}

// awaited is false for a transfer whose caller learns of its end from the peer. Its memory may
// be gone once the peer has all of it, so it is read only to send what the peer lacks.
func (t *transfer) awaited() bool { return t.done != nil }

// Transfer sends data to the peer's Handler, as fragments whose offsets count
// from offset. Word1 of h is reserved, and arrives as zero. Unless done is nil,
// it is completed when data is no longer in use. Otherwise data must stay as it is
// until the peer has received it.
func (l *Link) Transfer(h lane.Header, offset uint64, data []byte, done lane.Completion) {
	m, header := l.mesh, fragmentHeader{h, offset}
	if l.err != nil || len(data) == 0 || len(data) <= copyLimit && l.waiting() < burstLimit {
		encoded := header.encode()
		l.put(frameFragment, &encoded, data)
		if done != nil {
			m.QueueCompletion(done, l.err)
		}
		return
	}
	t := freelist.GetOrNew(&m.transfers)
	*t = transfer{header: header, data: data, done: done, refs: 1}
	l.unassigned += len(data)
	if l.head != nil {
		l.tail.next, l.tail = t, t
		return
	}
	l.head, l.tail = t, t
	l.writeOutput()
	if l.hasOutput() {
		l.schedule()
	}
}

// Abort implements lane.Streamer for a Transfer. The fragments that rails have taken must
// still arrive, which they do from a copy.
func (l *Link) Abort(done lane.Completion) {
	for _, r := range l.rails {
		for r.out.copyBorrowed(func(t *transfer) bool { return t.done == done }) {
		}
	}
	var previous *transfer
	for link := &l.head; *link != nil; previous, link = *link, &(*link).next {
		if t := *link; t.done == done {
			*link, t.err = t.next, lane.ErrAborted
			if l.tail == t {
				l.tail = previous
			}
			l.unassigned -= len(t.data)
			l.mesh.release(t)
			return
		}
	}
}

// release drops one reference to t, and completes it with the last.
func (m *Mesh) release(t *transfer) {
	t.refs--
	if t.refs > 0 {
		return
	}
	if t.done != nil {
		m.QueueCompletion(t.done, t.err)
	}
	*t = transfer{}
	m.transfers.Put(t)
}

// writeOutput writes to all rails until their sockets are full or pollBudget is
// spent. A rail gets a new fragment whenever its socket has accepted the last
// one, so faster rails carry more.
func (l *Link) writeOutput() {
	if l.err != nil {
		return
	}
	total := 0
	for retry := true; total < pollBudget; retry = false {
		before := total
		for _, r := range l.rails {
			if !r.resumed || r.blocked && !retry {
				continue
			}
			if r.out.written >= r.fragmentEnd && !r.blocked && l.head != nil {
				r.takeFragment(l.fragmentSize(r))
			}
			if r.hasOutput() {
				total += r.write()
			}
		}
		if total == before {
			break
		}
	}
	if total > 0 {
		l.mesh.RequestPoll()
	}
}

// takeFragment assigns up to n bytes of the link's oldest transfer to the rail.
func (r *rail) takeFragment(n int) {
	l := r.link
	t := l.head
	n = min(n, len(t.data))
	if n == 0 {
		return
	}
	h := t.header.encode()
	r.encodeHeader(r.out.reserve(frameHeaderSize), frameFragment, n, &h)
	r.out.commit(frameHeaderSize)
	r.fragmentStart, r.fragmentEnd = r.out.end, r.out.end+int64(n)
	r.out.borrow(t, t.data[:n])
	r.leaveIdleWork()
	t.data = t.data[n:]
	t.header.offset += uint64(n)
	l.unassigned -= n
	if len(t.data) == 0 {
		l.head = t.next
		l.mesh.release(t)
	}
}

// fragmentSize returns the size of the next fragment for r, which may be 0.
func (l *Link) fragmentSize(r *rail) int {
	own := slices.Index(l.usable, r)
	if own < 0 {
		return 0
	}
	size := MaxFragment
	if !r.path.loopback() {
		size = min(max(int(r.estimator.rate*fragmentTime), 2*minFragment), MaxFragment)
	}
	if len(l.usable) == 1 {
		return size
	}
	var space [maxRails]railLoad
	loads := space[:0]
	for _, each := range l.usable {
		inSocket, _ := l.mesh.system.unacknowledged(each.fd)
		loads = append(loads, railLoad{each.estimator.rate, float64(inSocket + each.out.unsent())})
	}
	return min(size, fairShare(loads, own, l.unassigned))
}

// railLoad is a rail's speed, and the bytes that it has yet to deliver.
type railLoad struct{ rate, backlog float64 }

// fairShare returns how many of the unassigned bytes loads[own] should take for
// all rails to finish together. If that is less than minFragment, only the rail
// with the largest share takes a fragment, so that some rail always does.
func fairShare(loads []railLoad, own, unassigned int) int {
	bytes, rate := float64(unassigned), 0.0
	for _, l := range loads {
		bytes, rate = bytes+l.backlog, rate+l.rate
	}
	owed := func(l railLoad) float64 { return bytes/rate*l.rate - l.backlog }
	share := owed(loads[own])
	if share >= minFragment {
		return int(share)
	}
	for _, l := range loads {
		if owed(l) > share {
			return 0
		}
	}
	return minFragment
}
