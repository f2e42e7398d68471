package diag

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// cluster returns a job of 10 s with a rank on each host, in which each has sent each other 20 MB
// at about 100 MB/s on each rail. Change then alters a link.
func cluster(n, rails int, change func(from int, l *Link)) (ranks []*Activity, hosts []string) {
	random := rand.New(rand.NewPCG(1, 2))
	for from := range n {
		a := &Activity{Elapsed: 10, Observed: 10, Computing: Seconds(4 + random.Float64())}
		for i := range n * rails {
			l := Link{Peer: i / rails, Interface: fmt.Sprint("eth", i%rails), Sent: 20e6, Speed: 60e6 + 80e6*random.Float64(), Measured: true, Segments: 14000}
			if change(from, &l); l.Peer != from {
				a.Links = append(a.Links, l)
			}
		}
		ranks, hosts = append(ranks, a), append(hosts, fmt.Sprint("h", from))
	}
	return ranks, hosts
}

func culpritsOf(ranks []*Activity, hosts []string) string {
	var all []string
	for _, b := range Bottlenecks(ranks, hosts) {
		all = append(all, strings.Join(strings.Fields(fmt.Sprintln(b.Problem, b.Scope, b.Hosts, b.Interface)), " "))
	}
	return strings.Join(all, "; ")
}

