//go:build system && linux

package scale

import (
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/launcher/pmi"
	"github.com/gompi/gompi/internal/test/testnet"
)

var (
	manyRanks = flag.Int("ranks", 512, "the ranks of the larger job in TestStartIsLinear; the smaller has a quarter")
	manyHosts = flag.Int("hosts", 40, "the hosts of TestManyHosts")
)

// Page faults do not depend on the machine's load, and show any work that a rank does for each peer.
func TestStartIsLinear(t *testing.T) {
	faultsPerRank := func(ranks int) int64 {
		cmd := exec.CommandContext(t.Context(), gompirun, "-np", fmt.Sprint(ranks), rank, "barrier")
		began := time.Now()
		if out, err := cmd.CombinedOutput(); err != nil || len(out) > 0 {
			t.Fatalf("%v\n%s", err, out)
		}
		faults := cmd.ProcessState.SysUsage().(*syscall.Rusage).Minflt / int64(ranks)
		t.Logf("%d ranks: %.2f s, %d page faults each", ranks, time.Since(began).Seconds(), faults)
		return faults
	}
	if few, many := faultsPerRank(*manyRanks/4), faultsPerRank(*manyRanks); many > few*3/2 {
		t.Errorf("with four times the ranks, each has %d page faults instead of %d", many, few)
	}
}

// processManager is a PMI server that counts each rank's requests.
type processManager struct {
	size    int
	values  sync.Map
	mu      sync.Mutex
	entered int
	release chan struct{}
}

func (m *processManager) Joined()           {}
func (m *processManager) Finalized()        {}
func (m *processManager) Abort(int, string) {}

func (m *processManager) Put(key, value string) error {
	m.values.Store(key, value)
	return nil
}

func (m *processManager) Get(key string) (string, bool) {
	value, found := m.values.Load(key)
	text, _ := value.(string)
	return text, found
}

func (m *processManager) Barrier() error {
	m.mu.Lock()
	release := m.release
	if m.entered++; m.entered%m.size == 0 {
		close(release)
		m.release = make(chan struct{})
	}
	m.mu.Unlock()
	<-release
	return nil
}

// requestsToPMI runs a job of ranks that are dealt out to nodes, and returns the most requests of any.
func requestsToPMI(t *testing.T, on *testnet.Host, size, nodes int) int {
	m := &processManager{size: size, release: make(chan struct{})}
	node, requests := make([]int, size), make([]int, size)
	for i := range node {
		node[i] = i % nodes
	}
	var ranks sync.WaitGroup
	for i := range size {
		pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
		must(t, err)
		ours, theirs := os.NewFile(uintptr(pair[0]), "pmi"), os.NewFile(uintptr(pair[1]), "pmi")
		cmd := on.CommandContext(t.Context(), "env", "PMI_FD=3", fmt.Sprint("PMI_RANK=", i), fmt.Sprint("PMI_SIZE=", size), rank, "barrier")
		cmd.ExtraFiles, cmd.Stderr = []*os.File{theirs}, os.Stderr
		must(t, cmd.Start())
		theirs.Close()
		ranks.Go(func() {
			defer ours.Close()
			var asked strings.Builder
			counted := struct {
				io.Reader
				io.Writer
			}{io.TeeReader(ours, &asked), ours}
			if err := pmi.Serve(counted, pmi.Process{Name: "job", Node: node}, m); err != nil {
				t.Error(err)
			}
			if err := cmd.Wait(); err != nil {
				t.Errorf("rank %d: %v", i, err)
			}
			requests[i] = strings.Count(asked.String(), "\n")
		})
	}
	ranks.Wait()
	t.Logf("%d ranks on %d nodes: at most %d requests each", size, nodes, slices.Max(requests))
	return slices.Max(requests)
}

func TestRequestsToPMIDoNotGrow(t *testing.T) {
	c := testnet.Start(t, testnet.Options{Hosts: 1})
	// Five requests to connect and one to finalize; a put, a barrier, and gets from rank 0 and the parent.
	const most = 10
	for _, job := range [][2]int{{2, 1}, {48, 1}, {48, 24}} {
		if got := requestsToPMI(t, c.Head, job[0], job[1]); got > most {
			t.Errorf("one of %d ranks on %d nodes made %d requests", job[0], job[1], got)
		}
	}
}

func TestManyHosts(t *testing.T) {
	c := testnet.Start(t, testnet.Options{Hosts: *manyHosts, SSH: true})
	began := time.Now()
	// The time limits allow for all hosts sharing a few cores. Rank 0 keeps the job open for a look at it.
	j := start(t, c.Head, gompirun, "--connect-timeout", "160", "--failure-timeout", "160", "-H", c.HostList(1), "-x", "STOP",
		"sh", "-c", `"$0" hello && echo finished 0 && while [ $PMI_RANK = 0 -a ! -e "$STOP" ]; do sleep 0.05; done`, rank)
	j.awaitRanks(*manyHosts)
	t.Logf("%d hosts: %.1f s", *manyHosts, time.Since(began).Seconds())
	if peers := len(headsPeers(t, c, "")); peers == 0 || peers > 32 {
		t.Errorf("gompirun has connections to %d hosts", peers)
	}
	j.stopChatter()
	j.ends(0)
	for i, h := range c.Hosts {
		if line := fmt.Sprintln("a greeting from rank", i, "on", h.Name); strings.Count(j.stdout.String(), line) != 1 {
			t.Errorf("%q is not in the output once", line)
		}
	}
	awaitClean(t, c.Hosts...)
}
