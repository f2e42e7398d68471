package srun

import (
	"strings"
	"testing"
)

// Whatever srun prints, a line goes only to a task that exists, and what is kept is bounded.
func FuzzOutput(f *testing.F) {
	f.Add("P0  1: gompi-port 10.0.0.1:5\n0: sh: not found\nsrun: error: n1: tasks 0-1,7: Exited with exit code 127\nsrun: other")
	f.Fuzz(func(t *testing.T, output string) {
		s := &Step{tasks: []task{{markOver: func() {}}, {markOver: func() {}}}}
		for line := range strings.SplitSeq(output, "\n") {
			s.sort(line, func(i int, text string) bool {
				if i < 0 || i >= len(s.tasks) || !strings.HasSuffix(line, text) {
					t.Errorf("%q is taken for %q from task %d", line, text, i)
				}
				return false
			})
		}
		if reason := s.Reason(1); len(reason) > 2*(maxText+len(output)+len("srun reports for its task: \n")) {
			t.Errorf("the reason has %d bytes", len(reason))
		}
	})
}
