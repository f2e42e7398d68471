package schedule

import (
	"cmp"
	"errors"
	"iter"
)

// Queue runs a communicator's collectives, one after another. Every rank starts the
// same ones in the same order. Queues of one communicator with different numbers do
// not wait for each other.
type Queue struct {
	executor
	// head is the operation that runs. Tail is valid unless that is nil.
	head, tail *Operation
	// started is set once head has begun, and busy while the executor runs, which may
	// release the lock meanwhile.
	started, busy, closed bool
	// keepsEnds is the kinds whose counts the history keeps.
	keepsEnds uint32
}

// MaxQueue is the highest number of a queue.
const MaxQueue = 1<<23 - 1

// The low byte of a tag is a channel, or one of these.
const (
	// ReservedTag and the next are never used by a queue.
	ReservedTag = 125
	segmentTag  = 127
	scriptTags  = 128
)

// NewQueue returns the communicator's queue with the given number.
func (e *Engine) NewQueue(comm *Communicator, number int) *Queue {
	e.buffers.Limit = maxIdleBuffers
	q := &Queue{executor: executor{engine: e, comm: comm, tag: number << 8}}
	q.sequences = []*sequence{&q.first}
	q.initNegotiation()
	q.keepsEnds = 1<<Allgatherv | 1<<ReduceScatter
	if c := &comm.Cluster; c.Nodes > 1 || !c.Shared || ShortBlock(MaxPost(c.Ranks)/2, c.Ranks) <= 0 { // or else the posts have the counts
		q.keepsEnds |= 1 << Alltoallv
	}
	e.register(q)
	return q
}

// Enqueue queues a prepared operation, for Advance to run. It stays in use until it has ended.
func (q *Queue) Enqueue(o *Operation) {
	o.running = true
	if q.head == nil {
		q.head = o
	} else {
		q.tail.next = o
	}
	q.tail = o
}

// Start is Enqueue, but if nothing is ahead of o it takes o as far as it can go without
// waiting. If that is to its end, it returns true and the outcome, and o's Owner hears nothing.
func (q *Queue) Start(o *Operation) (ended bool, err error) {
	if q.head != nil {
		q.Enqueue(o)
		return false, nil
	}
	q.head, q.tail, o.running = o, o, true
	_, ended, err = q.runHead()
	return ended, err
}

// Withdraw takes out an operation that waits behind another, and reports whether it did. The
// queue must be about to abort, since it now differs from those of the other ranks.
func (q *Queue) Withdraw(o *Operation) bool {
	for before := q.head; before != nil; before = before.next {
		if before.next == o {
			before.next, o.next, o.running = o.next, nil, false
			if q.tail == o {
				q.tail = before
			}
			return true
		}
	}
	return false
}

// Advance does a bounded amount of work. It reports whether anything moved, and
// whether all that was started has ended.
func (q *Queue) Advance() (moved, idle bool) {
	for o := q.head; o != nil; o = q.head {
		if q.busy {
			return moved, false
		}
		advanced, ended, err := q.runHead()
		if !ended {
			return moved || advanced, false
		}
		moved = true
		if o.Owner != nil {
			o.Owner.Done(err)
		}
	}
	return moved, true
}

// runHead advances the first operation, and takes it out of the queue if it ends.
func (q *Queue) runHead() (moved, ended bool, err error) {
	if !q.started {
		q.started, q.phase, q.active = true, inScript, 0
		q.envelope.Cancellable = q.head.Cancellable
		o := q.head
		if o.hash != 0 {
			q.history.add(o)
			if !q.history.continues(o) || o.key.Kind.in(q.keepsEnds) || len(q.kept) > 0 {
				q.record(o)
			}
		}
		q.signature = uint32(q.history.digest >> 32)
		if o.key.Kind == Script {
			q.script = o.steps
			q.useFirstSequence()
		} else if q.err == nil {
			q.enter(o)
		}
	}
	q.busy = true
	moved, ended = q.advance()
	q.busy = false
	if !ended {
		return moved, false, nil
	}
	o := q.head
	q.started, o.running = false, false
	q.head, o.next, q.memory[Input], q.memory[Output] = o.next, nil, nil, nil
	if q.err != nil || q.deferredErr != nil || len(q.borrowed) > 0 || q.closed {
		err = q.cleanUp()
	}
	return true, true, err
}

// record does what adding a collective to the history takes only sometimes.
func (q *Queue) record(o *Operation) {
	if !q.history.continues(o) {
		q.history.beginRun(o)
	}
	if o.key.Kind.in(q.keepsEnds) {
		q.history.keepEnds(o)
	}
	if len(q.kept) > 0 {
		q.considerKept()
	}
}

// cleanUp does what only some operations need at their end, and returns the outcome.
func (q *Queue) cleanUp() error {
	q.returnBuffers()
	if q.closed && q.head == nil {
		q.retire()
		q.detach()
	}
	err := cmp.Or(q.found, q.err, q.deferredErr)
	q.deferredErr, q.found = nil, nil
	if errors.Is(err, q.engine.unreported) {
		q.engine.unreported = nil
	}
	return err
}

// Operations yields the operations that have not ended, earliest first.
func (q *Queue) Operations() iter.Seq[*Operation] {
	return func(yield func(*Operation) bool) {
		for o := q.head; o != nil && yield(o); o = o.next {
		}
	}
}

// Abort ends every operation of the queue, now and later, with cause. Advance
// ends the current one as soon as its buffers are out of use.
func (x *executor) Abort(cause error) {
	if x.err == nil || x.unexplained {
		x.err, x.unexplained = cause, false
	}
}

// Err returns the cause of the first Abort, whether the owner or the executor
// called it. The other ranks may then be waiting for this one.
func (q *Queue) Err() error {
	if q.unexplained {
		return nil
	}
	return q.err
}

// Close releases the queue's shared memory, once its operations have ended.
func (q *Queue) Close() {
	q.CompareLast()
	q.closed = true
	if q.head == nil {
		q.retire()
		q.detach()
	}
}

// Replan empties the plan cache, unless an operation is queued.
func (q *Queue) Replan() (ok bool) {
	if q.head == nil {
		q.plans = planCache{}
	}
	return q.head == nil
}
