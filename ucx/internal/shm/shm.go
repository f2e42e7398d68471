// Package shm is the shared-memory lane between the ranks of one node.
//
// The node has one sparse memory file. It holds a mailbox for each rank, a ring for each
// ordered pair of ranks, and the segments that ranks allocate later. A rank maps a ring when
// it first uses it, so a pair that never talks costs neither memory nor address space. A
// receiver polls the rings that have been busy, and the other senders ring a doorbell in its
// mailbox. A sender pays for a wake-up only when the mailbox says that the receiver sleeps.
//
// The package moves opaque messages. It does not read their headers, and knows nothing of
// matching or protocols.
package shm

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/gompi/gompi/internal/base/locality"
	"github.com/gompi/gompi/internal/base/memorder"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/ucx/lane"
)

var (
	errOtherNode = errors.New("the peer is on another node")
	errNoDomain  = errors.New("the peer does not share this rank's memory")
)

// The values of a mailbox's sleep word.
const (
	awake = iota
	asleep
	asleepForRoom // also to be woken when a ring of its own has room again
)

// domain is the memory that a node's ranks share, and their way to wake each
// other. Ranks are numbered within the node.
type domain interface {
	// id is the same for exactly the ranks that share the memory.
	id() []byte
	mailboxes() []byte
	ring(to, from int) ([]byte, error)
	// start is called once every rank has joined.
	start(sink lane.Sink)
	wake(local int)
	// wakeFD returns the descriptor that wake makes readable, if there is one, and
	// clearWake reads it.
	wakeFD() (fd int, ok bool)
	clearWake()
	alloc(size int) (lane.Segment, error)
	attach(owner int, handle uint64, size int) (lane.Segment, error)
	release(s lane.Segment)
	close() error
}

// Lane is one rank's shared-memory lane.
type Lane struct {
	mailbox mailbox   // this rank's
	active  []*reader // the rings that Poll looks at
	blocked []*writer
	polls   uint
	sink    lane.Sink

	job       *bootstrap.Job
	layout    layout
	domain    domain
	address   func(peer int) []byte
	ranks     []int // world rank by local index, ascending
	locals    []int // local index by world rank, or -1
	me        int
	mailboxes []mailbox
	peers     []localPeer
	externalState
}

// localPeer is the two rings between this rank and another. Each is nil until it is used.
type localPeer struct {
	writer  *writer
	reader  *reader
	dropped bool
	shares  atomic.Bool // its address has been looked up, and names this rank's domain
}

func (p *localPeer) setWriter(w *writer) {
	p.writer = w
	if p.reader != nil {
		p.reader.answers = w
	}
}

// New joins the memory of this rank's node, or says why it cannot.
func New(job *bootstrap.Job) (*Lane, error) {
	l := &Lane{job: job, locals: make([]int, job.Peers())}
	for rank := range l.locals {
		l.locals[rank] = -1
		if job.Node[rank] == job.Node[job.Rank] {
			l.locals[rank] = len(l.ranks)
			l.ranks = append(l.ranks, rank)
		}
	}
	l.me, l.layout = l.locals[job.Rank], layoutFor(len(l.ranks))
	if job.InProcess != nil {
		l.domain = joinHeap(job, l.layout, l.me)
	} else {
		d, err := joinFile(job, l.layout, l.me)
		if err != nil {
			return nil, err
		}
		l.domain = d
		l.publishLocality(locality.Current())
	}
	l.mailboxes = make([]mailbox, len(l.ranks))
	for local := range l.ranks {
		l.mailboxes[local] = l.layout.mailbox(l.domain.mailboxes(), local)
		l.mailboxes[local].wakeUp = func() { l.domain.wake(local) }
	}
	l.mailbox, l.peers = l.mailboxes[l.me], make([]localPeer, len(l.ranks))
	return l, nil
}

func (l *Lane) Name() string    { return "shm" }
func (l *Lane) Address() []byte { return l.domain.id() }
func (l *Lane) Flush()          {}
func (l *Lane) Drained() bool   { return true }

func (l *Lane) Close() error {
	for _, peers := range l.byBit {
		for _, x := range peers {
			x.disconnect()
		}
	}
	return l.domain.close()
}

