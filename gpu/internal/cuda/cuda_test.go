package cuda

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/gompi/gompi/internal/base/device"
)

func TestMissingDriverIsOneLine(t *testing.T) {
	_, err := load("libcuda-that-is-not-there.so.1")
	if err == nil || !strings.HasPrefix(err.Error(), "no NVIDIA driver: ") || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %q", err)
	}
}

// The loader keeps its reason for each thread, and collections move goroutines between threads.
func TestMissingDriverAlwaysHasItsCause(t *testing.T) {
	var loaders sync.WaitGroup
	for i := range 16 {
		loaders.Go(func() {
			name := fmt.Sprintf("libcuda-that-is-not-there.so.%d:", i)
			for round := range 500 {
				if round%50 == 0 {
					runtime.GC()
				}
				if _, err := load(strings.TrimSuffix(name, ":")); err == nil || !strings.Contains(err.Error(), name) {
					t.Errorf("loading %s %v", name, err)
					return
				}
			}
		})
	}
	loaders.Wait()
}

func TestPTXTakesOurArgument(t *testing.T) {
	if want := fmt.Sprintf("copy_batch_param_0[%d]", unsafe.Sizeof(batchArgs{})); !strings.Contains(ptx, want) {
		t.Errorf("the PTX does not declare %s", want)
	}
	if want := fmt.Sprintf("command[%d]", unsafe.Sizeof(command{})); !bytes.Contains(turnPTX, []byte(want)) {
		t.Errorf("the PTX of a turn does not declare %s", want)
	}
	for _, name := range kernelNames[:copyBatch] {
		if want := fmt.Sprintf("%s_param_0[%d]", name, unsafe.Sizeof(kernelArgs{})); !strings.Contains(ptx, want) {
			t.Errorf("the PTX does not declare %s", want)
		}
	}
	if !strings.Contains(ptx, ".version 6.0\n.target sm_50\n") {
		t.Error("the PTX needs a newer driver or GPU than the manual says")
	}
}

func TestKernelArgsCoverEveryByteWithLegalAccesses(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		k := device.Kernel{Elem: device.Elem(rng.IntN(8))}
		size, sources := rng.IntN(100)*k.Elem.Size()+k.Elem.Size(), 1+rng.IntN(3)
		shared, step := rng.IntN(16), 1<<rng.IntN(5)
		all := make([]unsafe.Pointer, sources+2)
		for i := range all {
			all[i] = toPointer(uintptr(1<<46 + shared + step*rng.IntN(32)))
		}
		var j kernelArgs
		elem, blocks := j.set(k, all[sources:], all[:sources], size)
		width := uint64(elem.Size())
		if sources > 1 && elem != k.Elem || j.count*width != uint64(size) || j.head*width+j.vectors*vectorSize > uint64(size) || blocks < 1 {
			t.Fatalf("%d bytes of %v at %v: %v in %d blocks, %+v", size, k, all, elem, blocks, j)
		}
		for _, p := range all {
			at := uint64(uintptr(p))
			if j.aligned != 0 && at%width != 0 || j.vectors > 0 && (at+j.head*width)%vectorSize != 0 {
				t.Fatalf("misaligned access of %v at %v: %+v", elem, all, j)
			}
		}
	}
}

func TestRowsCoverEveryByteWithLegalAccesses(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for range 5000 {
		step := 1 << rng.IntN(5)
		m := device.Move{Dst: toPointer(uintptr(1<<40 + step*rng.IntN(32))), Src: toPointer(uintptr(1<<41 + step*rng.IntN(32))), Size: rng.IntN(100), Rows: rng.IntN(4)}
		m.DstPitch, m.SrcPitch = m.Size+step*rng.IntN(3), m.Size+step*rng.IntN(3)
		want, got := map[uint64]uint64{}, map[uint64]uint64{} // the source of each byte
		for i := range max(m.Rows, 1) * m.Size {
			want[uint64(uintptr(m.Dst))+uint64(i/m.Size*m.DstPitch+i%m.Size)] = uint64(uintptr(m.Src)) + uint64(i/m.Size*m.SrcPitch+i%m.Size)
		}
		for _, r := range appendRows(nil, m) {
			if (r.dst|r.src)%r.unit != 0 {
				t.Fatalf("%+v has the misaligned copy %+v", m, r)
			}
			for row := range r.count {
				for at := range r.length * r.unit {
					got[r.dst+row*r.dstPitch*r.unit+at] = r.src + row*r.srcPitch*r.unit + at
				}
			}
		}
		if !maps.Equal(got, want) {
			t.Fatalf("%+v is made as %+v", m, appendRows(nil, m))
		}
	}
}

