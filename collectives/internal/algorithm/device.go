package algorithm

import (
	"slices"

	"github.com/gompi/gompi/internal/collectives/schedule"
)

// This file holds the mapped plans within one node, whose buffers are in device memory. The
// device leaders, one rank for each device, have mapped the buffers of the whole node and move
// all the data. The other ranks only wait, unless their buffers bounce (see schedule.Mapping).
//
// In a reduction or a Bcast, each of the d leaders takes 1/d of the message, reads that from the
// inputs of all ranks, and writes it to the outputs of all: a reduction over q ranks costs each
// leader n(q-1)/d γ. In the other kinds, each leader copies the blocks that go to its device.
//
// Without bounces the whole call is one pass. Otherwise each pass moves what the bounce buffers hold:
//
//  1. The ranks copy their inputs to their bounce buffers, and meet.
//  2. The leaders move the data, and all meet, so that no rank returns while its buffers are in use.
//  3. The ranks copy their outputs from their bounce buffers.
//
// Where blocks go from rank to rank, this is also the part within each node of a call that spans
// nodes. The other calls that span nodes are in device_pipeline.go.

// place returns an address in the mapped buffers that local stands for. See schedule.Place.
func place(local, off int) schedule.Ref {
	return schedule.Ref{Space: schedule.Mapped, Block: int32(local), Off: off}
}

// OnDevices implements schedule.Plan.
func (p *plan) OnDevices(o *schedule.Operation, comm *schedule.Communicator) schedule.MappedPlan {
	if p.onDevices == nil {
		p.onDevices = new([2]plan)
	}
	v, rest := &p.onDevices[0], &p.onDevices[1]
	offsets := v.offsets
	*v = *p
	v.operation, v.offsets, v.onDevices = o, offsets, nil
	scan, l := p.Kind == schedule.Scan || p.Kind == schedule.Exscan, comm.Layout
	switch {
	case l.Nodes() == 1:
		v.initWithinNode(l, !p.Kind.Reduces() && p.Kind != schedule.Bcast)
	case p.algorithm == Pairwise || p.algorithm == Aggregated || p.algorithm == Linear && l.Node[p.Root] == l.Node[p.rank]:
		*rest = *v
		rest.delivered, v.rest = l, rest
		v.initWithinNode(l, true)
	case p.mode != directMode && !scan && (p.Kind.Reduces() || p.Kind == schedule.Bcast || p.Kind == schedule.Allgather || p.Kind == schedule.Allgatherv):
		v.initDevicePipeline()
	default:
		return nil
	}
	v.UsesSegment, v.UsesRegion, v.EarlyExit, v.NonTemporal, v.Witness = true, true, false, false, -1
	v.tree, v.inOutput = nil, false
	return v
}

// bounceLimit returns the most bytes of a pass.
func (p *plan) bounceLimit() int {
	if p.chunkLimit < schedule.RegionDataSize {
		return 3 * p.chunkLimit // a test wants many passes
	}
	return schedule.MaxBounce
}

func (p *plan) initWithinNode(l *schedule.Layout, byBlocks bool) {
	p.mode, p.layout, p.channels, p.Sequences, p.Scratch = mappedMode, l, 1, 1, 0
	p.Node, p.Nodes = l.Node[p.rank], 1
	p.Local, p.Locals = p.localIndex(p.rank), len(l.Ranks(p.Node))
	switch {
	case p.Kind == schedule.Neighbor:
		p.Window = max(p.bounceLimit()/schedule.MaxBlocks, 1)
	case byBlocks:
		p.Window = max(p.bounceLimit()/p.Locals/schedule.LineSize, 1) * schedule.LineSize
	case p.Bytes > p.bounceLimit() && p.Kind.Irregular():
		p.BounceSize = p.sizeChunks(p.bounceLimit() / 2) // since each fragment is rounded up
	default:
		p.BounceSize = p.sizeChunks(p.bounceLimit())
	}
}

