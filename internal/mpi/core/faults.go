package core

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// This file detects process failures and revokes communicators, as in ULFM.
//
// Only the coordinator declares a rank dead. A rank whose link to a peer breaks
// marks that peer as failed, and notifies it through the coordinator
// (relayUnreachable). A dead peer does not answer. A living one marks the first
// rank as failed in turn, and notifies all ranks of the broken link
// (relayBrokenLink), so that they fail the collectives that need both.

// jobFaults is what a rank knows of the job's failures. The worker's lock guards
// it.
type jobFaults struct {
	// coordinator is nil under another launcher. It does not change.
	coordinator bootstrap.Coordinated
	brokenLinks []brokenLink
	// agreements holds, by key, the callbacks that wait for the coordinator's
	// votes.
	agreements map[string]func(votes [][]byte)
	// firstDeath is the first death that the coordinator announced.
	firstDeath error
	// reported is set once the program has been told of a failure.
	reported atomic.Bool
}

// A brokenLink is two living ranks that have marked each other as failed.
type brokenLink struct {
	a, b  worker.ProcessID
	cause error
}

// commFaults is a communicator's view of the failures. The worker's lock guards
// it.
type commFaults struct {
	// failed holds world ranks, in the order in which the program could learn of
	// their failures. Acknowledged is the start of it.
	failed, acknowledged []int
	// unacknowledged caches the result of state.Failed. It holds while the
	// worker's count of failures equals checkedFailures.
	unacknowledged  error
	checkedFailures int
	// memberFailure caches the result of findMemberFailure. If nil, it holds while
	// the count of failures and broken links equals checkedFaults.
	memberFailure error
	checkedFaults int
	// agreements counts the calls of Agree, Iagree and Shrink, and agreeing is set
	// during one that blocks.
	agreements int
	agreeing   bool
	// abandoning is set while the grace after RevokeForContext runs.
	abandoning bool
}

// The kinds of notice that ranks relay through the coordinator. A notice is its
// kind, an integer argument and a payload.
const (
	relayRevoked     = iota // argument: the context id; payload: a worker.Revocation
	relayUnreachable        // the sender cannot reach the addressee; payload: why
	relayBrokenLink         // argument: the rank that cannot reach the sender; payload: why
)

// initFaults installs the worker's callbacks. It must run before Boot.Listen.
func (j *Job) initFaults() {
	w := j.Worker
	w.Do(func() {
		j.faults.coordinator, _ = j.Boot.(bootstrap.Coordinated)
		j.faults.agreements = map[string]func([][]byte){}
		w.OnLost = func(peer int, cause error) {
			j.relay([]int{peer}, "", relayUnreachable, 0, []byte(cause.Error()))
		}
		// Whoever hears of a revocation over a lane relays it too, since the revoker's
		// own notice may have been lost with its host.
		w.OnRevoke = func(context uint64, r worker.Revocation) { j.relayRevocation(nil, context, r) }
	})
}

// notifyLauncher sends a notice to the coordinator, if there is one. That can
// fail only after the rank has left the job, or when it is about to exit because
// it has lost its launcher.
func (j *Job) notifyLauncher(n *bootstrap.Notice) {
	if m := j.faults.coordinator; m != nil {
		_ = m.Notify(n)
	}
}

// relay sends a notice to those of the given peers that the coordinator knows, or for nil to all. Of notices
// with the same key, unless that is empty, the coordinator forwards the first.
func (j *Job) relay(to []int, key string, kind, arg int, payload []byte) {
	if to != nil {
		if to = j.processesOf(to); len(to) == 0 {
			return
		}
	}
	j.notifyLauncher(&bootstrap.Notice{Kind: bootstrap.Relay, To: to, Key: key, Body: append(Ints(nil).Append(kind, arg), payload...)})
}

func (j *Job) relayRevocation(to []int, context uint64, r worker.Revocation) {
	j.relay(to, j.contextKey(context-context%worker.SubContexts), relayRevoked, int(context), r)
}

// contextKey names a context to the coordinator, which may have several jobs.
func (j *Job) contextKey(context uint64) string {
	if isShared(context) {
		return strconv.FormatUint(context, 16)
	}
	return fmt.Sprintf("%x@%d", context, j.Info.First)
}

// PeerFailed implements bootstrap.Listener.
func (l *listener) PeerFailed(process int, cause string) {
	l.Worker.Do(func() {
		rank, known := (*Job)(l).peerOf(process)
		if !known {
			return
		}
		err := errs.New(errs.ProcFailed, "%s", cause)
		if l.faults.firstDeath == nil {
			l.faults.firstDeath = err
		}
		l.failPeer(rank, err)
	})
}

