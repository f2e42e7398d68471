package rma

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/mpi/core"
)

// Fence is collective. It completes all ranks' accesses and, unless last is set,
// opens an epoch to all of them.
func (w *Window) Fence(last bool) error {
	if !w.plain() {
		return w.synchronizeChecked("Fence", func() error { return w.fenceEpoch(last) })
	}
	return w.result("Fence", w.fenceEpoch(last))
}

func (w *Window) fenceEpoch(last bool) (err error) {
	if w.epochKind() != epochNone || w.exposure.open.Load() {
		if err := w.checkNoEpoch(); err != nil {
			return err
		}
	}
	// Accesses to mapped memory are complete already, and the barrier publishes them.
	if !w.cpuAtomics || w.busyTargets.Load() != 0 {
		l := completeOrQueued
		if w.remote.lane != nil { // a remote read of the next epoch would pass a target's queue
			l = completeAtTarget
		}
		err = w.flush(allRanks, l)
	}
	if w.wordTargets.Load() != 0 {
		w.withdrawRanges()
	}
	next := uint32(fenceOpen)
	if last {
		next = fenceNone
	}
	w.fence.Store(next)
	if barrier := w.collectives.Barrier("Fence"); err == nil {
		err = barrier
	}
	if !w.cpuAtomics {
		_, queued := w.applyOwnQueue()
		err = cmp.Or(err, queued)
	}
	return err
}

// exposure is the epoch of a Post.
type exposure struct {
	open atomic.Bool // changes under mu

	mu sync.Mutex
	// waiting says that a Wait is under way, and owns origins.
	waiting bool
	origins signalWait
}

// signalWait is a wait for a signal from each rank of a group.
type signalWait struct {
	signal signal
	peers  []int       // world ranks that have yet to be heard from
	err    error       // the first failure among the others
	done   func() bool // consumeLocked on this wait
}

func (s *signalWait) reset(signal signal, g *core.Group) {
	s.signal, s.peers, s.err = signal, g.World(), nil
}

// consume takes the signals that have come, and reports whether that was all.
func (w *Window) consume(s *signalWait) bool {
	for ; len(s.peers) > 0; s.peers = s.peers[1:] {
		t := &w.targets[w.comm.Group.RankOf(s.peers[0])]
		if t.in[s.signal].Load() == t.seen[s.signal] {
			return false
		}
		t.seen[s.signal]++
	}
	return true
}

// consumeLocked is consume that does not wait for ranks that have failed.
func (w *Window) consumeLocked(s *signalWait) bool {
	for !w.consume(s) {
		err := w.peerErrorLocked(w.comm.Group.RankOf(s.peers[0]))
		if err == nil {
			return false
		}
		s.peers, s.err = s.peers[1:], cmp.Or(s.err, err)
	}
	return true
}

func (w *Window) awaitSignals(s *signalWait) error {
	if !w.consume(s) {
		w.wait(s.done)
	}
	return s.err
}

// signalGroup signals every rank of g: through shared memory, or by a request
// that follows this rank's earlier ones.
func (w *Window) signalGroup(g *core.Group, s signal) {
	byMessage := false
	for _, peer := range g.World() {
		if out := w.targets[w.comm.Group.RankOf(peer)].out; out != nil {
			out[s].Add(1)
		} else {
			byMessage = true
		}
	}
	w.notify(g.World())
	if !byMessage {
		return
	}
	w.do(func() {
		for _, peer := range g.World() {
			if rank := w.comm.Group.RankOf(peer); w.targets[rank].out == nil {
				x := w.newOperationLocked(rank, nil)
				x.sendRequest(x.withHeld(signalHeader{s}.append(x.request)))
				x.release(nil)
			}
		}
		w.pushLocked()
	})
}

func (w *Window) checkGroup(g *core.Group) error {
	for _, peer := range g.World() {
		if w.comm.Group.RankOf(peer) == core.Undefined {
			return errs.New(errs.Group, "it has a member that is not in the window")
		}
	}
	return nil
}

// Post exposes this rank's memory to a group, until Wait or Test.
func (w *Window) Post(g *core.Group) error {
	return w.synchronize("Post", func() error {
		e := &w.exposure
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.open.Load() {
			return errStillOpen("Post")
		}
		if err := w.checkGroup(g); err != nil {
			return err
		}
		e.open.Store(true)
		e.origins.reset(signalComplete, g)
		w.signalGroup(g, signalPost)
		return nil
	})
}

// Start opens an epoch to a group, and returns once all of it has posted.
func (w *Window) Start(g *core.Group) error {
	return w.synchronize("Start", func() error {
		if err := w.checkGroup(g); err != nil {
			return err
		}
		if err := w.openEpoch(epochStart); err != nil {
			return err
		}
		w.posts.reset(signalPost, g)
		if err := w.awaitSignals(&w.posts); err != nil {
			w.closeEpoch()
			return err
		}
		for _, peer := range g.World() {
			w.targets[w.comm.Group.RankOf(peer)].access.Store(accessStarted)
		}
		w.started.Store(g)
		return nil
	})
}

// Complete completes the accesses since Start here, and tells their targets.
func (w *Window) Complete() error {
	return w.synchronize("Complete", func() (err error) {
		g := w.started.Swap(nil)
		if g == nil {
			return errs.New(errs.Sync, "there was no Start")
		}
		for _, peer := range g.World() {
			rank := w.comm.Group.RankOf(peer)
			w.targets[rank].access.Store(accessNone)
			err = cmp.Or(err, w.prepareComplete(rank))
		}
		w.withdrawRanges()
		w.signalGroup(g, signalComplete)
		for _, peer := range g.World() {
			rank := w.comm.Group.RankOf(peer)
			// Only a reply tells of an access that the target could not check or apply.
			acknowledge := w.flavor == Dynamic || w.targets[rank].device
			err = cmp.Or(err, w.flushMessages(rank, acknowledge), w.peerError(rank))
		}
		w.closeEpoch()
		return err
	})
}

// prepareComplete waits for the accesses that the signal to a rank could overtake.
func (w *Window) prepareComplete(rank int) error {
	if w.targets[rank].out != nil {
		return w.flush(rank, completeOrQueued)
	}
	w.awaitUnordered(rank)
	return nil
}

// Wait closes the epoch of Post, once all its origins have completed.
func (w *Window) Wait() error {
	return w.synchronize("Wait", func() error {
		e := &w.exposure
		e.mu.Lock()
		defer e.mu.Unlock()
		if !e.open.Load() || e.waiting {
			return errNoPost()
		}
		e.waiting = true
		e.mu.Unlock()
		err := w.awaitSignals(&e.origins)
		e.mu.Lock()
		e.waiting = false
		return cmp.Or(err, w.closeExposure())
	})
}

// Test is Wait if that would not block.
func (w *Window) Test() (done bool, err error) {
	err = w.synchronize("Test", func() error {
		e := &w.exposure
		e.mu.Lock()
		defer e.mu.Unlock()
		if !e.open.Load() || e.waiting {
			return errNoPost()
		}
		w.do(func() {
			w.checkContextLocked()
			w.worker.PollUntil(func() bool { return w.consumeLocked(&e.origins) })
			done = w.consumeLocked(&e.origins)
		})
		if !done {
			return nil
		}
		return cmp.Or(e.origins.err, w.closeExposure())
	})
	if !done && err == nil {
		w.yield()
	}
	return done, err
}

func errNoPost() error { return errs.New(errs.Sync, "there was no Post") }

// closeExposure needs exposure.mu.
func (w *Window) closeExposure() error {
	_, err := w.applyOwnQueue()
	w.exposure.open.Store(false)
	return err
}
