package rma

import (
	"cmp"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/internal/base/memorder"
)

const cacheLine = 64

// state is a rank's words for synchronization. It lies in the node's segment if
// there is one.
type state struct {
	// The epoch lock: see lock.go.
	requests, releases atomic.Uint64
	waiters            atomic.Int32
	_                  [cacheLine - 20]byte

	// The ranks that update words without the accumulate lock, and the offsets
	// [wordLo, wordHi) that cover all their ranges: see accumulate.go.
	accumulateLock spinLock
	wordUsers      atomic.Int32
	wordLo, wordHi int
	_              [cacheLine - 24]byte
}

// A signal is what Post or Complete tells a rank.
type signal uint8

const (
	signalPost signal = iota
	signalComplete
	signalKinds
)

// signals counts one rank's signals to another.
type signals [signalKinds]atomic.Uint32

// stateStride is the size of a state followed by the signals from each of n ranks.
func stateStride(n int) int { return roundUp(sizeOf[state]()+n*sizeOf[signals](), cacheLine) }

func statesSize(n int) int { return n * stateStride(n) }

// placeStates finds the states and signals of some ranks at the start of their segment.
func (w *Window) placeStates(ranks []int, segment []byte) {
	stride, me := stateStride(len(ranks)), slices.Index(ranks, w.comm.Rank())
	between := func(from, to int) *signals {
		return viewAs[signals](segment[to*stride+sizeOf[state]()+from*sizeOf[signals]():])
	}
	w.nodeRanks, w.nodePeers = ranks, make([]int, len(ranks))
	for i, rank := range ranks {
		t := &w.targets[rank]
		t.state, t.in, t.out = viewAs[state](segment[i*stride:]), between(i, me), between(me, i)
		w.nodePeers[i] = w.world(rank)
	}
}

// spinLock is a lock in shared memory. It holds its holder's rank plus one.
// A holder never waits for another rank, so it is held for microseconds.
type spinLock struct{ holder uint32 }

func (l *spinLock) unlock() { memorder.Store32(&l.holder, 0) }

func (w *Window) tryLock(l *spinLock) bool {
	return atomic.CompareAndSwapUint32(&l.holder, 0, w.holder)
}

// lock takes l, with or without the worker's lock. It fails if the holder has
// died or the context ends. A lock is never taken over, since an element may be half written.
func (w *Window) lock(l *spinLock) error {
	if w.tryLock(l) {
		return nil
	}
	return w.contend(l)
}

// peerHolding returns the world rank that a lock's word names. For laneHolder that is this rank, which is alive.
func (w *Window) peerHolding(holder uint32) int {
	if holder == laneHolder {
		return w.world(w.comm.Rank())
	}
	return w.world(int(holder) - 1)
}

func (w *Window) contend(l *spinLock) error {
	defer w.ctx.endCall(w.ctx.beginCall())
	for tries := 1; !w.tryLock(l); {
		for holder := atomic.LoadUint32(&l.holder); holder != 0; holder = atomic.LoadUint32(&l.holder) {
			// The second load rules out a holder that unlocked and then died.
			err := w.spinOn(w.peerHolding(holder), tries)
			if err != nil && atomic.LoadUint32(&l.holder) == holder {
				return err
			}
			tries++
		}
	}
	return nil
}

// spinOn is one pause of a wait for a few instructions of a world rank on this
// node. It returns the rank's death, or the end of the context. A rank that takes
// long has lost its core or is stopped, so the pauses turn into yields and then into sleeps.
func (w *Window) spinOn(peer, tries int) error {
	const spinsPerYield, spinsBeforeSleep, sleep = 64, 1 << 18, 500 * time.Microsecond
	if tries%spinsPerYield != 0 {
		memorder.Pause()
		return nil
	}
	if err := cmp.Or(w.comm.Job.Death(peer), w.contextError()); err != nil {
		return err
	}
	runtime.Gosched()
	w.yield()
	if tries > spinsBeforeSleep {
		time.Sleep(sleep)
	}
	return nil
}
