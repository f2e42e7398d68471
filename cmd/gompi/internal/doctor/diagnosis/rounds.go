package diagnosis

import (
	"math/rand/v2"
	"slices"
)

const (
	// MaxAllPairs is the most nodes of which every pair is measured unless the user asks for it.
	MaxAllPairs = 32
	// sampleRounds is about how many partners each node has in a larger cluster.
	sampleRounds = 16
)

// pairings returns rounds of pairs of the nodes. No node is twice in a round, and no pair in two.
func pairings(nodes []int, all bool) [][]ends {
	if all || len(nodes) <= MaxAllPairs {
		return tournament(nodes)
	}
	// Neighbours in the list of hosts are likely to share a switch, and random pairs are not.
	rounds, seen := make([][]ends, sampleRounds), map[ends]bool{}
	random := rand.New(rand.NewPCG(1, uint64(len(nodes))))
	order := slices.Clone(nodes)
	for round := range rounds {
		first := round
		if round >= 2 {
			first = 0
			random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		}
		for i := first; i+1 < len(order); i += 2 {
			if pair := between(order[i], order[i+1]); !seen[pair] {
				seen[pair], rounds[round] = true, append(rounds[round], pair)
			}
		}
	}
	return rounds
}

// tournament pairs every node with every other, by the circle method.
func tournament(nodes []int) (rounds [][]ends) {
	circle := len(nodes) - 1 + len(nodes)%2 // the nodes that rotate: an odd number
	for round := range circle {
		var pairs []ends
		if circle < len(nodes) {
			pairs = append(pairs, between(nodes[round], nodes[circle]))
		}
		for step := 1; step <= circle/2; step++ {
			pairs = append(pairs, between(nodes[(round+step)%circle], nodes[(round+circle-step)%circle]))
		}
		if len(pairs) > 0 {
			rounds = append(rounds, pairs)
		}
	}
	return rounds
}

// disjointRounds spreads links over rounds in which no node is twice.
func disjointRounds(links []*Link) (rounds [][]*Link) {
	type place struct{ round, node int }
	busy := map[place]bool{}
	for _, l := range links {
		round := 0
		for busy[place{round, l.From}] || busy[place{round, l.To}] {
			round++
		}
		if round == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[round] = append(rounds[round], l)
		busy[place{round, l.From}], busy[place{round, l.To}] = true, true
	}
	return rounds
}
