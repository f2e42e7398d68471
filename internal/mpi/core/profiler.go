package core

import (
	"cmp"
	"maps"
	"sync"
	"time"

	"github.com/gompi/gompi/internal/base/freelist"
	"github.com/gompi/gompi/internal/mpi/diag"
)

// batchSize is how many trace events a rank collects before it sends them to
// the launcher. The send blocks if the launcher is behind.
const batchSize = 4096

// profiler times a rank's calls for gompirun --profile and --trace, and reports them. The methods
// that a job calls do nothing on a nil profiler. Its mu may be taken under the worker's lock.
type profiler struct {
	job     *Job
	epoch   time.Time
	offset  time.Duration // from rank 0's epoch to this one
	earlier timing

	sending  sync.Mutex    // keeps the reports in order
	reported time.Duration // when the profile was last sent, after the epoch

	mu          sync.Mutex
	stopped     bool
	aligned     bool // alignWith has set the offset
	openCalls   rows[TimedCall]
	openRegions rows[region]
	// pendingFlows are the message ends that belong to calls still under way.
	pendingFlows []diag.Flow
	batch        diag.Batch

	calls              map[callKey]*diag.CallStats
	comms              map[uint64]*profiledComm
	regions            map[string]diag.RegionStats
	addressed, fetched map[int]diag.Volume
	bytes              uint64 // of all calls
	waiters            int
	waited             time.Duration // less the start of the present wait, if there is one
	polled, lastPoll   time.Duration // the time spent polling, and when that last ended
}

// timing is what a process that joins again carries over, so that one trace and one profile cover the job.
type timing struct {
	start   time.Time     // the first epoch
	joins   int           // before this one
	profile *diag.Profile // up to now, or nil
}

// rows holds the calls or regions that are under way, each in a row of the trace.
type rows[T any] struct {
	open []*T // nil where a row is free
	free freelist.List[int]
}

func (r *rows[T]) add(span *T) int {
	row, reused := r.free.Get()
	if !reused {
		row, r.open = len(r.open), append(r.open, nil)
	}
	r.open[row] = span
	return row
}

// remove makes a row available. When none is left in use, rows start from 0 again.
func (r *rows[T]) remove(row int) {
	r.open[row] = nil
	r.free.Put(row)
	if r.free.Len() == len(r.open) {
		for range r.open {
			r.free.Get()
		}
		r.open = r.open[:0]
	}
}

func newProfiler(j *Job) *profiler {
	return &profiler{
		job: j, epoch: steadyNow(), calls: map[callKey]*diag.CallStats{}, comms: map[uint64]*profiledComm{},
		regions: map[string]diag.RegionStats{}, addressed: map[int]diag.Volume{}, fetched: map[int]diag.Volume{},
	}
}

// startProfiler is the last step of Open. It is collective in a traced job.
func (j *Job) startProfiler() (err error) {
	if !j.Info.Trace && !j.Info.Profile {
		return nil
	}
	t := newProfiler(j)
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

// origin returns when the trace begins, in Unix nanoseconds on this host's clock, or 0 if that is not known yet.
func (t *profiler) origin() int64 {
	if t == nil {
		return 0
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.job.Info.First > 0 && !t.aligned {
		return 0
	}
	return t.epoch.UnixNano() - int64(t.offset)
}

// alignWith puts a spawned rank's events on the timeline of those that have started it. It relies on the hosts'
// clocks, and does something only the first time, during Init.
func (t *profiler) alignWith(origin int64) {
	if t == nil || origin == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.job.Info.First > 0 && !t.aligned {
		t.offset, t.aligned = time.Duration(t.epoch.UnixNano()-origin), true
	}
}

func (t *profiler) now() time.Duration { return t.offset + time.Since(t.epoch) }

// waiting returns the time so far during which a goroutine was in a blocking call. It needs mu.
func (t *profiler) waiting(now time.Duration) time.Duration {
	if t.waiters > 0 {
		return t.waited + now
	}
	return t.waited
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
	if !t.stopped && a.Peer != diag.OtherJob && len(t.openCalls.open) > 0 {
		t.pendingFlows = append(t.pendingFlows, a)
	}
}

// flush sends the launcher the events so far, and now and then the profile.
func (t *profiler) flush() { t.send(false) }

// stop is the last flush. It includes the calls and regions that are under way.
func (t *profiler) stop() { t.send(true) }

func (t *profiler) send(last bool) {
	if t == nil {
		return
	}
	t.sending.Lock()
	defer t.sending.Unlock()
	batch, stopped := t.takeBatch(last)
	if stopped {
		return
	}
	j := t.job
	if batch.Len() > 0 {
		report(j, diag.ReportTrace, &batch)
	}
	// A profile grows with the job's size, so all but the last come ever more seldom. They only
	// matter if the rank dies.
	var profile *diag.Profile
	if age := time.Since(t.epoch); j.Info.Profile && (last || age-t.reported > max(age/10, time.Second/2)) {
		t.reported, profile = age, t.profile()
		report(j, diag.ReportProfile, profile)
	}
	if last && j.Info.InProcess == nil {
		process.timing.Store(&timing{t.earlier.start, t.earlier.joins + 1, profile})
	}
}

// report sends the launcher a value.
func report[T any](j *Job, topic string, value *T) {
	if data, err := diag.Encode(value); err == nil {
		_ = j.Boot.Report(topic, data) // a rank that loses its launcher exits
	}
}

// takeBatch removes and returns the events so far, unless the profiler had stopped.
func (t *profiler) takeBatch(last bool) (batch diag.Batch, stopped bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stopped {
		return batch, true
	}
	if last {
		now := t.now()
		for _, call := range t.openCalls.open {
			if call != nil {
				call.span.Unfinished = true
				call.record(now)
			}
		}
		for _, r := range t.openRegions.open {
			if r != nil {
				r.span.Unfinished = true
				r.record(now)
			}
		}
	}
	batch, t.batch, t.stopped = t.batch, diag.Batch{}, last
	batch.Joins = t.earlier.joins
	return batch, false
}

// profile returns the profile so far. It takes mu, and then the worker's lock.
func (t *profiler) profile() *diag.Profile {
	p, calls := t.totals()
	for key, stats := range calls {
		site := key.caller.Site() // which may read a C program's debugging information
		p.AddCaller(cmp.Or(site.Call, key.name), cmp.Or(site.Place(), "unknown"), stats)
	}
	w := t.job.Worker
	w.Do(func() {
		p.Sent, p.Carried, p.Links = w.Sent(), t.job.carriedByShown(), diag.Busiest(t.job.shownLinks(w.Links()))
	})
	if s := t.job.sampler; s != nil {
		p.Inflows = byShown(t.job, s.activity().Inflows)
	}
	p.Add(t.earlier.profile)
	return p
}

// totals returns the part of the profile that mu guards, and the calls by name and caller.
func (t *profiler) totals() (*diag.Profile, map[callKey]diag.CallStats) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now, calls := t.now(), map[callKey]diag.CallStats{}
	p := &diag.Profile{
		Elapsed: now - t.offset, Waiting: t.waiting(now), Polling: t.polled,
		Regions: maps.Clone(t.regions), Addressed: maps.Clone(t.addressed), Fetched: maps.Clone(t.fetched),
	}
	for key, stats := range t.calls {
		p.AddCalls(key.name, key.comm.id, key.comm.CommStats, *stats)
		key.comm = nil
		calls[key] = calls[key].Plus(*stats)
	}
	return p, calls
}
