// Package workload owns the calls that bench and tune measure: their buffers,
// their timing and the check of their results. It reads no flag and prints
// nothing. Its functions are collective: every rank calls them in the same
// order.
package workload

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/gompi/gompi/cmd/gompi/internal/units"
	"github.com/gompi/gompi/collectives"
	"github.com/gompi/gompi/mpi"
)

const (
	// ElementSize is that of float32, the type of the data unless Options name another.
	ElementSize = 4
	// MaxBytes bounds a size.
	MaxBytes = 16 << 30
)

// Sizes returns least, multiplied by factor for as long as it is at most most. After 0 comes 1.
func Sizes(least, most units.Size, factor int) ([]int, error) {
	switch {
	case most > MaxBytes:
		return nil, fmt.Errorf("sizes go from 0 B to %v", units.Size(MaxBytes))
	case least > most:
		return nil, fmt.Errorf("--min is %v, which is above --max, %v", least, most)
	case factor < 2 || factor > 1024:
		return nil, fmt.Errorf("--factor is %d, and must be from 2 to 1024", factor)
	}
	var sizes []int
	for size := int(least); size <= int(most); size = max(size*factor, 1) {
		sizes = append(sizes, size)
	}
	return sizes, nil
}

// Options say how the calls are made.
type Options struct {
	Root    int
	InPlace bool
	// Device puts the buffers on the rank's GPU.
	Device bool
	// Type and Op name the elements' type and the reduction. They default to float32 and sum.
	Type, Op string
	// Window is how many messages a stream has under way. If it is 0, that depends on their size.
	Window int
}

// Runner holds what the cases of one run share.
type Runner struct {
	Options
	// The measured calls run on comm, and the runner's own collectives on world, so
	// that an algorithm forced on comm does not affect them.
	world, comm *mpi.Comm
	rank, ranks int

	// Nodes has each rank's node.
	Nodes    []int
	Topology collectives.Topology
	// Tuning makes the automatic choice. SetTuning changes it.
	Tuning *collectives.Tuning

	elements elements
}

// NewRunner prepares to measure calls between the ranks of world.
func NewRunner(world *mpi.Comm, o Options) (*Runner, error) {
	if o.Root < 0 || o.Root >= world.Size() {
		return nil, fmt.Errorf("the root is %d, and the ranks go from 0 to %d", o.Root, world.Size()-1)
	}
	o.Type, o.Op = cmp.Or(o.Type, "float32"), cmp.Or(o.Op, "sum")
	e, err := newElements(o.Type, o.Op)
	if err != nil {
		return nil, err
	}
	if o.Device {
		e.useDevice(world)
	}
	return newRunner(world, o, e)
}

func newRunner(world *mpi.Comm, o Options, e elements) (r *Runner, err error) {
	r = &Runner{Options: o, world: world, rank: world.Rank(), ranks: world.Size(), Nodes: make([]int, world.Size()), elements: e}
	if r.comm, err = world.Dup(); err != nil {
		return nil, err
	}
	r.Topology, r.Tuning = r.comm.Tuning()
	return r, mpi.Allgather(world, []int{world.Place().Node}, r.Nodes)
}

// Part returns a runner for the ranks that are members, and nil on the others. Its
// root is its first rank. It shares r's buffers, so a case of either ends the other's.
func (r *Runner) Part(member bool) (*Runner, error) {
	color := mpi.Undefined
	if member {
		color = 0
	}
	members, err := r.world.Split(color, r.rank)
	if members == nil {
		return nil, err
	}
	o := r.Options
	o.Root = 0
	part, err := newRunner(members, o, r.elements)
	if err != nil {
		return nil, err
	}
	return part, part.SetTuning(r.Tuning)
}

// Comm returns the communicator that the measured calls run on.
func (r *Runner) Comm() *mpi.Comm { return r.comm }

// SetTuning changes the automatic choice.
func (r *Runner) SetTuning(t *collectives.Tuning) error {
	err := r.comm.SetTuning(t)
	r.Topology, _ = r.comm.Tuning() // the tuning may name racks
	r.Tuning = t
	return err
}

// Close frees the buffers and the communicator.
func (r *Runner) Close() error { return errors.Join(r.elements.release(), r.comm.Free()) }

// count rounds a size down to the elements in each of so many blocks, but only 0 to none.
func count(bytes, elementSize, blocks int) int {
	return max(bytes/elementSize/blocks, min(bytes, 1))
}
