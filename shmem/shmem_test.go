package shmem_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpitest"
	"github.com/gompi/gompi/shmem"
)

func must[T any](v T, err error) T {
	succeed(err)
	return v
}

func succeed(err error) {
	if err != nil {
		panic(err)
	}
}

func same[T any](what string, got, want T) {
	if !reflect.DeepEqual(got, want) {
		panic(fmt.Sprintf("%s: got %.200v, want %.200v", what, fmt.Sprint(got), fmt.Sprint(want)))
	}
}

func errorOf[T any](_ T, err error) error { return err }

func everywhere(t *testing.T, pes int, f func(*shmem.Team)) {
	for name, opts := range map[string][]mpitest.Option{
		"shm":      nil,
		"nodes":    {mpitest.VirtualNodes(2)},
		"tcp":      {mpitest.Setting("GOMPI_LANES", "tcp")},
		"rdma":     {mpitest.Setting("GOMPI_LANES", "rdma")},
		"portable": {mpitest.Setting("GOMPI_PORTABLE", "1")},
	} {
		t.Run(name, func(t *testing.T) {
			mpitest.Run(t, pes, func(world *mpi.Comm) error {
				f(must(shmem.NewTeam(world)))
				return nil
			}, opts...)
		})
	}
}

func ring(t *shmem.Team) (next, previous int) {
	return (t.PE() + 1) % t.Size(), (t.PE() + t.Size() - 1) % t.Size()
}

func TestPutAndGet(t *testing.T) {
	const n = 50_000
	everywhere(t, 4, func(team *shmem.Team) {
		next, previous := ring(team)
		for _, a := range []*shmem.Array[int]{must(shmem.Alloc[int](team, 2*n)), must(shmem.Wrap(team, make([]int, 2*n)))} {
			buf := slices.Repeat([]int{1 + team.PE()}, n)
			succeed(a.Put(buf, next, 0))
			clear(buf)
			succeed(a.PutNBI(slices.Repeat([]int{1 + team.PE()}, n), next, n))
			succeed(team.Barrier())
			same("this PE's copy", a.Local(), slices.Repeat([]int{1 + previous}, 2*n))
			succeed(a.Get(buf, next, 0))
			same("Get", buf, slices.Repeat([]int{1 + team.PE()}, n))
			succeed(a.GetNBI(buf, team.PE(), n))
			succeed(a.GetNBI(buf[:0], next, n))
			succeed(team.Quiet())
			same("GetNBI", buf, a.Local()[n:])
			if theirs := must(a.Peer(next)); len(theirs) > 0 {
				same("Peer", theirs[0], 1+team.PE())
			}
			succeed(a.Free())
		}
	})
}

func TestSignalFollowsItsData(t *testing.T) {
	const n, laps = 10_000, 5
	everywhere(t, 4, func(team *shmem.Team) {
		next, _ := ring(team)
		data, flags := must(shmem.Alloc[int](team, n)), must(shmem.Alloc[uint64](team, 1))
		for lap := uint64(1); lap <= laps; lap++ {
			pass := func() {
				signal := shmem.Signal{Flags: flags, Value: lap}
				if lap%2 == 0 {
					signal.Value, signal.Add = 1, true
				}
				succeed(data.PutSignal(slices.Repeat([]int{int(lap)}, n), next, 0, signal))
			}
			if team.PE() == 0 {
				pass()
			}
			same("the signal", must(shmem.WaitUntil(flags, 0, func(v uint64) bool { return v >= lap })), lap)
			same("the data", data.Local(), slices.Repeat([]int{int(lap)}, n))
			if team.PE() != 0 {
				pass()
			}
		}
		succeed(team.Barrier())
	})
}

func TestFenceOrdersPuts(t *testing.T) {
	everywhere(t, 4, func(team *shmem.Team) {
		next, previous := ring(team)
		data, flag := must(shmem.Alloc[[3]float64](team, 1)), must(shmem.Alloc[int32](team, 1))
		succeed(data.Put([][3]float64{{1, 2, float64(team.PE())}}, next, 0))
		succeed(team.Fence())
		succeed(flag.Put([]int32{1}, next, 0))
		must(shmem.WaitUntil(flag, 0, func(v int32) bool { return v == 1 }))
		same("the data", data.Local()[0], [3]float64{1, 2, float64(previous)})
		succeed(team.Barrier())
	})
}

