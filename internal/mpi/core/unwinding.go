package core

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/mpi/diag"
)

// Go runs deferred calls before it prints a panic. A deferred Finalize or collective waits for
// ranks that may themselves be waiting for this one, and then nothing is ever printed. So such a
// call is interrupted: the rank halts, the call returns, and the panic takes its course.
//
// Calls do no work for this. Heartbeats look at the stacks that parked goroutines have recorded.
//
// Go does not show whether a panic has been recovered, or will be. So a call is interrupted only when the
// job's monitor finds all ranks blocked. The exception is a Finalize that was itself deferred, after which
// a rank has nothing left to do.

const (
	// finalizeGrace is how long a directly deferred Finalize waits for the other ranks.
	finalizeGrace = time.Second
	// warnAfter is how long any other call waits until it says why it was made.
	warnAfter = 5 * time.Second
	// panicGrace is how long an interrupted rank has to run its other deferred calls and print its
	// panic. If it is still there then, it has recovered or called Goexit, and it is ended.
	panicGrace  = 5 * time.Second
	goexitGrace = 500 * time.Millisecond
	// lockLimit is the time after which the worker's lock is taken to have been lost in a panic.
	lockLimit = 2 * time.Second
)

// A deferredCall is a call that waits while its goroutine unwinds.
type deferredCall struct {
	*diag.Unwinding
	stack diag.Stack
	// parking tells the call from a later one with the same stack. It is 0 for Finalize.
	parking uint64
}

func (d *deferredCall) String() string {
	site := d.stack.Site()
	if d.Direct {
		site.File = "" // it is that of the origin
	}
	return fmt.Sprintf("the deferred %s%s was waiting for other ranks after %v", site.Call, site.At(), d.Unwinding)
}

// unwindingState follows a rank's oldest deferredCall.
type unwindingState struct {
	// interrupted is closed once a call has been interrupted.
	interrupted chan struct{}

	mu     sync.Mutex
	call   *deferredCall // nil if the last heartbeat found none
	since  time.Time
	warned bool
	cause  error // set when interrupted is closed
	// inMain is set if main has called Init or Open, and goroutines is their number when exitIfMainIsGone last looked.
	inMain     bool
	goroutines int
}

// findDeferredCall returns the oldest call that waits while its goroutine unwinds, or nil. It
// needs the worker's lock.
func (j *Job) findDeferredCall() (oldest *deferredCall) {
	if stack := j.finalizeCaller.Load(); stack != nil {
		if u := stack.Unwinding(); u != nil {
			return &deferredCall{u, *stack, 0}
		}
	}
	for p := range j.Worker.Parked() {
		if p.Channel == nil && (oldest == nil || p.Serial < oldest.parking) {
			if u := p.Stack.Unwinding(); u != nil {
				oldest = &deferredCall{u, *p.Stack, p.Serial}
			}
		}
	}
	return oldest
}

// ageDeferredCall takes what a heartbeat has found, and warns of a call that has waited too long.
func (j *Job) ageDeferredCall(d *deferredCall) {
	u := &j.unwinding
	u.mu.Lock()
	defer u.mu.Unlock()
	switch {
	case d == nil || u.call == nil || u.call.parking != d.parking:
		u.call, u.since, u.warned = d, time.Now(), false
	case !u.warned && !d.Goexit && time.Since(u.since) >= warnAfter:
		u.warned = true
		fmt.Fprintf(os.Stderr, "gompi: rank %d: %v, and goes on waiting in case the program recovers\n", j.ShownRank(), d)
	}
}

// InterruptDeferredCall ends the call, if any, that the last heartbeat found waiting during a panic or Goexit.
func (j *Job) InterruptDeferredCall() {
	u := &j.unwinding
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.call != nil {
		j.interruptLocked(u.call)
	}
}

// interruptLocked halts the rank, and sees to it that it ends. It needs unwindingState.mu.
func (j *Job) interruptLocked(d *deferredCall) {
	u := &j.unwinding
	if u.cause != nil {
		return
	}
	cause := errs.New(errs.Other, "%v", d)
	u.cause = cause
	close(u.interrupted)
	go j.Worker.Do(func() { j.Worker.Halt(cause) }) // the panic may have left the lock held
	grace := goexitGrace
	if !d.Goexit {
		grace = panicGrace
		fmt.Fprintf(os.Stderr, "gompi: rank %d stops: %v\n", j.ShownRank(), d)
	}
	time.AfterFunc(grace, func() { j.exitRank(d.String()) })
}

// exitRank ends a rank that cannot go on. Like a panic that is a death, which ends the job unless
// that keeps going.
func (j *Job) exitRank(why string) {
	if j.Info.InProcess != nil {
		j.Abort(1, "%s", why)
	}
	fmt.Fprintf(os.Stderr, "gompi: rank %d ends: %s\n", j.ShownRank(), why)
	os.Exit(1)
}