func TestSlowLinksAreBlamedOnTheirHost(t *testing.T) {
	slowIf := func(bad func(from int, l *Link) bool) func(int, *Link) {
		return func(from int, l *Link) {
			if bad(from, l) {
				l.Speed = 5e6
			}
		}
	}
	sender := slowIf(func(from int, _ *Link) bool { return from == 1 })
	lossAtH2 := func(slow ...[2]int) func(int, *Link) {
		return func(from int, l *Link) {
			if from == 2 || l.Peer == 2 {
				l.Retransmissions = 300
			}
			if slices.Contains(slow, [2]int{from, l.Peer}) {
				l.Speed = 5e6
			}
		}
	}
	for name, c := range map[string]struct {
		hosts, rails int
		change       func(int, *Link)
		want         string
	}{
		"healthy":        {64, 2, func(int, *Link) {}, ""},
		"all slow":       {4, 1, slowIf(func(int, *Link) bool { return true }), ""},
		"a slower rail":  {4, 2, slowIf(func(_ int, l *Link) bool { return l.Interface == "eth1" }), ""},
		"sender":         {4, 1, sender, "bandwidth sender [h1] eth0"},
		"sender of many": {64, 1, sender, "bandwidth sender [h1] eth0"},
		"sender of two":  {2, 1, sender, "bandwidth pair [h1 h0] eth0"},
		"receiver":       {4, 1, slowIf(func(_ int, l *Link) bool { return l.Peer == 2 }), "bandwidth receiver [h2] eth0"},
		"both ways": {3, 1, func(from int, l *Link) {
			if sender(from, l); l.Peer == 1 {
				l.Speed, l.Retransmissions = 8e6, 500
			}
		}, "bandwidth sender [h1] eth0"},
		"pair":     {4, 1, slowIf(func(from int, l *Link) bool { return from == 3 && l.Peer == 0 }), "bandwidth pair [h3 h0] eth0"},
		"one rail": {4, 2, slowIf(func(from int, l *Link) bool { return from == 1 && l.Interface == "eth1" }), "bandwidth sender [h1] eth1"},
		"slow but idle": {4, 1, func(from int, l *Link) {
			sender(from, l)
			l.Sent = 2e6
		}, ""},
		"the others hardly used": {4, 1, func(from int, l *Link) {
			if sender(from, l); from != 1 {
				l.Measured, l.Sent = false, 1000
			}
		}, ""},
		"loss": {4, 1, func(from int, l *Link) {
			if from == 3 {
				l.Retransmissions = 300
			}
		}, "loss sender [h3] eth0"},
		"loss that slows two pairs":    {4, 1, lossAtH2([2]int{1, 2}, [2]int{2, 3}), "loss receiver [h2] eth0"},
		"loss and one more slow route": {4, 1, lossAtH2([2]int{2, 3}, [2]int{0, 3}), "loss receiver [h2] eth0"},
		"loss and a slow pair":         {4, 1, lossAtH2([2]int{0, 1}), "bandwidth pair [h0 h1] eth0; loss receiver [h2] eth0"},
		"loss and a slow sender":       {4, 1, lossAtH2([2]int{0, 1}, [2]int{0, 2}, [2]int{0, 3}), "bandwidth sender [h0] eth0; loss receiver [h2] eth0"},
		"loss everywhere":              {4, 1, func(_ int, l *Link) { l.Retransmissions = 300 }, ""},
	} {
		if got := culpritsOf(cluster(c.hosts, c.rails, c.change)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestSlowRanksAreAMinorityThatMatters(t *testing.T) {
	for want, c := range map[string]struct {
		observed  Seconds
		samples   int
		computing []Seconds // negative for a rank that has told nothing
	}{
		"rank 2 on h2 holds the others up: it spent 9s of 10s": {10, 0, []Seconds{3, 3, 9, 3}},
		"rank 1 on h1 holds": {10, 0, []Seconds{3, 9, -1}},
		"ranks 0,3 on h0, h3 hold the others up: each spent at least 8s of ": {10, 0, []Seconds{8, 3, 3, 9}},
		"rank 0 on h0 holds":       {0.5, 100, []Seconds{0.5, 0, 0}},
		"none: an idle manager":    {10, 0, []Seconds{0, 9, 9, 9}},
		"none: a small difference": {10, 0, []Seconds{1, 1, 2.5}},
		"none: a short job":        {0.05, 0, []Seconds{0.05, 0, 0}},
		"none: few samples":        {10, 9, []Seconds{9, 3, 3}},
		"none: one rank":           {10, 0, []Seconds{9, -1}},
	} {
		ranks, hosts := cluster(len(c.computing), 0, nil)
		for rank, computing := range c.computing {
			if ranks[rank] = nil; computing >= 0 {
				ranks[rank] = &Activity{Observed: c.observed, Computing: computing, Samples: c.samples}
			}
		}
		got := WriteBottlenecks(Bottlenecks(ranks, hosts))
		if none := strings.HasPrefix(want, "none"); none && got != "" || !none && !strings.Contains(got, want) {
			t.Errorf("want %s, got %q", want, got)
		}
	}
}

func TestARankReportsItsSlowestLinks(t *testing.T) {
	ranks, _ := cluster(2*MaxLinks, 1, func(_ int, l *Link) {
		if l.Peer == 200 {
			l.Sent, l.Speed = 1e6, 1e6
		}
	})
	ranks[0].Links = Busiest(ranks[0].Links)
	if text := ranks[0].WriteLinks(0); strings.Count(text, "\n") != MaxLinks || !strings.Contains(text, "-> 200 over  eth0, measured: sent 976.6 KiB at 1 MB/s") {
		t.Error(text)
	}
}

func TestReceiversMeasureWhatSendersCannot(t *testing.T) {
	ranks, hosts := cluster(4, 1, func(_ int, l *Link) { l.Measured, l.Speed = false, 1e9 })
	for _, a := range ranks {
		a.Inflows = map[int]Inflow{0: {2e6, 0.02}, 1: {2e6, 0.02}, 2: {2e6, 0.02}, 3: {2e6, 0.4}}
	}
	want := "bottleneck: h3 sends over eth0 at 5 MB/s, 5% of the 100 MB/s of the others\n"
	if got := WriteBottlenecks(Bottlenecks(ranks, hosts)); got != want || ranks[3].Links[0].SpeedText() != "5 MB/s" {
		t.Errorf("got %q and %+v", got, ranks[3].Links)
	}
}

func TestLinksThatCannotBeJudgedAreSaidToBe(t *testing.T) {
	for _, measured := range []int{1, 3} {
		ranks, hosts := cluster(4, 1, func(from int, l *Link) { l.Measured = from < measured })
		text := linkTable(allLinks(4, func(rank int) (string, []Link) { return hosts[rank], ranks[rank].Links }), 1)
		if strings.Contains(text, "gompi doctor") != (measured == 1) {
			t.Errorf("with %d senders of 4 measured, the table is\n%s", measured, text)
		}
	}
}

func TestASlowRankDoesNotMakeItsLinkSlow(t *testing.T) {
	for speed, want := range map[float64]string{100e6 / 7: "rank [h1]", 5e6 / 7: "rank [h1]; bandwidth sender [h1] eth0"} {
		ranks, hosts := cluster(8, 1, func(from int, l *Link) {
			if from == 1 {
				l.Speed = speed
			}
		})
		ranks[1].Computing = 9
		if got := culpritsOf(ranks, hosts); got != want {
			t.Errorf("at %s: got %q, want %q", Rate(speed), got, want)
		}
	}
}

func TestALinkThatTakesLessTimeThanASlowRankIsNotNamed(t *testing.T) {
	for computing, want := range map[Seconds]string{4.5: "bandwidth receiver [h3] eth0", 10: "rank [h1]"} {
		ranks, hosts := cluster(4, 1, func(_ int, l *Link) {
			if l.Peer == 3 {
				l.Speed = 15e6
			}
		})
		ranks[1].Computing = computing
		if got := culpritsOf(ranks, hosts); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
