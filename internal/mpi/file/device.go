package file

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"unsafe"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/device"
)

// deviceHint is the hint that says how the latest transfer of device memory went.
const deviceHint = "gompi_device_io"

// minDeviceRun is the average length of runs from which each is worth a call of the device's library.
const minDeviceRun = 256 << 10

// deviceAccess is a rank's way from device memory to a file.
type deviceAccess struct {
	once    sync.Once
	file    device.File // nil if the driver has refused
	refusal error

	mu     sync.Mutex
	latest string
}

// open asks the driver once. Its descriptor is another one, which bypasses the page cache.
func (a *deviceAccess) open(s *storage) (device.File, error) {
	a.once.Do(func() {
		driver, err := device.Load()
		if err == nil {
			err = s.control(func(fd int) (err error) {
				a.file, err = driver.OpenFile(fd)
				return err
			})
		}
		a.refusal = err
	})
	return a.file, a.refusal
}

func (a *deviceAccess) close() error {
	if a.file == nil {
		return nil
	}
	return a.file.Close()
}

func (a *deviceAccess) hints() []Hint {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.latest == "" {
		return nil
	}
	return []Hint{{deviceHint, a.latest}}
}

// noteDevicePath records that a transfer of device memory goes through cuFile or, for a reason,
// does not. Under --show-lanes it says so when that changes.
func (t *transfer) noteDevicePath(reason error) {
	a, job, path := &t.file.device, t.file.Comm().Job, "cufile"
	if reason != nil {
		path = "staged: " + reason.Error()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if path != a.latest && job.Settings.ShowLanes {
		fmt.Fprintf(os.Stderr, "gompi: rank %d: device memory and %s: %s\n", job.Info.Rank, t.file.storage.name, path)
	}
	a.latest = path
}

var errGathered = errors.New("the ranks gather their pieces")

// moveDevice is the body of an independent transfer of device memory.
func (t *transfer) moveDevice(s *sieve) (int, error) {
	span, whole, err := device.SpanOf(t.Buffer)
	if err != nil {
		return 0, err
	}
	var direct device.File
	switch {
	case !whole:
		err = errors.New("the buffer has gaps")
	case t.region.size/t.region.runs() < minDeviceRun:
		err = fmt.Errorf("the runs in the file are shorter than %d KiB", minDeviceRun>>10)
	default:
		direct, err = t.file.device.open(s.storage)
	}
	t.noteDevicePath(err)
	if err != nil {
		return t.moveStaged(s)
	}
	return t.moveDirect(direct, span)
}

// moveDirect has the driver move each run between the device and the file.
func (t *transfer) moveDirect(f device.File, span device.Span) (moved int, err error) {
	s, ended := t.file.storage, false
	t.region.each(0, t.region.size, func(runs datatype.Strided) {
		for i := 0; i < runs.Count && err == nil && !ended; i++ {
			var n int
			n, err = f.Transfer(device.Span{Region: span.Region, Start: unsafe.Add(span.Start, moved)}, runs.Length, runs.Disp+i*runs.Stride, t.Write)
			moved, ended = moved+n, n < runs.Length
		}
	})
	if t.Write {
		s.dirty.Store(true)
		return moved, Failure("write", s.name, err)
	}
	return moved, Failure("read", s.name, err)
}

// moveStaged goes through two host buffers. The device fills or empties one while the file has the other.
func (t *transfer) moveStaged(s *sieve) (moved int, err error) {
	var buffers [2][]byte
	part := func(offset int) []byte {
		b := &buffers[offset/maxStaged%2]
		*b = resized(*b, min(t.region.size-offset, maxStaged))
		return *b
	}
	var copying sync.WaitGroup
	var copyErr error
	if t.Write {
		copyErr = t.memory.load(part(0), 0)
	}
	for copyErr == nil && s.err == nil && moved < t.region.size && !s.ended {
		offset := moved
		s.packed, s.moved = part(offset), 0
		if next := offset + maxStaged; t.Write && next < t.region.size {
			ahead := part(next)
			copying.Go(func() { copyErr = t.memory.load(ahead, next) })
		} else if before := offset - maxStaged; !t.Write && before >= 0 {
			behind := part(before)
			copying.Go(func() { copyErr = t.memory.Store(behind, before) })
		}
		t.region.each(offset, len(s.packed), s.add)
		s.flush()
		copying.Wait()
		moved += s.moved
	}
	if err = cmp.Or(s.err, copyErr); err != nil || t.Write {
		return moved, err
	}
	return moved, t.memory.Store(s.packed[:s.moved], moved-s.moved)
}
