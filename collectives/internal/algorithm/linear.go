package algorithm

import "github.com/gompi/gompi/internal/collectives/schedule"

// linear is a gather or scatter in which each block travels directly between its
// rank and the root. No byte is forwarded, and only the root needs to know the
// counts, so it serves long blocks and the v forms.
//
// The root posts the messages for peersPerStep ranks in each step, and copies its
// own block. Every other rank has one step with one message.
//
// Cost, where n is all p blocks together: (p-1)α + n(p-1)/p β.
func (p *plan) linear(b *schedule.Builder, step int) {
	gathers, posts := p.blockSpace() == schedule.Output, p.ShortBlock > 0 && step == 0
	in, out := schedule.At(schedule.Input, 0), schedule.At(schedule.Output, 0)
	switch {
	case !posts:
	case gathers && p.rank != p.Root:
		b.PostBlocks(p.postOf(p.rank), p.postLength, 1, schedule.NoBlock, p.Root)
	case !gathers && p.rank == p.Root:
		b.PostBlocks(p.postOf(p.rank), p.postLength, p.size, p.rank, schedule.AllPeers)
	default:
		b.Round(p.postLength, false)
	}
	if p.rank != p.Root {
		if p.isDelivered(p.Root) {
			return
		}
		if n := p.ownSize(schedule.Input); gathers && p.byMessages(n) {
			b.Send(p.Root, in, n)
		}
		if n := p.ownSize(schedule.Output); !gathers && p.byMessages(n) {
			b.Recv(p.Root, out, n)
		}
		if posts && !gathers {
			b.TakeBlock(out, p.postOf(p.Root), p.rank)
		}
		return
	}
	for rank := step * peersPerStep; rank < min((step+1)*peersPerStep, p.size); rank++ {
		block, n := p.blockOf(p.blockSpace(), rank), p.sizeOf(p.blockSpace(), rank)
		switch {
		case rank == p.rank || !p.byMessages(n) || p.isDelivered(rank):
		case gathers:
			b.Recv(rank, block, n)
		default:
			b.Send(rank, block, n)
		}
	}
	own, n := p.blockOf(p.blockSpace(), p.rank), p.sizeOf(p.blockSpace(), p.rank)
	switch {
	case p.InPlace || step > 0 || p.isDelivered(p.rank):
	case gathers:
		p.copyOwn(b, own, in, n)
	default:
		p.copyOwn(b, out, own, n)
	}
	if posts && gathers {
		p.takeFromAll(b, 0)
	}
}

// bcastBetweenTwo sends the whole buffer as one message. If its layout has gaps, the message's
// fragments are then packed by one rank while the other unpacks.
func (p *plan) bcastBetweenTwo(b *schedule.Builder) {
	if whole := schedule.At(schedule.Output, 0); p.rank == p.Root {
		b.Send(1-p.rank, whole, p.Bytes)
	} else {
		b.Recv(p.Root, whole, p.Bytes)
	}
}

// ownSize returns the size of a side that holds only this rank's block.
func (p *plan) ownSize(s schedule.Space) int {
	if p.Kind.Irregular() {
		return p.operation.Size(s)
	}
	return p.block
}
