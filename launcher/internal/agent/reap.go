package agent

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/launcher/internal/control"
)

// killWaitLimit is how long the agent waits for processes that SIGKILL has not
// ended, such as one that is stuck in a device driver.
const killWaitLimit = 10 * time.Second

// reap collects the children that have ended, and reports whether any is left.
// Only this goroutine reaps, so the id of a child cannot be reused while it
// is being signalled.
func (a *agent) reap() bool {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|a.waitFlags, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if pid <= 0 {
			return err == nil
		}
		rank, ok := a.running[pid]
		if !ok {
			continue
		}
		delete(a.running, pid)
		if rank >= a.start.Job.Peers() { // of a later world
			a.server.forget(rank)
		}
		exit := &control.Exit{Code: status.ExitStatus(), Terminating: a.terminating}
		if status.Signaled() {
			sig := status.Signal()
			exit.Code = 128 + int(sig)
			exit.Signal = fmt.Sprintf("signal %d (%s)%s", sig, unix.SignalName(sig), limitBehind(sig))
		}
		if exit.Code == 128+int(syscall.SIGTERM) && !a.terminating && !a.signals.awaited {
			a.signals.awaited = true
			a.awaitInterrupt(settleTime) // the other ranks keep their time only if the launcher hears of that first
		}
		a.link.Post(&control.Message{Kind: control.KindExited, Rank: rank, Exit: exit})
	}
}

// limitBehind names the resource limit that a signal enforces, if it is such a signal.
func limitBehind(sig syscall.Signal) string {
	switch sig {
	case syscall.SIGXFSZ:
		return " at its limit on file size, ulimit -f"
	case syscall.SIGXCPU:
		return " at its limit on processor time, ulimit -t"
	}
	return ""
}

// signalRanks signals the process group of one rank or of all, so that a
// program behind a wrapper gets the signal too. A debugger gets its signals
// from the terminal.
func (a *agent) signalRanks(target int, sig syscall.Signal) {
	for pid, rank := range a.running {
		if (target == control.AllRanks || target == rank) && !a.debugs(rank) {
			signalGroup(pid, sig)
		}
	}
}

// signalGroup signals the group that pid leads, or else pid alone.
func signalGroup(pid int, sig syscall.Signal) {
	if syscall.Kill(-pid, sig) != nil {
		_ = syscall.Kill(pid, sig) // it may have ended
	}
}

// killAll ends the ranks and all their descendants, with SIGTERM and after
// termGrace with SIGKILL. The agent is a subreaper, so orphans become its
// children, and it is done when it has no child left.
func (a *agent) killAll() {
	defer killGroups(a.groups)
	sig := syscall.SIGTERM
	signaled := map[int]bool{}
	escalate, giveUp := time.After(termGrace), time.After(killWaitLimit)
	for a.reap() {
		a.terminating = true
		targets := a.killTargets()
		if len(targets) == 0 && a.keepsDetached() {
			return
		}
		for _, pid := range targets {
			if !signaled[pid] {
				signaled[pid] = true
				signalGroup(pid, sig)
				signalGroup(pid, syscall.SIGCONT)
			}
		}
		select {
		case <-a.sigchld:
		case <-escalate:
			// No signal announces that an orphan was reparented, so poll for new ones.
			sig, escalate = syscall.SIGKILL, time.After(termGrace/4)
			clear(signaled)
		case <-giveUp:
			return
		}
	}
}

// killTargets returns the ranks that still run and the agent's other children.
func (a *agent) killTargets() []int {
	pids := a.attachedChildren()
	for pid := range a.running {
		pids = append(pids, pid)
	}
	return pids
}
