package core

import "github.com/gompi/gompi/internal/datatype"

// The calls here are short cuts for small messages in contiguous host memory,
// with a real peer and tag. Each either succeeds as the general call would, or
// does nothing, and then the face makes the general call. C may be nil.

const (
	// handleBatch is how many handles are allocated at once.
	handleBatch = 32

	// With a small heap, a stream of handles starts a collection every few
	// milliseconds, which has no core to run on while ranks spin. After
	// busyBatches the job keeps a block that it never touches, so that the
	// collector lets that much more garbage gather between runs.
	busyBatches  = 2048
	headroomSize = 8 << 20
)

// handleSource is guarded by the worker's lock.
type handleSource struct {
	handles              *[handleBatch]Request
	handlesLeft, batches uint
	headroom             []byte
}

func (c *Comm) quick(peer, tag int) bool {
	return c != nil && c.state != nil && c.stop == nil && uint(peer) < uint(len(c.peers)) && uint(tag) <= MaxTag && !c.careful.Load()
}

// QuickSend is a short cut for Send.
func (c *Comm) QuickSend(data []byte, dst, tag int, sig uint32) bool {
	if !c.quick(dst, tag) {
		return false
	}
	w := c.w
	w.Lock()
	sent := w.TrySend(c.peers[dst], c.Context, c.rank, tag, sig, data)
	w.Flush()
	w.Unlock()
	return sent
}

// QuickRecv is a short cut for Recv of a message that fills buf.
func (c *Comm) QuickRecv(buf []byte, src, tag int, sig uint32) bool {
	if !c.quick(src, tag) {
		return false
	}
	w := c.w
	w.Lock()
	received := w.TryRecv(c.peers[src], c.Context, src, tag, sig, buf)
	w.Unlock()
	return received
}

// handle returns r, or for nil a zero Request. It needs the worker's lock.
func (j *Job) handle(r *Request) *Request {
	if r != nil {
		return r
	}
	if j.handlesLeft == 0 {
		j.newBatch()
	}
	j.handlesLeft--
	return &j.handles[(handleBatch-1-j.handlesLeft)%handleBatch]
}

func (j *Job) newBatch() {
	j.handles, j.handlesLeft = new([handleBatch]Request), handleBatch
	if j.batches++; j.batches == busyBatches && j.Info.Commons == nil {
		j.headroom = make([]byte, headroomSize)
	}
}

// QuickIsend is a short cut for Isend. It returns the handle, which is the zero
// Request r or, if that is nil, a new one; or nil if it did nothing.
func (c *Comm) QuickIsend(data []byte, dst, tag int, sig uint32, r *Request) *Request {
	if raceEnabled || !c.quick(dst, tag) {
		return nil
	}
	w := c.w
	w.Lock()
	if !w.TrySend(c.peers[dst], c.Context, c.rank, tag, sig, data) {
		w.Unlock()
		return nil
	}
	r = c.Job.handle(r)
	if r.comm = c; !w.Unflushed() {
		r.receipt.Done = finished
	}
	w.Unlock()
	return r
}

// QuickIrecv is a short cut for Irecv, with r and the result as in QuickIsend.
func (c *Comm) QuickIrecv(buf []byte, src, tag int, sig, elem uint32, r *Request) *Request {
	if raceEnabled || !c.quick(src, tag) {
		return nil
	}
	w := c.w
	w.Lock()
	if !w.CanExpect() {
		w.Unlock()
		return nil
	}
	r = c.Job.handle(r)
	r.comm, r.role, r.elem = c, receiving, elem
	r.receipt.Bytes, r.receipt.Source, r.receipt.Tag, r.receipt.Sig = len(buf), int32(src), int32(tag), sig
	w.Expect(c.peers[src], c.Context, datatype.Of(buf).Base, &r.receipt)
	w.Unlock()
	return r
}
