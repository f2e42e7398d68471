// Gpu times calls on GPU memory, and checks their results. The script compare.sh runs it, and the
// same allreduce on other libraries.
//
//	gompirun -np 4 ./gpu [-label TEXT] [allreduce] [alltoall] [steps] [pingpong]
//	./gpu -one-process pingpong
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"sync"

	"github.com/gompi/gompi/gpu"
	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/launcher/bootstrap/inprocess"
	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/mpi"
)

// A figure is the median of this many batches, each of about batchTime seconds.
const (
	batches   = 5
	batchTime = 0.05
)

var (
	label      = flag.String("label", "gompi", "the first column")
	oneProcess = flag.Bool("one-process", false, "run two ranks in this process, whose kernels are then not time-sliced")
)

type bench struct {
	world *mpi.Comm
	dev   *gpu.Device
}

func main() {
	flag.Parse()
	if !*oneProcess {
		mpi.Main(run)
		return
	}
	var ranks sync.WaitGroup
	for _, boot := range inprocess.Clients(2, 1) {
		ranks.Go(func() {
			if err := runInProcess(boot); err != nil {
				log.Fatal(err)
			}
		})
	}
	ranks.Wait()
}

func runInProcess(boot bootstrap.Client) error {
	settings, err := setting.Read(os.Getenv)
	if err != nil {
		return err
	}
	job, err := core.Open(boot, settings)
	if err != nil {
		return err
	}
	if err := run((*mpi.Comm)(job.OpaqueWorld)); err != nil {
		return err
	}
	return job.Finalize()
}

func run(world *mpi.Comm) error {
	dev, err := gpu.Select(world)
	if err != nil {
		return err
	}
	b, burst := &bench{world, dev}, uint64(10)
	if *oneProcess {
		burst = 10_000
	}
	parts := map[string]func() error{"allreduce": b.allreduces, "alltoall": b.alltoalls, "steps": b.steps, "pingpong": func() error { return b.pingPong(burst) }}
	for _, name := range flag.Args() {
		if parts[name] == nil {
			return fmt.Errorf("%q is not allreduce, alltoall, steps or pingpong", name)
		}
		if err := parts[name](); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) print(work string, bytes int, seconds float64, note string) {
	if b.world.Rank() == 0 {
		fmt.Printf("%-16s %-20s %10d B %12.1f us%s\n", *label, work, bytes, seconds*1e6, note)
	}
}

// batch returns the slowest rank's seconds for one of several calls.
func batch(world *mpi.Comm, calls int, call func() error) (float64, error) {
	if err := world.Barrier(); err != nil {
		return 0, err
	}
	start := mpi.Wtime()
	for range calls {
		if err := call(); err != nil {
			return 0, err
		}
	}
	took := []float64{mpi.Wtime() - start}
	err := mpi.Allreduce(world, took, took, mpi.Max)
	return took[0] / float64(calls), err
}

// measure returns the seconds of one call. The first two batches warm up and
// find the number of calls.
func measure(world *mpi.Comm, call func() error) (float64, error) {
	var times []float64
	for calls := 1; len(times) < 2+batches; {
		took, err := batch(world, calls, call)
		if err != nil {
			return 0, err
		}
		if times = append(times, took); len(times) == 2 {
			calls += int(batchTime / took)
		}
	}
	slices.Sort(times[2:])
	return times[2+batches/2], nil
}

func value(rank, i int) float32 { return float32((i*7 + rank*13) % 1021) }

// holds returns an error unless a device slice has these values.
func holds[T comparable](s, want []T) error {
	got := make([]T, len(s))
	if err := gpu.Copy(got, s); err != nil || slices.Equal(got, want) {
		return err
	}
	return errors.New("the result is wrong")
}

// time times a call whose input is n of this rank's values, and whose result must be want.
func (b *bench) time(n int, want []float32, call func(send, recv []float32) error) (float64, error) {
	buf, err := gpu.Alloc[float32](b.dev, n+len(want))
	if err != nil {
		return 0, err
	}
	input, send, recv := make([]float32, n), buf.DeviceSlice()[:n], buf.DeviceSlice()[n:]
	for i := range input {
		input[i] = value(b.world.Rank(), i)
	}
	if err := gpu.Copy(send, input); err != nil {
		return 0, err
	}
	took, err := measure(b.world, func() error { return call(send, recv) })
	return took, cmp.Or(err, holds(recv, want), buf.Free())
}

// allreduces also gives the time that one device needs to copy as many bytes as the longest must read and write.
func (b *bench) allreduces() error {
	for _, bytes := range []int{8, 8 << 10, 256 << 10, 1 << 20, 256 << 20} {
		sums := make([]float32, bytes/4)
		for rank := range b.world.Size() {
			for i := range sums {
				sums[i] += value(rank, i)
			}
		}
		took, err := b.time(len(sums), sums, func(send, recv []float32) error { return mpi.Allreduce(b.world, send, recv, mpi.Sum) })
		if err != nil {
			return err
		}
		floor, err := plainCopy(b.world, b.dev, bytes*b.world.Size())
		if err != nil {
			return err
		}
		b.print("allreduce", bytes, took, fmt.Sprintf("; a copy takes %.1f us", floor*1e6))
	}
	return nil
}

// alltoalls counts the bytes of a rank's whole input. In the v form, blocks are from half to one and a half times the mean.
func (b *bench) alltoalls() error {
	me, ranks := b.world.Rank(), b.world.Size()
	for _, uneven := range []bool{false, true} {
		for _, bytes := range []int{8 * ranks, 8 << 10, 256 << 10, 8 << 20} {
			count := func(from, to int) int {
				mean := bytes / 4 / ranks
				if !uneven || ranks == 1 {
					return mean
				}
				return mean/2 + mean*((from+to)%ranks)/(ranks-1)
			}
			var counts []int // the same in both directions
			var want []float32
			for from := range ranks {
				start := 0
				for to := range me {
					start += count(from, to)
				}
				for i := range count(from, me) {
					want = append(want, value(from, start+i))
				}
				counts = append(counts, count(from, me))
			}
			name, call := "alltoall", func(send, recv []float32) error { return mpi.Alltoall(b.world, send, recv) }
			if uneven {
				name, call = "alltoallv", func(send, recv []float32) error { return mpi.Alltoallv(b.world, send, counts, nil, recv, counts, nil) }
			}
			took, err := b.time(len(want), want, call)
			if err != nil {
				return err
			}
			b.print(name, bytes, took, "")
		}
	}
	return nil
}

// plainCopy returns the seconds of the driver's own copy within rank 0's device.
func plainCopy(world *mpi.Comm, dev *gpu.Device, bytes int) (float64, error) {
	if world.Rank() != 0 {
		bytes = 0
	}
	buf, err := gpu.Alloc[byte](dev, 2*bytes)
	if err != nil {
		return 0, err
	}
	both := buf.DeviceSlice()
	took, err := measure(world, func() error { return gpu.Copy(both[:bytes], both[bytes:]) })
	if err != nil {
		return 0, err
	}
	return took, buf.Free()
}
