//go:build system && linux

package dynamic

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/test/testnet"
)

// The programs that TestMain builds.
var gompirun, gompi, rank string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "dynamic")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	gompirun, gompi, rank = filepath.Join(dir, "gompirun"), filepath.Join(dir, "gompi"), filepath.Join(dir, "rank")
	build := exec.Command("go", "build", "-ldflags=-w", "-o", dir, "../../../../cmd/gompirun", "../../../../cmd/gompi", "./testdata/rank")
	if out, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, out))
	}
	m.Run()
}

// hangLimit bounds each job, so that a hang fails with a report.
const hangLimit = 10 * time.Minute

// job is a running command.
type job struct {
	t      *testing.T
	cmd    *exec.Cmd
	lines  chan string // of its standard output
	stderr bytes.Buffer
}

// start runs a command on a host or, for nil, on loopback here.
func start(t *testing.T, on *testnet.Host, args ...string) *job {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), hangLimit+time.Minute)
	t.Cleanup(cancel)
	if args[0] == gompirun {
		args = append([]string{gompirun, "--timeout", fmt.Sprint(hangLimit.Seconds()), "--on-deadlock", "abort"}, args[1:]...)
	}
	j := &job{t: t, lines: make(chan string, 1<<16), cmd: exec.CommandContext(ctx, "env", append([]string{"GOMPI_IFACE=lo"}, args...)...)}
	if on != nil {
		j.cmd = on.CommandContext(ctx, "env", args...)
	}
	j.cmd.Stderr, j.cmd.WaitDelay = &j.stderr, time.Second
	stdout, err := j.cmd.StdoutPipe()
	if err == nil {
		err = j.cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(j.lines)
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			j.lines <- lines.Text()
		}
	}()
	return j
}

// ends checks the exit code, and that the rest of the output has each of the texts. It returns that output.
func (j *job) ends(code int, texts ...string) string {
	j.t.Helper()
	var all strings.Builder
	for line := range j.lines {
		all.WriteString(line + "\n")
	}
	_ = j.cmd.Wait() // the exit code is checked
	output := all.String() + j.stderr.String()
	ok := j.cmd.ProcessState.ExitCode() == code
	for _, text := range texts {
		ok = ok && strings.Contains(output, text)
	}
	if !ok {
		j.t.Fatalf("%v ended with %v; want code %d and %q in:\n%s", j.cmd.Args, j.cmd.ProcessState, code, texts, output[max(len(output)-8000, 0):])
	}
	return output
}
