package mpi_test

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpitest"
)

// twoSides joins the even and the odd ranks.
func twoSides(c *mpi.Comm) (inter *mpi.Comm, side int) {
	side = c.Rank() % 2
	half := must(c.Split(side, 0))
	return must(half.CreateInter(1, c, 3-side, 5)), side
}

func TestInterCommunicators(t *testing.T) {
	onEveryLane(t, 5, func(c *mpi.Comm) error {
		inter, side := twoSides(c)
		others := [][]int{{1, 3}, {0, 2, 4}}[side]
		same("remote ranks", members(c, inter), others)
		same("RemoteGroup", must(inter.RemoteGroup().TranslateRanks(upTo(len(others)), c.Group())), others)
		if inter.Rank() < 2 {
			got := []int{0}
			st := must(mpi.Sendrecv(inter, []int{c.Rank()}, inter.Rank(), 0, got, mpi.AnySource, 0))
			same("message", []int{got[0], st.Source}, []int{c.Rank() ^ 1, inter.Rank()})
		}
		later := inter.Idup()
		dup := must(inter.Dup())
		idup, _, err := later.Wait()
		same("Dup", members(c, dup), others)
		same("Idup", members(c, must(idup, err)), others)
		same("Compare", []mpi.Comparison{inter.Compare(dup), inter.Compare(c)}, []mpi.Comparison{mpi.Congruent, mpi.Unequal})
		if pair := must(inter.Split(inter.Rank(), 0)); c.Rank() == 4 {
			same("a color of one side", pair, nil)
		} else {
			same("Split", members(c, pair), []int{c.Rank() ^ 1})
		}
		if part := must(inter.Create(must(inter.Group().Excl(0)))); inter.Rank() > 0 {
			same("Create", members(c, part), others[1:])
		}
		same("Merge", members(c, must(inter.Merge(side == 0))), []int{1, 3, 0, 2, 4})
		same("Merge on a tie", members(c, must(inter.Merge(true))), []int{0, 2, 4, 1, 3})

		one := []int{1}
		failsWith(mpi.Scan(inter, one, []int{0}, mpi.Sum), "not defined")
		failsWith(mpi.Allreduce(inter, one, one, mpi.Sum), "in place")
		failsWith(mpi.Bcast(inter, one, len(others)), mpi.ErrRank)
		failsWith(errorOf(c.Merge(true)), "not an inter-communicator")
		failsWith(errorOf(c.CreateInter(0, c, 0, 0)), "in common")
		failsWith(errorOf(c.CreateInter(0, nil, 0, 0)), "CreateInter")
		return nil
	})
}

