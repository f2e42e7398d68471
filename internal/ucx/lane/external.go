package lane

import (
	"context"
	"crypto/sha256"
	"sync/atomic"
)

// External is a peer outside this process's job. Its fields do not change.
type External struct {
	// Peer is its index, which is above those of the job. Once the peer has been removed,
	// another may get it.
	Peer int
	// Name describes it in errors.
	Name string
	// Secret is known to the two processes, and to whoever has introduced them.
	Secret *PairSecret
	// First is true in one of the two processes, and false in the other.
	First bool
	// SameMachine is true if loopback reaches it, and SameNode if it may also share memory.
	SameMachine, SameNode bool
	// Context ends when the peer has failed or been removed.
	Context context.Context
}

// PairSecret authenticates the connections between two processes.
type PairSecret [32]byte

// PairID names a PairSecret, and is not secret.
type PairID [16]byte

// ID returns the secret's name.
func (s *PairSecret) ID() PairID {
	sum := sha256.Sum256(append([]byte("gompi pair "), s[:]...))
	return PairID(sum[:])
}

// Directory tells a lane who is dialling it. It is safe from any goroutine.
type Directory interface {
	// Await returns the peer that has the secret with this name. If there is none, it waits
	// for one to be added, and returns nil once ctx ends.
	Await(ctx context.Context, id PairID) (*External, *PairSecret)
}

// Dynamic is a Lane that reaches external peers. No other lane is ever asked about one.
type Dynamic interface {
	Lane
	// Listen begins to accept external peers, and returns this process's address for them. It is
	// called once, and before AddPeer. Until then the lane has nothing open for them.
	Listen(d Directory) ([]byte, error)
	// AddPeer adds a peer, whose address the function given to Start then returns. If the result is
	// not nil, the worker runs it without its lock, and asks for no route before it has returned.
	// An error from it fails the peer.
	//
	// Unlike a peer of the job, one that is external is reported to Sink.Broken when it closes
	// its lane or drops this process. That follows its last message.
	AddPeer(x *External) (connect func() error)
	// RemovePeer follows Drop, outside Poll, and releases all that is left of the peer.
	RemovePeer(peer int)
}

// Table maps the indices of external peers, counted from the first, to what is known of each.
// Get is safe from any goroutine. Set needs the worker's lock.
type Table[T any] struct {
	entries atomic.Pointer[[]atomic.Pointer[T]]
}

// Get returns nil for an index that has no entry.
func (t *Table[T]) Get(i int) *T {
	if entries := t.entries.Load(); entries != nil && uint(i) < uint(len(*entries)) {
		return (*entries)[i].Load()
	}
	return nil
}

// Set stores an entry, which may be nil.
func (t *Table[T]) Set(i int, entry *T) {
	entries := t.entries.Load()
	if entries == nil || i >= len(*entries) {
		grown := make([]atomic.Pointer[T], 2*i+1)
		for old := range i {
			grown[old].Store(t.Get(old))
		}
		entries = &grown
		t.entries.Store(entries)
	}
	(*entries)[i].Store(entry)
}
