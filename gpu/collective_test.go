package gpu_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/gompi/gompi/internal/base/device/simulated"
	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpitest"
)

// onGPU is a size in bytes that is long for the host's algorithms.
const onGPU = 128 << 10

// number converts a type from and to float64. One operation on it is off by a
// fraction epsilon at most.
type number[T any] struct {
	from    func(float64) T
	to      func(T) float64
	epsilon float64
}

func native[T int32 | int64 | float32 | float64](epsilon float64) number[T] {
	return number[T]{func(f float64) T { return T(f) }, func(v T) float64 { return float64(v) }, epsilon}
}

func half[T interface{ Float32() float32 }](from func(float32) T, epsilon float64) number[T] {
	return number[T]{func(f float64) T { return from(float32(f)) }, func(v T) float64 { return float64(v.Float32()) }, epsilon}
}

func reductions(r *rank) {
	reductionsOf(r, 1, native[float64](0x1p-53))
	if !r.thorough && testing.Short() {
		return
	}
	reductionsOf(r, 0, native[float32](0x1p-24))
	reductionsOf(r, 2, native[int32](0))
	reductionsOf(r, 3, native[int64](0))
	reductionsOf(r, 4, half(mpi.NewFloat16, 0x1p-11))
	reductionsOf(r, 5, half(mpi.NewBFloat16, 0x1p-8))
}

// reductionsOf checks every operation on random data against float64. Unless
// the rank is thorough, each operation gets one form of call, chosen by turn.
func reductionsOf[T mpi.Real](r *rank, turn int, num number[T]) {
	least := onGPU / int(unsafe.Sizeof(*new(T)))
	lengths := []int{least + 8 + turn}
	if r.thorough {
		lengths = []int{7, least + 8, 20*least + 1}
	}
	for _, n := range lengths {
		inputs := make([][]T, r.Size())
		for rank := range inputs {
			rng := rand.New(rand.NewPCG(uint64(rank), uint64(n)))
			inputs[rank] = make([]T, n)
			for i := range n {
				inputs[rank][i] = num.from((1 + 7*rng.Float64()) * float64(1-2*rng.IntN(2)))
			}
		}
		for i, op := range []struct {
			op        mpi.Op[T]
			reference func(a, b float64) float64
			scale     float64 // of the partial results, where the last does not bound them
		}{
			{mpi.Sum[T], func(a, b float64) float64 { return a + b }, 8 * float64(r.Size())},
			{mpi.Prod[T], func(a, b float64) float64 { return a * b }, 0},
			{mpi.Min[T], math.Min, 0},
			{mpi.Max[T], math.Max, 0},
		} {
			for form := range reductionForms {
				if !r.thorough && form != (3*turn+i)%reductionForms {
					continue
				}
				result, first := reduceOnDevice(r, form, inputs[r.Rank()], op.op)
				for at, v := range get(result) {
					exact := num.to(inputs[0][first+at])
					for _, input := range inputs[1:] {
						exact = op.reference(exact, num.to(input[first+at]))
					}
					if !(math.Abs(num.to(v)-exact) <= 2*float64(r.Size())*num.epsilon*max(op.scale, math.Abs(exact))) {
						panic(fmt.Sprintf("form %d of operation %d on %d %T: element %d is %v, not %v", form, i, n, v, at, v, exact))
					}
				}
			}
			r.freeAll()
		}
	}
}

const reductionForms = 8

// reduceOnDevice makes one of four calls, in place if form is odd. It returns this
// rank's part of the result, and where in the whole that starts.
func reduceOnDevice[T any](r *rank, form int, input []T, op mpi.Op[T]) (result []T, first int) {
	send, n := put(r, true, input), len(input)
	output := func(first, n int) []T {
		if form%2 == 1 {
			return send[first : first+n]
		}
		return put(r, true, make([]T, n))
	}
	switch root := r.Size() - 1; form / 2 {
	case 0:
		result = output(0, n)
		check(mpi.Allreduce(r.Comm, send, result, op))
	case 1:
		if r.Rank() == root {
			result = output(0, n)
		}
		check(mpi.Reduce(r.Comm, send, result, op, root))
	case 2:
		block := n / r.Size()
		first = r.Rank() * block
		result = output(first, block)
		check(mpi.ReduceScatterBlock(r.Comm, send[:block*r.Size()], result, op))
	default:
		start := func(rank int) int { return n * rank * (rank - 1) / max(r.Size()*root, 1) } // rank 0 gets nothing
		counts := make([]int, r.Size())
		for rank := range root {
			counts[rank] = start(rank+1) - start(rank)
		}
		counts[root], first = n-start(root), start(r.Rank())
		result = output(first, counts[r.Rank()])
		check(mpi.ReduceScatter(r.Comm, send, result, counts, op))
	}
	return result, first
}

// placements says, for several mixtures, whether this rank's send and receive
// buffers are on its device.
func (r *rank) placements() [][2]bool {
	odd := r.Rank()%2 == 1
	return [][2]bool{{true, true}, {odd, odd}, {r.Rank() > 0, true}}
}

