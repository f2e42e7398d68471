//go:build system && linux

package schedulers

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/test/testenv"
	"github.com/gompi/gompi/internal/test/testnet"
)

// patience bounds every wait, on a loaded machine too.
const patience = 3 * time.Minute

var otherLauncher = flag.String("gompirun", "", "test the gompirun at this `path`, such as an older release's")

// bin holds the commands and the rank program, all static. It is on the PATH.
var bin string

func TestMain(m *testing.M) {
	testenv.TestsMostlyWait()
	flag.Parse()
	var err error
	bin, err = os.MkdirTemp("", "schedulers-")
	check(err)
	check(os.Chmod(bin, 0o755))
	build := exec.Command("go", "build", "-ldflags=-s", "-o", bin, "../../../../cmd/gompirun", "../../../../cmd/gompi-pmix", "./testdata/rank")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	check(build.Run())
	if *otherLauncher != "" {
		check(os.Remove(bin + "/gompirun"))
		check(os.Symlink(*otherLauncher, bin+"/gompirun"))
	}
	os.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	code := m.Run()
	os.RemoveAll(bin)
	os.Exit(code)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// result is what a command has printed, and its exit code.
type result struct {
	t              *testing.T
	command        string
	stdout, stderr string
	code           int
}

// shell runs a script on a host.
func shell(t *testing.T, h *testnet.Host, script string) result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := h.CommandContext(ctx, "sh", "-c", script)
	var stdout, stderr bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited || ctx.Err() != nil {
		t.Fatalf("%s: %v\n%s%s", script, err, &stdout, &stderr)
	}
	return result{t, script, stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func sortedLines(text string) []string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	for i := range lines {
		lines[i] = strings.TrimSpace(lines[i])
	}
	slices.Sort(lines)
	return lines
}

// prints checks for success with these lines, in any order.
func (r result) prints(want ...string) {
	r.t.Helper()
	if want = sortedLines(strings.Join(want, "\n")); r.code != 0 || !slices.Equal(sortedLines(r.stdout), want) {
		r.t.Errorf("%s: exit code %d\n%s%swant\n%s", r.command, r.code, r.stdout, r.stderr, strings.Join(want, "\n"))
	}
}

// fails checks for this exit code, or for -1 any but 0, and for the texts on standard error.
func (r result) fails(code int, texts ...string) {
	r.t.Helper()
	missing := slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(r.stderr, text) })
	if r.code == 0 || code != -1 && r.code != code || missing {
		r.t.Errorf("%s: exit code %d\n%s%swant %d and %q", r.command, r.code, r.stdout, r.stderr, code, texts)
	}
}

func (r result) warns(text string) {
	r.t.Helper()
	if !strings.Contains(r.stderr, text) {
		r.t.Errorf("%s: want the warning %q in\n%s", r.command, text, r.stderr)
	}
}

// shown returns what "rank show" prints. Each entry is a rank's host and variables.
func shown(ranks ...string) (lines []string) {
	for rank, rest := range ranks {
		lines = append(lines, fmt.Sprintf("%d/%d sum=%d %s", rank, len(ranks), len(ranks)*(len(ranks)-1)/2, rest))
	}
	return lines
}

// eventually waits until problem returns nothing.
func eventually(t *testing.T, problem func() string) {
	t.Helper()
	for deadline := time.Now().Add(patience); problem() != ""; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal(problem())
		}
	}
}

// awaitText waits until a file holds a text that many times, and returns the file's contents.
func awaitText(t *testing.T, path, text string, times int) (contents string) {
	t.Helper()
	eventually(t, func() string {
		data, _ := os.ReadFile(path) // the scheduler makes it
		if contents = string(data); strings.Count(contents, text) < times {
			return fmt.Sprintf("want %q %d times in %s:\n%s", text, times, path, data)
		}
		return ""
	})
	return contents
}

// script writes an executable shell script.
func script(dir, name, text string) string {
	path := filepath.Join(dir, name)
	syscall.ForkLock.RLock() // a fork in another test would hold the file open for writing
	defer syscall.ForkLock.RUnlock()
	check(os.WriteFile(path, []byte("#!/bin/sh\n"+text+"\n"), 0o755))
	return path
}

// clean waits until the hosts have no process of a job.
func clean(t *testing.T, hosts ...*testnet.Host) {
	t.Helper()
	eventually(t, func() string {
		for _, h := range hosts {
			processes, err := h.Processes()
			check(err)
			for _, line := range processes {
				if strings.Contains(line, "gompi") || strings.HasPrefix(filepath.Base(line), "rank ") {
					return h.Name + " still runs " + line
				}
			}
		}
		return ""
	})
}
