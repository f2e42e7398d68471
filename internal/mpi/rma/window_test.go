package rma_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/collectives/reduce"
	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/internal/mpi/rma"
	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpitest"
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

// onTwoNodes runs four ranks, so that each has a mapped peer and two that are not.
func onTwoNodes(t *testing.T, f func(c *core.Comm)) {
	mpitest.Run(t, 4, func(world *mpi.Comm) error {
		f((*core.Opaque)(world).Comm())
		return nil
	}, mpitest.VirtualNodes(2))
}

// wideXor stands for a kernel that only a binding knows, as that of long double.
func wideXor(op reduce.Op, label int) *reduce.Kernel {
	if label != 7 {
		return nil
	}
	return &reduce.Kernel{Op: op, Size: 20, Func: must(reduce.Builtin(reduce.BXor, reduce.Uint8)).Func}
}

// open returns a locked window of size bytes, whose displacements are bytes from 0.
func open(c *core.Comm, flavor rma.Flavor, size int) *rma.Window {
	memory := datatype.Of(make([]byte, size))
	w := must(rma.New(c, rma.Config{Call: "New", Flavor: flavor, Memory: memory, Size: size, Unit: 1, Kernels: wideXor}))
	if flavor == rma.Dynamic {
		succeed(w.Attach(memory.Slice(size/2, size-size/2), size/2))
		succeed(w.Attach(memory.Slice(0, size/2), 0))
	}
	succeed(c.Barrier("Barrier"))
	succeed(w.LockAll(false))
	return w
}

type element struct {
	basic datatype.Basic
	op    reduce.Op
}

func (e element) kernel() *reduce.Kernel {
	if elem := reduce.ElemOf(e.basic); elem != 0 {
		return must(reduce.Builtin(e.op, elem))
	}
	return wideXor(e.op, e.basic.Label)
}

// scatter returns a layout of n elements, n being even, and the bytes that it needs.
func scatter(random *rand.Rand, basic *datatype.Type, n int) (count int, layout *datatype.Type, bytes int) {
	count, layout = n, basic
	switch random.IntN(4) {
	case 0:
		count, layout = 1, must(datatype.Vector(n/2, 2, 3, basic))
	case 1:
		count, layout = n/2, must(datatype.IndexedBlock(1, []int{2, 0}, basic))
	case 2:
		count, layout = 1, must(datatype.IndexedBlock(n, []int{5}, basic))
	}
	_, bytes, _ = layout.Span(count)
	return count, layout, bytes
}

func packed(b datatype.Buffer) []byte {
	data := make([]byte, b.Size())
	b.Pack(data, 0)
	return data
}

