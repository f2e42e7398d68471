package face

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"sync/atomic"

	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/mpi/onstream"
)

// stream is an MPIX_Stream. One that stands for no CUDA stream only tells MPICH which calls are
// made one at a time, and changes nothing here.
type stream struct {
	handle handle
	device *onstream.Stream
	comms  atomic.Int32 // the communicators made with it that have not been freed
	// failure is the first error of an enqueued call that the program has not been given.
	failure atomic.Pointer[error]
}

// stream returns nil for MPIX_STREAM_NULL.
func (l *Library) stream(h int) (*stream, error) {
	if err := l.checkRunning(); err != nil || h == mpiStreamNull {
		return nil, err
	}
	if s := l.streams.get(handle(h)); s != nil {
		return s, nil
	}
	return nil, fail(mpiErrArg, "the stream is %s", describe(handle(h)))
}

func (s *stream) takeFailure() error {
	if failure := s.failure.Swap(nil); failure != nil {
		return *failure
	}
	return nil
}

//mpi:bind Info_set_hex
func (l *Library) infoSetHex(i *info, key string, value address, size int) error {
	if size < 0 || size > mpiMaxInfoVal/2 || value == 0 && size > 0 {
		return fail(mpiErrInfoValue, "the value is null or has %d bytes; the limit is %d", size, mpiMaxInfoVal/2)
	}
	return l.infoSet(i, key, hex.EncodeToString(value.bytes(size)))
}

//mpi:bind Stream_create
func (l *Library) streamCreate(h hints) (int, error) {
	if err := l.checkRunning(); err != nil {
		return 0, err
	}
	s := new(stream)
	if kind, given := h.lookUp("type"); given {
		text, _ := h.lookUp("value")
		value, err := hex.DecodeString(text)
		if kind != "cudaStream_t" || err != nil || len(value) != 8 {
			return 0, fail(mpiErrInfoValue, `the "type" must be "cudaStream_t", and the "value" one that MPIX_Info_set_hex has set; they are %q and %q`, kind, text)
		}
		if s.device, err = l.adoptStream(uintptr(binary.NativeEndian.Uint64(value))); err != nil {
			return 0, err
		}
	}
	s.handle = l.streams.add(s)
	return int(s.handle), nil
}

func (l *Library) adoptStream(handle uintptr) (*onstream.Stream, error) {
	driver, err := device.Load()
	if err != nil {
		return nil, err
	}
	d, err := driver.DeviceOfStream(handle)
	if err != nil {
		return nil, err
	}
	wrapped, err := d.WrapStream(handle)
	if err != nil {
		return nil, err
	}
	s := onstream.New(d, wrapped)
	return s, s.Acquire(l.job)
}

//mpi:bind Stream_free
func (l *Library) streamFree(h intRef) error {
	s, err := l.stream(h.load())
	switch {
	case err != nil:
		return err
	case s == nil:
		return fail(mpiErrArg, "the stream is MPIX_STREAM_NULL")
	case s.comms.Load() > 0:
		return fail(mpiErrOther, "a communicator that was made with the stream has not been freed")
	case s.device != nil:
		err = s.device.Release()
	}
	l.streams.remove(s.handle)
	h.store(mpiStreamNull)
	return errors.Join(s.takeFailure(), err)
}

// The offload worker and the streams' proxies make all the progress that these ask for.
//
//mpi:bind Stream_progress Start_progress_thread Stop_progress_thread
func (l *Library) streamProgress(h int) error {
	s, err := l.stream(h)
	if s == nil {
		return err
	}
	return s.takeFailure()
}

//mpi:bind Stream_comm_create
func (l *Library) streamCommCreate(parent *comm, h int) (handle, error) {
	s, err := l.stream(h)
	if err == nil {
		err = parent.core.CheckIntra()
	}
	if err != nil {
		return 0, err
	}
	made, err := l.childOf(parent, nil)(parent.core.Dup())
	if err == nil && s != nil {
		s.comms.Add(1)
		l.comms.get(made).stream = s
	}
	return made, err
}

//mpi:bind Comm_get_stream
func (l *Library) commGetStream(c *comm, index int) (int, error) {
	if c.stream == nil || index != 0 {
		return mpiStreamNull, nil
	}
	return int(c.stream.handle), nil
}
