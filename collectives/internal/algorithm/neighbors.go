package algorithm

import "github.com/gompi/gompi/internal/collectives/schedule"

// neighbors is a neighbourhood collective: one step, in which each block travels directly to its rank.
//
// Cost, for k neighbours and blocks of n bytes: k(α + nβ).
func (p *plan) neighbors(b *schedule.Builder) {
	n := p.operation.Neighborhood()
	if p.ShortBlock > 0 {
		b.PostBlocks(p.postOf(p.rank), p.postLength, len(n.Dests), schedule.NoBlock, schedule.AllPeers)
	}
	// The sends come first, so that they travel while the receives are posted.
	for i, dest := range n.Dests {
		if size := p.sizeOf(schedule.Input, i); dest >= 0 && p.byMessages(size) && !p.isDelivered(dest) {
			b.Send(dest, p.blockOf(schedule.Input, i), size)
		}
	}
	for i := range n.Sources {
		i = n.Matching(i)
		if size := p.sizeOf(schedule.Output, i); n.Sources[i] >= 0 && p.byMessages(size) && !p.isDelivered(n.Sources[i]) {
			b.Recv(n.Sources[i], p.blockOf(schedule.Output, i), size)
		}
	}
	for i, source := range n.Sources {
		if source >= 0 && p.ShortBlock > 0 {
			b.TakeBlock(p.blockOf(schedule.Output, i), p.postOf(source), i^1)
		}
	}
}