// Rank 0 makes random accesses, and the same changes to a copy of each target.
func TestAccessesMatchAModel(t *testing.T) {
	const size = 400 << 10
	elements := []element{
		{datatype.Basic{Kind: datatype.KindInt64}, reduce.Sum},
		{datatype.Basic{Kind: datatype.KindInt32}, reduce.Max},
		{datatype.Basic{Kind: datatype.KindUint16}, reduce.BXor},
		{datatype.Basic{Kind: datatype.KindFloat64}, reduce.NoOp},
		{datatype.Basic{Kind: datatype.KindInt16, Index: datatype.KindInt32}, reduce.MinLoc},
		{datatype.Basic{Kind: datatype.KindInt64, Index: datatype.KindInt32}, reduce.Replace},
		{datatype.Basic{Size: 20, Align: 4, Label: 7}, reduce.Sum},
	}
	onTwoNodes(t, func(c *core.Comm) {
		for _, flavor := range []rma.Flavor{rma.Allocate, rma.Create, rma.Dynamic} {
			w, source := open(c, flavor, size), rand.NewChaCha8([32]byte{byte(flavor)})
			random := rand.New(source)
			for rank := 0; rank < 3 && c.Rank() == 0; rank++ {
				model, actual := make([]byte, size), make([]byte, size)
				for step := range 60 {
					e, n := elements[random.IntN(len(elements))], []int{2, 2, 40, 9000}[random.IntN(4)]
					basic := must(datatype.Predefined(e.basic))
					local := func() datatype.Buffer {
						count, layout, bytes := scatter(random, basic, n)
						memory := make([]byte, bytes)
						must(source.Read(memory))
						return datatype.Buffer{Base: datatype.Of(memory).Base, Count: count, Type: layout}
					}
					a := rma.Access{Call: "Do", Kind: rma.Kind(random.IntN(4)), Origin: local(), Result: local(), Rank: rank, Kernel: e.kernel(), Label: e.basic.Label}
					var bytes int
					a.Count, a.Type, bytes = scatter(random, basic, n)
					a.Disp = random.IntN(size-bytes) &^ (7 * random.IntN(2))
					there := datatype.Buffer{Base: datatype.Of(model[a.Disp:]).Base, Count: a.Count, Type: a.Type}
					old, now := packed(there), packed(a.Origin)
					if a.Kind >= rma.Accumulate {
						a.Kernel.Func(now, old, now)
					}
					if a.Kind != rma.Get {
						there.Unpack(now, 0)
					}
					succeed(w.Do(&a))
					succeed(w.Flush(rank))
					if (a.Kind == rma.Get || a.Kind == rma.GetAccumulate) && string(packed(a.Result)) != string(old) {
						panic(fmt.Sprintf("flavor %d, step %d: %+v fetched other data", flavor, step, a))
					}
				}
				succeed(w.Finish(&rma.Access{Call: "Get", Kind: rma.Get, Result: datatype.Of(actual), Rank: rank, Count: size}))
				if !bytes.Equal(actual, model) {
					panic(fmt.Sprintf("flavor %d: rank %d differs from the model", flavor, rank))
				}
			}
			succeed(w.UnlockAll())
			succeed(w.Free())
		}
	})
}

func TestMisalignedWordsAreAtomicToo(t *testing.T) {
	const rounds = 200
	onTwoNodes(t, func(c *core.Comm) {
		w := open(c, rma.Allocate, 80)
		for range rounds {
			must(w.Atomic("Add", rma.Accumulate, 0, 61, must(reduce.Builtin(reduce.Sum, reduce.Int64)), rma.Value{Low: 1}, rma.Value{}))
		}
		succeed(w.UnlockAll())
		succeed(c.Barrier("Barrier"))
		if sum := binary.LittleEndian.Uint64(w.Local()[61:]); c.Rank() == 0 && sum != 4*rounds {
			panic(fmt.Sprint("the sum is ", sum))
		}
		succeed(w.Free())
	})
}

func TestUnitsAreTheTargets(t *testing.T) {
	onTwoNodes(t, func(c *core.Comm) {
		w := must(rma.New(c, rma.Config{Call: "New", Flavor: rma.Allocate, Size: 16, Unit: 1 + c.Rank()}))
		succeed(w.Fence(false))
		for rank := range 4 {
			succeed(w.Do(&rma.Access{Call: "Put", Origin: datatype.Of([]byte{1}), Rank: rank, Disp: c.Rank(), Count: 1}))
		}
		succeed(w.Fence(true))
		if step := w.Unit(); bytes.Count(w.Local(), []byte{1}) != 4 || w.Local()[3*step] != 1 {
			panic(fmt.Sprintf("the window holds %v", w.Local()))
		}
		if err := w.Do(&rma.Access{Call: "Put", Origin: datatype.Of([]byte{1}), Count: 1}); !errors.Is(err, errs.Sync) {
			panic(fmt.Sprint("after the last fence: ", err))
		}
		succeed(w.Free())
	})
}

