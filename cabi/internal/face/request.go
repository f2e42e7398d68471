package face

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gompi/gompi/internal/base/freelist"
	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// request is an MPI_Request. It is reused, and keeps its handle for the life of the process.
type request struct {
	handle handle
	requestState
}

// requestState is the part of a request that is cleared for reuse.
type requestState struct {
	live       bool    // the program holds its handle
	active     bool    // started, and not yet completed by a wait or a test
	collective bool    // it may be neither cancelled nor freed while it runs
	count      int32   // of a receive; see truncation.go
	object     *object // whose error handler gets its errors

	main core.Request // the operation

	start   func(*request) error // set in a persistent request, for MPI_Start
	done    func() error         // runs when the program learns that it has finished
	release func()               // runs when it is freed
	user    *generalized         // set in a generalized request

	partitioned *core.Partitioned
}

// requestTable recycles requests, so that a nonblocking call allocates nothing.
type requestTable struct {
	table[request]
	// finished stands for every operation that has completed at once. Nothing changes it.
	finished *request
	// shared is set, for good, by MPI_THREAD_MULTIPLE or a session. Until then spareMu is not needed.
	shared atomic.Bool

	listed []*core.Request // see longBatch

	spareMu sync.Mutex
	spare   freelist.List[*request]

	runningMu sync.Mutex
	running   []*request // freed by the program before they had finished
	pruneAt   int        // the length of running at which to look for finished ones
}

func (t *requestTable) init() {
	t.kind = kindRequest
	t.finished = t.take(nil)
}

// take returns an active request whose errors go to o.
func (t *requestTable) take(o *object) *request {
	shared := t.shared.Load()
	if shared {
		t.spareMu.Lock()
	}
	r, reused := t.spare.Get()
	if shared {
		t.spareMu.Unlock()
	}
	if !reused {
		r = new(request)
		r.handle = t.add(r)
	}
	r.live, r.active, r.object = true, true, o
	return r
}

// recycle takes back a request that has finished.
func (t *requestTable) recycle(r *request) {
	if r == t.finished {
		return
	}
	if r.release != nil {
		r.release()
	}
	r.requestState = requestState{}
	shared := t.shared.Load()
	if shared {
		t.spareMu.Lock()
	}
	t.spare.Put(r)
	if shared {
		t.spareMu.Unlock()
	}
}

// recycleWhenDone takes back a request that may be running. The core goes on using it until it has finished.
func (t *requestTable) recycleWhenDone(r *request) {
	if r.main.Finished() {
		t.recycle(r)
		return
	}
	r.live = false
	t.runningMu.Lock()
	defer t.runningMu.Unlock()
	t.running = append(t.running, r)
	if len(t.running) >= t.pruneAt {
		t.prune()
	}
}

// countActive returns how many requests the program has started, and has neither completed nor freed.
func (t *requestTable) countActive() (n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range t.used {
		if r := t.get(handle(t.kind) + handle(i)); r != nil && r.live && r.active && r != t.finished {
			n++
		}
	}
	return n
}

// prune recycles the freed requests that have finished. It needs t.runningMu.
func (t *requestTable) prune() {
	list := make([]*core.Request, len(t.running))
	for i, r := range t.running {
		list[i] = &r.main
	}
	worker.TestAll(list)
	t.running = slices.DeleteFunc(t.running, func(r *request) bool {
		finished := r.main.Finished()
		if finished {
			t.recycle(r)
		}
		return finished
	})
	t.pruneAt = 2*len(t.running) + 16
}

func (l *Library) request(h handle) (*request, error) {
	if r := l.requests.get(h); r != nil && r.live {
		return r, nil
	}
	return nil, badRequest(h)
}

func badRequest(h handle) error { return fail(mpiErrRequest, "the request is %s", describe(h)) }

// form says whether the program made the blocking, nonblocking or persistent form of a call, and where its result goes.
type form struct {
	call    string
	kind    formKind
	count   int32   // of a receive, unless blocking; see truncation.go
	request *handle // unless blocking
	status  *status // if blocking
}

type formKind uint8

const (
	blocking formKind = iota
	nonblocking
	persistent
)

// newRequest gives the program a new active request.
func (l *Library) newRequest(f form, o *object) *request {
	r := l.requests.take(o)
	*f.request = r.handle
	return r
}

