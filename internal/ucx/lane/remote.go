package lane

import "errors"

// Key names a registered region to peers. It is never 0.
type Key uint64

// Access is the set of things that peers may do to a region.
type Access uint8

// The rights that a region can grant.
const (
	RemoteRead Access = 1 << iota
	RemoteWrite
	RemoteAtomic
	// Cancellable is no right, but says that the region may be deregistered and reused during a
	// read. That read then fails with ErrKey, or has only the bytes from before.
	Cancellable
	// Lasting is no right either, but says that peers will use the region many times. Once its
	// Deregister has returned, none of their writes or atomic operations takes effect.
	Lasting
)

// The reasons for which a remote operation is refused.
var (
	ErrKey    = errors.New("no region has this key")
	ErrBounds = errors.New("access outside the region")
	ErrAccess = errors.New("the region does not grant this access")
)

// Registrar is a Lane whose links are Remotes.
type Registrar interface {
	Lane
	// Register opens region to peers and keeps it alive until Deregister. The
	// region must not be on a goroutine's stack. It returns false when the
	// table of regions is full, or the system refuses the memory.
	Register(region []byte, access Access) (Key, bool)
	// Deregister closes a region to later operations.
	Deregister(key Key)
}

// AtomicOp is an operation on an aligned 64-bit word.
type AtomicOp uint8

// The atomic operations of the verbs model.
const (
	FetchAdd AtomicOp = iota
	CompareSwap
)

// Remote is a Link that reaches into the peer's registered regions with no
// help from the peer's program. Operations are queued, never refused as full,
// and use their memory until done is called. A completed Write is visible at
// the peer.
type Remote interface {
	Link
	Read(key Key, offset int, dst []byte, done Completion)
	Write(key Key, offset int, src []byte, done Completion)
	// Atomic stores the word's former value in old.
	Atomic(key Key, offset int, op AtomicOp, operand, compare uint64, old *uint64, done Completion)
}
