package rma

import (
	"cmp"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/mpi/core"
)

// A target's epoch lock is a ticket lock for readers and writers, so it is
// granted in the order of asking. Its two words count requests and releases:
// exclusive ones in the low half, shared ones in the high half. The ranks of its
// node use the words directly, and the target's server does so for the rest.

type ticket struct {
	before    uint64 // the requests that came earlier
	exclusive bool
}

func weight(exclusive bool) uint64 {
	if exclusive {
		return 1
	}
	return 1 << 32
}

func (s *state) takeTicket(exclusive bool) ticket {
	return ticket{s.requests.Add(weight(exclusive)) - weight(exclusive), exclusive}
}

// granted reports whether all earlier requests that conflict with t are released.
func (s *state) granted(t ticket) bool {
	released := s.releases.Load()
	return released == t.before || !t.exclusive && uint32(released) == uint32(t.before)
}

// release releases an epoch lock on this node, with or without the worker's lock,
// and wakes whoever may be waiting for it.
func (w *Window) release(s *state, exclusive bool) {
	s.releases.Add(weight(exclusive))
	if s.waiters.Load() != 0 {
		w.notify(w.nodePeers)
	}
}

// lockTask waits for this rank's epoch lock on behalf of origins on other nodes.
type lockTask struct {
	w       *Window
	waiting []lockRequest // oldest first
	running bool
}

type lockRequest struct {
	origin int
	ticket ticket
}

func (q *lockTask) add(origin int, exclusive bool) {
	s := q.w.self().state
	s.waiters.Add(1)
	q.w.live++
	q.waiting = append(q.waiting, lockRequest{origin, s.takeTicket(exclusive)})
	if !q.running {
		q.running = true
		q.w.runLocked(q)
	}
}

// Advance grants the requests whose turn has come. After a failure it refuses the
// others, since the holder may be dead.
func (q *lockTask) Advance() (moved, done bool) {
	w := q.w
	for len(q.waiting) > 0 {
		s, first, result := w.self().state, q.waiting[0], statusOK
		if !s.granted(first.ticket) {
			if w.peerErrorLocked(allRanks) == nil {
				return moved, false
			}
			result = statusHolderFailed
		}
		q.waiting, moved = q.waiting[1:], true
		s.waiters.Add(-1)
		w.live--
		w.sendStatusLocked(first.origin, grantTag, result)
	}
	q.running = false
	return moved, true
}

// lockTarget takes a target's epoch lock for this rank, and sets its access to match.
func (w *Window) lockTarget(t *target, rank int, access uint32) (err error) {
	switch exclusive := access == accessExclusive; {
	case access == accessNoCheck:
	case t.state == nil:
		err = w.acquireByMessage(rank, exclusive)
	default:
		mine := t.state.takeTicket(exclusive)
		if !t.state.granted(mine) {
			err = w.awaitTicket(t.state, mine)
		}
	}
	if err != nil {
		access = accessNone
	}
	t.access.Store(access)
	return err
}

func (w *Window) awaitTicket(s *state, mine ticket) error {
	s.waiters.Add(1)
	w.wait(func() bool { return s.granted(mine) || w.peerErrorLocked(allRanks) != nil })
	s.waiters.Add(-1)
	if s.granted(mine) {
		return nil
	}
	return w.peerError(allRanks)
}

func (w *Window) acquireByMessage(rank int, exclusive bool) error {
	c := newCompletion()
	w.do(func() {
		x := w.newOperationLocked(rank, c)
		x.sendForStatus(lockHeader{requestLock, exclusive}.append(x.request), grantTag)
	})
	return w.await(c, nil)
}

// unlockByMessage releases the epoch lock of a target on another node, if access
// says that it is held. The request follows the accesses without waiting for
// them, and flushMessages waits for its reply.
func (w *Window) unlockByMessage(rank int, access uint32) {
	if !holdsLock(access) {
		return
	}
	w.awaitUnordered(rank)
	w.do(func() {
		x := w.newAccessLocked(rank, nil)
		w.targets[rank].dirty = false
		x.sendForStatus(x.withHeld(lockHeader{requestUnlock, access == accessExclusive}.append(x.request)), replyTag)
	})
}

func holdsLock(access uint32) bool { return access == accessShared || access == accessExclusive }

// unlockOnNode completes the accesses to a target whose state is here, and then
// releases its epoch lock if access says that it is held.
func (w *Window) unlockOnNode(t *target, rank int, access uint32) (err error) {
	// For mapped memory, the release or closeEpoch is all the barrier that is needed.
	if !w.cpuAtomics {
		err = w.flush(rank, completeAtTarget)
	} else if w.wordTargets.Load() != 0 {
		w.withdrawRange(t)
	}
	if holdsLock(access) {
		w.release(t.state, access == accessExclusive)
	}
	return err
}

