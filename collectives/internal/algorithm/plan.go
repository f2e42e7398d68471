package algorithm

import (
	"cmp"

	"github.com/gompi/gompi/internal/collectives/schedule"
)

// A plan is one rank's schedule for one collective. Making it allocates nothing.
type plan struct {
	summary
	algorithm Algorithm
	// operation gives the sizes of the blocks, in the irregular kinds.
	operation *schedule.Operation

	layout           *schedule.Layout
	rank, size       int
	links, reducers  int
	chunkLimit       int
	cacheSize        int
	block            int // bytes in each rank's block, in the regular kinds
	mode             nodeMode
	method           reduceMethod
	chunks, channels int
	// width is the bytes of a chunk, or of each rank's fragment of one.
	width int
	// stride is the distance between the ranks' contributions within a slot, and
	// slotSize that between slots.
	stride, slotSize int
	// postLength is what a post of blocks may take. See shortblocks.go.
	postLength int
	// tempSize is the size of each channel's temp.
	tempSize int
	// inOutput is set if chunks are built directly in the output, and need no slot.
	inOutput bool
	// capacity is the bytes of the largest chunk.
	capacity int
	// devices describes the node's buffers in a mapped plan, and passChunks is the chunks of one
	// pass in devicePipelineMode.
	devices    *schedule.MappedNode
	passChunks int
	// rest follows a mapped plan that moves only the blocks within the node. In it, delivered
	// says which ranks share a node.
	rest      *plan
	delivered *schedule.Layout
	// offsets holds where the fragments of the current chunk start, in the irregular kinds.
	offsets []int
	// tree is set if the node's stages go by a tree. See combining.go.
	tree *schedule.NodeTree
	// rings is set in the algorithms that have a ring of nodes, and localRing in a
	// reduction byRing that follows the node's hardware.
	rings     *schedule.Rings
	localRing *schedule.NodeTree
	// onDevices is reused for the result of OnDevices, and for its rest.
	onDevices *[2]plan
}

// summary lets plan embed the struct and still have a method of its name.
type summary = schedule.Summary

// NewPlan returns an empty plan.
func NewPlan() schedule.Plan { return new(plan) }

// Summary implements schedule.Plan.
func (p *plan) Summary() *schedule.Summary { return &p.summary }

// A nodeMode is how the ranks of a node work together.
type nodeMode uint8

const (
	directMode         nodeMode = iota // not at all: the algorithm is direct
	aloneMode                          // there is only one rank
	messageMode                        // by messages, if the node has several ranks
	sharedMode                         // in the slots of shared memory
	oneShotMode                        // by posts in the outboxes
	mappedMode                         // the device leaders access the mapped buffers of all
	devicePipelineMode                 // the same, and they copy chunks to and from the slots
)

// A reduceMethod is how the ranks of a node reduce in sharedMode. See intranode.go.
type reduceMethod uint8

const (
	byLastRank reduceMethod = iota // all write their input, and the last to do so reduces all of it
	bySlices                       // all write their input, then each reduces a slice
	byRing                         // each adds its input to one slice after another
)

const (
	// maxByLastRank is the most input, over all local ranks, that byLastRank takes without a tree.
	maxByLastRank = 64 << 10
	// maxCustomAlone is the longest input that one rank of a few reduces alone with a user's
	// function. That is called for each element, so sharing the work pays much sooner.
	maxCustomAlone = 2 << 10
	// maxByMessages is the longest rooted collective whose node stages use messages rather than slots.
	maxByMessages = 16 << 10
	// minSlice is the smallest slice that is worth a signal or a message of its own.
	minSlice = 16 << 10
	// directFragment is the longest message of a direct algorithm that divides blocks.
	directFragment = 512 << 10
)

func (p *plan) maxFragment() int { return min(directFragment, p.chunkLimit) }

// hasBlocks reports whether k's chunks hold a fragment of each rank's block.
func hasBlocks(k schedule.Kind) bool { return k >= schedule.Gather && k <= schedule.ReduceScatter }

