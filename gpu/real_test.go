package gpu_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gompi/gompi/gpu"
	"github.com/gompi/gompi/mpi/mpitest"
)

func needGPU(t *testing.T) {
	t.Helper()
	if _, err := gpu.Count(); err != nil {
		t.Skipf("needs a GPU: %v", err)
	}
}

// gompirun returns the launcher in PATH, for hosts without Go, or builds it.
func gompirun(t *testing.T) string {
	t.Helper()
	if path, err := exec.LookPath("gompirun"); err == nil {
		return path
	}
	path := filepath.Join(t.TempDir(), "gompirun")
	if out, err := exec.Command("go", "build", "-o", path, "../cmd/gompirun").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return path
}

func TestRealInOneProcess(t *testing.T) {
	needGPU(t)
	for _, s := range scenarios() {
		t.Run(s.name, func(t *testing.T) { mpitest.Run(t, 3, asRank(s.run)) })
	}
}

func TestRealProcesses(t *testing.T) {
	needGPU(t)
	launcher := gompirun(t)
	for _, c := range []struct{ flags, shown string }{
		{"-np 4", "mapped the peer's memory"},
		{"-np 4 --virtual-nodes 2", "the peer is on another node"},
		{"-np 3 --lanes shm", "GOMPI_LANES leaves cuda out"},
	} {
		t.Run(c.flags, func(t *testing.T) {
			cmd := exec.Command(launcher, append(strings.Fields(c.flags), "--show-lanes", os.Args[0])...)
			cmd.Env = append(os.Environ(), rankVariable+"=1")
			out, err := cmd.CombinedOutput()
			if err != nil || strings.Count(string(out), "passed ") != len(scenarios()) || !strings.Contains(string(out), c.shown) {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
}

func TestRealMemory(t *testing.T) {
	needGPU(t)
	testMemory(t)
}

func TestRealHiddenDevices(t *testing.T) {
	needGPU(t)
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), rankVariable+"=1", "CUDA_VISIBLE_DEVICES=")
	out, err := cmd.CombinedOutput()
	if exit := new(*exec.ExitError); !errors.As(err, exit) || strings.Count(string(out), "\n") != 1 ||
		!strings.Contains(string(out), `no CUDA device: CUDA_VISIBLE_DEVICES is ""`) {
		t.Errorf("%v\n%s", err, out)
	}
}
