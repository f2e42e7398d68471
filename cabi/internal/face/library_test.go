//go:build !race

package face

import (
	"runtime"
	"slices"
	"testing"
)

// stubHost implements enough of Host for calls that make no callback.
type stubHost struct{ Host }

func (stubHost) Thread() uintptr { return 1 }
func (stubHost) Direct() *Direct { return new(Direct) }

func (stubHost) CacheComm(int64, int, int) {}
func (stubHost) CacheScalarSizes([]uint8)  {}
func (stubHost) CacheWorldPhase(bool)      {}
func (stubHost) PinThread(bool)            {}
func (stubHost) FlushStreams()             {}

// bound returns a function that makes one call as the shim would.
func bound(t *testing.T, l *Library, name string, arguments ...int64) func() {
	number := slices.IndexFunc(functions[:], func(f function) bool { return f.name == name })
	a := onHeap(frame{})
	copy(a[:], arguments)
	return func() {
		if err := functions[number].run(l, a); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
	}
}

// A process can call MPI_Init once, so the tests that need it share a library.
func TestInitializedLibrary(t *testing.T) {
	l := New(stubHost{})
	bound(t, l, "MPI_Init")()
	defer bound(t, l, "MPI_Finalize")()
	t.Run("steady state allocates nothing", func(t *testing.T) { testSteadyState(t, l) })
	t.Run("free during MPI_Grequest_complete", func(t *testing.T) { testFreeDuringComplete(t, l) })
	testLargeTables(t, l)
}

func testSteadyState(t *testing.T, l *Library) {
	m := onHeap(struct {
		out, in      int64
		requests     [2]handle
		count, displ int32
	}{out: 7, count: 1})
	out, in := int64(addressOf(&m.out)), int64(addressOf(&m.in))
	first, second := int64(addressOf(&m.requests[0])), int64(addressOf(&m.requests[1]))
	const world, long = int64(mpiCommWorld), int64(mpiLong)
	for name, calls := range map[string][]func(){
		"blocking": {bound(t, l, "MPI_Send", out, 1, long, 0, 0, world), bound(t, l, "MPI_Recv", in, 1, long, 0, 0, world, 0)},
		"nonblocking": {
			bound(t, l, "MPI_Irecv", in, 1, long, 0, 0, world, first), bound(t, l, "MPI_Isend", out, 1, long, 0, 0, world, second),
			bound(t, l, "MPI_Waitall", 2, first, 0),
		},
		"allreduce":  {bound(t, l, "MPI_Allreduce", out, in, 1, long, int64(mpiSum), world)},
		"allgatherv": {bound(t, l, "MPI_Allgatherv", out, 1, long, in, int64(addressOf(&m.count)), int64(addressOf(&m.displ)), long, world)},
	} {
		m.in = 0
		allocations := testing.AllocsPerRun(200, func() {
			for _, call := range calls {
				call()
			}
		})
		if allocations != 0 || m.in != m.out {
			t.Errorf("%s: %v allocations a round, and received %d", name, allocations, m.in)
		}
	}
}

// The worker's lock holds MPI_Grequest_complete up halfway, as a thread that makes progress would.
func testFreeDuringComplete(t *testing.T, l *Library) {
	h := onHeap(handle(0))
	succeed(t, l.startGeneralized(0, 0, 0, 0, form{call: "MPI_Grequest_start", kind: nonblocking, request: h}))
	r, err := l.request(*h)
	succeed(t, err)
	g, completion := r.user, make(chan error)
	var pending bool
	l.job.Worker.Do(func() {
		go func() { completion <- l.completeGeneralized(r) }()
		for begun := false; !begun; runtime.Gosched() {
			l.mu.Lock()
			begun = g.completed
			l.mu.Unlock()
		}
		err = l.requestFree(h)
		pending = r.main.Pending()
	})
	succeed(t, <-completion)
	succeed(t, err)
	if !pending {
		t.Error("the request was recycled while MPI_Grequest_complete was using it")
	}
}

func TestTableReusesSlotsAndRefusesOtherHandles(t *testing.T) {
	numbers := table[int]{kind: kindOp}
	var made []handle
	for i := range 1000 {
		made = append(made, numbers.add(&i))
	}
	for i, h := range made {
		if got := numbers.get(h); got == nil || *got != i || h != handle(int32(h)) {
			t.Fatalf("handle %#x of %d gives %v", h, i, got)
		}
	}
	numbers.remove(made[500])
	numbers.remove(made[500])
	for _, h := range []handle{made[500], made[999] + 1, 0, -1, mpiSum, handle(kindWin), handle(kindOp) + maxSlots - 1} {
		if numbers.get(h) != nil {
			t.Errorf("handle %#x names an object", h)
		}
	}
	if first, second := numbers.add(new(int)), numbers.add(new(int)); first != made[500] || second != made[999]+1 {
		t.Errorf("new handles %#x and %#x", first, second)
	}
}
