package schedule

import (
	"math/bits"
	"sync/atomic"

	"github.com/gompi/gompi/internal/base/memorder"
)

// After its regions, a segment has an outbox for each local rank: a ring that only this rank
// writes and all may read. A rank that has posted its part there can go on, as after an
// eager send, and a post is written once however many ranks read it.
//
// All ranks go through the same rounds. A round takes the same slot in every outbox: a cache
// line with a flag, the collective's signature and a few bytes of data. A longer post takes
// the same range of every outbox's data. So readers need no addresses, and nothing is matched.
//
// Slots and data are each a ring of a few blocks, which rounds fill in turn. A rank reports each
// block that it enters, and before it writes to one, it waits until all ranks have left that
// block's previous use. The slot does not depend on the length, so ranks that disagree on that
// still see each other's signatures. An outbox holds, in this order:
//
//	progress   the numbers of the two blocks that its rank has entered
//	slots      outboxBlocks × slotsPerBlock
//	data       outboxBlocks × MaxPost
const (
	outboxBlocks  = 4
	slotsPerBlock = 128
	slotSize      = 64
	// InlineSize is the longest post that travels in its slot.
	InlineSize = slotSize - FlagSize

	slotsOffset = LineSize
	dataOffset  = slotsOffset + outboxBlocks*slotsPerBlock*slotSize
)

// MaxPost returns the longest post on a node of that many ranks.
func MaxPost(locals int) int { return min(max(1<<20>>bits.Len(uint(locals-1)), 8<<10), 128<<10) }

func outboxSize(locals int) int { return dataOffset + outboxBlocks*MaxPost(locals) }

// PostOf returns the address of a local rank's post in the current round.
func PostOf(local, locals int) Ref { return At(Posted, local*outboxSize(locals)) }

// outboxes is a rank's position in the outboxes of a segment.
type outboxes struct {
	all     []byte
	size    int // of one
	maxPost int
	slot    int // the offset of the current round's slot in an outbox
	data    int // the offset of the current round's data
	length  int // of the current round's data, or 0 if that is in the slot
	room    int // bytes left in the current block of data
	// writable is, for each ring, the first block that this rank does not yet know to be free.
	writable [2]uint64
	// waiting is set while the current round has its place but no room.
	waiting bool
}

// The rings of an outbox, which are also the words of its progress.
const (
	slotRing = iota
	dataRing
)

// beginRound begins a round whose longest post has n bytes. It reports whether the rank may go
// on, which it may unless it lacks room for what it is going to write.
func (x *executor) beginRound(n int, writesSlot, writesData bool) bool {
	b, seg := &x.outboxes, x.segment
	if !b.waiting {
		round := seg.rounds
		if round%slotsPerBlock == 0 {
			x.enterBlock(slotRing, round/slotsPerBlock)
		}
		seg.rounds = round + 1
		b.slot = slotsOffset + int(round%(outboxBlocks*slotsPerBlock))*slotSize
		b.data, b.length = b.slot+FlagSize, 0
		if n > InlineSize {
			b.length = (n + slotSize - 1) &^ (slotSize - 1)
			b.data = x.takeData(b.length)
		}
		x.memory[Posted] = b.all[b.data:]
	}
	b.waiting = writesSlot && ((seg.rounds-1)/slotsPerBlock >= b.writable[slotRing] && !x.blockFree(slotRing, (seg.rounds-1)/slotsPerBlock) ||
		writesData && seg.dataBlock >= b.writable[dataRing] && !x.blockFree(dataRing, seg.dataBlock))
	return !b.waiting
}

// takeData returns the offset in an outbox of the current round's data.
func (x *executor) takeData(length int) int {
	b, seg := &x.outboxes, x.segment
	if length > b.room {
		seg.dataBlock++
		b.room = b.maxPost
		x.enterBlock(dataRing, seg.dataBlock)
	}
	b.room -= length
	return dataOffset + int(seg.dataBlock%outboxBlocks+1)*b.maxPost - b.room - length
}

func (x *executor) enterBlock(ring int, block uint64) {
	atomic.StoreUint64(word(x.outboxes.all, x.summary.Local*x.outboxes.size+8*ring), block)
	if block > 0 { // the word starts at 0, so nobody waits for that
		x.notify(AllPeers)
	}
}

// blockFree reports whether all ranks have left the previous use of a block.
func (x *executor) blockFree(ring int, block uint64) bool {
	b, slowest := &x.outboxes, block
	for at := 8 * ring; at < len(b.all); at += b.size {
		slowest = min(slowest, atomic.LoadUint64(word(b.all, at)))
	}
	b.writable[ring] = slowest + outboxBlocks
	return block < b.writable[ring]
}

// maxClaim is the longest post whose successor's cache lines are asked for in advance.
const maxClaim = 1 << 10

// post publishes a post that has written that many bytes of data, with flags beside its signature.
// The release store of the round publishes all that was written before. It then prefetches the
// cache lines of the next post, guessing that it will be the same.
func (x *executor) post(o *op, flags uint64, written int) {
	b, round := &x.outboxes, x.segment.rounds
	slot := slotAt(b.all, o.dst.Off+b.slot)
	slot.signature = uint64(x.signature) | flags
	next := slotAt(b.all, o.dst.Off+slotsOffset+int((round+1)%(outboxBlocks*slotsPerBlock))*slotSize)
	memorder.StoreFenceAndPrefetch(&slot.round, round, &next.round)
	if written > 0 && written <= maxClaim && b.length <= b.room {
		memorder.PrefetchLinesForWrite(&x.memory[Posted][o.dst.Off+b.length], written)
	}
	*x.engine.Inflow, x.announced = 0, true
	x.notify(o.peer)
}

// arrivedPost returns the slot of the current round's post at an offset, or nil if that has not
// come. It stops the collective if the signature is another.
func (x *executor) arrivedPost(off int) *outboxSlot {
	slot := slotAt(x.outboxes.all, off+x.outboxes.slot)
	if atomic.LoadUint64(&slot.round) != x.segment.rounds {
		return nil
	}
	if uint32(slot.signature) != x.signature {
		x.metPost(off)
	}
	*x.engine.Inflow++
	return slot
}

// checkWitness looks at one other rank's signature while a plan waits in a region. A rank that
// disagrees on the size may be using the outboxes alone, and would never signal.
func (x *executor) checkWitness() {
	if witness := x.summary.Witness; witness >= 0 {
		slot := slotAt(x.outboxes.all, witness*x.outboxes.size+x.outboxes.slot)
		if x.announced && atomic.LoadUint64(&slot.round) == x.segment.rounds && uint32(slot.signature) != x.signature {
			x.metPost(witness * x.outboxes.size)
		}
	}
}
