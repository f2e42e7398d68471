//go:build !race

package e2e

import (
	"errors"
	"fmt"

	"github.com/gompi/gompi/mpi"
)

// This file has a program for 3 ranks that makes every call which moves data. For each, a rank
// prints the bytes that its profile must show.

func init() { programs["every call"] = everyCall }

// each is a number of words on each rank.
type each = [3]int

func all(n int) each { return each{n, n, n} }

func words(n int) []int64 { return make([]int64, n) }

// strided returns a view of n words with gaps between them.
func strided(n int) mpi.View[int64] { return mpi.Vector(words(2*n), n, 1, 2) }

type caller struct {
	*mpi.Comm
	me, left, right int
	err             error
}

// did records one call that has moved so many words.
func (c *caller) did(name string, want each, err error) {
	fmt.Println("want", c.me, name, 8*want[c.me])
	if err != nil {
		c.err = errors.Join(c.err, fmt.Errorf("%s: %w", name, err))
	}
}

func errOf[T any](_ T, err error) error { return err }

func wait(r *mpi.Request) error { return errOf(r.Wait()) }

func runOnce(p *mpi.Persistent, err error) error {
	if err != nil {
		return err
	}
	return errors.Join(wait(p.Start()), p.Free())
}

// forms records the blocking, nonblocking and persistent form of a collective.
func (c *caller) forms(name string, want each, blocking error, started *mpi.Request, persistent error) {
	c.did(name, want, blocking)
	c.did("I"+string(name[0]+'a'-'A')+name[1:], want, wait(started))
	c.did(name+"Init", want, persistent)
}

func everyCall(world *mpi.Comm) error {
	me := world.Rank()
	c := &caller{Comm: world, me: me, left: (me + 2) % 3, right: (me + 1) % 3}
	defer world.Region("all")()
	for _, part := range []func(){c.messages, c.collectives, c.inPlace, c.values, c.neighbors, c.betweenGroups, c.windows} {
		part()
	}
	end := world.Region("ring\t<b>")
	c.did("Sendrecv", all(1000), errOf(mpi.Sendrecv(world, words(1000), c.right, 0, words(1000), c.left, 0)))
	end()
	end()
	return c.err
}

