package tune

import "slices"

// suspectedGap is how much slower than the others the pairs between sets must be.
const suspectedGap = 1.2

// cluster divides members into sets by the rates between them, or returns nil.
//
// It joins the two sets with the highest mean rate between them, again and again (average linkage),
// and stops where that rate first drops. A drop counts only once there are two sets of several
// members, which hold most of them: a slow host is no rack, and nor is one fast pair.
func cluster(rates [][]float64) [][]int {
	sets, sums := make([][]int, len(rates)), make([][]float64, len(rates)) // a set is nil once it has joined another
	for i := range sets {
		sets[i], sums[i] = []int{i}, slices.Clone(rates[i])
	}
	for last, left := 0.0, len(sets); left > 1; left-- {
		a, b, mean := closest(sets, sums)
		if several, members := countJoined(sets); several > 1 && 4*members >= 3*len(sets) && last > mean*suspectedGap {
			sets = refine(sets, rates, (last+mean)/2)
			if several, _ = countJoined(sets); several < 2 {
				return nil
			}
			return sets
		}
		for i := range sets {
			sums[a][i] += sums[b][i]
			sums[i][a] = sums[a][i]
		}
		sets[a], sets[b], last = append(sets[a], sets[b]...), nil, mean
	}
	return nil
}

// closest returns the two sets with the highest mean rate. Sums has the sum over each two sets' pairs.
func closest(sets [][]int, sums [][]float64) (a, b int, highest float64) {
	for i := range sets {
		for j := i + 1; sets[i] != nil && j < len(sets); j++ {
			if sets[j] == nil {
				continue
			}
			if mean := sums[i][j] / float64(len(sets[i])*len(sets[j])); mean >= highest {
				a, b, highest = i, j, mean
			}
		}
	}
	return a, b, highest
}

// countJoined counts the sets of several members, and those members.
func countJoined(sets [][]int) (several, members int) {
	for _, set := range sets {
		if len(set) > 1 {
			several, members = several+1, members+len(set)
		}
	}
	return several, members
}

// refine moves each member to the set to which its rates exceed a threshold by most in all. The
// first joins rest on one pair each, which may have had an uplink to itself.
func refine(sets [][]int, rates [][]float64, threshold float64) [][]int {
	setOf := make([]int, len(rates))
	for i, set := range sets {
		for _, member := range set {
			setOf[member] = i
		}
	}
	const passes = 4
	for _, member := range slices.Repeat(numbers(len(rates)), passes) {
		excess := make([]float64, len(sets))
		for other, rate := range rates[member] {
			if other != member {
				excess[setOf[other]] += rate - threshold
			}
		}
		if most := slices.Max(excess); most > max(excess[setOf[member]], 0) {
			setOf[member] = slices.Index(excess, most)
		}
	}
	sets = make([][]int, len(sets))
	for member, i := range setOf {
		sets[i] = append(sets[i], member)
	}
	return slices.DeleteFunc(sets, func(set []int) bool { return set == nil })
}
