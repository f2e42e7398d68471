package diagnosis

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gompi/gompi/cmd/gompi/internal/result"
)

// defect is something that is wrong with the links that it matches on one rail.
type defect struct {
	rail    int
	matches func(from, to int) bool
	problem result.Problem
	// factor is the share of the bandwidth that is left, the multiple of the latency, or the loss.
	factor float64
}

// simulated is a Cluster whose lanes stripe over its rails.
type simulated struct {
	t       *testing.T
	random  *rand.Rand
	survey  *Survey
	defects []defect
	// verbs, if set, is the share of their bandwidth that the lanes have, which then use no rail.
	verbs func(from, to int) float64
	// shared says which links pass one uplink, which is as fast as a link.
	shared func(from, to int) bool
	slow   map[Resource]int

	// Noise slows a share of the trials. From the call busyFrom on, it slows all for busyFor calls.
	noise             float64
	busyFrom, busyFor int
	calls             int
}

const soundLatency, soundBandwidth = 20e-6, 1e9

func newSimulated(t *testing.T, seed uint64, nodes, rails int) *simulated {
	c := &simulated{t: t, random: rand.New(rand.NewPCG(seed, 0)), survey: &Survey{Threshold: 0.6}}
	for node := range nodes {
		c.survey.Nodes = append(c.survey.Nodes, Node{Name: fmt.Sprint("h", node)})
	}
	for rail := range rails {
		c.survey.Networks = append(c.survey.Networks, &Network{
			Name: fmt.Sprint("rail", rail), Interfaces: slices.Repeat([]string{fmt.Sprint("eth", rail)}, nodes), BitsPerSecond: 10e9,
		})
	}
	c.survey.Networks = append(c.survey.Networks, &Network{Name: result.Lanes})
	return c
}

func (c *simulated) findings() []result.Finding {
	if err := Examine(c.survey, c, false); err != nil {
		c.t.Fatal(err)
	}
	return Diagnose(c.survey)
}

// disturbance returns the share of its speed that a trial is left with.
func (c *simulated) disturbance() float64 {
	share := 1 - 0.15*c.random.Float64()
	if c.random.Float64() < c.noise {
		share *= 0.05 + 0.9*c.random.Float64()
	}
	if c.calls >= c.busyFrom && c.calls < c.busyFrom+c.busyFor {
		share *= 0.3
	}
	return share
}

func (c *simulated) onRail(rail, from, to int) Trial {
	t := Trial{Latency: soundLatency, Bandwidth: soundBandwidth, Packets: 2000}
	for _, d := range c.defects {
		there, back := d.rail == rail && d.matches(from, to), d.rail == rail && d.matches(to, from)
		switch {
		case d.problem == result.Unreachable && (there || back):
			return Trial{Error: "timed out"}
		case d.problem == result.HighLatency && (there || back):
			t.Latency *= d.factor
		case d.problem == result.LowBandwidth && there:
			t.Bandwidth = min(t.Bandwidth, soundBandwidth*d.factor)
		case d.problem == result.LowBandwidth && back: // the acknowledgements
			t.Bandwidth = min(t.Bandwidth, soundBandwidth*d.factor*40)
		case d.problem == result.Loss && there:
			t.Bandwidth *= c.random.Float64()
			for range 100 {
				if c.random.Float64() < d.factor*float64(t.Packets)/100 {
					t.Lost++
				}
			}
		}
	}
	return t
}

func (c *simulated) trial(p Probe) Trial {
	var rail int
	if _, err := fmt.Sscanf(p.Network, "rail%d", &rail); err == nil {
		return c.onRail(rail, p.From, p.To)
	}
	if c.verbs != nil {
		return Trial{Latency: 2e-6, Bandwidth: 10 * soundBandwidth * c.verbs(p.From, p.To), Lane: "verbs"}
	}
	sum := Trial{Lane: "tcp"}
	for rail, n := range filter(c.survey.Networks, (*Network).isRail) {
		if t := c.onRail(rail, p.From, p.To); n.Interfaces[p.From] != "" && n.Interfaces[p.To] != "" {
			sum.Latency, sum.Bandwidth = max(sum.Latency, t.Latency), sum.Bandwidth+t.Bandwidth
		}
	}
	if sum.Bandwidth == 0 && !c.survey.Networks[0].Sampled {
		c.t.Errorf("the lanes were tried between %d and %d, which no rail joins", p.From, p.To)
	}
	return sum
}

func (c *simulated) Connect(probes []Probe) ([]Trial, error) {
	return collect(probes, func(p Probe) Trial { return Trial{Error: c.trial(p).Error} }), nil
}

func (c *simulated) Measure(probes []Probe) ([]Trial, error) {
	c.calls++
	busy := map[int]bool{}
	for _, p := range probes {
		if busy[p.From] || busy[p.To] || p.From == p.To {
			c.t.Fatalf("a node is twice in the round %v", probes)
		}
		busy[p.From], busy[p.To] = true, true
	}
	sharing := filter(probes, func(p Probe) bool { return c.shared != nil && c.shared(p.From, p.To) })
	return collect(probes, func(p Probe) Trial {
		t, share := c.trial(p), c.disturbance()
		t.Latency, t.Bandwidth = t.Latency/share, t.Bandwidth*share
		if slices.Contains(sharing, p) {
			t.Bandwidth /= float64(len(sharing))
		}
		if t.Packets > 0 && c.random.Float64() < c.noise/10 { // a burst of other traffic
			t.Lost += 20
		}
		return t
	}), nil
}

func (c *simulated) Speed(r Resource, nodes []int) ([]float64, error) {
	c.calls++
	return collect(nodes, func(node int) float64 {
		if slow, ok := c.slow[r]; ok && slow == node {
			return 1e9 * c.disturbance()
		}
		return 10e9 * c.disturbance()
	}), nil
}

func (c *simulated) Progress(done float64, _ string) {
	if done < 0 || done > 1 {
		c.t.Errorf("the progress is %v", done)
	}
}
