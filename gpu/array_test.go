package gpu_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/gompi/gompi/gpu"
	"github.com/gompi/gompi/gpu/internal/proxy"
	"github.com/gompi/gompi/internal/base/device/simulated"
	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpitest"
)

// simulatedKernels stands in for the kernels of gpu/internal/proxy/calls.cu, and for those of the tests.
func simulatedKernels() map[string]simulated.Kernel {
	number := func(b []byte) uint64 { return binary.NativeEndian.Uint64(append(b, 0, 0, 0, 0)) }
	word := func(m simulated.Memory, address []byte) *atomic.Uint64 {
		return (*atomic.Uint64)(unsafe.Pointer(&must(m.At(uintptr(number(address)), 8))[0]))
	}
	queueOf := func(m simulated.Memory, team []byte) *proxy.Queue {
		return proxy.QueueIn(must(m.At(uintptr(number(must(m.At(uintptr(number(team)), 16))[8:])), proxy.QueueSize)))
	}
	await := func(q *proxy.Queue, met func() bool) {
		for !met() && q.Failed.Load() == 0 {
			time.Sleep(20 * time.Microsecond)
		}
	}
	return map[string]simulated.Kernel{
		"submit": {Run: func(m simulated.Memory, args [][]byte) error {
			q, ticket := queueOf(m, args[0]), word(m, args[0]).Add(1)
			slot := &q.Slots[(ticket-1)%uint64(len(q.Slots))]
			slot.Command = proxy.Command{
				Op: proxy.Op(number(args[1])), Array: uint32(number(args[2])), PE: number(args[3]), Offset: number(args[4]), Count: number(args[5]), Operand: number(args[6]),
			}
			slot.Number.Store(ticket)
			await(q, func() bool { return q.Done.Load() >= ticket })
			return nil
		}},
		"update": {Run: func(m simulated.Memory, args [][]byte) error {
			element, bits := word(m, args[0]), number(args[1])
			switch {
			case proxy.Op(number(args[2])) == proxy.Store:
				element.Store(bits)
			case number(args[4]) == 0:
				element.Add(bits)
			default:
				for old := element.Load(); !element.CompareAndSwap(old, math.Float64bits(math.Float64frombits(old)+math.Float64frombits(bits))); {
					old = element.Load()
				}
			}
			return nil
		}},
		"wait": {Run: func(m simulated.Memory, args [][]byte) error {
			await(queueOf(m, args[0]), func() bool { return m.Load(uintptr(number(args[1]))) >= number(args[3]) })
			return nil
		}},
		"fill": {Sizes: []int{8, 4, 4}, Run: func(m simulated.Memory, args [][]byte) error {
			for i := range number(args[1]) {
				copy(must(m.At(uintptr(number(args[0])+4*i), 4)), args[2])
			}
			return nil
		}},
	}
}

func arraysOnAStream(r *rank) {
	const n = 30_000
	s, team := r.stream(), must(gpu.NewTeam(r.Comm, r.dev))
	data, flags, sums := must(gpu.AllocArray[uint8](team, n+1)), must(gpu.AllocArray[uint64](team, 2)), must(gpu.AllocArray[float64](team, 1))
	mine, back := put(r, true, randomBytes(r.Rank(), n)), put(r, true, make([]byte, n))
	seen := put(r, true, make([]byte, n))
	check(r.Barrier())
	check(data.PutSignal(s, mine, r.next(), 1, gpu.Signal{Flags: flags, Value: 7}))
	check(gpu.WaitUntil(s, flags, 0, 7))
	check(gpu.CopyOn(s, seen, data.DeviceSlice()[1:]))
	check(data.Get(s, back, r.next(), 1))
	check(sums.Add(s, float64(r.Rank())+0.5, 0, 0))
	for pe := range r.Size() {
		check(data.PutSignal(s, nil, pe, 0, gpu.Signal{Flags: flags, Offset: 1, Value: 1, Add: true}))
	}
	check(gpu.WaitUntil(s, flags, 1, uint64(r.Size())))
	if err := data.Put(s, mine, r.next(), 2); !errors.Is(err, mpi.ErrRange) {
		panic(fmt.Sprint("a put past the end gave ", err))
	}
	check(s.Synchronize())
	check(team.Err())
	want(seen, randomBytes(r.previous(), n), "the put")
	want(back, randomBytes(r.Rank(), n), "the get")
	if r.Rank() == 0 {
		want(sums.DeviceSlice(), []float64{float64(r.Size()*r.Size()) / 2}, "the sum")
	}
	check(team.Shmem().Barrier())
	check(data.Shmem().Put([]uint8{uint8(r.Rank() + 1)}, r.next(), 0))
	check(team.Shmem().Barrier())
	want(data.DeviceSlice()[:1], []uint8{uint8(r.previous() + 1)}, "the host's put")
	check(r.Barrier())
	check(team.Free())
}

// waitsEndWithTheTeam has every PE's stream wait for a signal that never comes.
func waitsEndWithTheTeam(r *rank) {
	parent, s := must(r.Dup()), r.stream()
	team := must(gpu.NewTeam(parent, r.dev))
	flags := must(gpu.AllocArray[uint64](team, 1))
	check(r.Barrier())
	check(gpu.WaitUntil(s, flags, 0, 1))
	check(r.Barrier())
	if r.Rank() == 0 {
		check(parent.Revoke())
	}
	check(s.Synchronize())
	if err := team.Err(); !errors.Is(err, mpi.ErrRevoked) {
		panic(fmt.Sprint("the team's error is ", err))
	}
	check(r.Barrier())
	if err := team.Free(); err != nil && !errors.Is(err, mpi.ErrRevoked) {
		panic(err)
	}
	check(parent.Free())
}

func TestAWaitEndsWhenTheTeamFails(t *testing.T) {
	simulate(t, simulated.Config{Devices: 2}, 2, waitsEndWithTheTeam)
	simulate(t, simulated.Config{Devices: 2}, 2, waitsEndWithTheTeam, mpitest.VirtualNodes(2))
}
