package face

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// bsendBuffer is the buffer that the program attaches for buffered sends. Its size limits the bytes
// in flight. Its memory is not used: the copies lie on Go's heap, so fragmentation never fails a send.
type bsendBuffer struct {
	// used is the bytes in flight. A send lowers it as it ends, under the worker's lock.
	used atomic.Int64

	mu       sync.Mutex
	attached bool
	base     address
	size     int
	sends    []*core.Request
	pruneAt  int // the length of sends at which to look for finished ones
}

// prune forgets the sends that have finished. It needs a.mu.
func (a *bsendBuffer) prune() {
	worker.TestAll(a.sends)
	a.sends = slices.DeleteFunc(a.sends, (*core.Request).Finished)
	a.pruneAt = 2*len(a.sends) + 16
}

// outstanding returns the sends that may not have finished.
func (a *bsendBuffer) outstanding() []*core.Request {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.prune()
	return slices.Clone(a.sends)
}

// makeRoom reports whether size more bytes fit. While they do not, it makes progress for as
// long as that ends sends. It needs a.mu.
func (a *bsendBuffer) makeRoom(w *worker.Worker, size int) bool {
	for a.base != mpiBufferAutomatic {
		used := a.used.Load()
		if size <= a.size-int(used) {
			break
		}
		w.Do(func() { w.Progress() })
		if a.used.Load() == used {
			return false
		}
	}
	return true
}

func waitForSends(sends []*core.Request) error {
	worker.WaitAll(sends)
	return worker.Errors(sends)
}

// sendBuffered starts sending a copy of t's data.
func (l *Library) sendBuffered(c *comm, t core.Transfer) error {
	if t.Peer == mpiProcNull {
		return nil
	}
	a := &c.sendBuffer
	a.mu.Lock()
	if !a.attached && c.session != nil {
		a.mu.Unlock()
		a = &c.session.sendBuffer
		a.mu.Lock()
	}
	if !a.attached {
		a.mu.Unlock()
		a = &l.sendBuffer
		a.mu.Lock()
	}
	defer a.mu.Unlock()
	if !a.attached {
		return fail(mpiErrBuffer, "no buffer is attached")
	}
	size := t.Buffer.Size()
	if len(a.sends) >= a.pruneAt {
		a.prune()
	}
	if !a.makeRoom(l.job.Worker, size) {
		return fail(mpiErrBuffer, "%d bytes do not fit the attached buffer of %d, of which %d are in use", size, a.size, a.used.Load())
	}
	if c.core.TrySend(&t) {
		return nil
	}
	r, err := c.core.IsendCopy(&t, func() { a.used.Add(-int64(size)) })
	if err != nil {
		return err
	}
	if !r.Refused() {
		a.used.Add(int64(size))
	}
	a.sends = append(a.sends, r)
	return nil
}

//mpi:bind Bsend
func (l *Library) bsend(b datatype.Buffer, peer, tag int, c *comm, f form) error {
	t := core.Transfer{Call: f.call, Buffer: b, Peer: peer, Tag: tag}
	if err := c.core.Check(&t, false); err != nil {
		return err
	}
	if f.kind == persistent {
		kept := t // so that only this form puts one on the heap
		c.refs.Add(1)
		l.newPersistent(f, &c.object, func(*request) error { return l.sendBuffered(c, kept) }).release = c.release
		return nil
	}
	err := l.sendBuffered(c, t)
	if err == nil && f.kind == nonblocking {
		*f.request = l.requests.finished.handle
	}
	return err
}

func (a *bsendBuffer) attach(base address, size int) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.attached:
		return fail(mpiErrBuffer, "a buffer is attached already")
	case base == mpiBufferAutomatic:
		size = 0
	case size < 0:
		return fail(mpiErrArg, "the size is %d", size)
	case size > 0 && base < firstAddress:
		return fail(mpiErrBuffer, "the buffer is a null pointer")
	}
	a.attached, a.base, a.size = true, base, size
	return nil
}

func (a *bsendBuffer) detach() (address, int, error) {
	err := waitForSends(a.outstanding())
	a.mu.Lock()
	defer a.mu.Unlock()
	base, size := a.base, a.size
	a.attached, a.base, a.size = false, 0, 0
	return base, size, err
}

// flush completes when the buffered sends that were started before it have.
func (l *Library) flush(a *bsendBuffer, c *comm, f form) error {
	sends := a.outstanding()
	if f.kind == blocking {
		return waitForSends(sends)
	}
	r := l.newRequest(f, &c.object)
	if len(sends) == 0 {
		return nil
	}
	w := l.job.Worker
	w.Do(func() { c.core.Begin(f.call, nil, &r.main) })
	go func() {
		err := waitForSends(sends)
		w.Do(func() { w.Finish(&r.main, err) })
	}()
	return nil
}

//mpi:bind Buffer_attach
func (l *Library) bufferAttach(base address, size int) error { return l.sendBuffer.attach(base, size) }

//mpi:bind Buffer_detach
func (l *Library) bufferDetach() (address, int, error) { return l.sendBuffer.detach() }

//mpi:bind Buffer_flush Buffer_iflush
func (l *Library) bufferFlush(f form) error {
	if err := l.checkRunning(); err != nil {
		return err
	}
	return l.flush(&l.sendBuffer, l.self, f)
}

//mpi:bind Comm_attach_buffer
func (l *Library) commAttachBuffer(c *comm, base address, size int) error {
	return c.sendBuffer.attach(base, size)
}

//mpi:bind Comm_detach_buffer
func (l *Library) commDetachBuffer(c *comm) (address, int, error) { return c.sendBuffer.detach() }

//mpi:bind Comm_flush_buffer Comm_iflush_buffer
func (l *Library) commFlushBuffer(c *comm, f form) error { return l.flush(&c.sendBuffer, c, f) }
