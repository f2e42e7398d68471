package srun

import (
	"slices"
	"strings"
	"testing"
)

func TestEnvironment(t *testing.T) {
	environ := strings.Fields("HOME=/h SLURM_JOB_ID=1 SLURM_GPUS=2 SLURM_GPU_FREQ=low SLURM_TOPOLOGY_ADDR=a.b SLURM_CPUS_PER_TASK=2 " +
		"SLURM_CPUS_PER_TASK_HET_GROUP_1=3 BASH_FUNC_f%%=x")
	for name, c := range map[string]struct {
		got  []string
		want string
	}{
		"srun":         {environment(environ), "HOME=/h SLURM_JOB_ID=1 SLURM_GPU_FREQ=low BASH_FUNC_f%%=x"},
		"a plain job":  {Withheld(environ[:6], -1), "SLURM_GPUS=2 SLURM_CPUS_PER_TASK=2"},
		"a second one": {Withheld(environ, 1), "BASH_FUNC_f%%=x SLURM_CPUS_PER_TASK_HET_GROUP_1=3 SLURM_CPUS_PER_TASK=3"},
	} {
		if !slices.Equal(c.got, strings.Fields(c.want)) {
			t.Errorf("%s gets %q, want %s", name, c.got, c.want)
		}
	}
}

func TestOutputIsSortedByTask(t *testing.T) {
	s := &Step{tasks: make([]task, 12)}
	for i := range s.tasks {
		s.tasks[i].markOver = func() {}
	}
	for _, line := range []string{" 1: expected", " 1: no room", "P1 11: a warning", "99: of no task", "srun: error: its own trouble",
		"srun: warning: Ignoring --gpus-per-socket",
		"srun: error: n[1-2]: tasks 1-2: Exited with exit code 1", "srun: error: n[10-11]: tasks 10,11: Killed"} {
		s.sort(line, func(_ int, line string) bool { return line == "expected" })
	}
	for task, want := range map[int]string{
		0: "srun: error: its own trouble", 1: "no room", 2: "srun reports for its task: Exited with exit code 1",
		11: "a warning\nsrun reports for its task: Killed",
	} {
		if got := s.Reason(task); got != want {
			t.Errorf("task %d: got %q, want %q", task, got, want)
		}
	}
}
