package workload

import (
	"slices"

	"github.com/gompi/gompi/collectives"
	"github.com/gompi/gompi/mpi"
)

// Collective describes one of the collectives.
type Collective struct {
	Name string
	// Operation is the name under which its algorithm is chosen.
	Operation collectives.Operation
	// Nonblocking makes the call in that form, and waits for it.
	Nonblocking bool
}

// Collectives lists them all. The v and w forms get equal counts.
func Collectives() []Collective {
	return []Collective{
		{Name: "barrier", Operation: collectives.Barrier},
		{Name: "bcast", Operation: collectives.Bcast},
		{Name: "reduce", Operation: collectives.Reduce},
		{Name: "allreduce", Operation: collectives.Allreduce},
		{Name: "gather", Operation: collectives.Gather},
		{Name: "gatherv", Operation: collectives.Gatherv},
		{Name: "scatter", Operation: collectives.Scatter},
		{Name: "scatterv", Operation: collectives.Scatterv},
		{Name: "allgather", Operation: collectives.Allgather},
		{Name: "allgatherv", Operation: collectives.Allgather},
		{Name: "alltoall", Operation: collectives.Alltoall},
		{Name: "alltoallv", Operation: collectives.Alltoallv},
		{Name: "alltoallw", Operation: collectives.Alltoallv},
		{Name: "reducescatter", Operation: collectives.ReduceScatter},
		{Name: "reducescatterv", Operation: collectives.ReduceScatter},
		{Name: "scan", Operation: collectives.Scan},
		{Name: exscan, Operation: collectives.Scan},
	}
}

const exscan = "exscan"

// calls returns a collective's blocking and nonblocking call, on blocks of n elements.
func (e *typed[T]) calls(r *Runner, name string, send, recv []T, n int) (func() error, func() *mpi.Request) {
	c, root, op, counts := r.comm, r.Root, e.op, slices.Repeat([]int{n}, r.ranks)
	switch name {
	case "bcast":
		return func() error { return mpi.Bcast(c, recv, root) },
			func() *mpi.Request { return mpi.Ibcast(c, recv, root) }
	case "reduce":
		return func() error { return mpi.Reduce(c, send, recv, op, root) },
			func() *mpi.Request { return mpi.Ireduce(c, send, recv, op, root) }
	case "allreduce":
		return func() error { return mpi.Allreduce(c, send, recv, op) },
			func() *mpi.Request { return mpi.Iallreduce(c, send, recv, op) }
	case "gather":
		return func() error { return mpi.Gather(c, send, recv, root) },
			func() *mpi.Request { return mpi.Igather(c, send, recv, root) }
	case "gatherv":
		return func() error { return mpi.Gatherv(c, send, recv, counts, nil, root) },
			func() *mpi.Request { return mpi.Igatherv(c, send, recv, counts, nil, root) }
	case "scatter":
		return func() error { return mpi.Scatter(c, send, recv, root) },
			func() *mpi.Request { return mpi.Iscatter(c, send, recv, root) }
	case "scatterv":
		return func() error { return mpi.Scatterv(c, send, recv, counts, nil, root) },
			func() *mpi.Request { return mpi.Iscatterv(c, send, recv, counts, nil, root) }
	case "allgather":
		return func() error { return mpi.Allgather(c, send, recv) },
			func() *mpi.Request { return mpi.Iallgather(c, send, recv) }
	case "allgatherv":
		return func() error { return mpi.Allgatherv(c, send, recv, counts, nil) },
			func() *mpi.Request { return mpi.Iallgatherv(c, send, recv, counts, nil) }
	case "alltoall":
		return func() error { return mpi.Alltoall(c, send, recv) },
			func() *mpi.Request { return mpi.Ialltoall(c, send, recv) }
	case "alltoallv":
		return func() error { return mpi.Alltoallv(c, send, counts, nil, recv, counts, nil) },
			func() *mpi.Request { return mpi.Ialltoallv(c, send, counts, nil, recv, counts, nil) }
	case "alltoallw":
		sendViews := views(send, r.ranks)
		recvViews := sendViews
		if !r.InPlace {
			recvViews = views(recv, r.ranks)
		}
		return func() error { return mpi.Alltoallw(c, sendViews, recvViews) },
			func() *mpi.Request { return mpi.Ialltoallw(c, sendViews, recvViews) }
	case "reducescatter":
		return func() error { return mpi.ReduceScatterBlock(c, send, recv, op) },
			func() *mpi.Request { return mpi.IreduceScatterBlock(c, send, recv, op) }
	case "reducescatterv":
		return func() error { return mpi.ReduceScatter(c, send, recv, counts, op) },
			func() *mpi.Request { return mpi.IreduceScatter(c, send, recv, counts, op) }
	case "scan":
		return func() error { return mpi.Scan(c, send, recv, op) },
			func() *mpi.Request { return mpi.Iscan(c, send, recv, op) }
	case exscan:
		return func() error { return mpi.Exscan(c, send, recv, op) },
			func() *mpi.Request { return mpi.Iexscan(c, send, recv, op) }
	}
	return c.Barrier, c.Ibarrier
}

