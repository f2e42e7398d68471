package diagnosis

import (
	"cmp"
	"maps"
	"slices"
)

// ends is two nodes, or two labels, the lower first.
type ends [2]int

func between(a, b int) ends { return ends{min(a, b), max(a, b)} }

// partition divides so many nodes into sets with sound links within them and faulty
// links between them, as far as that can be done. sound says, for each measured
// pair, whether it is so in both directions. The result has each node's label.
//
// This is correlation clustering, by local search. Unlike the connected components
// of the sound pairs, it withstands a few faulty pairs that were taken for sound. Moves
// raise the number of sound pairs less faulty ones within the sets, and merges do not
// lower it, so the search ends.
func partition(nodes int, sound map[ends]bool) []int {
	p := partitioner{edges: make([][]edge, nodes), labels: make([]int, nodes), fresh: nodes}
	for node := range p.labels {
		p.labels[node] = node
	}
	for _, pair := range slices.SortedFunc(maps.Keys(sound), compareEnds) {
		weight := -1
		if sound[pair] {
			weight = 1
		}
		p.edges[pair[0]] = append(p.edges[pair[0]], edge{pair[1], weight})
		p.edges[pair[1]] = append(p.edges[pair[1]], edge{pair[0], weight})
	}
	for changed := true; changed; {
		changed = p.moveNodes() || p.mergeSets()
	}
	return p.labels
}

func compareEnds(a, b ends) int { return slices.Compare(a[:], b[:]) }

type edge struct{ to, weight int }

type partitioner struct {
	edges  [][]edge
	labels []int
	fresh  int // a label that no node has had
}

// moveNodes moves each node to the set that suits it best, which may be a new one.
func (p *partitioner) moveNodes() (moved bool) {
	affinity := map[int]int{}
	for node, edges := range p.edges {
		clear(affinity)
		for _, e := range edges {
			affinity[p.labels[e.to]] += e.weight
		}
		choice := p.labels[node]
		if affinity[choice] < 0 {
			choice = p.fresh
			p.fresh++
		}
		for _, e := range edges {
			if label := p.labels[e.to]; affinity[label] > affinity[choice] {
				choice = label
			}
		}
		moved = moved || choice != p.labels[node]
		p.labels[node] = choice
	}
	return moved
}

// mergeSets joins sets that have at least as many sound pairs between them as faulty ones.
// So a faulty pair alone never divides the nodes.
func (p *partitioner) mergeSets() (merged bool) {
	affinity := map[ends]int{}
	for node, edges := range p.edges {
		for _, e := range edges {
			if a, b := p.labels[node], p.labels[e.to]; a < b {
				affinity[ends{a, b}] += e.weight
			}
		}
	}
	closestFirst := func(a, b ends) int { return cmp.Or(affinity[b]-affinity[a], compareEnds(a, b)) }
	into := map[int]int{}
	for _, pair := range slices.SortedFunc(maps.Keys(affinity), closestFirst) {
		_, first := into[pair[0]]
		_, second := into[pair[1]]
		if affinity[pair] >= 0 && !first && !second {
			into[pair[0]], into[pair[1]] = pair[0], pair[0]
		}
	}
	for node, label := range p.labels {
		if to, ok := into[label]; ok {
			p.labels[node] = to
		}
	}
	return len(into) > 0
}
