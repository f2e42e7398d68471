package simulated

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/gompi/gompi/internal/base/device"
)

// A stream runs its work in order, on a goroutine that lasts while it has any.
type stream struct {
	gpu *gpu

	mu   sync.Mutex
	tail chan struct{} // closed when all work so far has ended
	err  error
}

func (g *gpu) NewStream() (device.UserStream, error) {
	s := &stream{gpu: g, tail: make(chan struct{})}
	close(s.tail)
	d := g.lock()
	defer d.mu.Unlock()
	d.streams = append(d.streams, s)
	return s, nil
}

// DeviceOfStream implements device.Driver.
func (d *Driver) DeviceOfStream(handle uintptr) (device.Programmable, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if handle-1 >= uintptr(len(d.streams)) {
		return nil, fmt.Errorf("simulated: there is no stream %#x", handle)
	}
	return d.streams[handle-1].gpu, nil
}

func (g *gpu) WrapStream(handle uintptr) (device.UserStream, error) {
	d := g.lock()
	defer d.mu.Unlock()
	if i := int(handle) - 1; i >= 0 && i < len(d.streams) && d.streams[i].gpu == g {
		return d.streams[i], nil
	}
	return nil, fmt.Errorf("simulated: device %d has no stream %#x", g.info.Index, handle)
}

func (s *stream) Handle() uintptr {
	d := s.gpu.lock()
	defer d.mu.Unlock()
	return uintptr(slices.Index(d.streams, s) + 1)
}

// enqueue adds work, and returns a channel that is closed at its end. After an error, work is skipped.
func (s *stream) enqueue(work func() error) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	before, done := s.tail, make(chan struct{})
	s.tail = done
	go func() {
		defer close(done)
		<-before
		if s.Err() != nil {
			return
		}
		err := work()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.err = err
	}()
	return done
}

// await holds the stream until a condition is met.
func (s *stream) await(met func() bool) {
	s.gpu.waiting.Add(1)
	defer s.gpu.waiting.Add(-1)
	for !met() {
		time.Sleep(20 * time.Microsecond)
	}
}

func (g *gpu) awaitBlockedThread() {
	for g.driver.config.BlockedThread && g.waiting.Load() > 0 {
		time.Sleep(20 * time.Microsecond)
	}
}

func (s *stream) Copy(dst, src unsafe.Pointer, size int) error {
	if refuse := s.gpu.driver.config.RefuseCopy; refuse != nil && refuse(size) {
		return errors.New("simulated: the copy is refused")
	}
	s.enqueue(func() error {
		q := queue{gpu: s.gpu}
		q.Copy(device.Move{Dst: dst, Src: src, Size: size})
		return q.Wait()
	})
	return nil
}

func (s *stream) word(p unsafe.Pointer) (*atomic.Uint64, error) {
	memory, err := Memory{s.gpu}.At(uintptr(p), 8)
	return (*atomic.Uint64)(unsafe.Pointer(&memory[0])), err
}

func (s *stream) WriteValue(p unsafe.Pointer, value uint64) error {
	word, err := s.word(p)
	s.enqueue(func() error {
		word.Store(value)
		return nil
	})
	return err
}

func (s *stream) WaitValue(p unsafe.Pointer, value uint64) error {
	word, err := s.word(p)
	if err == nil {
		s.enqueue(func() error {
			s.await(func() bool { return word.Load() >= value })
			return nil
		})
	}
	return err
}

func (s *stream) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

func (s *stream) Synchronize() error {
	reached := s.enqueue(func() error { return nil })
	if f := s.gpu.driver.config.OnSynchronize; f != nil {
		f()
	}
	<-reached
	return s.Err()
}

func (s *stream) Capturing() bool { return s.gpu.driver.config.Capturing }

func (s *stream) Close() error { return nil }

// streamQueue is a queue that may only be used in a turn.
type streamQueue struct {
	queue
	stream       *stream
	enqueued     atomic.Int64
	begun, ended atomic.Int64
}

func (s *stream) NewQueue() (device.StreamQueue, error) {
	return &streamQueue{queue: queue{gpu: s.gpu, inStream: true}, stream: s}, nil
}

func (q *streamQueue) EnqueueTurn() error {
	turn := q.enqueued.Add(1)
	q.stream.enqueue(func() error {
		q.begun.Store(turn)
		q.stream.await(func() bool { return q.ended.Load() >= turn })
		return nil
	})
	return nil
}

func (q *streamQueue) Err() error { return q.stream.Err() }

func (q *streamQueue) TurnBegun() bool { return q.begun.Load() > q.ended.Load() }

func (q *streamQueue) Record() device.Event {
	if len(q.jobs) > 0 && !q.TurnBegun() {
		q.err = errors.New("simulated: a stream's queue was given work outside a turn")
	}
	return q.queue.Record()
}

func (q *streamQueue) EndTurn() {
	q.run(q.Record())
	q.ended.Add(1)
}

// event takes the time at which a stream reaches it.
type event struct {
	mu      sync.Mutex
	reached <-chan struct{} // nil until it is recorded
	at      time.Time
}

func (g *gpu) NewEvent() (device.UserEvent, error) { return new(event), nil }

func (s *stream) Record(recorded device.UserEvent) error {
	e := recorded.(*event)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.reached = s.enqueue(func() error {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.at = time.Now()
		return nil
	})
	return nil
}

func (s *stream) WaitEvent(e device.UserEvent) error {
	if reached, _ := e.(*event).state(); reached != nil {
		s.enqueue(func() error {
			<-reached
			return nil
		})
	}
	return nil
}

func (e *event) state() (<-chan struct{}, time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.reached, e.at
}

func (e *event) Reached() (bool, error) {
	reached, _ := e.state()
	select {
	case <-reached:
		return true, nil
	default:
		return reached == nil, nil
	}
}

func (e *event) Synchronize() error {
	if reached, _ := e.state(); reached != nil {
		<-reached
	}
	return nil
}

func (e *event) Since(earlier device.UserEvent) (time.Duration, error) {
	_, end := e.state()
	_, start := earlier.(*event).state()
	if start.IsZero() || end.IsZero() {
		return 0, errors.New("simulated: the event has not been reached")
	}
	return end.Sub(start), nil
}

func (e *event) Close() error { return nil }
