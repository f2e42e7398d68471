// Package mpi is the Message Passing Interface for Go.
//
// A program calls [Main], and is started with gompirun:
//
//	func main() {
//		mpi.Main(func(world *mpi.Comm) error {
//			sum := []int{world.Rank()}
//			return mpi.Allreduce(world, sum, sum, mpi.Sum)
//		})
//	}
//
// A library, which does not own main, calls [Open]. [World] gives the world
// to code that was handed no communicator.
//
// # Calls
//
// A call that moves typed data is a generic function with the communicator
// first; everything else is a method. Names and the order of arguments follow
// the C interface, and counts come from the lengths of slices. Nil and empty
// slices are valid. A name tells the form of a call:
//
//   - [Send] and [Allreduce] block, and work on slices.
//   - [Isend] and [Iallreduce] return a [Request] at once.
//   - [SendInit] and [AllreduceInit] return a [Persistent] operation.
//   - [SendValue] and [AllreduceValue] take any Go value.
//   - [RecvSlice] and [AllgatherSlices] allocate what arrives.
//   - [SendView] and [Alltoallw] take a [View] of scattered elements.
//
// In a collective the lengths must fit exactly, but a slice that only the root
// uses is ignored elsewhere. To work in place, pass the same slice twice or, in
// a gather or scatter, this rank's own part of the larger slice. Any other
// overlap is an error.
//
// # Types
//
// Slice calls take any element type without pointers, structs and arrays
// included, and use the slice's memory as it is. Types compare by their
// flattened primitive kinds, never by name: [3]float64 matches float64, and int
// matches int64. Bytes on either side, empty messages and messages from C match
// anything. Other Go values travel with the Value calls.
//
// A receive always compares types. A collective compares those of data that it
// reduces, and of other slices only the sizes, unless it runs under gompirun --check
// or package mpitest.
//
// # Errors and goroutines
//
// Errors are returned, name the call, rank, peer and tag, and work with
// [errors.Is]: each MPI error class has a sentinel, such as [ErrTruncate].
// Every call is safe from any goroutine. No blocking call or Wait returns while
// the library still uses its buffer. No method panics on a nil or zero receiver.
//
// # Scope
//
// This package is the typed binding. It owns the conversion of slices, Views
// and values to untyped buffers, and the checks that need their lengths. It
// leaves matching, protocols and algorithms to the layers below, and touches no
// lane. See docs/architecture.md.
package mpi

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/mpi/core"
)

// The special ranks, tags and results. Tags run from 0 to 2^31-1.
const (
	AnySource = -1     // a receive from any rank
	AnyTag    = -2     // a receive with any tag
	ProcNull  = -3     // a peer with whom every call succeeds at once and moves nothing
	Undefined = -32766 // no color, index or count
)

// Option changes how a rank starts.
type Option struct{ apply func(*core.Job) }

// ErrorsAreFatal makes every failed call end the job, as in C. It is for ported
// code that ignores return values. A context's error is still returned. It holds
// for the calls of sessions too, until the process leaves the job.
func ErrorsAreFatal() Option {
	return Option{func(j *core.Job) { j.ErrorsAreFatal.Store(true) }}
}

// Init joins the job and returns its world communicator. Without a launcher the
// world has one rank. A second call is an error. A library uses [Open] instead.
func Init(opts ...Option) (*Comm, error) {
	job, err := core.Init()
	if err != nil {
		return nil, fmt.Errorf("mpi: Init: %w", err)
	}
	for _, o := range opts {
		if o.apply != nil {
			o.apply(job)
		}
	}
	return worldOf(job), nil
}

// Finalize, called on the world, ends this rank's use of MPI. It returns once
// every living rank has called it, and so has every process that is still connected (see
// [Comm.Spawn]). While a [Session] is open, it only ends what
// [Init] began and returns at once; the last [Session.Close] does the rest.
//
// If a rank has died and no call has told this one of a failure, Finalize
// completes and returns [ErrProcFailed].
func (c *Comm) Finalize() error {
	in := c.core()
	if !in.IsWorld() {
		return in.Fail("Finalize", errs.New(errs.Comm, "only the world can be finalized"))
	}
	return in.Fail("Finalize", in.Job.Finalize())
}

// Main runs f between [Init] and [Comm.Finalize]. An error or a panic ends the
// whole job, naming the rank and the cause, with exit code 1 or 2. A [Session] that
// is open when Main returns goes on working, and must be closed before the process exits.
func Main(f func(world *Comm) error, opts ...Option) {
	world, err := Init(opts...)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	job, returned := world.core().Job, false
	if f == nil {
		job.AbortFor(errors.New("mpi: Main: the function is nil"))
	}
	defer func() {
		if cause := recover(); cause != nil {
			fmt.Fprintf(os.Stderr, "panic: %v\n\n%s", cause, debug.Stack())
			job.Abort(2, "panic: %v", cause)
		} else if !returned { // the others would wait for this rank for ever
			job.AbortFor(errors.New("mpi: Main: the function ended its goroutine without returning"))
		}
	}()
	err = f(world)
	returned = true
	if err == nil && !job.Finalized() {
		err = world.Finalize()
		if errors.Is(err, ErrProcFailed) {
			err = nil // f did without that rank
		}
	}
	if err != nil {
		job.AbortFor(err)
	}
}

// epoch is where Wtime counts from.
var epoch = time.Now()

// Wtime returns seconds since a fixed moment, on a clock that never goes back.
// The moment differs between ranks.
func Wtime() float64 { return time.Since(epoch).Seconds() }
