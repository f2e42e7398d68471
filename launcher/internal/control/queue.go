package control

import (
	"io"
	"slices"
	"sync"
)

// WriteQueue writes in order and in the background, so that a receiver that has
// stopped reading blocks no sender.
type WriteQueue struct {
	w       io.Writer
	onError func()

	mu      sync.Mutex
	idle    sync.Cond
	queue   []queued
	writing bool
}

// queued is bytes, or else a function that writes.
type queued struct {
	data  []byte
	write func(io.Writer) error
}

// NewWriteQueue returns a WriteQueue that calls onError whenever a write to w fails.
func NewWriteQueue(w io.Writer, onError func()) *WriteQueue {
	q := &WriteQueue{w: w, onError: onError}
	q.idle.L = &q.mu
	return q
}

// Send queues data, which the caller must not change afterwards.
func (q *WriteQueue) Send(data []byte) { q.add(queued{data: data}) }

// SendBy queues a call of write.
func (q *WriteQueue) SendBy(write func(io.Writer) error) { q.add(queued{write: write}) }

func (q *WriteQueue) add(item queued) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.queue = append(q.queue, item)
	if !q.writing {
		q.writing = true
		go q.drain()
	}
}

// Flush waits until the queue is empty.
func (q *WriteQueue) Flush() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.writing {
		q.idle.Wait()
	}
}

func (q *WriteQueue) drain() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.queue) > 0 {
		batch := q.queue
		q.queue = nil
		q.mu.Unlock()
		if q.write(batch) != nil {
			q.onError()
		}
		q.mu.Lock()
	}
	q.writing = false
	q.idle.Broadcast()
}

// write joins neighbouring short items, to save system calls.
func (q *WriteQueue) write(batch []queued) error {
	const short = 64 << 10
	for len(batch) > 0 {
		item := batch[0]
		item.data, batch = slices.Clip(item.data), batch[1:] // others may share it
		for item.write == nil && len(batch) > 0 && batch[0].write == nil && len(item.data)+len(batch[0].data) <= short {
			item.data, batch = append(item.data, batch[0].data...), batch[1:]
		}
		var err error
		if item.write != nil {
			err = item.write(q.w)
		} else {
			_, err = q.w.Write(item.data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
