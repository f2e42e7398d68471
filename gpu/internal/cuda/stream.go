package cuda

import (
	"math"
	"runtime"
	"slices"
	"time"
	"unsafe"

	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/base/errs"
)

// stream is a CUstream of the program.
type stream struct {
	gpu     *gpu
	handle  uintptr
	wrapped bool
}

func (g *gpu) NewStream() (device.UserStream, error) {
	handle, err := g.create(cuStreamCreate, nonBlocking)
	if err != nil {
		return nil, err
	}
	return &stream{gpu: g, handle: handle}, nil
}

// create makes a call whose first argument receives a handle.
func (g *gpu) create(fn function, flags uintptr) (handle uintptr, err error) {
	err = g.inContext(func(f *frame) error {
		err := f.call(fn, address(&f.word[0]), flags)
		handle = f.word[0]
		return err
	})
	return handle, err
}

// DeviceOfStream implements device.Driver. A default stream is on the calling thread's device.
func (d *Driver) DeviceOfStream(handle uintptr) (device.Programmable, error) {
	devices, err := d.devices()
	if err != nil {
		return nil, err
	}
	f := d.api.frame()
	defer f.release()
	if err := f.call(cuStreamGetCtx, handle, address(&f.word[0])); err != nil {
		return nil, err
	}
	owner := gpu{driver: d, context: f.word[0]}
	if err := owner.call(cuCtxGetDevice, address(&f.word[1])); err != nil {
		return nil, err
	}
	opened, err := d.Open(slices.IndexFunc(devices, func(c *deviceEntry) bool { return c.handle == f.word[1] }))
	if err != nil {
		return nil, err
	}
	return opened.(*gpu), nil
}

// perThreadStream is CU_STREAM_PER_THREAD.
const perThreadStream = 2

func (g *gpu) WrapStream(handle uintptr) (device.UserStream, error) {
	if handle == perThreadStream {
		return nil, errs.New(errs.Arg, "the per-thread default stream cannot be used, since the library's calls change threads")
	}
	err := g.inContext(func(f *frame) error {
		err := f.call(cuStreamGetCtx, handle, address(&f.word[0]))
		if err == nil && f.word[0] != g.context {
			return errs.New(errs.Arg, "the stream %#x is not in the primary context of device %d", handle, g.info.Index)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return &stream{gpu: g, handle: handle, wrapped: true}, nil
}

func (s *stream) Handle() uintptr { return s.handle }

func (s *stream) Copy(dst, src unsafe.Pointer, size int) error {
	return s.gpu.call(cuMemcpyAsync, uintptr(dst), uintptr(src), uintptr(size), s.handle)
}

func (s *stream) Launch(f device.Function, g device.Grid, args [][]byte) error {
	k := f.(*kernel)
	if err := k.allowShared(g.SharedBytes); err != nil {
		return err
	}
	var pin runtime.Pinner
	defer pin.Unpin()
	params := make([]*byte, len(args)+1)
	pin.Pin(&params[0])
	for i, arg := range args {
		params[i] = &arg[0]
		pin.Pin(params[i])
	}
	return s.gpu.call(cuLaunchKernel, k.handle, uintptr(g.Blocks[0]), uintptr(g.Blocks[1]), uintptr(g.Blocks[2]),
		uintptr(g.Threads[0]), uintptr(g.Threads[1]), uintptr(g.Threads[2]), uintptr(g.SharedBytes), s.handle, address(&params[0]), 0)
}

func (s *stream) WriteValue(word unsafe.Pointer, value uint64) error {
	return s.gpu.call(cuStreamWriteValue64, s.handle, uintptr(word), uintptr(value), 0)
}

func (s *stream) WaitValue(word unsafe.Pointer, value uint64) error {
	const atLeast = 0
	return s.gpu.call(cuStreamWaitValue64, s.handle, uintptr(word), uintptr(value), atLeast)
}

func (s *stream) Record(e device.UserEvent) error {
	return s.gpu.call(cuEventRecord, e.(*event).handle, s.handle)
}

func (s *stream) WaitEvent(e device.UserEvent) error {
	return s.gpu.call(cuStreamWaitEvent, s.handle, e.(*event).handle, 0)
}

// Capturing leaves errors to the calls that follow.
func (s *stream) Capturing() (capturing bool) {
	_ = s.gpu.inContext(func(f *frame) error {
		capturing = f.try(cuStreamIsCapturing, s.handle, address(&f.keys[0])) == success && f.keys[0] != 0
		return nil
	})
	return capturing
}

// query asks whether a stream or an event is done.
func (g *gpu) query(fn function, handle uintptr) (done bool, err error) {
	err = g.inContext(func(f *frame) error {
		r := f.try(fn, handle)
		if done = r == success; r == notReady {
			return nil
		}
		return f.check(fn, r)
	})
	return done, err
}

func (s *stream) Synchronize() error { return s.gpu.call(cuStreamSynchronize, s.handle) }

func (s *stream) Close() error {
	if s.wrapped {
		return nil
	}
	return s.gpu.call(cuStreamDestroy, s.handle)
}

// event is a CUevent of the program, which takes the time.
type event struct {
	gpu    *gpu
	handle uintptr
}

func (g *gpu) NewEvent() (device.UserEvent, error) {
	handle, err := g.create(cuEventCreate, 0)
	if err != nil {
		return nil, err
	}
	return &event{g, handle}, nil
}

func (e *event) Reached() (bool, error) { return e.gpu.query(cuEventQuery, e.handle) }
func (e *event) Synchronize() error     { return e.gpu.call(cuEventSynchronize, e.handle) }
func (e *event) Close() error           { return e.gpu.call(cuEventDestroy, e.handle) }

func (e *event) Since(earlier device.UserEvent) (elapsed time.Duration, err error) {
	err = e.gpu.inContext(func(f *frame) error {
		err := f.call(cuEventElapsedTime, address(&f.keys[0]), earlier.(*event).handle, e.handle)
		elapsed = time.Duration(float64(math.Float32frombits(f.keys[0])) * float64(time.Millisecond))
		return err
	})
	return elapsed, err
}
