package worker

import (
	"encoding/binary"
	"time"

	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/tagmatch"
)

// The kinds of message. All of them travel on the one link chosen for the peer, which
// is what keeps MPI's order. This file alone knows which word of a header means what.
const (
	// An envelopeHeader, with the first fragment of the message.
	kindEager = iota + 1
	// The next fragment of the latest eager message.
	kindFragment
	// Request to send: an envelopeHeader, and an rtsBody.
	kindRTS
	// Clear to send: a ctsHeader, and for BySplit a splitBody.
	kindCTS
	// A dataHeader, with a fragment of a rendezvous.
	kindData
	// A noticeHeader: the peer has done its part of a rendezvous, or failed at it.
	kindFIN
	// A noticeHeader: the sender asks to withdraw its message.
	kindCancel
	// A noticeHeader: the message will never be matched.
	kindReject
	// A noticeHeader: the receiver cannot read the sender's memory, and takes the RTS as any other.
	kindPullDenied
	// A creditHeader: the sender needs this much more credit.
	kindCreditRequest
	// A creditHeader: this much credit, given back or granted.
	kindCredit
	// A creditHeader: the sender no longer needs this much of what it asked for.
	kindCreditUnused
	// A revokeHeader, and a Revocation.
	kindRevoke
	// A noticeHeader: the sender will not supply the rest of a matched message.
	kindAbandon

	// Device buffers use the envelopes above, so they match like any other. The cuda lane
	// carries no messages of its own: it is one more way to move the data of a matched
	// one, and these are its notices.

	// A noticeHeader that answers a kindCTS for byMapping or a kindNextPart, with a device.Descriptor,
	// the UUID of the sender's device, and how many of the message's next bytes are there.
	kindDescriptor
	// A noticeHeader: the descriptor does not open, so send fragments.
	kindUnmapped
	// A noticeHeader: the sender's device failed while it supplied the data.
	kindDeviceFailed
	// An allocationHeader: the sender is about to free the allocation.
	kindUnmap
	// The answer to a kindUnmap: the allocation is no longer mapped.
	kindUnmapDone

	// A report of collectives, which the worker does not read.
	kindReport

	// A noticeHeader: the receiver has copied what a kindDescriptor described, and wants more.
	kindNextPart

	// These pass only between external peers.

	// A creditHeader: the first message, with the first credit.
	kindGreeting
	// The steps by which the two part, which release.go describes. They have no fields.
	kindRelease
	kindRetain
	kindRetained
	kindClose
)

// A rendezvousID names one side of a rendezvous to the other. It has 40 bits, and is never 0.
type rendezvousID uint64

// envelopeHeader is what matching sees of a message.
type envelopeHeader lane.Header

// eagerSizeBits is the part of its word that the size of an eager message takes. Above
// it, a synchronous message has the id under which its sender awaits a kindFIN.
const eagerSizeBits = 24

func envelopeFor(kind uint32, c *Comm, tag int32, size int, sig uint32) lane.Header {
	return lane.Header{Kind: kind, Word0: c.Context, Word1: uint64(uint32(c.Rank))<<32 | uint64(uint32(tag)), Word2: uint64(size), Aux: sig}
}

func (h *envelopeHeader) envelope() tagmatch.Envelope {
	return tagmatch.Envelope{Context: h.Word0, Source: int32(h.Word1 >> 32), Tag: int32(h.Word1)}
}

func (h *envelopeHeader) sig() uint32                { return h.Aux }
func (h *envelopeHeader) rtsSize() int               { return int(h.Word2) }
func (h *envelopeHeader) eagerSize() int             { return int(h.Word2 & (1<<eagerSizeBits - 1)) }
func (h *envelopeHeader) ack() rendezvousID          { return rendezvousID(h.Word2 >> eagerSizeBits) }
func (h *envelopeHeader) requestAck(id rendezvousID) { h.Word2 |= uint64(id) << eagerSizeBits }

// complete reports whether an eager message has only these n bytes, and wants no answer.
func (h *envelopeHeader) complete(n int) bool { return h.Word2 == uint64(n) }

// body is the payload of a kindRTS or kindCTS.
type body [24]byte

