package cuda

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/gompi/gompi/internal/base/device"
)

// gpu is an open device. It works in the primary context, which the CUDA
// runtime and the libraries built on it use too, and keeps it for good.
type gpu struct {
	driver  *Driver
	info    device.Info
	context uintptr
	stream  uintptr // for the calls that wait
	kernels [len(kernelNames)]uintptr

	bounces device.BouncePool
	// syncsAll is set once the whole context has synchronous memory operations.
	syncsAll atomic.Bool
	// turnKernel loads run_turn when it is first needed.
	turnKernel func() (uintptr, error)

	mu     sync.Mutex
	opened map[unsafe.Pointer]int // how often each mapping of another process's memory is open
}

func (d *Driver) open(c *deviceEntry) (*gpu, error) {
	g := &gpu{driver: d, info: c.info, opened: map[unsafe.Pointer]int{}}
	g.turnKernel = sync.OnceValues(g.loadTurnKernel)
	f := d.api.frame()
	defer f.release()
	if err := f.call(cuDevicePrimaryCtxRetain, address(&f.word[0]), c.handle); err != nil {
		return nil, err
	}
	g.context = f.word[0]
	return g, g.inContext(func(f *frame) error {
		if err := f.call(cuStreamCreate, address(&f.word[0]), nonBlocking); err != nil {
			return err
		}
		g.stream = f.word[0]
		if err := f.callWithText(cuModuleLoadData, ptx, address(&f.word[0])); err != nil {
			return err
		}
		for i, name := range kernelNames {
			if err := f.callWithText(cuModuleGetFunction, name, address(&f.word[1]), f.word[0]); err != nil {
				return err
			}
			g.kernels[i] = f.word[1]
		}
		return nil
	})
}

// inContext runs do in the device's context.
func (g *gpu) inContext(do func(f *frame) error) error {
	f := g.driver.api.frame()
	defer f.release()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := f.call(cuCtxPushCurrent, g.context); err != nil {
		return err
	}
	defer f.try(cuCtxPopCurrent, address(&f.popped))
	return do(f)
}

func (g *gpu) call(fn function, args ...uintptr) error {
	return g.inContext(func(f *frame) error { return f.call(fn, args...) })
}

func (g *gpu) Info() device.Info { return g.info }

func (g *gpu) Link(to device.UUID) device.Link { return g.driver.access(g.info.Index, to) }

// enableSyncMemops prepares an allocation that the program made itself. A plain
// cudaMemcpy or cudaMemset may return before its data has landed, which programs
// written for CUDA-aware MPI do not expect. With CU_POINTER_ATTRIBUTE_SYNC_MEMOPS
// later calls finish first, and earlier ones are waited for on the default stream.
//
// The driver refuses that attribute for memory from cuMemCreate. From CUDA 12.1 on, the context can
// have it instead. With an older driver, every call on such memory waits for the default stream.
func (g *gpu) enableSyncMemops(p uintptr) {
	if g.syncsAll.Load() {
		return
	}
	const contextSyncMemops = 0x80
	// A failure here is the context's, and the first transfer reports it.
	_ = g.inContext(func(f *frame) error {
		f.word[0] = 1
		all := f.try(cuPointerSetAttribute, address(&f.word[0]), attrSyncMemops, p) != success &&
			f.try(cuCtxGetFlags, address(&f.word[1])) == success && f.try(cuCtxSetFlags, f.word[1]|contextSyncMemops) == success
		err := f.call(cuStreamSynchronize, 0)
		if all {
			g.syncsAll.Store(true)
		}
		return err
	})
}

func (g *gpu) Bounces() *device.BouncePool { return &g.bounces }

func (g *gpu) Alloc(size int) (device.Region, error) {
	region, err := g.Reserve(size)
	if err != nil {
		return region, err
	}
	err = g.inContext(func(f *frame) error {
		f.word[0] = 1
		f.try(cuPointerSetAttribute, address(&f.word[0]), attrSyncMemops, uintptr(region.Base))
		return f.call(cuMemsetD8Async, uintptr(region.Base), 0, uintptr(size), g.stream)
	})
	if err == nil {
		err = g.call(cuStreamSynchronize, g.stream)
	}
	if err != nil {
		_ = g.Free(region) // the first error says more
	}
	return region, err
}

func (g *gpu) Reserve(size int) (device.Region, error) {
	region := device.Region{Size: size, Device: g}
	err := g.inContext(func(f *frame) error {
		r := f.try(cuMemAlloc, address(&f.pointer), uintptr(size))
		if r == outOfMemory && f.try(cuMemGetInfo, address(&f.word[0]), address(&f.word[1])) == success {
			return device.OutOfMemory(g.info, size, int(f.word[0]))
		}
		if r != success {
			return f.check(cuMemAlloc, r)
		}
		region.Base = f.pointer
		f.keys[0], f.refs[0] = attrBufferID, address(&f.word[0])
		err := f.call(cuPointerGetAttributes, 1, address(&f.keys), address(&f.refs), uintptr(region.Base))
		region.ID = uint64(f.word[0])
		return err
	})
	if err != nil && region.Base != nil {
		_ = g.Free(region) // the first error says more
	}
	return region, err
}

func (g *gpu) Copy(dst, src unsafe.Pointer, size int) error {
	var pin runtime.Pinner
	defer pin.Unpin()
	pin.Pin(dst)
	pin.Pin(src)
	if err := g.call(cuMemcpyAsync, uintptr(dst), uintptr(src), uintptr(size), g.stream); err != nil {
		return err
	}
	return g.call(cuStreamSynchronize, g.stream)
}

func (g *gpu) Free(r device.Region) error { return g.call(cuMemFree, uintptr(r.Base)) }

func (g *gpu) AllocPinned(size int) (memory []byte, err error) {
	const portable = 1 // pinned for every device
	err = g.inContext(func(f *frame) error {
		if err := f.call(cuMemHostAlloc, address(&f.pointer), uintptr(size), portable); err != nil {
			return fmt.Errorf("cannot pin %d bytes of host memory: %w", size, err)
		}
		memory = unsafe.Slice((*byte)(f.pointer), size)
		return nil
	})
	return memory, err
}

func (g *gpu) FreePinned(memory []byte) error { return g.call(cuMemFreeHost, address(&memory[0])) }

// Pin counts its calls for the process, whose ranks may share memory.
func (g *gpu) Pin(memory []byte) (start unsafe.Pointer, err error) {
	const portable, mapped = 1, 2
	d := g.driver
	d.mu.Lock()
	defer d.mu.Unlock()
	err = g.inContext(func(f *frame) error {
		if d.pinned[&memory[0]] == 0 {
			if err := f.call(cuMemHostRegister, address(&memory[0]), uintptr(len(memory)), portable|mapped); err != nil {
				return fmt.Errorf("cannot pin %d bytes of host memory: %w", len(memory), err)
			}
		}
		d.pinned[&memory[0]]++
		err := f.call(cuMemHostGetDevicePointer, address(&f.pointer), address(&memory[0]), 0)
		start = f.pointer
		return err
	})
	return start, err
}

func (g *gpu) Unpin(memory []byte) error {
	d := g.driver
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pinned[&memory[0]]--
	if d.pinned[&memory[0]] > 0 {
		return nil
	}
	delete(d.pinned, &memory[0])
	return g.call(cuMemHostUnregister, address(&memory[0]))
}