// messages receives into buffers that are longer than the messages.
func (c *caller) messages() {
	w, to, from := c.Comm, c.right, c.left
	for name, send := range map[string]func() error{
		"Send":         func() error { return mpi.Send(w, words(5), to, 0) },
		"Ssend":        func() error { return mpi.Ssend(w, words(5), to, 0) },
		"Bsend":        func() error { return mpi.Bsend(w, words(5), to, 0) },
		"Rsend":        func() error { return mpi.Rsend(w, words(5), to, 0) },
		"SendView":     func() error { return mpi.SendView(w, strided(5), to, 0) },
		"Isend":        func() error { return wait(mpi.Isend(w, words(5), to, 0)) },
		"Issend":       func() error { return wait(mpi.Issend(w, words(5), to, 0)) },
		"Ibsend":       func() error { return wait(mpi.Ibsend(w, words(5), to, 0)) },
		"Irsend":       func() error { return wait(mpi.Irsend(w, words(5), to, 0)) },
		"IsendView":    func() error { return wait(mpi.IsendView(w, strided(5), to, 0)) },
		"SendInit":     func() error { return runOnce(mpi.SendInit(w, words(5), to, 0)) },
		"SsendInit":    func() error { return runOnce(mpi.SsendInit(w, words(5), to, 0)) },
		"BsendInit":    func() error { return runOnce(mpi.BsendInit(w, words(5), to, 0)) },
		"SendViewInit": func() error { return runOnce(mpi.SendViewInit(w, strided(5), to, 0)) },
	} {
		r := mpi.Irecv(w, words(99), from, 0)
		c.did("Barrier", all(0), w.Barrier())
		c.did(name, all(5), send())
		c.did("Irecv", all(5), wait(r))
	}
	matched := func() *mpi.Message {
		m, _, err := w.Mprobe(from, 0)
		c.did("Mprobe", all(0), err)
		return m
	}
	for name, recv := range map[string]func() error{
		"Recv":         func() error { return errOf(mpi.Recv(w, words(99), from, 0)) },
		"RecvView":     func() error { return errOf(mpi.RecvView(w, strided(99), from, 0)) },
		"IrecvView":    func() error { return wait(mpi.IrecvView(w, strided(99), from, 0)) },
		"RecvInit":     func() error { return runOnce(mpi.RecvInit(w, words(99), from, 0)) },
		"RecvViewInit": func() error { return runOnce(mpi.RecvViewInit(w, strided(99), from, 0)) },
		"Mrecv":        func() error { return errOf(mpi.Mrecv(matched(), words(99))) },
		"Imrecv":       func() error { return wait(mpi.Imrecv(matched(), words(99))) },
		"RecvSlice":    func() error { _, _, err := mpi.RecvSlice[int64](w, from, 0); return err },
	} {
		c.did("Send", all(7), mpi.Send(w, words(7), to, 0))
		c.did(name, all(7), recv())
	}
	out, outErr := mpi.PsendInit(w, words(6), 2, to, 0)
	in, inErr := mpi.PrecvInit(w, words(6), 3, from, 0)
	sending, receiving := out.Start(), in.Start()
	c.did("Ready", all(0), out.Ready(0, 1))
	c.did("PsendInit", all(6), errors.Join(outErr, wait(sending)))
	c.did("PrecvInit", all(6), errors.Join(inErr, wait(receiving)))

	cancelled := mpi.Irecv(w, words(99), from, 1)
	cancelled.Cancel()
	c.did("Irecv", all(0), wait(cancelled))

	n, larger := c.me+1, each{3, 2, 3}
	c.did("Sendrecv", larger, errOf(mpi.Sendrecv(w, words(n), to, 0, words(99), from, 0)))
	c.did("SendrecvView", larger, errOf(mpi.SendrecvView(w, strided(n), to, 0, strided(99), from, 0)))
	c.did("Isendrecv", larger, wait(mpi.Isendrecv(w, words(n), to, 0, words(99), from, 0)))
	c.did("SendrecvReplace", all(4), errOf(mpi.SendrecvReplace(w, words(4), to, 0, from, 0)))
	c.did("IsendrecvReplace", all(4), wait(mpi.IsendrecvReplace(w, words(4), to, 0, from, 0)))

	c.did("SendValue", all(2), mpi.SendValue(w, [2]int64{}, to, 0))
	c.did("IsendValue", all(2), wait(mpi.IsendValue(w, [2]int64{}, to, 0)))
	_, _, err := mpi.RecvValue[[2]int64](w, from, 0)
	c.did("RecvValue", all(2), err)
	_, _, err = mpi.IrecvValue[[2]int64](w, from, 0).Wait()
	c.did("IrecvValue", all(2), err)
}

