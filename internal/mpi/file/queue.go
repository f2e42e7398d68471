package file

import "sync"

// A queue runs work one piece at a time, in the order in which it was given. So ranks run their
// collective calls in the same order, and many pending calls do not take as many threads.
type queue struct {
	mu   sync.Mutex
	last chan struct{} // closed when the latest work has ended; nil before any
}

// enter returns what to wait for, which may be nil, and what to close afterwards.
func (q *queue) enter() (before <-chan struct{}, mine chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	before, q.last = q.last, make(chan struct{})
	return before, q.last
}

func (q *queue) take(before <-chan struct{}, mine chan struct{}, work func()) {
	defer close(mine)
	if before != nil {
		<-before
	}
	work()
}

// run does work on the caller's goroutine.
func (q *queue) run(work func()) {
	before, mine := q.enter()
	q.take(before, mine, work)
}

// start does work on a new goroutine. The deadlock detector knows that by the methods on its stack.
func (q *queue) start(work func()) {
	before, mine := q.enter()
	go q.take(before, mine, work)
}

// drain returns once all earlier work has ended.
func (q *queue) drain() { q.run(func() {}) }
