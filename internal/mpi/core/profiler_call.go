package core

import (
	"time"

	"github.com/gompi/gompi/internal/mpi/diag"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// This file is how the core and the layers on it have their calls profiled and traced:
//
//	parts, call := c.BeginCall("ReadAll", core.Waits)
//	defer call.End()
//	... messages and collectives on parts, which do not count again ...
//	call.Moved(n)

// A CallKind says how the profiler accounts for a call.
type CallKind uint8

// The kinds.
const (
	Waits  CallKind = iota // it may block, and counts as waiting time
	Starts                 // it returns at once
	Polls                  // it returns at once, and repeats merge into one span
)

// waitsIf returns the kind of a call that can either wait or poll.
func waitsIf(wait bool) CallKind {
	if wait {
		return Waits
	}
	return Polls
}

const (
	// Polls with less than this between them are one loop.
	pollGap = 20 * time.Microsecond
	// maxProfiledComms is how many communicators a rank's profile keeps apart.
	maxProfiledComms = 256
)

// A TimedCall is one call of the program's. Its methods do nothing on nil, and all but End may run
// under the worker's lock.
type TimedCall struct {
	profiler *profiler
	parts    Comm
	kind     CallKind

	// The profiler's mu guards the rest.
	key   callKey
	span  diag.Span
	stats *diag.CallStats // nil until the call has been recorded
}

// callKey is what a profile tells calls apart by.
type callKey struct {
	name   string
	caller diag.Caller
	comm   *profiledComm
}

// profiledComm is a communicator in the profile. Its Calls are nil.
type profiledComm struct {
	id uint64
	diag.CommStats
}

// Timed reports whether calls on c, which may be nil, are profiled or traced.
func (c *Comm) Timed() bool {
	return c != nil && c.state != nil && c.Job.profiler != nil && !c.untimed
}

// Untimed returns c for the library's own calls, which a profile or trace leaves out. Waits for
// their requests still count, unless they are made under the worker's lock.
func (c *Comm) Untimed() *Comm {
	if !c.Timed() {
		return c
	}
	view := *c
	view.untimed = true
	return &view
}

// BeginCall records the start of a call on c, which may be nil. Parts is c.Untimed, and call is nil
// unless c is Timed. It may not run under the worker's lock.
func (c *Comm) BeginCall(name string, kind CallKind) (parts *Comm, call *TimedCall) {
	if !c.Timed() {
		return c, nil
	}
	t := c.Job.profiler
	call = &TimedCall{profiler: t, parts: *c, kind: kind, key: callKey{name: name}}
	call.parts.untimed = true
	if c.Job.Info.Profile {
		call.key.caller = diag.CurrentCaller()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	call.key.comm = t.commOf(c.Context)
	call.span = diag.Span{Name: name, Row: t.openCalls.add(call), Start: t.now()}
	if kind == Waits {
		t.waiters++
		if t.waiters == 1 {
			t.waited -= call.span.Start
		}
	}
	return &call.parts, call
}

// Moved says that the call gives or gets so many bytes of the program's data. The most that is said
// counts, also after End.
func (k *TimedCall) Moved(bytes int) {
	if k != nil {
		k.profiler.mu.Lock()
		defer k.profiler.mu.Unlock()
		k.raise(bytes)
	}
}

func (k *TimedCall) raise(bytes int) {
	more := max(bytes-k.span.Bytes, 0)
	k.span.Bytes += more
	k.profiler.bytes += uint64(more)
	if k.stats != nil {
		k.stats.Bytes += uint64(more)
	}
}

// Gave is Moved for data that is meant for one rank of the communicator, and counts as traffic to it.
func (k *TimedCall) Gave(rank, bytes int) {
	if k != nil {
		k.exchanged(k.profiler.addressed, rank, bytes)
	}
}

// Fetched is Moved for data that comes from a rank which makes no call to send it.
func (k *TimedCall) Fetched(rank, bytes int) {
	if k != nil {
		k.exchanged(k.profiler.fetched, rank, bytes)
	}
}

func (k *TimedCall) exchanged(traffic map[int]diag.Volume, rank, bytes int) {
	k.profiler.mu.Lock()
	defer k.profiler.mu.Unlock()
	if peers := k.parts.peers; uint(rank) < uint(len(peers)) && bytes >= 0 {
		k.raise(bytes)
		if peer := k.profiler.job.shown(peers[rank]); peer != diag.OtherJob {
			traffic[peer] = traffic[peer].Plus(diag.Volume{Messages: 1, Bytes: uint64(bytes)})
		}
	}
}

// countOnMatch makes a receive report its length to k once that is known.
func (k *TimedCall) countOnMatch(t *Transfer) {
	if k == nil {
		return
	}
	var hooks Hooks
	if t.Hooks != nil {
		hooks = *t.Hooks
	}
	onMatch, room, grows := hooks.OnMatch, t.Buffer.Size(), hooks.Allocate != nil
	hooks.OnMatch = func(m worker.Match) {
		if grows {
			room = m.Size
		}
		k.Moved(min(m.Size, room))
		if onMatch != nil {
			onMatch(m)
		}
	}
	t.Hooks = &hooks
}

// End records the end of the call.
func (k *TimedCall) End() {
	if k != nil && k.end() {
		k.profiler.flush()
	}
}

// end reports whether the batch is full.
func (k *TimedCall) end() bool {
	t := k.profiler
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.now()
	switch k.kind {
	case Waits:
		t.waiters--
		if t.waiters == 0 {
			t.waited += now
		}
	case Polls:
		since := k.span.Start
		if since-t.lastPoll < pollGap {
			since = t.lastPoll
		}
		if t.waiters == 0 {
			t.polled += now - since
		}
		t.lastPoll = now
	}
	if !t.stopped {
		k.record(now)
	}
	t.openCalls.remove(k.span.Row)
	return t.batch.Len() >= batchSize
}

// record adds the call to the profile and the trace.
func (k *TimedCall) record(now time.Duration) {
	t, s := k.profiler, k.span
	s.Length = now - s.Start
	if k.stats = t.calls[k.key]; k.stats == nil {
		k.stats = new(diag.CallStats)
		t.calls[k.key] = k.stats
	}
	*k.stats = k.stats.Plus(diag.CallStats{Count: 1, Bytes: uint64(s.Bytes), Time: s.Length, Longest: s.Length})
	if !t.job.Info.Trace {
		return
	}
	// The message ends that were recorded during the call go in its row.
	kept := len(t.pendingFlows)
	for ; kept > 0 && t.pendingFlows[kept-1].At >= s.Start; kept-- {
		t.pendingFlows[kept-1].Row = s.Row
	}
	t.batch.Flows, t.pendingFlows = append(t.batch.Flows, t.pendingFlows[kept:]...), t.pendingFlows[:kept]
	if n := len(t.batch.Spans); k.kind == Polls && !s.Unfinished && n > 0 {
		if last := &t.batch.Spans[n-1]; last.Name == s.Name && last.Row == s.Row && s.Start-last.Start-last.Length < pollGap {
			last.Length = now - last.Start
			return
		}
	}
	t.batch.Spans = append(t.batch.Spans, s)
}

// timeCompletion is the Timer of a communicator's wire.
func (s *state) timeCompletion(name string, blocks bool) (end func()) {
	_, call := (&Comm{state: s}).BeginCall(name, waitsIf(blocks))
	return call.End
}

// commOf returns the entry for the communicator of a context id. It needs mu.
func (t *profiler) commOf(context uint64) *profiledComm {
	id := context / worker.SubContexts
	if t.comms[id] == nil && len(t.comms) >= maxProfiledComms && id > selfContext/worker.SubContexts {
		id = diag.OtherComms
	}
	if t.comms[id] == nil {
		t.comms[id] = &profiledComm{id, diag.CommStats{Name: t.defaultName("communicator", id)}}
	}
	return t.comms[id]
}

func (t *profiler) defaultName(kind string, id uint64) string {
	switch id {
	case worldContext:
		return "world"
	case selfContext / worker.SubContexts:
		return "self"
	case diag.OtherComms:
		return "(others)"
	}
	return kind + " " + t.job.label(id)
}

// rename gives a communicator's entry the program's name, or else one for a kind of object.
func (t *profiler) rename(context uint64, name, kind string) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch c := t.commOf(context); {
	case c.id == diag.OtherComms:
	case name != "":
		c.Name, c.Named = shortName(name), true
	default:
		c.Name, c.Named = t.defaultName(kind, c.id), false
	}
}

// ProfileAs makes a profile list the calls on c as those on an object of some kind, such as
// "window", whose own communicator it is.
func (c *Comm) ProfileAs(kind string) {
	if c.Timed() {
		c.Job.profiler.rename(c.Context, "", kind)
	}
}
