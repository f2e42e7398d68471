package algorithm

import "github.com/gompi/gompi/internal/collectives/schedule"

// A group is the ranks that exchange messages in one stage: the ranks of this node, the
// leaders of all nodes, or one leader from each item in a group of a level, such as from
// each rack of a row.
type group struct {
	*chunk
	local       bool
	members, me int
	root        int
	// level is that of the items, and first the item that is member 0.
	level, first int
}

func (c *chunk) leaderGroup() group {
	return group{chunk: c, members: c.Nodes, me: c.Node, root: c.layout.Node[c.Root]}
}

func (c *chunk) localGroup() group {
	return group{chunk: c, local: true, members: c.Locals, me: c.Local, root: c.localIndex(c.leader(c.Node, c.channel))}
}

// levelGroup returns the group at a level of the layout that has this node, and whether
// this node represents its item there.
func (c *chunk) levelGroup(level int) (g group, member bool) {
	item, groups := c.itemOf(c.Node, level), c.layout.Levels[level]
	index := groups.GroupOf(item)
	g = group{chunk: c, members: groups.Size(index), me: item - groups[index], root: c.rootMember(level, index), level: level, first: groups[index]}
	return g, c.representative(level, item) == c.Node
}

// itemOf returns the item of a level that holds a node.
func (c *chunk) itemOf(node, level int) int {
	for _, groups := range c.layout.Levels[:level] {
		node = groups.GroupOf(node)
	}
	return node
}

// rootMember returns the member at the root of the tree over a group of a level. It is the one
// that holds the collective's root, if any does.
func (c *chunk) rootMember(level, index int) int {
	groups := c.layout.Levels[level]
	if c.algorithm == Tree && !c.Kind.Rooted() {
		return c.index % 2 % groups.Size(index) // the two trees of binarytree.go
	}
	if item := c.itemOf(c.layout.Node[c.Root], level); groups.GroupOf(item) == index {
		return item - groups[index]
	}
	return 0
}

// representative returns the node that stands for an item of a level: the root of its trees.
func (c *chunk) representative(level, item int) int {
	for level--; level >= 0; level-- {
		item = c.layout.Levels[level][item] + c.rootMember(level, item)
	}
	return item
}

// peer returns the rank of a member.
func (g *group) peer(member int) int {
	if g.local {
		return g.layout.Ranks(g.Node)[member]
	}
	return g.leader(g.representative(g.level, g.first+member), g.channel)
}

// wrap returns the member that is distance places after this one.
func (g *group) wrap(distance int) int { return (g.me + distance + 2*g.members) % g.members }

// part returns the address and size of the parts of the members [lo, hi).
func (g *group) part(lo, hi int) (schedule.Ref, int) {
	if g.local {
		first := g.layout.Starts[g.Node]
		return g.fragments(first+lo, first+hi)
	}
	lo, hi = g.first+lo, g.first+hi
	for level := g.level - 1; level >= 0; level-- {
		lo, hi = g.layout.Levels[level][lo], g.layout.Levels[level][hi]
	}
	if hasBlocks(g.Kind) {
		return g.blocksOf(lo, hi)
	}
	return g.slices(lo, hi, g.Nodes)
}

func (g *group) sendPart(to, lo, hi int) {
	from, n := g.part(lo, hi)
	g.Send(g.peer(to), from, n)
}

func (g *group) recvPart(from, lo, hi int) {
	to, n := g.part(lo, hi)
	g.Recv(g.peer(from), to, n)
}
