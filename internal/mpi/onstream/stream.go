// Package onstream orders communication behind the work of a program's device stream, as NCCL does.
//
// A call enqueues a turn in the stream (device.StreamQueue) and returns. When the stream gets there,
// a proxy goroutine makes the ordinary nonblocking calls, and drives the engine as the offload worker
// would. All their work on the device runs within the turn, and the stream goes on when they have
// ended, however they end. Short messages within a node need no turn: see fifo.go.
//
// The package is a layer on the core. It knows no types, and calls no driver but through package device.
package onstream

import (
	"cmp"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/mpi/core"
)

// Stream is a program's stream, with the proxy for the communication on it.
type Stream struct {
	device.UserStream
	Device device.Programmable

	// enqueuing keeps together what one call adds to the stream. The proxy never takes it, since
	// the driver may hold up a call until the stream has made room.
	enqueuing sync.Mutex
	users     int
	grouping  int // the depth of Group
	group     *batch
	marks     uint64 // the last value that the stream was told to store in progress

	// These are set while the stream has users.
	job      *core.Job
	queue    device.StreamQueue
	memory   datatype.Memory
	pinned   []byte
	progress *atomic.Uint64

	mu      sync.Mutex
	batches []*batch  // what the proxy has yet to finish; it runs while there are any
	served  uint64    // the batches that it has finished
	moved   sync.Cond // signals a change of served
	err     error     // the first failure that Drain has not returned
}

// New returns the Stream of a program's stream on a device.
func New(d device.Programmable, s device.UserStream) *Stream {
	stream := &Stream{UserStream: s, Device: d}
	stream.moved.L = &stream.mu
	return stream
}

// Acquire prepares the stream for a job's communication, until Release has been called as often.
func (s *Stream) Acquire(job *core.Job) (err error) {
	s.enqueuing.Lock()
	defer s.enqueuing.Unlock()
	if s.users > 0 {
		if s.job != job {
			return errs.New(errs.Arg, "the stream is bound to a communicator of another job")
		}
		s.users++
		return nil
	}
	if s.queue, err = s.NewQueue(); err != nil {
		return err
	}
	if s.pinned, err = s.Device.AllocPinned(device.StagingSize + 8); err != nil {
		return errors.Join(err, s.queue.Close())
	}
	job.Worker.Do(func() { s.memory, err = job.Worker.Devices().Attach(s.Device, s.queue, s.pinned) })
	if err != nil {
		return errors.Join(err, s.queue.Close(), s.Device.FreePinned(s.pinned))
	}
	s.job, s.users, s.progress = job, 1, wordAt(s.pinned, device.StagingSize)
	s.progress.Store(s.marks)
	return nil
}

// wordAt returns a word of memory that devices share with the host. The offset is a multiple of 8.
func wordAt(memory []byte, offset int) *atomic.Uint64 {
	return (*atomic.Uint64)(unsafe.Pointer(&memory[offset : offset+8][0]))
}

// Release undoes Acquire, after the stream's work has ended.
func (s *Stream) Release() error {
	s.enqueuing.Lock()
	defer s.enqueuing.Unlock()
	err := s.awaitEnqueued()
	s.users--
	if s.users > 0 {
		return err
	}
	s.job.Worker.Do(func() { s.job.Worker.Devices().Detach(s.memory) })
	return errors.Join(err, s.queue.Close(), s.Device.FreePinned(s.pinned))
}

// InUse reports whether the stream has been acquired.
func (s *Stream) InUse() bool {
	s.enqueuing.Lock()
	defer s.enqueuing.Unlock()
	return s.users > 0
}

// Drain waits for the stream's work. It returns the first failure of its communication since the last Drain.
func (s *Stream) Drain() error {
	err := s.awaitEnqueued()
	s.mu.Lock()
	defer s.mu.Unlock()
	err, s.err = cmp.Or(s.err, err), nil
	return err
}

// awaitEnqueued waits until the stream and the proxy are done with what has been enqueued so far.
// It does not wait for what other goroutines add meanwhile, which may depend on its caller.
func (s *Stream) awaitEnqueued() error {
	s.mu.Lock()
	submitted := s.served + uint64(len(s.batches))
	s.mu.Unlock()
	err := s.Synchronize()
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.served < submitted {
		s.moved.Wait()
	}
	return err
}

