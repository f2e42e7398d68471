//go:build !linux

package agent

import (
	"path/filepath"
	"syscall"

	"github.com/gompi/gompi/internal/base/locality"
)

const (
	canRelay        = false
	ownChildrenOnly = 0
)

func becomeSubreaper(string) {}

func rankAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func (a *agent) socketAddress() (string, error) {
	dir, err := a.makeSessionDir()
	return filepath.Join(dir, "socket"), err
}

// childProcesses is empty where no orphan is adopted.
func childProcesses() []int { return nil }

// killGroups ends what is left in the ranks' process groups.
func killGroups(groups []int) {
	for _, group := range groups {
		_ = syscall.Kill(-group, syscall.SIGKILL) // most are empty
	}
}

// boundTo only calls start. The launcher binds no rank on a host whose topology says that it cannot.
func boundTo(_ locality.CPUSet, start func() error) error { return start() }
