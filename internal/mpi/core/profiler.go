package core

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/freelist"
	"github.com/gompi/gompi/internal/collectives/schedule"
	"github.com/gompi/gompi/internal/mpi/diag"
)

const (
	// batchSize is how many trace events a rank collects before it sends them to
	// the launcher. The send blocks if the launcher is behind.
	batchSize = 4096
	// Polls of one name with less than this between them make one span.
	pollGap = 20 * time.Microsecond

	// clockExchanges is the number of round trips that align a node's clock.
	clockExchanges = 32
)

// A callKind says how the profiler accounts for a call.
type callKind uint8

const (
	waits  callKind = iota // it may block, and counts as waiting time
	starts                 // it returns at once
	polls                  // it returns at once, and repeats merge into one span
)

// waitsIf returns the kind of a call that can either wait or poll.
func waitsIf(wait bool) callKind {
	if wait {
		return waits
	}
	return polls
}

// profiler times a rank's calls for gompirun --profile and --trace. The methods
// that a job calls do nothing on a nil profiler.
type profiler struct {
	job     *Job
	epoch   time.Time
	offset  time.Duration // from rank 0's epoch to this one
	earlier timing

	sending sync.Mutex // keeps the reports in order

	mu       sync.Mutex
	stopped  bool
	open     []openCall // the calls under way, by row; one without a name is free
	freeRows freelist.List[int]
	// pendingFlows are the message ends that belong to calls still under way.
	pendingFlows []diag.Flow
	batch        diag.Batch
	calls        map[string]diag.CallStats
	callers      map[diag.CCall]diag.CallStats // nil until a call comes from C
	waiters      int
	waited       time.Duration // less the start of the present wait, if there is one
}

// openCall is a call that is under way.
type openCall struct {
	diag.Span
	fromC diag.CCall
}

// timing is what a process that joins again carries over, so that one trace and one profile cover the job.
type timing struct {
	start   time.Time     // the first epoch
	profile *diag.Profile // up to now, or nil
}

// startProfiler is the last step of Open. It is collective in a traced job.
func (j *Job) startProfiler() (err error) {
	if !j.Info.Trace && !j.Info.Profile {
		return nil
	}
	t := &profiler{job: j, epoch: steadyNow(), calls: map[string]diag.CallStats{}}
	t.earlier = timing{start: t.epoch}
	if earlier := process.timing.Load(); earlier != nil {
		t.earlier = *earlier
	}
	if j.Info.Trace {
		t.offset, err = j.alignClock(t.epoch, t.earlier.start)
	}
	j.profiler = t
	return err
}

// steadyNow is time.Now, repeated until its wall and monotonic readings were
// taken within a microsecond. Ranks compare the wall reading, and count on from
// the monotonic one.
func steadyNow() (now time.Time) {
	for range 100 {
		before := time.Now()
		now = time.Now()
		if now.Sub(before) < time.Microsecond {
			break
		}
	}
	return now
}

// alignClock returns how long after rank 0's start this rank's epoch is. The first rank
// of each node compares its clock with rank 0's, and tells the rest of its node.
func (j *Job) alignClock(epoch, start time.Time) (offset time.Duration, err error) {
	c, nodes, me := j.World.InSubContext(clockSubContext), j.Info.Node[:j.Info.Size], j.Info.Rank
	now := func() time.Duration { return time.Duration(epoch.UnixNano()) + time.Since(epoch) }
	buf := MakeInts(1)
	send := func(peer int, value time.Duration) {
		if err == nil {
			err = c.Send(&Transfer{Call: "Init", Buffer: buf[:0].Append(int(value)).Buffer(), Peer: peer})
		}
	}
	recv := func(peer int) time.Duration {
		if err == nil {
			_, err = c.Recv(&Transfer{Call: "Init", Buffer: datatype.Of(buf), Peer: peer})
		}
		return time.Duration(buf.At(0))
	}
	var origin time.Duration // rank 0's epoch, on this node's clock
	switch first := slices.Index(nodes, nodes[me]); me {
	case 0:
		origin = time.Duration(start.UnixNano())
		for node := 1; slices.Contains(nodes, node); node++ {
			peer := slices.Index(nodes, node)
			send(peer, origin)
			for range clockExchanges {
				recv(peer)
				send(peer, now())
			}
		}
	case first:
		origin = recv(0)
		exchanges := make([]diag.ClockSample, clockExchanges)
		for i := range exchanges {
			e := &exchanges[i]
			e.Asked = now()
			send(0, 0)
			e.Read = recv(0)
			e.Answered = now()
		}
		origin -= diag.Offset(exchanges)
	default:
		origin = recv(first)
		return time.Duration(epoch.UnixNano()) - origin, err
	}
	for peer := me + 1; peer < len(nodes); peer++ {
		if nodes[peer] == nodes[me] {
			send(peer, origin)
		}
	}
	return time.Duration(epoch.UnixNano()) - origin, err
}

func (t *profiler) now() time.Duration { return t.offset + time.Since(t.epoch) }

// Timed reports whether calls on c, which may be nil, are profiled or traced.
func (c *Comm) Timed() bool { return c != nil && c.state != nil && c.Job.profiler != nil }

// Time records the start of a call that may block and moves no data of its own,
// and returns the function that records its end. C must be Timed.
func (c *Comm) Time(name string) (end func()) { return c.time(name, 0, waits) }