// A rank has an event pending for each device message in flight.
func TestManyPendingEventsAreRetiredInOrder(t *testing.T) {
	const events = 1_000_000
	q := new(queue)
	for event := range uintptr(events) {
		q.pending.push(event)
	}
	compactions := 0
	for want := range uintptr(events) {
		q.retire(1)
		if got, _ := q.free.Get(); got != want {
			t.Fatalf("event %d was retired in place of %d", got, want)
		}
		if q.pending.first == 0 {
			compactions++
		}
	}
	if q.reached != events || q.pending.len() != 0 || compactions > 21 {
		t.Errorf("%d reached and %d pending after %d compactions", q.reached, q.pending.len(), compactions)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// realDevice returns a GPU, with a queue and size bytes on it.
func realDevice(t *testing.T, size int) (device.Device, device.Queue, device.Region) {
	driver, err := Load()
	if err == nil {
		_, err = driver.Devices()
	}
	if err != nil {
		t.Skipf("needs a GPU: %v", err)
	}
	d := must(driver.Open(0))
	q, region := must(d.NewQueue()), must(d.Alloc(size))
	t.Cleanup(func() {
		if err := errors.Join(q.Close(), d.Free(region)); err != nil {
			t.Error(err)
		}
	})
	return d, q, region
}

// Random bits include NaNs, infinities and subnormals; a few are made zeros.
func TestKernelsGiveTheHostsBits(t *testing.T) {
	d, own, region := realDevice(t, room*buffers)
	t.Run("own stream", func(t *testing.T) {
		testKernels(t, d, region, func(work func(device.Queue)) error {
			work(own)
			return own.Wait()
		})
	})
	t.Run("in a turn", func(t *testing.T) {
		s := must(d.(device.Programmable).NewStream())
		q := must(s.NewQueue())
		testKernels(t, d, region, func(work func(device.Queue)) error {
			for err := q.EnqueueTurn(); !q.TurnBegun(); {
				if err != nil {
					return err
				}
			}
			work(q)
			q.EndTurn()
			return s.Synchronize()
		})
		if err := errors.Join(q.Close(), s.Close()); err != nil {
			t.Error(err)
		}
	})
}

const room, buffers = 1 << 18, 6

func testKernels(t *testing.T, d device.Device, region device.Region, run func(work func(device.Queue)) error) {
	source := rand.NewChaCha8([32]byte{})
	rng := rand.New(source)
	want, got := make([]byte, region.Size), make([]byte, region.Size)
	for round := range 96 * 10 {
		k := device.Kernel{Op: device.Op(round % 12), Elem: device.Elem(round / 12 % 8)}
		if k.Elem > device.Int64 {
			k.Op %= device.UnsignedMin
		}
		width := k.Elem.Size()
		size, sources := rng.IntN(1<<rng.IntN(15)+1)*width, 1+rng.IntN(4)
		_, _ = source.Read(want)
		shared, step := rng.IntN(4)/3*rng.IntN(16), 1<<rng.IntN(6)
		var at [buffers]int
		var p [buffers]unsafe.Pointer
		for i := range at {
			at[i] = i*room + shared + step*rng.IntN(8)
			p[i] = unsafe.Add(region.Base, at[i])
			for e := 0; e < size; e += 7 * width {
				clear(want[at[i]+e:][:width])
				want[at[i]+e+width-1] = byte(rng.IntN(2) << 7)
			}
		}
		if err := d.Copy(region.Base, unsafe.Pointer(&want[0]), len(want)); err != nil {
			t.Fatal(err)
		}
		first := sources - rng.IntN(2) // the last source may be a destination
		// The second halves of the buffers, which no operand reaches, are for more copies than one batch or ring holds.
		var moves []device.Move
		for i := range 80 {
			from, to, rows := room/2+512+rng.IntN(64), room*3/2+512+i*1024+rng.IntN(64), 1+rng.IntN(3)
			moves = append(moves, device.Move{Dst: unsafe.Add(region.Base, to), Src: unsafe.Add(region.Base, from), Size: rng.IntN(256), Rows: rows, DstPitch: 256, SrcPitch: 272})
			for row := range rows {
				copy(want[to+256*row:][:moves[i].Size], want[from+272*row:])
			}
		}
		if err := run(func(q device.Queue) {
			q.Combine(k, p[first:], p[:sources], size)
			q.CopyAll(moves)
		}); err != nil {
			t.Fatal(err)
		}
		total := bytes.Clone(want[at[0]:][:size])
		for _, from := range at[1:sources] {
			must(k.Host()).Func(total, total, want[from:][:size])
		}
		for _, to := range at[first:] {
			copy(want[to:], total)
		}
		if err := d.Copy(unsafe.Pointer(&got[0]), region.Base, len(got)); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("%+v over %d bytes of %d sources at %v differs from the host (%v)", k, size, sources, at, err)
		}
	}
}

func TestQueueDoesNotAllocate(t *testing.T) {
	_, q, region := realDevice(t, 1024)
	p := []unsafe.Pointer{region.Base, unsafe.Add(region.Base, 512)}
	allocs := testing.AllocsPerRun(100, func() {
		q.Copy(device.Move{Dst: p[0], Src: p[1], Size: 512})
		q.Combine(device.Kernel{Elem: device.Int32}, p, p, 512)
		for event := q.Record(); !must(q.Reached(event)); {
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}
