package face

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/mpi/core"
)

// Direct tells C which calls it may carry out or queue without entering Go. It lies in C's memory,
// and has the layout of struct direct in cabi/direct.h.
type Direct struct {
	finished handle
	receives receiveQueue
	windows  [64]directWindow
}

// directWindow is an rma.Direct. A window whose entry is taken has none.
type directWindow struct {
	win                                                     atomic.Int64
	targets, fence, flushes                                 address
	ranks, open, passive, fenceOpen, fenceUsed, flushPeriod uint32
}

func (l *Library) windowEntry(w *win) *directWindow {
	return &l.direct.windows[uint(w.handle)%uint(len(l.direct.windows))]
}

// exposeWindow lets C copy to and from a window's mapped memory.
func (l *Library) exposeWindow(w *win) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entry := l.windowEntry(w)
	if l.direct.finished == 0 || entry.win.Load() != 0 {
		return
	}
	if d, ok := w.core.Direct(); ok {
		w.directTargets = d.Targets
		entry.targets, entry.fence, entry.flushes, entry.ranks = addressOf(&d.Targets[0]), addressOf(d.Fence), addressOf(d.Flushes), uint32(len(d.Targets))
		entry.open, entry.passive, entry.fenceOpen, entry.fenceUsed, entry.flushPeriod = d.Open, d.Passive, d.FenceOpen, d.FenceUsed, d.FlushPeriod
		entry.win.Store(int64(w.handle))
	}
}

func (l *Library) hideWindow(w *win) { l.windowEntry(w).win.CompareAndSwap(int64(w.handle), 0) }

// closeDirect has every call enter Go again.
func (l *Library) closeDirect() {
	l.direct.finished = 0
	l.closeReceives()
	for i := range l.direct.windows {
		l.direct.windows[i].win.Store(0)
	}
}

const (
	queuedReceives = 64
	// maxQueuedBytes leaves out the receives that could match a rendezvous, which should start at once.
	maxQueuedBytes = 4 << 10
	// postEvery is the longest that a receive stays queued while the program makes no call.
	postEvery = 8 * time.Millisecond
)

// receiveQueue holds calls of MPI_Irecv on one communicator, like a network card's receive queue.
// Every call that enters Go posts them first, so they keep their order. One thread at a time adds
// to it, so it is never opened under MPI_THREAD_MULTIPLE.
type receiveQueue struct {
	comm atomic.Int64 // 0 while it is closed
	// C has filled the entries before tail, and may fill those before supplied, which have requests.
	tail                                 atomic.Uint32
	supplied, peers, maxTag, maxBytes, _ uint32
	entries                              [queuedReceives]struct {
		request                   handle
		buffer                    address
		bytes, source, tag, count int32
	}
}

// receivePoster is Go's side of the receiveQueue.
type receivePoster struct {
	head atomic.Uint32 // the entries before it have been posted

	mu       sync.Mutex
	comm     *comm
	requests [queuedReceives]*request
	watched  bool // watchReceives is running
}

// openReceives lets C queue the receives on c that follow. None is queued.
func (l *Library) openReceives(c *comm) {
	q, p := &l.direct.receives, &l.poster
	if l.direct.finished == 0 || l.requests.shared.Load() || q.comm.Load() == int64(c.handle) && q.supplied != q.tail.Load() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for end := q.tail.Load() + queuedReceives; q.supplied != end; q.supplied++ {
		r := l.requests.take(nil)
		r.live = false
		p.requests[q.supplied%queuedReceives], q.entries[q.supplied%queuedReceives].request = r, r.handle
	}
	p.comm, q.peers, q.maxTag, q.maxBytes = c, uint32(c.core.Peers()), core.MaxTag, maxQueuedBytes
	q.comm.Store(int64(c.handle))
	if !p.watched {
		p.watched = true
		go l.watchReceives()
	}
}

// closeReceives closes the queue, and posts what a callback of the current call has put in it.
func (l *Library) closeReceives() {
	l.direct.receives.comm.Store(0)
	l.postReceives()
}

// postReceives posts what C has queued. It is safe from any goroutine.
func (l *Library) postReceives() {
	q, p := &l.direct.receives, &l.poster
	p.mu.Lock()
	defer p.mu.Unlock()
	head := p.head.Load()
	for tail := q.tail.Load(); head != tail; head++ {
		entry, r := &q.entries[head%queuedReceives], p.requests[head%queuedReceives]
		r.live, r.object, r.count = true, &p.comm.object, entry.count
		buffer := datatype.Buffer{Base: entry.buffer.pointer(), Count: int(entry.bytes)}
		t := core.Transfer{Call: "MPI_Irecv", Buffer: buffer, Peer: int(entry.source), Tag: int(entry.tag)}
		l.outlastFailures(&t)
		p.comm.core.Irecv(&t, &r.main)
	}
	p.head.Store(head)
}

// watchReceives posts receives while the program makes no call. Once none has come for a while it
// closes the queue and ends, so an idle rank has no timer.
func (l *Library) watchReceives() {
	q, p := &l.direct.receives, &l.poster
	for idle := false; !idle; {
		before := q.tail.Load()
		time.Sleep(postEvery)
		idle = q.tail.Load() == before
		if idle {
			p.mu.Lock()
			p.watched = false
			q.comm.Store(0)
			p.mu.Unlock()
		}
		l.postReceives()
	}
}
