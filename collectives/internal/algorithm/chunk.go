package algorithm

import (
	"sort"

	"github.com/gompi/gompi/internal/collectives/schedule"
)

// A chunk builds the steps for one chunk of a message.
//
// If the collective has blocks, the chunk holds a fragment of every rank's block.
// They are ordered node by node, so that each node's part is contiguous.
type chunk struct {
	*plan
	*schedule.Builder
	index, channel int
	// off is where the chunk starts in the message, if the collective has no blocks.
	off, length int
	// buf holds the chunk. In a reduction, temp is scratch of the same size that
	// receives the other operand.
	buf, temp schedule.Ref
}

// chunk locates the chunk with the given index. Its ops go to b.
func (p *plan) chunk(b *schedule.Builder, index int) chunk {
	c := chunk{plan: p, Builder: b, index: index, channel: index % p.channels}
	switch {
	case p.Kind.Irregular():
		p.offsets = append(p.offsets[:0], 0)
		for _, rank := range p.layout.Order {
			_, n := p.fragment(index, rank)
			c.length += n
			p.offsets = append(p.offsets, c.length)
		}
	case hasBlocks(p.Kind):
		_, n := p.fragment(index, 0)
		c.length = n * p.size
	default:
		c.off = index * p.width
		c.length = min(p.width, p.Bytes-c.off)
	}
	if p.mode >= sharedMode {
		c.buf = schedule.At(schedule.Shared, schedule.DataOffset(p.Locals)+c.channel*p.slotSize)
		c.temp = schedule.At(schedule.Scratch, c.channel*p.tempSize)
		return c
	}
	c.buf = schedule.At(schedule.Scratch, c.channel*(p.slotSize+p.tempSize))
	c.temp = c.buf.At(p.slotSize)
	if p.inOutput {
		c.buf = schedule.At(schedule.Output, c.off)
	}
	return c
}

// start returns the offset in the chunk of a rank's fragment, given the rank's
// position in the layout.
func (c *chunk) start(position int) int {
	if c.Kind.Irregular() {
		return c.offsets[position]
	}
	return c.length / c.size * position
}

// slice returns where the i-th of parts nearly equal slices starts.
func (c *chunk) slice(i, parts int) int {
	if i == parts {
		return c.length
	}
	elements := c.length / c.Unit
	at := elements * i / parts
	if elements/parts >= 4*schedule.LineSize {
		at -= at % schedule.LineSize
	}
	return at * c.Unit
}

// slices returns the address and size of the slices [lo, hi), of parts in all.
func (c *chunk) slices(lo, hi, parts int) (schedule.Ref, int) {
	lo, hi = c.slice(lo, parts), c.slice(hi, parts)
	return c.buf.At(lo), hi - lo
}

// fragments returns the address and size of the fragments of the ranks at the positions [lo, hi).
// A chunk that is built in the output has no two of them side by side, so there hi is lo+1.
func (c *chunk) fragments(lo, hi int) (schedule.Ref, int) {
	if c.inOutput {
		rank := c.layout.Order[lo]
		off, n := c.fragment(c.index, rank)
		return c.blockOf(schedule.Output, rank).At(off), n
	}
	return c.buf.At(c.start(lo)), c.start(hi) - c.start(lo)
}

// blocksOf returns the fragments of the ranks of the nodes [lo, hi).
func (c *chunk) blocksOf(lo, hi int) (schedule.Ref, int) {
	return c.fragments(c.layout.Starts[lo], c.layout.Starts[hi])
}

// load copies the rank's input for the bytes [lo, hi) of a reduction's chunk to the
// same bytes of to. If add is set it reduces the input into them instead, as the
// upper operand.
func (c *chunk) load(to schedule.Ref, lo, hi int, add bool) {
	c.eachInput(lo, hi, func(at int, from schedule.Ref, n int) {
		if add {
			c.Reduce(to.At(at), to.At(at), from, n)
		} else {
			c.Copy(to.At(at), from, n)
		}
	})
}