// Death returns the failure of a rank that the coordinator has declared dead, or
// nil. Unlike Worker.Failure it needs no lock, so it works while the worker is
// blocked.
func (j *Job) Death(rank int) error {
	if process, known := j.processOf(rank); known && j.faults.coordinator != nil {
		if cause, dead := j.faults.coordinator.Death(process); dead {
			return errs.New(errs.ProcFailed, "%s", cause)
		}
	}
	return nil
}

// DeathOr returns a member's death in place of err, if the coordinator announces
// one within firstCauseGrace. It is for a failure to get shared memory from the rank
// that has created it, which happens when that rank dies.
// Its caller does not hold the worker's lock.
func (c *Comm) DeathOr(err error) error {
	for began := time.Now(); time.Since(began) < firstCauseGrace; time.Sleep(time.Millisecond) {
		for _, rank := range c.members() {
			if death := c.Job.Death(rank); death != nil {
				return death
			}
		}
	}
	return err
}

// drainSteps bounds the progress calls that receive a failed peer's last
// messages, since other peers may keep the lanes busy. It is enough to empty a
// shared-memory ring.
const drainSteps = 1024

func (l *listener) failPeer(rank int, cause error) {
	w := l.Worker
	for step := 0; step < drainSteps && w.Progress(); step++ {
	}
	w.FailPeer(rank, cause)
	w.Wake() // the peer may have died after clearing our sleep flag and before waking us
}

// Notice implements bootstrap.NoticeListener.
func (l *listener) Notice(n *bootstrap.Notice) {
	j, w := (*Job)(l), l.Worker
	w.Do(func() {
		defer w.Wake()
		if done := l.faults.agreements[n.Key]; n.Kind == bootstrap.Result && done != nil {
			delete(l.faults.agreements, n.Key)
			done(n.Votes)
		}
		if n.Kind != bootstrap.Relay || len(n.Body) < 2*intSize || w.Halted() != nil {
			return
		}
		arg, payload := Ints(n.Body).At(1), n.Body[2*intSize:]
		from, known := j.peerOf(n.From)
		switch kind := Ints(n.Body).At(0); {
		case kind == relayRevoked && (isShared(uint64(arg)) || known && !w.IsExternal(from)):
			w.Revoke(uint64(arg), worker.Revocation(payload).Err())
		case kind == relayUnreachable && known:
			l.failPeer(from, errs.New(errs.ProcFailed, "lost %s, which says: %s", w.Name(from), payload))
			own := l.Info.Process(l.Info.Rank)
			j.relay(nil, fmt.Sprint("cut ", min(n.From, own), max(n.From, own)), relayBrokenLink, n.From, payload)
		case kind == relayBrokenLink:
			a, knowsA := j.peerOf(min(arg, n.From))
			b, knowsB := j.peerOf(max(arg, n.From))
			if knowsA && knowsB {
				cause := errs.New(errs.ProcFailed, "%s and %s have lost each other: %s", w.Name(a), w.Name(b), payload)
				l.faults.brokenLinks = append(l.faults.brokenLinks, brokenLink{w.Process(a), w.Process(b), cause})
				w.NoteFault()
			}
		}
	})
}

// members returns the peers of both groups, in the same order on all. The caller must not change them.
func (s *state) members() []int {
	if s.Remote == nil {
		return s.Group.world
	}
	both := slices.Concat(s.Group.world, s.Remote.world)
	if !slices.ContainsFunc(both, s.w.IsExternal) {
		slices.Sort(both)
	} else if !s.localFirst() {
		both = slices.Concat(s.Remote.world, s.Group.world)
	}
	return both
}

func (s *state) has(id worker.ProcessID) bool {
	return slices.ContainsFunc(s.members(), func(peer int) bool { return s.w.Process(peer) == id })
}

// Fault returns why no collective on c can complete, or nil: c is revoked, a
// member has failed, or the link between two is broken. It needs the worker's
// lock.
func (c *Comm) Fault() error {
	if err := c.w.Revoked(c.Context); err != nil {
		return err
	}
	f := &c.faults
	if checkedFaults := c.w.Failures() + len(c.Job.faults.brokenLinks); f.memberFailure == nil && f.checkedFaults != checkedFaults {
		f.checkedFaults, f.memberFailure = checkedFaults, c.findMemberFailure()
	}
	return f.memberFailure
}

