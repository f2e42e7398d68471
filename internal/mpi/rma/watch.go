package rma

import (
	"github.com/gompi/gompi/internal/collectives/reduce"
	"github.com/gompi/gompi/internal/mpi/core"
)

// This file shows a window's calls to the profiler, and to the warning of a reproducible job.

func (w *Window) doWatched(a *Access) error {
	defer w.endWatch(a, w.watch(a, core.Starts))
	return w.Do(a)
}

func (w *Window) beginWatched(a *Access, r *core.Request) {
	defer w.endWatch(a, w.watch(a, core.Starts))
	w.Begin(a, r)
}

func (w *Window) finishWatched(a *Access) error {
	defer w.endWatch(a, w.watch(a, core.Waits))
	return w.Finish(a)
}

// watch records the start of an access, and the data that it is going to move.
func (w *Window) watch(a *Access, kind core.CallKind) *core.TimedCall {
	a.watched = true
	n, err := a.size()
	moves := err == nil && n > 0 && a.Rank != core.ProcNull
	if moves {
		w.warnIfRounded(a.Kernel)
	}
	readsOwn := moves && a.Kind == GetAccumulate && a.Kernel.Op == reduce.NoOp && a.Rank == w.comm.Rank()
	if readsOwn && w.pollers.Load() > 0 {
		return nil // it is one try of a Poll
	}
	_, call := w.comm.BeginCall(a.Call, kind)
	if moves && a.hasOperand() {
		call.Gave(a.Rank, n)
	}
	if moves && a.Kind.fetches() {
		call.Fetched(a.Rank, n)
	}
	return call
}

func (w *Window) endWatch(a *Access, call *core.TimedCall) {
	a.watched = false
	call.End()
}

// timePoll records the start of a Poll, and returns what records its end.
func (w *Window) timePoll(name string) (end func()) {
	_, call := w.comm.BeginCall(name, core.Waits)
	w.pollers.Add(1)
	return func() {
		w.pollers.Add(-1)
		call.End()
	}
}

// kindOfCall says how a synchronization call is accounted for.
func kindOfCall(name string) core.CallKind {
	if name == "Sync" || name == "Test" {
		return core.Polls
	}
	return core.Waits
}
