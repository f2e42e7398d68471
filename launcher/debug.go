package launcher

import (
	"fmt"
	"slices"
	"syscall"

	"github.com/gompi/gompi/launcher/internal/control"
)

// debugBuildFlag turns off the optimizations that hide variables and lines from a debugger.
const debugBuildFlag = "-gcflags=all=-N -l"

// checkDebug refuses a Job.DebugRank whose debugger could not have the terminal.
func (p *plan) checkDebug(job *Job) error {
	rank := job.DebugRank
	switch {
	case !job.Debug:
	case rank < 0 || rank >= p.size:
		return fmt.Errorf("cannot debug rank %d: the ranks are 0 to %d", rank, p.size-1)
	case !p.hostOf[rank].local:
		return fmt.Errorf("cannot debug rank %d: it would be started on %s by a remote login, and the debugger needs this host's terminal; "+
			"place it on this host, or attach to it there by the process id that gompi status shows", rank, p.hostOf[rank].Name)
	case job.Stdin != nil:
		return fmt.Errorf("standard input cannot go to rank %d, since the debugger reads it", job.StdinRank)
	}
	return nil
}

// debugOn returns what the agent of h needs to start the debugger, or nil if that runs elsewhere.
func (r *run) debugOn(h *host) *control.Debug {
	// This also runs beside the event loop, which may be adding to the plan.
	if !r.job.Debug || !slices.ContainsFunc(h.ranks, func(rank control.Rank) bool { return rank.Rank == r.job.DebugRank }) {
		return nil
	}
	return &control.Debug{Rank: r.job.DebugRank, Group: syscall.Getpgrp()}
}

// debugging reports whether a debugger is running.
func (r *run) debugging() bool { return r.job.Debug && !r.state.peers[r.job.DebugRank].exited }
