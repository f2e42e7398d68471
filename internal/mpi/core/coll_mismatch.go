package core

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// This file connects schedule's search for mismatched collectives to the worker and the clock.
// All of it needs the worker's lock, unless it says otherwise.

// progressInterval is how long a collective waits, at least, before it asks whether the ranks agree.
const progressInterval = 100 * time.Millisecond

// reportInbox holds the reports that have arrived. They are read by a task, because the
// answers cannot be sent from within a lane's delivery.
type reportInbox struct {
	job     *Job
	reports []arrivedReport
}

type arrivedReport struct {
	from    int
	encoded []byte
}

func (in *reportInbox) add(from int, encoded []byte) {
	in.reports = append(in.reports, arrivedReport{from, slices.Clone(encoded)})
	if len(in.reports) == 1 {
		in.job.Worker.Run(in)
	}
}

// Advance implements worker.Task.
func (in *reportInbox) Advance() (moved, done bool) {
	for _, r := range in.reports {
		if err := in.job.collectives.engine.Deliver(r.from, r.encoded); err != nil {
			in.job.Worker.FailPeer(r.from, errs.New(errs.ProcFailed, "lost rank %d: %w", r.from, err))
		}
	}
	in.reports = nil
	return true, true
}

// watchProgress has the queues checked after an interval. The timer stops once each is idle or has asked.
func (j *Job) watchProgress() {
	j.collectives.watching = true
	if j.collectives.timer == nil {
		j.collectives.timer = time.AfterFunc(progressInterval, func() { j.Worker.Do(j.checkProgress) })
	} else {
		j.collectives.timer.Reset(progressInterval)
	}
}

func (j *Job) checkProgress() {
	j.collectives.watching = false
	if j.collectives.engine.Leaving {
		return
	}
	for q := range j.collectives.queues {
		if q.CheckProgress() && !j.collectives.watching {
			j.watchProgress()
		}
	}
	j.flushReports()
}

// flushReports has the offload worker send the reports of a caller that is not going to make progress.
func (j *Job) flushReports() {
	if !j.collectives.engine.Answered() {
		j.Worker.Wake()
	}
}

// revoker returns a schedule.Communicator.Revoke, which keeps no more of c alive than its groups.
func (c *Comm) revoker() func(cause error, evidence []byte) error {
	job, context, group, remote := c.Job, c.Context, c.Group, c.Remote
	return func(cause error, evidence []byte) error {
		job.borrowComm(context, group, remote).RevokeLocked(&worker.CauseWithEvidence{Cause: cause, Evidence: evidence})
		return job.Worker.Revoked(context)
	}
}

// compareLastCollectives precedes the fence of Finalize. It takes the lock. No report is under
// way afterwards, unless collectives differ.
func (j *Job) compareLastCollectives() {
	j.Worker.Do(func() {
		for q := range j.collectives.queues {
			q.checkFaults()
			q.CompareLast()
		}
		j.collectives.engine.Leaving = true
		j.Worker.Until(j.collectives.engine.Answered, nil)
	})
}

// unreportedMismatch follows the fence of Finalize. It takes the lock, and returns a mismatch that
// no collective has returned, or nil. It prints that too, since a deferred Finalize drops its error.
func (j *Job) unreportedMismatch() (err error) {
	j.Worker.Do(func() { err = cmp.Or(j.collectives.engine.Unreported(), j.unexpectedBlock()) })
	if err != nil && j.Info.InProcess == nil {
		fmt.Fprintf(os.Stderr, "gompi: rank %d: %v\n", j.ShownRank(), err)
	}
	return err
}

// unexpectedBlock finds a block that its receiver took for empty, and so never looked for. After
// a failure anywhere, messages are left through no mistake.
func (j *Job) unexpectedBlock() error {
	if j.Worker.Failures() > 0 || len(j.faults.brokenLinks) > 0 {
		return nil
	}
	j.Worker.Progress()
	for _, m := range j.Worker.Unexpected() {
		if m.Context%worker.SubContexts == collectiveContext && m.Tag&0xff == 0 && m.Size > 0 {
			return errs.New(errs.Count, "rank %d sent %d bytes in a collective on %s, and this rank expected none", j.shown(m.Peer()), m.Size, j.commOf(m.Context).Name)
		}
	}
	return nil
}
