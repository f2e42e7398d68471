//go:build system && linux && !race

package installed

import (
	"slices"
	"sync"
	"testing"
)

// Each job idles for 5 s before its report, so they run at once, beyond the limit of -parallel.
func TestDeadlockReports(t *testing.T) {
	t.Parallel()
	abort := []string{"--on-deadlock", "abort"}
	var jobs sync.WaitGroup
	defer jobs.Wait()
	for name, c := range map[string]struct{ arguments, patterns []string }{
		"names of C": {
			[]string{"-np", "2", compile(t, "endings.c"), "hang"},
			[]string{"MPI_Recv from rank 1, tag 8.*halo"},
		},
		"interruptible receive": {
			[]string{"--keep-going", "-np", "2", compile(t, "any_source_deadlock.c")},
			[]string{"MPI_Irecv.*tag 31"},
		},
		"callers": {
			[]string{"-np", "1", compileGuest(t, "mistakes.c"), "hang", ":", "-np", "1", compileGuest(t, "mistakes.c", "-g0"), "hang"},
			[]string{`rank 0: in MPI_Recv .*` + markedLine(t, "hang") + " in wait_for_nobody", `rank 1: in MPI_Recv .* at wait_for_nobody`},
		},
	} {
		jobs.Go(func() {
			t.Run(name, func(t *testing.T) {
				out, _ := attempt(t, nil, slices.Concat(launcher(t), abort, c.arguments)...)
				wantText(t, out, "deadlock")
				for _, pattern := range c.patterns {
					wantMatch(t, out, pattern)
				}
			})
		})
	}
}
