package mpi

import "github.com/gompi/gompi/internal/core"

// Request is a nonblocking operation. It is never reused, and its methods may be
// repeated, from any goroutine. A nil Request counts as finished.
type Request struct{ inner core.Request }

func (r *Request) core() *core.Request {
	if r == nil {
		return new(core.Request)
	}
	return &r.inner
}

// Wait returns when the operation has finished.
func (r *Request) Wait() (Status, error) {
	in := r.core()
	status, err := in.Wait()
	return statusOf(status, in.Elem()), err
}

// Test reports whether the operation has finished, and if so how.
func (r *Request) Test() (st Status, done bool, err error) {
	in := r.core()
	status, done, err := in.Test()
	return statusOf(status, in.Elem()), done, err
}

// Done returns a channel that is closed when the operation has finished, for
// use in a select. Wait then returns at once.
func (r *Request) Done() <-chan struct{} { return r.core().Done() }

// Cancel withdraws a send or receive unless it has been matched or buffered.
// The request must still be waited for, and [Status.Cancelled] tells which happened.
func (r *Request) Cancel() { r.core().Cancel() }

// requests is a list as the core reads it.
type requests []*Request

func (rs requests) at(i int) *core.Request {
	if rs[i] == nil {
		return nil
	}
	return &rs[i].inner
}

// WaitAll waits for all the requests and joins their errors.
func WaitAll(rs ...*Request) error { return core.WaitAll(len(rs), requests(rs).at) }

// TestAll reports whether all the requests have finished, and if so joins their errors.
func TestAll(rs ...*Request) (done bool, err error) {
	if !core.TestAll(len(rs), requests(rs).at) {
		return false, nil
	}
	return true, WaitAll(rs...)
}

// WaitAny waits for one of the requests, and returns its index and outcome. It
// skips nil requests and those it has reported, and gives Undefined when none is left.
func WaitAny(rs ...*Request) (int, Status, error) {
	i, status, _, err := anyOf(rs, true)
	return i, status, err
}

// TestAny is [WaitAny] without the waiting. Done is false while there are
// requests left to report and none of them has finished.
func TestAny(rs ...*Request) (index int, st Status, done bool, err error) { return anyOf(rs, false) }

func anyOf(rs requests, wait bool) (int, Status, bool, error) {
	var one [1]int
	found, active := core.Some(len(rs), rs.at, wait, 1, one[:0])
	if len(found) == 0 {
		return Undefined, Status{Source: AnySource, Tag: AnyTag}, !active, nil
	}
	status, err := rs[found[0]].Wait()
	return found[0], status, true, err
}
