package shm

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gompi/gompi/internal/base/locality"
	"github.com/gompi/gompi/internal/ucx/lane"
)

// A peer outside the job has no place in the node's file. Each of the two processes makes the ring that
// it writes, as a file of its own, and dials the other. It hands that ring over, and gets the other's
// node file, for the mailbox and the segments. So the rings' memory ends with the pair. The connection
// stays open, and its end says that the peer is gone.
//
// External peers share one word of the doorbell, in which a peer's bit is its index modulo 64. The
// goroutines that connect ring that bit too, so Poll has nothing else to look at.

var errHungUp = errors.New("shm lane: it has ended, or has dropped this process")

// dialler is a domain that reaches external peers.
type dialler interface {
	// listen returns an address. For each peer that dials it, it calls accept, which reports whether it keeps the ring.
	listen(d lane.Directory, accept func(*lane.External, *pairRing) bool) ([]byte, error)
	// dial makes a ring with the layout y. It calls hungUp once the connection ends.
	dial(x *lane.External, address []byte, y layout, hungUp func()) (*neighbor, error)
}

// pairRing is one direction between two processes of different jobs.
type pairRing struct {
	ring
	fragment int
	// disconnect ends the connection and puts zero pages in the place of the shared ones. Free then
	// gives the addresses up.
	disconnect, free func()
}

// neighbor is what dialling an external peer gives.
type neighbor struct {
	pairRing
	mailbox  mailbox
	bit      uint64 // of this process, in the mailbox's doorbell
	locality locality.Locality
	attach   func(handle uint64, size int) (lane.Segment, error)
}

// externalPeer is the lane's state for an external peer that may share memory.
type externalPeer struct {
	*lane.External
	neighbor atomic.Pointer[neighbor] // nil until the peer has been dialled
	hungUp   atomic.Bool
	// These need the worker's lock.
	localPeer

	mu      sync.Mutex
	inbound *pairRing // nil until the peer has dialled
	closed  bool
}

// externalState is a Lane's record of its external peers.
type externalState struct {
	externals lane.Table[externalPeer]
	// byBit and count need the worker's lock.
	byBit [64][]*externalPeer
	count int
}

func (l *Lane) external(peer int) *externalPeer { return l.externals.Get(peer - len(l.locals)) }

// neighbor returns nil unless an external peer has been dialled.
func (l *Lane) neighbor(peer int) *neighbor {
	if x := l.external(peer); x != nil {
		return x.neighbor.Load()
	}
	return nil
}

// Listen implements lane.Dynamic.
func (l *Lane) Listen(d lane.Directory) ([]byte, error) {
	domain, ok := l.domain.(dialler)
	if !ok {
		return nil, fmt.Errorf("%w: ranks within one process share no memory with others", errors.ErrUnsupported)
	}
	return domain.listen(d, func(from *lane.External, inbound *pairRing) bool {
		x := l.external(from.Peer)
		if x == nil || x.Context != from.Context {
			return false
		}
		x.mu.Lock()
		defer x.mu.Unlock()
		if x.closed || x.inbound != nil {
			return false
		}
		x.inbound = inbound
		l.ringFor(x)
		return true
	})
}

// AddPeer implements lane.Dynamic.
func (l *Lane) AddPeer(added *lane.External) (connect func() error) {
	address := l.address(added.Peer)
	if !added.SameNode || address == nil {
		return nil
	}
	x := &externalPeer{External: added}
	l.externals.Set(x.Peer-len(l.locals), x)
	l.byBit[x.Peer%64] = append(l.byBit[x.Peer%64], x)
	l.count++
	y := layoutFor(len(l.ranks) + l.count)
	return func() error {
		n, err := l.domain.(dialler).dial(added, address, y, func() {
			x.hungUp.Store(true)
			l.ringFor(x)
		})
		if err != nil {
			return fmt.Errorf("shm lane: %w", err)
		}
		x.mu.Lock()
		defer x.mu.Unlock()
		if x.closed {
			n.disconnect()
			n.free()
			return nil
		}
		x.neighbor.Store(n)
		l.ringFor(x)
		return nil
	}
}

// ringFor rings this rank's own doorbell in the name of an external peer. It needs no lock.
func (l *Lane) ringFor(x *externalPeer) {
	atomic.OrUint64(l.mailbox.externalBell(), 1<<(x.Peer%64))
	atomic.StoreUint32(l.mailbox.rung, 1)
	l.sink.Wake()
}

// answerExternal looks at the external peers that have this bit of the doorbell.
func (l *Lane) answerExternal(bit int) {
	for _, x := range l.byBit[bit] {
		n := x.neighbor.Load()
		if n == nil || x.dropped {
			continue
		}
		hungUp := x.hungUp.Load() // before the look at the ring, which then has all its messages
		x.mu.Lock()
		if in := x.inbound; in != nil && x.reader == nil {
			x.reader = &reader{next: in.slot(0), ring: in.ring, lane: l, answers: x.writer, sender: &n.mailbox, peer: x.Peer}
		}
		x.mu.Unlock()
		switch {
		case x.reader != nil && x.reader.ready():
			l.poll(x.reader)
			if hungUp {
				l.ringFor(x)
			}
		case hungUp:
			x.dropped = true
			l.sink.Broken(x.Peer, errHungUp)
		}
	}
}

func (l *Lane) externalLink(peer int) lane.Link {
	x := l.external(peer)
	if n := x.neighbor.Load(); x.writer == nil {
		x.setWriter(&writer{ring: n.ring, lane: l, peer: peer, mailbox: n.mailbox, fragment: n.fragment, bell: n.mailbox.externalBell(), bit: n.bit})
	}
	return x.writer
}

// disconnect lets go of the peer's memory and descriptors. The addresses stay valid, since the
// program's calls may still be looking at its mailbox.
func (x *externalPeer) disconnect() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.closed {
		x.closed, x.reader, x.dropped = true, nil, true
		for _, r := range x.rings() {
			r.disconnect()
		}
	}
}

// rings returns those that exist. Once closed is set it needs no lock.
func (x *externalPeer) rings() (rings []*pairRing) {
	if x.inbound != nil {
		rings = append(rings, x.inbound)
	}
	if n := x.neighbor.Load(); n != nil {
		rings = append(rings, &n.pairRing)
	}
	return rings
}

// RemovePeer implements lane.Dynamic.
func (l *Lane) RemovePeer(peer int) {
	x := l.external(peer)
	if x == nil {
		return
	}
	l.externals.Set(peer-len(l.locals), nil)
	l.byBit[peer%64] = slices.DeleteFunc(l.byBit[peer%64], func(other *externalPeer) bool { return other == x })
	l.count--
	for _, r := range x.rings() {
		r.free()
	}
}
