package collectives

import (
	"fmt"
	"math/bits"

	"github.com/gompi/gompi/collectives/internal/algorithm"
	"github.com/gompi/gompi/internal/collectives/schedule"
)

// hierarchy is the part of the model that describes NUMA nodes, racks and larger groups.
type hierarchy struct {
	numaNodes int
	numa      Level
	// degrees is as Topology.degrees returns it. Each of uplinks joins the groups that have
	// the degree at the same index.
	degrees []int
	uplinks []uplink
}

// An uplink describes the racks, or the groups at a level above them.
type uplink struct {
	Level
	// groups is their number, and nodes the most that one of them can have.
	groups, nodes int
}

// oversubscription is how many times the bandwidth of a rack's nodes is taken to exceed that of
// its uplink, if the tuning does not say. It errs on the high side, since sparing a fast uplink
// costs little and filling a slow one costs much.
const oversubscription = 8

// describe gives the model its cluster.
func (m *model) describe(t *Tuning, top *Topology) (err error) {
	if m.Cluster, err = top.cluster(); err != nil {
		return err
	}
	if m.degrees, err = top.degrees(); err != nil {
		return err
	}
	if t.NUMA != (Level{}) {
		m.numaNodes, m.numa = top.NUMA, t.NUMA
	}
	nodes := 1
	for i, degree := range m.degrees[:max(len(m.degrees)-1, 0)] {
		groups := top.Racks[i].Groups
		nodes = min(nodes*degree, m.Nodes-groups+1)
		level := Level{Latency: t.Network.Latency, Bandwidth: float64(nodes) * t.Network.Bandwidth / oversubscription}
		if i < len(t.Uplinks) {
			level = t.Uplinks[i]
		}
		m.uplinks = append(m.uplinks, uplink{level, groups, nodes})
	}
	return nil
}

// Bound is the limit that one level of a cluster sets to a long allgather or reduce-scatter. An
// allreduce gets half as much. The least of a cluster's bounds limits the whole.
type Bound struct {
	// Members names what the level joins: "ranks", "NUMA nodes", "nodes", "racks", and then
	// "groups of level 2" and so on.
	Members string
	// Degree is the most members that the level joins in one group.
	Degree int
	// Link is the egress of a member, and Bandwidth the bytes of the whole message that the
	// level passes, in bytes per second. That is Degree*Link/(Degree-1).
	Link, Bandwidth float64
}

// Bounds returns the bound of each level that has more than one member, the lowest level first.
func (t *Tuning) Bounds(top Topology) ([]Bound, error) {
	m, err := t.model(top, Work{Operation: Allgather})
	if err != nil {
		return nil, err
	}
	var bounds []Bound
	add := func(members string, degree int, link float64) {
		if degree > 1 {
			bounds = append(bounds, Bound{members, degree, link, float64(degree) * link / float64(degree-1)})
		}
	}
	add("ranks", (m.MaxPerNode-1)/max(m.numaNodes, 1)+1, m.node.Bandwidth)
	add("NUMA nodes", m.numaNodes, m.numa.Bandwidth)
	if len(m.uplinks) == 0 {
		m.degrees = []int{m.Nodes}
	}
	add("nodes", m.degrees[0], m.network.Bandwidth)
	for i, up := range m.uplinks {
		members := "racks"
		if i > 0 {
			members = fmt.Sprint("groups of level ", i+1)
		}
		add(members, m.degrees[i+1], up.Bandwidth)
	}
	return bounds, nil
}

// followsRacks reports whether a plan orders and groups its nodes by racks.
func (m *model) followsRacks(flat bool) bool { return len(m.uplinks) > 0 && !flat && !m.Ordered }

// nestedTraffic returns a node's traffic, in an algorithm that may run once at each level.
func (m *model) nestedTraffic(a algorithm.Algorithm, members int, flat bool) traffic {
	switch {
	case a == algorithm.Ring && !m.Kind.Rooted():
		degrees := []int{members}
		if m.followsRacks(flat) && schedule.RacksSuitRings(m.degrees, members) {
			degrees = m.degrees
		}
		d := m.traffic(a, members)
		d.rounds = 0
		for _, n := range degrees {
			for ; n > 1; n = (n-1)/schedule.RingDegree(n) + 1 {
				d.rounds += m.traffic(a, schedule.RingDegree(n)).rounds
			}
		}
		return d
	case (a == algorithm.Binomial || a == algorithm.Tree) && m.followsRacks(flat):
		return m.treesTraffic(a, m.degrees, members)
	}
	return m.traffic(a, members)
}

// treesTraffic returns the traffic of the member that is the root of a tree at each of some levels,
// which together join the given number of members.
func (m *model) treesTraffic(a algorithm.Algorithm, degrees []int, members int) (sum traffic) {
	for _, n := range degrees {
		if n > 1 {
			d := m.traffic(a, n)
			sum = traffic{sum.rounds + d.rounds, sum.sends + d.sends, sum.egress + d.egress, sum.path + d.path}
		}
	}
	if m.Kind == schedule.Gather || m.Kind == schedule.Scatter { // each block passes once
		d := m.traffic(a, members)
		sum.egress, sum.path = d.egress, d.path
	}
	return sum
}

// uplinkTraffic returns the rounds that cross the uplinks of a level, and the bytes that the
// busiest of those carries. Node is the traffic of a node.
func (m *model) uplinkTraffic(a algorithm.Algorithm, level int, node traffic, flat bool) traffic {
	up := &m.uplinks[level]
	between := m.traffic(a, up.groups) // as if each group were a node
	// The partners in a hypercube cross the uplinks in its last rounds only if the groups are subcubes.
	subcubes := bits.OnesCount(uint(m.Nodes)) == 1 && up.groups*up.nodes == m.Nodes
	switch {
	case a == algorithm.Linear:
		return node
	case !m.followsRacks(flat), a == algorithm.Bruck, a == algorithm.Aggregated, a == algorithm.Reducers:
		return traffic{rounds: node.rounds, egress: float64(up.nodes) * node.egress}
	case a == algorithm.Binomial, a == algorithm.Tree:
		return m.treesTraffic(a, m.degrees[level+1:], up.groups)
	case a == algorithm.Doubling && subcubes:
		between.egress *= float64(up.nodes)
	case a == algorithm.Doubling:
		between.egress = float64(up.nodes) * min(between.egress+2, node.egress)
	case a == algorithm.Halving && !subcubes:
		between.egress = min(float64(2*log2(up.nodes)+3), float64(up.nodes)*node.egress)
	case a == algorithm.ScatterAllgather:
		between.egress = node.egress
	case a == algorithm.Ring && !m.Kind.Rooted() && !schedule.RacksSuitRings(m.degrees, m.Nodes):
		between.egress = node.egress
		if schedule.RingDegree(m.Nodes) < m.Nodes {
			between.egress *= 3 // a rack may lie in two of the nested rings, and in the one that joins them
		}
	}
	return between
}