// Rank 0 holds the lock that the others ask for, and they are told that it has died.
func TestWaitsEndWhenAMemberFails(t *testing.T) {
	onTwoNodes(t, func(world *core.Comm) {
		w := must(rma.New(world, rma.Config{Call: "New", Flavor: rma.Allocate, Size: 8, Unit: 1}))
		if world.Rank() == 0 {
			succeed(w.Lock(1, true, false))
		}
		succeed(world.Job.Boot.Fence())
		if world.Rank() == 0 {
			return
		}
		go func() {
			world.Job.Worker.Do(func() { world.Job.Worker.FailPeer(0, errs.New(errs.ProcFailed, "as a test")) })
		}()
		for _, err := range []error{w.Lock(1, false, false), w.Poll("Poll", func() (bool, error) { return false, nil }), w.Fence(false), w.Free()} {
			if !errors.Is(err, errs.ProcFailed) && !errors.Is(err, errs.Revoked) {
				panic(fmt.Sprint("got ", err))
			}
		}
	})
}

// Two ranks write to each other and then poll their own memory, so neither flushes what the other waits for.
func TestPollingSendsWhatIsDeferred(t *testing.T) {
	t.Run("Sync", func(t *testing.T) { writeAndPoll(t, func(w *rma.Window, _ int) error { return w.Sync() }) })
	t.Run("Flush", func(t *testing.T) { writeAndPoll(t, (*rma.Window).Flush) })
}

func writeAndPoll(t *testing.T, poll func(w *rma.Window, own int) error) {
	onTwoNodes(t, func(c *core.Comm) {
		sameNode, otherNode := c.Rank()^1, c.Rank()^2
		for _, flavor := range []rma.Flavor{rma.Allocate, rma.Create} {
			for _, partner := range []int{sameNode, otherNode} {
				w := open(c, flavor, 8)
				succeed(add(w, words(1, 1), partner, 0))
				for must(w.Atomic("Add", rma.GetAccumulate, c.Rank(), 0, sumInt64, rma.Value{}, rma.Value{})).Low == 0 {
					succeed(poll(w, c.Rank()))
				}
				succeed(errors.Join(w.UnlockAll(), w.Free()))
			}
		}
	})
}

// Rank 2 is on the other node, so a short accumulate to it is held back.
func TestHeldAccumulatesAreNotOvertaken(t *testing.T) {
	replace := must(reduce.Builtin(reduce.Replace, reduce.Int64))
	onTwoNodes(t, func(c *core.Comm) {
		w := open(c, rma.Allocate, 8000)
		for round := 1; c.Rank() == 0 && round <= 3; round++ {
			succeed(w.Do(&rma.Access{Call: "Accumulate", Kind: rma.Accumulate, Origin: datatype.Of(words(10, 1)), Rank: 2, Count: 8, Kernel: replace}))
			succeed(add(w, words(round, []int{0, 1, 1000, 2}[round]), 2, 0))
			if old := must(w.Atomic("Add", rma.GetAccumulate, 2, 0, sumInt64, rma.Value{Low: 1}, rma.Value{})); old.Low != uint64(10+round) {
				panic(fmt.Sprintf("round %d fetched %d", round, old.Low))
			}
		}
		succeed(w.UnlockAll())
		succeed(w.Free())
	})
}

func TestStridesMayCrossGapsInADynamicWindow(t *testing.T) {
	column := must(datatype.HVector(3, 8, 100, datatype.Scalar(datatype.KindUint8)))
	onTwoNodes(t, func(c *core.Comm) {
		w, memory := must(rma.New(c, rma.Config{Call: "New", Flavor: rma.Dynamic, Unit: 1})), words(0, 3)
		for i := range 3 {
			succeed(w.Attach(datatype.Of(memory[8*i:][:8]), 100*i))
		}
		a := rma.Access{Call: "Put", Origin: datatype.Of(words(7, 3)), Rank: (c.Rank() + 1) % 4, Count: 1, Type: column}
		succeed(errors.Join(w.Fence(false), w.Do(&a), w.Fence(false)))
		expect("the window", memory, words(7, 3))
		a.Disp = 100
		if err := errors.Join(w.Do(&a), w.Fence(true)); !errors.Is(err, errs.Range) {
			panic(fmt.Sprint("beyond the last region: ", err))
		}
		succeed(w.Free())
	})
}
