package diagnosis

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gompi/gompi/cmd/gompi/internal/result"
)

var seeds = flag.Int("seeds", 40, "the number of random clusters in each property test")

// randomCluster has mostly few nodes, and now and then hundreds. Most are noisy.
func randomCluster(t *testing.T, seed, fewestNodes int) *simulated {
	random := rand.New(rand.NewPCG(uint64(seed), 1))
	nodes := fewestNodes + random.IntN(12)
	switch seed % 200 {
	case 1, 2:
		nodes = 30 + random.IntN(40)
	case 3:
		nodes = 200 + random.IntN(min(seed, 300)) // the first is in every run, and should be quick
	}
	c := newSimulated(t, uint64(seed), nodes, 1+random.IntN(2))
	c.noise = []float64{0, 0.05, 0.15}[random.IntN(3)]
	return c
}

func summary(problem result.Problem, scope result.Scope, network string, nodes ...string) string {
	return fmt.Sprint(problem, " ", scope, " ", network, " ", nodes)
}

func expect(t *testing.T, seed int, c *simulated, want ...string) {
	t.Helper()
	findings := c.findings()
	got := collect(findings, func(f result.Finding) string { return summary(f.Problem, f.Scope, f.Network, f.Nodes...) })
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("seed %d, %d nodes, noise %v:\n got %q\nwant %q\n%q", seed, len(c.survey.Nodes), c.noise, got, want, c.survey.Notes)
	}
	if !reflect.DeepEqual(Diagnose(c.survey), findings) {
		t.Errorf("seed %d: a second diagnosis differs", seed)
	}
}

// inject gives some nodes a defect of that scope on a random rail, and returns the finding that it should cause.
func (c *simulated) inject(scope result.Scope, nodes ...int) string {
	d := defect{rail: c.random.IntN(len(c.survey.Networks) - 1), problem: result.LowBandwidth, factor: 0.01 + 0.25*c.random.Float64()}
	oneWay := scope == result.Sender || scope == result.Receiver || scope == result.Pair
	switch kind := c.random.IntN(5); {
	case kind == 0:
		d.problem, d.factor = result.Loss, 0.005+0.04*c.random.Float64()
	case kind == 1 && !oneWay:
		d.problem, d.factor = result.HighLatency, 50
	case kind == 2 && !oneWay:
		d.problem = result.Unreachable
	}
	d.matches = func(from, to int) bool {
		leaves, arrives := slices.Contains(nodes, from), slices.Contains(nodes, to)
		switch scope {
		case result.Sender:
			return leaves
		case result.Receiver:
			return arrives
		case result.Pair:
			return from == nodes[0] && to == nodes[1]
		case result.PairBoth:
			return leaves && arrives
		}
		return leaves != arrives
	}
	c.defects = append(c.defects, d)
	if scope != result.Pair {
		slices.Sort(nodes)
	}
	return summary(d.problem, scope, fmt.Sprint("rail", d.rail), c.survey.names(nodes)...)
}

func TestHealthyClustersGetNoFinding(t *testing.T) {
	for seed := range *seeds {
		c := randomCluster(t, seed, 1)
		if len(c.survey.Nodes) == 1 {
			c.survey.Networks = nil
		}
		c.busyFrom, c.busyFor = c.random.IntN(60), []int{0, 5, 30, 1e6}[c.random.IntN(4)]
		expect(t, seed, c)
	}
}

func TestOneFaultGetsItsFinding(t *testing.T) {
	for seed := range *seeds {
		c := randomCluster(t, seed, 5)
		nodes := c.random.Perm(len(c.survey.Nodes))
		scope := []result.Scope{result.Sender, result.Receiver, result.BothWays, result.Group, result.Pair, result.PairBoth}[c.random.IntN(6)]
		switch scope {
		case result.Group:
			nodes = nodes[:2+c.random.IntN((len(nodes)-3)/2)]
		case result.Pair, result.PairBoth:
			if nodes = nodes[:2]; len(c.survey.Nodes) > MaxAllPairs { // neighbours are always in the sample
				nodes = []int{max(nodes[0], 1), max(nodes[0], 1) - 1}
			}
		default:
			nodes = nodes[:1]
		}
		expect(t, seed, c, c.inject(scope, nodes...))
	}
}

