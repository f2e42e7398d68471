package shmem_test

import (
	"fmt"
	"testing"

	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpitest"
	"github.com/gompi/gompi/shmem"
)

// Every PE delivers a value to PE 0, which waits for all their signals. A
// program gets its team from shmem.Main.
func ExampleArray_PutSignal() {
	mpitest.Run(new(testing.T), 4, func(world *mpi.Comm) error {
		team, err := shmem.NewTeam(world)
		if err != nil {
			return err
		}
		inbox, err := shmem.Alloc[int](team, team.Size())
		if err != nil {
			return err
		}
		arrived, err := shmem.Alloc[uint64](team, 1)
		if err != nil {
			return err
		}
		err = inbox.PutSignal([]int{10 * team.PE()}, 0, team.PE(), shmem.Signal{Flags: arrived, Value: 1, Add: true})
		if err != nil {
			return err
		}
		if team.PE() == 0 {
			if _, err := shmem.WaitUntil(arrived, 0, func(n uint64) bool { return n == 4 }); err != nil {
				return err
			}
			fmt.Println(inbox.Local())
		}
		return team.Barrier()
	})
	// Output: [0 10 20 30]
}