// Init implements schedule.Plan.
func (p *plan) Init(o *schedule.Operation, comm *schedule.Communicator, algorithm string) {
	p.algorithm, _ = Named(algorithm)
	if p.algorithm == Shared && comm.Layout.Size() == 2 {
		p.algorithm = betweenTwo(o.Key())
	}
	p.Resize(o, comm)
}

// minDirect is the shortest block that two ranks of a node send each other as a message.
const minDirect = 32 << 10

// betweenTwo returns the algorithm for a call of two ranks on one node. Shared memory lets many
// ranks read what was written once. But here every block has one reader, so a long one is better
// sent as a message, which is copied only once.
func betweenTwo(key schedule.Key) Algorithm {
	direct, block := Shared, key.Bytes/2
	switch key.Kind {
	case schedule.Gather, schedule.Scatter:
		direct = Linear
	case schedule.Alltoall:
		direct = Pairwise
	case schedule.Allgather, schedule.Allgatherv:
		direct = Ring
	case schedule.Bcast:
		direct, block = Linear, key.Bytes
	case schedule.Exscan:
		direct, block = Doubling, key.Bytes
	}
	if block < minDirect {
		return Shared
	}
	return direct
}

// Resize implements schedule.Plan.
func (p *plan) Resize(o *schedule.Operation, comm *schedule.Communicator) {
	a := p.algorithm
	*p = plan{
		summary:   summary{Key: o.Key(), Algorithm: a.String(), Sequences: 1, Witness: -1, Watcher: schedule.AllPeers, Blockwise: a == Linear || a == Pairwise},
		algorithm: a, operation: o, layout: comm.Layout, rank: comm.Rank, size: comm.Layout.Size(),
		links: max(comm.Cluster.Links, 1), reducers: comm.Cluster.Reducers, chunkLimit: cmp.Or(comm.Cluster.ChunkLimit, schedule.RegionDataSize),
		cacheSize: comm.CacheSize, chunks: 1, channels: 1, offsets: p.offsets, onDevices: p.onDevices,
	}
	if a.Flat(&p.Shape, &comm.Cluster) {
		p.layout = comm.Flat()
	} else if comm.InRacks != nil && !p.Ordered {
		p.layout = comm.InRacks
	}
	if a == Ring && !p.Kind.Rooted() {
		p.rings = p.layout.NestedRings()
		p.layout = p.rings.Layout
	} else if a == ScatterAllgather {
		p.rings = p.layout.OneRing()
	}
	p.Node, p.Nodes = p.layout.Node[p.rank], p.layout.Nodes()
	p.Local, p.Locals = p.localIndex(p.rank), len(p.layout.Ranks(p.Node))
	p.block = p.Bytes / p.size
	switch {
	case p.size == 1 && !a.direct(p.Kind):
		p.mode = aloneMode
	case a.direct(p.Kind):
		p.initDirect()
		p.initShortBlocks(comm)
	case a == Shared && p.size > 1 && p.suitsOneShot():
		p.initOneShot()
	default:
		// Between nodes, a short rooted collective goes by eager messages, after which no rank waits for another.
		eager := p.Nodes > 1 && p.Kind.Rooted() && p.Bytes <= maxByMessages
		p.initPipeline(!eager && comm.Cluster.Shared && p.layout.MaxPerNode() > 1 && fitsSlot(&p.Shape, &comm.Cluster), comm.SharingFailed)
	}
	p.UsesSegment = p.mode >= sharedMode || p.ShortBlock > 0
	p.UsesRegion = p.mode == sharedMode
	if p.UsesRegion && p.Nodes == 1 {
		p.Witness = p.Root
		if p.rank == p.Root {
			p.Witness = (p.rank + 1) % p.size
		}
	}
	p.initTree(comm)
}

