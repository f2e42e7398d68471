// Package card is what the verbs lane needs of RDMA adapters. Package ibverbs implements it on
// libibverbs, and package simulated for tests. Numbers have the values that libibverbs gives them.
//
// One goroutine at a time uses a Port and all that it has made.
package card

import (
	"fmt"
	"net/netip"
)

// Library finds and opens a host's ports.
type Library interface {
	// Ports lists every port of every device. The error is why some could not be listed.
	Ports() ([]PortInfo, error)
	Open(Config) (Port, error)
	// PinsSurviveFork reports whether registered memory keeps its pages when the process forks.
	PinsSurviveFork() bool
}

// PortInfo describes a port.
type PortInfo struct {
	Device string
	Number uint8
	// Unusable is why the port cannot carry reliable connections now, or empty.
	Unusable string
	LID      uint16
	// MTU is 1 for 256 bytes, and so on up to 5 for 4096.
	MTU     uint8
	Gbits   int
	GIDs    []GID
	Atomics bool
	// MaxReads is how many reads and atomic operations a connection can have under way.
	MaxReads uint8
	// Distance is how far the device is from this process's cores, where 0 is near.
	Distance int
}

// Name returns the port as "mlx5_0:1".
func (p *PortInfo) Name() string { return fmt.Sprintf("%s:%d", p.Device, p.Number) }

// Protocol is what a GID is an address of.
type Protocol uint8

// The protocols.
const (
	InfiniBand Protocol = iota
	RoCEv1
	RoCEv2
)

func (p Protocol) String() string { return [...]string{"InfiniBand", "RoCE v1", "RoCE v2"}[p] }

// GID is an entry of a port's table of addresses.
type GID struct {
	Index    uint8
	Protocol Protocol
	Value    [16]byte
	// Interface and Subnet are those of a RoCE address, where they are known.
	Interface string
	Subnet    netip.Prefix
}

// Addr returns the GID as an IP address.
func (g *GID) Addr() netip.Addr { return netip.AddrFrom16(g.Value).Unmap() }

// Config says how to open a port. It gets one completion queue for all its work, one shared
// receive queue for its connections, and one queue pair for datagrams.
type Config struct {
	PortInfo
	GID          GID
	TrafficClass uint8
	// The sizes of the queues. Datagrams is that of both their send and their receive queue.
	Completions, Receives, Datagrams int
}

// Address is where a queue pair is.
type Address struct {
	GID       [16]byte
	LID       uint16
	QueuePair uint32
}

// DatagramPadding is the room for a routing header that precedes a received datagram.
const DatagramPadding = 40

// Port is an open port. The memory of all work stays in use until its completion is polled.
type Port interface {
	// Register pins memory. Peers name it by its addresses in this process.
	Register(memory []byte, access Access) (Region, error)
	Deregister(Region)
	// NewQueuePair makes one end of a reliable connection, with a send queue of that depth.
	NewQueuePair(depth int) (QueuePair, error)
	// PostReceive adds a buffer to the shared receive queue.
	PostReceive(id uint64, buffer []byte, key uint32) error

	// DatagramQueuePair returns the number of the queue pair for datagrams.
	DatagramQueuePair() uint32
	PostDatagramReceive(id uint64, buffer []byte, key uint32) error
	// SendDatagram takes an id that no unfinished datagram has. The ids are few.
	SendDatagram(id uint64, to Address, data []byte, key uint32) error

	// Poll fills in completions, and returns how many.
	Poll([]Completion) int
	// Notify has the next completion make EventFD readable, until TakeEvents.
	Notify()
	EventFD() int
	TakeEvents()
	// Close follows that of the queue pairs, and the deregistration of all regions.
	Close() error
}

// Access is the rights of a Region, besides local reads.
type Access uint32

// The rights. RemoteWrite and RemoteAtomic need LocalWrite.
const (
	LocalWrite Access = 1 << iota
	RemoteWrite
	RemoteRead
	RemoteAtomic
)

// Region is registered memory.
type Region struct {
	Handle              uintptr
	LocalKey, RemoteKey uint32
}

// QueuePair is one end of a reliable connection. Its work completes in order. After one
// failure it does no more.
type QueuePair interface {
	Number() uint32
	Connect(Path) error
	Post(*Work) error
	// Halt stops it from taking anything more from its peer.
	Halt()
	// Close ends all its work, which need not give completions.
	Close()
}

// Path is the terms of a connection.
type Path struct {
	Peer Address
	// Sequence is the first packet sequence number, in both directions.
	Sequence      uint32
	MTU, MaxReads uint8
	Atomics       bool
	// A packet is sent again after 4.096 µs << Timeout, up to Retries times.
	Timeout, Retries uint8
}

// Opcode is the kind of a Work.
type Opcode uint32

// The kinds of Work.
const (
	Write       Opcode = 0
	Send        Opcode = 2
	Read        Opcode = 4
	CompareSwap Opcode = 5
	FetchAdd    Opcode = 6
)

// Work is a request on a send queue.
type Work struct {
	ID     uint64
	Opcode Opcode
	// Local is what is sent or written, or takes what is read or fetched.
	Local               []byte
	LocalKey, RemoteKey uint32
	Remote              uint64
	Operand, Compare    uint64
	// Copied says that Local is host memory, so that a short one may go inline with the request.
	Copied bool
}

// Completion is a struct ibv_wc. After a failure only ID, Status and QueuePair are set.
type Completion struct {
	ID        uint64
	Status    Status
	_         [2]uint32
	Bytes     uint32
	_         uint32
	QueuePair uint32
	_         [4]uint32
}

// Status is the outcome of work.
type Status uint32

// The outcomes that the lane tells apart.
const (
	Success         Status = 0
	LocalProtection Status = 4
	Flushed         Status = 5
	RemoteAccess    Status = 10
	RetriesExceeded Status = 12
)

func (s Status) Error() string {
	switch s {
	case LocalProtection:
		return "the card found the local memory not registered"
	case Flushed:
		return "the queue pair has failed"
	case RemoteAccess:
		return "the peer's card refused the access"
	case RetriesExceeded:
		return "the peer's card does not answer"
	}
	return fmt.Sprintf("a work request ended with ibv_wc_status %d", uint32(s))
}
