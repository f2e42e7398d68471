package diagnosis

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gompi/gompi/cmd/gompi/internal/result"
)

// culprit is one cause of faulty links.
type culprit struct {
	scope result.Scope
	// nodes are in order, except that a pair has its sender first.
	nodes []int
	// out and in are the faulty links from it and to it that show the fault. One of a pair or a
	// network has only out.
	out, in []*Link
}

// evidence returns the links of both directions, in turns.
func (c *culprit) evidence() (links []*Link) {
	for i := range max(len(c.out), len(c.in)) {
		for _, side := range [][]*Link{c.out, c.in} {
			if i < len(side) {
				links = append(links, side[i])
			}
		}
	}
	return links
}

// affects reports whether the culprit may slow a link of any network.
func (c *culprit) affects(l *Link) bool {
	if c.isPair() {
		return between(l.From, l.To) == between(c.nodes[0], c.nodes[1])
	}
	from, to := contains(c.nodes, l.From), contains(c.nodes, l.To)
	if c.scope == result.Everywhere {
		return from && to
	}
	return from != to
}

func (c *culprit) isPair() bool { return c.scope == result.Pair || c.scope == result.PairBoth }

// contains searches nodes that are in order.
func contains(nodes []int, node int) bool {
	_, found := slices.BinarySearch(nodes, node)
	return found
}

// blame finds few causes for all the faulty links among so many nodes. It divides the nodes into
// sets that talk well among themselves. The largest set is taken to be sound, and each other is
// a culprit: a node or a group. Faulty links that are left over are blamed on their pairs.
func blame(nodes int, links []*Link, n norm) []culprit {
	faulty := filter(links, n.faulty)
	if len(faulty) == 0 {
		return nil
	}
	if len(faulty) == len(links) && len(links) > 2 {
		return []culprit{{scope: result.Everywhere, nodes: endpoints(links), out: faulty}}
	}
	sound, faults := map[ends]bool{}, make([]int, nodes)
	for _, l := range links {
		sound[between(l.From, l.To)] = true
	}
	for _, l := range faulty {
		sound[between(l.From, l.To)] = false
		faults[l.From]++
		faults[l.To]++
	}
	labels, sets := partition(nodes, sound), map[int][]int{}
	for _, node := range endpoints(links) {
		sets[labels[node]] = append(sets[labels[node]], node)
	}
	order := slices.SortedFunc(maps.Values(sets), func(a, b []int) int {
		if len(a) == 1 && len(b) == 1 {
			return cmp.Or(faults[a[0]]-faults[b[0]], a[0]-b[0])
		}
		return cmp.Or(len(b)-len(a), a[0]-b[0])
	})
	var culprits []culprit
	if len(links) > 2 { // of two nodes, either may be at fault
		for _, set := range order[1:] {
			c := blameSet(set, order[0], links, n)
			if len(c.evidence()) > 0 {
				culprits = append(culprits, c)
			}
		}
	}
	slices.SortFunc(culprits, func(a, b culprit) int { return a.nodes[0] - b.nodes[0] })
	return append(culprits, blamePairs(filter(faulty, func(l *Link) bool {
		return !slices.ContainsFunc(culprits, func(c culprit) bool { return c.affects(l) })
	}))...)
}

// endpoints returns the nodes that the links join, in order.
func endpoints(links []*Link) []int {
	nodes := map[int]bool{}
	for _, l := range links {
		nodes[l.From], nodes[l.To] = true, true
	}
	return slices.Sorted(maps.Keys(nodes))
}

// blameSet finds the directions in which a set's links with the sound nodes are faulty. Both lists are in order.
func blameSet(set, sound []int, links []*Link, n norm) culprit {
	faultyLinks := func(from, to []int) (faulty []*Link, share float64) {
		all := filter(links, func(l *Link) bool { return contains(from, l.From) && contains(to, l.To) })
		faulty = filter(all, n.faulty)
		return faulty, float64(len(faulty)) / float64(max(len(all), 1))
	}
	out, outShare := faultyLinks(set, sound)
	in, inShare := faultyLinks(sound, set)
	switch {
	case outShare <= 0.5 && outShare < inShare, sideEffect(out, in):
		out, outShare = nil, 0
	case inShare <= 0.5 && inShare < outShare, sideEffect(in, out):
		in, inShare = nil, 0
	}
	c := culprit{scope: result.BothWays, nodes: set, out: out, in: in}
	few := max(outShare, inShare) <= 0.5 && (len(set) == 1 || len(out)+len(in) <= 2)
	switch {
	case few && !slices.ContainsFunc(c.evidence(), lossy):
		// Those are faults of pairs. Only loss, which a trial may miss, shows on few of a culprit's links.
		return culprit{}
	case len(set) > 1:
		c.scope = result.Group
	case len(in) == 0:
		c.scope = result.Sender
	case len(out) == 0:
		c.scope = result.Receiver
	}
	return c
}

// sideEffect reports whether some links are slow only because their acknowledgements take
// the opposite links, which are far slower.
func sideEffect(links, opposite []*Link) bool {
	return len(opposite) > 0 && !most(links, lossy) && medianBandwidth(links) > 5*medianBandwidth(opposite)
}

// most reports whether at least half of the links have a symptom.
func most(links []*Link, has func(*Link) bool) bool { return 2*len(filter(links, has)) >= len(links) }

func medianBandwidth(links []*Link) float64 {
	return median(collect(links, func(l *Link) float64 { return l.Best().Bandwidth }))
}

func medianLatency(links []*Link) float64 {
	return median(collect(links, func(l *Link) float64 { return l.Best().Latency }))
}

func blamePairs(faulty []*Link) (culprits []culprit) {
	pairs := map[ends][]*Link{}
	for _, l := range faulty {
		pairs[between(l.From, l.To)] = append(pairs[between(l.From, l.To)], l)
	}
	for _, pair := range slices.SortedFunc(maps.Keys(pairs), compareEnds) {
		links := pairs[pair]
		slices.SortFunc(links, func(a, b *Link) int { return cmp.Compare(a.Best().Bandwidth, b.Best().Bandwidth) })
		if len(links) == 2 && !sideEffect(links[1:], links[:1]) {
			culprits = append(culprits, culprit{scope: result.PairBoth, nodes: pair[:], out: links})
		} else {
			culprits = append(culprits, culprit{scope: result.Pair, nodes: []int{links[0].From, links[0].To}, out: links[:1]})
		}
	}
	return culprits
}
