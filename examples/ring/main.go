// Ring passes a token round the ranks. Each adds its rank, and rank 0 checks the sum.
//
//	gompirun -np 4 ./examples/ring -laps 1000
package main

import (
	"flag"
	"fmt"

	"github.com/gompi/gompi/mpi"
)

func main() {
	laps := flag.Int("laps", 10, "times that the token goes round")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error { return ring(world, *laps) })
}

func ring(world *mpi.Comm, laps int) error {
	if laps < 1 {
		return fmt.Errorf("-laps is %d, and must be at least 1", laps)
	}
	const tag = 0
	rank, size := world.Rank(), world.Size()
	next, previous := (rank+1)%size, (rank+size-1)%size
	token := []int{0}

	if rank != 0 {
		for range laps {
			if _, err := mpi.Recv(world, token, previous, tag); err != nil {
				return err
			}
			token[0] += rank
			if err := mpi.Send(world, token, next, tag); err != nil {
				return err
			}
		}
		return nil
	}

	// Sendrecv cannot deadlock, even when rank 0 is its own neighbour.
	returned := []int{0}
	for range laps {
		if _, err := mpi.Sendrecv(world, token, next, tag, returned, previous, tag); err != nil {
			return err
		}
		token[0] = returned[0]
	}
	if want := laps * size * (size - 1) / 2; token[0] != want {
		return fmt.Errorf("the token is %d, not %d", token[0], want)
	}
	fmt.Printf("After %d laps of %d ranks the token is %d\n", laps, size, token[0])
	return nil
}
