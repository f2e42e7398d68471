package workload

import (
	"math"
	"time"

	"github.com/gompi/gompi/mpi"
)

// Overlap times a nonblocking collective with computation between its start and its
// wait. It returns the seconds of the computation alone, which are about those
// given, and of the whole.
//
// The computation is a fixed amount of arithmetic, and makes no call. So the collective
// advances only in the background, and the processor time which that takes is counted.
func (c *Case) Overlap(seconds float64, calls int) (compute, overall float64, err error) {
	steps := []int{stepsIn(seconds)}
	if err := mpi.Allreduce(c.runner.world, steps, steps, mpi.Max); err != nil {
		return 0, 0, err
	}
	state := 0.0
	alone, both := c.runner.NewCase(0, 0), c.runner.NewCase(0, 0)
	alone.Run = func() error {
		state = arithmetic(state, steps[0])
		return nil
	}
	both.Run = func() error {
		request := c.start()
		state = arithmetic(state, steps[0])
		return mpi.WaitAll(request)
	}
	first, err := alone.Time(calls)
	if err != nil {
		return 0, 0, err
	}
	second, err := both.Time(calls)
	return first.Mean, second.Mean, err
}

// Nonblocking reports whether Overlap can time the case.
func (c *Case) Nonblocking() bool { return c.start != nil }

// stepsIn returns how many steps of arithmetic take so long on an idle core.
func stepsIn(seconds float64) int {
	const steps = 20_000
	best, state := math.Inf(1), 0.0
	for range 5 {
		start := time.Now()
		state = arithmetic(state, steps)
		best = min(best, max(time.Since(start), 1).Seconds())
	}
	return int(seconds/best*steps) + 1
}

// arithmetic is a chain of dependent operations that touches no memory.
//
//go:noinline
func arithmetic(x float64, steps int) float64 {
	for range steps {
		x = x*0.5 + 1
	}
	return x
}
