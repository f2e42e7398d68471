package gpu_test

import (
	"errors"
	"fmt"

	"github.com/gompi/gompi/gpu"
	"github.com/gompi/gompi/mpi"
)

// Each rank puts two numbers on its GPU, and the ranks sum them there.
func Example() {
	mpi.Main(func(world *mpi.Comm) (err error) {
		dev, err := gpu.Select(world)
		if err != nil {
			return err
		}
		values := []float32{1, float32(world.Rank())}
		buf, err := gpu.Alloc[float32](dev, len(values))
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, buf.Free()) }()

		s := buf.DeviceSlice()
		if err := gpu.Copy(s, values); err != nil {
			return err
		}
		if err := mpi.Allreduce(world, s, s, mpi.Sum); err != nil {
			return err
		}
		if err := gpu.Copy(values, s); err != nil {
			return err
		}
		fmt.Println(values)
		return nil
	})
}
