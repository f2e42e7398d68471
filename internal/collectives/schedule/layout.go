package schedule

// Layout says which ranks of a communicator share a node. It never changes.
type Layout struct {
	// Order lists the ranks node by node; a rank's index there is its position.
	Order []int
	// Starts[i] is the position of node i's first rank, and ends with the size.
	Starts []int
	// Node and Position are indexed by rank.
	Node, Position []int
	// Levels groups the nodes into racks, those into larger groups, and so on.
	Levels      []Level
	maxPerNode  int
	consecutive bool

	oneRing, nestedRings *Rings // made when first needed
}

// NewLayout groups ranks by their node, which may be any number. Nodes are
// renumbered in the order of their first ranks.
func NewLayout(size int, nodeOf func(rank int) int) *Layout {
	l := &Layout{Order: make([]int, size), Node: make([]int, size), Position: make([]int, size), consecutive: true}
	number := make(map[int]int)
	var counts []int
	for rank := range size {
		id := nodeOf(rank)
		node, known := number[id]
		if !known {
			node = len(counts)
			number[id] = node
			counts = append(counts, 0)
		}
		l.Node[rank], l.Position[rank] = node, counts[node]
		counts[node]++
		l.maxPerNode = max(l.maxPerNode, counts[node])
		l.consecutive = l.consecutive && node == len(counts)-1
	}
	l.Starts, l.Levels = make([]int, len(counts)+1), []Level{{0, len(counts)}}
	for node, count := range counts {
		l.Starts[node+1] = l.Starts[node] + count
	}
	for rank, node := range l.Node {
		l.Position[rank] += l.Starts[node]
		l.Order[l.Position[rank]] = rank
	}
	return l
}

// flatLayout puts each rank on a node of its own.
func flatLayout(size int) *Layout {
	ranks := identity(size + 1)
	return &Layout{Order: ranks[:size], Starts: ranks, Node: ranks[:size], Position: ranks[:size], Levels: []Level{{0, size}}, maxPerNode: 1, consecutive: true}
}

// Size returns the number of ranks.
func (l *Layout) Size() int { return len(l.Order) }

// Nodes returns the number of nodes.
func (l *Layout) Nodes() int { return len(l.Starts) - 1 }

// MaxPerNode returns the most ranks that one node has.
func (l *Layout) MaxPerNode() int { return l.maxPerNode }

// Consecutive reports whether the nodes hold consecutive ranks, in order.
func (l *Layout) Consecutive() bool { return l.consecutive }

// Ranks returns the ranks of a node, in order.
func (l *Layout) Ranks(node int) []int { return l.Order[l.Starts[node]:l.Starts[node+1]] }
