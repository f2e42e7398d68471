package rma

import (
	"errors"
	"math"
	"slices"
	"sync/atomic"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/collectives/reduce"
	"github.com/gompi/gompi/internal/ucx/lane"
)

// A card adds to and swaps 64-bit words, atomically against its own operations but not against a
// processor's. So a target's memory is updated by only one of the two at a time.
//
// It starts with the lane, which holds its accumulate lock. With a card, the ranks of its own node
// go through that too. The first update that the lane cannot make has the target deregister the
// key for atomic operations, which needs no origin's help, and release the lock for good. A remote
// operation that comes later is refused without effect, and its origin repeats it as a request.
//
// An origin keeps its updates in order by waiting for the remote ones that the next could overtake.
// Once it has sent a request, it makes no more of them.

// laneHolder stands for the lane in a spinLock.
const laneHolder = math.MaxUint32

const wordSize = 8

// heldByLane never becomes true again once it is false.
func (l *spinLock) heldByLane() bool { return atomic.LoadUint32(&l.holder) == laneHolder }

// beginRemoteAtomicsLocked leaves out a target with an inbox, whose neighbors take its lock at any time.
func (w *Window) beginRemoteAtomicsLocked() {
	self, own := w.self(), &w.remote.own
	if own.Data == 0 || self.inbox != nil || !isWord(self.memory, wordSize) {
		return
	}
	own.Atomics, _ = w.remote.lane.Register(self.memory, lane.RemoteAtomic|lane.Lasting)
	if own.Atomics != 0 {
		atomic.StoreUint32(&self.state.accumulateLock.holder, laneHolder)
	}
}

func (w *Window) endRemoteAtomicsLocked() {
	if own := &w.remote.own; own.Atomics != 0 {
		w.remote.lane.Deregister(own.Atomics)
		own.Atomics = 0
		w.self().state.accumulateLock.unlock()
	}
}

// wordUpdate is an access as a remote atomic operation.
type wordUpdate struct {
	op               lane.AtomicOp
	offset           int
	operand, compare uint64
	result           []byte // empty if nothing is fetched
	old              uint64
	pending          bool // the lane has it
}

// asWordUpdate reports whether an access of n bytes at an offset is one that a lane can make.
func asWordUpdate(a *Access, at, n int) (u wordUpdate, ok bool) {
	k := a.Kernel
	if n != wordSize || k.Size != wordSize || !a.onHost() {
		return u, false
	}
	start, ok := a.contiguous()
	word := func(b *datatype.Buffer, used bool) []byte {
		if !used {
			return nil
		}
		bytes, plain := b.Bytes()
		ok = ok && plain
		return bytes[:min(len(bytes), wordSize)]
	}
	u.offset, u.result = at+start, word(&a.Result, a.Kind.fetches())
	u.operand = readWord(word(&a.Origin, a.hasOperand()), 0, wordSize)
	u.compare = readWord(word(&a.Compare, a.Kind == CompareAndSwap), 0, wordSize)
	if a.Kind == CompareAndSwap {
		u.op = lane.CompareSwap
	} else if k.Op != reduce.NoOp && (k.Op != reduce.Sum || k.Elem != reduce.Int64 && k.Elem != reduce.Uint64) {
		return u, false
	}
	return u, ok && u.offset%wordSize == 0
}

// mustFollow reports whether the order of two updates could be seen. That of plain additions cannot.
func (u *wordUpdate) mustFollow(earlier *wordUpdate) bool {
	return u.offset == earlier.offset && len(u.result)+len(earlier.result) > 0
}

// issueRemoteAtomic is issueRemote for an accumulate. If it reports false, a request may follow at once.
func (w *Window) issueRemoteAtomic(a *Access, at, n int, parent *completion) bool {
	u, possible := asWordUpdate(a, at, n)
	rank := a.Rank
	var key lane.Key
	var clear bool
	w.do(func() {
		if !possible {
			w.targets[rank].remote.Atomics = 0
		}
		key, clear = w.mayUpdateLocked(rank, &u)
	})
	if !clear {
		key = w.awaitEarlierUpdates(rank, u)
	}
	if key == 0 {
		return false
	}
	// The request that would replace it fetches, since only a reply tells a flush that is already under way.
	repeat := *a
	repeat.Kind = max(a.Kind, GetAccumulate)
	s := w.scratch.Get().(*scratch)
	defer w.scratch.Put(s)
	if w.encode(s, &repeat, at, 0, n) != nil {
		return false // only a device's buffer can fail
	}
	w.startAccess(rank, parent, func(x *operation) {
		x.request, s.request = s.request, x.request
		x.word, x.copied = u, len(u.result) == 0
		x.word.pending = true
		x.beginRemote(n).Atomic(key, u.offset, u.op, u.operand, u.compare, &x.word.old, x)
	})
	return true
}

// mayUpdateLocked returns the key for an update, or 0 if it must be a request, and whether it can go now.
func (w *Window) mayUpdateLocked(rank int, u *wordUpdate) (key lane.Key, clear bool) {
	key = w.keysLocked(rank).Atomics
	return key, !slices.ContainsFunc(w.targets[rank].inFlight, func(x *operation) bool {
		return x.word.pending && (key == 0 || u.mustFollow(&x.word))
	})
}

func (w *Window) awaitEarlierUpdates(rank int, u wordUpdate) (key lane.Key) {
	w.wait(func() (clear bool) {
		key, clear = w.mayUpdateLocked(rank, &u)
		return clear
	})
	return key
}

// completeAtomic stores the result of a remote atomic operation, or repeats one that was refused.
func (x *operation) completeAtomic(err error) error {
	u := x.word
	x.word = wordUpdate{}
	if !errors.Is(err, lane.ErrKey) {
		if err == nil {
			writeWord(u.result, 0, wordSize, u.old)
		}
		return err
	}
	x.w.targets[x.rank].remote.Atomics = 0
	x.response, x.result, x.offset = resized(x.response, wordSize), datatype.Of(u.result), 0
	x.recvReply(replyTag, datatype.Of(x.response), wordSize)
	x.sendRequest(x.request)
	return nil
}

// updateBesideLane is for an accumulate on mapped memory whose lock the lane holds. Unless it
// carries that out, it has the lock released. It waits, so that nothing can overtake it.
func (w *Window) updateBesideLane(a *Access, t *target, at, n int) (done bool, err error) {
	u, possible := asWordUpdate(a, at, n)
	if possible && a.Kernel.Op == reduce.NoOp && a.Rank == w.comm.Rank() {
		w.do(func() { // under which alone the lane gives up the lock, so no processor can be writing
			if done = t.state.accumulateLock.heldByLane(); done {
				writeWord(u.result, 0, wordSize, load(t.memory[u.offset:][:wordSize]))
			}
		})
		return done, nil
	}
	rank, c := a.Rank, newCompletion()
	// An emulated lane would take far longer than the processor does.
	if possible && w.remote.kind == hardwareLane && w.issueRemoteAtomic(a, at, n, c) {
		return true, w.await(c, nil)
	}
	w.do(func() {
		if rank == w.comm.Rank() {
			w.endRemoteAtomicsLocked()
		} else {
			x := w.newOperationLocked(rank, c)
			x.sendForStatus(endAtomicsHeader{}.append(x.request), replyTag)
		}
	})
	return false, w.await(c, nil)
}
