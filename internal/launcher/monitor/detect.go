package monitor

import (
	"time"

	"github.com/gompi/gompi/internal/mpi/diag"
)

// deadlockDetector reports a job in which no rank can go on. It also has deferred calls interrupted
// that hold up a panic.
type deadlockDetector struct {
	*Monitor
	watcher diag.Watcher
	stalls  *stallDetector // reports what may be no deadlock
	// found is set once the present deadlock has been dealt with.
	found bool
	// notBefore spaces out the snapshots of a job that is blocked but has a goroutine at work.
	notBefore time.Time
	last      string // report
}

// observe takes a round of heartbeats.
func (d *deadlockDetector) observe(heartbeats []diag.Heartbeat) {
	rounds := d.watcher.Observe(heartbeats)
	due := time.Now().After(d.notBefore)
	switch unwinding := d.watcher.Unwinding(); {
	case unwinding && d.watcher.Quiet() >= pollingRounds && due:
		d.interruptIf(func(ranks []diag.Snapshot) bool {
			return diag.PanicHeldUp(ranks, isMain) || rounds >= unwindingRounds && diag.WaitsInVain(ranks, true, isMain)
		})
	case rounds == 0:
		d.found = false
	case unwinding && (rounds == stuckUnwindingRounds || rounds >= unwindingRounds && due):
		d.interruptIf(func(ranks []diag.Snapshot) bool { return diag.WaitsInVain(ranks, rounds >= unwindingRounds, isMain) })
	case !unwinding && !d.found && rounds >= deadlockRounds && due:
		ranks := d.snapshotsIf(diag.Stuck)
		d.found = ranks != nil
		if d.found && diag.Deadlocked(ranks) {
			d.report(ranks)
		} else if d.found {
			d.stalls.report(ranks, deadlockRounds*heartbeatPeriod, "It is a deadlock unless a timer, a context or a signal ends a wait on a channel.\n  ")
		}
	}
}

// interruptIf has the deferred calls interrupted if the ranks' snapshots meet the condition.
func (d *deadlockDetector) interruptIf(condition func([]diag.Snapshot) bool) {
	if d.snapshotsIf(condition) != nil {
		d.Ask(diag.AskInterrupt, AnswerLimit)
	}
}

func isMain(_ int, g *diag.Goroutine) bool { return g.ID == diag.MainGoroutine }

// snapshotsIf returns the ranks' snapshots if nothing has changed and they meet the condition, and otherwise nil.
func (d *deadlockDetector) snapshotsIf(condition func([]diag.Snapshot) bool) []diag.Snapshot {
	began := time.Now()
	ranks := d.Snapshots(diag.AskSnapshot, snapshotLimit)
	unchanged := d.watcher.Confirm(d.heartbeats())
	if ranks != nil && unchanged && condition(ranks) {
		return ranks
	}
	// A snapshot pauses its rank. They may take a tenth of the job's time.
	d.notBefore = time.Now().Add(max((deadlockRounds-1)*heartbeatPeriod, 10*time.Since(began)))
	return nil
}

// report does not repeat a report that equals the last.
func (d *deadlockDetector) report(ranks []diag.Snapshot) {
	if d.OnDeadlock != nil && d.OnDeadlock(ranks) {
		return
	}
	if report := diag.Report(ranks); report != d.last {
		d.last = report
		d.Logf("%s\n%s\n  The job goes on, since a timer or signal may yet wake it%s.", DeadlockHeadline, report, d.Advice)
	}
}

// stallDetector reports ranks that have waited for StallAfter with no data moving. That may be
// the program's normal course, so a stall in the same calls as an earlier one is not reported.
type stallDetector struct {
	*Monitor
	timer diag.StallTimer
	// examined is the length that the present stall had when it was last looked at, and explained is
	// set once it has had a report.
	examined  time.Duration
	explained bool
	reported  map[string]bool // by diag.WaitPlaces
}

func (d *stallDetector) observe(heartbeats []diag.Heartbeat, elapsed time.Duration, deadlocked bool) {
	length := d.timer.Observe(heartbeats, elapsed)
	if length == 0 {
		d.examined, d.explained = 0, false
	}
	d.explained = d.explained || deadlocked
	if d.StallAfter == 0 || d.explained || length < d.examined+d.StallAfter {
		return
	}
	d.examined = length
	d.report(d.PromptSnapshots(diag.AskSnapshot), d.StallAfter, "")
}

// report prints a stall of the given length, with a remark before its last sentences.
func (d *stallDetector) report(ranks []diag.Snapshot, length time.Duration, remark string) {
	places := diag.WaitPlaces(ranks)
	if places == "" || d.StallAfter == 0 {
		return
	}
	d.explained = true
	if !d.reported[places] {
		d.reported[places] = true
		d.Logf("suspected stall: ranks have been blocked or polling for %gs, and no data has moved:\n%s\n"+
			"  %sThis is only a suspicion, and the job goes on. --stall-after or GOMPI_STALL_AFTER sets the time; 0 is never.",
			length.Seconds(), diag.Report(ranks), remark)
	}
}