// Lock opens a passive-target epoch to one rank, and returns once it holds the
// lock. With noCheck the caller asserts that no lock conflicts, and none is taken.
func (w *Window) Lock(rank int, exclusive, noCheck bool) error {
	access := uint32(accessShared)
	if noCheck {
		access = accessNoCheck
	} else if exclusive {
		access = accessExclusive
	}
	if !w.plain() {
		return w.synchronizeChecked("Lock", func() error { return w.lockOne(rank, access) })
	}
	return w.result("Lock", w.lockOne(rank, access))
}

func (w *Window) lockOne(rank int, access uint32) (err error) {
	if uint(rank) >= uint(len(w.targets)) {
		return w.checkRank(rank)
	}
	t := &w.targets[rank]
	if t.access.Load() != accessNone {
		return errAlreadyOpen(rank)
	}
	if access != accessNoCheck {
		if err := w.peerError(rank); err != nil {
			return err
		}
	}
	if err := w.openEpoch(epochLock); err != nil {
		return err
	}
	if t.access.CompareAndSwap(accessNone, accessChanging) {
		err = w.lockTarget(t, rank, access)
	} else {
		err = errAlreadyOpen(rank)
	}
	if err != nil {
		w.closeEpoch()
	}
	return err
}

// checkRank accepts ProcNull and the window's ranks.
func (w *Window) checkRank(rank int) (err error) {
	if rank != core.ProcNull {
		_, err = w.target(rank)
	}
	return err
}

func errAlreadyOpen(rank int) error {
	return errs.New(errs.Sync, "an epoch is open to rank %d already", rank)
}

// Unlock completes the accesses to a rank and closes the epoch of Lock.
func (w *Window) Unlock(rank int) error {
	if !w.plain() {
		return w.synchronizeChecked("Unlock", func() error { return w.unlockOne(rank) })
	}
	return w.result("Unlock", w.unlockOne(rank))
}

func (w *Window) unlockOne(rank int) (err error) {
	if uint(rank) >= uint(len(w.targets)) {
		return w.checkRank(rank)
	}
	t := &w.targets[rank]
	access := t.access.Load()
	if w.epochKind() != epochLock || access < accessShared || !t.access.CompareAndSwap(access, accessChanging) {
		return errs.New(errs.Sync, "rank %d was not locked with Lock", rank)
	}
	if t.state != nil {
		err = w.unlockOnNode(t, rank, access)
	} else {
		w.unlockByMessage(rank, access)
		err = w.flushMessages(rank, true)
	}
	t.access.Store(accessNone)
	w.closeEpoch()
	if err != nil || t.mapped && holdsLock(access) { // the next Lock looks for failures
		return err
	}
	return w.peerError(rank)
}

// LockAll takes a shared lock on every rank. It goes in order of rank, so that
// two of these and waiting exclusive locks cannot form a cycle.
func (w *Window) LockAll(noCheck bool) error {
	return w.synchronize("LockAll", func() error {
		access := uint32(accessShared)
		if noCheck {
			access = accessNoCheck
		} else if err := w.peerError(allRanks); err != nil {
			return err
		}
		if err := w.openEpoch(epochLockAll); err != nil {
			return err
		}
		for rank := range w.targets {
			if err := w.lockTarget(&w.targets[rank], rank, access); err != nil {
				return cmp.Or(err, w.unlockAll())
			}
		}
		w.lockedAll.Store(access)
		return nil
	})
}

// UnlockAll completes all accesses and closes the epoch of LockAll.
func (w *Window) UnlockAll() error {
	return w.synchronize("UnlockAll", func() error {
		access := w.lockedAll.Load()
		if access == accessNone || !w.lockedAll.CompareAndSwap(access, accessNone) {
			return errs.New(errs.Sync, "there was no LockAll")
		}
		err := w.unlockAll()
		if allMapped := w.server.w == nil; err != nil || allMapped && holdsLock(access) { // as in Unlock
			return err
		}
		return w.peerError(allRanks)
	})
}

func (w *Window) unlockAll() (first error) {
	for rank := range w.targets {
		t := &w.targets[rank]
		access := t.access.Load()
		t.access.Store(accessNone)
		if t.state == nil {
			w.unlockByMessage(rank, access)
		} else if err := w.unlockOnNode(t, rank, access); first == nil {
			first = err
		}
	}
	if w.busyTargets.Load() != 0 {
		first = cmp.Or(first, w.flushMessages(allRanks, true))
	}
	w.closeEpoch()
	return first
}
