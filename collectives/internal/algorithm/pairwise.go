package algorithm

import "github.com/gompi/gompi/internal/collectives/schedule"

// pairwise is an all-to-all in which each block travels directly to its rank. It
// serves long blocks and the v and w forms.
//
// In round t = 0, 1, ..., p-1, the two ranks whose sum is t mod p exchange their
// blocks. A step posts peersPerStep rounds at once. Long blocks are sent in fragments,
// with at most RegionDataSize bytes in flight. In place, a fragment is first copied
// to scratch, since the incoming one overwrites it. The messages are the same either
// way, so ranks may differ in whether they work in place.
//
// Cost, where n is all p blocks of one rank: (p-1)α + n(p-1)/p β.
//
// MPICH's MPIR_Alltoall_intra_scattered bounds the peers in flight in the same way.
func (p *plan) pairwise(b *schedule.Builder, step int) {
	inFlight, longest, ownRound := 0, p.maxFragment(), p.AnyShort
	if p.ShortBlock > 0 && step == 0 {
		b.PostBlocks(p.postOf(p.rank), p.postLength, p.size, p.rank, schedule.AllPeers)
		p.takeFromAll(b, p.rank)
	}
	for round := step * peersPerStep; round < min((step+1)*peersPerStep, p.size); round++ {
		peer := (round - p.rank + p.size) % p.size
		from, to := p.blockOf(schedule.Input, peer), p.blockOf(schedule.Output, peer)
		sending, receiving := p.sizeOf(schedule.Input, peer), p.sizeOf(schedule.Output, peer)
		if p.isDelivered(peer) {
			continue
		}
		if peer == p.rank {
			ownRound = true
			continue
		}
		if !p.byMessages(sending) {
			sending = 0
		}
		if !p.byMessages(receiving) {
			receiving = 0
		}
		for off := 0; off < max(sending, receiving); off += longest {
			out, in := min(sending-off, longest), min(receiving-off, longest)
			if inFlight+max(out, in) > schedule.RegionDataSize {
				b.Wait()
				inFlight = 0
			}
			source := from.At(off)
			if p.InPlace {
				source = schedule.At(schedule.Scratch, inFlight)
				b.Copy(source, from.At(off), out)
			}
			if out > 0 {
				b.Send(peer, source, out)
				b.Continues(off+out < sending)
			}
			if in > 0 {
				b.Recv(peer, to.At(off), in)
				b.Continues(off+in < receiving)
			}
			inFlight += max(out, in)
		}
	}
	if ownRound && !p.InPlace { // last, so that it overlaps the messages
		p.copyOwn(b, p.blockOf(schedule.Output, p.rank), p.blockOf(schedule.Input, p.rank), p.sizeOf(schedule.Input, p.rank))
	}
}
