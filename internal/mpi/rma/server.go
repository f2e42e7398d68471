package rma

import (
	"errors"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
)

// server serves the requests of origins that reach this rank by messages. It has
// one receive, so it takes them one at a time and in order. Its methods need the
// worker's lock.
type server struct {
	w           *Window
	requestRecv message
	payloadRecv message
	allocate    func(size int) datatype.Buffer
	request     []byte
	scratch     *scratch
	origin      int // of the request being served

	// active says that a receive is posted, or a request is being served.
	active  bool
	posting bool // listen is on the stack
	stopped bool
	locks   lockTask
	inbox   inboxTask
}

func (s *server) start(w *Window) {
	s.w, s.locks.w, s.inbox.w, s.scratch = w, w, w, new(scratch)
	s.requestRecv.init(s.received)
	s.payloadRecv.init(s.receivedPayload)
	s.allocate = func(size int) datatype.Buffer {
		s.request = resized(s.request, size)
		return datatype.Of(s.request)
	}
	s.listen()
}

func (s *server) stop() {
	s.stopped = true
	if s.active {
		s.w.cancelLocked(&s.requestRecv)
		s.w.cancelLocked(&s.payloadRecv)
	}
}

// listen ends the present request, and posts the receive until it finds no message
// waiting. It loops where recursion would be as deep as the backlog.
func (s *server) listen() {
	s.active = false
	if s.posting {
		return
	}
	s.posting = true
	for !s.active && !s.stopped {
		s.active = true
		s.w.recvAnyLocked(&s.requestRecv, requestTag, s.allocate)
	}
	s.posting = false
}

func (s *server) received(origin, size int, err error) {
	// An error with no sender means that the window is revoked or the worker halted.
	if err != nil && !s.requestRecv.matched() {
		s.stopped = true
	}
	s.origin = origin
	if s.stopped || err != nil || size == 0 || s.serve() {
		s.listen()
	}
}

func (s *server) receivedPayload(_, _ int, err error) {
	if err != nil {
		s.deferError(statusFailed)
		s.w.targets[s.origin].torn = s.w.targets[s.origin].torn || errors.Is(err, errs.ProcFailed)
	}
	s.listen()
}

// deferError keeps the status of a request that has no reply, for the origin's next flush.
func (s *server) deferError(result status) {
	if t := &s.w.targets[s.origin]; t.deferred == statusOK {
		t.deferred = result
	}
}

// serve starts on s.request, and reports whether it is done. If not, listen is
// called when it is.
func (s *server) serve() (done bool) {
	w, kind := s.w, requestKind(s.request[0])
	if _, err := w.applyOwnQueue(); err != nil {
		w.revokeLocked(err)
	}
	if carrier := kind == requestUnlock || kind == requestFlush || kind == requestSignal; carrier && len(s.request) > controlSize {
		result, err := s.apply(s.request[controlSize:])
		s.revokeIfLockLost(err)
		s.deferError(result)
	}
	switch kind {
	case requestAccess:
		return s.serveAccess()
	case requestLongPut, requestLongGet:
		return s.serveLong(readLongHeader(s.request))
	case requestLock:
		s.locks.add(s.origin, readLockHeader(s.request).exclusive)
	case requestUnlock:
		// The request does not wait for the puts before it, so it can outlive one that a failure has cut short.
		if !w.targets[s.origin].torn {
			w.release(w.self().state, readLockHeader(s.request).exclusive)
		}
		s.acknowledge()
	case requestFlush:
		s.acknowledge()
	case requestSignal:
		w.targets[s.origin].in[readSignalHeader(s.request).signal].Add(1)
	case requestEndAtomics:
		w.endRemoteAtomicsLocked()
		w.sendStatusLocked(s.origin, replyTag, statusOK)
	case requestDoorbell:
		s.inbox.start()
	}
	return true
}

// apply carries out an access request on host memory.
func (s *server) apply(request []byte) (status, error) {
	w := s.w
	if w.remote.own.Atomics != 0 && readAccessHeader(request).kind >= Accumulate {
		w.endRemoteAtomicsLocked()
	}
	return w.apply(s.scratch, w.self(), request)
}

func (s *server) acknowledge() {
	t := &s.w.targets[s.origin]
	s.w.barriers.Add(1)
	s.w.sendStatusLocked(s.origin, replyTag, t.deferred)
	t.deferred = statusOK
}

func (s *server) serveAccess() (done bool) {
	w := s.w
	if w.self().device {
		s.serveDeviceAccess()
		return false
	}
	s.finishAccess(s.apply(s.request))
	return true
}

func (s *server) serveDeviceAccess() {
	var result status
	var err error
	s.w.offLock(func() { result, err = s.w.apply(s.scratch, s.w.self(), s.request) }, func() {
		s.finishAccess(result, err)
		s.listen()
	})
}

// revokeIfLockLost follows apply. A status could not say why the wait for the accumulate lock ended.
func (s *server) revokeIfLockLost(err error) {
	if errors.Is(err, errs.ProcFailed) || err != nil && errors.Is(err, s.w.contextError()) {
		s.w.revokeLocked(err)
	}
}

func (s *server) finishAccess(result status, err error) {
	s.revokeIfLockLost(err)
	if !readAccessHeader(s.request).kind.fetches() {
		s.deferError(result)
		return
	}
	x := s.w.newOperationLocked(s.origin, nil)
	if result == statusOK {
		x.response, s.scratch.response = s.scratch.response, x.response
	}
	x.sendData(replyTag, datatype.Of(x.response))
	x.release(nil)
}

func (s *server) serveLong(h longHeader) (done bool) {
	w := s.w
	memory := w.self().buffer(w.resolve(w.self(), h.offset, h.size))
	if h.kind == requestLongGet {
		x := w.newOperationLocked(s.origin, nil)
		x.sendData(replyTag, memory)
		x.release(nil)
		return true
	}
	if memory.Count == 0 {
		s.deferError(statusRange)
	}
	w.recvLocked(&s.payloadRecv, s.origin, dataTag, memory)
	return false
}
