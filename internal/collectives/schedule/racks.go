package schedule

import (
	"cmp"
	"slices"
	"strings"
)

// A Level divides a row of items into groups of consecutive ones. Group g has the items
// [l[g], l[g+1]). The items of the first level are nodes, and those of each further level
// are the groups of the level before. The last level of a hierarchy has one group.
type Level []int

// Groups returns the number of groups.
func (l Level) Groups() int { return len(l) - 1 }

// GroupOf returns the group that has an item.
func (l Level) GroupOf(item int) int {
	next, _ := slices.BinarySearch(l, item+1)
	return next - 1
}

// Size returns the number of items in a group.
func (l Level) Size(group int) int { return l[group+1] - l[group] }

// Degree returns the most items that a group has.
func (l Level) Degree() (most int) {
	for group := range l.Groups() {
		most = max(most, l.Size(group))
	}
	return most
}

// InRacks returns the layout whose nodes are ordered and grouped by their racks. RackOf gives a
// rank's rack as a path from the largest group down, such as "row2/rack3". Groups keep the order
// of their first ranks. It returns l if all nodes are in one rack.
func (l *Layout) InRacks(rackOf func(rank int) string) *Layout {
	paths, depth := make([][]string, l.Nodes()), 0
	for node := range paths {
		paths[node] = strings.Split(rackOf(l.Ranks(node)[0]), "/")
		depth = max(depth, len(paths[node]))
	}
	// firsts[node][d] is the first node that shares the first d+1 names of node's path. A path
	// that is shorter than others counts as if its last name were repeated.
	type branch struct {
		depth, parent int
		name          string
	}
	firsts, known := make([][]int, len(paths)), map[branch]int{}
	for node, path := range paths {
		parent := 0
		for d := range depth {
			b := branch{d, parent, path[min(d, len(path)-1)]}
			if _, seen := known[b]; !seen {
				known[b] = node
			}
			parent = known[b]
			firsts[node] = append(firsts[node], parent)
		}
	}
	if len(known) == depth {
		return l
	}
	order := identity(len(paths))
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(slices.Compare(firsts[a], firsts[b]), a-b) })
	racked := l.renumbered(order)
	racked.Levels = nil
	for d, items := depth-1, order; len(items) > 1; d-- {
		var level Level
		var groups []int // by their first nodes
		for i, node := range items {
			if i == 0 || d >= 0 && firsts[node][d] != firsts[items[i-1]][d] {
				level, groups = append(level, i), append(groups, node)
			}
		}
		racked.Levels, items = append(racked.Levels, append(level, len(items))), groups
	}
	return racked
}

// renumbered returns the layout whose node i is l's node order[i], with all in one group.
func (l *Layout) renumbered(order []int) *Layout {
	n := &Layout{Starts: []int{0}, Node: make([]int, l.Size()), Position: make([]int, l.Size()), Levels: []Level{{0, len(order)}}, maxPerNode: l.maxPerNode}
	for node, former := range order {
		for _, rank := range l.Ranks(former) {
			n.Node[rank], n.Position[rank] = node, len(n.Order)
			n.Order = append(n.Order, rank)
		}
		n.Starts = append(n.Starts, len(n.Order))
	}
	n.consecutive = slices.IsSorted(n.Order)
	return n
}

func identity(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}