func (s *state) findMemberFailure() error {
	for _, rank := range s.members() {
		if err := s.w.Failure(rank); err != nil {
			return err
		}
	}
	for _, each := range s.Job.faults.brokenLinks {
		if s.has(each.a) && s.has(each.b) {
			return each.cause
		}
	}
	return nil
}

// FailedSender implements worker.Owner. It returns the failure of a peer that has
// not been acknowledged, which fails a receive from AnySource.
func (s *state) FailedSender() error {
	f := &s.faults
	if f.checkedFailures != s.w.Failures() {
		f.checkedFailures, f.unacknowledged = s.w.Failures(), nil
		for _, rank := range s.peers {
			if err := s.w.Failure(rank); err != nil && !slices.Contains(f.acknowledged, rank) {
				f.unacknowledged = err
				break
			}
		}
	}
	return f.unacknowledged
}

// failedPositions returns the indices of those world ranks that are known to be
// dead or unreachable. It needs the worker's lock.
func (j *Job) failedPositions(ranks []int) (positions []int) {
	for i, rank := range ranks {
		if j.Worker.Failure(rank) != nil && j.Worker.Halted() == nil {
			positions = append(positions, i)
			j.faults.reported.Store(true)
		}
	}
	return positions
}

// Failed returns the peers that this rank knows to be dead or unreachable. With
// acknowledge it also acknowledges all failures. C must not be null.
func (c *Comm) Failed(acknowledge bool) (positions []int) {
	c.w.Do(func() {
		if acknowledge {
			c.acknowledge(math.MaxInt)
		}
		positions = c.Job.failedPositions(c.peers)
	})
	return positions
}

// FailedGroup is MPIX_Comm_get_failed: the failed members of both groups. Each
// result starts with the one before.
func (c *Comm) FailedGroup() (g *Group) {
	c.w.Do(func() { g = NewGroup(slices.Clone(c.failedMembers())) })
	return g
}

// Acknowledge is MPIX_Comm_ack_failed: the first n of FailedGroup no longer fail a
// receive from AnySource or an Agree. It returns all that have been acknowledged.
func (c *Comm) Acknowledge(n int) (g *Group) {
	c.w.Do(func() {
		c.acknowledge(n)
		g = NewGroup(slices.Clone(c.faults.acknowledged))
	})
	return g
}

// failedMembers brings commFaults.failed up to date. It needs the worker's lock.
func (c *Comm) failedMembers() []int {
	f, members := &c.faults, c.members()
	for _, i := range c.Job.failedPositions(members) {
		if !slices.Contains(f.failed, members[i]) {
			f.failed = append(f.failed, members[i])
		}
	}
	return f.failed
}

func (c *Comm) acknowledge(n int) {
	f, failed := &c.faults, c.failedMembers()
	f.acknowledged, f.checkedFailures = failed[:max(len(f.acknowledged), min(n, len(failed)))], -1
}

// Revoke is MPIX_Comm_revoke.
func (c *Comm) Revoke() error {
	err := c.WithContext(nil).Usable() //nolint:staticcheck // nil removes the context
	if err == nil {
		c.w.Do(func() {
			c.RevokeLocked(errors.New("it called Revoke"))
			err = c.w.Halted()
		})
	}
	return err
}

// Revoked reports whether this rank knows c to be revoked. C must not be null.
func (c *Comm) Revoked() (revoked bool) {
	c.w.Do(func() { revoked = c.w.Halted() == nil && c.w.Revoked(c.Context) != nil })
	return revoked
}

// RevokeLocked revokes the communicator at every member, giving cause as the
// reason. The caller holds the worker's lock.
func (c *Comm) RevokeLocked(cause error) {
	if c.w.Revoked(c.Context) != nil {
		return
	}
	r, members := worker.NewRevocation(c.Job.ShownRank(), cause), c.members()
	c.w.Revoke(c.Context, r.Err())
	if len(members) > 1 {
		// The coordinator is sure to reach all. The lanes are quicker, and keep the
		// revocation ahead of this rank's later messages.
		c.Job.relayRevocation(members, c.Context, r)
		c.w.RevokeAt(members, c.Context, r)
	}
}

// unreportedDeath returns the first death, unless the program knows of a failure.
func (j *Job) unreportedDeath() (death error) {
	if !j.faults.reported.Load() {
		j.Worker.Do(func() { death = j.faults.firstDeath })
	}
	return death
}
