package workload

import (
	"github.com/gompi/gompi/collectives"
	"github.com/gompi/gompi/mpi"
)

// Case is one call at one size. It is valid until its Runner makes another.
// A test of a new kind gets one from NewCase, and sets what differs.
type Case struct {
	// Bytes is the size of a rank's larger buffer, and Count the elements that
	// the call names: those of one block, where there are blocks.
	Bytes, Count int
	// Streams is how many operations run side by side, as those of several
	// pairs do. It is 0 for a call that all ranks make together.
	Streams int
	// BusFactor turns the algorithm bandwidth into the bus bandwidth.
	BusFactor float64
	// Reduces is set if the call uses Options.Op.
	Reduces bool

	// Run makes the call. Every rank runs it equally often.
	Run func() error
	// Operations is the number of operations in one Run. It is 0 on a rank whose time does not count.
	Operations int
	// Reset puts fresh data into this rank's buffers, and Check returns how many
	// elements of its result are wrong after one Run.
	Reset func() error
	Check func() (wrong int, err error)
	// Describe returns the algorithm, or the lane and protocol, and the model's seconds
	// for an operation or 0. It is called on the runner's rank 0 alone, after the timing.
	Describe func() (algorithm string, predicted float64, err error)
	// Close frees what the case has made for itself. It is collective.
	Close func() error

	runner    *Runner
	operation collectives.Operation
	// start is set if Run starts a nonblocking call and waits for it.
	start func() *mpi.Request
}

// NewCase returns a case of one operation that does nothing.
func (r *Runner) NewCase(bytes, count int) *Case {
	nothing := func() error { return nil }
	return &Case{
		Bytes: bytes, Count: count, BusFactor: 1, Operations: 1, runner: r,
		Run: nothing, Reset: nothing, Close: nothing,
		Check:    func() (int, error) { return 0, nil },
		Describe: func() (string, float64, error) { return "-", 0, nil },
	}
}

// Wrong makes the call once on fresh data, and returns the number of elements,
// over all ranks, that differ from what they should be.
func (c *Case) Wrong() (int, error) {
	// The barriers are for one-sided calls, whose target does not know when they begin or end.
	world := c.runner.world
	once := inTurn(world.Barrier, c.Reset, world.Barrier, c.Run, world.Barrier)
	if err := once(); err != nil {
		return 0, err
	}
	own, err := c.Check()
	if err != nil {
		return 0, err
	}
	wrong := []int{own}
	err = mpi.Allreduce(world, wrong, wrong, mpi.Sum)
	return wrong[0], err
}

// inTurn returns a function that takes the steps until one fails.
func inTurn(steps ...func() error) func() error {
	return func() error {
		for _, step := range steps {
			if err := step(); err != nil {
				return err
			}
		}
		return nil
	}
}