// Among four nodes, one disturbed trial beside a slow pair already sets a node apart.
func TestASlowPairAndNoiseAreNoSlowNode(t *testing.T) {
	for seed := range *seeds {
		c := newSimulated(t, uint64(seed), 4, 1)
		c.noise = 0.15
		c.defects = []defect{{0, func(from, to int) bool { return from == 2 && to == 3 }, result.LowBandwidth, 0.03}}
		expect(t, seed, c, summary(result.LowBandwidth, result.Pair, "rail0", "h2", "h3"))
	}
}

// The same holds for the other problems and scopes.
func TestNoiseDoesNotWidenAFault(t *testing.T) {
	for scope, nodes := range map[result.Scope][]int{
		result.Pair: {2, 3}, result.PairBoth: {1, 2}, result.Sender: {2}, result.Receiver: {2}, result.BothWays: {2},
	} {
		for seed := range 5 * *seeds {
			c := newSimulated(t, uint64(seed), 4, 1)
			c.noise = 0.15
			expect(t, seed, c, c.inject(scope, nodes...))
		}
	}
}

// On very busy hosts every other link may seem late. That suspicion must not take the slow node with it.
func TestBusyHostsDoNotHideASlowNode(t *testing.T) {
	for seed := range *seeds {
		c := newSimulated(t, uint64(seed), 4, 1)
		c.defects = []defect{
			{0, func(from, to int) bool { return from == 3 || to == 3 }, result.LowBandwidth, 0.03},
			{0, func(from, to int) bool { return from != 3 && to != 3 }, result.HighLatency, 50},
		}
		expect(t, seed, c, summary(result.LowBandwidth, result.BothWays, "rail0", "h3"))
	}
}

func TestSeveralFaultsGetOneEach(t *testing.T) {
	for seed := range *seeds {
		c := randomCluster(t, seed, 12)
		n := c.random.Perm(len(c.survey.Nodes))
		expect(t, seed, c, c.inject(result.Sender, n[0]), c.inject(result.Receiver, n[1]), c.inject(result.BothWays, n[2]), c.inject(result.Group, n[3:5]...))
	}
}

func TestASharedUplinkIsNoFault(t *testing.T) {
	for seed := range *seeds / 4 {
		c := randomCluster(t, seed, 8)
		nodes, racks := len(c.survey.Nodes), 2+seed%2
		c.shared = func(from, to int) bool { return from*racks/nodes != to*racks/nodes }
		switch last := c.survey.Nodes[nodes-1].Name; { // and it hides none
		case seed%3 == 0:
			c.defects = []defect{{0, from(nodes - 1), result.LowBandwidth, 0.01}}
			expect(t, seed, c, summary(result.LowBandwidth, result.Sender, "rail0", last))
		case seed%3 == 1 && nodes <= MaxAllPairs:
			c.defects = []defect{{0, func(from, to int) bool { return from == 0 && to == nodes-1 }, result.LowBandwidth, 0.02}}
			expect(t, seed, c, summary(result.LowBandwidth, result.Pair, "rail0", "h0", last))
		default:
			expect(t, seed, c)
		}
		if c.calls > 1000 {
			t.Errorf("seed %d: %d nodes took %d rounds", seed, nodes, c.calls)
		}
	}
}

func from(node int) func(int, int) bool { return func(from, _ int) bool { return from == node } }
func to(node int) func(int, int) bool   { return func(_, to int) bool { return to == node } }
func everywhere(int, int) bool          { return true }

