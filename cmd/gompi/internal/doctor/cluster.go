package doctor

import (
	"fmt"
	"maps"
	"slices"

	"github.com/gompi/gompi/cmd/gompi/internal/doctor/diagnosis"
	"github.com/gompi/gompi/cmd/gompi/internal/doctor/probe"
	"github.com/gompi/gompi/cmd/gompi/internal/progress"
	"github.com/gompi/gompi/cmd/gompi/internal/result"
	"github.com/gompi/gompi/mpi"
)

// cluster is the diagnosis.Cluster of a job, on rank 0.
type cluster struct {
	// agent is that of node 0.
	agent *agent
	// ranks has the rank of each node's agent.
	ranks []int
	rails []*rail
	bar   *progress.Bar
}

const progressSteps = 100

// ask has some nodes carry out their orders at the same time, and returns their replies.
func (c *cluster) ask(orders map[int]order) (replies map[int]reply, err error) {
	world, replies := c.agent.world, map[int]reply{}
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(orders)), func(node int) bool { return node == 0 })
	var sends []*mpi.Request
	for _, node := range others {
		sends = append(sends, mpi.IsendValue(world, orders[node], c.ranks[node], orderTag))
	}
	if err := mpi.WaitAll(sends...); err != nil {
		return nil, fmt.Errorf("rank 0 must reach every node: %w", err)
	}
	if o, ok := orders[0]; ok {
		if replies[0], err = c.agent.carryOut(o); err != nil {
			return nil, err
		}
	}
	for _, node := range others {
		if replies[node], _, err = mpi.RecvValue[reply](world, c.ranks[node], replyTag); err != nil {
			return nil, fmt.Errorf("rank 0 must reach every node: %w", err)
		}
	}
	return replies, nil
}

// stop ends the other nodes' agents.
func (c *cluster) stop() error {
	for _, rank := range c.ranks[1:] {
		if err := mpi.SendValue(c.agent.world, order{Kind: stopOrder}, rank, orderTag); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) path(p diagnosis.Probe) probe.Path {
	r := c.rails[slices.IndexFunc(c.rails, func(r *rail) bool { return r.name == p.Network })]
	return probe.Path{Local: r.ends[p.From].Listens.Addr(), Remote: r.ends[p.To].Listens, Rank: c.ranks[p.To]}
}

// Connect implements diagnosis.Cluster.
func (c *cluster) Connect(probes []diagnosis.Probe) ([]diagnosis.Trial, error) {
	orders := map[int]order{}
	for _, p := range probes {
		orders[p.From] = order{Kind: connectOrder, Paths: append(orders[p.From].Paths, c.path(p))}
	}
	return c.trials(probes, orders)
}

// Measure implements diagnosis.Cluster.
func (c *cluster) Measure(probes []diagnosis.Probe) ([]diagnosis.Trial, error) {
	orders := map[int]order{}
	for _, p := range probes {
		if p.Network == result.Lanes {
			orders[p.From], orders[p.To] = order{Kind: sendOrder, Peer: c.ranks[p.To]}, order{Kind: receiveOrder, Peer: c.ranks[p.From]}
		} else {
			orders[p.From] = order{Kind: railOrder, Paths: []probe.Path{c.path(p)}}
		}
	}
	return c.trials(probes, orders)
}

// trials gives the orders, and returns the senders' trials in the order of the probes.
func (c *cluster) trials(probes []diagnosis.Probe, orders map[int]order) (trials []diagnosis.Trial, err error) {
	replies, err := c.ask(orders)
	if err != nil {
		return nil, err
	}
	taken := map[int]int{}
	for _, p := range probes {
		trials = append(trials, replies[p.From].Trials[taken[p.From]])
		taken[p.From]++
	}
	return trials, nil
}

// Speed implements diagnosis.Cluster.
func (c *cluster) Speed(r diagnosis.Resource, nodes []int) (speeds []float64, err error) {
	orders := map[int]order{}
	for _, node := range nodes {
		orders[node] = order{Kind: speedOrder, Resource: r}
	}
	replies, err := c.ask(orders)
	if err != nil {
		return nil, err
	}
	for _, node := range nodes {
		speeds = append(speeds, replies[node].Speed)
	}
	return speeds, nil
}

// Progress implements diagnosis.Cluster.
func (c *cluster) Progress(done float64, doing string) { c.bar.Show(int(done*progressSteps), doing) }