func TestAtomics(t *testing.T) {
	const rounds = 20
	everywhere(t, 4, func(team *shmem.Team) {
		words := must(shmem.Alloc[int64](team, 3))
		const lock, guarded, tickets = 0, 1, 2
		sum, v := []int64{0}, []int64{0}
		for range rounds {
			sum[0] += must(words.FetchAndOp(1, 0, tickets, mpi.Sum))
			for must(words.CompareAndSwap(1, 0, 0, lock)) != 0 {
				succeed(team.Quiet())
			}
			succeed(words.Get(v, 0, guarded))
			v[0]++
			succeed(words.Put(v, 0, guarded))
			succeed(team.Quiet())
			succeed(words.Update(0, 0, lock, mpi.Replace))
		}
		succeed(team.Barrier())
		succeed(mpi.Allreduce(team.Comm(), sum, sum, mpi.Sum))
		same("the sum of all tickets", sum[0], 4*rounds*(4*rounds-1)/2)
		same("the guarded count", must(words.FetchAndOp(0, 0, guarded, mpi.NoOp)), 4*rounds)
		succeed(words.Free())
	})
}

func TestTeams(t *testing.T) {
	everywhere(t, 5, func(team *shmem.Team) {
		pe := team.PE()
		evens := must(team.SplitStrided(4, -2, 3))
		same("membership", evens != nil, pe%2 == 0)
		if evens != nil {
			same("the number", evens.PE(), 2-pe/2)
			same("Translate", []int{evens.Translate(0, team), team.Translate(1, evens)}, []int{4, mpi.Undefined})
			all := make([]int, 8)
			short := errorOf(shmem.Collect(evens, []int{pe}, all[:2+evens.PE()]))
			same("Collect with too little room on one PE", errors.Is(short, mpi.ErrCount), true)
			n := must(shmem.Collect(evens, slices.Repeat([]int{pe}, evens.PE()), all))
			same("Collect", all[:n], []int{2, 0, 0})
			succeed(shmem.Alltoall(evens, []int{pe, pe + 10, pe + 20}, all[:3]))
			same("Alltoall", all[:3], []int{4 + 10*evens.PE(), 2 + 10*evens.PE(), 10 * evens.PE()})
			succeed(evens.Free())
		}

		row, column, err := team.Split2D(2)
		succeed(err)
		first := []int{pe}
		succeed(shmem.Broadcast(row, first, 0))
		same("the row's first", first[0], pe&^1)
		a := must(shmem.Alloc[int](column, 1))
		succeed(a.Update(pe, 0, 0, mpi.Sum))
		succeed(team.Barrier()) // it covers the column's array
		succeed(shmem.Reduce(column, a.Local(), first, mpi.Max))
		same("the column's sum", first[0], []int{6, 4}[pe%2])
		same("the node's size", must(team.SplitNode()).Size(), team.Comm().Place().LocalSize)
	})
}

func TestRefusals(t *testing.T) {
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		team := must(shmem.NewTeam(world))
		a, flags := must(shmem.Alloc[int](team, 2)), must(shmem.Alloc[uint64](team, 1))
		always := func(int) bool { return true }
		for i, test := range []struct{ err, want error }{
			{errorOf(shmem.Alloc[int](team, team.PE())), mpi.ErrCount},
			{errorOf(shmem.Alloc[*int](team, 1)), mpi.ErrType},
			{a.Put([]int{1}, 0, 2), mpi.ErrRange},
			{a.Get([]int{1}, 2, 0), mpi.ErrRank},
			{a.PutSignal([]int{1}, 0, 0, shmem.Signal{Flags: flags, Offset: 1}), mpi.ErrRange},
			{errorOf(shmem.WaitUntil(a, -1, always)), mpi.ErrRange},
			{errorOf(team.SplitStrided(1, 1, 2)), mpi.ErrRank},
		} {
			same(fmt.Sprint(i, ": ", test.err), errors.Is(test.err, test.want), true)
		}
		succeed(team.Barrier())
		same("the array", a.Local(), []int{0, 0})
		succeed(a.Free())
		var none *shmem.Team
		for _, a := range []*shmem.Array[int]{a, nil, {}} {
			for i, err := range []error{
				a.Put([]int{1}, 0, 0), a.PutSignal(nil, 0, 0, shmem.Signal{}), errorOf(shmem.WaitUntil(a, 0, always)), a.Free(),
				none.Barrier(), errorOf(none.SplitNode()), errorOf(shmem.Alloc[int](none, 1)), errorOf(shmem.NewTeam(nil)),
			} {
				same(fmt.Sprint("call ", i, " fails"), err != nil, true)
			}
		}
		return team.Barrier()
	})
}