func (c *caller) collectives() {
	w, n, s, sum := c.Comm, c.me+1, words, mpi.Sum[int64]
	counts, spread := []int{1, 2, 3}, []int{0, 10, 20}
	c.forms("Bcast", all(4), mpi.Bcast(w, s(4), 1), mpi.Ibcast(w, s(4), 1), runOnce(mpi.BcastInit(w, s(4), 1)))
	c.did("BcastView", all(4), mpi.BcastView(w, strided(4), 1))
	c.forms("Reduce", all(4), mpi.Reduce(w, s(4), s(4), sum, 1), mpi.Ireduce(w, s(4), s(4), sum, 1), runOnce(mpi.ReduceInit(w, s(4), s(4), sum, 1)))
	c.forms("Allreduce", all(4), mpi.Allreduce(w, s(4), s(4), sum), mpi.Iallreduce(w, s(4), s(4), sum), runOnce(mpi.AllreduceInit(w, s(4), s(4), sum)))
	c.forms("Scan", all(4), mpi.Scan(w, s(4), s(4), sum), mpi.Iscan(w, s(4), s(4), sum), runOnce(mpi.ScanInit(w, s(4), s(4), sum)))
	c.forms("Exscan", all(4), mpi.Exscan(w, s(4), s(4), sum), mpi.Iexscan(w, s(4), s(4), sum), runOnce(mpi.ExscanInit(w, s(4), s(4), sum)))
	c.forms("Gather", each{2, 6, 2}, mpi.Gather(w, s(2), s(6), 1), mpi.Igather(w, s(2), s(6), 1), runOnce(mpi.GatherInit(w, s(2), s(6), 1)))
	c.forms("Scatter", each{2, 6, 2}, mpi.Scatter(w, s(6), s(2), 1), mpi.Iscatter(w, s(6), s(2), 1), runOnce(mpi.ScatterInit(w, s(6), s(2), 1)))
	c.forms("Allgather", all(6), mpi.Allgather(w, s(2), s(6)), mpi.Iallgather(w, s(2), s(6)), runOnce(mpi.AllgatherInit(w, s(2), s(6))))
	c.forms("Alltoall", all(6), mpi.Alltoall(w, s(6), s(6)), mpi.Ialltoall(w, s(6), s(6)), runOnce(mpi.AlltoallInit(w, s(6), s(6))))
	c.forms("Gatherv", each{1, 6, 3}, mpi.Gatherv(w, s(n), s(99), counts, spread, 1), mpi.Igatherv(w, s(n), s(99), counts, spread, 1),
		runOnce(mpi.GathervInit(w, s(n), s(99), counts, spread, 1)))
	c.forms("Scatterv", each{1, 6, 3}, mpi.Scatterv(w, s(99), s(n), counts, spread, 1), mpi.Iscatterv(w, s(99), s(n), counts, spread, 1),
		runOnce(mpi.ScattervInit(w, s(99), s(n), counts, spread, 1)))
	c.forms("Allgatherv", all(6), mpi.Allgatherv(w, s(n), s(99), counts, spread), mpi.Iallgatherv(w, s(n), s(99), counts, spread),
		runOnce(mpi.AllgathervInit(w, s(n), s(99), counts, spread)))
	c.forms("ReduceScatter", all(6), mpi.ReduceScatter(w, s(6), s(n), counts, sum), mpi.IreduceScatter(w, s(6), s(n), counts, sum),
		runOnce(mpi.ReduceScatterInit(w, s(6), s(n), counts, sum)))
	c.forms("ReduceScatterBlock", all(6), mpi.ReduceScatterBlock(w, s(6), s(2), sum), mpi.IreduceScatterBlock(w, s(6), s(2), sum),
		runOnce(mpi.ReduceScatterBlockInit(w, s(6), s(2), sum)))

	// Each rank sends rank r a block of r+1 words.
	mine, larger := []int{n, n, n}, each{6, 6, 9}
	c.forms("Alltoallv", larger, mpi.Alltoallv(w, s(99), counts, spread, s(99), mine, spread), mpi.Ialltoallv(w, s(99), counts, spread, s(99), mine, spread),
		runOnce(mpi.AlltoallvInit(w, s(99), counts, spread, s(99), mine, spread)))
	c.forms("Alltoallw", larger, mpi.Alltoallw(w, views(counts...), views(mine...)), mpi.Ialltoallw(w, views(counts...), views(mine...)),
		runOnce(mpi.AlltoallwInit(w, views(counts...), views(mine...))))
	c.did("AlltoallSparse", each{12, 4, 4}, errOf(mpi.AlltoallSparse(w, map[int][]int64{0: s(4)})))
}

func views(lengths ...int) (all []mpi.View[int64]) {
	for _, n := range lengths {
		all = append(all, strided(n))
	}
	return all
}

