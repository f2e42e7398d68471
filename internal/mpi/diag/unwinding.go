package diag

import (
	"runtime"
	"slices"
	"sync"
)

// Unwinding says that a call is deferred, and runs because its goroutine has panicked or has
// called runtime.Goexit.
type Unwinding struct {
	Goexit bool `json:"goexit,omitempty"`
	// Origin is where the program panicked or called Goexit.
	Origin Site `json:"origin"`
	// Direct is set if the call itself was deferred. Otherwise it is made by a deferred function
	// of the program's, which may have recovered: Go does not show that.
	Direct bool `json:"direct,omitempty"`
}

// String names the cause, as in "a panic at solver/main.go:12".
func (u *Unwinding) String() string {
	if u.Goexit {
		return "runtime.Goexit" + u.Origin.At()
	}
	return "a panic" + u.Origin.At()
}

// WaitsInVain reports whether, in the snapshots of a blocked job, a deferred call is waiting in vain. If a
// context or a channel may wake a rank, or a goroutine is at work, that takes a job that has been blocked for
// long. Even then a rank's main goroutine, as isMain tells it, must not be at work.
func WaitsInVain(ranks []Snapshot, long bool, isMain func(rank int, g *Goroutine) bool) bool {
	if !long && (!Stuck(ranks) || Cancellable(ranks)) {
		return false
	}
	for rank := range ranks {
		for _, g := range ranks[rank].Goroutines {
			if g.Active() && isMain(rank, &g) || g.OnChannel() && !long {
				return false
			}
		}
	}
	return true
}

// PanicHeldUp is WaitsInVain for a job whose ranks have long been blocked or polling. A rank that polls may
// be at work too, so it takes a panic that has certainly not been recovered yet. Of the ranks that
// neither poll nor have such a panic, no main goroutine may be at work.
func PanicHeldUp(ranks []Snapshot, isMain func(rank int, g *Goroutine) bool) bool {
	found := false
	for rank := range ranks {
		s := &ranks[rank]
		panics := slices.ContainsFunc(s.Waits, func(w Wait) bool { return w.Unwinding != nil && w.Unwinding.Direct && !w.Unwinding.Goexit })
		polls := slices.ContainsFunc(s.Waits, func(w Wait) bool { return w.Polling })
		works := slices.ContainsFunc(s.Goroutines, func(g Goroutine) bool { return g.Active() && isMain(rank, &g) })
		if works && !panics && !polls {
			return false
		}
		found = found || panics
	}
	return found
}

// deferCalls returns the addresses at which the runtime calls deferred functions, in a panic
// and in Goexit. It finds them by doing both.
var deferCalls = sync.OnceValues(func() (inPanic, inGoexit uintptr) {
	find := func(function string, unwind func()) uintptr {
		var stack Stack
		var done sync.WaitGroup
		done.Go(func() {
			defer func() {
				stack.Capture()
				_ = recover()
			}()
			unwind()
		})
		done.Wait()
		return stack.pcs[slices.IndexFunc(stack.pcs[:], func(pc uintptr) bool { return runtime.FuncForPC(pc).Name() == function })]
	}
	return find("runtime.gopanic", func() { panic("diag: a probe of the runtime") }), find("runtime.Goexit", runtime.Goexit)
})

// Unwinding returns nil unless the stack is that of a deferred call in a panic or Goexit. To
// find that it is not, it only compares addresses.
func (s *Stack) Unwinding() *Unwinding {
	inPanic, inGoexit := deferCalls()
	i := slices.IndexFunc(s.pcs[:], func(pc uintptr) bool { return pc == inPanic || pc == inGoexit })
	if i < 0 {
		return nil
	}
	_, deferred := siteOf(framesOf(s.pcs[:i]))
	origin, _ := siteOf(framesOf(s.pcs[i:]))
	return &Unwinding{Goexit: s.pcs[i] == inGoexit, Origin: origin, Direct: deferred != program}
}
