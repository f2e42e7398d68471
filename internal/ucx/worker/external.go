package worker

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/mpi/diag"
	"github.com/gompi/gompi/internal/ucx/lane"
)

// This file adds and removes external peers. The file release.go has the protocol by which two agree to part.

// quarantine is how many indices rest before the first is used again. So a stale one, such as that in a
// group which has outlived its communicators, is taken for no other process for a long time.
const quarantine = 256

// maxSecrets bounds the secrets of one pair. It has several if it is introduced twice at once, and each
// process dials with the one that it got first.
const maxSecrets = 8

// errRemoved is the failure of a peer that has been removed.
var errRemoved = errs.New(errs.ProcFailed, "the process has been disconnected")

// externalTable holds the external peers.
type externalTable struct {
	jobID func() uint64
	// address is this process's, and lanes are those that listen. They are nil until Worker.Address.
	address *Address
	lanes   []lane.Dynamic
	refused error // why other lanes do not listen

	peers     lane.Table[externalPeer] // by index, from the first after the job's
	byID      map[ProcessID]*externalPeer
	unused    []int // indices, longest unused first
	removed   *endpoint
	nodes     map[string]*node
	lastNode  int
	directory directory
	// changed holds the peers for the next step to review, and leaving is set by ReleaseAll.
	changed []*externalPeer
	leaving bool
	// departedSent and departedCarried keep Sent and Departed for the peers that have been removed.
	departedSent    map[string]uint64
	departedCarried map[int]diag.Volume
}

// externalPeer is the engine's record of an external peer, besides its endpoint.
type externalPeer struct {
	lane.External
	address Address
	node    *node
	secrets []lane.PairID
	cancel  context.CancelFunc
	// dialled is set once this process's lanes are ready, and greeted once the peer's are.
	dialled, greeted      bool
	removed, lossDeferred bool
	releaseState
}

// node is a node that some address has named.
type node struct {
	number atomic.Int64
	// peers counts the external ones. A node of this job is kept without any.
	peers int
	own   bool
}

// locate records that a node has ranks of this job. External peers may have been there first.
func (t *externalTable) locate(name string, number int) {
	if t.nodes[name] == nil {
		t.nodes[name] = new(node)
	}
	t.nodes[name].number.Store(int64(number))
	t.nodes[name].own = true
}

func (e *Engine) external(peer int) *externalPeer { return e.externals.peers.Get(peer - e.job.Peers()) }

// Externals yields the index and address of each external peer.
func (e *Engine) Externals() iter.Seq2[int, *Address] {
	return func(yield func(int, *Address) bool) {
		for _, p := range e.externals.byID {
			if !yield(p.Peer, &p.address) {
				return
			}
		}
	}
}

// AddPeers returns the indices of the processes with these addresses, and takes a hold on each. It adds
// those that are new, and begins to connect to them. They must add this process with the same secret.
// AwaitPeers follows, before any message is sent.
//
// Addresses of this job's ranks may be among them. Only from those does the worker learn which external
// peers share a node with such a rank, unless it is this one.
func (w *Worker) AddPeers(addresses []Address, secret *[32]byte) (peers []int, err error) {
	w.Do(func() {
		if _, err = w.listen(); err != nil {
			return
		}
		own := w.externals.jobID()
		for i := range addresses {
			if a := &addresses[i]; a.ID.Job == own && uint(a.ID.Rank) >= uint(w.job.Size) {
				err = errs.New(errs.Arg, "an address names rank %d of this job, which has %d", a.ID.Rank, w.job.Size)
				return
			} else if a.ID.Job == own {
				w.externals.locate(a.Node, w.Node(a.ID.Rank))
			}
		}
		for i := 0; i < len(addresses) && w.halted == nil; i++ {
			peer := addresses[i].ID.Rank
			if addresses[i].ID.Job != own {
				peer = w.holdOrAdd(&addresses[i], secret)
			}
			peers = append(peers, peer)
		}
		err = w.halted
	})
	return peers, err
}

// holdOrAdd needs the lock, and may release it.
func (w *Worker) holdOrAdd(a *Address, shared *[32]byte) (peer int) {
	t, secret := &w.externals, pairSecret(shared, w.externals.address.ID, a.ID)
	for p := t.byID[a.ID]; p != nil; p = t.byID[a.ID] {
		if w.retain(p) || w.halted != nil {
			w.admit(p, secret)
			return p.Peer
		}
	}
	if w.halted != nil {
		return 0
	}
	return w.add(a, w.nameOf(a), secret, t.address.ID.Compare(a.ID) < 0)
}

