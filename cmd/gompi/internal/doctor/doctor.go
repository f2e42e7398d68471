package doctor

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gompi/gompi/cmd/gompi/internal/doctor/diagnosis"
	"github.com/gompi/gompi/cmd/gompi/internal/doctor/probe"
	"github.com/gompi/gompi/cmd/gompi/internal/progress"
	"github.com/gompi/gompi/cmd/gompi/internal/provenance"
	"github.com/gompi/gompi/cmd/gompi/internal/result"
	"github.com/gompi/gompi/cmd/gompi/internal/units"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/mpi"
)

// run returns the result on rank 0, and nil on the others. It makes no collective call, since
// one could depend on any link: the nodes need only reach rank 0.
func run(world *mpi.Comm, o options) (*result.Doctor, error) {
	job := (*core.Opaque)(world).Comm().Job
	ranks, names := chooseRanks(job.Info)
	if !slices.Contains(ranks, world.Rank()) {
		return nil, nil
	}
	a, err := newAgent(world, job, o.span)
	if err != nil {
		return nil, err
	}
	defer a.close()
	if world.Rank() != 0 {
		return nil, a.serve()
	}

	c := &cluster{agent: a, ranks: ranks, bar: progress.New(world, progressSteps)}
	defer c.bar.Clear()
	run := provenance.Begin()
	s := &diagnosis.Survey{Threshold: o.threshold / 100}
	if err := c.describe(s, names, run); err != nil {
		return nil, err
	}
	if err := diagnosis.Examine(s, c, o.allPairs); err != nil {
		return nil, err
	}
	if err := c.stop(); err != nil {
		return nil, err
	}
	provenance.Finish(run)
	return document(s, ranks, run), nil
}

// chooseRanks returns the first rank of each node, and the nodes' names. The virtual nodes of a host
// count as one, unless there is no other host, because their links are none of the network's.
func chooseRanks(job *bootstrap.Job) (ranks []int, names []string) {
	nodes, hosts := map[int]bool{}, map[string]int{}
	for rank, node := range job.Node[:job.Size] {
		name := job.Hosts[node]
		if nodes[node] || hosts[name] > 0 && !job.OneMachine {
			continue
		}
		nodes[node] = true
		hosts[name]++
		if hosts[name] > 1 {
			name = fmt.Sprintf("%s#%d", name, hosts[name])
		}
		ranks, names = append(ranks, rank), append(names, name)
	}
	return ranks, names
}

// describe gives a survey its nodes, with their facts and clocks, and its networks.
func (c *cluster) describe(s *diagnosis.Survey, names []string, run *result.Run) error {
	orders := map[int]order{}
	for node := range names {
		orders[node] = order{Kind: describeOrder}
	}
	replies, err := c.ask(orders)
	if err != nil {
		return err
	}
	var interfaces [][]netInterface
	for node, name := range names {
		host := replies[node].Host
		n := diagnosis.Node{Name: name, Facts: host.Facts}
		if n.ClockOffset, n.ClockError, err = c.clock(node); err != nil {
			return err
		}
		for _, note := range host.Notes {
			s.Notes = append(s.Notes, name+": "+note)
		}
		s.Nodes, run.Hosts, interfaces = append(s.Nodes, n), append(run.Hosts, host.Host), append(interfaces, host.Interfaces)
	}
	if slices.ContainsFunc(run.Hosts, func(h result.Host) bool { return h.CPU != run.Hosts[0].CPU }) {
		s.Notes = append(s.Notes, "the nodes have different processors")
	}
	if len(names) == 1 {
		s.Notes = append(s.Notes, "there is one node, so there is no link to measure and nothing to compare it with")
		return nil
	}
	c.rails = findRails(interfaces)
	for _, r := range c.rails {
		s.Networks = append(s.Networks, r.network())
	}
	switch {
	case len(c.rails) == 0:
		s.Notes = append(s.Notes, "the nodes share no rail, so only their lanes are measured, and lost packets are not counted")
	case !probe.CountsLosses:
		s.Notes = append(s.Notes, "lost packets are counted only on Linux")
	}
	s.Networks = append(s.Networks, &diagnosis.Network{Name: result.Lanes})
	for _, r := range c.rails {
		r.addFacts(s.Nodes)
	}
	return nil
}

// clock returns how far a node's clock is ahead of this one's. The node reads it at some
// time within a round trip, so the shortest of a few gives the least error.
func (c *cluster) clock(node int) (offset, uncertainty float64, err error) {
	if node == 0 {
		return 0, 0, nil
	}
	uncertainty = math.Inf(1)
	for range 5 {
		sent := time.Now()
		replies, err := c.ask(map[int]order{node: {Kind: clockOrder}})
		if err != nil {
			return 0, 0, err
		}
		if half := time.Since(sent) / 2; half.Seconds() < uncertainty {
			offset, uncertainty = time.Unix(0, replies[node].Clock).Sub(sent.Add(half)).Seconds(), half.Seconds()
		}
	}
	return offset, uncertainty, nil
}

// document converts a survey and its diagnosis to the units of the JSON.
func document(s *diagnosis.Survey, ranks []int, run *result.Run) *result.Doctor {
	micro := func(seconds float64) float64 { return units.Round(seconds*1e6, 4) }
	giga := func(rate float64) float64 { return units.Round(rate/1e9, 4) }
	d := &result.Doctor{
		Kind: result.KindDoctor, Version: result.Version, Run: run, Notes: s.Notes,
		Networks: []result.Network{}, Findings: append([]result.Finding{}, diagnosis.Diagnose(s)...),
	}
	for i, n := range s.Nodes {
		d.Nodes = append(d.Nodes, result.Node{
			Name: n.Name, Rank: ranks[i], Memory: giga(n.Speed(diagnosis.Memory)), Compute: giga(n.Speed(diagnosis.Compute)),
			ClockOffset: micro(n.ClockOffset), ClockError: micro(n.ClockError), Facts: n.Facts,
		})
	}
	for _, n := range s.Networks {
		network := result.Network{Name: n.Name, Interfaces: n.Interfaces, Sampled: n.Sampled}
		for _, l := range n.Links {
			best := l.Best()
			if len(l.Trials) == 0 {
				best.Error = "not tried, because no rail joins the two"
			}
			network.Links = append(network.Links, result.Link{
				From: l.From, To: l.To, Lane: best.Lane, Latency: micro(best.Latency), Bandwidth: giga(best.Bandwidth),
				Retransmitted: units.Round(best.Loss(), 3), Trials: len(l.Trials), Error: best.Error,
			})
		}
		slices.SortFunc(network.Links, func(a, b result.Link) int { return cmp.Or(a.From-b.From, a.To-b.To) })
		d.Networks = append(d.Networks, network)
	}
	return d
}
