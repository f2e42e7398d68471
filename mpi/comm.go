package mpi

import (
	"context"
	"fmt"
	"os"

	"github.com/gompi/gompi/internal/mpi/core"
)

// Comm is a communicator: a group of ranks whose messages and collectives never
// mix with those of another. A nil Comm has no ranks, and calls on it fail.
type Comm core.Opaque

func (c *Comm) core() *core.Comm { return (*core.Opaque)(c).Comm() }

func wrap(c *core.Comm) *Comm { return (*Comm)(c.Opaque()) }

// Rank returns this process's rank, or Undefined for a nil Comm.
func (c *Comm) Rank() int {
	if c.core().Null() {
		return Undefined
	}
	return c.core().Rank()
}

// Size returns the number of ranks.
func (c *Comm) Size() int {
	if c.core().Null() {
		return 0
	}
	return c.core().Size()
}

// Place says where a rank runs, among the ranks of one communicator.
type Place struct {
	// Host is the name of the rank's machine.
	Host string
	// Node is the number of the rank's node, counted in order of first rank, out of Nodes.
	Node, Nodes int
	// LocalRank is the rank's position among the LocalSize ranks on its node.
	LocalRank, LocalSize int
}

// Place returns where this rank runs.
func (c *Comm) Place() Place {
	if c.core().Null() {
		return Place{}
	}
	return Place(c.core().Place())
}

// Region starts a named span of this rank's time, and returns the function that
// ends it:
//
//	defer c.Region("halo exchange")()
//
// gompirun --profile sums the regions of each name, and --trace draws them.
// Otherwise it does nothing. It is not collective. Regions may nest or overlap,
// and may end on another goroutine. Only the first call of end counts.
func (c *Comm) Region(name string) (end func()) { return c.core().Region(name) }

// Abort ends the whole job with the exit code. It does not return.
func (c *Comm) Abort(code int) {
	if c.core().Null() {
		fmt.Fprintf(os.Stderr, "mpi: Abort with code %d\n", code)
		os.Exit(code)
	}
	c.core().Job.Abort(code, "called Abort with code %d", code)
}

// Free ends this rank's use of the communicator. Pending operations go on.
func (c *Comm) Free() error { return c.core().Fail("Free", c.core().Free()) }

// WithContext returns the same communicator, whose calls end with ctx's error
// when ctx ends.
//
// A call returns within a second of that even if its peer is stopped, and its
// buffers are then the caller's again.
//
// A context error from a point-to-point call means that nothing was sent or
// consumed. An operation that has matched gets 0.4 s to complete, and a peer as
// long to confirm a cancellation. After that the error is an [ErrOther], which
// says what is unknown. A cancelled collective revokes the communicator on every
// rank. For the windows that it makes, see [Win].
func (c *Comm) WithContext(ctx context.Context) *Comm { return wrap(c.core().WithContext(ctx)) }
