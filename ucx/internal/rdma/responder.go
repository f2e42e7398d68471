package rdma

import (
	"slices"

	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/ucx/internal/sockets"
)

// responder is the nic as a sockets.Handler. It serves peers' requests on this
// rank's regions, and passes their responses to this rank's queue pairs.
type responder nic

func (r *responder) pair(peer int) *queuePair { return (*nic)(r).pair(peer) }

// destination returns the memory for a whole fragment. A write is checked up to
// its end, so that none of it lands unless all may.
func (r *responder) destination(peer int, f *sockets.Fragment) ([]byte, status) {
	var rest []byte
	switch opcode(f.Header.Kind) {
	case opWrite:
		write := decodeWriteRequest(&f.Header)
		var s status
		rest, s = r.regions.resolve(write.key, f.Offset, write.end, lane.RemoteWrite)
		if s != success {
			return nil, s
		}
	case opReadResponse:
		wr := r.pair(peer).pending(decodeReadResponse(&f.Header).slot)
		if wr == nil || wr.code != opRead || f.Offset > uint64(len(wr.data)) {
			return nil, badKey
		}
		rest = wr.data[f.Offset:]
	default:
		return nil, badKey
	}
	if len(rest) < f.Size {
		return nil, badBounds
	}
	return rest[:f.Size], success
}

func (r *responder) Place(peer int, f *sockets.Fragment, n int) []byte {
	whole, s := r.destination(peer, f)
	if s != success {
		return nil
	}
	return whole[f.Received : f.Received+n]
}

func (r *responder) Arrived(peer int, f *sockets.Fragment, _ int) {
	if f.Received < f.Size {
		return
	}
	q, s := r.pair(peer), success
	if f.Discarded || f.Size == 0 { // Place has refused it, or has not seen it
		_, s = r.destination(peer, f)
		if s == success && f.Discarded {
			s = badKey
		}
	}
	if opcode(f.Header.Kind) == opWrite {
		q.sendAck(ack{slot: decodeWriteRequest(&f.Header).slot, status: s, bytes: uint64(f.Size)})
		return
	}
	if s != success {
		q.Break(errMalformed)
		return
	}
	// A fragment of a read response acknowledges its own bytes.
	if err := q.handleAck(ack{slot: decodeReadResponse(&f.Header).slot, bytes: uint64(f.Size)}); err != nil {
		q.Break(err)
	}
}

func (r *responder) Control(peer int, h *lane.Header, body []byte) error {
	q := r.pair(peer)
	switch code := opcode(h.Kind); {
	case code == opAck:
		return q.handleAck(decodeAck(h))
	case code == opRead:
		r.serveRead(q, decodeReadRequest(h))
	case (code == opFetchAdd || code == opCompareSwap || code == opStore) && len(body) == wordSize:
		r.serveAtomic(q, decodeAtomicRequest(h, (*[wordSize]byte)(body)))
	default:
		return errMalformed
	}
	return nil
}

func (r *responder) serveRead(q *queuePair, read readRequest) {
	data, s := r.regions.resolve(read.key, read.start, read.end, lane.RemoteRead)
	if s != success {
		q.sendAck(ack{slot: read.slot, status: s, bytes: read.end - read.start})
		return
	}
	if r.regions.find(read.key).access&lane.Cancellable != 0 {
		data = slices.Clone(data) // the link keeps it until the peer has read it
	}
	q.Transfer(readResponse{read.slot}.encode(), 0, data, nil)
}

func (r *responder) serveAtomic(q *queuePair, a atomicRequest) {
	op, old := lane.FetchAdd, uint64(0)
	if a.code == opCompareSwap {
		op = lane.CompareSwap
	}
	size := uint64(wordSize)
	if a.code == opStore {
		size = min(a.compare, wordSize)
	}
	word, s := r.regions.resolve(a.key, a.offset, a.offset+size, a.code.requiredAccess())
	if s == success && a.code == opStore {
		storeWhole(word, a.operand)
	} else if s == success {
		old, s = applyAtomic(word, op, a.operand, a.compare)
	}
	q.sendAck(ack{slot: a.slot, status: s, old: old})
}

func (r *responder) Lost(peer int, cause error) { r.pair(peer).flush(cause) }

func (q *queuePair) sendAck(a ack) { q.Control(a.encode(), nil) }
