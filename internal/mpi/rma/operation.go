package rma

import (
	"cmp"
	"slices"
	"sync"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/freelist"
)

// maxInFlight bounds a rank's unfinished accesses by message on one window, and
// with that the memory they take here and at their targets.
const maxInFlight = 128

// operations is a window's unfinished operations.
type operations struct {
	live     int         // all of them, and the running tasks
	inFlight int         // those that a flush waits for
	hasRoom  func() bool // inFlight is below maxInFlight
	issued   uint64
	spare    freelist.List[*operation]
}

// An operation is a few messages to and from one rank that end as one. Its
// creator holds a reference until it calls release. Its methods need the worker's lock.
type operation struct {
	w      *Window
	rank   int
	serial uint64 // 0 unless it is in its target's inFlight
	refs   int
	err    error
	parent *completion

	requestSend, dataSend, replyRecv message
	request, response                []byte
	// want is the size of a good reply. With wantsStatus, that is a status.
	want        int
	wantsStatus bool
	// result takes the response at offset, unless it is empty.
	result datatype.Buffer
	offset int

	// copied says that it is a remote operation that uses no buffer of the program's.
	copied bool
	word   wordUpdate
}

// newOperationLocked starts an operation that is a part of parent, unless that is nil.
func (w *Window) newOperationLocked(rank int, parent *completion) *operation {
	x, ok := w.spare.Get()
	if !ok {
		x = &operation{w: w}
		sent := func(_, _ int, err error) { x.release(err) }
		x.requestSend.init(sent)
		x.dataSend.init(sent)
		x.replyRecv.init(x.replied)
	}
	x.rank, x.refs, x.parent, x.request, x.response = rank, 1, parent, x.request[:0], x.response[:0]
	if parent != nil {
		parent.parts++
	}
	w.live++
	return x
}

// newAccessLocked starts an operation that flushes wait for.
func (w *Window) newAccessLocked(rank int, parent *completion) *operation {
	x, t := w.newOperationLocked(rank, parent), &w.targets[rank]
	w.issued++
	w.inFlight++
	x.serial, t.inFlight = w.issued, append(t.inFlight, x)
	w.setBusyLocked(t, true)
	return x
}

// startAccess runs start on a new access under the worker's lock, once fewer than
// maxInFlight are unfinished.
func (w *Window) startAccess(rank int, parent *completion, start func(*operation)) {
	full := false
	w.do(func() {
		full = w.inFlight >= maxInFlight
		if !full {
			start(w.newAccessLocked(rank, parent))
		}
	})
	if full {
		w.wait(w.hasRoom)
		w.do(func() { start(w.newAccessLocked(rank, parent)) })
	}
}

func (w *Window) setBusyLocked(t *target, busy bool) {
	switch {
	case t.busy.Load() == busy:
		return
	case busy:
		w.busyTargets.Add(1)
	default:
		w.busyTargets.Add(-1)
	}
	t.busy.Store(busy)
}

// markDirtyLocked makes the next flush to a rank ask for a reply.
func (w *Window) markDirtyLocked(rank int) {
	t := &w.targets[rank]
	t.dirty = true
	w.setBusyLocked(t, true)
}

// sendRequest sends a request, and keeps its memory for reuse.
func (x *operation) sendRequest(request []byte) {
	x.request = request
	x.refs++
	x.w.sendLocked(&x.requestSend, x.rank, requestTag, datatype.Of(request))
}

// withHeld appends the target's held access, if there is one, to a request.
func (x *operation) withHeld(request []byte) []byte {
	t := &x.w.targets[x.rank]
	request, t.held = append(request, t.held...), t.held[:0]
	return request
}

func (x *operation) sendData(tag int, b datatype.Buffer) {
	x.refs++
	x.w.sendLocked(&x.dataSend, x.rank, tag, b)
}

// recvReply posts the receive for a reply of n bytes.
func (x *operation) recvReply(tag int, b datatype.Buffer, n int) {
	x.want = n
	x.refs++
	x.w.recvLocked(&x.replyRecv, x.rank, tag, b)
}

// sendForStatus sends a request whose reply is a status, and releases x.
func (x *operation) sendForStatus(request []byte, tag int) {
	x.response, x.wantsStatus = resized(x.response, 1), true
	x.recvReply(tag, datatype.Of(x.response), 1)
	x.sendRequest(request)
	x.release(nil)
}

func (w *Window) sendStatusLocked(origin, tag int, s status) {
	x := w.newOperationLocked(origin, nil)
	x.response = append(x.response, byte(s))
	x.sendData(tag, datatype.Of(x.response))
	x.release(nil)
}

func (x *operation) replied(_, size int, err error) {
	w := x.w
	switch {
	case err != nil:
	case size != x.want && w.flavor == Dynamic:
		err = statusError(statusRange, x.rank)
	case size != x.want:
		err = statusError(statusFailed, x.rank)
	case x.wantsStatus && status(x.response[0]) == statusHolderFailed:
		err = cmp.Or(w.peerErrorLocked(allRanks), statusError(statusHolderFailed, x.rank))
	case x.wantsStatus:
		err = statusError(status(x.response[0]), x.rank)
	case x.result.Count > 0 && x.result.Memory == datatype.Device:
		x.uploadResult()
		return
	case x.result.Count > 0:
		x.result.Unpack(x.response, x.offset)
	}
	x.release(err)
}

