package algorithm

import "github.com/gompi/gompi/internal/collectives/schedule"

// The ring algorithms move the fewest bytes possible, at the price of many rounds,
// so they suit long messages. The members form a ring in which member i sends only
// to i+1 and receives only from i-1. All indexes are mod p. The chunk is divided
// into p parts, and part i belongs to member i.
//
// An allreduce is ringReduceScatter followed by ringAllgather:
//
//	2(p-1)α + 2n(p-1)/p β + n(p-1)/p γ
//
// While one chunk is being reduced, those on the other channels are in transit.
// With a root, the algorithm named ring is the chain in chain.go.
//
// Rings nest, as schedule.Rings describes. After the reduce-scatter within a rack, each
// node holds the rack's sum of its own stripe. It then forms a ring with the nodes that
// hold the same stripe in the other racks, and so on upward. The allgather goes down again.
// A node sends as many bytes as in one ring, but a rack of r sends only 2n(r-1)/r through its
// uplink, and the rounds are the sum of the rings' lengths instead of their product.
//
// Source: Gloo, gloo/allreduce.cc, for a single ring. It calls a part a chunk.

// ringReduceScatter leaves each node with its cells, reduced over all nodes.
//
// In step s = 1, ..., p-1, member i sends part i-s, and receives part i-s-1, which it
// reduces into its own copy. So part i starts at member i+1 and gains one operand at
// each hop until it reaches member i. The order of the operands differs from part to
// part, so the operation must commute.
//
// Cost of each level: (p-1)α + n(p-1)/p (β + γ), where n is the range that it cuts.
func (c *chunk) ringReduceScatter() {
	for level := range c.rings.Levels {
		r := c.ringAt(level)
		for step := 1; step < r.members; step++ {
			for i := range r.duties {
				stripe := r.duty(i)
				in, n := r.part(stripe, -step-1)
				c.Recv(r.peer(stripe, -1), c.temp.At(in.Off-c.buf.Off), n)
				out, n := r.part(stripe, -step)
				c.Send(r.peer(stripe, 1), out, n)
			}
			c.Wait()
			for i := range r.duties {
				sum, n := r.part(r.duty(i), -step-1)
				c.Accumulate(sum, c.temp.At(sum.Off-c.buf.Off), n, true)
			}
		}
	}
}

// ringAllgather gives the cells of each node to all nodes.
//
// In step s = 0, ..., p-2, member i sends part i-s and receives part i-s-1, which it
// forwards in the next step. The root of a Bcast receives nothing: it has all the
// parts, and its buffer may only be read.
//
// Cost of each level: (p-1)α + n(p-1)/p β.
func (c *chunk) ringAllgather() {
	hasAll := func(rank int) bool { return c.Kind == schedule.Bcast && rank == c.Root }
	for level := len(c.rings.Levels) - 1; level >= 0; level-- {
		r := c.ringAt(level)
		for step := range r.members - 1 {
			for i := range r.duties {
				stripe := r.duty(i)
				if !hasAll(c.rank) {
					in, n := r.part(stripe, -step-1)
					c.Recv(r.peer(stripe, -1), in, n)
				}
				next := r.peer(stripe, 1)
				if step == 0 && c.sendsInput() {
					_, own, n := c.own(schedule.Input)
					c.Send(next, own, n)
					c.Copy(c.blockOf(schedule.Output, c.rank).At(own.Off), own, n)
				} else if !hasAll(next) {
					out, n := r.part(stripe, -step)
					c.Send(next, out, n)
				}
			}
			c.Wait()
		}
	}
}

// A ring is this node's place in the rings of one level. It is in one for each stripe of the
// level before that it owns. Those are its duties: one, unless groups differ in size.
type ring struct {
	*chunk
	level, group int
	members, me  int
	duties       int
	// cells is the number of cells in one of the level's stripes.
	cells int
}

func (c *chunk) ringAt(level int) ring {
	r := ring{chunk: c, level: level, duties: 1, cells: c.rings.Cells}
	item := c.rings.Item(c.Node)
	for l, groups := range c.rings.Levels[:level+1] {
		r.group, r.cells = groups.GroupOf(item), r.cells/c.rings.Stripes[l]
		r.members, r.me, item = groups.Size(r.group), item-groups[r.group], r.group
		if l < level {
			r.duties *= c.rings.FirstStripe(l, r.group, r.me+1) - c.rings.FirstStripe(l, r.group, r.me)
		}
	}
	return r
}

// duty returns the i-th stripe of the level before that this node owns, numbered across the
// chunk. They ascend, so two nodes list their common ones in the same order.
func (r *ring) duty(i int) (stripe int) {
	item, rest := r.rings.Item(r.Node), r.duties
	for l, groups := range r.rings.Levels[:r.level] {
		group := groups.GroupOf(item)
		first := r.rings.FirstStripe(l, group, item-groups[group])
		rest /= r.rings.FirstStripe(l, group, item-groups[group]+1) - first
		stripe, i, item = stripe*r.rings.Stripes[l]+first+i/rest, i%rest, group
	}
	return stripe
}

// wrap returns the member that is distance places after this one.
func (r *ring) wrap(distance int) int { return (r.me + distance + 2*r.members) % r.members }

// peer returns the rank that is distance places after this one, in the ring of a duty.
func (r *ring) peer(stripe, distance int) int {
	item := r.rings.Levels[r.level][r.group] + r.wrap(distance)
	return r.leader(r.rings.Owner(r.level, item, stripe), r.channel)
}

// part returns the address and size of the part of the member that is distance places after
// this one, in the ring of a duty.
func (r *ring) part(stripe, distance int) (schedule.Ref, int) {
	member, first := r.wrap(distance), stripe*r.rings.Stripes[r.level]
	lo := (first + r.rings.FirstStripe(r.level, r.group, member)) * r.cells
	hi := (first + r.rings.FirstStripe(r.level, r.group, member+1)) * r.cells
	if hasBlocks(r.Kind) {
		return r.blocksOf(r.rings.NodesBefore(lo), r.rings.NodesBefore(hi))
	}
	return r.slices(lo, hi, r.rings.Cells)
}
