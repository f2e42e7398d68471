package launcher

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/launcher/port"
	"github.com/gompi/gompi/internal/launcher/resume"
	"github.com/gompi/gompi/launcher/internal/agent"
	"github.com/gompi/gompi/launcher/internal/control"
)

const (
	codeUsage   = 2
	codeTimeout = 110

	defaultKillAfter = 1500 * time.Millisecond
	// exitGrace is how long the launcher waits for the exit status of a rank that
	// has disconnected, since the status gives the cause. It is also how long the
	// other ranks have to finish their output when a rank fails after Finalize.
	exitGrace = 400 * time.Millisecond
	// abandonGrace is how long a cancelled job waits for its agents, and for the
	// reader of its output.
	abandonGrace = 1500 * time.Millisecond
)

// run is one job in progress. Its state belongs to the event loop in execute;
// other goroutines change it by calling post.
type run struct {
	job         *Job
	plan        *plan
	id          string
	apps        []control.App
	replacement string // the lib folder, under ReplaceMPI
	out         *streams

	// settings holds linkSettings.
	settings setting.Settings
	secret   [32]byte
	party    *resume.Party // dials the agents' ports
	starting sync.Mutex    // held while starters are added
	starters []starter
	tree     agentTree

	// These are for the worlds that start later. Lifetime ends with the event loop, and the launcher
	// then waits for the work in the background.
	lifetime   context.Context
	background sync.WaitGroup
	building   sync.Mutex // guards built
	built      *builds
	names      port.Names
	spawns     map[*pendingSpawn]bool
	// unconnected are hosts that a request has named or considered, and late those that it has led to.
	unconnected, late []*host
	nodesOn           map[string]int // by machine

	events chan func()
	done   chan struct{} // closed when the event loop has ended

	state           *jobState
	faults          faultTolerance
	queries         queryTable
	outstanding     int            // connected hosts and unprinted messages that the event loop waits for
	deferredCause   *Error         // becomes the root cause unless a disconnected peer's exit status arrives first
	interrupt       syscall.Signal // the signal that is ending the job
	signaled        bool           // the launcher itself has got such a signal
	interruptedHost *host          // the host whose agent got it first, if the launcher did not
	terminating     bool           // the agents have been told to end
	abandoned       bool           // abandonGrace has passed: stop waiting

	// These hooks may be set before execute, and run on the event loop.
	//
	// onConnected runs once every agent has described its host. An error ends the job before any rank starts.
	onConnected func() error
	// onStart runs once the agents have been told to start the ranks.
	onStart func()
	// onNewRank runs before a later world's rank starts, with the number by which it is shown.
	onNewRank func(shown int, host string)
	// onReport receives what a rank passes to Client.Report.
	onReport func(rank int, topic string, body []byte)
	// onTimeout runs when Job.Timeout has passed, and must call endJob, from any
	// goroutine, to end the job.
	onTimeout func(endJob func())
	// beforeKill runs before the ranks are sent a signal that ends them, and must call kill, on
	// the event loop, to send it.
	beforeKill func(kill func())
	// tolerate reports whether the job goes on after a rank's failure.
	tolerate func(*peerFailure) bool
}

func newRun(job *Job, p *plan) (r *run, err error) {
	var id [6]byte
	rand.Read(id[:])
	r = &run{
		job: job, plan: p, id: hex.EncodeToString(id[:]),
		events: make(chan func(), 256), done: make(chan struct{}),
		state: newJobState(p), outstanding: len(p.hosts),
		nodesOn:    map[string]int{},
		spawns:     map[*pendingSpawn]bool{},
		onStart:    func() {},
		onNewRank:  func(int, string) {},
		onReport:   func(int, string, []byte) {},
		onTimeout:  func(endJob func()) { endJob() },
		beforeKill: func(kill func()) { kill() },
		tolerate:   func(*peerFailure) bool { return false },
	}
	r.onConnected = r.bind
	if r.settings, err = readLinkSettings(job.Programs); err != nil {
		return nil, err
	}
	rand.Read(r.secret[:])
	r.party = (&control.Setup{Secret: r.secret, Timeout: r.settings.FailureTimeout}).Party(control.LauncherID)
	r.initFaultTolerance()
	r.out, err = newStreams(job, p.size, len(p.hostOf))
	return r, err
}

// post runs f on the event loop, unless that has ended.
func (r *run) post(f func()) {
	select {
	case r.events <- f:
	case <-r.done:
	}
}

// after runs f on the event loop once d has passed.
func (r *run) after(d time.Duration, f func()) { time.AfterFunc(d, func() { r.post(f) }) }

// logInBackground prints a message without blocking the event loop, which keeps
// running until it is printed.
func (r *run) logInBackground(format string, args ...any) {
	r.outstanding++
	go func() {
		r.out.logf(format, args...)
		r.post(func() { r.outstanding-- })
	}()
}

