package face

import (
	"errors"
	"slices"

	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// completionKind tells apart the three families of calls that check requests for completion.
type completionKind uint8

const (
	waitCall   completionKind = iota // MPI_Wait...
	testCall                         // MPI_Test...
	statusCall                       // MPI_Request_get_status..., which leave requests as they are
)

// batch is the array of requests that a completion call is given.
type batch struct {
	l              *Library
	completionKind completionKind
	list           []handle
	active         int
}

// shortBatch is the most requests whose operations are listed on the stack.
const shortBatch = 16

// batch checks the handles. It also returns the core's request for each, or nil if that is not
// active. Those are in room if they fit, which a field of the batch would move to the heap.
func (l *Library) batch(m completionKind, count int, array handles, room []*core.Request) (batch, []*core.Request, error) {
	list, err := array.slice(count)
	if len(list) > len(room) {
		room = l.longBatch(len(list))
	}
	active := 0
	for i, h := range list {
		switch r := l.requests.get(h); {
		case r != nil && r.live && r.active:
			room[i] = &r.main
			active++
		case r != nil && r.live || h == mpiRequestNull:
			room[i] = nil
		default:
			return batch{}, nil, badRequest(h)
		}
	}
	return batch{l, m, list, active}, room[:len(list)], err
}

// longBatch returns room for n operations. A call is done with it before it runs a callback that
// may make another such call, so without MPI_THREAD_MULTIPLE all calls share one.
func (l *Library) longBatch(n int) []*core.Request {
	if l.requests.shared.Load() {
		return make([]*core.Request, n)
	}
	l.requests.listed = slices.Grow(l.requests.listed[:0], n)[:n]
	return l.requests.listed
}

// at returns nil for a null or inactive request.
func (b *batch) at(i int) *request {
	if r := b.l.requests.get(b.list[i]); r != nil && r.active {
		return r
	}
	return nil
}

// firstFinished returns the lowest index from the given one on whose request has finished, or -1.
func (b *batch) firstFinished(from int) int {
	for i := from; i < len(b.list); i++ {
		if r := b.at(i); r != nil && r.main.Finished() {
			return i
		}
	}
	return -1
}

// collect fills in the status of request i, which has finished or is not active, and completes it unless the call only inspects.
func (b *batch) collect(i int, s *status) error {
	switch r := b.at(i); {
	case r == nil:
		s.setEmpty()
		return nil
	case b.completionKind == statusCall:
		return b.l.fillStatus(r, s)
	default:
		return b.l.complete(r, &b.list[i], s)
	}
}

// collectInStatus is collect for the calls that report MPI_ERR_IN_STATUS. It returns earlier, or else this request's error.
func (b *batch) collectInStatus(i int, s *status, earlier error) error {
	err := b.collect(i, s)
	if err == nil {
		s.setCode(mpiSuccess)
		return earlier
	}
	s.setCode(codeOf(err))
	if earlier != nil {
		return earlier
	}
	return inStatus(i, err)
}

// inStatus returns the error of a call on many requests, given that of request i.
func inStatus(i int, err error) error {
	on, _ := errors.AsType[objectError](err)
	return objectError{fail(mpiErrInStatus, "request %d: %v", i, err), on.object}
}

//mpi:bind Wait
func (l *Library) wait(h *handle, s *status) error {
	if *h == mpiRequestNull {
		s.setEmpty()
		return nil
	}
	r, err := l.request(*h)
	if err != nil {
		return err
	}
	if !r.active {
		s.setEmpty()
		return nil
	}
	if err := l.interruption(waitCall, r); err != nil {
		return err
	}
	_, _ = r.main.Wait() // complete reads the outcome.
	return l.complete(r, h, s)
}

//mpi:bind Test
func (l *Library) test(h *handle, s *status) (bool, error) {
	if r := l.requests.get(*h); r != nil && r.live && r.active && !r.main.Test() {
		return false, l.interruption(testCall, r)
	}
	err := l.wait(h, s)
	return true, err
}

//mpi:bind Request_get_status
func (l *Library) requestStatus(h handle, s *status) (bool, error) {
	r, err := l.request(h)
	switch {
	case err != nil && h != mpiRequestNull:
		return false, err
	case err != nil || !r.active:
		s.setEmpty()
		return true, nil
	case !r.main.Test():
		return false, l.interruption(statusCall, r)
	}
	return true, l.fillStatus(r, s)
}

//mpi:bind Testany(testCall) Request_get_status_any(statusCall)
func (l *Library) testAny(m completionKind, count int, array handles, s *status) (index int, done bool, err error) {
	var room [shortBatch]*core.Request
	b, operations, err := l.batch(m, count, array, room[:])
	if err != nil {
		return mpiUndefined, false, err
	}
	if b.active == 0 {
		s.setEmpty()
		return mpiUndefined, true, nil
	}
	if stop := b.interruptions(operations, false); stop != nil {
		return stop.first(), false, stop[stop.first()]
	}
	if i, _ := worker.Any(operations, m == waitCall); i >= 0 {
		return i, true, b.collect(i, s)
	}
	return mpiUndefined, false, nil
}

//mpi:bind Waitany
func (l *Library) waitAny(count int, array handles, s *status) (int, error) {
	index, _, err := l.testAny(waitCall, count, array, s)
	return index, err
}

//mpi:bind Testall(testCall) Request_get_status_all(statusCall)
func (l *Library) testAll(m completionKind, count int, array handles, out statuses) (bool, error) {
	var room [shortBatch]*core.Request
	b, operations, err := l.batch(m, count, array, room[:])
	if err != nil {
		return false, err
	}
	if stop := b.interruptions(operations, true); stop != nil {
		return false, b.reportAll(stop, out)
	}
	if m == waitCall {
		worker.WaitAll(operations)
	} else if !worker.TestAll(operations) {
		return false, nil
	}
	for i := range b.list {
		err = b.collectInStatus(i, out.index(i), err)
	}
	return true, err
}

//mpi:bind Waitall
func (l *Library) waitAll(count int, array handles, out statuses) error {
	_, err := l.testAll(waitCall, count, array, out)
	return err
}

//mpi:bind Waitsome(waitCall) Testsome(testCall) Request_get_status_some(statusCall)
func (l *Library) testSome(m completionKind, count int, array handles, found intRef, indices ints, out statuses) error {
	var room [shortBatch]*core.Request
	b, operations, err := l.batch(m, count, array, room[:])
	if err == nil {
		err = checkArray(indices.base, count)
	}
	if err != nil || b.active == 0 {
		found.store(mpiUndefined)
		return err
	}
	if stop := b.interruptions(operations, false); stop != nil {
		return stop.reportSome(found, indices, out)
	}
	n := 0
	first, _ := worker.Some(operations, m == waitCall)
	for i := first; i >= 0; i = b.firstFinished(i + 1) {
		indices.set(n, i)
		err = b.collectInStatus(i, out.index(n), err)
		n++
	}
	found.store(n)
	return err
}
