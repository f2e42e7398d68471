package algorithm

import "github.com/gompi/gompi/internal/collectives/schedule"

// peersPerStep bounds the peers that a rank has messages in flight with.
const peersPerStep = 32

// initDirect sizes a direct algorithm: one that sends from rank to rank, in a single
// sequence, with no stage within the node. There p.chunks is the number of steps.
func (p *plan) initDirect() {
	switch p.algorithm {
	case Linear:
		if p.rank == p.Root {
			p.chunks = ceilDiv(p.size, peersPerStep)
		}
	case Pairwise:
		if p.Kind == schedule.Neighbor {
			return
		}
		p.chunks = ceilDiv(p.size, peersPerStep)
		p.Scratch = min(p.Bytes, schedule.RegionDataSize)
		if !p.InPlace {
			p.Scratch = 0
		} else if p.Kind.Irregular() {
			p.Scratch = min(p.operation.BlockStart(schedule.Input, p.size), schedule.RegionDataSize)
		}
	case Bruck:
		p.width = min(max(p.maxFragment()/p.size, 1), p.block)
		p.chunks, p.Scratch = ceilDiv(p.block, p.width), 2*p.size*p.width
	case Doubling:
		p.width = min(max(p.maxFragment()/p.Unit, 1)*p.Unit, p.Bytes)
		p.chunks, p.Scratch = ceilDiv(p.Bytes, p.width), 2*p.width
	}
}

func (p *plan) emitDirect(b *schedule.Builder, step int) {
	switch p.algorithm {
	case Linear:
		if p.Kind == schedule.Bcast {
			p.bcastBetweenTwo(b)
		} else {
			p.linear(b, step)
		}
	case Pairwise:
		if p.Kind == schedule.Neighbor {
			p.neighbors(b)
		} else {
			p.pairwise(b, step)
		}
	case Bruck:
		p.bruckAlltoall(b, step)
	case Doubling:
		p.scan(b, step)
	}
}

// alone is a collective of one rank. It is one copy at most, so data on a device stays there.
func (p *plan) alone(b *schedule.Builder) {
	if p.InPlace || p.Kind == schedule.Barrier || p.Kind == schedule.Bcast || p.Kind == schedule.Exscan {
		return
	}
	from, to := schedule.At(schedule.Input, 0), schedule.At(schedule.Output, 0)
	switch p.Kind {
	case schedule.Allgatherv:
		to = p.blockOf(schedule.Output, 0)
	case schedule.ReduceScatter:
		from = p.blockOf(schedule.Input, 0)
	}
	b.Copy(to, from, p.Bytes)
}
