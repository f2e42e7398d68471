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

// commands returns the folder of an installation's commands: the one in PATH,
// for hosts without Go, or a new one.
func commands(t *testing.T) string {
	t.Helper()
	if path, err := exec.LookPath("gompirun"); err == nil {
		return filepath.Dir(path)
	}
	prefix := t.TempDir()
	output(t, "make", "-C", "..", "install", "PREFIX="+prefix, "BUILD="+t.TempDir())
	return filepath.Join(prefix, "bin")
}

func output(t *testing.T, name string, args ...string) string {
	t.Helper()
	out, err := exec.Command(name, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", name, err, out)
	}
	return string(out)
}

func TestRealC(t *testing.T) {
	needGPU(t)
	nvcc, err := exec.LookPath("nvcc")
	if err != nil {
		t.Skip("needs the CUDA toolkit")
	}
	toolkit := filepath.Dir(filepath.Dir(must(filepath.EvalSymlinks(nvcc))))
	bin, program := commands(t), filepath.Join(t.TempDir(), "program")
	for _, source := range []string{"testdata/cudamalloc.c", "testdata/enqueue.c"} {
		output(t, bin+"/gompicc", source, "-o", program, "-I"+toolkit+"/include", "-L"+toolkit+"/lib64", "-lcudart_static", "-ldl", "-lrt", "-lpthread")
		for _, nodes := range []string{"1", "2"} {
			out := output(t, bin+"/gompirun", "-np", "4", "--virtual-nodes", nodes, "--show-lanes", "--timeout", "60", program)
			if !strings.Contains(out, "passed") || !strings.Contains(out, "mapped the peer's memory") {
				t.Errorf("%s on %s nodes:\n%s", source, nodes, out)
			}
		}
	}
}

func TestRealInOneProcess(t *testing.T) {
	needGPU(t)
	for _, s := range realScenarios() {
		t.Run(s.name, func(t *testing.T) { mpitest.Run(t, 3, asRank(s.run), mpitest.NoChecks()) })
	}
}

func TestRealProcesses(t *testing.T) {
	needGPU(t)
	launcher := commands(t) + "/gompirun"
	for _, c := range []struct{ flags, shown string }{
		{"-np 4", "mapped the peer's memory"},
		{"-np 4 --virtual-nodes 2", "the peer is on another node"},
		{"-np 3 --lanes shm", "GOMPI_LANES leaves cuda out"},
	} {
		t.Run(c.flags, func(t *testing.T) {
			cmd := exec.Command(launcher, append(strings.Fields(c.flags), "--show-lanes", "--timeout", "90", os.Args[0])...)
			cmd.Env = append(os.Environ(), rankVariable+"=1")
			out, err := cmd.CombinedOutput()
			if err != nil || strings.Count(string(out), "passed ") != len(realScenarios()) || !strings.Contains(string(out), c.shown) {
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