// initPipeline divides the message into chunks and chooses the mode. Everything that
// other nodes can observe depends on the node with the most ranks, not on this one.
func (p *plan) initPipeline(shared, sharingFailed bool) {
	members := p.Nodes
	if p.algorithm == Shared {
		members = p.size
	}
	target, channels := p.algorithm.Chunking(p.Kind, members)
	if p.size == 2 && p.Nodes == 2 && p.Kind == schedule.Bcast {
		target, channels = schedule.RegionDataSize, 1 // nothing is forwarded or reduced, so there are no stages to overlap
	}
	target = min(target, p.chunkLimit)
	maxPerNode := p.layout.MaxPerNode()
	copies := 1
	if shared && p.Kind.Reduces() {
		switch {
		case p.Custom && maxPerNode <= schedule.TreeArity && p.Bytes > maxCustomAlone && (p.Ordered || maxPerNode*p.Bytes <= target):
			p.method, copies = bySlices, maxPerNode
		case maxPerNode*p.Bytes <= max(maxByLastRank, min(maxPerNode*maxByTree, target)):
			p.method, copies = byLastRank, maxPerNode
		case p.Ordered || maxPerNode*p.Bytes <= target || p.Bytes < maxPerNode*minSlice:
			p.method, copies = bySlices, maxPerNode
		default:
			p.method = byRing
		}
	}
	target /= copies
	if p.algorithm == Tree && p.Kind == schedule.Allreduce && p.Bytes >= 2*schedule.PageSize {
		target = min(target, roundUp(p.Bytes/2+1, p.Unit)) // a half for each tree
	}
	if p.Kind == schedule.Allgather || p.Kind == schedule.Allgatherv {
		p.inOutput = p.algorithm == Ring && maxPerNode == 1 && len(p.rings.Levels) == 1
		if p.inOutput {
			target = p.size * p.maxFragment()
		}
	}
	capacity := p.sizeChunks(target)
	p.capacity, p.stride = capacity, capacity
	if capacity > schedule.LineSize {
		p.stride = roundUp(capacity, schedule.LineSize)
	}
	p.slotSize = roundUp(p.stride*copies, schedule.LineSize)
	if !p.inOutput && p.slotSize > 0 {
		channels = max(min(channels, schedule.RegionDataSize/p.slotSize), 1)
	}
	p.channels = min(channels, p.chunks)

	p.mode, p.Sequences = messageMode, p.channels
	inSegment := shared && !sharingFailed
	// Temp receives the operand of a reduction. A reducer's reply needs none.
	if p.Kind.Reduces() && (p.algorithm != Reducers || !inSegment) {
		p.tempSize = roundUp(capacity, schedule.LineSize)
	}
	if inSegment && p.Locals > 1 || p.Kind == schedule.Alltoall {
		p.mode, p.MaxSignal = sharedMode, p.chunks*p.Locals
		p.EarlyExit = p.Kind.Rooted()
		p.NonTemporal = p.cacheSize > 0 && p.nodeOutputBytes() >= p.cacheSize
		p.Sequences = p.sharedSequences()
		if p.isLeader() {
			p.Scratch = p.channels * p.tempSize
		}
		if p.Locals == 1 {
			p.mode, p.Sequences, p.Scratch = messageMode, p.channels, p.channels*p.slotSize
		}
		return
	}
	if p.Contiguous && (p.Kind == schedule.Bcast || p.Kind == schedule.Allreduce) {
		p.inOutput = true
	}
	p.slotSize = roundUp(capacity, schedule.LineSize)
	if p.inOutput {
		p.slotSize = 0
	}
	p.Scratch = p.channels * (p.slotSize + p.tempSize)
}

// nodeOutputBytes returns about how many bytes the outputs of this node's ranks have together.
func (p *plan) nodeOutputBytes() int {
	switch p.Kind {
	case schedule.Bcast, schedule.Allreduce, schedule.Allgather, schedule.Allgatherv, schedule.Alltoall:
		return p.Locals * p.Bytes
	case schedule.Reduce, schedule.Gather:
		return p.Bytes
	}
	return p.Locals * p.block
}