// Interruption returns why the rank has been halted in a deferred call, or nil.
func (j *Job) Interruption() error {
	u := &j.unwinding
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.cause
}

// finalizeDeferred is Finalize during a panic or Goexit. If it is interrupted it returns nil, since
// a program that exits on the error would hide the panic.
func (j *Job) finalizeDeferred(d *deferredCall) error {
	if j.Interruption() != nil {
		return nil
	}
	done := make(chan error, 1)
	j.finalizeCaller.Store(&d.stack)
	go func() { done <- j.finalize(&d.stack) }()
	var late <-chan time.Time
	if d.Direct && (!d.Goexit || diag.Self() == diag.MainGoroutine) {
		late = time.After(finalizeGrace)
	}
	select {
	case err := <-done:
		if j.Interruption() == nil {
			if d.Goexit && diag.Self() == diag.MainGoroutine {
				go j.exitAfterMain(d)
			}
			return err
		}
	case <-j.unwinding.interrupted:
	case <-late:
		j.unwinding.mu.Lock()
		defer j.unwinding.mu.Unlock()
		j.interruptLocked(d)
	}
	return nil
}

// Go ends a process whose main has called Goexit once no goroutine is left. The library's own would
// keep it there for ever, and the launcher and the other ranks would wait for it.

// maxGoroutinesToInspect keeps the dumps that look for main short.
const maxGoroutinesToInspect = 256

// watchMain makes heartbeats look for the end of main, if that is the caller.
func (j *Job) watchMain() {
	var caller diag.Stack
	caller.Capture()
	j.unwinding.mu.Lock()
	defer j.unwinding.mu.Unlock()
	j.unwinding.inMain = j.unwinding.inMain || caller.InMain()
}

// exitIfMainIsGone ends the rank if none of the program's goroutines is left. It looks only when
// their number has changed.
func (j *Job) exitIfMainIsGone() {
	u, n := &j.unwinding, runtime.NumGoroutine()
	u.mu.Lock()
	look := u.inMain && n != u.goroutines && n <= maxGoroutinesToInspect
	u.goroutines = n
	u.mu.Unlock()
	if look && len(programGoroutines()) == 0 {
		j.exitRank("main has called runtime.Goexit without Finalize, and no goroutine of the program is left")
	}
}

// exitAfterMain is exitIfMainIsGone for a rank that has finalized, and so has no heartbeats. Nothing in
// the job can wake its goroutines any more, so it also ends if they have all long been blocked.
func (j *Job) exitAfterMain(d *deferredCall) {
	why := fmt.Sprint("main has not returned, because of ", d.Unwinding)
	for waited, blocked := time.Duration(0), time.Duration(0); blocked < warnAfter; waited += goexitGrace {
		if waited == 2*warnAfter {
			fmt.Fprintf(os.Stderr, "gompi: rank %d: %s, and the job waits for its other goroutines\n", j.ShownRank(), why)
		}
		time.Sleep(goexitGrace)
		left := programGoroutines()
		if len(left) == 0 {
			break
		}
		blocked += goexitGrace
		if slices.ContainsFunc(left, func(g diag.Goroutine) bool { return g.Active() }) {
			blocked = 0
		}
	}
	j.exitRank(why)
}

// programGoroutines returns the goroutines that are not the library's.
func programGoroutines() []diag.Goroutine {
	dump, _ := diag.Dump()
	return slices.DeleteFunc(diag.Goroutines(dump), func(g diag.Goroutine) bool { return g.Library && g.ID != diag.MainGoroutine })
}

// abortIfLockLost is for a heartbeat that has waited lockLimit for the worker's lock. A panic under
// that lock leaves it held, and a deferred call then waits for it for ever.
func (j *Job) abortIfLockLost() {
	dump, _ := diag.Dump()
	all := diag.Goroutines(dump)
	i := slices.IndexFunc(all, func(g diag.Goroutine) bool { return g.Panicking && g.Locking })
	if i >= 0 {
		fmt.Fprintf(os.Stderr, "gompi: rank %d panicked inside a call:\n%s\n", j.ShownRank(), diag.StackOf(dump, all[i].ID))
		j.Abort(2, "a panic inside the call%s, and a deferred call cannot go on", all[i].At())
	}
}

// WithLockLimit runs f on a goroutine of its own, and reports whether it has returned within the time
// that anything may wait for the worker's lock. It is for the end of a job, which may be due to
// a panic under that lock.
func WithLockLimit(f func()) bool {
	done := make(chan struct{})
	go func() {
		f()
		close(done)
	}()
	select {
	case <-done:
		return true
	case <-time.After(lockLimit):
		return false
	}
}
