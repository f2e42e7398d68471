//go:build system && linux && !race

package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gompi/gompi/bench/internal/catalog"
	"github.com/gompi/gompi/internal/test/testenv"
)

// The programs check their own results, so a ratio in every row means that each case is right in Go and in C.
func TestProgramsRunEveryCase(t *testing.T) {
	testenv.Root(t)
	prefix, dir := testenv.Peer(t, "OPENMPI"), t.TempDir()
	driver := filepath.Join(dir, "bench")
	if out, err := exec.Command("go", "build", "-o", driver, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	bench := func(args ...string) string {
		cmd := exec.Command(driver, append(args, "-dir", dir, "-openmpi", prefix, "-libs", "go,ob1", "-rounds", "1", "-time", "100us", "-timeout", "2m")...)
		var log strings.Builder
		cmd.Stderr = &log
		out, err := cmd.Output()
		if err != nil || strings.Contains(log.String(), "Open MPI on ") {
			t.Fatalf("%v: error %v:\n%s%s", args, err, out, &log)
		}
		return string(out)
	}

	rows := []string{"echo-64k", "np16-barrier", "start", "memory-16", "allocs-pingpong-8"}
	out := bench("-rows", "^("+strings.Join(rows, "|")+")$")
	if strings.Count(out, "\n| ") != len(rows) {
		t.Errorf("want %d rows:\n%s", len(rows), out)
	}
	out = bench("-matrix", "np2", "-sizes", "8", "-repeats", "0")
	if want := fmt.Sprintf("in the %d of %[1]d rows", len(catalog.All())); !strings.Contains(out, want) {
		t.Errorf("want a ratio %s:\n%s", want, out)
	}
}