// views cuts a buffer into equal blocks.
func views[T any](buffer []T, blocks int) []mpi.View[T] {
	list, n := make([]mpi.View[T], blocks), len(buffer)/blocks
	for i := range list {
		list[i] = mpi.ViewOf(buffer[i*n:][:n])
	}
	return list
}

// blocks returns the number of blocks in the larger buffer.
func (k Collective) blocks(ranks int) int {
	if k.blocked() {
		return ranks
	}
	return 1
}

func (k Collective) blocked() bool {
	switch k.Operation {
	case collectives.Barrier, collectives.Bcast, collectives.Reduce, collectives.Allreduce, collectives.Scan:
		return false
	}
	return true
}

// Reduces reports whether the collective takes an operation.
func (k Collective) Reduces() bool {
	switch k.Operation {
	case collectives.Reduce, collectives.Allreduce, collectives.ReduceScatter, collectives.Scan:
		return true
	}
	return false
}

// busFactor returns what turns the algorithm bandwidth into the bus bandwidth.
func (k Collective) busFactor(ranks int) float64 {
	others := float64(ranks-1) / float64(ranks)
	switch {
	case k.Operation == collectives.Allreduce:
		return 2 * others
	case k.blocked():
		return others
	}
	return 1
}

// Fit returns the sizes that the cases of these sizes have on float32, and drops those that coincide.
func (k Collective) Fit(sizes []int, ranks int) []int {
	if k.Operation == collectives.Barrier {
		return []int{0}
	}
	fitted := make([]int, len(sizes))
	for i, size := range sizes {
		fitted[i] = count(size, ElementSize, k.blocks(ranks)) * ElementSize * k.blocks(ranks)
	}
	return slices.Compact(fitted)
}

// Collective makes the case of a collective. Like all others, it rounds the size down
// to whole elements in each block, but only 0 to none.
func (r *Runner) Collective(k Collective, bytes int) (*Case, error) {
	if k.Operation == collectives.Barrier {
		bytes = 0
	}
	return r.elements.collective(r, k, bytes)
}

func (e *typed[T]) collective(r *Runner, k Collective, bytes int) (*Case, error) {
	n := count(bytes, e.size(), k.blocks(r.ranks))
	whole := n * k.blocks(r.ranks)
	sends, receives := whole, whole
	switch k.Operation {
	case collectives.Gather, collectives.Gatherv, collectives.Allgather:
		sends = n
	case collectives.Scatter, collectives.Scatterv, collectives.ReduceScatter:
		receives = n
	}
	send, recv, err := e.buffers(sends, receives)
	if err != nil {
		return nil, err
	}
	if r.InPlace || k.Operation == collectives.Bcast {
		switch own := r.rank * n; {
		case sends < receives:
			send = recv[own:][:sends]
		case sends > receives:
			recv = send[own:][:receives]
		default:
			send = recv
		}
	}
	c := r.NewCase(whole*e.size(), n)
	c.operation, c.BusFactor, c.Reduces = k.Operation, k.busFactor(r.ranks), k.Reduces()
	run, start := e.calls(r, k.Name, send, recv, n)
	c.Run = run
	if k.Nonblocking {
		c.start = start
		c.Run = func() error { return mpi.WaitAll(start()) }
	}
	c.Describe = func() (string, float64, error) {
		estimates, err := c.Estimates()
		if err != nil {
			return "", 0, err
		}
		return string(estimates[0].Algorithm), estimates[0].Time().Seconds(), nil
	}
	input, want := e.data(r, k, n)
	return c, e.expect(c, send, input, recv, want)
}

// data returns this rank's input and its result, for blocks of n elements.
func (e *typed[T]) data(r *Runner, k Collective, n int) (input, want values) {
	me, root := r.rank, r.Root
	if input = e.pattern(me); k.Reduces() {
		input = e.model.over(me, me+1, r.ranks)
	}
	switch op := k.Operation; {
	case op == collectives.Bcast:
		want = e.pattern(root)
	case op == collectives.Allgather, (op == collectives.Gather || op == collectives.Gatherv) && me == root:
		want = func(i int) int { return e.pattern(i / n)(i % n) }
	case op == collectives.Scatter, op == collectives.Scatterv:
		want = e.pattern(root).after(me * n)
	case op == collectives.Alltoall, op == collectives.Alltoallv:
		want = func(i int) int { return e.pattern(i / n)(me*n + i%n) }
	case op == collectives.Allreduce, op == collectives.Reduce && me == root:
		want = e.model.over(0, r.ranks, r.ranks)
	case op == collectives.ReduceScatter:
		want = e.model.over(0, r.ranks, r.ranks).after(me * n)
	case op == collectives.Scan && k.Name != exscan:
		want = e.model.over(0, me+1, r.ranks)
	case op == collectives.Scan && me > 0:
		want = e.model.over(0, me, r.ranks)
	}
	return input, want
}

// Estimates returns what the model expects of each algorithm that can run a
// collective's case. The automatic choice comes first.
func (c *Case) Estimates() ([]collectives.Estimate, error) {
	r := c.runner
	list, err := r.Tuning.Explain(r.Topology, collectives.Work{Operation: c.operation, Bytes: c.Bytes, ElementSize: r.elements.size()})
	return slices.DeleteFunc(list, func(e collectives.Estimate) bool { return e.Obstacle != "" }), err
}
