package algorithm

import "github.com/gompi/gompi/internal/collectives/schedule"

// A combining tree runs the node's stages of a barrier or a short reduction when the node has
// more ranks than one counter serves well. It follows a [schedule.NodeTree], so most cache
// lines stay among cores that share a cache.
//
// Each inner vertex has a counter, and an operand for each child. A vertex with ranks as
// children also has a release flag, which only those ranks read.
//
//  1. A rank writes its input to its operand of its parent, and increments that counter.
//  2. The last to arrive at a vertex reduces the operands from left to right, into the vertex's
//     operand of its own parent, and arrives there. The others go to step 4.
//  3. The last to arrive at the top has the node's result, and signals every release flag. If
//     there are other nodes it signals the leader instead, which does so after the exchange.
//     A result of up to InlineSize bytes is copied into the cache line of each flag.
//  4. Each rank waits for its parent's release flag, and copies the result out.
//
// Who reduces depends on timing, but the order of the operands does not, so every run gives the
// same bits. Only the leader waits before step 4, and nobody passes the release on. So where
// ranks outnumber cores, none needs a core between its arrival and its release.
//
// Cost, for d levels of arity k and f release flags, with α the time to move a cache line:
// d(kα + (k-1)nγ) on the way up if all arrive at once, then f stores that overlap, and α + nβ.
//
// A Reduce on one node needs no release, and uses the same tree over the outboxes so that ranks
// can run ahead. Each vertex has an owner: the root if it is below the vertex, and otherwise the
// leftmost rank there. A rank reduces the posts of the children of the vertices that it owns,
// posts the outcome to the owner of the next vertex, and goes on. Cost: d(α + (k-1)nγ) + nβ.

// maxByTree is the longest input of a rank that goes up a combining tree however many ranks there are.
const maxByTree = 4 << 10

// initTree makes the plan use the node's tree, if it has a use for it.
func (p *plan) initTree(comm *schedule.Communicator) {
	short := p.Kind == schedule.Barrier || p.Kind.Reduces() && p.method == byLastRank
	switch {
	case p.Locals <= schedule.TreeArity:
	case p.mode == sharedMode && p.method == byRing:
		p.localRing = comm.NodeTree(false)
	case p.mode == oneShotMode && p.Kind == schedule.Reduce:
		p.tree = comm.NodeTree(p.Ordered)
		if p.rank == p.Root {
			p.Scratch = min(p.width, p.Bytes)
		}
	case p.mode == sharedMode && short && p.chunks == 1 && !p.Kind.Rooted():
		p.tree = comm.NodeTree(p.Ordered)
		if p.Nodes == 1 {
			// The ranks check each other in a ring, so each wakes one and is read by one.
			position := p.tree.Vertices[p.Local].Lo
			p.Witness, p.Watcher = p.tree.Order[(position+1)%p.Locals], p.tree.Order[(position+p.Locals-1)%p.Locals]
		}
	}
}

// combine builds the only step of a plan that uses the combining tree.
func (c *chunk) combine() {
	c.load(c.operand(c.Local), 0, c.length, false)
	c.arrive(c.tree.Vertices[c.Local].Parent)
	if c.isLeader() {
		c.WaitSignal(c.slotLatch(schedule.Filled).Flag(), c.signalValue())
		c.exchange()
		c.Wait()
		c.release()
	}
	flag := c.releaseFlag(c.tree.Vertices[c.tree.Vertices[c.Local].Parent].Flag)
	c.WaitSignal(flag, c.signalValue())
	if c.length <= schedule.InlineSize {
		c.buf = inlineResult(flag)
	}
	c.copyOut()
}

// operand returns where the value of a vertex goes. That of the top is the chunk itself. The
// others follow it, and those with the same parent have their cache lines to themselves.
func (c *chunk) operand(vertex int) schedule.Ref {
	v := &c.tree.Vertices[vertex]
	if v.Parent < 0 {
		return c.buf
	}
	first := (1+c.tree.Vertices[v.Parent].ChildrenBefore)*c.stride + (v.Parent-c.Locals)*schedule.LineSize
	return c.buf.At(roundUp(first, schedule.LineSize) + v.Index*c.stride)
}

// arrive increments the counter of an inner vertex, and adds what the last to do so does.
func (c *chunk) arrive(vertex int) {
	v, result := &c.tree.Vertices[vertex], c.operand(vertex)
	last := c.Increment(schedule.TreeLatch(vertex-c.Locals, c.Locals).Counter(), len(v.Children))
	sum := c.operand(v.Children[0])
	for _, child := range v.Children[1:] {
		c.Reduce(result, sum, c.operand(child), c.length)
		sum = result
	}
	switch {
	case v.Parent >= 0:
		c.arrive(v.Parent)
	case c.Nodes == 1:
		c.release()
	default:
		c.Signal(c.slotLatch(schedule.Filled).Flag(), c.signalValue(), c.localIndex(c.leader(c.Node, c.channel)))
	}
	c.EndIfLast(last)
}

func (c *chunk) releaseFlag(i int) int { return schedule.TreeLatch(i, c.Locals).Flag() }

func inlineResult(flag int) schedule.Ref { return schedule.At(schedule.Shared, flag+schedule.FlagSize) }

// release hands the result in the chunk to all ranks of the node.
func (c *chunk) release() {
	if c.length <= schedule.InlineSize {
		for i := range c.tree.Flags {
			c.Copy(inlineResult(c.releaseFlag(i)), c.buf, c.length)
		}
	}
	c.SignalLatches(schedule.TreeLatch(0, c.Locals), c.tree.Flags, c.signalValue())
}

// owner returns the rank that reduces at a vertex in a Reduce.
func (p *plan) owner(vertex int) int {
	v, root := &p.tree.Vertices[vertex], p.tree.Vertices[p.Root].Lo
	if v.Lo <= root && root < v.Hi {
		return p.Root
	}
	return p.tree.Order[v.Lo]
}

// reduceByOwners builds a round of a Reduce of n bytes over the outboxes.
func (p *plan) reduceByOwners(b *schedule.Builder, out, in schedule.Ref, n int) {
	b.Round(n, p.rank != p.Root)
	if p.rank != p.Root {
		out = p.postOf(p.rank)
	}
	own, v := in, &p.tree.Vertices[p.rank]
	for v.Parent >= 0 && p.owner(v.Parent) == p.rank {
		parent := &p.tree.Vertices[v.Parent]
		p.reduceChildren(b, out, own, parent.Children, v.Index, n)
		own, v = out, parent
	}
	if p.rank == p.Root {
		return
	}
	if own == in {
		b.Copy(out, in, n)
	}
	b.Post(out, p.owner(v.Parent))
}

// reduceChildren reduces the values of a vertex's children into out, from left to right. That
// of the child with the given index is own, which may be out, and the others are posts.
func (p *plan) reduceChildren(b *schedule.Builder, out, own schedule.Ref, children []int, index, n int) {
	var sum schedule.Ref
	for i, child := range children {
		operand := own
		if i != index {
			operand = p.postOf(p.owner(child))
			b.WaitPost(operand)
		}
		switch {
		case i == 0:
			sum = operand
		case i < index:
			b.Reduce(schedule.At(schedule.Scratch, 0), sum, operand, n)
			sum = schedule.At(schedule.Scratch, 0)
		default:
			b.Reduce(out, sum, operand, n)
			sum = out
		}
	}
}
