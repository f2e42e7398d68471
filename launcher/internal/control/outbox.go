package control

import (
	"io"
	"slices"
	"sync"
)

// Outbox writes in order and in the background, so that a peer that has
// stopped reading holds up nobody else.
type Outbox struct {
	w      io.Writer
	broken func()

	mu      sync.Mutex
	idle    sync.Cond
	queue   [][]byte
	writing bool
}

// NewOutbox returns an Outbox that calls broken whenever a write to w fails.
func NewOutbox(w io.Writer, broken func()) *Outbox {
	o := &Outbox{w: w, broken: broken}
	o.idle.L = &o.mu
	return o
}

// Send queues data, which the caller must not change afterwards.
func (o *Outbox) Send(data []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queue = append(o.queue, data)
	if !o.writing {
		o.writing = true
		go o.drain()
	}
}

// Flush waits until the queue is empty.
func (o *Outbox) Flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.writing {
		o.idle.Wait()
	}
}

func (o *Outbox) drain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) > 0 {
		batch := o.queue
		o.queue = nil
		o.mu.Unlock()
		data := batch[0]
		if len(batch) > 1 {
			data = slices.Concat(batch...)
		}
		if _, err := o.w.Write(data); err != nil {
			o.broken()
		}
		o.mu.Lock()
	}
	o.writing = false
	o.idle.Broadcast()
}
