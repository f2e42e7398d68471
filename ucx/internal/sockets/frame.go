package sockets

import (
	"encoding/binary"
	"fmt"

	"github.com/gompi/gompi/internal/ucx/lane"
)

// A frame is an 8-bit type, a 24-bit body length, a 32-bit acknowledgement, a
// lane.Header and the body. Numbers are little-endian.
const frameHeaderSize = 8 + lane.HeaderSize

// The largest body of each type of frame. A longer one breaks the link before
// any of it is read.
const (
	MaxPayload  = 64 << 10
	MaxControl  = 64
	MaxFragment = 1 << 20
)

type frameType uint8

const (
	frameMessage    frameType = iota + 1 // for Sink.Deliver
	frameControl                         // for Handler.Control
	frameFragment                        // for Handler.Place
	frameAck                             // carries only its acknowledgement
	frameAckRequest                      // asks for a frameAck at once
	frameDisconnect                      // orderly close: the last frame of a rail
	frameAbort                           // the sender has given the link up

	// flagAckSoon is added to a type to ask for an acknowledgement when the receiver is idle.
	flagAckSoon frameType = 0x80
)

// maxBody returns -1 for an unknown type.
func (t frameType) maxBody() int {
	switch t &^ flagAckSoon {
	case frameMessage:
		return MaxPayload
	case frameControl:
		return MaxControl
	case frameFragment:
		return MaxFragment
	case frameAck, frameAckRequest, frameDisconnect, frameAbort:
		return 0
	}
	return -1
}

// framePrefix is the part of a frame's header that belongs to this package.
type framePrefix struct {
	kind   frameType
	length int
	// ack is the low bits of how many bytes the frame's sender has received on this rail.
	ack uint32
}

// fragmentHeader is the header of a frameFragment. The offset travels in Word1,
// which the lane's own header must therefore leave zero.
type fragmentHeader struct {
	lane   lane.Header
	offset uint64
}

func (f fragmentHeader) encode() lane.Header {
	h := f.lane
	h.Word1 = f.offset
	return h
}

func decodeFragmentHeader(h lane.Header) fragmentHeader {
	f := fragmentHeader{lane: h, offset: h.Word1}
	f.lane.Word1 = 0
	return f
}

func encodeFrameHeader(b *[frameHeaderSize]byte, p framePrefix, h *lane.Header) {
	binary.LittleEndian.PutUint32(b[0:], uint32(p.kind)|uint32(p.length)<<8)
	binary.LittleEndian.PutUint32(b[4:], p.ack)
	binary.LittleEndian.PutUint64(b[8:], h.Word0)
	binary.LittleEndian.PutUint64(b[16:], h.Word1)
	binary.LittleEndian.PutUint64(b[24:], h.Word2)
	binary.LittleEndian.PutUint32(b[32:], h.Aux)
	binary.LittleEndian.PutUint32(b[36:], h.Kind)
}

func decodeFrameHeader(b *[frameHeaderSize]byte, h *lane.Header) (framePrefix, error) {
	first := binary.LittleEndian.Uint32(b[0:])
	p := framePrefix{kind: frameType(first), length: int(first >> 8), ack: binary.LittleEndian.Uint32(b[4:])}
	if p.length > p.kind.maxBody() {
		return p, fmt.Errorf("the peer sent a malformed frame (type %d, %d bytes)", p.kind, p.length)
	}
	h.Word0 = binary.LittleEndian.Uint64(b[8:])
	h.Word1 = binary.LittleEndian.Uint64(b[16:])
	h.Word2 = binary.LittleEndian.Uint64(b[24:])
	h.Aux = binary.LittleEndian.Uint32(b[32:])
	h.Kind = binary.LittleEndian.Uint32(b[36:])
	return p, nil
}
