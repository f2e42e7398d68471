package doctor

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gompi/gompi/cmd/gompi/internal/result"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpitest"
)

func TestEveryLinkOfVirtualNodesIsMeasured(t *testing.T) {
	var d *result.Doctor
	mpitest.Run(t, 5, func(world *mpi.Comm) error {
		own, err := run(world, options{span: time.Millisecond, threshold: 1})
		if (own != nil) != (world.Rank() == 0) {
			t.Errorf("rank %d got %v", world.Rank(), own)
		} else if own != nil {
			d = own
		}
		return err
	}, mpitest.VirtualNodes(3))
	if len(d.Nodes) != 3 || len(d.Run.Hosts) != 3 || len(d.Networks) != 1 || len(d.Networks[0].Links) != 6 {
		t.Fatalf("%+v", d)
	}
	for _, l := range d.Networks[0].Links {
		if l.Bandwidth <= 0 || l.Latency <= 0 || l.Lane == "" || l.Trials < 1 {
			t.Errorf("%+v", l)
		}
	}
	for _, n := range d.Nodes { // they share a clock
		if n.Compute <= 0 || n.Memory <= 0 || max(n.ClockOffset, -n.ClockOffset) > n.ClockError*1.01+1 || n.Facts["GOMPI_WAIT"] == "" {
			t.Errorf("%+v", n)
		}
	}
}

func TestTheTextEndsInTheFindings(t *testing.T) {
	d := &result.Doctor{
		Run: &result.Run{}, Nodes: []result.Node{{Name: "a"}, {Name: "b"}},
		Networks: []result.Network{{Name: "10.0.0.0/8", Interfaces: []string{"eth0", "eth0"}, Links: []result.Link{{To: 1, Bandwidth: 0.006}, {From: 1, Error: "no"}}}},
	}
	var text strings.Builder
	if err := conclude(d, options{}, &text); err != nil || !strings.HasSuffix(text.String(), "No findings.\n") {
		t.Errorf("%v\n%s", err, &text)
	}
	if words := strings.Join(strings.Fields(text.String()), " "); !strings.Contains(words, "of which 1 failed") || !strings.Contains(words, "from a - 6 from b failed -") {
		t.Error(&text)
	}
	d.Findings = []result.Finding{{Text: "a is slow"}}
	if err := conclude(d, options{}, &text); err == nil || !strings.HasSuffix(text.String(), "Findings\n  a is slow\n") {
		t.Errorf("%v\n%s", err, &text)
	}
}

func TestChooseRanks(t *testing.T) {
	job := &bootstrap.Job{Size: 5, Node: []int{0, 0, 1, 2, 1, 3}, Hosts: []string{"a", "a", "b", "reducer"}}
	if got := fmt.Sprint(chooseRanks(job)); got != "[0 3] [a b]" {
		t.Errorf("on two hosts: %s", got)
	}
	job.OneMachine = true
	if got := fmt.Sprint(chooseRanks(job)); got != "[0 2 3] [a a#2 b]" {
		t.Errorf("on one machine: %s", got)
	}
}

func TestFindRails(t *testing.T) {
	var nodes [][]netInterface
	for _, line := range []string{
		"docker0 172.17.0.1/16 eth0 10.0.0.1/24 ib0 10.1.0.1/32 vpn 10.8.0.1/24",
		"docker0 172.17.0.1/16 eno1 10.0.0.2/24 ib0 10.1.0.2/32",
		"docker0 172.17.0.1/16 ib0 10.1.0.3/32",
	} {
		var list []netInterface
		for words := range slices.Chunk(strings.Fields(line), 2) {
			p := netip.MustParsePrefix(words[1])
			list = append(list, netInterface{Name: words[0], Subnet: p.Masked(), Listens: netip.AddrPortFrom(p.Addr(), 1)})
		}
		nodes = append(nodes, list)
	}
	var got []string
	for _, r := range findRails(nodes) {
		got = append(got, fmt.Sprintf("%s %q", r.name, r.network().Interfaces))
	}
	if want := []string{`10.0.0.0/24 ["eth0" "eno1" ""]`, `routed ib0 ["ib0" "ib0" "ib0"]`}; !slices.Equal(got, want) {
		t.Errorf("%q, want %q", got, want)
	}
}
