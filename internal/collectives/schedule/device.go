package schedule

import (
	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/collectives/reduce"
)

// Device gives a rank access to memory that the CPU cannot address. A call on such
// memory is either staged through the host by Read and Write, or mapped: a few
// ranks of the node map the buffers of all and move the data on the device.
type Device interface {
	// Maps reports whether calls may be mapped. It is the same on all ranks of a node, and never changes.
	Maps() bool
	// Read and Write copy packed bytes from and to a device buffer, from off on.
	// With these alone every collective works.
	Read(dst []byte, src datatype.Buffer, off int) error
	Write(dst datatype.Buffer, off int, src []byte) error
	// Copy copies n packed bytes between device buffers, and reports whether it could without
	// the host. Dst may overlap a later part of src.
	Copy(dst datatype.Buffer, dstOff int, src datatype.Buffer, srcOff, n int) (done bool, err error)
	// Offer describes a call to the node's other ranks in a descriptor of DescriptorSize bytes.
	// It returns nil if the call must be staged.
	Offer(descriptor []byte, call *DeviceCall) Mapping
	// Release undoes the pinning of a segment by Mapping.Open, and then calls end, perhaps without the lock.
	Release(segment []byte, end func())
}

// DeviceCall is a rank's part in a call that may be mapped. It has either whole buffers or blocks.
type DeviceCall struct {
	// Kernel is nil unless the call reduces.
	Kernel *reduce.Kernel
	// Whole has the input and the output. One that this rank does not use is empty.
	Whole [2]datatype.Buffer
	// Blocks has those of the input and the output that stay within the node. Between two ranks
	// they match in order.
	Blocks [2][]Block
	// MustBounce is set for a side that others cannot access where it is.
	MustBounce [2]bool
	// BounceSize is the bytes that a bounce buffer needs for a whole buffer, and Window the
	// bytes of each block that one pass moves if any rank bounces.
	BounceSize, Window int
}

// A Block is the data for, or from, a local rank.
type Block struct {
	Local  int
	Buffer datatype.Buffer
}

const (
	// MaxMapped is the most ranks of a node in a mapped call, and MaxBlocks the most blocks of a side.
	MaxMapped, MaxBlocks = 32, 64
	// MaxBounce is the most bytes of a bounce buffer.
	MaxBounce = 64 << 20
)

// Mapping gives access to the buffers of all the node's ranks, for one call.
//
// A side that cannot be mapped where it is bounces: its rank copies it to or from a buffer of the
// library on the same device, which the others map instead. Such a call goes in passes.
type Mapping interface {
	// Open reads the descriptors of the node's ranks, of which this one is number me. They are
	// valid during the call. Segment is nil on a single node. Otherwise it is the memory that
	// has the slots, and pin says whether so much passes through it that pinning it pays.
	Open(descriptors [][]byte, me int, segment []byte, pin bool)
	// Prepare is polled until done. Unless it is ok on every rank, the Mapping
	// is closed and the call is staged.
	Prepare() (done, ok bool)
	// Node describes the node's buffers. It is valid until Close.
	Node() *MappedNode
	// Bounce queues a copy of n bytes between an offset of a side's bounce buffer and the packed
	// bytes of b from off on: from b for the input, and to b for the output.
	Bounce(side Space, at int, b *datatype.Buffer, off, n int) error
	// Move queues dst = src for n bytes. Several sources are reduced in rank order, and dst may be
	// the same memory as one of them. For a rank that bounces, the bytes are at the offset
	// bounced of its bounce buffer.
	Move(dst, src Place, n, bounced int) error
	// BounceBlocks and MoveBlocks are Bounce and Move for one pass over all blocks. A leader moves
	// those that go to its device.
	BounceBlocks(side Space, pass int) error
	MoveBlocks(pass int)
	// Idle reports whether all queued work has completed or failed.
	Idle() (bool, error)
	// Close is the last call. No work on this rank's buffers is under way then.
	Close()
}

// MappedNode is what a plan must know of a Mapping. Only Bounces differs among the node's ranks.
type MappedNode struct {
	// Leaders lists the local ranks that move the data: one for each device.
	Leaders []int
	// Bounces says which of this rank's sides bounce, and AnyBounces whether one of any rank does.
	Bounces    [2]bool
	AnyBounces bool
	// Passes is the number of passes over the blocks.
	Passes int
}

// Place is an offset into the buffers of one or more local ranks: their inputs if the Place is a
// source, else their outputs. Ranks that have no such buffer are left out. If Host is not nil,
// the Place is that memory instead.
type Place struct {
	// Local is a local rank, one of the constants below, or a value of RanksBelow.
	Local, Off int
	Host       []byte
}

const (
	// AllRanks stands for all the ranks of the node.
	AllRanks = -1 - iota
	// Outgoing and Incoming stand for two buffers of BounceSize bytes that a leader has on its
	// device, for the data that goes to other nodes and that comes from them.
	Outgoing
	Incoming
	noRanks
)

// RanksBelow stands for the local ranks [0, n).
func RanksBelow(n int) int { return noRanks - n }

// Includes reports whether a Place has the buffer of a local rank.
func (p *Place) Includes(local int) bool {
	return p.Host == nil && (p.Local == local || p.Local == AllRanks || p.Local < RanksBelow(local))
}
