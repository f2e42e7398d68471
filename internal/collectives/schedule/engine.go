package schedule

import (
	"github.com/gompi/gompi/internal/base/freelist"
	"github.com/gompi/gompi/internal/base/locality"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// Port sends and receives messages.
type Port interface {
	// NewTransfer returns a Transfer. Unless done is nil, it calls that under the engine's
	// lock each time that a message ends, possibly before Send or Recv returns.
	NewTransfer(done func(bytes int, err error)) Transfer
}

// Transfer carries one message at a time. It does not keep the Envelope.
type Transfer interface {
	// Send reports whether the message has left at once, without an error.
	Send(*Envelope) (sent bool)
	Recv(*Envelope)
	// Outcome reports whether the message has ended, and how. Bytes is the size that was sent,
	// also if that was too long.
	Outcome() (bytes int, ended bool, err error)
	// Cancel asks for the message to end early.
	Cancel()
}

// Envelope describes a message. Those with the same context, source and tag arrive in order.
//
// Process is the other side's rank in the world, and Peer the source: the sender's rank in the
// communicator. Sig, unless it is 0, must be the same on both sides; if not, the receive ends
// with errs.Type. Ready is for messages to and from reducers: a handshake would queue behind the
// data that flows the other way, and the two directions would alternate instead of overlapping.
type Envelope struct {
	worker.Transfer
	Context uint64
}

// Memory shares memory within a node. See [lane.Shared].
type Memory interface {
	Alloc(size int) (lane.Segment, error)
	Attach(peer int, handle uint64, size int) (lane.Segment, error)
	Detach(lane.Segment)
	Free(lane.Segment)
	Notify(peer int)
	Sleeping(peer int) *uint32
}

// Engine holds what the queues of one rank have in common.
type Engine struct {
	Port Port
	// Memory is nil if ranks share none.
	Memory Memory
	// Device may be nil. It is set before the first collective.
	Device Device
	// FirstReducer is the peer number of reducer 0.
	FirstReducer int
	// Failed reports whether a rank of the world has died.
	Failed func(rank int) bool
	// Revoked reports whether the communicator with this context has been revoked. It may be nil.
	Revoked func(context uint64) bool
	// Unlocked runs a user's function without the engine's lock.
	Unlocked func(func())
	// Inflow counts the posts that this rank has read since it last wrote one.
	Inflow *int
	// SendReport has Deliver called on another rank's engine, or later on this one.
	SendReport func(process int, encoded []byte)
	// Leaving is set once other ranks may leave the job. This one then asks them nothing more.
	Leaving bool

	inquiries
	buffers freelist.List[[]byte]
	segments
}

// Communicator is what schedules need to know of an MPI communicator, as one of
// its ranks sees it.
type Communicator struct {
	// World gives each rank's number in the world.
	World   []int
	Rank    int
	Context uint64
	// SpansJobs is set if some of those numbers are only this rank's own for processes of other jobs.
	SpansJobs bool
	// Layout has the nodes in the order of their first ranks. InRacks, unless it is nil, has them
	// rack by rack.
	Layout, InRacks *Layout
	Cluster         Cluster
	// SharingFailed is set if the ranks of this node cannot share memory, although
	// Cluster.Shared is set. They then use messages. Other nodes do not know of it.
	SharingFailed bool
	// Choose names an algorithm that can run the shape, the same on every rank.
	Choose func(Shape) string
	// Revoke revokes the communicator on all ranks, and returns the error of later calls on it.
	// The evidence is for Queue.Explain. The function outlives the communicator.
	Revoke func(cause error, evidence []byte) error
	// CacheSize is the bytes of the node's last-level cache, or 0 if unknown. It
	// selects only the store instruction of large copies, not the steps of a plan.
	CacheSize int
	// Locality, unless it is nil, says where a rank of the world runs on this rank's node.
	// All ranks of the node must get the same answers.
	Locality func(peer int) locality.Locality

	flatLayout *Layout
	sleeping   []*uint32

	treeByLocality, treeInOrder *NodeTree
}

// Flat returns the layout in which each rank is a node of its own.
func (c *Communicator) Flat() *Layout {
	if c.flatLayout == nil {
		c.flatLayout = c.Layout
		if c.Layout.maxPerNode > 1 {
			c.flatLayout = flatLayout(c.Layout.Size())
		}
	}
	return c.flatLayout
}

// node returns the ranks of this rank's node.
func (c *Communicator) node() []int { return c.Layout.Ranks(c.Layout.Node[c.Rank]) }

// sleepFlags returns Memory.Sleeping of each rank of this rank's node.
func (c *Communicator) sleepFlags(m Memory) []*uint32 {
	if c.sleeping == nil {
		for _, rank := range c.node() {
			c.sleeping = append(c.sleeping, m.Sleeping(c.World[rank]))
		}
	}
	return c.sleeping
}

// Cluster describes the placement of a communicator. It is the same on every rank.
type Cluster struct {
	Ranks, Nodes int
	// MaxPerNode is the most ranks on one node.
	MaxPerNode int
	// Consecutive is set if every node holds consecutive ranks.
	Consecutive bool
	// Shared is set if the ranks of a node can share memory.
	Shared bool
	// Links is the number of network links that every node has.
	Links    int
	Reducers int
	// ChunkLimit, unless it is 0, caps the size of a chunk. Tests use it to get
	// many chunks from small messages.
	ChunkLimit int
}
