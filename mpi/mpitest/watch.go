package mpitest

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/internal/mpi/diag"
)

// NoChecks turns off the checks that gompirun --check makes, for a test that
// relies on buffering, leaves messages behind, or measures. A deadlock still
// fails the test.
func NoChecks() Option { return Option{func(c *config) { c.unchecked = true }} }

const (
	defaultHeartbeat = 250 * time.Millisecond

	// These are the heartbeats for which a world must be blocked before that
	// counts as a deadlock. Go does not show its timers, so the wait is longer
	// where a timer is more likely to wake a rank.
	shortWait = 4   // a send needs buffering, or a rank waits for one that has finalized
	usualWait = 20  // only time.AfterFunc could help
	longWait  = 120 // a context may end, or a channel may be a timer's

	// deadlineMargin is how long before the test's deadline the ranks are
	// reported, whatever they are doing.
	deadlineMargin = 2 * time.Second
)

// watcher detects deadlocks, and ends the world when it finds one.
type watcher struct {
	*world
	ranks int
	// before holds the goroutines that were there before the world.
	before map[int]bool
}

// watch watches the world until stop is called.
func (w *world) watch(ranks int, c *config) (stop func()) {
	dump, _ := diag.Dump()
	all := diag.Goroutines(dump)
	v := &watcher{world: w, ranks: ranks, before: map[int]bool{}}
	for _, g := range all {
		v.before[g.ID] = true
	}
	over, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		if cause := v.run(c, over); cause != nil {
			w.end(cause, errors.New("the job was ended because it is stuck"))
		}
	}()
	return func() {
		close(over)
		<-done
	}
}

// run takes heartbeats until over is closed, or returns the report of a deadlock
// or of the test's deadline.
func (v *watcher) run(c *config, over <-chan struct{}) error {
	var history diag.Watcher
	lastActive := 0 // the count of rounds when a goroutine was last found at work
	var late <-chan time.Time
	if left := time.Until(c.deadline); !c.deadline.IsZero() && left > 2*deadlineMargin {
		late = time.After(left - deadlineMargin)
	}
	for {
		select {
		case <-over:
			return nil
		case <-late:
			ranks, _ := v.snapshots()
			cause := fmt.Errorf("the test is about to time out:\n%s", diag.Report(ranks))
			fmt.Fprintln(os.Stderr, "mpitest:", cause) // a rank outside the library will not return to fail it
			return cause
		case <-time.After(c.heartbeat):
		}
		heartbeats := v.heartbeats()
		v.addFindings(v.buffering.Confirmed(heartbeats))
		rounds := history.Observe(heartbeats)
		lastActive = min(lastActive, rounds)
		if rounds == 0 || rounds%shortWait != 0 {
			continue
		}
		ranks, goroutines := v.snapshots()
		if history.Unwinding() && diag.WaitsInVain(ranks, rounds >= usualWait, v.isMain) {
			for _, job := range v.byRank() {
				job.InterruptDeferredCall()
			}
			continue
		}
		if slices.ContainsFunc(goroutines, func(g diag.Goroutine) bool { return g.Active() }) || !diag.Stuck(ranks) {
			lastActive = rounds
			continue
		}
		needed, buffering := usualWait, diag.NeedsBuffering(ranks)
		if buffering || diag.Orphaned(ranks) {
			needed = shortWait
		}
		if diag.Cancellable(ranks) || !onlyDone(ranks, goroutines) {
			needed = longWait
		}
		if rounds-lastActive < needed || !history.Confirm(v.heartbeats()) {
			continue
		}
		if !buffering {
			report := "deadlock:\n" + diag.Report(ranks)
			if cause := v.buffering.Cause(ranks); cause != "" && !c.unchecked {
				report = "check: " + cause + "\n" + report
			}
			return errors.New(report)
		}
		v.buffering.Suspect(ranks)
		for _, job := range v.byRank() {
			job.ReleaseSends()
		}
	}
}

// onlyDone reports whether the goroutines wait on no channels but those of requests.
func onlyDone(ranks []diag.Snapshot, goroutines []diag.Goroutine) bool {
	awaited := 0
	for i := range ranks {
		awaited += ranks[i].Awaited
	}
	return diag.OnlyDone(goroutines, awaited)
}

// isMain reports whether a goroutine is the one that runs the rank's function.
func (v *watcher) isMain(rank int, g *diag.Goroutine) bool {
	return int64(g.ID) == v.goroutines[rank].Load()
}

// byRank returns each rank's job, or nil where it has none yet.
func (v *watcher) byRank() []*core.Job {
	v.mu.Lock()
	defer v.mu.Unlock()
	jobs := make([]*core.Job, v.ranks)
	for _, job := range v.jobs {
		jobs[job.Info.Rank] = job
	}
	return jobs
}

func (v *watcher) heartbeats() []diag.Heartbeat {
	heartbeats := make([]diag.Heartbeat, v.ranks)
	for rank, job := range v.byRank() {
		if v.returned[rank].Load() {
			heartbeats[rank].Stage = diag.Ended
		} else if job != nil {
			heartbeats[rank] = job.Heartbeat()
		}
	}
	return heartbeats
}

// snapshots also returns the world's goroutines that are not parked in a call.
// Each rank's snapshot has those that can be traced to it.
func (v *watcher) snapshots() ([]diag.Snapshot, []diag.Goroutine) {
	ranks := make([]diag.Snapshot, v.ranks)
	for rank, job := range v.byRank() {
		switch {
		case v.returned[rank].Load():
			ranks[rank] = diag.Snapshot{Silence: "it has ended", Ended: true}
		case job == nil:
			ranks[rank].Silence = "it is in Init"
		default:
			ranks[rank] = job.Snapshot()
		}
	}
	dump, whole := diag.Dump()
	all := diag.Goroutines(dump)
	parents, roots := map[int]int{}, map[int]int{}
	for _, g := range all {
		parents[g.ID] = g.Parent
	}
	for rank := range ranks {
		roots[int(v.goroutines[rank].Load())] = rank
	}
	var ours []diag.Goroutine
	if !whole {
		ours = append(ours, diag.Goroutine{State: "unknown"})
	}
	for _, g := range diag.Unparked(all) {
		// Follow the parents up to a rank's goroutine. One whose ancestry is unknown,
		// such as a timer's, may belong to a rank, so it counts as the world's.
		id, rank, ofRank := g.ID, 0, false
		for ; id != 0 && !v.before[id] && !ofRank; id = parents[id] {
			rank, ofRank = roots[id]
		}
		if ofRank {
			ranks[rank].Goroutines = append(ranks[rank].Goroutines, g)
		}
		if ofRank || id == 0 {
			ours = append(ours, g)
		}
	}
	return ranks, ours
}

func (w *world) addFindings(findings []string) {
	for _, f := range findings {
		w.findings.Add(f)
	}
}

// result joins what the checks have found to the cause of the world's end, if any.
func (w *world) result(cause error) error {
	if cause == nil {
		w.addFindings(w.buffering.Remaining())
	}
	found, more := w.findings.All()
	if cause != nil {
		found = slices.DeleteFunc(found, func(f string) bool { return strings.Contains(cause.Error(), f) })
	}
	if more {
		found = append(found, "and more")
	}
	for _, f := range found {
		cause = errors.Join(cause, errors.New("check: "+f))
	}
	return cause
}
