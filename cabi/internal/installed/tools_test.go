//go:build system && linux && amd64 && !race

package installed

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/test/testenv"
)

// These tests run C programs under debuggers, profilers and checkers.

func TestBacktraceInHandlerWithoutFlags(t *testing.T) {
	t.Parallel()
	program := compileGuest(t, "sampled.c")
	for _, where := range []string{"self", "thread"} {
		out := run(t, nil, launch(t, 2, program, where)...)
		for line := range strings.Lines(out) {
			var complete, samples, elsewhere int
			_, err := fmt.Sscanf(line, "%d of %d stacks are complete, and %d", &complete, &samples, &elsewhere)
			// A few instructions of the scheduler have no caller.
			if err != nil || complete < samples*9/10 || elsewhere != 0 {
				t.Errorf("%s: %s", where, line)
			}
		}
		wantText(t, out, "stacks are complete")
	}
}

func TestGdbShowsTheProgramsFrames(t *testing.T) {
	t.Parallel()
	gdb := func(arguments ...string) string {
		return run(t, []string{"DEBUGINFOD_URLS="}, append([]string{testenv.Program(t, "gdb"), "-nx", "-batch"}, arguments...)...)
	}
	program := compileGuest(t, "mistakes.c")
	out := gdb("-ex", "handle SIGALRM stop", "-ex", "run", "-ex", "thread 1", "-ex", "backtrace", "--args", program, "alarm")
	wantMatch(t, out, `wait_for_nobody .*`+markedLine(t, "hang")+`\n.* main \(`)

	core := filepath.Join(t.TempDir(), "core")
	gdb("-ex", "run", "-ex", "generate-core-file "+core, "--args", program, "buffer")
	wantMatch(t, gdb("-ex", "backtrace", program, core), `(?s)#0 .*memmove.* send_bad_buffer .* main \(`)
}

func TestPerfShowsTheProgramsFrames(t *testing.T) {
	t.Parallel()
	perf, data := testenv.Program(t, "perf"), filepath.Join(t.TempDir(), "perf.data")
	record := []string{perf, "record", "-q", "-N", "-B", "-e", "cpu-clock:u", "-g", "-o", data}
	if out, code := attempt(t, nil, append(record, "true")...); code != 0 {
		testenv.Missing(t, "perf cannot record: "+out)
	}
	run(t, nil, append(record, compileGuest(t, "sampled.c"))...)
	var inCalls, complete int
	for sample := range strings.SplitSeq(run(t, nil, perf, "script", "-i", data, "-F", "ip,sym", "--no-inline"), "\n\n") {
		if strings.Contains(sample, "face.(*Library).Serve") {
			inCalls++
			if strings.Contains(sample, "solver_loop") {
				complete++
			}
		}
	}
	if inCalls == 0 || complete < inCalls*9/10 {
		t.Errorf("%d of %d samples in calls have the program's frames", complete, inCalls)
	}
}

func TestGperftools(t *testing.T) {
	t.Parallel()
	library := strings.TrimSpace(run(t, nil, testenv.Program(t, "cc"), "-print-file-name=libprofiler.so.0"))
	if _, err := os.Stat(library); err != nil {
		testenv.Missing(t, "gperftools is not installed")
	}
	script := `LD_PRELOAD="$1" CPUPROFILE="$2/$PMI_RANK" CPUPROFILE_FREQUENCY=4000 exec "$0"`
	out := run(t, nil, launch(t, 2, "sh", "-c", script, compileGuest(t, "sampled.c"), library, t.TempDir())...)
	counts := regexp.MustCompile(`PROFILE: interrupts/evictions/bytes = (\d+)`).FindAllStringSubmatch(out, -1)
	if len(counts) != 2 {
		t.Fatal(out)
	}
	if n, _ := strconv.Atoi(counts[0][1]); n == 0 {
		t.Error(out)
	}
}

func TestValgrind(t *testing.T) {
	t.Parallel()
	command := []string{testenv.Program(t, "valgrind"), "-q", "--leak-check=full", "--suppressions=" + prefix(t) + "/share/gompi/valgrind.supp", compileGuest(t, "correct.c")}
	// Rank 1 reads past a block, itself and through MPI. That must be all that is reported.
	out := run(t, nil, launch(t, 1, slices.Concat(command, []string{":", "-np", "1"}, command, []string{"wrong"})...)...)
	if len(regexp.MustCompile(`(?m)^==\d+== \S`).FindAllString(out, -1)) != strings.Count(out, "0 bytes after a block of size 2") {
		t.Errorf("valgrind said:\n%s", out)
	}
	wantText(t, out, "ok\n", "(*Library).sendrecv")
	wantMatch(t, out, `at 0x\w+: send_too_much`)
}

func TestSanitizers(t *testing.T) {
	t.Parallel()
	for _, sanitizers := range []string{"address,undefined", "thread"} {
		t.Run(sanitizers, func(t *testing.T) {
			t.Parallel()
			flag, probe := "-fsanitize="+sanitizers, filepath.Join(t.TempDir(), "probe")
			script := `echo 'int main(void) { return 0; }' | cc "$0" -x c - -o "$1" && "$1"`
			if out, code := attempt(t, nil, "sh", "-c", script, flag, probe); code != 0 {
				testenv.Missing(t, flag+" does not work here: "+out)
			}
			if out := run(t, nil, launch(t, 2, compileGuest(t, "correct.c", flag))...); out != "ok\n" {
				t.Error(out)
			}
		})
	}
}
