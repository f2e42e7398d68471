// Package lane defines what a transport offers to the worker above it.
//
// A lane declares what it can do and what it costs, never blocks, and answers
// "full" when it is. Protocols, flow control and the choice between lanes live
// above it. The package holds interfaces and plain types only, and imports no
// lane and no worker.
//
// Unless a method says otherwise, the worker calls it with its own lock held,
// so a lane needs no lock for state that only those calls touch. A lane calls
// its Sink and every Completion from Poll alone. Those callbacks may call any
// method of the lane's links, but not Poll.
package lane

import "errors"

// Header travels with every message. Lanes carry it and do not read it.
type Header struct {
	Word0, Word1, Word2 uint64
	Aux                 uint32
	Kind                uint32
}

// HeaderSize is the size of a Header in memory and on the wire.
const HeaderSize = 32

// Cost estimates the one-way time of a transfer as Latency + PerByte*size
// nanoseconds.
type Cost struct{ Latency, PerByte float64 }

// At returns the nanoseconds that size bytes take.
func (c Cost) At(size int) float64 { return c.Latency + c.PerByte*float64(size) }

// Route is how a lane reaches one peer, and at what cost. Asking for it opens nothing.
type Route struct {
	// Message is the cost of Send, and of Stream where the link has it.
	Message Cost
	// Remote is the cost of Read and Write where the link has them.
	Remote Cost
	// Direct is true when Read and Write copy on the caller's own core, so
	// that two peers can each move half of a message at once.
	Direct bool
	// Hardware is true when cards serve Read, Write and Atomic, with no help from the peer's
	// process. They may then be able to use device memory.
	Hardware bool
	// Atomics is true when the link has Atomic, and that is atomic against the operations
	// of every other rank whose route to the peer says so.
	Atomics bool
	// Rails is the number of separate physical links in use, at least 1.
	Rails int
	// Via says how the peer is reached, such as "eth0, eth1".
	Via string
	// Predicted is true while the lane would first have to connect, and can
	// only guess the costs.
	Predicted bool
}

// Lane is one transport of one rank.
type Lane interface {
	// Name is the lane's name in settings and reports.
	Name() string
	// Address is this rank's address on the lane, for its peers' Start.
	Address() []byte
	// Start supplies the peers' addresses, once, before any method below. A peer
	// without the lane has a nil address. The function may be called from any goroutine.
	Start(address func(peer int) []byte, sink Sink) error
	// Route returns the lane's current route to peer, or why it has none.
	Route(peer int) (Route, error)
	// Link returns the link to a peer that has a route, the same one each
	// time. It connects on first use, in the background.
	Link(peer int) Link
	// Poll does a bounded amount of pending work, and reports whether anything
	// moved. With no connection it costs a few nanoseconds.
	Poll() bool
	// Flush starts sending whatever the lane holds back to coalesce. Poll
	// does so too.
	Flush()
	// Arm prepares for the worker's sleep. It appends the descriptors whose
	// readiness means new work, and returns false if work is already waiting.
	// Other methods, Poll too, may be called during the sleep; if one of them
	// creates something new to wait for, it calls Sink.Wake.
	Arm(watch []Watch) ([]Watch, bool)
	// Disarm follows every Arm, after the sleep or in place of it.
	Disarm()
	// Drained reports whether all that was accepted for a live peer has left
	// this process, so that Close loses none of it.
	Drained() bool
	// Drop forgets a dead peer. Its pending Completions get cause from a later
	// Poll, and the lane no longer touches slices that Sink.Place returned for it.
	Drop(peer int, cause error)
	// Close releases everything, goroutines included.
	Close() error
}

// Watch is a descriptor to sleep on.
type Watch struct {
	FD    int32
	Write bool // also wake when it is writable
}

// Link sends to one peer. Its messages arrive once, whole and in order.
type Link interface {
	// MaxPayload is the largest payload of one message, at least 4096. It is
	// also the best size for the fragments of a longer one.
	MaxPayload() int
	// Send takes a message, and is done with payload when it returns. It
	// returns false, having taken nothing, if the link is full; Poll and Arm
	// then treat room on this link as work.
	Send(h Header, payload []byte) bool
	// Reserve returns room for a payload of n > 0 bytes to be built in place,
	// or nil if the link is full. Commit must be the next call on the lane.
	Reserve(n int) []byte
	// Commit sends the reserved payload.
	Commit(h Header)
}

// Streamer is a Link that moves long runs of bytes from and to the user's
// memory without a copy of its own.
type Streamer interface {
	Link
	// Stream queues data for the peer's Sink.Place, as the bytes from offset of
	// transfer id. Fragments may take several rails and arrive in any order, also
	// relative to messages. Data stays in use until done is called.
	Stream(id uint64, offset int, data []byte, done Completion)
	// Abort takes back the data of the stream that has this Completion, with no help from the
	// peer. The next Poll completes it: with ErrAborted if some bytes will never be sent.
	Abort(done Completion)
}

// ErrAborted is the outcome of a stream that Abort has cut short.
var ErrAborted = errors.New("the stream was aborted")

// Completion learns the outcome of a queued operation, exactly once.
type Completion interface{ Complete(err error) }

// Sink receives what a lane delivers.
type Sink interface {
	// Deliver hands over a message. The payload is valid only during the call. If more is
	// false, a caller has what it waits for, and the lane may leave the peer's further
	// messages to the next Poll.
	Deliver(peer int, h *Header, payload []byte) (more bool)
	// Place returns the memory for n streamed bytes at offset of transfer id,
	// or nil to have them discarded.
	Place(peer int, id uint64, offset, n int) []byte
	// Placed reports that n more bytes of transfer id are in place.
	Placed(peer int, id uint64, n int)
	// Broken reports, once, that the lane cannot reach peer or lost it with
	// data in doubt. A peer's orderly Close is not reported.
	Broken(peer int, cause error)
	// Wake makes sure that Poll is called soon, and that a sleeping worker arms
	// anew. It may be called from any goroutine, with or without the lock.
	Wake()
}
