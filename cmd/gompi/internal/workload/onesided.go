package workload

import (
	"errors"

	"github.com/gompi/gompi/mpi"
)

// OneSided describes a test of a window. Pair.From is the origin.
type OneSided struct {
	Pair
	Access Access
	// Streamed issues a window of operations, instead of one, for each synchronization.
	Streamed bool
	Sync     Sync
}

// Access is a one-sided call.
type Access int

// The calls. The last two always move one element.
const (
	Put Access = iota
	Get
	Accumulate
	FetchAndOp
	CompareAndSwap
)

// Sync is a way to complete one-sided calls.
type Sync string

// The ways.
const (
	Flush Sync = "flush" // within one long epoch of LockAll
	Lock  Sync = "lock"  // between Lock and Unlock
	Fence Sync = "fence" // between fences of all ranks
	PSCW  Sync = "pscw"  // between Start and Complete, and at the target Post and Wait
)

// Syncs lists the ways.
func Syncs() []Sync { return []Sync{Flush, Lock, Fence, PSCW} }

// OneSided makes the case in which the origin issues calls and completes them. An operation is one call.
func (r *Runner) OneSided(o OneSided, bytes int) (*Case, error) {
	if o.Access == FetchAndOp || o.Access == CompareAndSwap {
		bytes = r.elements.size()
	}
	return r.elements.oneSided(r, o, bytes)
}

func (e *typed[T]) oneSided(r *Runner, o OneSided, bytes int) (c *Case, err error) {
	c, peer, origin := r.paired([]Pair{o.Pair}, bytes)
	c.Reduces = o.Access == Accumulate || o.Access == FetchAndOp
	n, window := c.Count, 1
	if o.Streamed {
		if window, err = r.window(c.Bytes); err != nil {
			return nil, err
		}
	}
	describe := r.describeMessages([]Pair{o.Pair}, c.Bytes, 2/float64(window))
	c.Describe = func() (string, float64, error) {
		_, seconds, err := describe()
		return string(o.Sync), seconds, err
	}
	local, exposed := 0, 0
	if origin {
		c.Operations, local = window, window*n
	} else if peer >= 0 {
		exposed = window * n
	}
	buffer, memory, win, err := e.makeWindow(r, local, exposed)
	if err != nil {
		return nil, err
	}
	access, fetched := e.access(win, o, buffer, n), e.from(0)
	c.Run, c.Close, err = synchronize(win, o, r.rank, func() (err error) {
		for i := 0; i < window && err == nil; i++ {
			fetched, err = access(i * n)
		}
		return err
	})
	if err != nil {
		return nil, err
	}

	// What the origin's buffer and the target's memory hold before a call, and after it.
	var ours, theirs, oursAfter, theirsAfter values
	switch o.Access {
	case Put:
		ours, theirs, oursAfter, theirsAfter = e.pattern(o.From), unwritten, e.pattern(o.From), e.pattern(o.From)
	case Get:
		ours, theirs, oursAfter, theirsAfter = unwritten, e.pattern(o.To), e.pattern(o.To), e.pattern(o.To)
	case CompareAndSwap:
		ours, theirs, oursAfter, theirsAfter = unwritten, e.pattern(o.To), unwritten, e.pattern(o.From)
	default:
		ours, theirs, oursAfter, theirsAfter = e.model.over(0, 1, 2), e.model.over(1, 2, 2), e.model.over(0, 1, 2), e.model.over(0, 2, 2)
	}
	c.Reset = func() error {
		fetched = e.from(unwritten(0))
		return errors.Join(e.fill(buffer, ours), e.fill(memory, theirs), syncMemory(win, o.Sync))
	}
	c.Check = func() (int, error) {
		if err := syncMemory(win, o.Sync); err != nil {
			return 0, err
		}
		if !origin {
			return e.differences(memory, theirsAfter)
		}
		if o.Access >= FetchAndOp && fetched != e.from(theirs(0)) {
			return 1, nil
		}
		return e.differences(buffer, oursAfter)
	}
	return c, errors.Join(c.Reset(), r.world.Barrier())
}

// makeWindow returns a buffer, and a window with this rank's memory in it.
func (e *typed[T]) makeWindow(r *Runner, local, exposed int) (buffer, memory []T, win *mpi.Win[T], err error) {
	if r.Device {
		if buffer, memory, err = e.buffers(local, exposed); err == nil {
			win, err = mpi.WinCreate(r.comm, memory)
		}
		return buffer, memory, win, err
	}
	if buffer, _, err = e.buffers(local, 0); err == nil {
		win, err = mpi.WinAllocate[T](r.comm, exposed)
	}
	return buffer, win.Local(), win, err
}

// access returns the call on n elements at an offset, which yields what an atomic one has fetched.
func (e *typed[T]) access(win *mpi.Win[T], o OneSided, buffer []T, n int) func(offset int) (T, error) {
	var none T
	switch o.Access {
	case Put:
		return func(offset int) (T, error) { return none, win.Put(buffer[offset:][:n], o.To, offset) }
	case Get:
		return func(offset int) (T, error) { return none, win.Get(buffer[offset:][:n], o.To, offset) }
	case Accumulate:
		return func(offset int) (T, error) { return none, win.Accumulate(buffer[offset:][:n], o.To, offset, e.op) }
	case FetchAndOp:
		operand := e.from(e.model.over(0, 1, 2)(0))
		return func(offset int) (T, error) { return win.FetchAndOp(operand, o.To, offset, e.op) }
	}
	swap, compare := e.from(e.pattern(o.From)(0)), e.from(e.pattern(o.To)(0))
	return func(offset int) (T, error) { return win.CompareAndSwap(swap, compare, o.To, offset) }
}

// synchronize returns a rank's part in one epoch or flush, in which the origin calls issue,
// and how to free the window.
func synchronize[T any](win *mpi.Win[T], o OneSided, rank int, issue func() error) (run, free func() error, err error) {
	var steps []func() error
	free = win.Free
	switch origin := rank == o.From; o.Sync {
	case Flush:
		err, free = win.LockAll(), inTurn(win.UnlockAll, win.Free)
		if origin {
			steps = append(steps, issue, func() error { return win.Flush(o.To) })
		}
	case Lock:
		if origin {
			steps = append(steps, func() error { return win.Lock(mpi.LockShared, o.To) }, issue, func() error { return win.Unlock(o.To) })
		}
	case Fence:
		if err = win.Fence(); origin {
			steps = append(steps, issue)
		}
		steps = append(steps, win.Fence)
	case PSCW:
		var other mpi.Group
		if origin {
			other, err = win.Group().Incl(o.To)
			steps = append(steps, func() error { return win.Start(other) }, issue, win.Complete)
		} else if rank == o.To {
			other, err = win.Group().Incl(o.From)
			steps = append(steps, func() error { return win.Post(other) }, win.Wait)
		}
	}
	return inTurn(steps...), free, err
}

// syncMemory orders a rank's own loads and stores with the others' calls. Only a long epoch needs that.
func syncMemory[T any](win *mpi.Win[T], sync Sync) error {
	if sync != Flush {
		return nil
	}
	return win.Sync()
}