// execute starts the job, runs the event loop until the job ends, and returns
// the root cause of a failure.
func (r *run) execute(ctx context.Context) error {
	built := &builds{flags: r.job.BuildFlags}
	if r.job.Debug {
		built.flags = append([]string{debugBuildFlag}, built.flags...) // the last -gcflags for a package counts
	}
	defer built.close()
	defer r.names.Close()
	defer func() {
		r.background.Wait()
		all := slices.Concat(r.plan.hosts, slices.DeleteFunc(r.late, func(h *host) bool { return h.ready }))
		for _, h := range all {
			h.disconnect()
		}
		for _, h := range all {
			h.wait()
		}
		for _, s := range r.starters {
			s.end()
		}
	}()
	defer close(r.done)
	lifetime, end := context.WithCancel(ctx)
	defer end()
	r.lifetime, r.built = lifetime, built
	if err := r.prepare(ctx, built); err != nil {
		return err
	}
	if err := r.onConnected(); err != nil {
		return err
	}
	r.start()
	r.onStart()
	if r.job.Timeout > 0 && !r.job.Debug {
		r.after(r.job.Timeout, func() { r.onTimeout(func() { go r.post(r.timeOut) }) })
	}
	for done := ctx.Done(); r.outstanding > 0 && !r.abandoned; {
		select {
		case event := <-r.events:
			event()
		case sig := <-r.job.Signals:
			r.signal(sig)
		case <-done:
			done = nil
			r.cancel(cancelled(ctx))
		}
	}
	if rootCause := r.state.rootCause; rootCause != nil {
		r.out.finish(rootCause)
		r.explainMemoryCrash(rootCause)
		return rootCause
	}
	return nil
}

// prepare builds the programs and connects to every host. A terminating signal
// cancels it.
func (r *run) prepare(ctx context.Context, built *builds) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	ready := make(chan error, 1)
	go func() {
		err := r.resolveApps(ctx, built)
		if err == nil {
			err = r.makeCoverDir()
		}
		if err == nil {
			err = r.connectAll(ctx, r.plan.hosts)
		}
		ready <- err
	}()
	for {
		select {
		case sig := <-r.job.Signals:
			if number, ok := sig.(syscall.Signal); ok && agent.EndsJob(number) {
				cancel(interrupted(number))
			}
		case err := <-ready:
			if ctx.Err() != nil {
				return cancelled(ctx)
			}
			return err
		}
	}
}

func jobError(code int, format string, args ...any) *Error {
	return &Error{Code: code, Rank: -1, Cause: fmt.Sprintf(format, args...)}
}

func cancelled(ctx context.Context) *Error {
	if err, ok := errors.AsType[*Error](context.Cause(ctx)); ok {
		return err
	}
	return jobError(1, "the job was cancelled: %v", context.Cause(ctx))
}

// handleAgentMessage takes one message from an agent.
func (r *run) handleAgentMessage(h *host, m *control.Message) {
	switch m.Kind {
	case control.KindStarted:
		for i, pid := range m.Pids {
			if i < len(m.Ranks) {
				h.pids[m.Ranks[i]] = pid
			}
		}
		return
	case control.KindFailed:
		r.agentFailed(h, bootstrap.FailureCode(m.Count), m.Text+r.preloadHint(h, m.Text))
		return
	case control.KindInterrupted:
		r.agentInterrupted(h, m.Text)
		return
	case control.KindWarning:
		r.logInBackground("warning: host %s: %s", h.Name, m.Text)
		return
	case control.KindCoverage:
		if m.File != nil {
			r.storeCoverage(h, m.File)
		}
		return
	}
	if m.Rank < 0 || m.Rank >= len(r.plan.hostOf) || r.plan.hostOf[m.Rank] != h {
		return
	}
	switch {
	case m.Kind == control.KindJoined:
		r.state.setState(m.Rank, peerJoined)
		r.faults.coordinator.Joined(m.Rank)
		r.replayFailures(m.Rank)
	case m.Kind == control.KindForward && m.Payload != nil:
		r.handlePeerMessage(m.Rank, m.Payload)
	case m.Kind == control.KindDisconnected:
		r.handleFailure(r.state.setState(m.Rank, peerDisconnected))
		r.after(exitGrace, func() {
			if !r.terminating {
				r.handleFailure(r.state.missedFinalize(m.Rank))
			}
		})
	case m.Kind == control.KindExited && m.Exit != nil:
		r.handleFailure(r.blameInterrupt(r.state.exited(m.Rank, m.Exit)))
	}
	r.peerChanged(m.Rank)
}

// handlePeerMessage takes a message that an agent forwarded from one of its
// peers.
func (r *run) handlePeerMessage(rank int, m *bootstrap.Message) {
	switch m.Kind {
	case bootstrap.KindFence:
		r.checkEncryption(rank, m)
		r.enterFence(rank, m.Body)
	case bootstrap.KindFinalize:
		r.state.setState(rank, peerFinalized)
	case bootstrap.KindAbort:
		r.handleFailure(r.state.aborted(rank, m.Code, m.Text))
	case bootstrap.KindNotify:
		if m.Notice != nil {
			r.faults.coordinator.Handle(rank, m.Notice)
			r.advanceRepairs()
		}
	case bootstrap.KindRequest:
		if m.Request != nil && r.state.peers[rank].state == peerJoined {
			r.handleRequest(caller{rank, m.Seq}, m.Request)
		}
	case bootstrap.KindReport:
		r.onReport(rank, m.Topic, m.Body)
	case bootstrap.KindAnswer:
		r.queries.recordAnswer(rank, m)
	}
}

// peerChanged updates the pending queries and the fence after an event of one
// peer, and ends the job once no rank is running.
func (r *run) peerChanged(rank int) {
	if p := r.state.peers[rank]; p.state != peerJoined || p.exited {
		r.queries.rankEnded(rank)
		r.withdrawSpawnsOf(rank)
		r.checkFence(p.world)
		r.forget(rank)
	}
	if r.state.running == 0 {
		r.state.recordJobFailure(r.deferredCause)
		r.stopAgents(control.KindFinish)
	}
}

func (r *run) broadcast(m *control.Message) { r.order(nil, m) }

// order sends a message to the agents of the given hosts, or for nil to all.
func (r *run) order(to []*host, m *control.Message) {
	if err := r.tree.send(to, *m); err != nil {
		r.failJob(jobError(1, "cannot write to the agents: %v", err))
	}
}
