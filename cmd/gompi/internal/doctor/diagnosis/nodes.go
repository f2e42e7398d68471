package diagnosis

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/gompi/gompi/cmd/gompi/internal/result"
	"github.com/gompi/gompi/cmd/gompi/internal/units"
	"github.com/gompi/gompi/internal/mpi/diag"
)

// Speed returns the best trial of a resource, or 0 if there is none.
func (n *Node) Speed(r Resource) float64 { return slices.Max(append([]float64{0}, n.Speeds[r]...)) }

// typicalSpeed returns the median of the nodes' first trials.
func (s *Survey) typicalSpeed(r Resource) float64 {
	measured := filter(s.Nodes, func(n Node) bool { return len(n.Speeds[r]) > 0 })
	return median(collect(measured, func(n Node) float64 { return n.Speeds[r][0] }))
}

func (s *Survey) isSlow(node int, r Resource, typical float64) bool {
	n := &s.Nodes[node]
	return !n.Dismissed[r] && len(n.Speeds[r]) > 0 && n.Speed(r) < s.Threshold*typical
}

func (s *Survey) slowNodes() (findings []result.Finding) {
	compute, memory := s.typicalSpeed(Compute), s.typicalSpeed(Memory)
	for i, n := range s.Nodes {
		f := result.Finding{Nodes: []string{n.Name}}
		switch {
		case s.isSlow(i, Compute, compute): // a slow core copies slowly too
			f.Problem = result.SlowCompute
			f.Text = fmt.Sprintf("%s computes at %.3g GFLOP/s, %s of the others", n.Name, n.Speed(Compute)/1e9, percent(n.Speed(Compute)/compute))
		case s.isSlow(i, Memory, memory):
			f.Problem = result.SlowMemory
			f.Text = fmt.Sprintf("%s copies memory at %s, %s of the others", n.Name, diag.Rate(n.Speed(Memory)), percent(n.Speed(Memory)/memory))
		default:
			continue
		}
		findings = append(findings, f)
	}
	return findings
}

// clockTolerance is far more than clocks under NTP differ by.
const clockTolerance = 0.1

// wrongClocks compares each clock with the median one, so that the first node's is not taken on trust.
func (s *Survey) wrongClocks() (findings []result.Finding) {
	reference := s.Nodes[0]
	if len(s.Nodes) > 2 {
		middle := median(collect(s.Nodes, func(n Node) float64 { return n.ClockOffset }))
		reference = s.Nodes[slices.IndexFunc(s.Nodes, func(n Node) bool { return n.ClockOffset == middle })]
	}
	for _, n := range s.Nodes {
		offset, direction := n.ClockOffset-reference.ClockOffset, "ahead of"
		if offset < 0 {
			direction = "behind"
		}
		if math.Abs(offset) > clockTolerance+n.ClockError+reference.ClockError {
			findings = append(findings, result.Finding{
				Problem: result.ClockOffset, Nodes: []string{n.Name},
				Text: fmt.Sprintf("the clock of %s is %s %s the others", n.Name, units.Time(math.Abs(offset)), direction),
			})
		}
	}
	return findings
}

// mismatches names the nodes on which a fact differs from its most common value.
func (s *Survey) mismatches() (findings []result.Finding) {
	holders := map[string]map[string][]int{}
	for i, n := range s.Nodes {
		for fact, value := range n.Facts {
			if holders[fact] == nil {
				holders[fact] = map[string][]int{}
			}
			holders[fact][value] = append(holders[fact][value], i)
		}
	}
	for _, fact := range slices.Sorted(maps.Keys(holders)) {
		nodes := holders[fact]
		values := slices.SortedFunc(maps.Keys(nodes), func(a, b string) int {
			return cmp.Or(len(nodes[b])-len(nodes[a]), nodes[a][0]-nodes[b][0])
		})
		usual := fmt.Sprint(len(nodes[values[0]]), " other nodes")
		if len(nodes[values[0]]) == 1 {
			usual = s.Nodes[nodes[values[0]][0]].Name
		}
		for _, value := range values[1:] {
			names := s.names(nodes[value])
			findings = append(findings, result.Finding{
				Problem: result.Mismatch, Nodes: names,
				Text: fmt.Sprintf("%s is %s on %s, and %s on %s", fact, cmp.Or(value, "not set"), list(names), cmp.Or(values[0], "not set"), usual),
			})
		}
	}
	return findings
}
