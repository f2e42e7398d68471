// Jacobi solves Laplace's equation on GPUs. Each rank has a band of rows, and gets its neighbours'
// edge rows after every sweep in one of three ways:
//
//	host    the host waits for the sweep, and then sends and receives
//	stream  sends and receives are enqueued behind the sweep, and the host runs ahead
//	kernel  a kernel puts the rows into the neighbours' memory, and waits for their signals
//
// The result must have the bits of a plain loop on the CPU.
//
//	gompirun -np 4 ./examples/jacobi -exchange stream
package main

import (
	"cmp"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"slices"

	"github.com/gompi/gompi/gpu"
	"github.com/gompi/gompi/mpi"
)

//go:generate clang -x cuda -std=c++17 -O2 -S --cuda-device-only --cuda-gpu-arch=sm_70 -nocudainc -nocudalib -Xclang -target-feature -Xclang +ptx60 -fno-verbose-asm -o kernels.ptx kernels.cu
//go:embed kernels.ptx
var kernels []byte

var (
	how   = flag.String("exchange", "stream", "who issues the halo exchange: host, stream or kernel")
	width = flag.Int("width", 1024, "points in a row")
	rows  = flag.Int("rows", 32, "rows on each rank")
	steps = flag.Int("steps", 200, "sweeps")
)

func main() {
	flag.Parse()
	mpi.Main(run)
}

// solver is one rank's state. Step i reads grids[i%2] and writes the other.
type solver struct {
	world        *mpi.Comm
	above, below int
	stream       *gpu.Stream
	module       *gpu.Module
	team         *gpu.Team
	grids        [2]*gpu.Array[float32]
}

func run(world *mpi.Comm) error {
	s := &solver{world: world, above: mpi.ProcNull, below: mpi.ProcNull}
	prepare := map[string]func() (exchange, error){"host": s.byHost, "stream": s.byStream, "kernel": s.byKernel}[*how]
	if prepare == nil || *width < 3 || *rows < 1 || *steps < 1 || *width > 1<<30/(*rows+2) {
		return errors.New("-exchange must be host, stream or kernel, and the grid and the steps of a sensible size")
	}
	if world.Rank() > 0 {
		s.above = world.Rank() - 1
	}
	if world.Rank() < world.Size()-1 {
		s.below = world.Rank() + 1
	}
	whole := initial(world.Size())
	band := func(grid []float32) []float32 { return grid[world.Rank()**rows**width:][:(*rows+2)**width] }
	if err := s.open(band(whole)); err != nil {
		return err
	}
	sweep, err := s.module.Kernel("sweep")
	if err != nil {
		return err
	}
	x, err := prepare()
	if err != nil {
		return err
	}
	if err := world.Barrier(); err != nil {
		return err
	}
	start := mpi.Wtime()
	for step := 1; step <= *steps && err == nil; step++ {
		now, next := s.grids[1-step%2], s.grids[step%2]
		err = s.stream.Launch(sweep, gpu.Grid{Blocks: [3]int{*rows}, Threads: [3]int{256}},
			gpu.Slice(next.DeviceSlice()), gpu.Slice(now.DeviceSlice()), gpu.Value(int32(*width)))
		err = cmp.Or(err, x.halos(next, step))
	}
	if err := cmp.Or(err, s.stream.Synchronize(), s.team.Err()); err != nil {
		return err
	}
	took := mpi.Wtime() - start

	got := make([]float32, len(band(whole)))
	if err := gpu.Copy(got, s.grids[*steps%2].DeviceSlice()); err != nil {
		return err
	}
	if !slices.Equal(got, band(solveOnCPU(whole))) {
		return errors.New("the result differs from the CPU's")
	}
	if err := errors.Join(world.Barrier(), x.free(), s.team.Free(), s.module.Close(), s.stream.Close()); err != nil {
		return err
	}
	if world.Rank() == 0 {
		fmt.Printf("%d ranks, halos by %s: %.1f us a step, and the result is right\n", world.Size(), *how, took/float64(*steps)*1e6)
	}
	return nil
}

// open gets the device and fills both grids.
func (s *solver) open(band []float32) error {
	dev, err := gpu.Select(s.world)
	if err != nil {
		return err
	}
	if s.stream, err = gpu.NewStream(dev); err != nil {
		return err
	}
	if s.module, err = gpu.Load(dev, kernels); err != nil {
		return err
	}
	if s.team, err = gpu.NewTeam(s.world, dev); err != nil {
		return err
	}
	for i := 0; i < len(s.grids) && err == nil; i++ {
		s.grids[i], err = gpu.AllocArray[float32](s.team, len(band))
		err = cmp.Or(err, gpu.Copy(s.grids[i].DeviceSlice(), band))
	}
	return err
}

// An exchange fills the halos of the grid that a step has written.
type exchange struct {
	halos func(grid *gpu.Array[float32], step int) error
	free  func() error
}

func row(grid *gpu.Array[float32], i int) []float32 { return grid.DeviceSlice()[i**width:][:*width] }

func nothing() error { return nil }

func (s *solver) byHost() (exchange, error) {
	return exchange{free: nothing, halos: func(grid *gpu.Array[float32], _ int) error {
		if err := s.stream.Synchronize(); err != nil {
			return err
		}
		return mpi.WaitAll(
			mpi.Irecv(s.world, row(grid, 0), s.above, 0), mpi.Irecv(s.world, row(grid, *rows+1), s.below, 0),
			mpi.Isend(s.world, row(grid, 1), s.above, 0), mpi.Isend(s.world, row(grid, *rows), s.below, 0))
	}}, nil
}

func (s *solver) byStream() (exchange, error) {
	c, err := gpu.Bind(s.world, s.stream)
	return exchange{free: c.Free, halos: func(grid *gpu.Array[float32], _ int) error {
		return s.stream.Group(func() error {
			return errors.Join(
				gpu.Recv(c, row(grid, 0), s.above), gpu.Recv(c, row(grid, *rows+1), s.below),
				gpu.Send(c, row(grid, 1), s.above), gpu.Send(c, row(grid, *rows), s.below))
		})
	}}, err
}

func (s *solver) byKernel() (exchange, error) {
	kernel, err := s.module.Kernel("exchange")
	if err != nil {
		return exchange{}, err
	}
	flags, err := gpu.AllocArray[uint64](s.team, 2)
	return exchange{free: flags.Free, halos: func(grid *gpu.Array[float32], step int) error {
		return s.stream.Launch(kernel, gpu.Grid{Blocks: [3]int{2}, Threads: [3]int{256}},
			grid.Arg(), flags.Arg(), gpu.Value(int32(*width)), gpu.Value(int32(*rows)), gpu.Value(uint64(step)))
	}}, err
}

// initial returns the whole grid with its boundary. It is rough, so that every halo matters from the first step.
func initial(ranks int) []float32 {
	grid := make([]float32, (ranks**rows+2)**width)
	for i := range grid {
		grid[i] = float32(i * 7919 % 101)
	}
	return grid
}

func solveOnCPU(now []float32) []float32 {
	next, w := slices.Clone(now), *width
	for range *steps {
		for i := w; i < len(now)-w; i++ {
			if x := i % w; x > 0 && x < w-1 {
				next[i] = (now[i-1] + now[i+1] + now[i-w] + now[i+w]) * 0.25
			}
		}
		now, next = next, now
	}
	return now
}
