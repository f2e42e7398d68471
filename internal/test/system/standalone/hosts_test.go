//go:build system && linux

package standalone

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/test/testnet"
)

func TestTwoHosts(t *testing.T) {
	cluster, dir := testnet.Start(t, testnet.Options{Hosts: 2, Links: 2, Decoys: true}), t.TempDir()
	if out, err := exec.Command("go", "build", "-ldflags=-w", "-o", dir, "../../../../examples/clientserver", "./testdata/idle").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	example, home, away := filepath.Join(dir, "clientserver"), cluster.Hosts[0], cluster.Hosts[1]
	command := func(on *testnet.Host, args ...string) *exec.Cmd {
		return on.CommandContext(t.Context(), "env", append([]string{"SECRET=what both of them know"}, args...)...)
	}
	// start returns a function that reads the command's output up to a line with a text.
	start := func(cmd *exec.Cmd) (await func(text string)) {
		cmd.Stderr = os.Stderr
		stdout, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		lines := bufio.NewScanner(stdout)
		return func(text string) {
			t.Helper()
			for lines.Scan() {
				if t.Log(lines.Text()); strings.Contains(lines.Text(), text) {
					return
				}
			}
			t.Fatalf("%v has not said %q", cmd.Args, text)
		}
	}
	server := start(command(home, example, "-listen", ":7000"))
	server("listening")

	words := strings.Repeat("long ", 20_000)
	for _, c := range []struct {
		on             *testnet.Host
		variable, want string
		fails          bool
	}{
		{home, "GOMPI_LANES=", "connected by shm", false},
		{away, "GOMPI_LANES=", "connected by tcp: tcp has the lowest latency, via eth", false},
		{away, "GOMPI_LANES=rdma", "connected by rdma", false},
		{away, "GOMPI_LANES=shm", "no lane reaches the peer on node", true},
		{away, "SECRET=what only one of them knows", "the secret was refused", true},
	} {
		out, err := command(c.on, c.variable, example, "-dial", "node1:7000", words, words, words, words).CombinedOutput()
		first, rest, _ := strings.Cut(string(out), "\n")
		t.Log(first)
		if (err != nil) != c.fails || !strings.Contains(first, c.want) || !c.fails && strings.Count(rest, "LONG") != 80_000 {
			t.Errorf("a client on %s with %s ends with %v, and says %.500s", c.on.Name, c.variable, err, out)
		}
	}

	// A host that crashes sends nothing more, so only its silence tells.
	server = start(command(home, "GOMPI_FAILURE_TIMEOUT=3", example, "-listen", ":7001"))
	server("listening")
	start(command(away, filepath.Join(dir, "idle"), "node1:7001"))("connected")
	if err := away.Crash(); err != nil {
		t.Fatal(err)
	}
	server("a client has gone: ucx: the peer is lost: the peer on node2")
}
