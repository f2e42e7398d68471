package schedule

// A queue's shared segment is a header page, two regions and the outboxes (outbox.go).
// Successive collectives use the regions in turn (double buffering). A rank may write to a region once
// every rank of the node has entered the previous collective: by then all have
// left the one before it, which was the last to use this region.
//
// A region holds, in this order:
//
//	latches       six for the whole call, and four for each slot
//	rank flags    one for each local rank
//	tree latches  one for each local rank, which is enough for any NodeTree
//	descriptors   one for each local rank, for calls on device memory
//	data          RegionDataSize bytes, which a plan divides into slots
//
// Ranks synchronize by signal and wait on flags. A flag's value only grows over
// the life of the segment, so no flag is ever cleared: an op's value counts from
// the segment's base, which advances after each collective. The word after a
// flag holds the signature of the collective that signalled it. A counter is
// reset by the last rank to increment it.

const (
	// LineSize is the distance between words that different ranks write. It is two
	// cache lines, because processors prefetch the adjacent line.
	LineSize = 128
	PageSize = 4096

	// FlagSize is the bytes of a flag and its signature.
	FlagSize = 16
	maxSlots = 32
	// RegionDataSize is the bytes of a region's data.
	RegionDataSize = 4 << 20

	// DescriptorSize is the size of what a Device tells the node about one call.
	DescriptorSize = 20 * LineSize
	// Each descriptor follows a line that holds the rank's vote in its first byte
	// and the rank's busy flag in its second word.
	descriptorStride = LineSize + DescriptorSize
)

// A Latch is the offset of a count-down latch: a counter that each rank
// increments, and a flag that the last of them signals.
type Latch int

func (l Latch) Counter() int { return int(l) }
func (l Latch) Flag() int    { return int(l) + LineSize }

const (
	latchSize = 2 * LineSize
	// Entered is signalled when all local ranks have entered a collective whose
	// plan has EarlyExit set.
	Entered Latch = 0
	// Finished is the node's barrier in a vote, and at the end of a mapped plan.
	Finished Latch = latchSize
	// Packed, Taken, Delivered and Unpacked order the passes of a mapped plan.
	Packed    Latch = 2 * latchSize
	Taken     Latch = 3 * latchSize
	Delivered Latch = 4 * latchSize
	Unpacked  Latch = 5 * latchSize

	callLatches = 6
)

// Each slot has four latches.
const (
	Written   = iota // every rank's contribution is in the slot
	Filled           // the node's part is complete
	Exchanged        // the other nodes' parts have come
	Freed            // every rank has read the result
	slotLatches
)

// SlotLatch returns one of a slot's latches: Written, Filled, Exchanged or Freed.
func SlotLatch(slot, which int) Latch {
	return Latch((callLatches + slot*slotLatches + which) * latchSize)
}

const rankFlags = (callLatches + maxSlots*slotLatches) * latchSize

// RankFlag returns the offset of the flag that only this local rank signals.
func RankFlag(local int) int { return rankFlags + local*LineSize }

// TreeLatch returns the i-th latch of the combining tree, on a node of that many ranks.
func TreeLatch(i, locals int) Latch { return Latch(RankFlag(locals) + i*latchSize) }

func descriptorOffset(local, locals int) int {
	return int(TreeLatch(locals, locals)) + local*descriptorStride
}

// DataOffset returns where a region's data starts, on a node of that many ranks.
func DataOffset(locals int) int { return roundUp(descriptorOffset(locals, locals), PageSize) }

func regionSize(locals int) int { return DataOffset(locals) + RegionDataSize }

func segmentSize(locals int) int { return PageSize + 2*regionSize(locals) + locals*outboxSize(locals) }

func roundUp(n, to int) int { return ceilDiv(n, to) * to }

func ceilDiv(n, by int) int { return (n + by - 1) / by }