// Assign implements schedule.MappedPlan.
func (p *plan) Assign(node *schedule.MappedNode) {
	p.devices = node
	switch {
	case p.mode == devicePipelineMode:
	case p.Window > 0:
		p.chunks = node.Passes
	case !node.AnyBounces:
		p.sizeChunks(p.Bytes)
	}
	p.MaxSignal = p.chunks
}

// Rest implements schedule.MappedPlan.
func (p *plan) Rest() schedule.Plan {
	if p.rest == nil {
		return nil
	}
	return p.rest
}

// isDelivered reports whether the blocks to and from a rank have been moved by a mapped plan.
func (p *plan) isDelivered(rank int) bool {
	return p.delivered != nil && p.delivered.Node[rank] == p.delivered.Node[p.rank]
}

// passWithinNode builds one pass in mappedMode.
func (p *plan) passWithinNode(b *schedule.Builder, pass int) {
	var c chunk
	byBlocks := p.Window > 0
	if !byBlocks {
		c = p.chunk(b, pass)
	}
	bounce := func(side schedule.Space) {
		if byBlocks {
			b.BounceBlocks(side, pass)
		} else {
			c.bounce(side, 0)
		}
	}
	meet := func(latch schedule.Latch) {
		b.CountDown(latch, p.Locals, pass+1)
		b.WaitSignal(latch.Flag(), pass+1)
	}
	if p.devices.Bounces[schedule.Input] {
		bounce(schedule.Input)
		b.WaitDevice()
	}
	if p.devices.AnyBounces {
		meet(schedule.Packed)
	}
	if i := slices.Index(p.devices.Leaders, p.Local); i >= 0 {
		if byBlocks {
			b.MoveBlocks(pass)
		} else {
			c.moveWithinNode(i)
		}
		b.WaitDevice()
	}
	meet(schedule.Finished)
	if p.devices.Bounces[schedule.Output] {
		bounce(schedule.Output)
		b.WaitDevice()
	}
}

// bounce copies this rank's input for the chunk to an offset of its bounce buffer, or its
// output from there. The chunk has the same layout there as in a slot.
func (c chunk) bounce(side schedule.Space, at int) {
	c.buf = schedule.At(schedule.Bounce, at)
	switch {
	case side == schedule.Output:
		c.copyOut()
	case c.Kind.Reduces():
		c.load(c.buf, 0, c.length, false)
	default:
		c.copyIn()
	}
}

// moveWithinNode queues the moves of device leader i, in a reduction or a Bcast.
func (c *chunk) moveWithinNode(i int) {
	leaders := len(c.devices.Leaders)
	lo, hi := c.slice(i, leaders), c.slice(i+1, leaders)
	switch c.Kind {
	case schedule.Scan, schedule.Exscan:
		// Downward, so that no result overwrites an input that another needs.
		for rank := c.size - 1; rank >= 0; rank-- {
			operands := rank
			if c.Kind == schedule.Scan {
				operands++
			}
			c.Move(place(rank, c.off+lo), place(schedule.RanksBelow(operands), c.off+lo), hi-lo, lo)
		}
	case schedule.ReduceScatter, schedule.ReduceScatterBlock:
		for rank := i; rank < c.size; rank += leaders {
			off, n := c.fragment(c.index, rank)
			c.Move(place(rank, off), place(schedule.AllRanks, c.inputOffset(c.blockOf(schedule.Input, rank).At(off))), n, c.start(rank))
		}
	default:
		c.Move(place(schedule.AllRanks, c.off+lo), place(schedule.AllRanks, c.off+lo), hi-lo, lo)
	}
}

// inputOffset turns an address in a block of a ReduceScatter into an offset in its buffer.
func (p *plan) inputOffset(r schedule.Ref) int {
	if r.Block == schedule.WholeBuffer {
		return r.Off
	}
	return p.operation.BlockStart(schedule.Input, int(r.Block)) + r.Off
}