// AddConnection is AddPeers for one connection with a process. Each is a peer of its own, however many the
// two have, and ends with RemovePeer. First is true in one of the two processes. It needs the lock, and follows Address.
func (w *Worker) AddConnection(a Address, name string, secret *lane.PairSecret, first bool) (peer int) {
	id := secret.ID()
	a.ID = ProcessID{Job: binary.LittleEndian.Uint64(id[:])}
	return w.add(&a, name, secret, first)
}

func (w *Worker) add(a *Address, name string, secret *lane.PairSecret, first bool) (peer int) {
	t := &w.externals
	p := &externalPeer{address: *a, node: t.nodes[a.Node]}
	if p.node == nil {
		t.lastNode++
		p.node = new(node)
		p.node.number.Store(int64(len(w.job.Hosts) + t.lastNode))
		t.nodes[a.Node] = p.node
	}
	p.node.peers++
	p.holds.Store(1)
	p.External = lane.External{
		Peer: w.newIndex(), Name: name, Secret: secret, First: first,
		SameMachine: a.Machine == t.address.Machine, SameNode: a.Node == t.address.Node,
	}
	p.Context, p.cancel = context.WithCancel(context.Background())
	t.peers.Set(p.Peer-w.job.Peers(), p)
	t.byID[a.ID] = p
	var steps []func() error
	for _, l := range t.lanes {
		if connect := l.AddPeer(&p.External); connect != nil {
			steps = append(steps, connect)
		}
	}
	w.admit(p, secret)
	if steps == nil {
		w.greet(p, nil)
	} else {
		go w.dial(p, steps)
	}
	return p.Peer
}

func pairSecret(shared *[32]byte, a, b ProcessID) *lane.PairSecret {
	if a.Compare(b) > 0 {
		a, b = b, a
	}
	mac := hmac.New(sha256.New, shared[:])
	fmt.Fprint(mac, "pair ", a.Job, a.Rank, b.Job, b.Rank)
	return (*lane.PairSecret)(mac.Sum(nil))
}

// admit lets a peer dial with a secret.
func (e *Engine) admit(p *externalPeer, secret *lane.PairSecret) {
	if id := secret.ID(); e.Failure(p.Peer) == nil && len(p.secrets) < maxSecrets && !slices.Contains(p.secrets, id) {
		p.secrets = append(p.secrets, id)
		e.externals.directory.add(id, admission{&p.External, secret})
	}
}

func (e *Engine) newIndex() int {
	t := &e.externals
	if len(t.unused) <= quarantine {
		e.endpoints = append(e.endpoints, nil)
		return len(e.endpoints) - 1
	}
	peer := t.unused[0]
	t.unused, e.endpoints[peer] = t.unused[1:], nil
	return peer
}

func (w *Worker) dial(p *externalPeer, steps []func() error) {
	var err error
	for i := 0; i < len(steps) && err == nil; i++ {
		err = steps[i]()
	}
	w.Do(func() {
		if p.Context.Err() == nil {
			w.greet(p, err)
		}
	})
	w.Wake()
}

// greet sends a new peer the first message, unless a lane has failed to connect. That makes the
// connection whose end will show the peer's death, and gives the peer some credit.
func (e *Engine) greet(p *externalPeer, err error) {
	p.dialled = true
	if err != nil {
		e.lose(p.Peer, err)
		return
	}
	ep, b := e.endpoint(p.Peer), &e.budget
	if ep.failure != nil {
		e.externalFailed(p)
		return
	}
	grant := max(min(b.initial, (b.limit/2-b.lent)/8), 0)
	ep.window, b.lent = ep.window+grant, b.lent+grant
	e.sendControl(ep, creditHeader{kind: kindGreeting, bytes: grant}.encode(), nil)
}

// AwaitPeers returns once each of the peers has connected or failed, which Failure then tells apart. It
// returns false if cancel is closed or the worker halts first.
func (w *Worker) AwaitPeers(peers []int, cancel <-chan struct{}) (done bool) {
	w.Do(func() {
		done = w.Until(func() bool {
			for ; len(peers) > 0; peers = peers[1:] {
				if p := w.external(peers[0]); p != nil && (!p.dialled || !p.greeted) && w.Failure(p.Peer) == nil {
					return false
				}
			}
			return true
		}, cancel) && w.halted == nil
	})
	return done
}

