package diagnosis

import (
	"fmt"
	"slices"

	"github.com/gompi/gompi/cmd/gompi/internal/result"
)

// Diagnose returns what is wrong with a cluster. It does not change the survey.
func Diagnose(s *Survey) []result.Finding {
	var findings []result.Finding
	for _, f := range s.linkFaults() {
		findings = append(findings, result.Finding{Problem: f.problem, Scope: f.scope, Nodes: s.names(f.nodes), Network: f.network.Name, Text: s.describe(f)})
	}
	return slices.Concat(findings, s.slowNodes(), s.wrongClocks(), s.mismatches())
}

// fault is a culprit on one network.
type fault struct {
	culprit
	network *Network
	problem result.Problem
	// norm is what its links fall short of. It comes from the links of reference.
	norm      norm
	reference *Network
}

// key is the same for the same finding in successive diagnoses.
func (f *fault) key() string { return fmt.Sprintln(f.network.Name, f.problem, f.scope, f.nodes) }

// linkFaults diagnoses the rails, and then what they do not explain of the lanes.
func (s *Survey) linkFaults() (faults []fault) {
	for _, network := range s.Networks {
		links := s.judged(network, faults)
		n := s.normOf(links)
		for _, c := range blame(len(s.Nodes), links, n) {
			faults = append(faults, fault{c, network, problemOf(c.evidence(), n), n, network})
		}
		if network.isRail() {
			faults = slices.Concat(faults, s.slowRail(network, links, n), s.absentFrom(network))
		}
	}
	return faults
}

// judged returns the links of a network that count, given the faults of the networks before it.
func (s *Survey) judged(network *Network, earlier []fault) []*Link {
	earlier = filter(earlier, func(f fault) bool { return f.network.isRail() })
	explained := func(l *Link) bool {
		for i := range earlier {
			if earlier[i].affects(l) {
				return true
			}
		}
		return false
	}
	return filter(network.Links, func(l *Link) bool {
		if len(l.Trials) == 0 {
			return false
		}
		return network.isRail() || !usesSockets(l.Best().Lane) || !explained(l)
	})
}

// problemOf names the symptom that is nearest to the cause.
func problemOf(links []*Link, n norm) result.Problem {
	switch {
	case most(links, lossy):
		return result.Loss
	case most(links, func(l *Link) bool { return l.Best().Error != "" }):
		return result.Unreachable
	case most(links, func(l *Link) bool { return n.late(l.Best()) && !n.slow(l.Best()) }):
		return result.HighLatency
	}
	return result.LowBandwidth
}

// slowRail compares a whole rail with the fastest of those whose interfaces claim no higher
// speed. A management network beside a faster one is no fault.
func (s *Survey) slowRail(rail *Network, links []*Link, own norm) []fault {
	f := fault{culprit: culprit{scope: result.Everywhere, nodes: rail.members(len(s.Nodes))}, network: rail, problem: result.LowBandwidth}
	for _, other := range s.Networks {
		if other.BitsPerSecond > 0 && other.BitsPerSecond <= rail.BitsPerSecond {
			if n := s.normOf(other.Links); n.bandwidth > f.norm.bandwidth {
				f.norm, f.reference = n, other
			}
		}
	}
	f.out = filter(links, func(l *Link) bool { return f.norm.slow(l.Best()) && !own.faulty(l) })
	if rail.Dismissed || len(f.out) == 0 || !f.norm.slow(Trial{Bandwidth: own.bandwidth}) {
		return nil
	}
	return []fault{f}
}

// absentFrom finds the nodes that lack a rail which most have, and have no other in its place.
func (s *Survey) absentFrom(rail *Network) (faults []fault) {
	members := rail.members(len(s.Nodes))
	if 2*len(members) <= len(s.Nodes) {
		return nil
	}
	rails := func(node int) int {
		return len(filter(s.Networks, func(n *Network) bool { return n.isRail() && n.Interfaces[node] != "" }))
	}
	fewest := slices.Min(collect(members, rails))
	for node, name := range rail.Interfaces {
		if name == "" && rails(node) > 0 && rails(node) < fewest {
			faults = append(faults, fault{culprit: culprit{scope: result.BothWays, nodes: []int{node}}, network: rail, problem: result.Unreachable})
		}
	}
	return faults
}

func (s *Survey) names(nodes []int) []string {
	return collect(nodes, func(node int) string { return s.Nodes[node].Name })
}
