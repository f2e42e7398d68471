package launcher

import (
	"cmp"
	"slices"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/launcher/internal/control"
)

// faultTolerance is the launcher's state for Job.KeepGoing and for the ranks'
// Revoke, Agree and Shrink.
type faultTolerance struct {
	coordinator *bootstrap.Coordinator
	// firstFailure is the first tolerated failure. It becomes the root cause if no
	// rank survives.
	firstFailure *Error
	// tolerated holds the notice of each failure that the job continued after.
	tolerated []*bootstrap.Message
	// repairs are those under way, by key. Respawns counts the replacements so far.
	repairs  map[string]*repair
	respawns int
}

func (r *run) initFaultTolerance() {
	r.faults.coordinator = bootstrap.NewCoordinator(r.plan.size, func(ranks []int, n *bootstrap.Notice) {
		to := make([]*host, len(ranks))
		for i, rank := range ranks {
			to[i] = r.plan.hostOf[rank]
		}
		r.order(to, &control.Message{Kind: control.KindDeliver, Ranks: ranks, Payload: &bootstrap.Message{Kind: bootstrap.KindNotice, Notice: n}})
	})
	r.faults.repairs = map[string]*repair{}
	if r.job.KeepGoing {
		r.tolerate = r.keepGoing
	}
}

// keepGoing reports whether the job continues after a failure under
// Job.KeepGoing. It does after a rank's death. It does not after an Abort or a
// nonzero exit code after Finalize, by which the program says that it has
// failed, nor after the loss of a reducer, which nothing can replace.
func (r *run) keepGoing(failure *peerFailure) bool {
	if failure.aborted || failure.afterFinalize && !failure.killed || r.state.isReducer(failure.peer) || r.state.rootCause != nil {
		return false
	}
	r.faults.firstFailure = cmp.Or(r.faults.firstFailure, failure.Error)
	if !r.anyAlive() {
		r.state.recordJobFailure(r.faults.firstFailure)
		return false
	}
	r.logInBackground("%v; the job goes on", failure.Error)
	return true
}

// anyAlive reports whether some rank is still running or has succeeded.
func (r *run) anyAlive() bool {
	return slices.ContainsFunc(r.state.shown, func(process int) bool {
		if process < 0 {
			return false
		}
		// A new process is nothing without the ranks that it has yet to meet.
		p := &r.state.peers[process]
		return p.state != peerFailed && p.world.repair == nil && p.world.spawn == nil
	})
}
