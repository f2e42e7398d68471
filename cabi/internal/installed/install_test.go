//go:build system && linux && !race

package installed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	_ "github.com/gompi/gompi/cabi/internal/face" // so that a change there drops cached results
	"github.com/gompi/gompi/internal/test/testenv"
)

// installation is made by the first test that needs it.
var installation struct {
	once    sync.Once
	scratch string
	err     error
}

func TestMain(m *testing.M) {
	testenv.TestsMostlyWait()
	code := m.Run()
	os.RemoveAll(installation.scratch)
	os.Exit(code)
}

// prefix returns where gompi is installed. The path has a space in it, on purpose.
func prefix(t *testing.T) string {
	t.Helper()
	testenv.Program(t, "make")
	testenv.Program(t, "cc")
	in := &installation
	in.once.Do(func() {
		if in.scratch, in.err = os.MkdirTemp("", "gompi-install"); in.err != nil {
			return
		}
		out, err := exec.Command("make", "-C", "../../..", "install", "PREFIX="+in.scratch+"/my prefix", "BUILD="+in.scratch+"/build").CombinedOutput()
		if err != nil {
			in.err = fmt.Errorf("make install: %w\n%s", err, out)
		}
	})
	if in.err != nil {
		t.Fatal(in.err)
	}
	return in.scratch + "/my prefix"
}

// attempt runs a command with more variables in its environment, and returns its output and exit code.
func attempt(t *testing.T, env []string, command ...string) (string, int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatalf("%q: %v", command, err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

// run is attempt for a command that must succeed.
func run(t *testing.T, env []string, command ...string) string {
	t.Helper()
	out, code := attempt(t, env, command...)
	if code != 0 {
		t.Fatalf("%q: exit code %d\n%s", command, code, out)
	}
	return out
}

// compile builds testdata/name with gompicc, and returns the result's path.
func compile(t *testing.T, name string, flags ...string) string {
	t.Helper()
	out := filepath.Join(t.TempDir(), "program")
	run(t, nil, append([]string{prefix(t) + "/bin/gompicc", "-Wall", "-Werror", "-pthread", "-Itestdata", "-o", out, "testdata/" + name}, flags...)...)
	return out
}

// launcher returns gompirun, with a limit on its time.
func launcher(t *testing.T) []string {
	t.Helper()
	return []string{prefix(t) + "/bin/gompirun", "--timeout", "120"}
}

// launch returns the command that starts ranks copies of a program.
func launch(t *testing.T, ranks int, arguments ...string) []string {
	t.Helper()
	return slices.Concat(launcher(t), []string{"-np", strconv.Itoa(ranks)}, arguments)
}

func wantText(t *testing.T, got string, want ...string) {
	t.Helper()
	for _, w := range want {
		if !strings.Contains(got, w) {
			t.Errorf("no %q in:\n%s", w, got)
		}
	}
}
