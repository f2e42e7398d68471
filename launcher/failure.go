package launcher

import (
	"cmp"
	"fmt"
	"slices"
	"syscall"

	"github.com/gompi/gompi/launcher/internal/control"
)

// handleFailure decides what a peer's failure, which may be nil, means for the
// job. The job continues if the failure is tolerated. It waits exitGrace if the
// failure may be secondary. Otherwise it is terminated.
func (r *run) handleFailure(failure *peerFailure) {
	if failure == nil || r.terminating && r.state.rootCause == nil {
		return // after a successful job, only reducers are left to fail
	}
	if !r.terminating && r.interrupt == 0 && r.failSpawn(failure) {
		return
	}
	if !r.terminating && r.interrupt == 0 && r.tolerate(failure) {
		r.broadcastFailure(failure)
		r.advanceRepairs()
		return
	}
	if r.interrupt == 0 && r.state.mayBeSecondary(failure) {
		r.deferredCause = cmp.Or(r.deferredCause, failure.Error)
		r.after(exitGrace, func() { r.failJob(r.deferredCause) })
		return
	}
	r.state.recordPeerFailure(failure)
	switch {
	case r.interrupt != 0: // the other ranks are still handling the same signal
	case failure.afterFinalize:
		r.after(exitGrace, r.terminate)
	default:
		r.terminate()
	}
}

// failJob records a failure of the whole job and terminates it.
func (r *run) failJob(err *Error) {
	r.state.recordJobFailure(err)
	r.terminate()
}

// cancel is failJob, and also stops waiting for agents and output after
// abandonGrace.
func (r *run) cancel(err *Error) {
	r.failJob(err)
	r.after(abandonGrace, func() { r.abandoned = true })
}

// timeOut ends a job that has exceeded Job.Timeout.
func (r *run) timeOut() {
	if !r.terminating {
		r.cancel(jobError(codeTimeout, "the job timed out after %v", r.job.Timeout))
	} else {
		r.cancel(jobError(codeTimeout, "the job's output was still unread after %v", r.job.Timeout))
	}
}

func (r *run) terminate() { r.stopAgents(control.KindTerminate) }

// stopAgents sends the agents KindTerminate or KindFinish, once.
func (r *run) stopAgents(how control.Kind) {
	if !r.terminating {
		r.terminating = true
		r.beforeKill(func() { r.broadcast(&control.Message{Kind: how}) })
	}
}

// hostLost fails the peers of a host whose link ended before its agent was done.
func (r *run) hostLost(h *host, cause string) {
	if h.local {
		// The agent's death has killed the ranks, but not their children.
		for _, pid := range h.pids {
			_ = syscall.Kill(-pid, syscall.SIGKILL)
		}
	}
	r.failRanksOf(h, 1, cause)
}

// agentFailed handles an agent that cannot go on, and is ending its ranks. If a
// signal has ended it, as in a pre-emption, Job.KeepGoing counts its host as lost.
func (r *run) agentFailed(h *host, code int, cause string) {
	signaled := code > 128
	if signaled && r.job.KeepGoing && r.interrupt == 0 {
		r.failRanksOf(h, code, cause)
		return
	}
	r.failJob(&Error{Code: code, Rank: -1, Host: h.Name, Cause: cause})
}

// failRanksOf fails the peers that were still running on a lost host.
func (r *run) failRanksOf(h *host, code int, cause string) {
	r.markLost(h, cause)
	defer r.advanceRepairs()
	for _, rank := range slices.Clone(h.ranks) {
		if r.state.peers[rank.Rank].exited {
			continue
		}
		failure := r.state.markFailed(rank.Rank, code, "was lost with its host: "+cause)
		r.state.exited(rank.Rank, &control.Exit{Terminating: true})
		if failure == nil && (r.job.KeepGoing || rank.Rank >= len(r.plan.node)) || failure != nil && r.failSpawn(failure) { // its failure has been handled
			r.peerChanged(rank.Rank)
			continue
		}
		if failure != nil {
			failure.killed = true
		}
		if failure != nil && !r.terminating && r.tolerate(failure) {
			r.broadcastFailure(failure)
			r.peerChanged(rank.Rank)
			continue
		}
		r.queries.rankEnded(rank.Rank)
		if r.state.isReducer(rank.Rank) {
			r.failJob(&Error{Code: code, Rank: -1, Host: h.Name, Cause: fmt.Sprintf("lost reducer %d with its host: %s", rank.Rank-r.plan.size, cause)})
			continue
		}
		err := &Error{Code: code, Rank: -1, Host: h.Name, Cause: "lost: " + cause}
		r.state.recordPeerFailure(&peerFailure{Error: err, killed: true})
		r.terminate()
	}
}
