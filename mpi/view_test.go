package mpi_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpitest"
)

// picked returns the elements of a View, by sending them to this rank.
func picked(c *mpi.Comm, v mpi.View[int]) []int {
	got := make([]int, v.Len())
	same("Count", must(mpi.SendrecvView(c, v, c.Rank(), 0, mpi.ViewOf(got), c.Rank(), 0)).Count, len(got))
	return got
}

func TestViewsPickAndRefuse(t *testing.T) {
	mpitest.Run(t, 1, func(c *mpi.Comm) error {
		buf := upTo(24)
		same("Vector", picked(c, mpi.Vector(buf[1:], 3, 2, 10)), []int{1, 2, 11, 12, 21, 22})
		same("Subarray", picked(c, mpi.Subarray(buf, []int{2, 3, 4}, []int{2, 1, 2}, []int{0, 2, 1})), []int{9, 10, 21, 22})
		same("Indexed", picked(c, mpi.Indexed(buf, []int{2, 0, 1}, []int{22, 99, 3})), []int{22, 23, 3})
		same("repeats", picked(c, mpi.Indexed(buf, nil, []int{5, 5, 0})), []int{5, 5, 0})
		same("Over", picked(c, mpi.Vector([]int(nil), 2, 1, 3).Over(buf[4:])), []int{4, 7})
		same("empty", slices.Concat(picked(c, mpi.View[int]{}), picked(c, mpi.Vector([]int(nil), 0, 5, 9))), nil)
		for _, v := range []mpi.View[int]{
			mpi.Vector(buf[3:], 3, 2, 10), mpi.Vector(buf, 2, 1, -1), mpi.Vector(buf, -1, 1, 1), mpi.Vector(buf, 3, 1, math.MaxInt),
			mpi.Vector(buf, 2, 1, 23).Over(buf[:23]), mpi.Indexed(buf, nil, []int{24}), mpi.Indexed(buf, nil, []int{-1}), mpi.Indexed(buf, []int{1}, nil),
			mpi.Subarray(buf, []int{5, 5}, []int{1, 1}, []int{0, 0}), mpi.Subarray(buf, []int{4}, []int{2}, []int{3}), mpi.Subarray(buf, []int{4, 4}, []int{2}, nil),
		} {
			failsWith(mpi.SendView(c, v, 0, 0), mpi.ErrCount)
			failsWith(errorOf(mpi.IrecvView(c, v, 0, 0).Wait()), mpi.ErrCount)
			failsWith(mpi.Alltoallw(c, []mpi.View[int]{v}, make([]mpi.View[int], 1)), mpi.ErrCount)
		}
		failsWith(errorOf(mpi.RecvView(c, mpi.Vector(buf, 2, 2, 1), 0, 0)), "twice")
		failsWith(errorOf(mpi.RecvView(c, mpi.Indexed([]int(nil), nil, []int{1, 1}).Over(buf), 0, 0)), "twice")
		failsWith(errorOf(mpi.RecvView(c, mpi.Indexed(buf, []int{1, 3}, []int{4, 2}), 0, 0)), "twice")
		failsWith(mpi.SendView(c, mpi.Indexed([]string{"a"}, nil, []int{0}), 0, 0), mpi.ErrType)
		failsWith(mpi.SendView(c, mpi.Vector(make([]struct{}, 4), 2, 1, 2), 0, 0), mpi.ErrType)

		succeed(mpi.Send(c, []int{-1, -2, -3}, 0, 0))
		failsWith(errorOf(mpi.RecvView(c, mpi.Vector(buf, 2, 1, 2), 0, 0)), mpi.ErrTruncate)
		same("truncated", buf[:5], []int{-1, 1, -2, 3, 4})
		return nil
	}, mpitest.NoChecks())
}

func TestViewsOverlapExactly(t *testing.T) {
	mpitest.Run(t, 1, func(c *mpi.Comm) error {
		random, buf := rand.New(rand.NewPCG(5, 6)), upTo(60)
		view := func() mpi.View[int] {
			from := buf[random.IntN(12):]
			return []mpi.View[int]{
				mpi.Vector(from, 2, 2, 2+random.IntN(5)), mpi.Vector(from, 4, 1, 1+random.IntN(6)), mpi.ViewOf(from[:4]),
				mpi.Subarray(from, []int{4, 6}, []int{2, 2}, []int{random.IntN(3), random.IntN(5)}), mpi.Indexed(from, nil, random.Perm(20)[:4]),
			}[random.IntN(5)]
		}
		for range 2000 {
			copy(buf, upTo(60))
			a, b := view(), view()
			ours, theirs := picked(c, a), picked(c, b)
			_, err := mpi.SendrecvView(c, a, 0, 0, b, 0, 0)
			if slices.ContainsFunc(ours, func(i int) bool { return slices.Contains(theirs, i) }) {
				failsWith(err, "overlap")
			} else {
				same("moved", must(picked(c, b), err), ours)
			}
		}
		return nil
	})
}

func TestViewsBetweenRanks(t *testing.T) {
	onEveryLane(t, 2, func(c *mpi.Comm) error {
		me, peer := c.Rank(), 1-c.Rank()
		for _, rows := range []int{3, 1000, 100_000} {
			grid := tabulate(rows*3, func(i int) int { return 2*i + me })
			column := func(j int) mpi.View[int] { return mpi.Vector(grid[j:], rows, 1, 3) }
			// Column 2 takes the peer's column 1, and then column 0 takes that back.
			in := mpi.IrecvView(c, column(2), peer, 0)
			succeed(mpi.WaitAll(mpi.IsendView(c, column(1), peer, 0), in))
			succeed(mpi.WaitAll(mpi.StartAll(must(mpi.RecvViewInit(c, column(0), peer, 1)), must(mpi.SendViewInit(c, column(2), peer, 1)))...))
			same("grid", grid, tabulate(rows*3, func(i int) int { return 2*(i-i%3+1) + []int{me, me, peer}[i%3] }))
			succeed(mpi.BcastView(c, column(me), 1))
			same("BcastView", grid[rows*3-3], 2*(rows*3-2)+1)
		}
		return nil
	})
}

func TestAlltoallwTransposes(t *testing.T) {
	onEveryLane(t, 3, func(c *mpi.Comm) error {
		for _, n := range []int{1, 100} {
			// Each rank has n rows of a square matrix, and gets n columns of it.
			side := 3 * n
			rows, columns := tabulate(n*side, func(i int) int { return c.Rank()*n*side + i }), make([]int, side*n)
			send := tabulate(3, func(r int) mpi.View[int] { return mpi.Subarray(rows, []int{n, side}, []int{n, n}, []int{0, r * n}) })
			recv := tabulate(3, func(r int) mpi.View[int] { return mpi.ViewOf(columns[r*n*n:][:n*n]) })
			want := tabulate(side*n, func(i int) int { return i/n*side + c.Rank()*n + i%n })
			for _, run := range []func() error{
				func() error { return mpi.Alltoallw(c, send, recv) },
				func() error { return errorOf(mpi.Ialltoallw(c, send, recv).Wait()) },
				func() error { return errorOf(must(mpi.AlltoallwInit(c, send, recv)).Start().Wait()) },
			} {
				clear(columns)
				same("columns", must(columns, run()), want)
			}
			succeed(mpi.Alltoallw(c, send, send))
			same("in place", picked(c, send[2]), want[2*n*n:])
			failsWith(mpi.Alltoallw(c, send, slices.Clone(send)), "recv[0] overlaps send[0]")
			failsWith(mpi.Alltoallw(c, send, recv[:2]), mpi.ErrCount)
		}
		return nil
	})
}
