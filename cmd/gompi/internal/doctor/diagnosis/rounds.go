package diagnosis

import (
	"math/rand/v2"
	"slices"

	"github.com/gompi/gompi/cmd/gompi/internal/tournament"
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
		return tournament.Rounds[ends](nodes)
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
