package rdma

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/gompi/gompi/internal/ucx/lane"
)

// opcode is the Kind of a frame's header, and says which of the types below it
// encodes. Each has a slot: the index of the work request in the initiator's send
// queue, which the target returns in its response.
type opcode uint32

const (
	opWrite        opcode = iota + 1 // writeRequest
	opRead                           // readRequest
	opFetchAdd                       // atomicRequest
	opCompareSwap                    // atomicRequest
	opReadResponse                   // readResponse
	opAck                            // ack
	opStore                          // atomicRequest, with the size in place of compare
)

func (c opcode) requiredAccess() lane.Access {
	switch c {
	case opWrite, opStore:
		return lane.RemoteWrite
	case opRead:
		return lane.RemoteRead
	}
	return lane.RemoteAtomic
}

// writeRequest heads each fragment of a write, whose offset is in the region.
// The target sends an ack for each fragment.
type writeRequest struct {
	slot uint32
	key  lane.Key
	end  uint64 // the offset at which the whole write ends
}

func (w writeRequest) encode() lane.Header {
	return lane.Header{Kind: uint32(opWrite), Aux: w.slot, Word0: uint64(w.key), Word2: w.end}
}

func decodeWriteRequest(h *lane.Header) writeRequest {
	return writeRequest{slot: h.Aux, key: lane.Key(h.Word0), end: h.Word2}
}

// readRequest is a control frame. The target sends a readResponse, or an ack with
// an error.
type readRequest struct {
	slot       uint32
	key        lane.Key
	start, end uint64
}

func (r readRequest) encode() lane.Header {
	return lane.Header{Kind: uint32(opRead), Aux: r.slot, Word0: uint64(r.key), Word1: r.start, Word2: r.end}
}

func decodeReadRequest(h *lane.Header) readRequest {
	return readRequest{slot: h.Aux, key: lane.Key(h.Word0), start: h.Word1, end: h.Word2}
}

// readResponse heads each fragment of the data read, whose offset is in the
// initiator's buffer.
type readResponse struct{ slot uint32 }

func (r readResponse) encode() lane.Header {
	return lane.Header{Kind: uint32(opReadResponse), Aux: r.slot}
}

func decodeReadResponse(h *lane.Header) readResponse { return readResponse{slot: h.Aux} }

// wordSize is the size of an atomic operation's target.
const wordSize = 8

// atomicRequest is a control frame whose body is compare, for which the header has
// no room. The target sends an ack.
type atomicRequest struct {
	code                     opcode
	slot                     uint32
	key                      lane.Key
	offset, operand, compare uint64
}

func (a atomicRequest) encode(body *[wordSize]byte) lane.Header {
	binary.LittleEndian.PutUint64(body[:], a.compare)
	return lane.Header{Kind: uint32(a.code), Aux: a.slot, Word0: uint64(a.key), Word1: a.offset, Word2: a.operand}
}

func decodeAtomicRequest(h *lane.Header, body *[wordSize]byte) atomicRequest {
	return atomicRequest{
		code: opcode(h.Kind), slot: h.Aux, key: lane.Key(h.Word0),
		offset: h.Word1, operand: h.Word2, compare: binary.LittleEndian.Uint64(body[:]),
	}
}

// ack is a control frame that ends a work request, or some bytes of it.
type ack struct {
	slot   uint32
	status status
	bytes  uint64
	old    uint64 // the word's value before an atomic operation
}

func (a ack) encode() lane.Header {
	return lane.Header{Kind: uint32(opAck), Aux: a.slot, Word0: uint64(a.status), Word1: a.bytes, Word2: a.old}
}

func decodeAck(h *lane.Header) ack {
	return ack{slot: h.Aux, status: status(h.Word0), bytes: h.Word1, old: h.Word2}
}

// status is the outcome of a work request at its target.
type status uint64

const (
	success status = iota
	badKey
	badBounds
	badAccess
	misaligned
)

func (s status) err() error {
	switch s {
	case success:
		return nil
	case badKey:
		return lane.ErrKey
	case badBounds:
		return lane.ErrBounds
	case badAccess:
		return lane.ErrAccess
	case misaligned:
		return fmt.Errorf("%w: the word is not aligned to 8 bytes", lane.ErrBounds)
	}
	return errMalformed
}

var errMalformed = errors.New("the peer sent a malformed remote operation")
