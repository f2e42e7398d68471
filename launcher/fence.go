package launcher

import (
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/launcher/internal/control"
)

// fence is the launcher's side of the PMI-style fence: it collects what each
// peer has put, and sends the whole table to all once every live peer has
// entered.
type fence struct {
	table   [][]byte
	entered map[int]bool
	waiter  int // a rank, not a reducer, that has entered; or -1
	// tolerated holds the notice of each failure that the job continued after. The
	// fence does not wait for those peers.
	tolerated []*bootstrap.Message
}

func (r *run) enterFence(rank int, body []byte) {
	f := &r.fence
	if f.entered == nil {
		f.table, f.entered, f.waiter = make([][]byte, len(r.state.peers)), map[int]bool{}, -1
	}
	f.table[rank], f.entered[rank] = body, true
	first := f.waiter < 0 && rank < r.plan.size
	if first {
		f.waiter = rank
	}
	if first || len(f.entered)+len(f.tolerated) >= len(f.table) {
		r.checkFence()
	}
}

// checkEncryption ends a job that is to be encrypted if a peer would send its messages in the clear. Its
// fence shows that: only a library that knows the setting asks for a shared table.
func (r *run) checkEncryption(peer int, fence *bootstrap.Message) {
	if r.settings.Encrypt && len(r.plan.hosts) > 1 && fence.Code < bootstrap.TableInFile {
		r.failJob(&Error{Code: 1, Rank: peer, Host: r.plan.hostOf[peer].Name, Cause: "cannot encrypt its messages: it was built with an older gompi, or with another MPI library"})
	}
}

// checkFence completes the fence if all live peers have entered. It fails a peer
// that has exited without entering, since the others would wait for ever.
func (r *run) checkFence() {
	f := &r.fence
	complete := f.entered != nil
	for rank, p := range r.state.peers {
		if f.entered == nil || r.terminating || r.state.rootCause != nil {
			return
		}
		if f.entered[rank] {
			continue
		}
		if p.exited && f.waiter >= 0 {
			r.handleFailure(r.state.missedFence(rank, f.waiter))
		}
		complete = complete && r.state.peers[rank].state == peerFailed
	}
	if complete && r.deferredCause == nil {
		r.sendToPeers(&bootstrap.Message{Kind: bootstrap.KindTable, Table: f.table})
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
	r.order([]*host{r.plan.hostOf[failure.peer]}, &control.Message{Kind: control.KindSignal, Rank: failure.peer, Text: "SIGKILL"})
	notice := &bootstrap.Message{Kind: bootstrap.KindPeerFailed, Code: failure.peer, Text: failure.Error.Error()}
	r.fence.tolerated = append(r.fence.tolerated, notice)
	r.sendToPeers(notice)
	r.faults.coordinator.MarkDead(failure.peer)
}

// replayFailures sends earlier failure notices to a peer that has just joined.
// The peer may get a notice twice.
func (r *run) replayFailures(rank int) {
	for _, notice := range r.fence.tolerated {
		r.order([]*host{r.plan.hostOf[rank]}, &control.Message{Kind: control.KindDeliver, Rank: rank, Payload: notice})
	}
}
