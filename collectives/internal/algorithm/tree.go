package algorithm

import "github.com/gompi/gompi/internal/collectives/schedule"

// A tree is one member's place in a tree over a group. The shapes are in
// binomial.go, binarytree.go and chain.go. This file moves a chunk along any of them.
type tree struct {
	parent int // -1 at the root
	// lo and hi bound the members of the subtree, in a binomial tree.
	lo, hi int
	// children[:count] are the subtrees below this member, the largest first.
	children [32]subtree
	count    int
}

// A subtree has member at its root. In a binomial tree it holds the members [lo, hi).
type subtree struct{ member, lo, hi int32 }

func (t *tree) add(member, lo, hi int) {
	t.children[t.count] = subtree{int32(member), int32(lo), int32(hi)}
	t.count++
}

// reduceUp leaves the reduced chunk at the root of t. A member reduces the chunks of
// its children into its own, the smallest subtree first, and sends the result to its parent.
func (g *group) reduceUp(t tree) {
	for i := t.count - 1; i >= 0; i-- {
		child := int(t.children[i].member)
		g.Recv(g.peer(child), g.temp, g.length)
		g.Wait()
		g.Accumulate(g.buf, g.temp, g.length, child < g.me)
	}
	if t.parent >= 0 {
		g.Send(g.peer(t.parent), g.buf, g.length)
		g.Wait()
	}
}

// bcastDown gives every member the chunk of the root of t. A member receives it from
// its parent, and sends it to all its children at once.
func (g *group) bcastDown(t tree) {
	if t.parent >= 0 {
		g.Recv(g.peer(t.parent), g.buf, g.length)
		g.Wait()
	}
	for _, child := range t.children[:t.count] {
		g.Send(g.peer(int(child.member)), g.buf, g.length)
	}
	g.Wait()
}

// runTrees runs the collective over a tree in each group of each level of the layout. The root of
// a rack's tree stands for the rack in the tree above, so a chunk is reduced or gathered within
// the rack before it crosses the uplink, and crosses it once on the way down. A collective with
// no root goes up and then down.
func (c *chunk) runTrees() {
	levels := 0 // those in which this node is a member
	for ; levels < len(c.layout.Levels); levels++ {
		g, member := c.levelGroup(levels)
		if !member {
			break
		}
		if c.Kind == schedule.Gather {
			g.gatherUp()
		} else if !c.onlyRootSends() {
			g.reduceUp(g.tree())
		}
	}
	if c.Kind == schedule.Gather || c.Kind == schedule.Reduce {
		return
	}
	for level := levels - 1; level >= 0; level-- {
		g, _ := c.levelGroup(level)
		if c.Kind == schedule.Scatter {
			g.scatterDown()
		} else {
			g.bcastDown(g.tree())
		}
	}
}

// tree returns this member's place in the tree of the plan's algorithm.
func (g *group) tree() tree {
	if g.algorithm == Tree {
		return g.rootedBinary()
	}
	return g.binomial()
}
