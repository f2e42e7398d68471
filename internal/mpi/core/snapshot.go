package core

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gompi/gompi/internal/launcher/monitor"
	"github.com/gompi/gompi/internal/mpi/diag"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// diagnostics is a rank's state for the debugging tools.
type diagnostics struct {
	checker  *checker       // nil unless the job is checked
	profiler *profiler      // nil unless it is traced or profiled
	sampler  *sampler       // nil unless a tool samples the whole job
	pprof    *pprofRecorder // nil unless gompirun asks for Go's profiles
	// instrumented is set if the job is checked, traced or profiled.
	instrumented bool
	opened       time.Time
	failures     failureHistory
	unwinding    unwindingState
	monitor      *monitor.Tree // nil if gompirun or mpitest monitors the job
	activity     activity      // guarded by the worker's lock

	names          map[uint64]string          // of communicators; guarded by the worker's lock
	finalizeCaller atomic.Pointer[diag.Stack] // set once Finalize waits for the other ranks
}

// activity is what a rank's heartbeats remember from one to the next.
type activity struct {
	// counts is the sum of the counts of moves and collectives, and moves the number of heartbeats at
	// which that had changed.
	counts, moves   uint64
	polls, parkings uint64
	// polling is set if the program has polled since anything last moved.
	polling bool
}

// openDiagnostics must run before the first communicator is made.
func (j *Job) openDiagnostics() {
	if j.Info.Check {
		j.checker = newChecker(j)
	}
	j.opened, j.unwinding.interrupted = time.Now(), make(chan struct{})
	j.Worker.Do(j.Worker.ForgetProbe)
	j.instrumented = j.Info.Check || j.Info.Trace || j.Info.Profile
}

// finalFence is the fence of Finalize, with the checks and reports around it.
func (j *Job) finalFence(caller *diag.Stack) error {
	// After a fault, requests and messages are left through no mistake. Faults are counted before
	// the fence, because peers close their links after it.
	var faultless bool
	j.Worker.Do(func() { faultless = j.Worker.Faults() == 0 })
	j.checker.checkFailedCalls()
	if faultless {
		j.checker.checkPendingRequests()
	}
	j.profiler.stop()
	j.pprof.stop()
	if j.sampler != nil {
		j.sampler.stop()
	}
	j.finalizeCaller.Store(caller)
	j.disconnectAll()
	err := j.Boot.Fence()
	j.Worker.Do(func() { faultless = faultless && j.faults.firstDeath == nil })
	if err == nil && faultless {
		j.checker.checkUnreceived()
		j.warnOfRequestsLeft()
	}
	return err
}

const (
	// maxStacks bounds the dump in an answer, so that it fits a frame.
	maxStacks = 32 << 20
	// maxWaitsPerPlace is how many of the goroutines that wait in one place a snapshot lists.
	maxWaitsPerPlace = 16
)

// diagnose answers a query from the job's monitor.
func (j *Job) diagnose(topic string) ([]byte, error) {
	switch topic {
	case diag.AskHeartbeat:
		heartbeat := j.Heartbeat()
		j.profiler.flush()
		j.pprof.flush()
		return diag.Encode(&heartbeat)
	case diag.AskSnapshot, diag.AskStacks:
		s := j.Snapshot()
		dump, whole := diag.Dump()
		unparked := diag.Unparked(diag.Goroutines(dump))
		s.OnlyDone = diag.OnlyDone(unparked, s.Awaited)
		s.Goroutines = diag.Distinct(unparked)
		if !whole {
			s.Goroutines = slices.Insert(s.Goroutines, 0, diag.Goroutine{State: "unknown"})
		}
		s.Goroutines = s.Goroutines[:min(len(s.Goroutines), diag.MaxMessages)]
		if topic == diag.AskStacks {
			s.Stacks = dump[:min(len(dump), maxStacks)]
		}
		return diag.Encode(&s)
	case diag.AskActivity:
		return diag.Encode(j.sampleFor(diag.SampleTime))
	case diag.AskRecheck:
		return diag.Encode(j.sampleFor(diag.RecheckTime))
	case diag.AskPing:
		return nil, nil
	case diag.AskRelease:
		j.ReleaseSends()
		return nil, nil
	case diag.AskInterrupt:
		j.InterruptDeferredCall()
		return nil, nil
	case diag.AskStop:
		j.pprof.stop()
		j.profiler.stop()
		return nil, nil
	}
	return nil, fmt.Errorf("no answer on the topic %q", topic)
}

// ReleaseSends buffers the sends that the checks are holding back.
func (j *Job) ReleaseSends() {
	j.Worker.Do(func() { j.checker.releaseHeld(0) })
}