// eachInput visits the contiguous ranges of the input that make up the bytes
// [lo, hi) of a reduction's chunk.
func (c *chunk) eachInput(lo, hi int, visit func(at int, from schedule.Ref, n int)) {
	if !hasBlocks(c.Kind) || c.chunks == 1 && c.layout.Consecutive() && !c.Kind.Irregular() {
		visit(lo, schedule.At(schedule.Input, c.off+lo), hi-lo)
		return
	}
	position := sort.Search(c.size, func(i int) bool { return c.start(i+1) > lo })
	for ; lo < hi; position++ {
		rank, end := c.layout.Order[position], min(c.start(position+1), hi)
		off, _ := c.fragment(c.index, rank)
		visit(lo, c.blockOf(schedule.Input, rank).At(off+lo-c.start(position)), end-lo)
		lo = end
	}
}

// own returns where this rank's fragment is in the chunk, where it is in the user's
// buffer s, which holds only this rank's block, and its size.
func (c *chunk) own(s schedule.Space) (inChunk, inBuffer schedule.Ref, n int) {
	off, n := c.fragment(c.index, c.rank)
	return c.buf.At(c.start(c.layout.Position[c.rank])), schedule.At(s, off), n
}

// copyIn copies this rank's input into the chunk, in a collective that does not reduce.
func (c *chunk) copyIn() {
	switch c.Kind {
	case schedule.Bcast:
		if c.rank == c.Root && !c.inOutput {
			c.Copy(c.buf, schedule.At(schedule.Input, c.off), c.length)
		}
	case schedule.Scatter:
		if c.rank == c.Root {
			for position, rank := range c.layout.Order {
				off, n := c.fragment(c.index, rank)
				c.Copy(c.buf.At(c.start(position)), c.blockOf(schedule.Input, rank).At(off), n)
			}
		}
	case schedule.Gather, schedule.Allgather, schedule.Allgatherv:
		to, from, n := c.own(schedule.Input)
		if c.inOutput {
			to = c.blockOf(schedule.Output, c.rank).At(from.Off)
			if c.InPlace || c.sendsInput() {
				return
			}
		}
		c.Copy(to, from, n)
	case schedule.Alltoall:
		c.packTables()
	}
}

// sendsInput reports whether an allgather sends this rank's block from the input, and copies it
// to the output meanwhile.
func (c *chunk) sendsInput() bool {
	return c.inOutput && hasBlocks(c.Kind) && !c.InPlace && c.Nodes > 1
}

// hasResult reports whether this rank has a result.
func (c *chunk) hasResult() bool {
	switch c.Kind {
	case schedule.Reduce, schedule.Gather:
		return c.rank == c.Root
	case schedule.Bcast:
		return c.rank != c.Root
	case schedule.Scatter:
		return !c.InPlace
	}
	return true
}

// copyOut copies this rank's result out of the chunk.
func (c *chunk) copyOut() {
	if !c.hasResult() || c.inOutput {
		return
	}
	switch c.Kind {
	case schedule.Bcast, schedule.Reduce, schedule.Allreduce, schedule.Scan, schedule.Exscan:
		c.Copy(schedule.At(schedule.Output, c.off), c.buf, c.length)
	case schedule.Scatter, schedule.ReduceScatter, schedule.ReduceScatterBlock:
		from, to, n := c.own(schedule.Output)
		c.Copy(to, from, n)
	case schedule.Gather, schedule.Allgather, schedule.Allgatherv:
		for position, rank := range c.layout.Order {
			if off, n := c.fragment(c.index, rank); rank != c.rank || !c.InPlace {
				c.Copy(c.blockOf(schedule.Output, rank).At(off), c.buf.At(c.start(position)), n)
			}
		}
	case schedule.Alltoall:
		c.unpackTables()
	}
}
