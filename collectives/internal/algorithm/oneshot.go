package algorithm

import "github.com/gompi/gompi/internal/collectives/schedule"

// A one-shot algorithm serves the ranks of one node in a single round of the outboxes
// (schedule/outbox.go) for each chunk:
//
//  1. Each rank that has something to give copies it to its outbox and posts it.
//  2. Each rank that gets something waits for the posts that it needs, and copies or reduces
//     from them. All reduce in rank order, and so get the same bits.
//
// A rank waits for nobody but those whose data it needs. So the root of a Bcast or Scatter,
// the other ranks of a Reduce or Gather, and the lower ranks of a Scan go on at once.
//
// Cost, with α the time of a post and β that of copying a byte, for a rank that gives n bytes
// and reads m bytes from each of k posts: α + nβ + kmβ, with γ for β where it reduces.

const (
	// Where every rank reduces every post, there are at most oneShotRanks of them, with
	// oneShotReduction bytes together. Beyond that, sharing the work pays for a second round.
	oneShotRanks, oneShotReduction = 8, 16 << 10
	// oneShotRootReduction is the most that a root reduces alone.
	oneShotRootReduction = 1 << 20
	// From maxOneShot bytes on, most kinds do better in the slots.
	maxOneShot = 128 << 10
)

// suitsOneShot reports whether a collective on one node is for the outboxes.
func (p *plan) suitsOneShot() bool {
	if p.Unit*p.fragmentsPerPost() > schedule.MaxPost(p.size) {
		return false
	}
	switch p.Kind {
	case schedule.Barrier, schedule.Allreduce:
		return p.size <= oneShotRanks && p.size*p.Bytes <= oneShotReduction && (!p.Custom || p.Bytes <= maxCustomAlone)
	case schedule.Reduce:
		return p.Bytes < maxOneShot && p.size*p.Bytes <= oneShotRootReduction
	case schedule.Gather, schedule.Scatter, schedule.Scan, schedule.Exscan:
		return true
	}
	return p.Bytes < maxOneShot
}

// fragmentsPerPost returns how many blocks a post has a fragment of.
func (p *plan) fragmentsPerPost() int {
	if hasBlocks(p.Kind) && p.blockSpace() == schedule.Input {
		return p.size
	}
	return 1
}

// initOneShot divides the message into chunks. A post takes at most half of a block of the
// outboxes if it can, so that readers start while the next is written.
func (p *plan) initOneShot() {
	p.mode = oneShotMode
	target := min(schedule.MaxPost(p.size)/2, p.chunkLimit)
	p.width = max(target/p.fragmentsPerPost()/p.Unit, 1) * p.Unit
	longest := p.Bytes
	if hasBlocks(p.Kind) {
		longest = 0
		for rank := range p.size {
			longest = max(longest, p.sizeOf(p.blockSpace(), rank))
		}
	}
	p.chunks = max(ceilDiv(longest, p.width), 1)
}

func (p *plan) postOf(rank int) schedule.Ref { return schedule.PostOf(rank, p.size) }

func (p *plan) oneShot(b *schedule.Builder, chunk int) {
	off := chunk * p.width
	n := min(p.width, p.Bytes-off)
	in, out := schedule.At(schedule.Input, off), schedule.At(schedule.Output, off)
	switch p.Kind {
	case schedule.Bcast:
		b.Round(n, p.rank == p.Root)
		if p.rank == p.Root {
			p.post(b, in, n, schedule.AllPeers)
		} else {
			b.WaitPost(p.postOf(p.Root))
			b.Copy(out, p.postOf(p.Root), n)
		}
	case schedule.Reduce:
		if p.tree != nil {
			p.reduceByOwners(b, out, in, n)
			return
		}
		// A root that works in place keeps its input in its outbox, if the result overwrites it too soon.
		saves := p.InPlace && p.rank >= 2
		b.Round(n, p.rank != p.Root || saves)
		if p.rank != p.Root {
			p.post(b, in, n, p.Root)
			return
		}
		if saves {
			b.Copy(p.postOf(p.rank), in, n)
		}
		p.reducePosts(b, out, in, 0, n, p.size, saves)
	case schedule.Barrier, schedule.Allreduce:
		b.Round(n, true)
		p.post(b, in, n, schedule.AllPeers)
		p.reducePosts(b, out, in, 0, n, p.size, p.InPlace)
	case schedule.Scan, schedule.Exscan:
		p.oneShotScan(b, out, in, n)
	case schedule.Gather, schedule.Allgather, schedule.Allgatherv:
		p.oneShotGather(b, chunk)
	default:
		p.oneShotScatter(b, chunk)
	}
}

// post copies n bytes to this rank's outbox and posts them, for one rank or for all.
func (p *plan) post(b *schedule.Builder, from schedule.Ref, n, reader int) {
	b.Copy(p.postOf(p.rank), from, n)
	b.Post(p.postOf(p.rank), reader)
}

