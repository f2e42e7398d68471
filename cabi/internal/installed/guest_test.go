//go:build system && linux && !race

package installed

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

// These tests check that the Go runtime does not show through the library.

func compileGuest(t *testing.T, name string, flags ...string) string {
	t.Helper()
	return compile(t, "guest/"+name, append([]string{"-g", "-O1", "-fno-omit-frame-pointer"}, flags...)...)
}

// markedLine returns the place of the line of mistakes.c that ends with the comment.
func markedLine(t *testing.T, comment string) string {
	t.Helper()
	source, err := os.ReadFile("testdata/guest/mistakes.c")
	before, _, found := strings.Cut(string(source), "// "+comment+"\n")
	if err != nil || !found {
		t.Fatalf("no comment %q: %v", comment, err)
	}
	return fmt.Sprint("mistakes.c:", strings.Count(before, "\n")+1)
}

func wantMatch(t *testing.T, got, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(got) {
		t.Errorf("no match for %q in:\n%s", pattern, got)
	}
}

func TestLibrarySendsAndTakesNoSignal(t *testing.T) {
	t.Parallel()
	if out := run(t, nil, launch(t, 2, compileGuest(t, "signals.c"))...); out != "" {
		t.Error(out)
	}
}

func TestForkBeforeAndAfterInit(t *testing.T) {
	t.Parallel()
	out := run(t, nil, launch(t, 2, compileGuest(t, "forks.c"))...)
	wantText(t, out, "MPI_Barrier failed", "forked")
	if strings.Count(out, "ok\n") != 2 {
		t.Error(out)
	}
}

func TestAddressSpace(t *testing.T) {
	t.Parallel()
	program := compileGuest(t, "address_space.c")
	limited := func(mebibytes int) []string {
		return []string{"sh", "-c", fmt.Sprintf(`ulimit -s 8192; ulimit -v %d; exec "$0"`, mebibytes<<10), program}
	}
	run(t, []string{"GOMAXPROCS=64"}, launch(t, 2, limited(2048)...)...) // as on a large host
	// Whatever the limit, the runtime prints no dump.
	for _, mebibytes := range []int{300, 1000, 1300, 1400, 1450, 1475, 1500, 1550} {
		out, _ := attempt(t, nil, limited(mebibytes)...)
		if strings.Count(out, "\n") != 1 || mebibytes <= 1300 && !strings.Contains(out, "raise ulimit -v") {
			t.Errorf("with %d MiB:\n%s", mebibytes, out)
		}
	}
}

func TestBadPointerNamesCallAndCaller(t *testing.T) {
	t.Parallel()
	program := compileGuest(t, "mistakes.c")
	for _, c := range []struct {
		how  string
		code int
		want string
	}{
		{"buffer", 139, "in MPI_Send,\n  called from send_bad_buffer "},
		{"thread", 139, "in MPI_Send,\n  called from send_bad_buffer "},
		{"result", 139, "in MPI_Comm_rank,\n  called from ask_rank "},
		{"background", 139, "MPI_Irecv,\n  called from receive_in_background "},
		{"handled", 33, "MPI_Abort with code 33"},
	} {
		out, code := attempt(t, nil, launch(t, 2, program, c.how)...)
		wantText(t, out, "segmentation fault at address 0x", c.want)
		if code != c.code || strings.Count(out, "\n") > 12 || strings.Contains(out, "goroutine") {
			t.Errorf("%s: exit code %d, want %d\n%s", c.how, code, c.code, out)
		}
	}
	out, _ := attempt(t, nil, launch(t, 2, "--virtual-nodes", "2", program, "long")...)
	wantMatch(t, out, "MPI_Send on rank 0 .* not all valid memory.*"+markedLine(t, "long"))
	wantText(t, run(t, nil, program, "repaired"), "data arrived")
}

func TestReportsNameTheCaller(t *testing.T) {
	t.Parallel()
	program := compileGuest(t, "mistakes.c")
	out, _ := attempt(t, nil, launch(t, 2, "--check", program, "types")...)
	wantText(t, out, markedLine(t, "types")+" in mix_types")
	out = run(t, nil, launch(t, 2, "--profile", program, "types")...)
	wantMatch(t, out, `MPI_Barrier +2 .*`+markedLine(t, "barrier")+" in mix_types")
}
