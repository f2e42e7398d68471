package device_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/base/device/simulated"
	"github.com/gompi/gompi/internal/base/errs"
)

// peers records what a Manager tells other ranks.
type peers struct {
	manager  *device.Manager
	unmapped []int
}

func (p *peers) Freeing(r device.Region)  { p.manager.Unexport(r) }
func (p *peers) Locked(func())            {}
func (p *peers) Wake()                    {}
func (p *peers) Unmap(peer int, _ uint64) { p.unmapped = append(p.unmapped, peer) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func setUp(t *testing.T, c simulated.Config) (*simulated.Driver, device.Device, *peers) {
	driver, p := simulated.New(c), new(peers)
	p.manager = device.NewManager(p)
	t.Cleanup(func() {
		if err := p.manager.Close(func(wait func()) { wait() }); err != nil {
			t.Error(err)
		}
		if n := driver.Counts(); n.Maps != n.Unmaps {
			t.Errorf("%d mappings were opened and %d closed", n.Maps, n.Unmaps)
		}
	})
	return driver, must(driver.Open(0)), p
}

func alloc(t *testing.T, d device.Device, size int) (device.Region, datatype.Buffer) {
	r := must(device.Alloc(d, size))
	t.Cleanup(func() { device.Remove(r) })
	return r, datatype.Buffer{Base: r.Base, Count: size, Memory: datatype.Device}
}

func random(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(b)
	return b
}

func TestRegistryKnowsExactlyItsRanges(t *testing.T) {
	_, d, _ := setUp(t, simulated.Config{Devices: 1})
	var regions []device.Region
	for size := 100; size < 110; size++ {
		regions = append(regions, must(device.Alloc(d, size)))
	}
	for _, r := range regions {
		for offset, want := range map[int]bool{-1: false, 0: true, r.Size - 1: true, r.Size: false} {
			if got := device.Holds(unsafe.Add(r.Base, offset)); got != want {
				t.Errorf("Holds(offset %d of %d) = %v", offset, r.Size, got)
			}
		}
		device.Add(r)
		device.Remove(r)
		if !device.Holds(r.Base) {
			t.Error("a region added twice went with the first Remove")
		}
		if err := device.Free(r); err != nil || device.Holds(r.Base) {
			t.Errorf("after Free: error %v, Holds %v", err, device.Holds(r.Base))
		}
	}
	alloc(t, d, 8)
	if n := testing.AllocsPerRun(10, func() { var x int; device.Holds(unsafe.Pointer(&x)) }); n != 0 {
		t.Errorf("Holds makes its argument escape: %v allocations", n)
	}
}

func TestStagingRoundTrip(t *testing.T) {
	_, d, p := setUp(t, simulated.Config{Devices: 1})
	for _, size := range []int{1, device.ChunkSize, 9*device.ChunkSize + 5} {
		_, b := alloc(t, d, size+3)
		want, got := random(size), make([]byte, size)
		if err := errors.Join(p.manager.Write(b, 3, want), p.manager.Read(got, b, 3)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%d bytes did not come back: %v", size, err)
		}
	}
}

func TestReadersShareThePinnedChunks(t *testing.T) {
	_, d, p := setUp(t, simulated.Config{Devices: 1})
	want := random(6*device.ChunkSize + 1)
	_, b := alloc(t, d, len(want))
	if err := p.manager.Write(b, 0, want); err != nil {
		t.Fatal(err)
	}
	readers, got := make([]device.Reader, 6), make([][]byte, 6)
	for i := range readers {
		readers[i] = must(p.manager.Stream(d, datatype.Device)).Reader(b, len(want))
	}
	must(readers[0].Peek())
	readers[0].Close()
	for got[0] = want; slices.ContainsFunc(got, func(g []byte) bool { return len(g) < len(want) }); {
		for i := 1; i < len(readers); i++ {
			if chunk := must(readers[i].Peek()); chunk != nil {
				got[i] = append(got[i], chunk...)
				readers[i].Release()
			}
		}
	}
	for i := range got {
		if !bytes.Equal(got[i], want) {
			t.Errorf("reader %d got other bytes", i)
		}
	}
}

func TestBufferPastItsAllocationIsRefused(t *testing.T) {
	_, d, p := setUp(t, simulated.Config{Devices: 1})
	_, b := alloc(t, d, 100)
	b.Count++
	if err := p.manager.Write(b, 0, random(101)); !errors.Is(err, errs.Buffer) {
		t.Errorf("got %v, want an invalid buffer", err)
	}
	b.Count--
	if err := p.manager.Write(b, 0, random(100)); err != nil {
		t.Errorf("the next write: %v", err)
	}
}

func mapped(m *device.Import) (unsafe.Pointer, error) {
	for {
		if p, err := m.Address(); p != nil || err != nil {
			return p, err
		}
		runtime.Gosched()
	}
}

func TestMappingsAreCachedUntilTheAddressIsReused(t *testing.T) {
	driver, d, p := setUp(t, simulated.Config{Devices: 1})
	use := func(r device.Region) {
		descriptor := must(p.manager.Export(device.Span{Region: r, Start: r.Base}))
		var wire [device.DescriptorSize]byte
		var got device.Descriptor
		descriptor.Encode(wire[:])
		got.Decode(wire[:])
		if got != descriptor {
			t.Fatalf("descriptor %v decodes as %v", descriptor, got)
		}
		m := p.manager.Import(1, &got, d.Info().UUID, d)
		must(mapped(m))
		m.Release()
	}
	first := must(d.Alloc(64))
	use(first)
	p.manager.Share(first, 1)
	use(first)
	if n := driver.Counts(); n.Exports != 1 || n.Maps != 1 {
		t.Errorf("two uses of one allocation: %+v", n)
	}
	if err := d.Free(first); err != nil {
		t.Fatal(err)
	}
	second := must(d.Alloc(64))
	if second.Base != first.Base {
		t.Fatal("the simulated device did not reuse the address")
	}
	use(second)
	// A new mapping does not wait for the old one to close. Asking of another peer waits, and closes nothing.
	for !p.manager.CloseImport(2, first.ID) {
		runtime.Gosched()
	}
	if n := driver.Counts(); n.Maps != 2 || n.Unmaps != 1 || !slices.Equal(p.unmapped, []int{1}) {
		t.Errorf("after reuse: %+v, unmapped by %v", n, p.unmapped)
	}
}

func TestFreeNotifiesImportersAndCloseImportWaitsForUsers(t *testing.T) {
	driver, d, p := setUp(t, simulated.Config{Devices: 1})
	r := must(device.Alloc(d, 64))
	descriptor := must(p.manager.Export(device.Span{Region: r, Start: r.Base}))
	for _, peer := range []int{2, 5, 2} {
		p.manager.Share(r, peer)
	}
	m := p.manager.Import(0, &descriptor, d.Info().UUID, d)
	must(mapped(m))
	device.Remove(r)
	if !slices.Equal(p.unmapped, []int{2, 5}) {
		t.Errorf("unmapped by %v", p.unmapped)
	}
	if p.manager.CloseImport(0, r.ID) || driver.Counts().Unmaps != 0 {
		t.Error("a mapping in use was closed")
	}
	for m.Release(); !p.manager.CloseImport(0, r.ID); {
		runtime.Gosched()
	}
	if driver.Counts().Unmaps != 1 {
		t.Error("CloseImport ended before the mapping was closed")
	}
}

func TestNoMappingWithoutPeerAccess(t *testing.T) {
	driver, d, p := setUp(t, simulated.Config{Devices: 2, Link: func(int, int) device.Link { return device.Staged }})
	r, _ := alloc(t, d, 64)
	descriptor := must(p.manager.Export(device.Span{Region: r, Start: r.Base}))
	m := p.manager.Import(0, &descriptor, d.Info().UUID, must(driver.Open(1)))
	defer m.Release()
	if _, err := mapped(m); !errors.Is(err, device.ErrUnreachable) {
		t.Errorf("got %v", err)
	}
}

func TestLayoutsMatchTheHostAndLeaveGapsAlone(t *testing.T) {
	driver, d, p := setUp(t, simulated.Config{Devices: 1})
	word := datatype.Scalar(datatype.KindInt32)
	column := must(datatype.Vector(1000, 2, 5, word))
	for name, layout := range map[string]*datatype.Type{
		"column":    column,
		"backwards": must(datatype.Indexed([]int{1, 1, 1, 3}, []int{9, 7, 5, 0}, word)),
		"uneven":    must(datatype.Indexed([]int{1, 1, 1, 2, 1}, []int{0, 2, 5, 7, 10}, word)),
	} {
		const count = 40
		want := random(count * layout.Extent())
		_, whole := alloc(t, d, len(want))
		onDevice := datatype.Buffer{Base: whole.Base, Count: count, Type: layout, Memory: datatype.Device}
		onHost := datatype.Buffer{Base: unsafe.Pointer(&want[0]), Count: count, Type: layout}
		packed := random(onHost.Size() - 5)
		got, back := make([]byte, len(want)), make([]byte, len(packed))
		before := driver.Counts().Copies
		err := errors.Join(p.manager.Write(whole, 0, want), p.manager.Write(onDevice, 3, packed), p.manager.Read(got, whole, 0), p.manager.Read(back, onDevice, 3))
		onHost.Unpack(packed, 3)
		if err != nil || !bytes.Equal(got, want) || !bytes.Equal(back, packed) {
			t.Errorf("%s differs from the host: %v", name, err)
		}
		if copies := driver.Counts().Copies - before; layout == column && copies > 5*count {
			t.Errorf("%d columns took %d copies", count, copies)
		}
	}
}
