package worker

import (
	"time"

	"github.com/gompi/gompi/internal/ucx/lane"
)

// Protocol is a way to move the data of a matched message.
type Protocol uint8

const (
	ByFragments Protocol = iota // copied through the link, both sides working at once
	ByStream                    // from and to the users' memory, by a lane.Streamer
	ByRead                      // the receiver reads all of it remotely
	BySplit                     // the receiver reads one half while the sender writes the other
	Protocols
)

// Choice says how contiguous messages of a range of sizes travel between this
// rank and a peer.
type Choice struct {
	// UpTo is the largest size of the range, which starts after the one before.
	// It is math.MaxInt in the last.
	UpTo           int
	Lane, Protocol string
	Cost           lane.Cost
	// Measured is true if real transfers have corrected the cost.
	Measured bool
}

// Selector chooses lanes and protocols. Package ucx supplies it, with the lanes.
type Selector interface {
	// Select returns the transports for a peer. It opens no connection.
	Select(peer int) (Transports, error)
	// Explain returns the protocol for each range of sizes, and a sentence on why
	// the peer's lane won. Learned is the peer's Policy so far, or nil.
	Explain(peer int, learned Policy) (table []Choice, why string, err error)
}

// EngineSelector is a Selector that also serves external peers, for which it needs Engine.Offers.
type EngineSelector interface {
	Selector
	// SetEngine is called before any other method.
	SetEngine(*Engine)
}

// Transports is what a Selector has chosen for one peer.
type Transports struct {
	// Lane carries every envelope, on Route.
	Lane  lane.Lane
	Route lane.Route
	// Coalesces is set if the lane may hold messages back until a Flush.
	Coalesces bool
	// EagerLimit is the largest message that is sent before it is matched.
	EagerLimit int
	// Registrar is the RDMA lane, which serves ByRead and BySplit, or nil. Direct is set if its remote
	// access is a copy on the caller's core.
	Registrar lane.Registrar
	Direct    bool
	// Memory, unless it is nil, is the peer's address space. Long eager messages may be pulled from it.
	Memory lane.PeerMemory
	Policy
}

// Policy picks the protocol of each rendezvous with one peer.
type Policy interface {
	// Pick returns a protocol that the two buffers allow.
	Pick(size int, s Situation) Protocol
	// Observe reports how long a transfer took.
	Observe(p Protocol, size int, took time.Duration)
}

// Situation is what a Policy knows of a rendezvous besides its size.
type Situation struct {
	// Contiguous describes the receiver's buffer, and Registered the sender's.
	Contiguous, Registered bool
	// Busy is set if this rank has long messages to send, so that its peer probably has some to receive.
	Busy bool
	// Eager is set if the sender chooses, between ByFragments and ByRead.
	Eager bool
	// Timed is set if Observe will follow.
	Timed bool
}

// Explain is Selector.Explain, with what transfers have shown so far.
func (w *Worker) Explain(peer int) (table []Choice, why string, err error) {
	w.Do(func() {
		var learned Policy
		if ep := w.endpoints[peer]; ep != nil {
			learned = ep.Policy
		}
		table, why, err = w.selector.Explain(peer, learned)
	})
	return table, why, err
}

// Rails returns how many separate links lead to a peer. It opens nothing.
func (w *Worker) Rails(peer int) (rails int) {
	w.Do(func() {
		t, _ := w.selector.Select(peer) // a peer out of reach has no rails, and counts as one
		rails = max(t.Route.Rails, 1)
	})
	return rails
}