func (c *caller) inPlace() {
	w, buf := c.Comm, words(6)
	own := buf[2*c.me:][:2]
	c.did("Allreduce", all(6), mpi.Allreduce(w, buf, buf, mpi.Sum))
	c.did("Reduce", all(6), mpi.Reduce(w, buf, buf, mpi.Sum, 2))
	c.did("Alltoall", all(6), mpi.Alltoall(w, buf, buf))
	c.did("Allgather", all(6), mpi.Allgather(w, own, buf))
	c.did("Gather", each{6, 2, 2}, mpi.Gather(w, own, buf, 0))
	c.did("Scatter", each{6, 2, 2}, mpi.Scatter(w, buf, own, 0))
}

// values checks that the calls which consist of several collectives count once, without their headers.
func (c *caller) values() {
	w, n, sum := c.Comm, c.me+1, mpi.Sum[int64]
	parts := [][]int64{words(1), words(2), words(3)}
	c.did("BcastSlice", all(2), errOf(mpi.BcastSlice(w, words(n), 1)))
	c.did("GatherSlices", each{1, 6, 3}, errOf(mpi.GatherSlices(w, words(n), 1)))
	c.did("ScatterSlices", each{1, 6, 3}, errOf(mpi.ScatterSlices(w, parts, 1)))
	c.did("AllgatherSlices", all(6), errOf(mpi.AllgatherSlices(w, words(n))))
	c.did("AlltoallSlices", each{6, 6, 9}, errOf(mpi.AlltoallSlices(w, parts)))
	c.did("BcastValue", all(1), errOf(mpi.BcastValue(w, int64(1), 1)))
	c.did("GatherValue", each{1, 3, 1}, errOf(mpi.GatherValue(w, int64(1), 1)))
	c.did("ScatterValue", each{1, 3, 1}, errOf(mpi.ScatterValue(w, words(3), 1)))
	c.did("AllgatherValue", all(3), errOf(mpi.AllgatherValue(w, int64(1))))
	c.did("AlltoallValue", all(3), errOf(mpi.AlltoallValue(w, words(3))))
	c.did("ReduceValue", all(1), errOf(mpi.ReduceValue(w, 1, sum, 1)))
	c.did("AllreduceValue", all(1), errOf(mpi.AllreduceValue(w, 1, sum)))
	c.did("ScanValue", all(1), errOf(mpi.ScanValue(w, 1, sum)))
	c.did("ExscanValue", all(1), errOf(mpi.ExscanValue(w, 1, sum)))
	first := mpi.OpFunc(func(a, _ string) string { return a }, false)
	c.did("AllreduceValue", all(1), errOf(mpi.AllreduceValue(w, "7 bytes", first))) // and one for the length
}

// neighbors uses a line of ranks, at whose ends a neighbour is absent.
func (c *caller) neighbors() {
	w, err := c.Cart([]int{3}, []bool{false})
	c.did("Cart", all(0), errors.Join(err, w.SetName("line")))
	s, want, two, spread := words, each{2, 4, 2}, []int{2, 2}, []int{0, 10}
	c.forms("NeighborAllgather", want, mpi.NeighborAllgather(w, s(2), s(4)), mpi.IneighborAllgather(w, s(2), s(4)), runOnce(mpi.NeighborAllgatherInit(w, s(2), s(4))))
	c.forms("NeighborAlltoall", want, mpi.NeighborAlltoall(w, s(4), s(4)), mpi.IneighborAlltoall(w, s(4), s(4)), runOnce(mpi.NeighborAlltoallInit(w, s(4), s(4))))
	c.forms("NeighborAllgatherv", want, mpi.NeighborAllgatherv(w, s(2), s(99), two, spread), mpi.IneighborAllgatherv(w, s(2), s(99), two, spread),
		runOnce(mpi.NeighborAllgathervInit(w, s(2), s(99), two, spread)))
	c.forms("NeighborAlltoallv", want, mpi.NeighborAlltoallv(w, s(99), two, spread, s(99), two, spread), mpi.IneighborAlltoallv(w, s(99), two, spread, s(99), two, spread),
		runOnce(mpi.NeighborAlltoallvInit(w, s(99), two, spread, s(99), two, spread)))
	c.forms("NeighborAlltoallw", want, mpi.NeighborAlltoallw(w, views(2, 2), views(2, 2)), mpi.IneighborAlltoallw(w, views(2, 2), views(2, 2)),
		runOnce(mpi.NeighborAlltoallwInit(w, views(2, 2), views(2, 2))))
}

