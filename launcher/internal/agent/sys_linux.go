package agent

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/base/locality"
)

// An agent can start others only if wait4 can leave the children of other threads alone.
const (
	canRelay        = true
	ownChildrenOnly = unix.WNOTHREAD
)

// becomeSubreaper makes this process adopt its orphaned descendants. It also
// renames the process, so that "killall gompirun" leaves it alive to clean up.
func becomeSubreaper(name string) {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // process groups still work without it
	_ = os.WriteFile("/proc/self/comm", []byte(name), 0)
}

func rankAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// socketAddress is in the abstract namespace, which has no file to leave behind.
func (a *agent) socketAddress() (string, error) {
	return fmt.Sprintf("@gompi-%s-%d", a.start.Job.ID, a.link.Setup.ID), nil
}

// childProcesses lists this process's children.
func childProcesses() []int {
	self := strconv.Itoa(os.Getpid())
	var pids []int
	// The first thread starts the ranks and adopts the orphans.
	if list, err := os.ReadFile("/proc/self/task/" + self + "/children"); err == nil && len(list) > 0 {
		for field := range bytes.FieldsSeq(list) {
			if pid, err := strconv.Atoi(string(field)); err == nil {
				pids = append(pids, pid)
			}
		}
		return pids
	}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		// The name in parentheses may hold anything; state and parent follow it.
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if len(fields) > 1 && string(fields[1]) == self {
			pids = append(pids, pid)
		}
	}
	return pids
}

// killGroups has nothing to do on Linux, where the agent adopts every orphan.
func killGroups([]int) {}

// boundTo calls start with this thread bound to the cpus, if there are any, so that a child inherits them.
func boundTo(cpus locality.CPUSet, start func() error) error {
	if cpus == nil {
		return start()
	}
	var all, some unix.CPUSet
	for _, cpu := range cpus {
		some.Set(cpu)
	}
	if err := errors.Join(unix.SchedGetaffinity(0, &all), unix.SchedSetaffinity(0, &some)); err != nil {
		return fmt.Errorf("cannot bind a rank to CPUs %v: %w", cpus, err)
	}
	return errors.Join(start(), unix.SchedSetaffinity(0, &all))
}
