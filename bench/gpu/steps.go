package main

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"slices"

	"github.com/gompi/gompi/gpu"
	"github.com/gompi/gompi/mpi"
)

//go:generate clang -x cuda -std=c++17 -O2 -S --cuda-device-only --cuda-gpu-arch=sm_70 -nocudainc -nocudalib -Xclang -target-feature -Xclang +ptx60 -fno-verbose-asm -o kernels.ptx kernels.cu
//go:embed kernels.ptx
var kernels []byte

// withKernel calls f with a stream and one of the benchmark's kernels.
func (b *bench) withKernel(name string, f func(*gpu.Stream, *gpu.Kernel) error) error {
	s, err := gpu.NewStream(b.dev)
	if err != nil {
		return err
	}
	m, err := gpu.Load(b.dev, kernels)
	if err != nil {
		return err
	}
	k, err := m.Kernel(name)
	if err != nil {
		return err
	}
	return errors.Join(f(s, k), m.Close(), s.Close())
}

// steps times a kernel followed by an exchange of 4 KiB round the ring: first with the host
// between them, then ordered on the stream. It also times an allreduce on the stream.
func (b *bench) steps() error {
	const n, burst = 1024, 100
	world := b.world
	next, previous := (world.Rank()+1)%world.Size(), (world.Rank()+world.Size()-1)%world.Size()
	buf, err := gpu.Alloc[float32](b.dev, 2*n)
	if err != nil {
		return err
	}
	out, in, made := buf.DeviceSlice()[:n], buf.DeviceSlice()[n:], 0
	return b.withKernel("increment", func(s *gpu.Stream, k *gpu.Kernel) error {
		c, err := gpu.Bind(world, s)
		if err != nil {
			return err
		}
		for _, way := range []struct {
			name     string
			exchange func() error
		}{
			{"step, synchronizing", func() error {
				if err := s.Synchronize(); err != nil {
					return err
				}
				_, err := mpi.Sendrecv(world, out, next, 0, in, previous, 0)
				return err
			}},
			{"step, on the stream", func() error {
				return s.Group(func() error { return cmp.Or(gpu.Send(c, out, next), gpu.Recv(c, in, previous)) })
			}},
			{"step with allreduce", func() error { return gpu.Allreduce(c, out, in, mpi.Max) }},
		} {
			took, err := measure(world, func() (err error) {
				for i := 0; i < burst && err == nil; i++ {
					err = cmp.Or(s.Launch(k, gpu.Grid{Blocks: [3]int{1}, Threads: [3]int{n}}, gpu.Slice(out), gpu.Slice(in)), way.exchange())
				}
				made += burst
				return cmp.Or(err, s.Synchronize())
			})
			if err := cmp.Or(err, holds(in, slices.Repeat([]float32{float32(made)}, n))); err != nil {
				return fmt.Errorf("%s: %w", way.name, err)
			}
			b.print(way.name, 4*n, took/burst, "")
		}
		return errors.Join(c.Free(), buf.Free())
	})
}

// pingPong times a put with a signal from a kernel of each of two ranks to the other's.
func (b *bench) pingPong(burst uint64) error {
	if b.world.Size() != 2 {
		return errors.New("the ping-pong needs two ranks")
	}
	return b.withKernel("ping_pong", func(s *gpu.Stream, k *gpu.Kernel) error {
		team, err := gpu.NewTeam(b.world, b.dev)
		if err != nil {
			return err
		}
		data, err := gpu.AllocArray[uint64](team, 2)
		if err != nil {
			return err
		}
		flags, err := gpu.AllocArray[uint64](team, 1)
		if err != nil {
			return err
		}
		var rounds uint64
		took, err := measure(b.world, func() error {
			rounds += burst
			err := s.Launch(k, gpu.Grid{Blocks: [3]int{1}, Threads: [3]int{1}}, data.Arg(), flags.Arg(), gpu.Value(rounds-burst), gpu.Value(rounds))
			return cmp.Or(err, s.Synchronize(), team.Err())
		})
		if err := cmp.Or(err, holds(data.DeviceSlice()[:1], []uint64{2*rounds - uint64(b.world.Rank())})); err != nil {
			return err
		}
		b.print("kernel's round trip", 8, took/float64(burst), "")
		return team.Free()
	})
}