// betweenGroups has ranks 0 and 1 in one group, and rank 2 in the other.
func (c *caller) betweenGroups() {
	group, err := c.Split(c.me/2, 0)
	c.did("Split", all(0), err)
	w, err := group.CreateInter(0, c.Comm, 2-c.me/2*2, 0)
	c.did("CreateInter", all(0), err)
	root := []int{mpi.Root, mpi.ProcNull, 0}[c.me]
	c.did("Bcast", each{4, 0, 4}, mpi.Bcast(w, words(4), root))
	c.did("Reduce", each{4, 0, 4}, mpi.Reduce(w, words(4), words(4), mpi.Sum, root))
	c.did("Gather", each{4, 0, 4}, mpi.Gather(w, words(4), words(4), root))
	c.did("Allgather", each{2, 2, 4}, mpi.Allgather(w, words(2), words(2*w.RemoteSize())))
	c.did("Agree", all(0), errOf(c.Agree(true)))
}

// windows reaches memory that is mapped, a neighbour's own, and that of another node.
func (c *caller) windows() {
	allocated, err := mpi.WinAllocate[int64](c.Comm, 99)
	c.did("WinAllocate", all(0), err)
	created, err := mpi.WinCreate(c.Comm, words(99))
	c.did("WinCreate", all(0), err)
	s, to, sum := words, c.right, mpi.Sum[int64]
	for _, w := range []*mpi.Win[int64]{allocated, created} {
		c.did("LockAll", all(0), w.LockAll())
		c.did("Put", all(3), w.Put(s(3), to, 0))
		c.did("Put", all(0), w.Put(s(3), mpi.ProcNull, 0))
		c.did("Get", all(4), w.Get(s(4), to, 10))
		c.did("Accumulate", all(5), w.Accumulate(s(5), to, 20, sum))
		c.did("GetAccumulate", all(6), w.GetAccumulate(s(6), s(6), to, 20, sum))
		c.did("GetAccumulate", all(6), w.GetAccumulate(nil, s(6), to, 20, mpi.NoOp))
		c.did("Rput", all(3), wait(w.Rput(s(3), to, 30)))
		c.did("Rget", all(4), wait(w.Rget(s(4), to, 10)))
		c.did("Raccumulate", all(5), wait(w.Raccumulate(s(5), to, 20, sum)))
		c.did("RgetAccumulate", all(6), wait(w.RgetAccumulate(s(6), s(6), to, 20, sum)))
		c.did("PutView", all(3), w.PutView(strided(3), to, 40, strided(3)))
		c.did("GetView", all(4), w.GetView(strided(4), to, 50, strided(4)))
		c.did("AccumulateView", all(5), w.AccumulateView(strided(5), to, 60, strided(5), sum))
		c.did("FetchAndOp", all(1), errOf(w.FetchAndOp(1, to, 20, sum)))
		c.did("Update", all(1), w.Update(1, to, 20, sum))
		c.did("CompareAndSwap", all(1), errOf(w.CompareAndSwap(1, 0, to, 80)))
		c.did("Flush", all(0), w.Flush(to))
		c.did("UnlockAll", all(0), w.UnlockAll())
		c.did("Fence", all(0), w.Fence())
		c.did("Free", all(0), w.Free())
	}
}
