package mpi_test

import (
	"errors"
	"fmt"

	"github.com/gompi/gompi/mpi"
)

// Every rank writes into rank 0's slice, between two fences.
func ExampleWin_Fence() {
	onFourRanks(func(world *mpi.Comm) error {
		win, err := mpi.WinAllocate[int](world, world.Size())
		if err != nil {
			return err
		}
		square := []int{world.Rank() * world.Rank()}
		if err := errors.Join(win.Fence(), win.Put(square, 0, world.Rank()), win.Fence()); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println(win.Local())
		}
		return win.Free()
	})
	// Output: [0 1 4 9]
}

// The ranks share out 100 tasks with a counter on rank 0.
func ExampleWin_FetchAndOp() {
	onFourRanks(func(world *mpi.Comm) error {
		counter, err := mpi.WinAllocate[int](world, 1)
		if err != nil {
			return err
		}
		if err := counter.LockAll(); err != nil {
			return err
		}
		sum := []int{0}
		for task := 0; task < 100; {
			sum[0] += task
			if task, err = counter.FetchAndOp(1, 0, 0, mpi.Sum); err != nil {
				return err
			}
		}
		err = errors.Join(counter.UnlockAll(), counter.Free(), mpi.Allreduce(world, sum, sum, mpi.Sum))
		if world.Rank() == 0 {
			fmt.Println(sum[0])
		}
		return err
	})
	// Output: 4950
}
