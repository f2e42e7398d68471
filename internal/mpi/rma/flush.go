package rma

import (
	"cmp"
	"time"

	"github.com/gompi/gompi/internal/base/errs"
)

// level is how far a flush completes accesses.
type level uint8

const (
	// completeAtOrigin frees their buffers, and fills those that take a result.
	completeAtOrigin level = iota
	// completeOrQueued also applies them, unless they are in the target's queue.
	completeOrQueued
	completeAtTarget
)

// flush completes the accesses to a rank or to allRanks, and returns the first of
// their errors. It ends with a memory barrier.
func (w *Window) flush(rank int, l level) (err error) {
	switch {
	case w.cpuAtomics:
	case rank != allRanks:
		err = w.flushNeighbor(rank, l)
	default:
		for _, rank := range w.nodeRanks {
			err = cmp.Or(err, w.flushNeighbor(rank, l))
		}
	}
	if w.busyTargets.Load() != 0 {
		err = cmp.Or(err, w.flushMessages(rank, l != completeAtOrigin))
	}
	w.barriers.Add(1)
	return err
}

func (w *Window) flushNeighbor(rank int, l level) (err error) {
	nb := w.targets[rank].neighbor
	if nb == nil {
		if rank == w.comm.Rank() && l != completeOrQueued { // the program may be polling its own memory
			_, err = w.applyOwnQueue()
		}
		return err
	}
	err = w.finishBatch(nb)
	if l == completeAtTarget && err == nil {
		err = w.flushQueue(nb)
	}
	return err
}

// Flush completes the accesses to a rank, here and there. W may be nil.
func (w *Window) Flush(rank int) error { return w.flushOne("Flush", rank, completeAtTarget) }

// FlushLocal completes the accesses to a rank here. W may be nil.
func (w *Window) FlushLocal(rank int) error { return w.flushOne("FlushLocal", rank, completeAtOrigin) }

// FlushAll is Flush for every rank.
func (w *Window) FlushAll() error { return w.flushAll("FlushAll", completeAtTarget) }

// FlushLocalAll is FlushLocal for every rank.
func (w *Window) FlushLocalAll() error { return w.flushAll("FlushLocalAll", completeAtOrigin) }

// A program may spin on flushes or on Sync, for a rank that has died or that needs
// this core. So one in so many yields, which for mapped memory is also the one that
// looks for failures. The cheaper the call, the more of them share a yield's cost.
const (
	mappedFlushesPerYield = 2048
	flushesPerYield       = 256
	syncsPerYield         = 16
)

func (w *Window) flushOne(call string, rank int, l level) error {
	yields := false
	if w != nil && uint(rank) < uint(len(w.targets)) {
		if t := &w.targets[rank]; t.inline && t.access.Load() >= accessShared && t.inbox == nil {
			if w.barriers.Add(1)%mappedFlushesPerYield != 0 {
				return nil
			}
			yields = true
		}
	}
	return w.synchronize(call, func() error {
		if uint(rank) >= uint(len(w.targets)) {
			return w.checkRank(rank)
		}
		if w.targets[rank].access.Load() < accessShared {
			return errs.New(errs.Sync, "rank %d is not locked", rank)
		}
		if yields || w.yieldIsDue(flushesPerYield) {
			w.yield()
			// As with Sync, the program may be polling for the answer to an access to another rank.
			if err := w.sendDeferred(); err != nil {
				return err
			}
		}
		if err := w.flush(rank, l); err != nil {
			return err
		}
		return w.peerError(rank)
	})
}

func (w *Window) yieldIsDue(period uint32) bool { return w.barriers.Load()%period == period-1 }

func (w *Window) yieldNowAndThen(period uint32) {
	if w.yieldIsDue(period) {
		w.yield()
	}
}

func (w *Window) flushAll(call string, l level) error {
	return w.synchronize(call, func() error {
		if kind := w.epochKind(); kind != epochLock && kind != epochLockAll {
			return errs.New(errs.Sync, "no rank is locked")
		}
		w.yieldNowAndThen(flushesPerYield)
		return cmp.Or(w.flush(allRanks, l), w.revoked())
	})
}

// Sync orders this rank's loads and stores on window memory with the accesses
// of others. Programs poll with it, so it also makes progress. What they poll for
// may be the answer to an access that they have not flushed.
func (w *Window) Sync() error {
	return w.synchronize("Sync", func() error {
		w.yieldNowAndThen(syncsPerYield)
		deferred := w.sendDeferred()
		w.progress()
		_, err := w.applyOwnQueue()
		w.barriers.Add(1)
		return cmp.Or(deferred, err, w.revoked())
	})
}

// sendDeferred sends the accesses that would otherwise wait for a flush.
func (w *Window) sendDeferred() (err error) {
	for _, rank := range w.nodeRanks {
		if nb := w.targets[rank].neighbor; nb != nil {
			err = cmp.Or(err, w.finishBatch(nb))
		}
	}
	if w.busyTargets.Load() != 0 {
		w.do(func() {
			for rank := range w.targets {
				w.sendHeldLocked(rank)
			}
		})
	}
	return err
}

// Poll returns once met is true of window memory, or a rank has failed.
//
// It cannot use the worker's wait loop, whose conditions run under the worker's lock
// and must be woken. Met calls the program's code and may read a device, and a store
// to mapped memory wakes nobody. So it spins, then yields, then sleeps, for about the
// times that the worker does.
func (w *Window) Poll(call string, met func() (bool, error)) error {
	const (
		spinFor, yieldFor, longestSleep = 20 * time.Microsecond, 2 * time.Millisecond, 500 * time.Microsecond
		// After idleAfter it sleeps for idleSleep, so as to use no more CPU than other blocked ranks.
		idleAfter, idleSleep = time.Second, 5 * time.Millisecond
		// triesPerClock keeps the clock, which is slower than a try, out of most of a spin.
		triesPerClock = 32
	)
	if w.watched {
		defer w.timePoll(call)()
	}
	defer w.ctx.endCall(w.ctx.beginCall())
	var failure error
	var began time.Time
	var waited time.Duration
	shown := false
	spin := w.server.w == nil && !w.comm.Job.Info.Oversubscribed
	for try := 1; ; try++ {
		if done, err := met(); done || err != nil {
			return err
		}
		if failure != nil {
			return w.fail(call, failure)
		}
		if spin && try%triesPerClock != 0 {
			continue
		}
		if began.IsZero() {
			began = time.Now()
			w.do(w.worker.CountMove)
		} else {
			waited = time.Since(began)
		}
		spin = spin && waited < spinFor
		w.progress()
		failure = w.peerError(allRanks)
		if waited < yieldFor {
			w.yield()
			continue
		}
		if !shown {
			shown = true
			defer w.worker.ShowParked(w.stop != nil)()
		}
		w.wake()
		if waited < idleAfter {
			time.Sleep(min(waited/16, longestSleep))
		} else {
			time.Sleep(idleSleep)
		}
	}
}
