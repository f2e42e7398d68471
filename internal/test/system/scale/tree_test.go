//go:build system && linux

package scale

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gompi/gompi/internal/test/testnet"
)

// narrow puts seven hosts in three levels:
//
//	node1: node2, node3
//	node4: node5, node6: node7
const narrow = "GOMPI_FAN_OUT=2"

func TestATreeOutlivesItsInnerAgents(t *testing.T) {
	t.Parallel()
	c := testnet.Start(t, testnet.Options{Hosts: 7, SSH: true})
	j := start(t, c.Head, narrow, gompirun, "--keep-going", "--failure-timeout", "6", "-H", c.HostList(1), rank, "survive")
	j.awaitRanks(7)
	if peers := headsPeers(t, c, ""); len(peers) != 2 {
		t.Errorf("gompirun has connections to %v", peers)
	}
	must(t, c.Hosts[3].Crash())
	j.ends(0, "rank 3 on node4 was lost with its host: no answer for 6s; the job goes on")
	j.hasEveryLine(6)
	if got := strings.Count(j.stdout.String(), "survivors 6\n"); got != 6 || strings.Count(j.stderr.String(), "\n") != 1 {
		t.Errorf("%d ranks count 6 survivors:\n%s", got, &j.stderr)
	}
	awaitClean(t, append(c.Hosts[:3:3], c.Hosts[4:]...)...)
}

func killAgent(t *testing.T, h *testnet.Host) {
	t.Helper()
	processes, err := h.Processes()
	must(t, err)
	for pid, line := range processes {
		if strings.HasPrefix(line, "gompi-agent") && strings.Contains(line, "supervised") {
			_, err := h.Run("sh", "-c", fmt.Sprint("kill -KILL ", pid))
			must(t, err)
			return
		}
	}
	t.Fatalf("%s has no agent: %v", h.Name, processes)
}

// The failure timeout outlasts the test, so each end here must have been noticed at once.
func TestTheEndsOfAJobInATree(t *testing.T) {
	t.Parallel()
	c := testnet.Start(t, testnet.Options{Hosts: 7, SSH: true})
	run := func(args ...string) *job {
		j := start(t, c.Head, append([]string{narrow, gompirun, "--failure-timeout", "1000", "-x", "STOP", "-H", c.HostList(1)}, args...)...)
		j.awaitRanks(7)
		awaitLifelines(t, c, 2)
		return j
	}

	j := run("--preload-binary", "--encrypt", rank, "chatter")
	must(t, j.cmd.Process.Signal(syscall.SIGTSTP))
	eventually(t, func() string {
		if stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", j.cmd.Process.Pid)); !strings.Contains(string(stat), ") T ") {
			return "gompirun has not stopped"
		}
		return ""
	})
	must(t, j.cmd.Process.Kill())
	awaitClean(t, c.Hosts...)

	j = run(rank, "chatter")
	killAgent(t, c.Hosts[5])
	j.ends(1, "host node6: lost: the agent ended with signal: killed")
	awaitClean(t, c.Hosts...)
}

func TestHostsThatCannotLogInToEachOther(t *testing.T) {
	t.Parallel()
	headOnly := t.TempDir()
	c := testnet.Start(t, testnet.Options{Hosts: 3, SSH: true, Hide: []string{headOnly}})
	login := filepath.Join(headOnly, "login")
	must(t, os.Symlink("/usr/bin/ssh", login))
	j := start(t, c.Head, narrow, gompirun, "--ssh", login, "-H", c.HostList(1), rank, "hello")
	j.ends(0, "warning: node2 cannot reach node3, so gompirun reaches the remaining hosts itself")
	if got := strings.Count(j.stdout.String(), "a greeting"); got != 3 {
		t.Errorf("%d ranks have greeted", got)
	}
}
