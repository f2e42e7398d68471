package launcher

import (
	"fmt"
	"slices"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/launcher/internal/control"
)

// peerState is where a peer, that is a rank or a reducer, is in its life cycle.
type peerState uint8

const (
	peerLaunched     peerState = iota // it has not called Init, and may never
	peerJoined                        // it is between Init and Finalize
	peerFinalized                     // it may exit or join again, or its wrapper script may run another MPI program
	peerDisconnected                  // its connection closed without Finalize; its exit status is awaited
	peerFailed                        // its failure has been handled
)

// jobState is the state machine that decides from the peers' events whether the
// job has failed, and which failure was the root cause. It does no I/O and has
// no timers. Each event method returns the failure that the event implies, or
// nil.
type jobState struct {
	// The first world has size ranks, and then reducers.
	size, reducers int
	peers          []peer
	// shown gives the peer that people know by each number, or -1 for that of a reducer.
	shown   []int
	running int // ranks that have not exited

	// rootCause is the failure that Run returns, or nil.
	rootCause *Error
	// provisional is true while rootCause is an abort or an exit code. Either may
	// only be that rank's reaction to the death of another, so a later report of a
	// killed rank replaces it.
	provisional bool
}

type peer struct {
	host   string
	state  peerState
	exited bool
	// session describes a session that keeps the rank in the job, or is empty.
	session string

	world *world
	shown int
	// These are for a replacement, and for the peer's own Spawn.
	place, appNumber int
	app              *control.App
	binding          control.Rank
}

// omission says what a peer that ended while in the job has failed to do.
func (p *peer) omission() string {
	if p.session != "" {
		return "without closing " + p.session
	}
	return "without calling Finalize"
}

func newJobState(p *plan) *jobState {
	s := &jobState{size: p.size, reducers: len(p.hostOf) - p.size}
	first := &world{size: len(p.hostOf)}
	for i, h := range p.hostOf {
		s.add(peer{host: h.Name, world: first, shown: i})
	}
	return s
}

// add records the next peer.
func (s *jobState) add(p peer) {
	number := len(s.peers)
	s.peers = append(s.peers, p)
	if p.shown == len(s.shown) {
		s.shown = append(s.shown, -1)
	}
	if !s.isReducer(number) {
		s.shown[p.shown] = number
		s.running++
	}
}

func (s *jobState) isReducer(peer int) bool { return peer >= s.size && peer < s.size+s.reducers }

// peerFailure describes how one peer failed.
type peerFailure struct {
	*Error
	peer int
	// killed is true if a signal from outside the job ended the peer.
	killed bool
	// afterFinalize is true if the peer had finalized, so no rank waits for it.
	afterFinalize bool
	// disconnected is true if the peer's connection had already closed.
	disconnected bool
	// aborted is true if the peer called Abort.
	aborted bool
}

// markFailed records a peer's failure. It returns nil if one was recorded
// before.
func (s *jobState) markFailed(rank, code int, cause string) *peerFailure {
	p := &s.peers[rank]
	if p.state == peerFailed {
		return nil
	}
	failure := &peerFailure{Error: &Error{Code: code, Rank: p.shown, Host: p.host, Cause: cause}, peer: rank, afterFinalize: p.state == peerFinalized, disconnected: p.state == peerDisconnected}
	if s.isReducer(rank) {
		failure.Rank, failure.Cause = -1, fmt.Sprintf("lost reducer %d, which %s", rank-s.size, cause)
	}
	p.state = peerFailed
	return failure
}

// setState records that a peer has joined, finalized or disconnected.
func (s *jobState) setState(rank int, to peerState) *peerFailure {
	p := &s.peers[rank]
	if p.state == peerFailed || p.state == peerDisconnected {
		return nil
	}
	p.state = to
	if to == peerFinalized {
		p.session = ""
	}
	if to == peerDisconnected && p.exited {
		return s.missedFinalize(rank)
	}
	return nil
}

// missedFinalize fails a peer that disconnected without Finalize and has no exit
// status of its own, because it ran under a wrapper script.
func (s *jobState) missedFinalize(rank int) *peerFailure {
	return s.markFailed(rank, 1, "ended "+s.peers[rank].omission())
}

// aborted records a call of Abort.
func (s *jobState) aborted(rank, code int, cause string) *peerFailure {
	text := "aborted: " + cause
	if cause == "" {
		text = fmt.Sprintf("called Abort with code %d", code)
	}
	failure := s.markFailed(rank, bootstrap.FailureCode(code), text)
	if failure != nil {
		failure.aborted = true
	}
	return failure
}

// exited records the exit status of a peer's process.
func (s *jobState) exited(rank int, exit *control.Exit) *peerFailure {
	p := &s.peers[rank]
	if !p.exited && !s.isReducer(rank) {
		s.running--
	}
	p.exited = true
	switch {
	case exit.Terminating:
		return nil
	case exit.NotStarted != "":
		return s.markFailed(rank, exit.Code, "could not be started: "+exit.NotStarted)
	case exit.Signal != "":
		failure := s.markFailed(rank, exit.Code, "was killed by "+exit.Signal)
		if failure != nil {
			failure.killed = true
		}
		return failure
	case exit.Code != 0:
		return s.markFailed(rank, exit.Code, fmt.Sprintf("exited with code %d", exit.Code))
	case p.state == peerJoined || p.state == peerDisconnected:
		return s.markFailed(rank, 1, "exited "+p.omission())
	case p.world.spawn != nil || p.world.repair != nil:
		return s.markFailed(rank, 1, "exited without calling Init")
	}
	return nil
}

// missedFence fails a peer that has exited without entering the fence in which
// rank waiter is blocked.
func (s *jobState) missedFence(rank, waiter int) *peerFailure {
	waiter = s.peers[waiter].shown
	if s.peers[rank].state == peerFinalized {
		return s.markFailed(rank, 1, fmt.Sprintf("has finalized and exited, but rank %d still waits for it in Init", waiter))
	}
	return s.markFailed(rank, 1, fmt.Sprintf("exited without calling Init, while rank %d waits for it", waiter))
}

// recordPeerFailure makes a peer's failure the root cause if there is none yet,
// or if the peer was killed and the present cause is provisional.
func (s *jobState) recordPeerFailure(failure *peerFailure) {
	if s.rootCause == nil || s.provisional && failure.killed {
		s.rootCause, s.provisional = failure.Error, !failure.killed
	}
}

// recordJobFailure makes a failure of the whole job the root cause, unless there
// is one already.
func (s *jobState) recordJobFailure(err *Error) {
	if s.rootCause == nil {
		s.rootCause = err
	}
}

// mayBeSecondary reports whether a failure may be the consequence of another:
// some peer has disconnected, and its exit status has not arrived yet.
func (s *jobState) mayBeSecondary(failure *peerFailure) bool {
	return s.rootCause == nil && !failure.killed && !failure.disconnected &&
		slices.ContainsFunc(s.peers, func(p peer) bool { return p.state == peerDisconnected })
}
