package gpu

import (
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/mpi/onstream"
)

// Stream is a CUDA stream: work on one device that runs in the order in which it was enqueued,
// while the program goes on. It is safe to use from any goroutine.
type Stream struct {
	inner  *onstream.Stream
	closed atomic.Bool
}

var errDeviceNotOpen = errs.New(errs.Arg, "the device is not open")

func (d *Device) programmable() (device.Programmable, error) {
	if d == nil || d.dev == nil {
		return nil, errDeviceNotOpen
	}
	return d.dev.(device.Programmable), nil
}

// NewStream makes a stream on d that does not wait for the default stream.
func NewStream(d *Device) (*Stream, error) {
	return makeStream("NewStream", d, device.Programmable.NewStream)
}

// WrapStream returns a Stream for another library's, given as a cudaStream_t or CUstream in
// the primary context of d. The handle 0 is the default stream.
func WrapStream(d *Device, handle uintptr) (*Stream, error) {
	return makeStream("WrapStream", d, func(p device.Programmable) (device.UserStream, error) { return p.WrapStream(handle) })
}

func makeStream(call string, d *Device, open func(device.Programmable) (device.UserStream, error)) (*Stream, error) {
	p, err := d.programmable()
	if err != nil {
		return nil, fail(call, err)
	}
	s, err := open(p)
	if err != nil {
		return nil, fail(call, err)
	}
	return &Stream{inner: onstream.New(p, s)}, nil
}

func (s *Stream) usable() error {
	if s == nil || s.inner == nil || s.closed.Load() {
		return errs.New(errs.Arg, "the stream is nil or closed")
	}
	return nil
}

// do calls f unless s is unusable, and names the call in any error.
func (s *Stream) do(call string, f func() error) error {
	err := s.usable()
	if err == nil {
		err = f()
	}
	return fail(call, err)
}

// Handle returns the stream as a cudaStream_t, for other libraries.
func (s *Stream) Handle() uintptr {
	if s.usable() != nil {
		return 0
	}
	return s.inner.Handle()
}

// Synchronize waits for the work enqueued so far. It returns the error of a kernel, or the first
// of the stream's communication since the last Synchronize.
func (s *Stream) Synchronize() error {
	return s.do("Synchronize", func() error { return s.inner.Drain() })
}

// Group calls f, and enqueues the sends, receives and collectives that it makes on this stream's
// communicators so that they advance together. Their order then cannot cause a deadlock. They
// follow any other work that f enqueues. If f fails, none of them is enqueued.
//
// Groups nest. A call that another goroutine makes on the stream meanwhile joins the group.
func (s *Stream) Group(f func() error) error {
	if f == nil {
		return fail("Group", errs.New(errs.Arg, "the function is nil"))
	}
	return s.do("Group", func() error { return s.inner.Group(f) })
}

// Close releases the stream, whose work still runs to its end. Its communicators must have been
// freed. A wrapped stream stays its owner's. A second Close does nothing.
func (s *Stream) Close() error {
	if s.usable() != nil {
		return nil
	}
	if s.inner.InUse() {
		return fail("Close", errs.New(errs.Sync, "a communicator is still bound to the stream"))
	}
	if s.closed.Swap(true) {
		return nil
	}
	return fail("Close", s.inner.Close())
}

// reach returns the address of a slice, if the device can use it after the call has returned.
func reach[T any](d device.Device, s []T) (unsafe.Pointer, error) {
	p := unsafe.Pointer(unsafe.SliceData(s))
	size := len(s) * int(unsafe.Sizeof(*new(T)))
	region, onDevice := device.Locate(p)
	switch {
	case size == 0 || device.IsPinned(p, size):
		return p, nil
	case !onDevice:
		return nil, errs.New(errs.Buffer, "a slice is neither in device memory nor from AllocPinned")
	case d != nil && region.Device != d:
		return nil, errs.New(errs.Buffer, "a slice is on device %d, but the stream is on device %d", region.Device.Info().Index, d.Info().Index)
	}
	return p, region.Check(p, size)
}

// CopyOn enqueues a copy of src to dst, which have the same length and do not overlap. Each is a
// device slice or that of a Pinned.
func CopyOn[T any](s *Stream, dst, src []T) error {
	return s.do("CopyOn", func() error {
		size, err := copySize(dst, src)
		if err != nil || size == 0 {
			return err
		}
		to, err := reach(nil, dst)
		if err != nil {
			return err
		}
		from, err := reach(nil, src)
		if err != nil {
			return err
		}
		return s.inner.Copy(to, from, size)
	})
}

// Event marks a point in a stream, and takes the time at which the stream gets there.
type Event struct {
	inner  device.UserEvent
	on     device.Device
	closed atomic.Bool
}

// NewEvent makes an event for the streams of d. Until it is recorded, it counts as reached.
func NewEvent(d *Device) (*Event, error) {
	p, err := d.programmable()
	if err != nil {
		return nil, fail("NewEvent", err)
	}
	e, err := p.NewEvent()
	if err != nil {
		return nil, fail("NewEvent", err)
	}
	return &Event{inner: e, on: p}, nil
}

func (e *Event) do(call string, f func() error) error {
	if e == nil || e.inner == nil || e.closed.Load() {
		return fail(call, errs.New(errs.Arg, "the event is nil or closed"))
	}
	return fail(call, f())
}

// Record moves e to the end of the work enqueued so far.
func (s *Stream) Record(e *Event) error {
	return e.do("Record", func() error {
		if err := s.usable(); err != nil {
			return err
		}
		if e.on != device.Device(s.inner.Device) {
			return errs.New(errs.Arg, "the event is for another device than the stream's")
		}
		return s.inner.Record(e.inner)
	})
}

// Wait makes later work on s wait until e, as last recorded, has been reached. It returns at once.
func (s *Stream) Wait(e *Event) error {
	return e.do("Wait", func() error {
		if err := s.usable(); err != nil {
			return err
		}
		return s.inner.WaitEvent(e.inner)
	})
}

// Reached reports whether the work before e has ended, without waiting.
func (e *Event) Reached() (reached bool, err error) {
	err = e.do("Reached", func() (err error) {
		reached, err = e.inner.Reached()
		return err
	})
	return reached, err
}

// Synchronize waits until the work before e has ended.
func (e *Event) Synchronize() error {
	return e.do("Synchronize", func() error { return e.inner.Synchronize() })
}

// Since returns the device's time from an earlier event to e. Both have been recorded and reached.
func (e *Event) Since(earlier *Event) (elapsed time.Duration, err error) {
	if err := earlier.do("Since", func() error { return nil }); err != nil {
		return 0, err
	}
	err = e.do("Since", func() (err error) {
		elapsed, err = e.inner.Since(earlier.inner)
		return err
	})
	return elapsed, err
}

// Close releases the event. A second Close does nothing.
func (e *Event) Close() error {
	if e == nil || e.inner == nil || e.closed.Swap(true) {
		return nil
	}
	return fail("Close", e.inner.Close())
}
