package mpi_test

import (
	"context"
	"math"
	"testing"

	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpitest"
)

func TestWinRangeIsCheckedAtTheOrigin(t *testing.T) {
	onEveryLane(t, 2, func(c *mpi.Comm) error {
		for _, w := range []*mpi.Win[int]{must(mpi.WinAllocate[int](c, 2+c.Rank())), must(mpi.WinCreate(c, make([]int, 2+c.Rank())))} {
			succeed(w.LockAll())
			for rank := range 2 {
				for _, offset := range []int{-1, 1 + rank, 1 << 61, math.MaxInt, math.MinInt} {
					failsWith(w.Put([]int{1, 1}, rank, offset), mpi.ErrRange)
					failsWith(errorOf(w.Rget(make([]int, 2), rank, offset).Wait()), mpi.ErrRange)
				}
				failsWith(errorOf(w.FetchAndOp(1, rank, 2+rank, mpi.Sum)), mpi.ErrRange)
			}
			failsWith(w.Put([]int{1}, 2, 0), mpi.ErrRank)
			succeed(w.UnlockAll())
			succeed(c.Barrier())
			same("the window", w.Local(), make([]int, 2+c.Rank()))
			succeed(w.Free())
		}
		return nil
	})
}

func TestWinDynamicRange(t *testing.T) {
	onEveryLane(t, 2, func(c *mpi.Comm) error {
		w, memory, other := must(mpi.WinCreateDynamic[int](c)), make([]int, 4), 1-c.Rank()
		kept, gone := must(w.Attach(memory[:2])), must(w.Attach(memory[2:]))
		succeed(w.Detach(gone))
		failsWith(w.Detach(gone), "no attached memory")
		succeed(c.Barrier())
		succeed(w.LockAll())
		failsWith(w.Put([]int{1}, c.Rank(), gone), mpi.ErrRange)
		failsWith(errorOf(w.FetchAndOp(1, other, gone, mpi.Sum)), mpi.ErrRange)
		for _, n := range []int{3, 50_000} {
			succeed(w.Put(make([]int, n), other, kept))
			failsWith(w.Flush(other), mpi.ErrRange)
			failsWith(errorOf(w.Rget(make([]int, n), other, kept).Wait()), mpi.ErrRange)
		}
		succeed(w.Put([]int{7, 8}, other, kept))
		succeed(w.UnlockAll())
		succeed(c.Barrier())
		same("the memory", memory, []int{7, 8, 0, 0})
		return w.Free()
	})
}

func TestWinEpochErrors(t *testing.T) {
	mpitest.Run(t, 1, func(c *mpi.Comm) error {
		w, one := must(mpi.WinAllocate[int](c, 1)), []int{1}
		wrong := func(errs ...error) {
			for _, err := range errs {
				failsWith(err, mpi.ErrSync)
			}
		}
		wrong(w.Put(one, 0, 0), w.Update(1, 0, 0, mpi.Sum), w.Unlock(0), w.UnlockAll(), w.Flush(0), w.FlushAll(), w.Complete(), w.Wait(), errorOf(w.Test()))
		succeed(w.Lock(mpi.LockShared, 0))
		wrong(w.Lock(mpi.LockShared, 0), w.LockAll(), w.UnlockAll(), w.Fence(), w.Start(c.Group()), w.Free())
		succeed(w.Unlock(0))
		succeed(w.LockAll())
		wrong(w.Lock(mpi.LockShared, 0), w.LockAll(), w.Unlock(0))
		succeed(w.UnlockAll())
		succeed(w.Post(mpi.Group{}))
		wrong(w.Post(mpi.Group{}), w.Fence(), w.Free())
		succeed(w.Wait())
		succeed(w.Fence())
		succeed(w.Put(one, 0, 0))
		wrong(w.LockAll(), w.Flush(0))
		succeed(w.Fence())
		succeed(w.LockAll())
		succeed(w.UnlockAll())
		wrong(w.Get(one, 0, 0))
		return w.Free()
	})
}

func TestWinBadArguments(t *testing.T) {
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		failsWith(errorOf(mpi.WinAllocate[int](c, -c.Rank())), mpi.ErrCount)
		failsWith(errorOf(mpi.WinAllocate[int](c, c.Rank()*math.MaxInt)), "out of memory")
		failsWith(errorOf(mpi.WinAllocate[int](c, 1<<40)), "out of memory")
		failsWith(errorOf(mpi.WinAllocate[string](c, 1)), mpi.ErrType)
		failsWith(errorOf(mpi.WinAllocate[int](nil, 1)), "nil")

		w, one := must(mpi.WinAllocate[[3]int](c, 2)), make([][3]int, 1)
		succeed(w.Fence())
		first := mpi.OpFunc(func(a, _ [3]int) [3]int { return a }, false)
		failsWith(w.Accumulate(one, 0, 0, first), "only built-in")
		failsWith(w.Update(one[0], 0, 0, first), "only built-in")
		failsWith(w.Accumulate(one, 0, 0, nil), "only built-in")
		failsWith(errorOf(w.CompareAndSwap(one[0], one[0], 0, 0)), mpi.ErrType)
		failsWith(w.Lock(0, 0), "neither")
		failsWith(errorOf(w.Attach(one)), "not dynamic")
		succeed(w.Free())
		for _, w := range []*mpi.Win[[3]int]{w, nil, {}} {
			for _, err := range []error{w.Put(one, 0, 0), errorOf(w.Rget(one, 0, 0).Wait()), w.Flush(0), w.Fence(), errorOf(w.Shared(0)), w.Free()} {
				failsWith(err, "the window")
			}
			same("Local", len(w.Local()), 0)
		}

		ints := must(mpi.WinAllocate[int](c, 2))
		succeed(ints.Fence())
		failsWith(ints.GetAccumulate([]int{1, 2}, []int{0}, 0, 0, mpi.Sum), mpi.ErrCount)
		return ints.Free()
	})
}

func TestWinWaitsEndWhenItsCommunicatorIsRevoked(t *testing.T) {
	onEveryLane(t, 4, func(world *mpi.Comm) error {
		c := must(world.Dup())
		w := must(mpi.WinAllocate[int](c, 1))
		if c.Rank() == 0 {
			succeed(w.Lock(mpi.LockExclusive, 0))
		}
		succeed(world.Barrier())
		switch c.Rank() {
		case 0:
			ctx, cancel := context.WithCancel(context.Background())
			cancel()
			failsWith(c.WithContext(ctx).Barrier(), context.Canceled)
		case 1:
			failsWith(w.Lock(mpi.LockShared, 0), mpi.ErrRevoked)
		case 2:
			failsWith(w.Start(w.Group()), mpi.ErrRevoked)
		case 3:
			failsWith(w.Fence(), mpi.ErrRevoked)
		}
		succeed(world.Barrier())
		failsWith(w.Free(), mpi.ErrRevoked)
		failsWith(w.Free(), "freed")
		return nil
	})
}
