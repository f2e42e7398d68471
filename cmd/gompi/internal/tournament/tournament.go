// Package tournament pairs every node with every other, so that many pairs can be measured at once.
package tournament

// Rounds returns each pair of the nodes once, the lower first, by the circle method. No node is twice in a round.
func Rounds[Pair ~[2]int](nodes []int) (rounds [][]Pair) {
	between := func(i, j int) Pair { return Pair{min(nodes[i], nodes[j]), max(nodes[i], nodes[j])} }
	circle := len(nodes) - 1 + len(nodes)%2 // the nodes that rotate: an odd number
	for round := range circle {
		var pairs []Pair
		if circle < len(nodes) {
			pairs = append(pairs, between(round, circle))
		}
		for step := 1; step <= circle/2; step++ {
			pairs = append(pairs, between((round+step)%circle, (round+circle-step)%circle))
		}
		if len(pairs) > 0 {
			rounds = append(rounds, pairs)
		}
	}
	return rounds
}
