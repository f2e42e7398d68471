package schedule

import (
	"slices"

	"github.com/gompi/gompi/internal/base/datatype"
)

// mayBeOnDevice reports whether the first buffer that has data is on a device. A rank that has no
// data in a v form cannot tell, and must not keep the others from mapping.
func (o *Operation) mayBeOnDevice() bool {
	for i := range o.sides {
		s := &o.sides[i]
		if s.whole.Size() > 0 {
			return s.whole.Memory != datatype.Host
		}
		for j := range s.blocks {
			if s.blocks[j].Size() > 0 {
				return s.blocks[j].Memory != datatype.Host
			}
		}
	}
	return o.key.Kind != Barrier
}

// describe fills x.call for x.mapped.
func (x *executor) describe(o *Operation) {
	c, summary := &x.call, x.mapped.Summary()
	*c = DeviceCall{Kernel: o.kernel, Blocks: [2][]Block{c.Blocks[Input][:0], c.Blocks[Output][:0]}, BounceSize: summary.BounceSize, Window: summary.Window}
	kind, isRoot := o.key.Kind, x.comm.Rank == o.key.Root
	if summary.Window > 0 {
		x.listBlocks(o)
		c.MustBounce[Input] = o.key.InPlace && (kind == Alltoall || kind == Alltoallv)
		return
	}
	if kind != Bcast || isRoot {
		c.Whole[Input] = o.sides[Input].joined()
	}
	if getsNothing := kind == Bcast && isRoot || kind == Exscan && x.comm.Rank == 0; !getsNothing {
		c.Whole[Output] = o.sides[Output].joined()
	}
	if kind == Allgatherv {
		// Only this rank knows its displacements, so the buffer just says where the side is.
		blocks := o.sides[Output].blocks
		c.Whole[Output], c.MustBounce[Output] = blocks[slices.IndexFunc(blocks, func(b datatype.Buffer) bool { return b.Size() > 0 })], true
	}
}

// joined returns a side as one buffer, as if its blocks were packed.
func (s *side) joined() datatype.Buffer {
	all := s.whole
	for _, block := range s.blocks {
		if all.Count == 0 {
			all = block
		} else {
			all.Count += block.Count
		}
	}
	return all
}

// listBlocks lists the blocks that this rank exchanges within its node.
func (x *executor) listBlocks(o *Operation) {
	l, me := x.comm.Layout, x.comm.Rank
	add := func(s Space, peer int, b datatype.Buffer) {
		if peer >= 0 && l.Node[peer] == l.Node[me] && (peer != me || !o.key.InPlace) {
			x.call.Blocks[s] = append(x.call.Blocks[s], Block{l.Position[peer] - l.Starts[l.Node[me]], b})
		}
	}
	in, out := &o.sides[Input], &o.sides[Output]
	kind, root := o.key.Kind, o.key.Root
	switch kind {
	case Neighbor:
		n := o.neighborhood
		for i, dest := range n.Dests {
			add(Input, dest, in.blocks[i])
		}
		for i := range n.Sources {
			add(Output, n.Sources[n.Matching(i)], out.blocks[n.Matching(i)])
		}
		return
	case Gather, Gatherv:
		add(Input, root, in.whole)
	case Scatter, Scatterv:
		add(Output, root, out.whole)
	}
	if kind.Rooted() && me != root {
		return
	}
	for _, peer := range x.comm.node() {
		switch kind {
		case Allgather, Allgatherv:
			add(Input, peer, in.whole)
		case Scatter, Scatterv, Alltoall, Alltoallv:
			add(Input, peer, in.block(peer, l.Size()))
		}
		if kind != Scatter && kind != Scatterv {
			add(Output, peer, out.block(peer, l.Size()))
		}
	}
}

// block returns a rank's block of a side that has one for each of size ranks.
func (s *side) block(rank, size int) datatype.Buffer {
	if len(s.blocks) > 0 {
		return s.blocks[rank]
	}
	count := s.whole.Count / size
	return s.whole.Slice(rank*count, count)
}
