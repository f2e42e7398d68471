// Command gorank is rank 1 of a job whose rank 0 is mixed.c.
package main

import (
	"fmt"

	"github.com/gompi/gompi/mpi"
)

func main() {
	mpi.Main(func(world *mpi.Comm) error {
		values, _, err := mpi.RecvSlice[float64](world, 0, 5)
		if err != nil {
			return err
		}
		for i := range values {
			values[i] *= 10
		}
		if err := mpi.Send(world, values, 0, 6); err != nil {
			return err
		}
		twin, err := world.Dup()
		if err != nil {
			return err
		}
		sum := []int32{2}
		if err := mpi.Allreduce(twin, sum, sum, mpi.Sum); err != nil {
			return err
		}
		if sum[0] == 42 {
			fmt.Println("Go agrees")
		}
		return twin.Free()
	})
}
