package launcher

import (
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/launcher/internal/control"
)

// fence is the launcher's side of a world's PMI-style fence: it collects what each
// peer has put, and sends the whole table to all once every live peer has
// entered.
type fence struct {
	table   [][]byte
	entered map[int]bool
	waiter  int // a rank, not a reducer, that has entered; or -1
	// failed counts the world's failures that the job continued after. The fence does not wait for those peers.
	failed int
}

func (r *run) enterFence(process int, body []byte) {
	w := r.state.peers[process].world
	f := &w.fence
	if f.entered == nil {
		f.table, f.entered, f.waiter = make([][]byte, w.size), map[int]bool{}, -1
	}
	f.table[process-w.first], f.entered[process] = body, true
	first := f.waiter < 0 && !r.state.isReducer(process)
	if first {
		f.waiter = process
	}
	if first || len(f.entered)+f.failed >= len(f.table) {
		r.checkFence(w)
	}
}

// checkEncryption ends a job that is to be encrypted if a peer would send its messages in the clear. Its
// fence shows that: only a library that knows the setting asks for a shared table.
func (r *run) checkEncryption(peer int, fence *bootstrap.Message) {
	if r.settings.Encrypt && len(r.plan.hosts) > 1 && fence.Code < bootstrap.TableInFile {
		r.failJob(&Error{Code: 1, Rank: r.state.peers[peer].shown, Host: r.plan.hostOf[peer].Name, Cause: "cannot encrypt its messages: it was built with an older gompi, or with another MPI library"})
	}
}

// checkFence completes a world's fence if all live peers have entered. It fails a peer
// that has exited without entering, since the others would wait for ever.
func (r *run) checkFence(w *world) {
	f := &w.fence
	complete := f.entered != nil
	for process := w.first; process < w.first+w.size; process++ {
		if f.entered == nil || r.terminating || r.state.rootCause != nil {
			return
		}
		if f.entered[process] {
			continue
		}
		if r.state.peers[process].exited && f.waiter >= 0 {
			r.handleFailure(r.state.missedFence(process, f.waiter))
		}
		complete = complete && r.state.peers[process].state == peerFailed
	}
	if complete && r.deferredCause == nil {
		var to []*host
		if w.first > 0 {
			to = r.plan.hostOf[w.first:][:w.size]
		}
		r.order(to, &control.Message{Kind: control.KindDeliver, Rank: control.AllRanks, Count: w.first, Payload: &bootstrap.Message{Kind: bootstrap.KindTable, Table: f.table}})
		f.table, f.entered = nil, nil
	}
}

// sendToPeers sends a message to every peer that has joined.
func (r *run) sendToPeers(m *bootstrap.Message) {
	r.broadcast(&control.Message{Kind: control.KindDeliver, Rank: control.AllRanks, Payload: m})
}

// broadcastFailure tells the other peers that the job continues without a failed
// one. It also kills that peer, in case part of it still runs.
func (r *run) broadcastFailure(failure *peerFailure) {
	r.kill(failure.peer)
	notice := &bootstrap.Message{Kind: bootstrap.KindPeerFailed, Code: failure.peer, Text: failure.Error.Error()}
	r.faults.tolerated = append(r.faults.tolerated, notice)
	r.state.peers[failure.peer].world.fence.failed++
	r.sendToPeers(notice)
	r.faults.coordinator.MarkDead(failure.peer)
}

// replayFailures sends earlier failure notices to a peer that has just joined.
// The peer may get a notice twice.
func (r *run) replayFailures(process int) {
	for _, notice := range r.faults.tolerated[r.state.peers[process].world.knownFrom:] {
		r.order([]*host{r.plan.hostOf[process]}, &control.Message{Kind: control.KindDeliver, Rank: process, Payload: notice})
	}
}
