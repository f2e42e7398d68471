//go:build system && linux

package profile

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/mpi/diag"
	"github.com/gompi/gompi/internal/test/testnet"
)

var (
	runs  = flag.Int("runs", 1, "repeat each case `N` times")
	block = flag.Int("block", 512<<10, "the `BYTES` that a rank sends to each other in a step")
)

// The rates of the links, in bits a second.
const fast, slow = 800e6, fast / 20

// A scenario is a job of 4 hosts with at most one thing wrong.
type scenario struct {
	name     string
	rate     int64
	harm     func(node3 *testnet.Host) error
	slowRank int
	// block, unless 0, replaces the flag.
	block int
	// blame matches each bottleneck that the tools name. If it is empty they must name none.
	blame string
}

func TestTheCulpritIsNamed(t *testing.T) {
	for _, s := range []scenario{
		{name: "healthy", rate: fast, slowRank: -1},
		{name: "healthy and unlimited", slowRank: -1},
		// TCP repeats many of these, whose acknowledgements are delayed.
		{name: "healthy with short messages", rate: fast, slowRank: -1, block: 8 << 10},
		{name: "slow rank", rate: fast, slowRank: 1, blame: `rank 1 on node2 holds the others up`},
		{name: "slow sender", rate: fast, slowRank: -1, blame: `node3 sends over eth0 at \S+ [kM]B/s`,
			harm: func(h *testnet.Host) error { return h.Shape(0, slow) }},
		{name: "slow receiver", slowRank: -1, blame: `node3 receives over eth0 at \S+ [kM]B/s`,
			harm: func(h *testnet.Host) error { return h.ShapeReceive(0, slow) }},
		{name: "loss", rate: fast, slowRank: -1, blame: `^bottleneck: node3 `,
			harm: func(h *testnet.Host) error { return h.Lose(0, 0.05) }},
	} {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			s.block = cmp.Or(s.block, *block)
			c := testnet.Start(t, testnet.Options{Hosts: 4, SSH: true, Rate: s.rate})
			if s.harm != nil {
				check(s.harm(c.Hosts[2]))
			}
			for range *runs {
				s.checkProfile(t, c)
				s.checkStatusAndLanes(t, c)
			}
		})
	}
}

// run runs the solver, calls meanwhile once that is under way, and returns what gompirun has printed.
func (s scenario) run(t *testing.T, c *testnet.Cluster, meanwhile func(pid int), flags ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	self, err := os.Executable()
	check(err)
	cmd := c.Head.CommandContext(ctx, bin+"/gompirun", append(flags, "-H", c.HostList(1), self, "solver", fmt.Sprint(s.slowRank), fmt.Sprint(s.block), "compute")...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdin, err := cmd.StdinPipe()
	check(err)
	stdout, err := cmd.StdoutPipe()
	check(err)
	check(cmd.Start())
	if bufio.NewScanner(stdout).Scan() {
		meanwhile(cmd.Process.Pid)
	}
	stdin.Close()
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	return stderr.String()
}

func (s scenario) checkBlame(t *testing.T, tool, text string) {
	t.Helper()
	found := regexp.MustCompile(`bottleneck: .*`).FindAllString(text, -1)
	t.Logf("%s: %q", tool, found)
	if s.blame == "" && found != nil || s.blame != "" && (len(found) != 1 || !regexp.MustCompile(s.blame).MatchString(found[0])) {
		t.Errorf("%s must name %q and nothing else:\n%s", tool, s.blame, text)
	}
}

// checkLinks checks a rank's links. Those of the slow sender must be measured at no more than
// their limit, with some allowance for bursts.
func (s scenario) checkLinks(t *testing.T, tool string, rank int, links []diag.Link) {
	t.Helper()
	limited := s.name == "slow sender" && rank == 2
	if len(links) != 3 || slices.ContainsFunc(links, func(l diag.Link) bool {
		return l.Sent < uint64(s.block) || l.Segments == 0 || l.RoundTrip <= 0 || limited && (!l.Measured || l.Speed > 2*slow/8)
	}) {
		t.Errorf("%s gives rank %d the links %+v", tool, rank, links)
	}
}

func (s scenario) checkProfile(t *testing.T, c *testnet.Cluster) {
	path := t.TempDir() + "/profile.json"
	text := s.run(t, c, func(int) {}, "--profile", "--profile-file", path)
	s.checkBlame(t, "--profile", text)
	var p diag.JobProfile
	saved, err := os.ReadFile(path)
	check(err)
	check(json.Unmarshal(saved, &p))
	s.checkBlame(t, "--profile-file", diag.WriteBottlenecks(p.Findings))
	for rank, r := range p.Ranks {
		s.checkLinks(t, "--profile-file", rank, r.Links)
	}
	if !regexp.MustCompile(`\n  2 -> 0 +node3 -> node1 +tcp eth0 `).MatchString(text) {
		t.Errorf("the profile lacks a link:\n%s", text)
	}
}

// checkStatusAndLanes uses a job that is not profiled.
func (s scenario) checkStatusAndLanes(t *testing.T, c *testnet.Cluster) {
	lanes := s.run(t, c, func(pid int) {
		text, err := c.Head.Run(bin+"/gompi", "status", fmt.Sprint(pid))
		if err != nil || !regexp.MustCompile(`\n2 -> 0 +node3 -> node1 +tcp eth0 `).MatchString(text) {
			t.Errorf("gompi status: %v\n%s", err, text)
		}
		s.checkBlame(t, "gompi status", text)
		var status diag.Status
		if text, err = c.Head.Run(bin+"/gompi", "status", "--json", fmt.Sprint(pid)); err == nil {
			err = json.Unmarshal([]byte(text), &status)
		}
		if err != nil || len(status.Ranks) != 4 {
			t.Errorf("gompi status --json: %v\n%s", err, text)
		}
		for rank, r := range status.Ranks {
			s.checkLinks(t, "gompi status", rank, r.Links)
		}
	}, "--show-lanes")
	s.checkBlame(t, "--show-lanes", lanes)
	if strings.Count(lanes, ", retransmitted ") != 12 || s.name == "slow sender" && !regexp.MustCompile(`rank 0 <-> 2 over tcp eth0, measured: .* received \S+ MiB at \S+ [kM]B/s`).MatchString(lanes) {
		t.Errorf("--show-lanes lacks a link:\n%s", lanes)
	}
}
