package main

import (
	"math"
	"testing"

	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpitest"
)

func TestClassSVerifies(t *testing.T) {
	mpitest.Run(t, 7, func(world *mpi.Comm) error { return run(world, classes()["S"]) })
}

func TestMissIsAnError(t *testing.T) {
	const pairs = 1000
	sums := deviates(0, pairs)
	for factor, verifies := range map[float64]bool{1: true, 1 + 2*tolerance: false, math.NaN(): false} {
		mpitest.Run(t, 31, func(world *mpi.Comm) error {
			if err := run(world, class{pairs, sums[0], sums[1] * factor}); world.Rank() == 0 && (err == nil) != verifies {
				t.Errorf("sy times %v: error %v", factor, err)
			}
			return nil
		})
	}
}
