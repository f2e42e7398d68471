package mpitest_test

import (
	"fmt"
	"testing"

	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpitest"
)

func ExampleRun() {
	t := new(testing.T) // in a test, its own t
	mpitest.Run(t, 4, func(world *mpi.Comm) error {
		sum, err := mpi.AllreduceValue(world, world.Rank(), mpi.Sum)
		if err != nil {
			return err
		}
		if sum != 6 {
			return fmt.Errorf("the ranks sum to %d, want 6", sum)
		}
		if world.Rank() == 0 {
			fmt.Println("sum", sum, "on", world.Place().Nodes, "nodes")
		}
		return nil
	}, mpitest.VirtualNodes(2))
	// Output: sum 6 on 2 nodes
}