// time records the start of a call, and returns the function that records its
// end. Neither may run under the worker's lock.
func (c *Comm) time(name string, bytes int, m callKind) (end func()) {
	if c.untimed {
		return func() {}
	}
	t, fromC := c.Job.profiler, diag.CurrentCCall()
	t.mu.Lock()
	defer t.mu.Unlock()
	row, reused := t.freeRows.Get()
	if !reused {
		row, t.open = len(t.open), append(t.open, openCall{})
	}
	t.open[row] = openCall{diag.Span{Name: name, Start: t.now(), Row: row, Bytes: bytes}, fromC}
	if m == waits {
		t.waiters++
		if t.waiters == 1 {
			t.waited -= t.open[row].Start
		}
	}
	return func() {
		if t.endCall(row, m) {
			t.flush()
		}
	}
}

// endCall records the end of the call in a row, and reports whether the batch is
// full.
func (t *profiler) endCall(row int, m callKind) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.now()
	if m == waits {
		t.waiters--
		if t.waiters == 0 {
			t.waited += now
		}
	}
	if !t.stopped {
		t.record(t.open[row], now, m)
	}
	t.freeRow(row)
	return len(t.batch.Spans)+len(t.batch.Flows) >= batchSize
}

// freeRow makes a row available. When no call is left under way, rows start from 0 again.
func (t *profiler) freeRow(row int) {
	t.open[row].Name = ""
	t.freeRows.Put(row)
	if t.freeRows.Len() == len(t.open) {
		for range t.open {
			t.freeRows.Get()
		}
		t.open = t.open[:0]
	}
}

func (t *profiler) record(call openCall, now time.Duration, m callKind) {
	s := call.Span
	s.Length = now - s.Start
	stats := diag.CallStats{Count: 1, Bytes: uint64(max(s.Bytes, 0)), Time: s.Length, Longest: s.Length}
	t.calls[s.Name] = t.calls[s.Name].Plus(stats)
	if call.fromC != (diag.CCall{}) {
		if t.callers == nil {
			t.callers = map[diag.CCall]diag.CallStats{}
		}
		t.callers[call.fromC] = t.callers[call.fromC].Plus(stats)
	}
	if !t.job.Info.Trace {
		return
	}
	// The message ends that were recorded during the call go in its row.
	kept := len(t.pendingFlows)
	for ; kept > 0 && t.pendingFlows[kept-1].At >= s.Start; kept-- {
		t.pendingFlows[kept-1].Row = s.Row
	}
	t.batch.Flows, t.pendingFlows = append(t.batch.Flows, t.pendingFlows[kept:]...), t.pendingFlows[:kept]
	if n := len(t.batch.Spans); m == polls && n > 0 {
		if last := &t.batch.Spans[n-1]; last.Name == s.Name && last.Row == s.Row && s.Start-last.Start-last.Length < pollGap {
			last.Length = now - last.Start
			return
		}
	}
	t.batch.Spans = append(t.batch.Spans, s)
}

// recordFlow records one end of a message, if a call is under way to attach it
// to.
func (t *profiler) recordFlow(a diag.Flow) {
	if t == nil || !t.job.Info.Trace {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	a.At = t.now()
	if !t.stopped && len(t.open) > 0 {
		t.pendingFlows = append(t.pendingFlows, a)
	}
}

// flush sends the launcher the events so far, and the current profile.
func (t *profiler) flush() { t.send(false) }

// stop is the last flush. It includes the calls that are under way.
func (t *profiler) stop() { t.send(true) }

func (t *profiler) send(last bool) {
	if t == nil {
		return
	}
	t.sending.Lock()
	defer t.sending.Unlock()
	batch, profile := t.take(last)
	if profile == nil {
		return
	}
	j := t.job
	if data, err := diag.Encode(&batch); err == nil && batch.Spans != nil {
		_ = j.Boot.Report(diag.ReportTrace, data) // a rank that loses its launcher exits
	}
	if j.Info.Profile {
		profile.Callers = t.placeCallers()
		j.Worker.Do(func() { profile.Sent = j.Worker.Sent() })
		profile.Add(t.earlier.profile)
		if data, err := diag.Encode(profile); err == nil {
			_ = j.Boot.Report(diag.ReportProfile, data)
		}
	}
	if last && j.Info.InProcess == nil {
		process.timing.Store(&timing{t.earlier.start, profile})
	}
}

// placeCallers returns the calls from C by name and place.
func (t *profiler) placeCallers() map[string]map[string]diag.CallStats {
	t.mu.Lock()
	callers := maps.Clone(t.callers)
	t.mu.Unlock()
	placed := map[string]map[string]diag.CallStats{}
	for call, stats := range callers {
		site := call.Site()
		if placed[site.Call] == nil {
			placed[site.Call] = map[string]diag.CallStats{}
		}
		placed[site.Call][site.Place()] = placed[site.Call][site.Place()].Plus(stats)
	}
	return placed
}

// take removes and returns the events so far, with the current profile. That is
// nil once the profiler has stopped.
func (t *profiler) take(last bool) (diag.Batch, *diag.Profile) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stopped {
		return diag.Batch{}, nil
	}
	now := t.now()
	if last {
		for _, s := range t.open {
			s.Unfinished = true
			if s.Name != "" {
				t.record(s, now, waits)
			}
		}
	}
	batch, profile := t.batch, &diag.Profile{Elapsed: now - t.offset, Waiting: t.waited, Calls: maps.Clone(t.calls)}
	if t.waiters > 0 {
		profile.Waiting += now
	}
	t.batch, t.stopped = diag.Batch{}, last
	return batch, profile
}

// sizeOf returns the bytes in the larger buffer of a collective.
func sizeOf(call *schedule.Call) int { return max(call.Send.Size(), call.Recv.Size()) }

// timeCompletion is the Timer of a communicator's wire.
func (s *state) timeCompletion(call string, blocks bool) (end func()) {
	return (&Comm{state: s}).time(call, 0, waitsIf(blocks))
}
