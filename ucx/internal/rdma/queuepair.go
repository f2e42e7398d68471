package rdma

import (
	"encoding/binary"
	"fmt"

	"github.com/gompi/gompi/internal/base/freelist"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/ucx/internal/sockets"
)

// sendQueueDepth is the most work requests that a queue pair has outstanding on its
// sockets. It bounds what the target must buffer.
const sendQueueDepth = 256

// queuePair is the link to one peer, a lane.Remote.
type queuePair struct {
	*sockets.Link
	nic  *nic
	peer int

	// For CMA.
	neighbor bool // the peer is external, and on this node
	probed   bool
	target   tableAddress // zero if CMA does not reach the peer
	perByte  float64      // measured nanoseconds

	// For work requests over the sockets.
	slots   []workRequest // the send queue; a free slot has the code 0
	free    freelist.List[uint32]
	waiting fifo[workRequest] // for a free slot
	body    [wordSize]byte    // of the atomicRequest being sent
}

// workRequest is one read, write or atomic operation.
type workRequest struct {
	code             opcode
	key              lane.Key
	offset           uint64
	data             []byte
	operand, compare uint64
	old              *uint64
	done             lane.Completion

	left uint64 // bytes not yet acknowledged
	err  error
}

func (wr *workRequest) end() uint64 { return wr.offset + uint64(len(wr.data)) }

func (q *queuePair) Read(key lane.Key, offset int, dst []byte, done lane.Completion) {
	q.submit(workRequest{code: opRead, key: key, data: dst, done: done}, offset)
}

func (q *queuePair) Write(key lane.Key, offset int, src []byte, done lane.Completion) {
	q.submit(workRequest{code: opWrite, key: key, data: src, done: done}, offset)
}

func (q *queuePair) Atomic(key lane.Key, offset int, op lane.AtomicOp, operand, compare uint64, old *uint64, done lane.Completion) {
	wr := workRequest{code: opFetchAdd, key: key, operand: operand, compare: compare, old: old, done: done}
	if op == lane.CompareSwap {
		wr.code = opCompareSwap
	} else if op != lane.FetchAdd {
		q.nic.QueueCompletion(done, fmt.Errorf("there is no atomic operation %d", op))
		return
	}
	q.submit(wr, offset)
}

// submit queues a work request for CMA if it can, and else for the sockets.
func (q *queuePair) submit(wr workRequest, offset int) {
	wr.offset = uint64(offset)
	switch {
	case offset < 0:
		q.nic.QueueCompletion(wr.done, lane.ErrBounds)
	case wr.code.requiredAccess() != lane.RemoteAtomic && q.direct():
		q.nic.cma.queue.push(cmaRequest{wr, q})
		q.nic.RequestPoll()
	default:
		q.post(wr)
	}
}

// post sends a work request over the sockets, as soon as a slot is free.
func (q *queuePair) post(wr workRequest) {
	if err := q.Err(); err != nil {
		q.nic.QueueCompletion(wr.done, err)
		return
	}
	slot, ok := q.allocSlot()
	if !ok {
		q.waiting.push(wr)
		q.nic.waiting++
		return
	}
	if size := len(wr.data); wr.code == opWrite && (size == wordSize || size == wordSize/2) {
		// The target may be polling the word, and a fragment can arrive in parts.
		var word [wordSize]byte
		copy(word[:], wr.data)
		wr.code, wr.operand, wr.compare, wr.data = opStore, binary.LittleEndian.Uint64(word[:]), uint64(size), nil
	}
	wr.left = uint64(len(wr.data))
	q.slots[slot] = wr
	switch wr.code {
	case opWrite:
		q.Transfer(writeRequest{slot: slot, key: wr.key, end: wr.end()}.encode(), wr.offset, wr.data, nil)
	case opRead:
		q.Control(readRequest{slot: slot, key: wr.key, start: wr.offset, end: wr.end()}.encode(), nil)
	default:
		h := atomicRequest{code: wr.code, slot: slot, key: wr.key, offset: wr.offset, operand: wr.operand, compare: wr.compare}.encode(&q.body)
		q.Control(h, q.body[:])
	}
}

// allocSlot returns a free slot of the send queue, which grows on demand.
func (q *queuePair) allocSlot() (uint32, bool) {
	if slot, ok := q.free.Get(); ok {
		return slot, true
	}
	if len(q.slots) == sendQueueDepth {
		return 0, false
	}
	q.slots = append(q.slots, workRequest{})
	return uint32(len(q.slots) - 1), true
}

// pending returns the work request in a slot, or nil.
func (q *queuePair) pending(slot uint32) *workRequest {
	if int(slot) < len(q.slots) && q.slots[slot].code != 0 {
		return &q.slots[slot]
	}
	return nil
}

// handleAck completes a work request once all its bytes are acknowledged, and
// gives its slot to the oldest that waits.
func (q *queuePair) handleAck(a ack) error {
	wr := q.pending(a.slot)
	if wr == nil || a.bytes > wr.left {
		return errMalformed
	}
	if a.status != success {
		wr.err = a.status.err()
	} else if wr.old != nil {
		*wr.old = a.old
	}
	wr.left -= a.bytes
	if wr.left > 0 {
		return nil
	}
	q.nic.QueueCompletion(wr.done, wr.err)
	*wr = workRequest{}
	q.free.Put(a.slot)
	if !q.waiting.empty() {
		q.nic.waiting--
		q.post(q.waiting.pop())
	}
	return nil
}

// flush fails the work requests on the sockets, and those that wait for a slot.
// Those in the CMA queue fail when they reach its front.
func (q *queuePair) flush(cause error) {
	for _, wr := range q.slots {
		if wr.code != 0 {
			q.nic.QueueCompletion(wr.done, cause)
		}
	}
	q.slots, q.free = nil, freelist.List[uint32]{}
	for !q.waiting.empty() {
		q.nic.waiting--
		q.nic.QueueCompletion(q.waiting.pop().done, cause)
	}
}