// interCases returns every collective between two groups, rooted on the given side.
func interCases(c *mpi.Comm, side, rootSide, n int) (cases []collectiveCase) {
	type (
		request    = *mpi.Request
		persistent = *mpi.Persistent
	)
	me, remote := c.Rank(), c.RemoteSize()
	add := func(name string, want []int64, blocking func([]int64) error, start func([]int64) request, init func([]int64) (persistent, error)) {
		got := make([]int64, len(want))
		cases = append(cases, collectiveCase{name, got, want,
			func() error { return blocking(got) }, func() request { return start(got) }, func() (persistent, error) { return init(got) }})
	}
	data := func(side, rank, from, count int) []int64 {
		return tabulate(count, func(i int) int64 { return int64(side)<<48 + int64(rank+1)<<32 + int64(from+i) })
	}
	ours := func(count int) []int64 { return data(side, me, 0, count) }
	theirs := func(from int, count func(rank int) int) []int64 {
		return slices.Concat(tabulate(remote, func(r int) []int64 { return data(1-side, r, from, count(r)) })...)
	}
	sum := func(from, count int) []int64 {
		return tabulate(count, func(i int) int64 { return int64(remote*((1-side)<<48+from+i)) + int64(remote*(remote+1)/2)<<32 })
	}
	even, uneven := func(int) int { return n }, func(rank int) int { return rank * n }
	before := func(rank int) int { return rank * (rank - 1) / 2 * n }
	counts := tabulate(remote, uneven)
	root := 1
	if side == rootSide {
		root = []int{mpi.ProcNull, mpi.Root, mpi.ProcNull}[me]
	}
	only := func(role int, s []int64) []int64 {
		if root != role {
			return nil
		}
		return s
	}
	source := func(got []int64) []int64 {
		if root == mpi.Root {
			return ours(n)
		}
		return got
	}
	add("Barrier", nil, func([]int64) error { return c.Barrier() },
		func([]int64) request { return c.Ibarrier() }, func([]int64) (persistent, error) { return c.BarrierInit() })
	add("Bcast", only(1, data(rootSide, 1, 0, n)), func(r []int64) error { return mpi.Bcast(c, source(r), root) },
		func(r []int64) request { return mpi.Ibcast(c, source(r), root) },
		func(r []int64) (persistent, error) { return mpi.BcastInit(c, source(r), root) })
	type (
		pair[R any] = func(send, recv []int64) R
		initPair    = func(send, recv []int64) (persistent, error)
	)
	with := func(name string, send, want []int64, blocking pair[error], start pair[request], init initPair) {
		add(name, want, func(r []int64) error { return blocking(send, r) }, func(r []int64) request { return start(send, r) },
			func(r []int64) (persistent, error) { return init(send, r) })
	}
	with("Reduce", ours(n), only(mpi.Root, sum(0, n)), func(s, r []int64) error { return mpi.Reduce(c, s, r, mpi.Sum, root) },
		func(s, r []int64) request { return mpi.Ireduce(c, s, r, mpi.Sum, root) },
		func(s, r []int64) (persistent, error) { return mpi.ReduceInit(c, s, r, mpi.Sum, root) })
	with("Allreduce", ours(n), sum(0, n), func(s, r []int64) error { return mpi.Allreduce(c, s, r, mpi.Sum) },
		func(s, r []int64) request { return mpi.Iallreduce(c, s, r, mpi.Sum) },
		func(s, r []int64) (persistent, error) { return mpi.AllreduceInit(c, s, r, mpi.Sum) })
	with("Gather", ours(n), only(mpi.Root, theirs(0, even)), func(s, r []int64) error { return mpi.Gather(c, s, r, root) },
		func(s, r []int64) request { return mpi.Igather(c, s, r, root) },
		func(s, r []int64) (persistent, error) { return mpi.GatherInit(c, s, r, root) })
	with("Gatherv", ours(uneven(me)), only(mpi.Root, theirs(0, uneven)), func(s, r []int64) error { return mpi.Gatherv(c, s, r, counts, nil, root) },
		func(s, r []int64) request { return mpi.Igatherv(c, s, r, counts, nil, root) },
		func(s, r []int64) (persistent, error) { return mpi.GathervInit(c, s, r, counts, nil, root) })
	with("Scatter", ours(n*remote), only(1, data(rootSide, 1, me*n, n)), func(s, r []int64) error { return mpi.Scatter(c, s, r, root) },
		func(s, r []int64) request { return mpi.Iscatter(c, s, r, root) },
		func(s, r []int64) (persistent, error) { return mpi.ScatterInit(c, s, r, root) })
	with("Scatterv", ours(before(remote)), only(1, data(rootSide, 1, before(me), uneven(me))),
		func(s, r []int64) error { return mpi.Scatterv(c, s, r, counts, nil, root) },
		func(s, r []int64) request { return mpi.Iscatterv(c, s, r, counts, nil, root) },
		func(s, r []int64) (persistent, error) { return mpi.ScattervInit(c, s, r, counts, nil, root) })
	with("Allgather", ours(n*side), theirs(0, func(int) int { return n * (1 - side) }), func(s, r []int64) error { return mpi.Allgather(c, s, r) },
		func(s, r []int64) request { return mpi.Iallgather(c, s, r) },
		func(s, r []int64) (persistent, error) { return mpi.AllgatherInit(c, s, r) })
	with("Allgatherv", ours(uneven(me)), theirs(0, uneven), func(s, r []int64) error { return mpi.Allgatherv(c, s, r, counts, nil) },
		func(s, r []int64) request { return mpi.Iallgatherv(c, s, r, counts, nil) },
		func(s, r []int64) (persistent, error) { return mpi.AllgathervInit(c, s, r, counts, nil) })
	with("Alltoall", ours(n*remote), theirs(me*n, even), func(s, r []int64) error { return mpi.Alltoall(c, s, r) },
		func(s, r []int64) request { return mpi.Ialltoall(c, s, r) },
		func(s, r []int64) (persistent, error) { return mpi.AlltoallInit(c, s, r) })
	incoming := slices.Repeat([]int{uneven(me)}, remote)
	with("Alltoallv", ours(before(remote)), theirs(before(me), func(int) int { return uneven(me) }),
		func(s, r []int64) error { return mpi.Alltoallv(c, s, counts, nil, r, incoming, nil) },
		func(s, r []int64) request { return mpi.Ialltoallv(c, s, counts, nil, r, incoming, nil) },
		func(s, r []int64) (persistent, error) { return mpi.AlltoallvInit(c, s, counts, nil, r, incoming, nil) })
	total := n * remote * c.Size()
	with("ReduceScatterBlock", ours(total), sum(me*n*remote, n*remote), func(s, r []int64) error { return mpi.ReduceScatterBlock(c, s, r, mpi.Sum) },
		func(s, r []int64) request { return mpi.IreduceScatterBlock(c, s, r, mpi.Sum) },
		func(s, r []int64) (persistent, error) { return mpi.ReduceScatterBlockInit(c, s, r, mpi.Sum) })
	shares := tabulate(c.Size(), uneven)
	shares[0] = total - before(c.Size())
	with("ReduceScatter", ours(total), sum(min(me, 1)*shares[0]+before(me), shares[me]),
		func(s, r []int64) error { return mpi.ReduceScatter(c, s, r, shares, mpi.Sum) },
		func(s, r []int64) request { return mpi.IreduceScatter(c, s, r, shares, mpi.Sum) },
		func(s, r []int64) (persistent, error) { return mpi.ReduceScatterInit(c, s, r, shares, mpi.Sum) })
	return cases
}

