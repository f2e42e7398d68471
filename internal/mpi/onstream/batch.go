package onstream

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// A batch is the calls of one group, or one call alone. They cannot wait for each other, because
// the stream runs them in this order:
//
//  1. The short sends, which only copy to the peers' FIFOs.
//  2. A turn, in which all other calls advance together.
//  3. The short receives.
type batch struct {
	calls []call
	// run, if set, is all that the turn does.
	run  func()
	turn bool
	// mark is what the stream stores in progress after the short messages, or 0 if there are none.
	mark uint64
	// These are set if the driver has refused to enqueue the turn or the mark.
	lostTurn, lostMark atomic.Bool
}

// A call is one send, receive or collective.
type call struct {
	comm  *Comm
	start func() *core.Request
	// check, if set, judges a request that has succeeded.
	check func(core.Status) error
	short *shortMessage
}

// Group runs f, and enqueues the calls that it makes on this stream as one batch. If f fails, it
// enqueues none of them. Groups nest.
func (s *Stream) Group(f func() error) (err error) {
	s.enqueuing.Lock()
	if s.grouping++; s.grouping == 1 {
		s.group = new(batch)
	}
	before := len(s.group.calls)
	s.enqueuing.Unlock()
	returned := false
	defer func() {
		s.enqueuing.Lock()
		defer s.enqueuing.Unlock()
		b := s.group
		if err != nil || !returned {
			b.calls = b.calls[:min(before, len(b.calls))] // another goroutine's group may have failed first
		}
		if s.grouping--; s.grouping == 0 {
			s.group, err = nil, cmp.Or(err, s.submitCalls(b))
		}
	}()
	err = f()
	returned = true
	return err
}

// add enqueues a call, or adds it to the open group.
func (s *Stream) add(c call) error {
	s.enqueuing.Lock()
	defer s.enqueuing.Unlock()
	if s.group != nil {
		s.group.calls = append(s.group.calls, c)
		return nil
	}
	return s.submitCalls(&batch{calls: []call{c}})
}

func (s *Stream) submitCalls(b *batch) error {
	if len(b.calls) == 0 {
		return nil
	}
	type direction struct {
		fifo    *fifo
		sending bool
	}
	bytes := map[direction]int{}
	for _, c := range b.calls {
		if c.comm.freed {
			return errs.New(errs.Comm, "a communicator of the group has been freed")
		}
		if c.short == nil {
			b.turn = true
			continue
		}
		d := direction{c.short.fifo, c.short.sending}
		if bytes[d] += padded(c.short.size); bytes[d] > maxGroupBytes {
			return errs.New(errs.Count, "a group may have %d KiB of messages of up to %d KiB to or from one rank of the node, each counted in steps of %d bytes",
				maxGroupBytes>>10, maxShort>>10, alignment)
		}
	}
	return s.submit(b)
}

func (b *batch) hasShort() bool {
	return slices.ContainsFunc(b.calls, func(c call) bool { return c.short != nil })
}

// enqueueShort enqueues the short sends or the short receives.
func (b *batch) enqueueShort(sending bool) error {
	for _, c := range b.calls {
		if c.short != nil && c.short.sending == sending {
			if err := c.short.enqueue(c.comm.stream); err != nil {
				return err
			}
		}
	}
	return nil
}

// communicate starts the calls and waits for them. A call that fails revokes its communicator,
// since the others may wait for it, here and on other ranks.
func (b *batch) communicate(w *worker.Worker) (first error) {
	pending := make([]*core.Request, len(b.calls))
	for i, c := range b.calls {
		pending[i] = c.start()
	}
	for calls := slices.Clone(b.calls); len(calls) > 0; {
		var next int
		var faulty bool
		w.Do(func() {
			w.Until(func() bool {
				next = slices.IndexFunc(pending, func(r *core.Request) bool { return !r.Pending() })
				faulty = next < 0 && slices.ContainsFunc(calls, func(c call) bool { return c.comm.hasNewFault() })
				return next >= 0 || faulty
			}, nil)
		})
		if faulty { // A message between two live ranks ends only by the revocation that Err makes.
			for _, c := range calls {
				_ = c.comm.Err()
			}
			continue
		}
		next = max(next, 0) // if the worker has halted, which ends every request
		status, err := pending[next].Wait()
		if c := calls[next]; err == nil && c.check != nil {
			err = c.check(status)
		}
		if err != nil {
			first = cmp.Or(first, calls[next].comm.fail(err))
		}
		last := len(calls) - 1
		calls[next], pending[next] = calls[last], pending[last]
		calls, pending = calls[:last], pending[:last]
	}
	return first
}

// fail fails the communicators of all calls, and returns err.
func (b *batch) fail(err error) error {
	for _, c := range b.calls {
		_ = c.comm.fail(err) // which may have an earlier cause
	}
	return err
}

// failure returns the failure of a communicator on which the batch has short messages. Its
// waits may then have been released early.
func (b *batch) failure() error {
	for _, c := range b.calls {
		if cause := c.comm.failure.Load(); c.short != nil && cause != nil {
			return *cause
		}
	}
	return nil
}

// releaseFailed ends the stream's waits for the short messages of failed communicators.
func (b *batch) releaseFailed() {
	for _, c := range b.calls {
		if c.short != nil && c.comm.Err() != nil {
			c.short.fifo.release()
		}
	}
}