// uploadResult stores the response in device memory, and then releases x.
func (x *operation) uploadResult() {
	var err error
	x.w.offLock(func() { err = x.w.writeDevice(x.result, x.offset, x.response) }, func() { x.release(err) })
}

// release drops one reference. The last ends the operation: its error goes to its
// parent, or else waits for the next flush.
func (x *operation) release(err error) {
	x.err = cmp.Or(x.err, err)
	x.refs--
	if x.refs > 0 {
		return
	}
	w := x.w
	t := &w.targets[x.rank]
	if x.serial != 0 {
		i := slices.Index(t.inFlight, x)
		t.inFlight = slices.Delete(t.inFlight, i, i+1)
		w.inFlight--
	}
	if x.parent != nil {
		w.finishPartLocked(x.parent, x.err)
	} else if x.serial != 0 && t.err == nil {
		t.err = x.err
	}
	x.serial, x.err, x.parent, x.wantsStatus, x.copied, x.result = 0, nil, nil, false, false, datatype.Buffer{}
	w.live--
	w.spare.Put(x)
}

// completion counts the unfinished operations of one call, and one more for the
// caller. The worker's lock guards it.
type completion struct {
	parts   int
	err     error
	request *userRequest // completed with the last part, unless it is nil
	done    func() bool  // only the caller's part is left
}

// The conditions of waits are kept for reuse, since a closure that the worker
// holds is allocated.
var completions, flushWaits sync.Pool

func newCompletion() *completion {
	c, ok := completions.Get().(*completion)
	if !ok {
		c = new(completion)
		c.done = func() bool { return c.parts == 1 }
	}
	c.parts, c.err, c.request = 1, nil, nil
	return c
}

func (w *Window) finishPartLocked(c *completion, err error) {
	c.err = cmp.Or(c.err, err)
	c.parts--
	if c.parts == 0 {
		w.completeLocked(c.request, c.err)
		completions.Put(c)
	}
}

// await waits for the operations of c, and returns err or else their first error.
func (w *Window) await(c *completion, err error) error {
	if !w.wait(c.done) {
		return cmp.Or(err, w.revoked())
	}
	err = cmp.Or(err, c.err)
	completions.Put(c)
	return err
}

// awaitUnordered waits for the long gets and remote operations on a rank's memory. The rank
// has finished any other access by the time it takes the next request.
func (w *Window) awaitUnordered(rank int) {
	t := &w.targets[rank]
	var serial uint64
	w.do(func() {
		if len(t.inFlight) > 0 && t.inFlight[0].serial <= t.lastUnordered {
			serial = t.lastUnordered
		}
	})
	if serial != 0 {
		w.awaitIssued(w.targets[rank:rank+1], serial, true)
	}
}

// flushMessages waits for the accesses by message that have been issued to a rank
// or to allRanks so far, and returns the first of their errors. With atTarget it
// also has the targets acknowledge those that have no reply.
func (w *Window) flushMessages(rank int, atTarget bool) (err error) {
	first, end := rank, rank+1
	if rank == allRanks {
		first, end = 0, len(w.targets)
	} else if !w.targets[rank].busy.Load() {
		return nil
	}
	var last uint64
	w.do(func() {
		for rank := first; rank < end; rank++ {
			if t := &w.targets[rank]; t.dirty && atTarget {
				t.dirty = false
				x := w.newAccessLocked(rank, nil)
				x.sendForStatus(x.withHeld(flushHeader{}.append(x.request)), replyTag)
			} else {
				w.sendHeldLocked(rank) // the target may be polling for it, and no flush follow
			}
		}
		last = w.issued
	})
	w.awaitIssued(w.targets[first:end], last, atTarget)
	w.do(func() {
		for rank := first; rank < end; rank++ {
			t := &w.targets[rank]
			err, t.err = cmp.Or(err, t.err), nil
			w.setBusyLocked(t, t.dirty || len(t.inFlight) > 0)
		}
	})
	return err
}

// flushWait is the condition that some targets have no access in flight whose
// serial is up to last. Those that are copied count only with atTarget.
type flushWait struct {
	targets  []target
	last     uint64
	atTarget bool
	done     func() bool
}

func (f *flushWait) check() bool {
	for ; len(f.targets) > 0; f.targets = f.targets[1:] {
		for _, x := range f.targets[0].inFlight {
			if x.serial > f.last {
				break
			}
			if f.atTarget || !x.copied {
				return false
			}
		}
	}
	return true
}

func (w *Window) awaitIssued(targets []target, last uint64, atTarget bool) {
	f, ok := flushWaits.Get().(*flushWait)
	if !ok {
		f = new(flushWait)
		f.done = f.check
	}
	f.targets, f.last, f.atTarget = targets, last, atTarget
	w.wait(f.done)
	f.targets = nil
	flushWaits.Put(f)
}
