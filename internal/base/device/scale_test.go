package device

import (
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"unsafe"
)

// manyRegions is ten times the tensors of a large model.
const manyRegions = 50_000

func TestRangeMapAgreesWithAList(t *testing.T) {
	type span struct{ start, end uint64 }
	rng := rand.New(rand.NewPCG(1, 2))
	var m rangeMap[span]
	var model []span
	for range 5000 {
		start := rng.Uint64N(500)
		s := span{start, start + 1 + rng.Uint64N(20)}
		var overlapping, rest []span
		for _, other := range model {
			if other.start < s.end && s.start < other.end {
				overlapping = append(overlapping, other)
			} else {
				rest = append(rest, other)
			}
		}
		if got := m.overlapping(s.start, s.end); !slices.Equal(got, overlapping) {
			t.Fatalf("%v overlaps %v, want %v", s, got, overlapping)
		}
		want := len(overlapping) > 0 && overlapping[0].start <= start
		if got, ok := m.find(start); ok != want || ok && got != overlapping[0] {
			t.Fatalf("find(%d) = %v, %v among %v", start, got, ok, overlapping)
		}
		old := m
		if rng.IntN(4) == 0 {
			m = m.without(s.start, s.end)
		} else {
			m, rest = m.with(s.start, s.end, s), append(rest, s)
		}
		if got := old.overlapping(0, 1000); !slices.Equal(got, model) {
			t.Fatalf("a change altered the old map: %v, want %v", got, model)
		}
		model = rest
		slices.SortFunc(model, func(a, b span) int { return int(a.start) - int(b.start) })
	}
}

func (n *rangeNode[V]) depth() int {
	if n == nil {
		return 0
	}
	return 1 + max(n.left.depth(), n.right.depth())
}

// maxDepth is far above the depth of a treap of manyRegions, which is about 40.
const maxDepth = 100

// fakeHost is a Driver, its one Device and the Peers. Each byte of memory is an allocation.
type fakeHost struct {
	Driver
	memory        []byte
	timed         chan func() // what the manager's timer wants to run
	freed         map[uintptr]bool
	finds, unmaps int
	device        fakeDevice
}

type fakeDevice struct {
	Device
	open atomic.Int64
}

func newFakeHost() *fakeHost {
	return &fakeHost{memory: make([]byte, manyRegions), freed: map[uintptr]bool{}, timed: make(chan func(), 1)}
}

func (h *fakeHost) region(i int) Region {
	return Region{Base: unsafe.Pointer(&h.memory[i]), Size: 1, ID: uint64(i + 1), Device: &h.device}
}

func (h *fakeHost) Admit(address uintptr) (Region, bool) { return h.Find(address) }

func (h *fakeHost) Find(address uintptr) (Region, bool) {
	h.finds++
	if h.freed[address] {
		return Region{}, false
	}
	return h.region(int(address - uintptr(unsafe.Pointer(&h.memory[0])))), true
}

func (h *fakeHost) Freeing(Region)    {}
func (h *fakeHost) Unmap(int, uint64) { h.unmaps++ }
func (h *fakeHost) Wake()             {}
func (h *fakeHost) Locked(f func())   { h.timed <- f }

func (*fakeDevice) Link(UUID) Link                { return Same }
func (*fakeDevice) Export(Region) (Handle, error) { return Handle{}, nil }

func (d *fakeDevice) Map(Handle) (unsafe.Pointer, error) {
	d.open.Add(1)
	return unsafe.Pointer(d), nil
}

func (d *fakeDevice) Unmap(unsafe.Pointer) error {
	d.open.Add(-1)
	return nil
}

func TestRegistryOfManyRegionsIsShallow(t *testing.T) {
	h := newFakeHost()
	for i := range manyRegions {
		Add(h.region(i))
	}
	if depth := registry.snapshot.Load().entries.root.depth(); depth > maxDepth {
		t.Errorf("%d regions make a tree of depth %d", manyRegions, depth)
	}
	for i := range manyRegions {
		r := h.region(i)
		if got, _ := Locate(r.Base); got != r {
			t.Fatalf("region %d is located as %+v", i, got)
		}
		Remove(r)
	}
	if registry.snapshot.Load() != nil {
		t.Error("the registry is not empty")
	}
}

func TestSweepIsBoundedAndFindsEveryFreedRegion(t *testing.T) {
	const kept = manyRegions / 10 // enough new exports to sweep all the others
	h := newFakeHost()
	QueryDriver(h)
	defer QueryDriver(nil)
	m := NewManager(h)
	for i := range manyRegions {
		if i == manyRegions-kept {
			for freed := range i {
				h.freed[uintptr(h.region(freed).Base)] = true
			}
		}
		r := h.region(i)
		if _, err := m.Export(Span{r, r.Base}); err != nil {
			t.Fatal(err)
		}
		m.Share(r, 1)
	}
	if h.finds > manyRegions*sweepLimit || h.unmaps != manyRegions-kept || len(m.exports) != kept {
		t.Errorf("%d calls of the driver, %d regions unmapped and %d left", h.finds, h.unmaps, len(m.exports))
	}
}

func TestFreedMemoryIsUnmappedWithoutAnotherCall(t *testing.T) {
	const regions = 5000
	h := newFakeHost()
	QueryDriver(h)
	defer QueryDriver(nil)
	m := NewManager(h)
	for i := range regions {
		r := h.region(i)
		if _, err := m.Export(Span{r, r.Base}); err != nil {
			t.Fatal(err)
		}
		m.Share(r, 1)
	}
	for i := range 10 {
		h.freed[uintptr(h.region(i*499).Base)] = true
	}
	for range sweepsPerRound + 1 {
		(<-h.timed)()
	}
	if h.unmaps != 10 {
		t.Errorf("%d of 10 freed regions were unmapped", h.unmaps)
	}
	if err := m.Close(func(wait func()) { wait() }); err != nil {
		t.Error(err)
	}
}

func TestManyImports(t *testing.T) {
	h := newFakeHost()
	m := NewManager(h)
	use := func(d *Descriptor) {
		im := m.Import(1, d, UUID{}, &h.device)
		<-im.mapped
		im.Release()
	}
	expectOpen := func(want int64) {
		t.Helper()
		<-m.tail
		if got := h.device.open.Load(); got != want {
			t.Fatalf("%d mappings are open, want %d", got, want)
		}
	}
	for i := range uint64(manyRegions) {
		use(&Descriptor{ID: i + 1, Base: i, Size: 1})
	}
	expectOpen(manyRegions)
	if depth := m.imports[1].byAddress.root.depth(); depth > maxDepth {
		t.Errorf("%d imports make a tree of depth %d", manyRegions, depth)
	}
	// The peer reuses the addresses of the first hundred for one allocation.
	use(&Descriptor{ID: manyRegions + 1, Size: 100})
	expectOpen(manyRegions - 99)
	for id := range uint64(manyRegions + 1) {
		for !m.CloseImport(1, id+1) {
			<-m.tail
		}
	}
	expectOpen(0)
	if cache := m.imports[1]; len(cache.byID) > 0 || !cache.byAddress.empty() {
		t.Error("the cache is not empty")
	}
}