// Heartbeat reports whether the rank is blocked and whether it has moved. The
// deadlock detector calls it at a steady rate, which also ages the held sends and the
// deferred calls.
func (j *Job) Heartbeat() diag.Heartbeat {
	w := j.Worker
	var heartbeat diag.Heartbeat
	var deferred *deferredCall
	stuck := time.AfterFunc(lockLimit, j.abortIfLockLost)
	w.Do(func() {
		j.checker.releaseHeld(holdHeartbeats)
		heartbeat, deferred = w.Heartbeat(), j.findDeferredCall()
		j.addActivity(&heartbeat)
		heartbeat.Released = j.checker.releasedSends()
		finalizing := j.finalizeCaller.Load() != nil
		heartbeat.Waiting, heartbeat.Unwinding = heartbeat.Waiting || finalizing, deferred != nil
		if finalizing && !w.Transit() {
			heartbeat.Stage = diag.Finalizing
		}
		if j.awaitsOtherLauncher() { // which may yet send anything
			heartbeat.Stage = diag.Busy
		}
	})
	stuck.Stop()
	j.ageDeferredCall(deferred)
	if !heartbeat.Waiting {
		j.exitIfMainIsGone()
	}
	var usage syscall.Rusage
	if j.Info.InProcess == nil && syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		heartbeat.CPU = time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return heartbeat
}

// Snapshot describes the rank, but not its goroutines.
func (j *Job) Snapshot() diag.Snapshot {
	s := diag.Snapshot{Rank: j.ShownRank(), Spawned: j.Info.First > 0, Host: j.Info.Hosts[j.Info.Node[j.Info.Rank]], PID: os.Getpid()}
	if caller := j.finalizeCaller.Load(); caller != nil {
		site := caller.Site()
		s.Finalizing = &site
		if site.Call != "Finalize" && site.Call != "MPI_Finalize" && site.Call != "Close" {
			site = diag.Site{} // the program has returned, and has no line
		}
	}
	for _, f := range j.FailedCalls() {
		s.Failures = append(s.Failures, diag.Failure{Error: f.Err.Error(), Count: f.Count})
	}
	j.Worker.Do(func() { j.describeWork(&s) })
	return s
}

// The methods below need the worker's lock.

// addActivity completes a heartbeat with what has happened since the last one.
func (j *Job) addActivity(heartbeat *diag.Heartbeat) {
	a, counts := &j.activity, heartbeat.Moves
	for q := range j.collectives.queues { // those in shared memory send no message
		counts += q.entered
	}
	polls, parkings := j.Worker.Polls()
	if counts != a.counts {
		a.moves, a.polling = a.moves+1, false
		j.Worker.ForgetProbe()
	} else if polls != a.polls && parkings == a.parkings {
		a.polling = true
	}
	heartbeat.Moves, heartbeat.Waiting = a.moves, heartbeat.Waiting || polls != a.polls
	a.counts, a.polls, a.parkings = counts, polls, parkings
}

func (j *Job) describeWork(s *diag.Snapshot) {
	w := j.Worker
	s.Transit, s.Sent, s.Messages = w.Transit(), w.Sent(), j.unreceived()
	s.Posted, s.Unexpected, s.UnexpectedBytes = w.Depths()
	j.describeParked(s)
	if j.activity.polling {
		j.describePolling(s)
	}
	for q := range j.collectives.queues {
		if q.entered > 0 {
			recent := q.history.upTo(q.entered)
			s.Collectives = append(s.Collectives, diag.Progress{Comm: j.commOf(q.owner.Context), Stream: q.number, Entered: q.entered, Latest: recent[len(recent)-1], Recent: recent})
		}
	}
	slices.SortFunc(s.Collectives, func(a, b diag.Progress) int {
		return cmp.Or(cmp.Compare(a.Comm.ID, b.Comm.ID), cmp.Compare(a.Stream, b.Stream))
	})
}

func (j *Job) describeParked(s *diag.Snapshot) {
	type place struct {
		stack                        diag.Stack
		cancellable, held, unawaited bool
	}
	collectives, listed := j.pendingCollectives(), map[place]int{}
	for p := range j.Worker.Parked() {
		isChannel := p.Channel != nil
		at := place{
			stack: *p.Stack, cancellable: p.Cancellable || slices.ContainsFunc(p.Requests, j.Worker.Cancellable),
			held: slices.ContainsFunc(p.Requests, j.checker.holding), unawaited: isChannel && !diag.Awaited(p.Channel),
		}
		if isChannel && !at.unawaited {
			s.Awaited++
		}
		if listed[at] == maxWaitsPerPlace {
			s.MoreWaits++
			continue
		}
		listed[at]++
		wait := diag.Wait{Site: p.Stack.Site(), Cancellable: at.cancellable, Channel: isChannel, Unawaited: at.unawaited, Unwinding: p.Stack.Unwinding()}
		for _, r := range p.Requests[:min(len(p.Requests), diag.MaxMessages)] {
			op := j.describe(r)
			if o := collectives[r]; o != nil {
				o.describe(&op)
			}
			if op.Kind != "" || op.Call != "" {
				wait.Ops = append(wait.Ops, op)
			}
		}
		s.Waits = append(s.Waits, wait)
	}
}