// Turn has the proxy call f when the stream gets to this point, and holds the stream until it
// returns. F's device buffers have been through Tag.
func (s *Stream) Turn(f func()) error {
	s.enqueuing.Lock()
	defer s.enqueuing.Unlock()
	return s.submit(&batch{turn: true, run: f})
}

// submit enqueues a batch in the stream, and gives it to the proxy. The proxy has it first, since
// the driver may hold up this call until the stream has passed the batch's first operations.
func (s *Stream) submit(b *batch) error {
	if s.Capturing() {
		return errs.New(errs.Unsupported, "the stream is being captured, and a CUDA graph cannot hold communication")
	}
	if b.hasShort() {
		s.marks++
		b.mark = s.marks
	}
	s.mu.Lock()
	s.batches = append(s.batches, b)
	if len(s.batches) == 1 {
		go s.serve()
	}
	s.mu.Unlock()
	err := b.enqueueShort(true)
	if err == nil && b.turn {
		err = s.queue.EnqueueTurn()
	}
	lostTurn := b.turn && err != nil
	if err == nil {
		err = b.enqueueShort(false)
	}
	var markErr error
	if b.mark != 0 { // after an error too, since the proxy must release the waits that are in the stream
		markErr = s.WriteValue(unsafe.Pointer(s.progress), b.mark)
	}
	if err = cmp.Or(err, markErr); err != nil {
		_ = b.fail(err)
		b.lostTurn.Store(lostTurn)
		b.lostMark.Store(markErr != nil)
	}
	return err
}

// serve is the proxy. It ends when it has nothing to wait for.
func (s *Stream) serve() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.batches) > 0 {
		b := s.batches[0]
		s.mu.Unlock()
		err := s.finish(b)
		s.mu.Lock()
		s.batches[0], s.batches, s.err = nil, s.batches[1:], cmp.Or(s.err, err)
		s.served++
		s.moved.Broadcast()
	}
}

// finish does the host's part of a batch, and returns when the stream has passed it.
func (s *Stream) finish(b *batch) (err error) {
	if b.turn {
		if err := s.await(b, func() bool { return s.queue.TurnBegun() || b.lostTurn.Load() }); err != nil {
			return b.fail(err)
		}
	}
	if !b.lostTurn.Load() { // or else a turn that has begun is a later batch's
		if b.run != nil {
			b.run()
		} else {
			err = b.communicate(s.job.Worker)
		}
		if b.turn {
			s.job.Worker.Do(s.queue.EndTurn) // the worker may still poll the queue, for the copy of a send that has failed
		}
	}
	if stuck := s.await(b, func() bool { return s.progress.Load() >= b.mark || b.lostMark.Load() }); stuck != nil {
		return b.fail(stuck)
	}
	return cmp.Or(err, b.failure())
}

// await waits for the stream to get somewhere, and meanwhile releases it from the waits of
// communicators that have failed. It gives up only if the stream itself has.
func (s *Stream) await(b *batch, arrived func() bool) error {
	var pace Pace
	for !arrived() {
		if !pace.Pause() {
			continue
		}
		b.releaseFailed()
		if err := s.queue.Err(); err != nil {
			return err
		}
	}
	return nil
}

// Pace paces a goroutine that polls words which a device writes, since nothing wakes it when
// they change. It yields at first, and sleeps once the wait has been long.
type Pace struct{ began, checked time.Time }

const (
	yieldFor = 2 * time.Millisecond
	sleepFor = 20 * time.Microsecond
	// checkPeriod is how often the poller should look for failures.
	checkPeriod = time.Millisecond
)

// Pause is called between polls. It reports whether it is time to look for failures.
func (p *Pace) Pause() (check bool) {
	now := time.Now()
	if p.began.IsZero() {
		p.began = now
	}
	if p.checked.IsZero() {
		p.checked = now
	}
	if now.Sub(p.began) < yieldFor {
		runtime.Gosched()
	} else {
		// Go's own timers may take a whole millisecond. An interrupted sleep is only shorter.
		_, _ = unix.Select(0, nil, nil, nil, new(unix.NsecToTimeval(int64(sleepFor))))
	}
	if now.Sub(p.checked) < checkPeriod {
		return false
	}
	p.checked = now
	return true
}

// Reset follows a poll that has found work.
func (p *Pace) Reset() { p.began = time.Time{} }
