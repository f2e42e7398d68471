//go:build system && linux && !race

package installed

import (
	"strings"
	"testing"
)

func TestReproducible(t *testing.T) {
	t.Parallel()
	program := compile(t, "reproducible.c", "-lm")
	for _, flags := range [][]string{{"--virtual-nodes", "1"}, {"--virtual-nodes", "2", "--check"}} {
		out := run(t, nil, launch(t, 4, append(flags, "--reproducible", program)...)...)
		wantText(t, out, "ok\n", "rank 1: warning: --reproducible does not cover one-sided accumulates")
		if strings.Count(out, "\n") != 2 {
			t.Errorf("with %v it printed more:\n%s", flags, out)
		}
	}
	out, code := attempt(t, nil, launch(t, 1, program, ":", "-np", "1", "env", "GOMPI_REPRODUCIBLE=1", program)...)
	wantText(t, out, "only one of ranks 0 and 1 has GOMPI_REPRODUCIBLE set")
	if code == 0 {
		t.Error("ranks that differ in the setting have succeeded")
	}
}
