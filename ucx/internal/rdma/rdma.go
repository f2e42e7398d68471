// Package rdma is the emulated RDMA lane: the verbs model in software. No RDMA
// hardware is involved.
//
// A rank registers memory regions and hands out their keys. Its peers post reads,
// writes and atomic operations on queue pairs, and get a completion for each, in
// any order. Key, bounds and access rights are checked on every operation. Within
// a node, reads and writes use Linux's cross memory attach (CMA), and the target
// does nothing. Everything else crosses the lane's own sockets, as in iWARP, and
// is served by the target's Poll.
//
// The package owns the region table, the queue pairs and their wire format. It
// leaves connections to package sockets, and may not import the worker.
package rdma

import (
	"errors"
	"slices"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/ucx/internal/sockets"
)

// costFactor scales this lane's costs over sockets, so that the tcp lane is chosen
// where the two would tie.
const costFactor = 1.1

// New returns the lane, a lane.Registrar, or why it cannot be used.
func New(job *bootstrap.Job, o sockets.Options) (lane.Lane, error) {
	n := &nic{job: job, portable: o.Portable, pairs: make([]*queuePair, job.Peers())}
	var err error
	if n.Mesh, err = sockets.New(job, "rdma", o, (*responder)(n)); err != nil {
		return nil, err
	}
	node := job.Node[job.Rank]
	neighbours := slices.Contains(job.Node[:job.Rank], node) || slices.Contains(job.Node[job.Rank+1:], node)
	direct := hasProcessVM && neighbours && !o.Portable
	n.regions.init()
	n.cma.call = processVM
	if direct {
		n.allowCMA()
	}
	return n, nil
}

// allowCMA lets the node's other processes reach this one's regions, and this one try theirs.
func (n *nic) allowCMA() {
	n.regions.share()
	n.cma.allowed = true
	if n.job.InProcess == nil && !n.job.Standalone {
		allowSiblingPtrace()
	}
}

// Listen implements lane.Dynamic.
func (n *nic) Listen(d lane.Directory) ([]byte, error) {
	address, err := n.Mesh.Listen(d)
	if err == nil && hasProcessVM && !n.portable && n.regions.shared == nil {
		n.allowCMA()
	}
	return append(n.regions.address().encode(), address...), err
}

// AddPeer implements lane.Dynamic.
func (n *nic) AddPeer(x *lane.External) (connect func() error) {
	connect = n.Mesh.AddPeer(x)
	n.pairs = append(n.pairs, make([]*queuePair, max(x.Peer+1-len(n.pairs), 0))...)
	n.pair(x.Peer).neighbor = x.SameNode
	return connect
}

// RemovePeer implements lane.Dynamic.
func (n *nic) RemovePeer(peer int) {
	n.Mesh.RemovePeer(peer)
	n.pairs[peer] = nil
}

// sameNode reports whether a peer is on this rank's node.
func (n *nic) sameNode(peer int) bool {
	if peer >= n.job.Peers() {
		return n.pair(peer).neighbor
	}
	return n.job.Node[peer] == n.job.Node[n.job.Rank]
}

// nic is the emulated adapter of one rank.
type nic struct {
	*sockets.Mesh
	job       *bootstrap.Job
	addresses func(peer int) []byte
	portable  bool
	regions   regionTable
	cma       cmaEngine
	pairs     []*queuePair
	// waiting counts the work requests that wait for a slot in any queue pair.
	waiting int
}

// Address is a tableAddress followed by the address of the sockets.
func (n *nic) Address() []byte { return append(n.regions.address().encode(), n.Mesh.Address()...) }

func (n *nic) Start(addresses func(peer int) []byte, sink lane.Sink) error {
	n.addresses = addresses
	return n.Mesh.Start(func(peer int) []byte {
		_, sockets := splitAddress(addresses(peer))
		return sockets
	}, sink)
}

func (n *nic) Route(peer int) (lane.Route, error) {
	route, err := n.Mesh.Route(peer)
	if err != nil {
		return route, err
	}
	route.Message.Latency *= costFactor
	route.Message.PerByte *= costFactor
	route.Remote = lane.Cost{Latency: 2 * route.Message.Latency, PerByte: route.Message.PerByte}
	route.Atomics = true
	if q := n.pair(peer); q.direct() {
		route.Remote, route.Direct, route.Via = lane.Cost{Latency: copyLatency, PerByte: q.perByte}, true, "process_vm"
	}
	return route, nil
}

func (n *nic) Link(peer int) lane.Link { return n.pair(peer) }

func (n *nic) pair(peer int) *queuePair {
	if n.pairs[peer] == nil {
		n.pairs[peer] = &queuePair{Link: n.Peer(peer), nic: n, peer: peer, perByte: copyPerByte}
	}
	return n.pairs[peer]
}

func (n *nic) Register(region []byte, access lane.Access) (lane.Key, bool) {
	return n.regions.register(region, access)
}

func (n *nic) Deregister(key lane.Key) { n.regions.deregister(key) }

func (n *nic) Poll() bool {
	if n.cma.queue.empty() {
		return n.Mesh.Poll()
	}
	n.cma.run()
	n.Mesh.Poll()
	return true
}

func (n *nic) Arm(watches []lane.Watch) ([]lane.Watch, bool) {
	watches, idle := n.Mesh.Arm(watches)
	return watches, idle && n.cma.queue.empty()
}

func (n *nic) Drained() bool { return n.cma.queue.empty() && n.waiting == 0 && n.Mesh.Drained() }

func (n *nic) Close() error {
	n.regions.clear()
	return n.Mesh.Close()
}

// Direct says why ranks on this host could not copy straight between their
// memories, as far as one process can tell. They then use sockets.
func Direct(o sockets.Options) error {
	if o.Portable || !hasProcessVM {
		return errors.New("only Linux has process_vm_readv, and this is the portable path")
	}
	return tryProcessVM()
}