func (b *body) put(first, second, third uint64) []byte {
	binary.LittleEndian.PutUint64(b[:], first)
	binary.LittleEndian.PutUint64(b[8:], second)
	binary.LittleEndian.PutUint64(b[16:], third)
	return b[:]
}

// readBody gives zeros for a payload of the wrong size.
func readBody(payload []byte) (first, second, third uint64) {
	if len(payload) != len(body{}) {
		return 0, 0, 0
	}
	return binary.LittleEndian.Uint64(payload), binary.LittleEndian.Uint64(payload[8:]), binary.LittleEndian.Uint64(payload[16:])
}

// rtsBody has the key of the sender's buffer, or 0 if that is not registered, and its address,
// or 0 if it is not to be pulled.
type rtsBody struct {
	sender  rendezvousID
	key     lane.Key
	address uint64
}

func (r rtsBody) encode(b *body) []byte { return b.put(uint64(r.sender), uint64(r.key), r.address) }

func decodeRTS(payload []byte) rtsBody {
	id, key, address := readBody(payload)
	return rtsBody{rendezvousID(id), lane.Key(key), address}
}

// splitBody tells the sender to write the bytes from offset on to the region key.
type splitBody struct {
	key    lane.Key
	offset uint64
}

func (s splitBody) encode(b *body) []byte { return b.put(uint64(s.key), s.offset, 0) }

func decodeSplit(payload []byte) splitBody {
	key, offset, _ := readBody(payload)
	return splitBody{lane.Key(key), offset}
}

// addressee returns the rendezvous that a ctsHeader, dataHeader or noticeHeader is about.
func addressee(h *lane.Header) rendezvousID { return rendezvousID(h.Word0) }

// ctsHeader asks for the first size bytes of a message.
type ctsHeader struct {
	sender, receiver rendezvousID
	size             uint64
	protocol         Protocol
}

func (c ctsHeader) encode() lane.Header {
	return lane.Header{Kind: kindCTS, Word0: uint64(c.sender), Word1: uint64(c.receiver), Word2: c.size, Aux: uint32(c.protocol)}
}

func decodeCTS(h *lane.Header) ctsHeader {
	return ctsHeader{addressee(h), rendezvousID(h.Word1), h.Word2, Protocol(h.Aux)}
}

type dataHeader struct {
	receiver rendezvousID
	offset   int
}

func (d dataHeader) encode() lane.Header {
	return lane.Header{Kind: kindData, Word0: uint64(d.receiver), Word1: uint64(d.offset)}
}

func decodeData(h *lane.Header) dataHeader { return dataHeader{addressee(h), int(h.Word1)} }

// noticeHeader names a rendezvous by the addressee's id; in a kindCancel, by the sender's.
type noticeHeader struct {
	kind   uint32
	id     rendezvousID
	failed bool
	took   time.Duration // in the FIN of a pull
}

func (n noticeHeader) encode() lane.Header {
	return lane.Header{Kind: n.kind, Word0: uint64(n.id), Word1: uint64(n.took), Aux: flag(n.failed)}
}

func decodeNotice(h *lane.Header) noticeHeader {
	return noticeHeader{h.Kind, addressee(h), h.Aux != 0, time.Duration(h.Word1)}
}

// creditHeader counts bytes. Answers is set in the reply to a kindCreditRequest.
type creditHeader struct {
	kind    uint32
	bytes   int
	answers bool
}

func (c creditHeader) encode() lane.Header {
	return lane.Header{Kind: c.kind, Word0: uint64(c.bytes), Aux: flag(c.answers)}
}

func decodeCredit(h *lane.Header) creditHeader { return creditHeader{h.Kind, int(h.Word0), h.Aux != 0} }

type revokeHeader struct{ context uint64 }

func (r revokeHeader) encode() lane.Header     { return lane.Header{Kind: kindRevoke, Word0: r.context} }
func decodeRevoke(h *lane.Header) revokeHeader { return revokeHeader{h.Word0} }

type allocationHeader struct{ allocation uint64 }

func (a allocationHeader) encode() lane.Header {
	return lane.Header{Kind: kindUnmap, Word0: a.allocation}
}
func decodeAllocation(h *lane.Header) allocationHeader { return allocationHeader{h.Word0} }

func flag(set bool) uint32 {
	if set {
		return 1
	}
	return 0
}
