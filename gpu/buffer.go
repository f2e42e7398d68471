package gpu

import (
	"math"
	"reflect"
	"sync/atomic"
	"unsafe"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/base/errs"
)

// Buffer is an array in device memory. The garbage collector does not free it.
type Buffer[T any] struct {
	region device.Region
	start  unsafe.Pointer
	n      int
	owned  bool
	freed  atomic.Bool
}

// sizeOf returns the bytes of n elements, if T can live outside Go's heap.
func sizeOf[T any](n int) (int, error) {
	element, err := datatype.Describe(reflect.TypeFor[T]())
	if err != nil {
		return 0, errs.New(errs.Type, "%w", err)
	}
	if n < 0 || n > math.MaxInt/element.Size {
		return 0, errs.New(errs.Count, "%d elements of %d bytes", n, element.Size)
	}
	return n * element.Size, nil
}

// allocSize is sizeOf for an allocation on d.
func allocSize[T any](d *Device, n int) (int, error) {
	if _, err := d.programmable(); err != nil {
		return 0, err
	}
	return sizeOf[T](n)
}

// Alloc returns n zeroed elements on d. T must not contain pointers.
func Alloc[T any](d *Device, n int) (*Buffer[T], error) {
	size, err := allocSize[T](d, n)
	if err != nil {
		return nil, fail("Alloc", err)
	}
	b := &Buffer[T]{n: n, owned: true}
	if n > 0 {
		if b.region, err = device.Alloc(d.dev, size); err != nil {
			return nil, fail("Alloc", err)
		}
		b.start = b.region.Base
	}
	return b, nil
}

// Wrap returns a buffer of the n elements at a device address that another
// library has allocated. Call Free before that library frees the memory.
func Wrap[T any](address uintptr, n int) (*Buffer[T], error) {
	size, err := sizeOf[T](n)
	if err != nil {
		return nil, fail("Wrap", err)
	}
	driver, err := device.Load()
	if err != nil {
		return nil, fail("Wrap", err)
	}
	b := &Buffer[T]{n: n}
	if n == 0 {
		return b, nil
	}
	var found bool
	if b.region, found = driver.Admit(address); !found {
		return nil, fail("Wrap", errs.New(errs.Buffer, "%#x is not in device memory", address))
	}
	if broken, ok := b.region.Device.(device.Broken); ok {
		return nil, fail("Wrap", broken.Err)
	}
	b.start = unsafe.Add(b.region.Base, address-uintptr(b.region.Base))
	if err := b.region.Check(b.start, size); err != nil {
		return nil, fail("Wrap", err)
	}
	device.Add(b.region)
	return b, nil
}

// Len returns the number of elements, which is 0 for a nil Buffer.
func (b *Buffer[T]) Len() int {
	if b == nil {
		return 0
	}
	return b.n
}

// DeviceSlice returns the buffer as a slice, to pass to Copy and to the calls of
// package mpi. You may reslice it, but the CPU cannot reach its elements:
// indexing, ranging over, printing or copying it crashes the program. It is nil
// after Free, and earlier results must not be used then.
func (b *Buffer[T]) DeviceSlice() []T {
	if b == nil || b.freed.Load() {
		return nil
	}
	return unsafe.Slice((*T)(b.start), b.n)
}

// Free releases the buffer, after the ranks that have mapped it have unmapped it.
// No call may be using it. The memory of a wrapped buffer stays its owner's. A
// second Free does nothing.
func (b *Buffer[T]) Free() error {
	if b == nil || b.freed.Swap(true) || b.n == 0 {
		return nil
	}
	if !b.owned {
		device.Remove(b.region)
		return nil
	}
	return fail("Free", device.Free(b.region))
}

// Copy copies src to dst, which have the same length and do not overlap. Each
// may be a device slice or a host slice. The data is in place when it returns.
func Copy[T any](dst, src []T) error {
	size, err := copySize(dst, src)
	if err != nil || size == 0 {
		return fail("Copy", err)
	}
	to, from := unsafe.Pointer(unsafe.SliceData(dst)), unsafe.Pointer(unsafe.SliceData(src))
	region, onDevice := device.Locate(to)
	if !onDevice {
		region, onDevice = device.Locate(from)
	}
	if !onDevice {
		copy(dst, src)
		return nil
	}
	return fail("Copy", region.Device.Copy(to, from, size))
}

// copySize checks the slices of a copy, and returns its bytes.
func copySize[T any](dst, src []T) (int, error) {
	if len(dst) != len(src) {
		return 0, errs.New(errs.Count, "dst has %d elements and src has %d", len(dst), len(src))
	}
	size := uintptr(len(dst)) * reflect.TypeFor[T]().Size()
	to, from := uintptr(unsafe.Pointer(unsafe.SliceData(dst))), uintptr(unsafe.Pointer(unsafe.SliceData(src)))
	if size > 0 && to < from+size && from < to+size {
		return 0, errs.New(errs.Buffer, "dst and src overlap")
	}
	return int(size), nil
}