func TestSentences(t *testing.T) {
	slow := func(rail int, matches func(int, int) bool) func(*simulated) {
		return func(c *simulated) { c.defects = []defect{{rail, matches, result.LowBandwidth, 0.05}} }
	}
	for _, test := range []struct {
		nodes int
		setUp func(*simulated)
		want  string // with # for each figure
	}{
		{3, slow(0, from(2)), "h2 sends at # MB/s, #% of the others, on eth0 (rail0)"},
		{4, slow(1, to(0)), "h0 receives at # MB/s, #% of the others, on eth1 (rail1)"},
		{2, slow(0, from(1)), "traffic from h1 to h0 runs at # MB/s, #% of the others, on eth0 (rail0)"},
		{2, slow(1, everywhere), "all traffic on eth1 (rail1) runs at # MB/s, #% of that on rail0"},
		{4, slow(0, func(from, to int) bool { return from/2 != to/2 }), "traffic into and out of the group of h2 and h3 runs at # MB/s, #% of the others, on eth0 (rail0)"},
		{5, slow(0, func(from, to int) bool { return from < 2 && to >= 2 }), "traffic out of the group of h0 and h1 runs at # MB/s, #% of the others, on eth0 (rail0)"},
		{4, func(c *simulated) { c.defects = []defect{{0, everywhere, result.Loss, 0.02}} }, "traffic between all nodes loses #% of its packets on eth0 (rail0)"},
		{4, func(c *simulated) { c.defects = []defect{{1, to(3), result.Unreachable, 0}} }, "traffic to and from h3 fails on eth1 (rail1): timed out"},
		{4, func(c *simulated) { c.defects = []defect{{0, to(3), result.HighLatency, 100}} }, "traffic to and from h3 has a latency of # ms on eth0 (rail0), against # us for the others"},
		{4, func(c *simulated) { c.survey.Networks[1].Interfaces[2] = "" }, "h2 has no usable interface on rail1, which # other nodes have"},
		{4, func(c *simulated) {
			c.verbs = func(from, _ int) float64 { return []float64{1, 0.1, 1, 1}[from] }
		}, "h1 sends at # MB/s, #% of the others, on the job's lanes (verbs)"},
		{2, func(c *simulated) { c.slow = map[Resource]int{Compute: 0, Memory: 0} }, "h0 computes at # GFLOP/s, #% of the others"},
		{4, func(c *simulated) { c.slow = map[Resource]int{Memory: 3} }, "h3 copies memory at # MB/s, #% of the others"},
		{3, func(c *simulated) { c.survey.Nodes[1].ClockOffset, c.survey.Nodes[2].ClockOffset = 3, 3.01 }, "the clock of h0 is # s behind the others"},
		{4, func(c *simulated) {
			for node, mtu := range []string{"1500", "9000", "9000", "9000"} {
				c.survey.Nodes[node].Facts = map[string]string{"the MTU": mtu, "the kernel": "Linux"}
			}
		}, "the MTU is # on h0, and # on # other nodes"},

		// These are no faults: a dead network, a slow one that says so, and a clock that is hard to read.
		{4, func(c *simulated) { c.defects = []defect{{1, everywhere, result.Unreachable, 0}} }, ""},
		{4, func(c *simulated) { slow(1, everywhere)(c); c.survey.Networks[1].BitsPerSecond = 1e9 }, ""},
		{3, func(c *simulated) { c.survey.Nodes[1].ClockOffset, c.survey.Nodes[1].ClockError = 0.3, 0.25 }, ""},
	} {
		c := newSimulated(t, 1, test.nodes, 2)
		test.setUp(c)
		got := strings.Join(collect(c.findings(), func(f result.Finding) string { return f.Text }), "\n")
		if !regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(test.want), "#", "[0-9.]+") + "$").MatchString(got) {
			t.Errorf("got  %s\nwant %s", got, test.want)
		}
	}
}

func TestPartitionWithstandsAWrongVerdict(t *testing.T) {
	for leak := range 4 {
		sound := map[ends]bool{}
		for _, pair := range slices.Concat(pairings([]int{0, 1, 2, 3, 4, 5, 6, 7}, true)...) {
			sound[pair] = pair[0]%2 == pair[1]%2 || pair == between(0, 2*leak+1)
		}
		labels := partition(8, sound)
		if want := slices.Repeat(labels[:2], 4); labels[0] == labels[1] || !slices.Equal(labels, want) {
			t.Errorf("with 0 and %d taken for sound: %v", 2*leak+1, labels)
		}
	}
}

func TestPairings(t *testing.T) {
	for _, n := range []int{1, 2, 3, 8, 31, 32, 33, 500} {
		nodes, partners, seen := make([]int, n), make([]int, n), map[ends]bool{}
		for i := range nodes {
			nodes[i] = i
		}
		rounds := pairings(nodes, false)
		for _, pair := range slices.Concat(rounds...) {
			if seen[pair] {
				t.Errorf("%d nodes: %v is paired twice", n, pair)
			}
			seen[pair] = true
			partners[pair[0]]++
			partners[pair[1]]++
		}
		fewest, most := n-1, n
		if n > MaxAllPairs {
			fewest, most = sampleRounds/2, sampleRounds
		}
		if slices.Min(partners) < fewest || len(rounds) > most {
			t.Errorf("%d nodes: %d rounds, and a node with %d partners", n, len(rounds), slices.Min(partners))
		}
	}
}
