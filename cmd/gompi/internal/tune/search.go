package tune

import (
	"math/rand/v2"
	"slices"

	"github.com/gompi/gompi/cmd/gompi/internal/tournament"
	"github.com/gompi/gompi/internal/base/setting"
)

// An uplink is usually faster than one node's link, and shows only when many pairs share it. So
// the search measures all pairs in rounds in which every node is busy, and groups the nodes
// between which that was fast. A direct comparison must then confirm the groups. The racks take
// the nodes' place in the search for the next level.
//
// Every rank runs the search on the same figures. It adds no product to anything, so that ranks
// on different architectures reach the same result.

// A pair is two nodes.
type pair [2]int

// A network has pairs of nodes send to each other, all at once. It returns each pair's bytes per
// second in one direction. No node is in two of the pairs.
type network func(pairs []pair) ([]float64, error)

// confirmedGap is how much slower the pairs must be when all cross between groups than when none does.
const confirmedGap = 1.5

// search returns the levels that it finds above so many nodes.
func search(nodes int, measure network) (h hierarchy, err error) {
	members := singles(numbers(nodes))
	for len(members) >= 4 && len(h) < setting.MaxRackLevels {
		rates, err := sweep(members, measure)
		if err != nil {
			return nil, err
		}
		sets := cluster(rates)
		if sets == nil {
			break
		}
		var groups []group
		var within []pair
		for _, set := range sets {
			var parts []group
			for _, member := range set {
				parts = append(parts, members[member])
			}
			groups, within = append(groups, slices.Concat(parts...)), append(within, across(parts)...)
		}
		if confirmed, err := isFaster(within, across(groups), measure); err != nil || !confirmed {
			return h, err
		}
		h, members = append(h, groups), groups
	}
	return h, nil
}

func numbers(n int) []int {
	list := make([]int, n)
	for i := range list {
		list[i] = i
	}
	return list
}

// across pairs as many nodes as it can with a node of another group.
func across(groups []group) (pairs []pair) {
	largest := slices.MaxFunc(groups, func(a, b group) int { return len(a) - len(b) })
	nodes := slices.Clone(largest)
	for _, g := range groups {
		if g[0] != largest[0] {
			nodes = append(nodes, g...)
		}
	}
	for i, node := range nodes[max(len(nodes)/2+len(nodes)%2, len(largest)):] {
		pairs = append(pairs, pair{nodes[i], node})
	}
	return pairs
}

// sweep returns the rate between each two members: the sum of two measurements, beside different other pairs.
func sweep(members []group, measure network) ([][]float64, error) {
	rates := make([][]float64, len(members))
	for i := range rates {
		rates[i] = make([]float64, len(members))
	}
	// In the order of the hosts, some rounds would have hardly any pairs that cross.
	random := rand.New(rand.NewPCG(1, 1))
	shuffled := func() [][][2]int { return tournament.Rounds[[2]int](random.Perm(len(members))) }
	for _, round := range append(shuffled(), shuffled()...) {
		var pairs []pair
		var ends []int // of each two members' pairs
		for _, m := range round {
			pairs = append(pairs, across([]group{members[m[0]], members[m[1]]})...)
			ends = append(ends, len(pairs))
		}
		measured, err := measure(pairs)
		if err != nil {
			return nil, err
		}
		start := 0
		for i, m := range round {
			rates[m[0]][m[1]] += sum(measured[start:ends[i]])
			rates[m[1]][m[0]], start = rates[m[0]][m[1]], ends[i]
		}
	}
	return rates, nil
}

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}

// isFaster measures two rounds in turns. It reports whether the first round's mean pair is
// clearly faster than that of the second, when each is at its best.
func isFaster(first, second []pair, measure network) (bool, error) {
	var best [2]float64
	for turn := range 6 {
		rates, err := measure([][]pair{first, second}[turn%2])
		if err != nil {
			return false, err
		}
		best[turn%2] = max(best[turn%2], sum(rates)/float64(len(rates)))
	}
	return best[0] > best[1]*confirmedGap, nil
}