func moves(r *rank) {
	lengths := []int{3, onGPU + 1}
	if r.thorough {
		lengths = append(lengths, 3<<20)
	}
	for _, n := range lengths {
		var blocks, column []byte // every rank's noise(n), and what Alltoall gives this one
		for rank := range r.Size() {
			blocks = append(blocks, randomBytes(rank, n)...)
			column = append(column, randomBytes(rank, n*r.Size())[n*r.Rank():][:n]...)
		}
		mine, row, root := randomBytes(r.Rank(), n), randomBytes(r.Rank(), n*r.Size()), r.Size()/2
		for mixture, on := range r.placements() {
			what := fmt.Sprintf("of %d bytes in mixture %d", n, mixture)
			buf := put(r, on[0], mine)
			check(mpi.Bcast(r.Comm, buf, root))
			want(buf, randomBytes(root, n), "Bcast %s", what)

			all := put(r, on[1], row)
			check(mpi.Allgather(r.Comm, put(r, on[0], mine), all))
			want(all, blocks, "Allgather %s", what)
			check(mpi.Scatter(r.Comm, all, buf, root))
			want(buf, mine, "Scatter %s", what)
			check(mpi.Alltoall(r.Comm, put(r, on[0], row), all))
			want(all, column, "Alltoall %s", what)
			check(mpi.Gather(r.Comm, buf, all, root))
			if r.Rank() == root {
				want(all, blocks, "Gather %s", what)
			}

			all = put(r, on[1], row)
			check(mpi.Alltoall(r.Comm, all, all))
			want(all, column, "Alltoall in place %s", what)
			all = put(r, on[1], slices.Repeat(mine, r.Size()))
			check(mpi.Allgather(r.Comm, all[n*r.Rank():][:n], all))
			want(all, blocks, "Allgather in place %s", what)
			r.freeAll()
		}
	}
}

// fallbacks reduces with and without a kernel, in mixed memory, several at once.
func fallbacks(r *rank) {
	const n = onGPU/4 + 1
	ramp := func(factor, offset int) []int32 {
		values := make([]int32, n)
		for i := range values {
			values[i] = int32(factor*i + offset)
		}
		return values
	}
	sum := func(ranks int) []int32 { return ramp(ranks, ranks*(ranks-1)/2) }
	last := mpi.OpFunc(func(_, b int32) int32 { return b }, false)
	for mixture, on := range r.placements() {
		send := put(r, on[0], ramp(1, r.Rank()))
		var recv [3][]int32
		for i := range recv {
			recv[i] = put(r, on[1], make([]int32, n))
		}
		check(mpi.WaitAll(
			mpi.Iallreduce(r.Comm, send, recv[0], mpi.Sum),
			mpi.Iallreduce(r.Comm, send, recv[1], last),
			mpi.Iscan(r.Comm, send, recv[2], mpi.Sum),
		))
		want(recv[0], sum(r.Size()), "Sum in mixture %d", mixture)
		want(recv[1], ramp(1, r.Size()-1), "a user's operation in mixture %d", mixture)
		want(recv[2], sum(r.Rank()+1), "Scan in mixture %d", mixture)
	}
}

func TestPlanOfAnAllreduce(t *testing.T) {
	const ranks, rounds, size = 4, 3, 4 * onGPU
	program := func(r *rank) {
		buf := put(r, true, make([]float32, size/4))
		for range rounds {
			check(mpi.Allreduce(r.Comm, buf, buf, mpi.Sum))
		}
	}
	const anyNumber = -1
	for _, c := range []struct {
		name                  string
		config                simulated.Config
		nodes                 int
		kernels, maps, staged int // kernels and staged bytes are for each round
	}{
		{"one pass for a shared device", simulated.Config{Devices: 1}, 1, 1, 3, 0},
		{"one pass for each device", simulated.Config{Devices: 2}, 1, 2, 6, 0},
		{"a device each", simulated.Config{Devices: 4}, 1, 4, 12, 0},
		{"only results leave a node", simulated.Config{Devices: 1}, 2, anyNumber, 2, 2 * 2 * size},
		{"staged without peer access", simulated.Config{Devices: 4, Link: inPairs}, 1, 0, 4, anyNumber},
	} {
		t.Run(c.name, func(t *testing.T) {
			n := simulate(t, c.config, ranks, program, mpitest.VirtualNodes(c.nodes))
			if n.Maps != c.maps || c.kernels != anyNumber && n.Kernels != rounds*c.kernels || c.staged != anyNumber && n.Staged != rounds*c.staged {
				t.Errorf("%+v", n)
			}
		})
	}
}

// Rank 0's kernel writes rank 1's buffer, so rank 1 may not leave before it ends.
func TestCancelWaitsForAnotherRanksKernel(t *testing.T) {
	const stalls = 20000
	ctx, cancel := context.WithCancel(t.Context())
	var polls atomic.Int32
	stall := func() bool {
		cancel()
		return polls.Add(1) < stalls
	}
	simulate(t, simulated.Config{Devices: 1, Stall: stall}, 2, func(r *rank) {
		buf, c := put(r, true, make([]float32, onGPU)), r.Comm
		if r.Rank() == 1 {
			c = c.WithContext(ctx)
		}
		if err := mpi.Allreduce(c, buf, buf, mpi.Sum); polls.Load() < stalls {
			t.Errorf("rank %d returned %v while the kernel ran", r.Rank(), err)
		}
	})
}
