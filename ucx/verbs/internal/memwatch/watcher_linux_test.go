//go:build amd64 || arm64

package memwatch

import (
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

const size = 1 << 20

func rangeOf(b []byte) Range {
	start := uintptr(unsafe.Pointer(&b[0]))
	return Range{start, start + uintptr(len(b))}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func mapMemory(flags int) []byte {
	return must(unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, flags|unix.MAP_ANON))
}

// The system tests run these in a guest too, whose kernel has all that they need.
func newWatcher(t *testing.T) Watcher {
	w, err := New()
	if err != nil && os.Getenv("GOMPI_TEST_IN_GUEST") == "" {
		t.Skip(err)
	}
	return must(w, err)
}

func changed(w Watcher, r Range) (found bool) {
	for !w.Settle() { // Go's scavenger may be busy
		runtime.Gosched()
	}
	w.Changes(func(c Range) { found = found || c.Overlaps(r) })
	return found
}

func TestEveryLossOfPagesIsReported(t *testing.T) {
	w := newWatcher(t)
	for name, change := range map[string]func(b []byte) error{
		"munmap":        unix.Munmap,
		"MADV_DONTNEED": func(b []byte) error { return unix.Madvise(b[size/2:], unix.MADV_DONTNEED) },
		"MADV_FREE":     func(b []byte) error { return unix.Madvise(b, unix.MADV_FREE) },
		"mremap":        func(b []byte) error { _, err := unix.Mremap(b, 64*size, unix.MREMAP_MAYMOVE); return err },
		"MAP_FIXED": func(b []byte) error {
			_, err := unix.MmapPtr(-1, 0, unsafe.Pointer(&b[0]), size, unix.PROT_READ, unix.MAP_FIXED|unix.MAP_PRIVATE|unix.MAP_ANON)
			return err
		},
	} {
		memory := mapMemory(unix.MAP_PRIVATE)
		part := rangeOf(memory[size/2:][:size/4])
		changed(w, part)
		if !w.Watch(part) {
			t.Fatal("anonymous memory is refused")
		}
		clear(memory)
		if changed(w, part) {
			t.Errorf("%s: a change is reported too soon", name)
		}
		if err := change(memory); err != nil || !changed(w, part) {
			t.Errorf("%s is not reported, or failed: %v", name, err)
		}
	}
	if w.Watch(rangeOf(mapMemory(unix.MAP_SHARED))) {
		t.Error("shared memory is accepted")
	}
}

// Otherwise the transfer that follows a free would often find the cache shut.
func TestOneSettleIsEnoughAfterAChange(t *testing.T) {
	w, memory := newWatcher(t), mapMemory(unix.MAP_PRIVATE)
	w.Watch(rangeOf(memory))
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	debug.FreeOSMemory() // which leaves the scavenger nothing to do
	for i := range 200 {
		must(0, unix.Madvise(memory, unix.MADV_DONTNEED))
		if !w.Settle() {
			t.Fatalf("change %d has not settled", i)
		}
		reported := false
		w.Changes(func(c Range) { reported = reported || c.Overlaps(rangeOf(memory)) })
		if !reported {
			t.Fatalf("change %d is not reported", i)
		}
	}
}

func TestGoScavengerIsReported(t *testing.T) {
	w, buffer := newWatcher(t), slices.Repeat([]byte{1}, 8*size)
	r := rangeOf(buffer)
	if !w.Watch(r) {
		t.Fatal("Go's heap is refused")
	}
	runtime.KeepAlive(buffer)
	debug.FreeOSMemory()
	if !changed(w, r) {
		t.Error("the release of freed memory is not reported")
	}
}

func TestAFullRingReportsEverything(t *testing.T) {
	w, first, second := newWatcher(t), mapMemory(unix.MAP_PRIVATE), mapMemory(unix.MAP_PRIVATE)
	w.Watch(rangeOf(first))
	w.Watch(rangeOf(second))
	must(0, unix.Madvise(first, unix.MADV_DONTNEED))
	for range ringSize {
		must(0, unix.Madvise(second, unix.MADV_DONTNEED))
	}
	if !changed(w, rangeOf(first)) {
		t.Error("an overwritten event is lost")
	}
}

// One thread may get the addresses that another is still unmapping.
func TestReuseByAnotherThreadIsNeverMissed(t *testing.T) {
	w := newWatcher(t)
	var group sync.WaitGroup
	for range 100 {
		old := mapMemory(unix.MAP_PRIVATE)
		r := rangeOf(old)
		changed(w, r)
		w.Watch(r)
		group.Go(func() { must(0, unix.Munmap(old)) })
		for try := range 1000 {
			p, err := unix.MmapPtr(-1, 0, unsafe.Pointer(&old[0]), size, unix.PROT_READ, unix.MAP_FIXED_NOREPLACE|unix.MAP_PRIVATE|unix.MAP_ANON)
			if err == nil {
				if !changed(w, r) {
					t.Fatalf("the addresses were reused at try %d, and no change is reported", try)
				}
				must(0, unix.MunmapPtr(p, size))
				break
			}
		}
		group.Wait()
	}
}