// local returns the local index of a rank of this job on this node, and -1 for any other peer.
func (l *Lane) local(peer int) int {
	if peer < len(l.locals) {
		return l.locals[peer]
	}
	return -1
}

func (l *Lane) Start(address func(peer int) []byte, sink lane.Sink) error {
	l.address, l.sink = address, sink
	l.domain.start(sink)
	return nil
}

func (l *Lane) Reaches(peer int) bool {
	local := l.local(peer)
	if local < 0 {
		return l.neighbor(peer) != nil
	}
	shares := &l.peers[local].shares
	if !shares.Load() && (peer == l.job.Rank || bytes.Equal(l.address(peer), l.domain.id())) {
		shares.Store(true)
	}
	return shares.Load()
}

func (l *Lane) Route(peer int) (lane.Route, error) {
	if l.local(peer) < 0 && l.external(peer) == nil {
		return lane.Route{}, errOtherNode
	}
	if !l.Reaches(peer) {
		return lane.Route{}, errNoDomain
	}
	cost := lane.Cost{Latency: 200, PerByte: 0.11}
	if l.job.Oversubscribed {
		cost.Latency = 2000 // the peer must first be given a core
	}
	return lane.Route{Message: cost, Rails: 1, Via: "shared memory"}, nil
}

func (l *Lane) Link(peer int) lane.Link {
	to := l.local(peer)
	if to < 0 {
		return l.externalLink(peer)
	}
	p, box := &l.peers[to], l.mailboxes[to]
	if p.writer == nil {
		p.setWriter(&writer{lane: l, peer: peer, mailbox: box, fragment: l.layout.fragment, bell: &box.senders[l.me/64], bit: 1 << (l.me % 64)})
	}
	return p.writer
}

// openRing maps a ring that this rank shares with another, which is lost if that fails.
func (l *Lane) openRing(to, from, other int) (_ ring, ok bool) {
	memory, err := l.domain.ring(to, from)
	if err != nil {
		l.sink.Broken(l.ranks[other], fmt.Errorf("shm lane: rank %d cannot open a ring: %w", l.job.Rank, err))
		return ring{}, false
	}
	return l.layout.ring(memory), true
}

// mailboxOf returns a peer's mailbox, or one that nobody looks at if it has none here.
func (l *Lane) mailboxOf(peer int) *mailbox {
	if local := l.local(peer); local >= 0 {
		return &l.mailboxes[local]
	}
	if n := l.neighbor(peer); n != nil {
		return &n.mailbox
	}
	return &noMailbox
}

var noMailbox = mailbox{sleep: new(uint32), offCore: new(uint32)}

func (l *Lane) Notify(peer int) {
	memorder.Fence()
	l.notify(peer)
}

func (l *Lane) Sleeping(peer int) *uint32 { return l.mailboxOf(peer).sleep }

func (l *Lane) OffCore(peer int) *uint32 { return l.mailboxOf(peer).offCore }

func (l *Lane) NotifyAll(peers []int) {
	memorder.Fence()
	for _, peer := range peers {
		l.notify(peer)
	}
}

func (l *Lane) notify(peer int) {
	if m := l.mailboxOf(peer); atomic.LoadUint32(m.sleep) != awake {
		m.wake()
	}
}

func (l *Lane) Drop(peer int, _ error) {
	if local := l.local(peer); local >= 0 {
		l.peers[local].reader, l.peers[local].dropped = nil, true
	} else if x := l.external(peer); x != nil {
		x.disconnect()
	}
	l.active = slices.DeleteFunc(l.active, func(r *reader) bool { return r.peer == peer })
	l.blocked = slices.DeleteFunc(l.blocked, func(w *writer) bool { return w.peer == peer })
}

func (l *Lane) Alloc(size int) (lane.Segment, error) { return l.domain.alloc(size) }
func (l *Lane) Detach(s lane.Segment)                { l.domain.release(s) }
func (l *Lane) Free(s lane.Segment)                  { l.domain.release(s) }

func (l *Lane) Attach(peer int, handle uint64, size int) (lane.Segment, error) {
	if _, err := l.Route(peer); err != nil {
		return lane.Segment{}, err
	}
	if n := l.neighbor(peer); n != nil {
		return n.attach(handle, size)
	}
	return l.domain.attach(l.locals[peer], handle, size)
}
