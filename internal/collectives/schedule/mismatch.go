package schedule

import (
	"fmt"
	"maps"
	"slices"

	"github.com/gompi/gompi/internal/base/errs"
)

// This file finds ranks whose collectives differ. While all goes well, they only compare the
// signatures on the posts, flags and messages that travel anyway. A rank sends another a report
// of its history, and gets that rank's in answer, in three cases:
//
//   - It has met another signature than its own. It stops until it knows why.
//   - It has waited long, perhaps for a rank that chose another algorithm. It asks the ranks that
//     it waits for. As those are not always known, it also asks the next rank, which asks the one
//     after it, and so on. Each does that once for a collective, so it takes one report a rank.
//   - It closes the queue, and its last collective did not need to hear from every rank. Two
//     roots of a Bcast wait for nobody. It asks the next rank.
//
// A report of a collective that its addressee has not begun is kept until it does. The rank that
// finds a difference revokes the communicator. Both reports travel with the revocation, so that
// every rank can say how its own call differs.

const (
	// maxClosedQueues bounds the closed queues that still answer with their histories.
	maxClosedQueues = 32
	// maxEarlyReports bounds the reports for queues that this rank has not made yet.
	maxEarlyReports = 256
)

// inquiries is an engine's state for reports.
type inquiries struct {
	queues map[queueKey]*Queue
	closed []*Queue
	early  []*report
	// unanswered counts the reports to each rank of the world that await their answers.
	unanswered map[int]int
	// unreported is a mismatch that was found between collectives, and that none has returned since.
	unreported error
}

// inquiry is a queue's state for reports.
type inquiry struct {
	// kept holds the reports of collectives that this rank has not begun.
	kept []*report
	// found is the mismatch that the current or next collective ends with.
	found error
	// unexplained is set while a wrong signature has stopped the queue, and some answers are awaited.
	// The executor's err is then what it ends with if they show no difference.
	unexplained bool
	awaited     int
	// explained is set once the evidence of a revocation has come.
	explained bool
	// passedOn is the last collective whose report has gone to the next rank.
	passedOn uint64
	// seen is where the queue was at the latest CheckProgress, and asked where it last asked.
	seen, asked position
}

// A position is how far a queue has come.
type position struct {
	serial       uint64
	step, script int
}

func (x *executor) key() queueKey { return queueKey{x.comm.Context, uint32(x.tag >> 8)} }

// register lets a new queue get reports.
func (e *Engine) register(q *Queue) {
	if e.queues == nil {
		e.queues, e.unanswered = map[queueKey]*Queue{}, map[int]int{}
	}
	e.queues[q.key()] = q
	e.early = slices.DeleteFunc(e.early, func(r *report) bool {
		if r.Key == q.key() {
			q.kept = append(q.kept, r)
		}
		return r.Key == q.key()
	})
}

// CompareLast compares the queue's history with the next rank's, unless its last collective has.
func (q *Queue) CompareLast() {
	if runs := q.history.runs; len(runs) > 0 && q.err == nil && !q.engine.Leaving && !runs[len(runs)-1].Args.hearsFromAll() {
		q.askNextRank(onClose, q.history.serial)
	}
}

// retire replaces a closed, empty queue by one that holds only what it takes to answer reports.
func (q *Queue) retire() {
	e, c := q.engine, q.comm
	if e.queues[q.key()] != q {
		return
	}
	rest := &Queue{closed: true}
	rest.engine, rest.tag, rest.err, rest.history, rest.passedOn = e, q.tag, q.err, q.history, q.passedOn
	rest.comm = &Communicator{World: c.World, Rank: c.Rank, Context: c.Context, SpansJobs: c.SpansJobs, Revoke: c.Revoke}
	e.queues[q.key()], e.closed = rest, append(e.closed, rest)
	if len(e.closed) > maxClosedQueues {
		if oldest := e.closed[0]; e.queues[oldest.key()] == oldest {
			delete(e.queues, oldest.key())
		}
		e.closed = slices.Delete(e.closed, 0, 1)
	}
}

// hearsFromAll reports whether a collective ends only if all ranks have the same signature.
func (a *arguments) hearsFromAll() bool {
	const kinds = 1<<Allreduce | 1<<Allgather | 1<<Allgatherv | 1<<Alltoall | 1<<ReduceScatterBlock
	return a.Kind == Barrier || a.Bytes > 0 && 1<<a.Kind&kinds != 0
}

// ask sends a report to a rank of the world, which will answer.
func (x *executor) ask(process int, why purpose, last uint64) {
	x.engine.unanswered[process]++
	x.engine.SendReport(process, x.report(why, last, x.comm.numberOfPeer(process)).encode())
}

func (x *executor) askNextRank(why purpose, last uint64) {
	if world := x.comm.World; len(world) > 1 && last > x.passedOn {
		x.passedOn = last
		x.ask(world[(x.comm.Rank+1)%len(world)], why, last)
	}
}

// Answered reports whether every living rank has answered this rank's reports.
func (e *Engine) Answered() bool {
	maps.DeleteFunc(e.unanswered, func(process, _ int) bool { return e.Failed(process) })
	return len(e.unanswered) == 0
}

// Unreported returns a mismatch that no collective has returned, or nil.
func (e *Engine) Unreported() error { return e.unreported }