// describePolling adds what a rank that polls may be waiting for: the message that it last probed
// for, and its pending requests.
func (j *Job) describePolling(s *diag.Snapshot) {
	ops := j.unawaited()
	if d, found := j.Worker.LastProbe(); found && d.Context%worker.SubContexts == 0 {
		ops = slices.Insert(ops, 0, diag.Op{Kind: d.Kind, Call: d.Call, Comm: j.commOf(d.Context), Peer: j.shown(d.Peer), Tag: d.Tag})
	}
	if ops != nil || s.Waits == nil {
		s.Waits = append(s.Waits, diag.Wait{Polling: true, Ops: ops[:min(len(ops), diag.MaxMessages)]})
	}
}

// unawaited returns the program's pending requests for which no goroutine is parked.
func (j *Job) unawaited() (ops []diag.Op) {
	collectives := j.pendingCollectives()
	for r := range j.Worker.Unawaited() {
		if r.Comm().Context%worker.SubContexts != 0 {
			continue
		}
		op := j.describe(r)
		if o := collectives[r]; o != nil {
			o.describe(&op)
		}
		ops = append(ops, op)
	}
	return ops
}

// unreceived returns the first of the program's messages that nothing has received.
func (j *Job) unreceived() (messages []diag.Op) {
	for _, m := range j.Worker.Unexpected() {
		if len(messages) == diag.MaxMessages {
			break
		}
		if m.Context%worker.SubContexts == 0 {
			messages = append(messages, diag.Op{Kind: diag.Message, Comm: j.commOf(m.Context), Peer: j.shown(m.Peer()), Tag: int(m.Tag), Bytes: m.Size})
		}
	}
	return messages
}

// describe returns a pending request as reports show it. A collective adds to that.
func (j *Job) describe(r *Request) diag.Op {
	d := j.Worker.Describe(r)
	op := diag.Op{Kind: d.Kind, Call: d.Call, Comm: j.commOf(d.Context), Held: j.checker.holding(r)}
	if op.Kind != "" {
		op.Peer, op.Tag, op.Bytes, op.Internal = j.shown(d.Peer), d.Tag, d.Bytes, d.Context%worker.SubContexts != 0
	}
	return op
}

// pendingCollectives returns the collectives that have not ended, by their requests.
func (j *Job) pendingCollectives() map[*Request]*collective {
	pending := map[*Request]*collective{}
	for q := range j.collectives.queues {
		for o := range q.Operations() {
			if o, ok := o.Owner.(*collective); ok {
				pending[o.request] = o
			}
		}
	}
	return pending
}

// describe completes the description of a pending collective's request.
func (o *collective) describe(op *diag.Op) {
	op.Kind, op.Stream, op.Nth = diag.Collective, o.queue.number, o.nth
	if c := o.comm; c.Remote != nil {
		op.Members = c.Job.shownAll(slices.Concat(c.Group.world, c.Remote.world))
	} else if c.Context != worldContext || c.Job.Info.First > 0 {
		op.Members = c.Job.shownAll(c.Group.world)
	}
}

// commOf names the communicator that a context id belongs to: by the program's
// name for it, or by the rank that proposed the id and that rank's counter.
func (j *Job) commOf(context uint64) diag.Comm {
	id := context / worker.SubContexts
	c := diag.Comm{ID: id, Name: "world"}
	switch name := j.names[id]; {
	case name != "":
		c.Name = fmt.Sprintf("%q", name)
	case id == selfContext/worker.SubContexts:
		c.ID, c.Name = j.firstNumber(), "self"
	case id != worldContext:
		c.Name = "communicator " + j.label(id)
	case j.Info.First > 0:
		c.Name = fmt.Sprintf("the world of rank %d", j.Info.FirstShown)
	}
	if !isShared(context) { // every job has these numbers
		c.ID ^= uint64(j.Info.First) * 0x9e3779b97f4a7c15
	}
	return c
}

// publishName lets reports use the communicator's name, until it is freed.
// A duplicate that has no context id yet publishes its name once it has.
func (c *Comm) publishName() {
	j, id, name := c.Job, c.Context/worker.SubContexts, c.userName.Load()
	if name == nil || c.Context == worldContext && c.state != j.World.state {
		return
	}
	if j.names == nil {
		j.names = map[uint64]string{}
	}
	if _, known := j.names[id]; !known {
		c.AtFree(func() { delete(j.names, id) })
	}
	j.names[id] = *name
	j.profiler.rename(c.Context, *name, "communicator")
}
