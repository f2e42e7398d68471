//go:build system && linux

package links

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/test/testenv"
	"github.com/gompi/gompi/internal/test/testnet"
	"github.com/gompi/gompi/mpi"
)

const (
	root      = "../../../.."
	hangLimit = 3 * time.Minute
)

// The programs of a job: the launcher, and this test binary as the ranks.
var gompirun, self string

var programs = map[string]func(*mpi.Comm) error{"secrets": exchangeSecrets, "rounds": rounds, "death": outliveRank1, "allreduce": longAllreduce}

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "rank" {
		mpi.Main(programs[os.Args[2]])
		return
	}
	testenv.TestsMostlyWait()
	dir, err := os.MkdirTemp("", "links-")
	if err == nil {
		defer os.RemoveAll(dir)
		gompirun = filepath.Join(dir, "gompirun")
		self, err = os.Executable()
	}
	if err = errors.Join(err, build(root, dir, "./cmd/gompirun")); err != nil {
		panic(err)
	}
	m.Run()
}

// build builds commands of a checkout into dir.
func build(checkout, dir string, packages ...string) error {
	cmd := exec.Command("go", append([]string{"build", "-o", dir + "/"}, packages...)...)
	cmd.Dir, cmd.Stderr = checkout, os.Stderr
	return cmd.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// job is a run of gompirun on a cluster's head, with a rank on each host.
type job struct {
	t      *testing.T
	cmd    *exec.Cmd
	input  io.WriteCloser
	lines  *bufio.Scanner
	stderr bytes.Buffer
}

func start(t *testing.T, c *testnet.Cluster, program string, flags ...string) *job {
	ctx, cancel := context.WithTimeout(t.Context(), hangLimit)
	t.Cleanup(cancel)
	args := slices.Concat([]string{"-H", c.HostList(1), "-np", fmt.Sprint(len(c.Hosts))}, flags, []string{self, "rank", program})
	j := &job{t: t, cmd: c.Head.CommandContext(ctx, gompirun, args...)}
	j.cmd.Stderr = &j.stderr
	output, err := j.cmd.StdoutPipe()
	must(t, err)
	j.input, err = j.cmd.StdinPipe()
	must(t, err)
	j.lines = bufio.NewScanner(output)
	must(t, j.cmd.Start())
	return j
}

// await reads the output up to a line that holds text.
func (j *job) await(text string) {
	j.t.Helper()
	for j.lines.Scan() {
		if strings.Contains(j.lines.Text(), text) {
			return
		}
	}
	j.t.Fatalf("the job has ended with %v before it printed %q:\n%s", j.cmd.Wait(), text, &j.stderr)
}

// ends closes the job's input, and checks its exit code and that its standard error holds text.
func (j *job) ends(code int, text string) {
	j.t.Helper()
	j.input.Close()
	for j.lines.Scan() {
	}
	err := j.cmd.Wait()
	if j.cmd.ProcessState.ExitCode() != code || !strings.Contains(j.stderr.String(), text) {
		j.t.Fatalf("want code %d and %q, got %v:\n%s", code, text, err, &j.stderr)
	}
}
