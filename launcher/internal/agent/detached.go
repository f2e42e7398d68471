package agent

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// largestPipe is the most that Linux lets a user's pipe hold.
const largestPipe = 1 << 20

func (a *agent) keepsDetached() bool { return a.start != nil && a.start.KeepDetached }

// attachedChildren returns the agent's children, less those that are to outlive the job.
func (a *agent) attachedChildren() []int {
	pids := childProcesses()
	if !a.keepsDetached() {
		return pids
	}
	own, _ := unix.Getsid(0) // it cannot fail for the caller
	return slices.DeleteFunc(pids, func(pid int) bool {
		session, err := unix.Getsid(pid)
		return err == nil && session != own
	})
}

// awaitDetaching gives what a rank started just before its exit the time to detach. No event announces that.
func (a *agent) awaitDetaching() {
	deadline := time.Now().Add(lingerGrace)
	for a.keepsDetached() && a.reap() && len(a.attachedChildren()) > 0 && time.Now().Before(deadline) {
		time.Sleep(lingerGrace / 50)
	}
}
