package schedule

// Plan is one rank's part in one collective. The algorithms, which are in
// collectives/internal/algorithm, implement it.
type Plan interface {
	// Init makes this the plan by which the named algorithm runs a prepared operation.
	Init(o *Operation, comm *Communicator, algorithm string)
	// Resize adapts the plan to another operation with the same Key, whose blocks may differ in size.
	Resize(o *Operation, comm *Communicator)
	// Summary returns what the executor must know before the first step.
	Summary() *Summary
	// Steps returns the length of a sequence.
	Steps(sequence int) int
	// Channel returns the number that keeps a sequence's messages apart from those of other sequences.
	Channel(sequence int) int
	// Emit replaces b's ops by one step of a sequence.
	Emit(b *Builder, sequence, step int)
	// OnDevices returns the variant of the plan for an operation whose buffers are in device memory
	// on the whole node, or nil on all its ranks if there is none. It is valid until the next call.
	OnDevices(o *Operation, comm *Communicator) MappedPlan
}

// MappedPlan is a plan whose ops work on a Mapping.
type MappedPlan interface {
	Plan
	// Assign completes the plan, before its first step.
	Assign(*MappedNode)
	// Rest returns the plan that then exchanges the blocks with other nodes, or nil.
	Rest() Plan
}

// NewPlan returns an empty Plan. Importing package collectives sets it.
var NewPlan func() Plan

// Summary describes a Plan to the executor.
type Summary struct {
	Key
	// Algorithm is the algorithm's name, for errors.
	Algorithm string
	// Node is the index of this rank's node among the plan's Nodes, and Local the
	// index of this rank among that node's Locals.
	Node, Nodes, Local, Locals int
	// Sequences is the number of sequences.
	Sequences int
	// Scratch is the bytes of private memory that the ops address.
	Scratch int
	// MaxSignal is the highest value that the plan signals on a flag.
	MaxSignal int
	// ShortBlock is the longest block that travels in a post of blocks, or 0 if there is no such post.
	ShortBlock int
	// AnyShort is set if the plan serves all calls with its Key whose blocks are no longer than that.
	AnyShort bool
	// UsesSegment is set if the plan needs the node's shared memory, and UsesRegion if it needs
	// more of that than the outboxes.
	UsesSegment, UsesRegion bool
	// Witness is a local rank whose post a plan in a region checks while it waits, or -1.
	Witness int
	// Watcher is the local rank that this rank's own post then wakes, or AllPeers.
	Watcher int
	// EarlyExit is set if a rank may finish before all ranks of its node have entered.
	EarlyExit bool
	// Blockwise is set if each block goes directly to its rank, so that one of the
	// wrong size affects no other.
	Blockwise bool
	// BounceSize and Window are those of the DeviceCall of a MappedPlan. It has blocks if Window is not 0.
	BounceSize, Window int
	// NonTemporal is set if the node's outputs are too large to stay in the cache.
	// They are then written with non-temporal stores.
	NonTemporal bool
}
