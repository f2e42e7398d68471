package rma

import (
	"cmp"
	"errors"
	"slices"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/ucx/lane"
)

// Where an RDMA lane carries the messages of all ranks, each registers its memory with that lane.
// A contiguous put or get is then a remote write or read. These complete in any order, also
// relative to requests, so the request that ends an epoch waits for them.

const (
	// maxCopiedPut is the longest put whose data is copied, so that it is complete at the origin at once.
	maxCopiedPut = 8 << 10
	// maxEmulatedGet is the longest remote read in software, whose target copies what it sends.
	maxEmulatedGet = 1 << 20
)

// laneKind tells the other ranks which RDMA lane a rank would use.
type laneKind uint8

const (
	noLane laneKind = iota
	emulatedLane
	hardwareLane
)

// remoteKeys are a rank's registrations of its memory. Each may be 0.
type remoteKeys struct{ Data, Atomics lane.Key }

// remoteAccess is a window's use of an RDMA lane.
type remoteAccess struct {
	// Lane is nil, and kind noLane, in a window that uses none. Neither changes.
	lane lane.Registrar
	kind laneKind
	own  remoteKeys // the worker's lock guards them
}

// remoteTarget is how this rank reaches a target's memory by the lane. The worker's lock guards it.
type remoteTarget struct {
	// A key is 0 if this rank cannot use it, or no longer does.
	remoteKeys
	routed bool // the lane has been asked for its route
}

// findLane returns the lane to the first rank that shares no segment with this one. A window with a
// context uses none: a card may write to a buffer for as long as its peer takes to answer.
func (m creator) findLane() remoteAccess {
	node, peers := m.sharedMemory(), m.parent.Group.World()
	i := slices.IndexFunc(peers, func(peer int) bool { return peer != m.worker.Rank() && (node == nil || !node.Reaches(peer)) })
	if i < 0 || m.stop != nil || m.flavor != Create && m.flavor != Allocate {
		return remoteAccess{}
	}
	switch l, route := m.remoteLane(peers[i]); {
	case l == nil:
		return remoteAccess{}
	case route.Hardware:
		return remoteAccess{lane: l, kind: hardwareLane}
	default:
		return remoteAccess{lane: l, kind: emulatedLane}
	}
}

// register opens this rank's memory to the others, if all have the same lane.
func (m creator) register(r remoteAccess, all []descriptor) error {
	if r.lane == nil || slices.ContainsFunc(all, func(d descriptor) bool { return d.Lane != r.kind }) {
		return nil
	}
	self, unmap := m.self(), m.unmap
	m.remote = r
	m.unmap = func() {
		m.do(func() {
			r.lane.Deregister(m.remote.own.Data)
			r.lane.Deregister(m.remote.own.Atomics)
		})
		unmap()
	}
	if self.mapped && len(self.memory) > 0 {
		m.do(func() {
			// Memory that cannot be registered is reached by requests.
			m.remote.own.Data, _ = r.lane.Register(self.memory, lane.RemoteRead|lane.RemoteWrite|lane.Lasting|lane.Cancellable)
			m.beginRemoteAtomicsLocked()
		})
	}
	keys, err := allgather(m, m.remote.own, nil)
	for rank := range keys {
		m.targets[rank].remote.remoteKeys = keys[rank]
	}
	return err
}

// keysLocked returns the keys with which this rank can reach a target now. After a failure there
// are none, so that a request reports it.
func (w *Window) keysLocked(rank int) remoteKeys {
	r := &w.targets[rank].remote
	if !r.routed {
		r.routed = true
		route, err := w.remote.lane.Route(w.world(rank))
		if err != nil {
			r.Data = 0
		}
		if err != nil || !route.Atomics {
			r.Atomics = 0
		}
	}
	if w.peerErrorLocked(rank) != nil {
		return remoteKeys{}
	}
	return r.remoteKeys
}

// issueRemote starts an access by the lane, or reports false if it must go by requests.
func (w *Window) issueRemote(a *Access, at, n int, parent *completion) bool {
	if a.Kind >= Accumulate {
		return w.issueRemoteAtomic(a, at, n, parent)
	}
	here := &a.Origin
	if a.Kind == Get {
		here = &a.Result
	}
	data, plain := here.Bytes()
	start, contiguous := a.contiguous()
	if !plain || !contiguous || a.Kind == Get && n > maxEmulatedGet && w.remote.kind == emulatedLane {
		return false
	}
	var key lane.Key
	w.do(func() { key = w.keysLocked(a.Rank).Data })
	if key == 0 {
		return false
	}
	w.startAccess(a.Rank, parent, func(x *operation) {
		link, data := x.beginRemote(n), data[:n]
		if a.Kind == Get {
			link.Read(key, at+start, data, x)
			return
		}
		if n <= maxCopiedPut {
			x.request, x.copied = append(x.request, data...), true
			data = x.request
		}
		link.Write(key, at+start, data, x)
	})
	return true
}

// beginRemote passes the creator's reference to the lane.
func (x *operation) beginRemote(bytes int) lane.Remote {
	w := x.w
	w.targets[x.rank].lastUnordered = x.serial
	return w.beginRemoteLocked(w.remote.lane, x.rank, bytes)
}

// Complete implements lane.Completion.
func (x *operation) Complete(err error) {
	w := x.w
	w.endRemoteLocked()
	if x.word.pending {
		err = x.completeAtomic(err)
	}
	switch {
	case err == nil:
	case errors.Is(err, lane.ErrKey):
		err = cmp.Or(w.peerErrorLocked(x.rank), errs.New(errs.Revoked, "rank %d has freed the window", x.rank))
	default:
		err = cmp.Or(w.peerErrorLocked(x.rank), errs.New(errs.ProcFailed, "reaching the memory of rank %d: %w", x.rank, err))
	}
	x.release(err)
}
