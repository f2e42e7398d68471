// Gpu sums an array in GPU memory over all ranks, and checks the result.
//
//	gompirun -np 4 ./gpu
package main

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/gompi/gompi/gpu"
	"github.com/gompi/gompi/mpi"
)

const n = 1 << 22

// input returns a rank's numbers. Any rank can work them out.
func input(rank int) []float32 {
	rng := rand.New(rand.NewPCG(1, uint64(rank)))
	values := make([]float32, n)
	for i := range values {
		values[i] = rng.Float32()
	}
	return values
}

func main() {
	mpi.Main(func(world *mpi.Comm) error {
		dev, err := gpu.Select(world)
		if err != nil {
			return err
		}
		buf, err := gpu.Alloc[float32](dev, n)
		if err != nil {
			return err
		}

		values, onDevice := input(world.Rank()), buf.DeviceSlice()
		if err := gpu.Copy(onDevice, values); err != nil {
			return err
		}
		if err := mpi.Allreduce(world, onDevice, onDevice, mpi.Sum); err != nil {
			return err
		}
		if err := gpu.Copy(values, onDevice); err != nil {
			return err
		}

		if err := check(values, world.Size()); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Printf("%d sums over %d ranks on %s are right\n", n, world.Size(), dev.Name())
		}
		return buf.Free()
	})
}

// check compares sums with the same in float64, allowing one rounding per rank.
func check(sums []float32, ranks int) error {
	want := make([]float64, n)
	for rank := range ranks {
		for i, v := range input(rank) {
			want[i] += float64(v)
		}
	}
	for i, got := range sums {
		if !(math.Abs(float64(got)-want[i]) <= want[i]*float64(ranks)*0x1p-24) {
			return fmt.Errorf("element %d is %v, not %v", i, got, want[i])
		}
	}
	return nil
}
