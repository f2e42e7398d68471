package gpu

import (
	"sync/atomic"
	"unsafe"

	"github.com/gompi/gompi/internal/base/device"
)

// Pinned is an array in page-locked host memory, which devices copy from and to
// at the full speed of their bus. The garbage collector does not free it.
type Pinned[T any] struct {
	dev    device.Device
	memory []byte
	n      int
	freed  atomic.Bool
}

// AllocPinned returns n zeroed elements, pinned through d for all devices. T must
// not contain pointers.
func AllocPinned[T any](d *Device, n int) (*Pinned[T], error) {
	size, err := allocSize[T](d, n)
	if err != nil {
		return nil, fail("AllocPinned", err)
	}
	p := &Pinned[T]{dev: d.dev, n: n}
	if n > 0 {
		if p.memory, err = d.dev.AllocPinned(size); err != nil {
			return nil, fail("AllocPinned", err)
		}
		clear(p.memory)
		device.AddPinned(p.memory)
	}
	return p, nil
}

// Slice returns the elements as an ordinary slice. It is nil after Free, and
// earlier results must not be used then.
func (p *Pinned[T]) Slice() []T {
	if p == nil || p.freed.Load() {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(p.memory))), p.n)
}

// Free releases the memory. A second Free does nothing.
func (p *Pinned[T]) Free() error {
	if p == nil || p.freed.Swap(true) || p.n == 0 {
		return nil
	}
	device.RemovePinned(p.memory)
	return fail("Free", p.dev.FreePinned(p.memory))
}