func TestInterCollectives(t *testing.T) {
	onEveryLane(t, 5, func(c *mpi.Comm) error {
		inter, side := twoSides(c)
		for i, n := range []int{0, 3, 2, 5000} {
			succeed(runThreeForms(inter, interCases(inter, side, i%2, n)))
		}
		return nil
	})
}

// Reductions between groups go in rounds of 2 MiB, which blocks may straddle.
func TestLongInterReductions(t *testing.T) {
	const round = 2 << 20 / 8
	mpitest.Run(t, 5, func(c *mpi.Comm) error {
		inter, side := twoSides(c)
		for i, n := range []int{round, round/3 + 7} {
			cases := slices.DeleteFunc(interCases(inter, side, i%2, n), func(c collectiveCase) bool {
				return !strings.Contains(strings.ToLower(c.name), "reduce")
			})
			succeed(runThreeForms(inter, cases))
		}
		return nil
	}, mpitest.NoChecks())
}

// Sizes that differ by whole rounds must not leave a rank waiting.
func TestInterReductionsOfDifferentSizesFail(t *testing.T) {
	const round = 2 << 20
	for _, sizes := range [][2]int{{round, 2 * round}, {2 * round, round}, {8, 3 * round}} {
		mpitest.Run(t, 2, func(c *mpi.Comm) error {
			side := c.Rank()
			inter := must(must(c.Split(side, 0)).CreateInter(0, c, 1-side, 5))
			other := must(inter.Dup())
			send, recv := make([]uint8, sizes[side]), make([]uint8, sizes[side])
			if mpi.Allreduce(inter, send, recv, mpi.Sum) == nil {
				t.Errorf("an Allreduce of %v bytes passed", sizes)
			}
			if err := mpi.Reduce(other, send, recv, mpi.Sum, []int{mpi.Root, 0}[side]); err == nil && side == 0 {
				t.Errorf("a Reduce of %v bytes passed", sizes)
			}
			return nil
		}, mpitest.NoChecks())
	}
}

func TestScratchDoesNotGrowWithTheMessage(t *testing.T) {
	if testing.Short() {
		t.Skip("it reduces 48 MiB")
	}
	const ranks, bytes = 4, 48 << 20
	const limit = ranks * 12 << 20 // as the manual says
	send, recvs := make([]uint8, bytes), make([]uint8, ranks*bytes)
	mpitest.Run(t, ranks, func(c *mpi.Comm) error {
		inter, _ := twoSides(c)
		recv := recvs[c.Rank()*bytes:][:bytes]
		for _, comm := range []*mpi.Comm{c, inter} {
			succeed(mpi.Allreduce(comm, send[:1], recv[:1], mpi.Sum)) // makes the segment
			succeed(c.Barrier())
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			succeed(c.Barrier())
			succeed(mpi.Allreduce(comm, send, recv, mpi.Sum))
			succeed(mpi.ReduceScatterBlock(comm, send, recv[:bytes/comm.Size()], mpi.Sum))
			succeed(c.Barrier())
			runtime.ReadMemStats(&after)
			if grown := after.TotalAlloc - before.TotalAlloc; grown > limit {
				t.Errorf("the ranks allocated %d bytes", grown)
			}
			succeed(c.Barrier())
		}
		return nil
	}, mpitest.VirtualNodes(2), mpitest.NoChecks())
}
