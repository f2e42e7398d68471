//go:build system && linux

package scale

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/test/testnet"
)

// The programs that TestMain builds.
var gompirun, rank string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "scale")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	gompirun, rank = filepath.Join(dir, "gompirun"), filepath.Join(dir, "rank")
	if out, err := exec.Command("go", "build", "-o", dir, "../../../../cmd/gompirun", "./testdata/rank").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, out))
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// hangLimit bounds each wait, so that a hang fails with a message.
const hangLimit = 3 * time.Minute

// eventually waits until problem returns nothing.
func eventually(t *testing.T, problem func() string) {
	t.Helper()
	for deadline := time.Now().Add(hangLimit); ; time.Sleep(20 * time.Millisecond) {
		text := problem()
		if text == "" {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(text)
		}
	}
}

// text is a buffer that a test may read while a command writes.
type text struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *text) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(data)
}

func (b *text) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

// job is a running command.
type job struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr text
	exited         chan struct{}
	stop           string // the file that ends the ranks' chatter
}

// start runs a command on a host. Leading NAME=value arguments go to its environment, and STOP to its ranks'.
func start(t *testing.T, on *testnet.Host, args ...string) *job {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), hangLimit)
	t.Cleanup(cancel)
	j := &job{t: t, exited: make(chan struct{}), stop: filepath.Join(t.TempDir(), "stop")}
	j.cmd = on.CommandContext(ctx, "env", append([]string{"STOP=" + j.stop}, args...)...)
	j.cmd.Stdout, j.cmd.Stderr, j.cmd.WaitDelay = &j.stdout, &j.stderr, time.Second
	must(t, j.cmd.Start())
	go func() {
		_ = j.cmd.Wait() // ends reads the exit code
		close(j.exited)
	}()
	return j
}

// awaitRanks waits until so many ranks have printed their first line.
func (j *job) awaitRanks(n int) {
	j.t.Helper()
	eventually(j.t, func() string {
		select {
		case <-j.exited:
			j.t.Fatalf("the job has ended with %v:\n%s", j.cmd.ProcessState, &j.stderr)
		default:
		}
		if got := strings.Count(j.stdout.String(), " 0\n"); got < n {
			return fmt.Sprintf("only %d ranks have begun:\n%s", got, &j.stderr)
		}
		return ""
	})
}

func (j *job) stopChatter() { must(j.t, os.WriteFile(j.stop, nil, 0o600)) }

// ends checks the exit code, and that standard error has each of the texts, or is empty if there are none.
func (j *job) ends(code int, texts ...string) {
	j.t.Helper()
	<-j.exited
	stderr := j.stderr.String()
	ok := j.cmd.ProcessState.ExitCode() == code && (texts != nil || stderr == "")
	for _, text := range texts {
		ok = ok && strings.Contains(stderr, text)
	}
	if !ok {
		j.t.Fatalf("want code %d and %q, got %v:\n%s", code, texts, j.cmd.ProcessState, stderr)
	}
}

// hasEveryLine checks that so many ranks have finished their numbered lines, and that no rank's were lost,
// repeated or reordered.
func (j *job) hasEveryLine(ranks int) {
	j.t.Helper()
	next, totals := map[int]int{}, 0
	for line := range strings.Lines(j.stdout.String()) {
		var word string
		var rank, n int
		if _, err := fmt.Sscan(line, &word, &rank, &n); err != nil {
			continue
		}
		if n != next[rank] {
			j.t.Fatalf("%q follows %d lines of that rank", line, next[rank])
		}
		next[rank]++
		if word == "total" {
			totals++
		}
	}
	if totals != ranks {
		j.t.Errorf("%d ranks have finished their lines, not %d", totals, ranks)
	}
}

// awaitClean waits until the hosts have no process or file of a job.
func awaitClean(t *testing.T, hosts ...*testnet.Host) {
	t.Helper()
	eventually(t, func() string {
		for _, h := range hosts {
			processes, err := h.Processes()
			must(t, err)
			for _, line := range processes {
				if strings.Contains(line, "gompi-") || strings.Contains(line, rank) {
					return h.Name + " still runs " + line
				}
			}
			if files, _ := filepath.Glob(h.Path(testnet.TempDir) + "/*"); len(files) > 0 {
				return fmt.Sprint(h.Name, " still has ", files)
			}
		}
		return ""
	})
}

// headsPeers returns the addresses to which gompirun's host has a connection.
func headsPeers(t *testing.T, c *testnet.Cluster, filter string) map[string]bool {
	t.Helper()
	out, err := c.Head.Run("sh", "-c", "ss -Htn4 state established "+filter+" | awk '{print $4}' | cut -d: -f1")
	must(t, err)
	peers := map[string]bool{}
	for address := range strings.FieldsSeq(out) {
		peers[address] = true
	}
	return peers
}

// awaitLifelines waits until gompirun has reached the ports of so many agents.
func awaitLifelines(t *testing.T, c *testnet.Cluster, n int) {
	t.Helper()
	eventually(t, func() string {
		if got := len(headsPeers(t, c, "dport != :22")); got < n {
			return fmt.Sprintf("gompirun has reached the ports of %d agents, not %d", got, n)
		}
		return ""
	})
}