// sizeChunks sets chunks and width, and returns the size of the largest chunk.
func (p *plan) sizeChunks(target int) (capacity int) {
	if p.Kind.Irregular() {
		p.chunks = ceilDiv(p.Bytes, max(target, p.Unit))
		for rank := range p.size {
			_, n := p.fragment(0, rank)
			capacity += n
		}
		return capacity
	}
	length, fragments := p.Bytes, 1
	if hasBlocks(p.Kind) {
		length, fragments = p.block, p.size
	}
	if p.Kind == schedule.Alltoall {
		fragments *= p.layout.MaxPerNode()
		if p.Nodes > 1 {
			fragments *= 2 // on the way out, and on the way in
		}
	}
	p.width = min(max(target/fragments/p.Unit, 1)*p.Unit, length)
	if length > 0 {
		p.chunks = ceilDiv(length, p.width)
	}
	return p.width * fragments
}

// fragment returns the range of a rank's block that belongs to a chunk.
func (p *plan) fragment(chunk, rank int) (off, n int) {
	length, width := p.block, p.width
	if p.Kind.Irregular() {
		length = p.operation.BlockSize(p.blockSpace(), rank)
		width = ceilDiv(length/p.Unit, p.chunks) * p.Unit
	}
	off = min(chunk*width, length)
	return off, min(width, length-off)
}

// blockSpace returns the buffer that has every rank's block.
func (p *plan) blockSpace() schedule.Space {
	if p.Kind >= schedule.Gather && p.Kind <= schedule.Gatherv || p.Kind == schedule.Allgather || p.Kind == schedule.Allgatherv {
		return schedule.Output
	}
	return schedule.Input
}

// blockOf returns the start of rank's block on a side that has them all.
func (p *plan) blockOf(s schedule.Space, rank int) schedule.Ref {
	if p.Kind.Irregular() {
		return schedule.Ref{Space: s, Block: int32(rank)}
	}
	return schedule.At(s, rank*p.block)
}

// sizeOf returns the size of the block that blockOf finds.
func (p *plan) sizeOf(s schedule.Space, rank int) int {
	if p.Kind.Irregular() {
		return p.operation.BlockSize(s, rank)
	}
	return p.block
}

func (p *plan) localIndex(rank int) int {
	return p.layout.Position[rank] - p.layout.Starts[p.layout.Node[rank]]
}

// leader returns a node's leader on a channel. A node has one for each network
// link, so that each link is driven by a core of its own.
func (p *plan) leader(node, channel int) int {
	if p.Kind.Rooted() && p.layout.Node[p.Root] == node {
		return p.Root
	}
	ranks := p.layout.Ranks(node)
	return ranks[channel%p.links%len(ranks)]
}

// isLeader reports whether this rank is a leader on any channel.
func (p *plan) isLeader() bool {
	return p.Nodes > 1 && p.leader(p.Node, min(p.Local, p.channels-1)) == p.rank
}

// Steps returns the length of a sequence.
func (p *plan) Steps(sequence int) int {
	switch {
	case p.mode == messageMode:
		return ceilDiv(p.chunks-sequence, p.channels)
	case p.mode == directMode || p.mode == oneShotMode || sequence < firstChannelSequence:
		return p.chunks
	case p.leader(p.Node, sequence-firstChannelSequence) != p.rank:
		return 0
	}
	return ceilDiv(p.chunks-(sequence-firstChannelSequence), p.channels)
}

// Emit replaces b's ops by one step of a sequence.
func (p *plan) Emit(b *schedule.Builder, sequence, step int) {
	b.Reset()
	switch p.mode {
	case directMode:
		p.emitDirect(b, step)
	case aloneMode:
		p.alone(b)
	case oneShotMode:
		p.oneShot(b, step)
	case mappedMode:
		p.passWithinNode(b, step)
	case messageMode:
		c := p.chunk(b, sequence+step*p.channels)
		c.fanInByMessages()
		c.exchange()
		c.fanOutByMessages()
	default:
		p.emitShared(b, sequence, step)
	}
	b.Wait()
}

// Channel returns the number that keeps a sequence's messages apart from those of
// other sequences. A chunk has the same channel in every mode.
func (p *plan) Channel(sequence int) int {
	if p.mode >= sharedMode {
		return max(sequence-firstChannelSequence, 0)
	}
	return sequence
}

func roundUp(n, to int) int { return ceilDiv(n, to) * to }

func ceilDiv(n, by int) int { return (n + by - 1) / by }
