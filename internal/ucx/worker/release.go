package worker

import (
	"sync/atomic"

	"github.com/gompi/gompi/internal/ucx/lane"
)

// An external peer stays for as long as either of the two processes holds the other. The two may be
// introduced again at any moment, and must then agree on whether their old link still stands:
//
//   - A process that loses its last hold sends kindRelease.
//   - One that has sent and received that sends kindClose, and is then bound to part.
//   - One that receives kindClose answers alike, unless it has sent its own, and removes the peer.
//   - One that wants the peer again after its kindRelease sends kindRetain. The answer is kindRetained,
//     or else the kindClose that is already on its way. After that both add each other anew.
//
// A lost link stands for kindClose, so the last message need not arrive.

// releaseState is an external peer's state in that protocol.
type releaseState struct {
	holds atomic.Int64
	// released is set from a kindRelease until its kindRetained, and retaining from the kindRetain.
	released, retaining     bool
	peerReleased            bool
	closeSent, closeArrived bool
}

// Hold adds a hold on a peer that has one. It needs no lock, and does nothing for a peer of this job.
func (e *Engine) Hold(peer int) {
	if p := e.external(peer); p != nil {
		p.holds.Add(1)
	}
}

// Release undoes Hold, or AddPeers for one peer.
func (e *Engine) Release(peer int) {
	if p := e.external(peer); p != nil && p.holds.Add(-1) == 0 {
		e.reviewSoon(p)
	}
}

// ReleaseWhenIdle releases peers once nothing is pending on the communicator with this context.
func (e *Engine) ReleaseWhenIdle(context uint64, peers []int) {
	if t := (&idleRelease{e: e, number: context / SubContexts, peers: peers, seen: e.finished - 1}); !t.try() {
		e.Run(t)
	}
}

type idleRelease struct {
	e      *Engine
	number uint64
	peers  []int
	seen   uint64 // Engine.finished at the last try
}

func (t *idleRelease) Advance() (moved, done bool) { return false, t.try() }

func (t *idleRelease) try() bool {
	e := t.e
	if t.seen == e.finished || !e.Idle(t.number*SubContexts) {
		t.seen = e.finished
		return false
	}
	for _, peer := range t.peers {
		e.Release(peer)
	}
	return true
}

// Idle reports whether no operation is pending on the communicator with this context.
func (e *Engine) Idle(context uint64) bool { return len(e.pendingOn(context/SubContexts)) == 0 }

// ReleaseAll gives up every hold, now and later. Once Connected is false, all peers have done so too.
func (e *Engine) ReleaseAll() {
	e.externals.leaving = true
	for _, p := range e.externals.byID {
		e.reviewSoon(p)
	}
}

// Connected reports whether there is an external peer.
func (e *Engine) Connected() bool { return len(e.externals.byID) > 0 }

// retain takes a hold on a peer that may have none. It returns false if the peer has been removed instead.
// It needs the lock, and may release it.
func (w *Worker) retain(p *externalPeer) bool {
	p.holds.Add(1)
	if p.released && !p.retaining && !p.closeSent {
		p.retaining = true
		w.sendStep(p, kindRetain)
		w.Flush()
	}
	w.Until(func() bool { return !p.released || p.removed }, nil)
	return !p.removed
}

func (e *Engine) sendStep(p *externalPeer, kind uint32) {
	e.sendControl(e.endpoint(p.Peer), lane.Header{Kind: kind}, nil)
}

// arriveExternal takes the messages that only an external peer sends.
func (e *Engine) arriveExternal(ep *endpoint, h *lane.Header) bool {
	p := e.external(ep.peer)
	if p == nil {
		return false
	}
	switch h.Kind {
	case kindGreeting:
		p.greeted = true
		e.arriveCredit(ep, decodeCredit(h))
	case kindRelease:
		p.peerReleased = true
	case kindRetain:
		if !p.closeSent {
			p.peerReleased = false
			e.sendStep(p, kindRetained)
		}
	case kindRetained:
		p.released, p.retaining = false, false
	case kindClose:
		p.closeArrived = true
	}
	e.reviewSoon(p)
	return true
}

// reviewSoon has the next step of progress review a peer. That may remove it, which a lane's delivery must not.
func (e *Engine) reviewSoon(p *externalPeer) {
	t := &e.externals
	if t.changed == nil {
		e.Run((*reviewer)(e))
	}
	t.changed = append(t.changed, p)
}

// reviewer is the engine as the Task that reviews the peers whose state has changed.
type reviewer Engine

func (r *reviewer) Advance() (moved, done bool) {
	e, t := (*Engine)(r), &r.externals
	for i := 0; i < len(t.changed); i++ { // a removal adds to it
		e.review(t.changed[i])
	}
	t.changed = nil
	return true, true
}

// review takes the steps of the protocol that are due.
func (e *Engine) review(p *externalPeer) {
	if p.removed {
		return
	}
	unwanted := p.holds.Load() <= 0 || e.externals.leaving
	if e.Failure(p.Peer) != nil || !p.dialled {
		if unwanted || p.released {
			e.RemovePeer(p.Peer, errRemoved)
		}
		return
	}
	if unwanted && !p.released {
		p.released = true
		e.sendStep(p, kindRelease)
	}
	if !p.closeSent && (p.closeArrived || p.released && p.peerReleased && !p.retaining) {
		p.closeSent = true
		e.sendStep(p, kindClose)
	}
	if p.closeArrived {
		e.RemovePeer(p.Peer, errRemoved)
	}
}

// parting reports whether this process has released a peer, so that the loss of their link is no news.
func (e *Engine) parting(peer int) bool {
	p := e.external(peer)
	return p != nil && p.released
}