// metSignature stops a collective that has met another signature, from a rank of the world or,
// for AllPeers, from one of the given ranks of the communicator.
func (x *executor) metSignature(process int, among []int) {
	if x.err != nil {
		return
	}
	x.unexplained, x.awaited = true, 0
	x.err = errs.New(errs.Count, "%s met data that was meant for another, or a block that an earlier one did not expect", x.nameCollective(x.history.serial))
	if runs := x.history.runs; len(runs) > 0 {
		x.err = fmt.Errorf("%w; this rank called %s", x.err, runs[len(runs)-1].Args.describe(len(x.comm.World)))
	}
	if process != AllPeers {
		x.awaited++
		x.ask(process, onSignature, x.history.serial)
		return
	}
	for _, rank := range among {
		x.awaited++
		x.ask(x.comm.World[rank], onSignature, x.history.serial)
	}
}

// metPost is metSignature for the post at an offset of the outboxes.
func (x *executor) metPost(off int) { x.metSignature(x.ownerOfPost(off), nil) }

func (x *executor) ownerOfPost(off int) int { return x.comm.World[x.comm.node()[off/x.outboxes.size]] }

// CheckProgress is to be called at intervals, while it returns true, and again once the queue has
// moved. If a collective is where it was at the last call, it asks whether the ranks agree.
func (q *Queue) CheckProgress() (again bool) {
	now := position{q.history.serial, q.first.step, len(q.script)}
	switch {
	case q.head == nil || q.err != nil || q.asked == now:
		return false
	case q.seen != now:
		q.seen = now
		return true
	}
	q.asked = now
	q.askNextRank(roundRing, now.serial)
	awaited := map[int]bool{}
	for _, seq := range q.sequences[:q.active] {
		for _, m := range seq.transfers {
			if _, ended, _ := m.message.Outcome(); !ended && m.process < q.engine.FirstReducer {
				awaited[m.process] = true
			}
		}
		if seq.next < len(seq.program) && (seq.program[seq.next].kind == opWaitPost || seq.program[seq.next].kind == opTakeBlock) {
			awaited[q.ownerOfPost(seq.program[seq.next].dst.Off)] = true
		}
	}
	for _, process := range slices.Sorted(maps.Keys(awaited)) {
		q.ask(process, onWait, now.serial)
	}
	return false
}

// Deliver takes what a rank of the world has given to SendReport.
func (e *Engine) Deliver(from int, encoded []byte) error {
	r, _, err := decodeReport(encoded)
	if err != nil {
		return fmt.Errorf("its report of collectives is malformed: %w", err)
	}
	q := e.queues[r.Key]
	switch {
	case q != nil:
		q.consider(r)
	case !r.Answer:
		e.early = append(e.early, r)
		e.early = slices.Delete(e.early, 0, max(len(e.early)-maxEarlyReports, 0))
	}
	if r.Answer {
		e.unanswered[from]--
		if e.unanswered[from] <= 0 {
			delete(e.unanswered, from)
		}
		return nil
	}
	answer := &report{reportHeader: reportHeader{Key: r.Key, Purpose: r.Purpose, Peer: -1}}
	if q != nil {
		answer = q.report(r.Purpose, r.Serial, q.comm.numberOfPeer(from))
	}
	answer.Answer = true
	e.SendReport(from, answer.encode())
	return nil
}

// considerKept goes through the kept reports again, since the queue has begun a collective.
func (q *Queue) considerKept() {
	for _, r := range slices.Clone(q.kept) {
		if r.Serial <= q.history.serial {
			q.kept = slices.DeleteFunc(q.kept, func(other *report) bool { return other == r })
			q.consider(r)
		}
	}
}

// consider compares another rank's report with the queue's history. Between collectives a
// difference is left to the rank that asked, which is more likely to be in one.
func (q *Queue) consider(r *report) {
	err := q.compare(r)
	switch {
	case err == nil:
	case r.Purpose == asEvidence:
		if q.head != nil && q.found == nil {
			q.found = err
		}
		return
	case q.Err() != nil:
		return
	case q.head != nil:
		q.announce(r, err)
		return
	case r.Answer && !r.Failed:
		q.engine.unreported = err
		q.announce(r, err)
		return
	default:
		return
	}
	switch {
	case r.Answer && r.Purpose == onSignature && !r.Failed: // if it has failed, the cause is on its way
		q.awaited--
		if q.awaited == 0 {
			q.unexplained = false
		}
	case r.Answer:
	case r.Serial > q.history.serial:
		q.kept = slices.DeleteFunc(q.kept, func(old *report) bool { return old.Process == r.Process && old.Purpose == r.Purpose })
		q.kept = append(q.kept, r)
	case r.Purpose == roundRing && q.err == nil && !q.engine.Leaving:
		q.askNextRank(roundRing, r.Serial)
	}
}

// announce revokes the communicator for a mismatch, with both sides as the evidence.
func (q *Queue) announce(theirs *report, err error) {
	forwarded := *theirs
	forwarded.Purpose, forwarded.Answer = asEvidence, false
	evidence := append(q.report(asEvidence, theirs.Serial, int(theirs.Process)).encode(), forwarded.encode()...)
	q.found = err
	q.Abort(q.comm.Revoke(err, evidence))
}

// Explain takes the evidence of a revocation, which may be for another queue or empty. If this
// rank's call differs from either side's, it ends with that mismatch rather than the revocation.
func (q *Queue) Explain(evidence []byte) {
	if q.explained {
		return
	}
	for r, rest, err := decodeReport(evidence); err == nil && r.Key == q.key(); r, rest, err = decodeReport(rest) {
		q.explained = true
		q.consider(r)
	}
}
