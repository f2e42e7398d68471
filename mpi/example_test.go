package mpi_test

import (
	"fmt"

	"github.com/gompi/gompi/mpi"
)

// A whole program, in which each rank sends its number to the next. Start it
// with gompirun -np 4; on its own it is a world of one.
func Example() {
	mpi.Main(func(world *mpi.Comm) error {
		rank, size := world.Rank(), world.Size()
		next, previous := (rank+1)%size, (rank+size-1)%size
		got := make([]int, 1)
		if _, err := mpi.Sendrecv(world, []int{rank}, next, 0, got, previous, 0); err != nil {
			return err
		}
		fmt.Printf("rank %d of %d heard from rank %d\n", rank, size, got[0])
		return nil
	})
}

func ExampleIrecv() {
	onFourRanks(func(world *mpi.Comm) error {
		if world.Rank() != 0 {
			return mpi.Send(world, []int{10 * world.Rank()}, 0, 0)
		}
		got := make([]int, world.Size())
		var requests []*mpi.Request
		for src := 1; src < world.Size(); src++ {
			requests = append(requests, mpi.Irecv(world, got[src:src+1], src, 0))
		}
		// The messages arrive while this rank does other work.
		if err := mpi.WaitAll(requests...); err != nil {
			return err
		}
		fmt.Println(got)
		return nil
	})
	// Output: [0 10 20 30]
}
