package schedule

import "slices"

// Rings arranges the nodes of a layout in nested rings: one for the items of each group of each
// level. It says which node is responsible for which portion of a chunk, and never changes.
//
// A level cuts its range of the chunk into as many stripes as its largest group has items, and
// the items of each group share those out in order. So the groups of a level agree on the stripes
// however they differ in size, and an item of a smaller group may own several. The first level
// cuts the whole chunk, and each further level cuts every stripe of the level before. A stripe
// of the last level is a cell, and has one owner among all nodes.
type Rings struct {
	// Layout has the nodes in the order of their cells, so that the blocks of the owners of
	// consecutive cells are contiguous in a chunk.
	Layout *Layout
	Levels []Level
	// Stripes[l] is the number of stripes into which level l cuts a range, and Cells their product.
	Stripes []int
	Cells   int
	// node maps an item of the first level to its node in Layout, and item is the inverse.
	node, item []int
	// firstCell is by node in Layout, and ascends.
	firstCell []int
}

// maxRing is the most members of a nested ring. A chunk is bounded, so in a longer ring each
// round would move too few bytes to be worth its latency.
const maxRing = 32

// RacksSuitRings reports whether nested rings follow the levels with these degrees. If racks are
// very uneven, the cells outnumber the nodes by far and become tiny. The rings then only follow
// the order of the nodes.
func RacksSuitRings(degrees []int, nodes int) bool {
	const maxCellsPerNode = 8
	cells := 1
	for _, degree := range degrees {
		cells = min(cells*degree, maxCellsPerNode*nodes+1)
	}
	return cells <= maxCellsPerNode*nodes
}

// RingDegree returns the most members that the first nested ring within a group of n items has.
func RingDegree(n int) int { return ceilDiv(n, ceilDiv(n, maxRing)) }

// OneRing returns the arrangement of all nodes in a single ring, in their order.
func (l *Layout) OneRing() *Rings {
	if l.oneRing == nil {
		l.oneRing = newRings(l, []Level{{0, l.Nodes()}})
	}
	return l.oneRing
}

// NestedRings returns the arrangement with a ring for each group of the layout's levels.
// A group that is too large for one is divided into runs of consecutive items.
func (l *Layout) NestedRings() *Rings {
	if l.nestedRings != nil {
		return l.nestedRings
	}
	var degrees []int
	for _, level := range l.Levels {
		degrees = append(degrees, level.Degree())
	}
	given := l.Levels
	if !RacksSuitRings(degrees, l.Nodes()) {
		given = []Level{{0, l.Nodes()}}
	}
	var levels []Level
	for _, level := range given {
		for level.Degree() > maxRing {
			var runs Level
			runs, level = level.split(RingDegree(level.Degree()))
			levels = append(levels, runs)
		}
		levels = append(levels, level)
	}
	l.nestedRings = newRings(l, levels)
	return l.nestedRings
}

// split divides each group evenly into runs of at most degree items. It returns the level of
// the runs, and the one that joins them into the former groups.
func (l Level) split(degree int) (runs, joined Level) {
	for group := range l.Groups() {
		joined = append(joined, len(runs))
		count := ceilDiv(l.Size(group), degree)
		for i := range count {
			runs = append(runs, l[group]+i*l.Size(group)/count)
		}
	}
	return append(runs, l[l.Groups()]), append(joined, len(runs))
}

func newRings(l *Layout, levels []Level) *Rings {
	r := &Rings{Layout: l, Levels: levels, Cells: 1, node: make([]int, l.Nodes()), item: identity(l.Nodes())}
	cells := make([]int, l.Nodes()) // the first of each item
	items := identity(l.Nodes())    // each node's item of the current level
	for _, level := range levels {
		stripes := level.Degree()
		r.Stripes, r.Cells = append(r.Stripes, stripes), r.Cells*stripes
		for i, item := range items {
			group := level.GroupOf(item)
			cells[i], items[i] = cells[i]*stripes+(item-level[group])*stripes/level.Size(group), group
		}
	}
	if !slices.IsSorted(cells) {
		slices.SortFunc(r.item, func(a, b int) int { return cells[a] - cells[b] })
		r.Layout = l.renumbered(r.item)
	}
	for node, item := range r.item {
		r.node[item], r.firstCell = node, append(r.firstCell, cells[item])
	}
	return r
}

// Item returns a node's item in the first level.
func (r *Rings) Item(node int) int { return r.item[node] }

// FirstStripe returns the first stripe that a member of a group owns. Members count from 0,
// and the one after the last gives the number of stripes.
func (r *Rings) FirstStripe(level, group, member int) int {
	return member * r.Stripes[level] / r.Levels[level].Size(group)
}

// Owner returns the node within an item of a level that owns a stripe of the level before. That
// stripe is numbered across the whole chunk. An item of the first level is a node itself.
func (r *Rings) Owner(level, item, stripe int) int {
	for level--; level >= 0; level-- {
		l, stripes := r.Levels[level], r.Stripes[level]
		member := ((stripe%stripes+1)*l.Size(item) - 1) / stripes // the inverse of FirstStripe
		item, stripe = l[item]+member, stripe/stripes
	}
	return r.node[item]
}

// NodesBefore returns the number of nodes whose first cell is before the given one. In a
// collective with blocks, a node's blocks fill its first cell, and its other cells are empty.
func (r *Rings) NodesBefore(cell int) int {
	nodes, _ := slices.BinarySearch(r.firstCell, cell)
	return nodes
}
