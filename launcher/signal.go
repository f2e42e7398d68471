package launcher

import (
	"cmp"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/launcher/internal/agent"
	"github.com/gompi/gompi/launcher/internal/control"
)

func interrupted(sig syscall.Signal) *Error {
	return jobError(128+int(sig), "the job was ended by %s", unix.SignalName(sig))
}

// signal forwards a signal to the ranks. A terminating signal cancels the job
// after Job.KillAfter, or at once if the job is already ending.
func (r *run) signal(received os.Signal) {
	sig, ok := received.(syscall.Signal)
	switch {
	case !ok:
	case sig == syscall.SIGINT && r.debugging(): // Ctrl-C has reached the debugger too, which stops its rank
	case sig == syscall.SIGTSTP:
		r.suspend()
	case agent.EndsJob(sig) && (r.signaled || r.terminating):
		r.cancel(interrupted(sig))
	case agent.EndsJob(sig):
		r.signaled = true
		r.beginGrace(sig, interrupted(sig))
	default:
		r.forward(sig)
	}
}

func (r *run) killAfter() time.Duration { return cmp.Or(r.job.KillAfter, defaultKillAfter) }

// beginGrace forwards a terminating signal, unless one has been, and cancels the job
// after Job.KillAfter.
func (r *run) beginGrace(sig syscall.Signal, cause *Error) {
	if r.interrupt != 0 {
		return
	}
	r.interrupt = sig
	r.beforeKill(func() {
		r.forward(sig)
		r.after(r.killAfter(), func() { r.cancel(cause) })
	})
}

// agentInterrupted handles a terminating signal that an agent has got, as from a scheduler.
// It counts as one for the whole job. Under Job.KeepGoing only that host is lost.
func (r *run) agentInterrupted(h *host, name string) {
	sig := unix.SignalNum(name)
	h.interrupt = &Error{Code: 128 + int(sig), Rank: -1, Host: h.Name, Cause: "the agent received " + name}
	if !r.job.KeepGoing && !r.terminating && r.interrupt == 0 {
		r.interruptedHost = h
		r.beginGrace(sig, h.interrupt)
	}
}

// blameInterrupt makes the failure of a peer that died of an agent's signal name that agent.
func (r *run) blameInterrupt(failure *peerFailure) *peerFailure {
	if failure == nil {
		return nil
	}
	cause := cmp.Or(r.interruptedHost, r.plan.hostOf[failure.peer]).interrupt
	switch {
	case cause == nil || cause.Code != failure.Code:
	case r.job.KeepGoing && failure.Rank >= 0:
		failure.Cause = "was lost with its host: " + cause.Cause
	default:
		failure.Error = cause
	}
	return failure
}

func (r *run) forward(sig syscall.Signal) {
	r.broadcast(&control.Message{Kind: control.KindSignal, Rank: control.AllRanks, Text: unix.SignalName(sig)})
}

// suspendLimit is how long the launcher stays awake until all agents have heard that it stops.
const suspendLimit = 3 * time.Second

// suspend stops the ranks and then this process. SIGCONT, passed on like any
// other signal, resumes them.
func (r *run) suspend() {
	r.broadcast(&control.Message{Kind: control.KindSuspend})
	r.tree.awaitDelivery(suspendLimit)
	_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
}
