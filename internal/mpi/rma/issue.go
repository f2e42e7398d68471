package rma

import "github.com/gompi/gompi/internal/base/datatype"

// issue turns n packed bytes of an access into a remote operation, or else into requests. It
// sends those, or applies them itself if it can address the target's memory.
func (w *Window) issue(a *Access, at, n int, parent *completion) error {
	t := &w.targets[a.Rank]
	if w.remote.lane != nil && t.state == nil && w.issueRemote(a, at, n, parent) {
		return nil
	}
	local := t.mapped || a.Rank == w.comm.Rank()
	if a.Kind <= Get && n > fragmentSize {
		if start, ok := a.contiguous(); ok && local {
			return w.copyLong(a, t, at+start, n)
		} else if ok {
			w.sendLong(a, at+start, n, parent)
			return nil
		}
	}
	step := fragmentSize
	if t.state == nil {
		step = networkFragmentSize
	}
	if a.Kind >= Accumulate {
		step = fragmentFor(a.Kernel, step)
	}
	s := w.scratch.Get().(*scratch)
	defer w.scratch.Put(s)
	for offset := 0; offset < n; offset += step {
		size := min(step, n-offset)
		err := w.encode(s, a, at, offset, size)
		if err == nil && local {
			err = w.applyFragment(s, a, t, offset, size)
		} else if err == nil {
			w.sendFragment(s, a, offset, size, parent)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sendLong moves a long Put or Get as one message, with no copy on either side.
func (w *Window) sendLong(a *Access, at, n int, parent *completion) {
	w.startAccess(a.Rank, parent, func(x *operation) {
		if a.Kind == Get {
			w.targets[a.Rank].lastUnordered = x.serial
			x.recvReply(replyTag, a.Result, n)
			x.sendRequest(longHeader{requestLongGet, at, n}.append(x.request))
		} else {
			w.markDirtyLocked(a.Rank)
			x.sendRequest(longHeader{requestLongPut, at, n}.append(x.request))
			x.sendData(dataTag, a.Origin)
		}
		x.release(nil)
	})
}

// copyLong is a long Put or Get on memory that this rank can address. With a device
// involved it is a message to this rank itself: the worker knows the best way for those.
func (w *Window) copyLong(a *Access, t *target, at, n int) error {
	memory := w.resolve(t, at, n)
	if memory == nil {
		return statusError(statusRange, a.Rank)
	}
	from, to := a.Origin, t.buffer(memory)
	if a.Kind == Get {
		from, to = to, a.Result
	}
	if from.Memory == datatype.Host && to.Memory == datatype.Host {
		datatype.Copy(to, from)
		return nil
	}
	c := newCompletion()
	w.do(func() {
		x := w.newOperationLocked(w.comm.Rank(), c)
		x.recvReply(copyTag, to, n)
		x.sendData(copyTag, from)
		x.release(nil)
	})
	return w.await(c, nil)
}

// applyFragment applies s.request, which covers n packed bytes of a from offset on.
func (w *Window) applyFragment(s *scratch, a *Access, t *target, offset, n int) error {
	if _, err := w.applyOwnQueue(); err != nil {
		return err
	}
	result, err := w.apply(s, t, s.request)
	switch {
	case err != nil:
		return err
	case result != statusOK:
		return statusError(result, a.Rank)
	case a.Kind.fetches():
		return w.unpack(a.Result, offset, s.response[:n])
	}
	return nil
}

// sendHeldLocked sends the request that is held back for a rank, if there is one.
func (w *Window) sendHeldLocked(rank int) {
	if len(w.targets[rank].held) > 0 {
		x := w.newAccessLocked(rank, nil)
		x.sendRequest(x.withHeld(x.request))
		x.release(nil)
	}
}

// sendFragment sends s.request, which covers n packed bytes of a from offset on.
// A short Put or Accumulate is held back, and the one that was held goes in its place.
func (w *Window) sendFragment(s *scratch, a *Access, offset, n int, parent *completion) {
	var stalled uint64
	t := &w.targets[a.Rank]
	hold := !a.Kind.fetches() && !a.prompt && parent == nil && len(s.request) < smallRequest && t.state == nil && !t.device
	w.startAccess(a.Rank, parent, func(x *operation) {
		request := s.request
		s.request = x.request
		if hold {
			w.markDirtyLocked(a.Rank)
			request, t.held = t.held, request
		} else if a.Kind >= Accumulate { // it must not overtake one that is held
			w.sendHeldLocked(a.Rank)
		}
		switch {
		case len(request) == 0:
			x.request = request
		case a.Kind.fetches():
			x.response, x.result, x.offset = resized(x.response, n), a.Result, offset
			x.recvReply(replyTag, datatype.Of(x.response), n)
			x.sendRequest(request)
		default:
			w.markDirtyLocked(a.Rank)
			x.sendRequest(request)
			if !x.requestSend.finished() && len(request) < smallRequest {
				stalled = x.serial
			}
		}
		x.release(nil)
	})
	// A small request that cannot leave has used up its credit or its link. More of
	// them would each become a rendezvous, so the credit is given time to return.
	if stalled != 0 {
		w.awaitIssued(w.targets[a.Rank:a.Rank+1], stalled, false)
	}
}
