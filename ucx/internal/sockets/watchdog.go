package sockets

import (
	"sync"
	"time"
)

// watchPeriod is how often connections are checked for silence.
const watchPeriod = 500 * time.Millisecond

// watchdog reports the connections on which the peer's host has fallen silent. TCP
// itself would retry ever more rarely for a quarter of an hour. Keep-alive probes cover
// only idle connections, and TCP_USER_TIMEOUT would also end those to a rank that is
// stopped in a debugger.
type watchdog struct {
	mu      sync.Mutex
	watched map[int]*watch // by descriptor
	timer   *time.Timer
}

type watch struct {
	report func(silent bool)
	silent bool
}

// watch has report called, on another goroutine, when a silence begins or ends.
func (w *watchdog) watch(fd int, report func(silent bool)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watched == nil {
		w.watched = map[int]*watch{}
		w.timer = time.AfterFunc(watchPeriod, w.check)
	}
	w.watched[fd] = &watch{report: report}
}

// unwatch must precede closing fd. No report follows it.
func (w *watchdog) unwatch(fd int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.watched, fd)
}

func (w *watchdog) check() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for fd, each := range w.watched {
		if silent := unanswered(fd); silent != each.silent {
			each.silent = silent
			each.report(silent)
		}
	}
	if w.watched != nil {
		w.timer.Reset(watchPeriod)
	}
}

func (w *watchdog) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watched != nil {
		w.timer.Stop()
		w.watched = nil
	}
}