// launcherGrace is how long the launcher has to end the job for a death, before the ranks hear of it.
const launcherGrace = 500 * time.Millisecond

// deferLoss reports whether the loss of a peer is put off. A dying process closes its connections before its
// launcher can know. If that ends the job anyway, the launcher should name the death, and not what it has caused.
func (w *Worker) deferLoss(peer int, cause error) bool {
	p := w.external(peer)
	if p == nil || p.released || w.job.KeepGoing || w.job.Launcher == "" || p.address.Launcher != w.job.Launcher {
		return false
	}
	if !p.lossDeferred {
		p.lossDeferred = true
		time.AfterFunc(launcherGrace, func() {
			w.Do(func() {
				if !p.removed {
					w.lose(peer, cause)
				}
			})
		})
	}
	return true
}

// externalFailed ends the handshakes with a peer that has failed, and admits no more.
func (e *Engine) externalFailed(p *externalPeer) {
	p.cancel()
	e.externals.directory.remove(p.secrets)
	e.reviewSoon(p)
}

// RemovePeer drops an external peer at once, whatever holds it. What is pending with it ends with cause,
// and what it has sent is discarded. The peer sees a lost link. Release is the orderly way.
//
// It must not be called from a lane's delivery, and so not from a hook.
func (e *Engine) RemovePeer(peer int, cause error) {
	p, t := e.external(peer), &e.externals
	if p == nil {
		return
	}
	e.Flush()
	e.FailPeer(peer, cause)
	ep := e.endpoints[peer]
	e.keepTraffic(ep, &p.address)
	for _, l := range t.lanes {
		l.Drop(peer, cause) // FailPeer has not, if no lane reached the peer
		l.RemovePeer(peer)
	}
	e.discardIf(func(m *Message) bool { return m.from == ep })
	e.budget.lent -= ep.window
	ep.creditState = creditState{}
	if t.removed == nil {
		t.removed = &endpoint{failure: errRemoved, inlineLimit: -1}
	}
	e.endpoints[peer], t.unused, p.removed = t.removed, append(t.unused, peer), true
	t.peers.Set(peer-e.job.Peers(), nil)
	delete(t.byID, p.address.ID)
	if p.node.peers--; p.node.peers == 0 && !p.node.own {
		delete(t.nodes, p.address.Node)
	}
}

// lanesFor yields the lanes that may be asked about a peer.
func (e *Engine) lanesFor(peer int) iter.Seq[lane.Lane] {
	return func(yield func(lane.Lane) bool) {
		for _, l := range e.lanes {
			if e.Offers(l, peer) == nil && !yield(l) {
				return
			}
		}
	}
}

// Offers returns why a lane must not be asked about a peer, or nil.
func (e *Engine) Offers(l lane.Lane, peer int) error {
	dynamic, ok := l.(lane.Dynamic)
	switch {
	case !e.IsExternal(peer):
		return nil
	case e.external(peer) == nil:
		return errRemoved
	case !ok:
		return errWithinJob
	case !slices.Contains(e.externals.lanes, dynamic):
		return e.externals.refused
	}
	return nil
}

var errWithinJob = errors.New("it reaches only this job")

// directory implements lane.Directory.
type directory struct {
	mu      sync.Mutex
	entries map[lane.PairID]admission
	added   chan struct{} // closed by the next add; nil if nobody waits
}

type admission struct {
	peer   *lane.External
	secret *lane.PairSecret
}

func (d *directory) add(id lane.PairID, a admission) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.entries == nil {
		d.entries = map[lane.PairID]admission{}
	}
	d.entries[id] = a
	if d.added != nil {
		close(d.added)
		d.added = nil
	}
}

func (d *directory) remove(ids []lane.PairID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, id := range ids {
		delete(d.entries, id)
	}
}

func (d *directory) Await(ctx context.Context, id lane.PairID) (*lane.External, *lane.PairSecret) {
	for {
		d.mu.Lock()
		if d.added == nil {
			d.added = make(chan struct{})
		}
		a, added := d.entries[id], d.added
		d.mu.Unlock()
		if a.peer != nil {
			return a.peer, a.secret
		}
		select {
		case <-added:
		case <-ctx.Done():
			return nil, nil
		}
	}
}