// newPersistent gives the program a persistent request, which is inactive until MPI_Start calls start.
func (l *Library) newPersistent(f form, o *object, start func(*request) error) *request {
	r := l.newRequest(f, o)
	r.active, r.start = false, start
	return r
}

// endStart ends a nonblocking call. One that has succeeded already, with nothing to put in a status,
// needs no request of its own.
func (l *Library) endStart(f form, r *request) error {
	if !r.main.Empty() {
		return l.checkStarted(f, r)
	}
	l.requests.recycle(r)
	*f.request = l.requests.finished.handle
	return nil
}

// checkStarted returns the error of a nonblocking call that could not start, and takes its request back.
func (l *Library) checkStarted(f form, r *request) error {
	if !r.main.Refused() {
		return nil
	}
	_, err := r.main.Outcome()
	if err != nil {
		l.requests.recycle(r)
		*f.request = mpiRequestNull
	}
	return err
}

// fillStatus fills in s from a finished request, and returns the request's error.
func (l *Library) fillStatus(r *request, s *status) error {
	if r.user != nil {
		return l.query(r.user, s)
	}
	outcome, err := r.main.Outcome()
	s.setFrom(outcome)
	if done := r.done; done != nil && err == nil {
		r.done = nil
		err = done()
	}
	if err != nil {
		countInElements(err, int(r.count))
		return r.own(err)
	}
	return nil
}

// complete is fillStatus for the calls that also free the request, or make it inactive.
func (l *Library) complete(r *request, h *handle, s *status) (err error) {
	if s != nil || r.user != nil || r.done != nil || r.main.Err() != nil {
		err = l.fillStatus(r, s)
	}
	if r.start != nil {
		r.active = false
		return err
	}
	if r.user != nil {
		if freeing := l.freeGeneralized(r.user); err == nil {
			err = freeing
		}
	}
	l.requests.recycle(r)
	*h = mpiRequestNull
	return err
}

func (s *status) setFrom(outcome core.Status) {
	s.set(outcome.Source, outcome.Tag, outcome.Bytes, outcome.Cancelled)
}

//mpi:bind Start
func (l *Library) start(h *handle) error {
	r, err := l.request(*h)
	switch {
	case err != nil:
		return err
	case r.start == nil:
		err = fail(mpiErrRequest, "the request is not persistent")
	case r.active:
		err = fail(mpiErrRequest, "the request is active already")
	default:
		r.main = core.Request{}
		err = r.start(r)
		if err == nil {
			r.active = true
			return nil
		}
	}
	return r.own(err)
}

//mpi:bind Startall
func (l *Library) startAll(count int, array handles) error {
	list, err := array.slice(count)
	for i := 0; i < len(list) && err == nil; i++ {
		err = l.start(&list[i])
	}
	return err
}

//mpi:bind Request_free
func (l *Library) requestFree(h *handle) error {
	r, err := l.request(*h)
	switch {
	case err != nil:
		return err
	case r.collective && !r.main.Finished():
		return r.own(fail(mpiErrRequest, "the request of a collective cannot be freed while it runs"))
	case r.partitioned != nil && r.main.Pending():
		return r.own(fail(mpiErrRequest, "a partitioned request cannot be freed while it runs"))
	}
	*h = mpiRequestNull
	core.Untrack(&r.main)
	if r.user != nil {
		return l.releaseGeneralized(r)
	}
	if r.done != nil {
		_ = l.fillStatus(r, nil) // Errors of a freed request cannot be reported.
	}
	l.requests.recycleWhenDone(r)
	return nil
}

//mpi:bind Cancel
func (l *Library) cancel(h *handle) error {
	r, err := l.request(*h)
	switch {
	case err != nil:
		return err
	case r.user != nil:
		return l.cancelGeneralized(r.user)
	case r.collective:
		return r.own(fail(mpiErrRequest, "a collective cannot be cancelled"))
	case r.partitioned != nil && r.active:
		return r.own(fail(mpiErrRequest, "a partitioned request cannot be cancelled"))
	case r.active:
		core.Untrack(&r.main)
		r.main.Cancel()
	}
	return nil
}

// own makes an error, unless it is nil, that of the request's communicator.
func (r *request) own(err error) error {
	if err == nil {
		return nil
	}
	return objectError{err, r.object}
}