// reducePosts reduces n bytes at an offset of the first few ranks' posts into out. This rank's
// operand is in, unless out may be that very memory and is written before its turn.
func (p *plan) reducePosts(b *schedule.Builder, out, in schedule.Ref, off, n, ranks int, inPlace bool) {
	var sum schedule.Ref
	for rank := range ranks {
		operand := p.postOf(rank).At(off)
		if rank != p.rank {
			b.WaitPost(p.postOf(rank))
		} else if rank < 2 || !inPlace {
			operand = in
		}
		switch {
		case rank > 0:
			b.Reduce(out, sum, operand, n)
			sum = out
		case ranks > 1:
			sum = operand
		case operand != in || !p.InPlace:
			b.Copy(out, operand, n)
		}
	}
}

// oneShotScan has each rank reduce the inputs of all below it, if they are short. Otherwise the
// ranks form a pipeline: each extends the result of the one below, which takes p steps for a
// chunk but reduces it only once at each rank.
func (p *plan) oneShotScan(b *schedule.Builder, out, in schedule.Ref, n int) {
	last, inclusive := p.rank == p.size-1, p.Kind == schedule.Scan
	if p.rank == 0 || p.size*p.Bytes <= oneShotReduction {
		b.Round(n, !last || p.InPlace)
		if !last {
			p.post(b, in, n, schedule.AllPeers)
		} else if p.InPlace && inclusive {
			b.Copy(p.postOf(p.rank), in, n)
		}
		ranks := p.rank
		if inclusive {
			ranks++
		}
		p.reducePosts(b, out, in, 0, n, ranks, p.InPlace)
		return
	}
	below, own := p.postOf(p.rank-1), p.postOf(p.rank)
	b.Round(n, !last)
	b.WaitPost(below)
	if !last {
		b.Reduce(own, below, in, n)
		b.Post(own, p.rank+1)
	}
	switch {
	case !inclusive:
		b.Copy(out, below, n)
	case last:
		b.Reduce(out, below, in, n)
	default:
		b.Copy(out, own, n)
	}
}

// oneShotGather has each rank post a fragment of its own block.
func (p *plan) oneShotGather(b *schedule.Builder, chunk int) {
	longest := 0
	for rank := range p.size {
		_, n := p.fragment(chunk, rank)
		longest = max(longest, n)
	}
	gives, gets, reader := true, true, schedule.AllPeers
	if p.Kind == schedule.Gather {
		gives, gets, reader = p.rank != p.Root, p.rank == p.Root, p.Root
	}
	b.Round(longest, gives)
	off, n := p.fragment(chunk, p.rank)
	if gives {
		p.post(b, schedule.At(schedule.Input, off), n, reader)
	}
	if !gets {
		return
	}
	if !p.InPlace {
		b.Copy(p.blockOf(schedule.Output, p.rank).At(off), schedule.At(schedule.Input, off), n)
	}
	for distance := 1; distance < p.size; distance++ {
		rank := (p.rank + distance) % p.size
		off, n := p.fragment(chunk, rank)
		b.WaitPost(p.postOf(rank))
		b.Copy(p.blockOf(schedule.Output, rank).At(off), p.postOf(rank), n)
	}
}

// oneShotScatter has the root of a Scatter, or every rank of an Alltoall or a ReduceScatter, post
// a fragment of every rank's block.
func (p *plan) oneShotScatter(b *schedule.Builder, chunk int) {
	length, mine := 0, 0
	for rank := range p.size {
		if rank == p.rank {
			mine = length
		}
		_, n := p.fragment(chunk, rank)
		length += n
	}
	gives := p.Kind != schedule.Scatter || p.rank == p.Root
	b.Round(length, gives)
	off, n := p.fragment(chunk, p.rank)
	in, out := p.blockOf(schedule.Input, p.rank).At(off), schedule.At(schedule.Output, off)
	// The output of a ReduceScatter may be the rank's own block, even if it is not InPlace.
	needsOwn := p.Kind.Reduces() && p.rank >= 2 || n <= schedule.LineSize
	if at := p.postOf(p.rank); gives {
		for rank := range p.size {
			off, n := p.fragment(chunk, rank)
			if rank != p.rank || needsOwn { // a short one costs less than splitting the copy
				b.Copy(at, p.blockOf(schedule.Input, rank).At(off), n)
			}
			at = at.At(n)
		}
		b.Post(p.postOf(p.rank), schedule.AllPeers)
	}
	switch {
	case p.Kind.Reduces():
		p.reducePosts(b, out, in, mine, n, p.size, true)
	case p.Kind == schedule.Alltoall:
		if !p.InPlace {
			b.Copy(p.blockOf(schedule.Output, p.rank).At(off), in, n)
		}
		for distance := 1; distance < p.size; distance++ {
			rank := (p.rank + distance) % p.size
			b.WaitPost(p.postOf(rank))
			b.Copy(p.blockOf(schedule.Output, rank).At(off), p.postOf(rank).At(mine), n)
		}
	case !gives:
		b.WaitPost(p.postOf(p.Root))
		b.Copy(out, p.postOf(p.Root).At(mine), n)
	case !p.InPlace:
		b.Copy(out, in, n)
	}
}
