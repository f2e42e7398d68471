package shm

import (
	"math/bits"
	"os"
	"sync/atomic"
	"unsafe"

	"github.com/gompi/gompi/internal/ucx/lane"
)

// This file lays types over shared bytes. The types hold no pointers, the
// bytes start on a page boundary, and every part is a multiple of a cache line.

const (
	lineSize = 64
	// apart keeps words with different writers off neighbouring lines, which
	// processors fetch in pairs.
	apart = 2 * lineSize
	// pageAlign is a multiple of every supported page size.
	pageAlign = 64 << 10

	inlineSize = 24

	// A rank's inbound data rings together take about this much memory.
	ringBudget       = 2 << 20
	minRing, maxRing = 32 << 10, 256 << 10
	minSlots         = 128
	maxFragment      = 16 << 10
)

// slot is one cache line: a small message, or the header of a larger one.
type slot struct {
	// word holds the payload's length above the message's number, counted from
	// 1. It is stored last and on its own.
	word   uint64
	header lane.Header
	inline [inlineSize]byte
}

// ringHeader is what the reader of a ring tells its writer.
type ringHeader struct {
	// consumed is how far the ring has been read: bytes above slots, each modulo 2^32.
	consumed uint64
	_        [apart - 8]byte
	// polled is 1 while the reader looks at the ring in every Poll. Otherwise the writer
	// has to ring the doorbell.
	polled uint32
	_      [apart - 4]byte
}

// ring is one direction between two ranks. A payload too long for its slot lies
// in data, in one run that starts on a line. Both ends work out where.
type ring struct {
	*ringHeader
	slots []slot // a power of two
	data  []byte // a power of two
}

// mailbox is a rank's part of the shared memory that all its senders look at.
type mailbox struct {
	sleep, offCore *uint32
	// The doorbell: a sender sets its bit in senders, and then rung.
	rung    *uint32
	senders []uint64
	// wakeUp is no part of the shared memory. It interrupts the rank's sleep.
	wakeUp func()
}

// externalBell returns the last word of the doorbell, which is for external peers.
func (m *mailbox) externalBell() *uint64 { return &m.senders[len(m.senders)-1] }

// wake wakes a rank whose sleep word was seen set. Only the first to clear the
// word pays for the wake-up.
func (m *mailbox) wake() {
	if atomic.SwapUint32(m.sleep, awake) != awake {
		m.wakeUp()
	}
}

// layout gives the sizes for a node.
type layout struct {
	ranks                 int
	slots, data, fragment int
}

func layoutFor(ranks int) layout {
	data := min(max(1<<(bits.Len(uint(ringBudget/ranks))-1), minRing), maxRing)
	return layout{ranks: ranks, slots: max(data/8/lineSize, minSlots), data: data, fragment: min(data/4, maxFragment)}
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

func (y layout) bitmapWords() int   { return (y.ranks+63)/64 + 1 }
func (y layout) mailboxSize() int   { return 2*apart + roundUp(8+8*y.bitmapWords(), apart) }
func (y layout) mailboxesSize() int { return roundUp(y.ranks*y.mailboxSize(), pageAlign) }

// ringSize is a whole number of pages, so that each ring can be mapped by itself.
func (y layout) ringSize() int {
	return roundUp(int(unsafe.Sizeof(ringHeader{}))+y.slots*lineSize+y.data, os.Getpagesize())
}

func (y layout) mailbox(all []byte, local int) mailbox {
	b := all[local*y.mailboxSize():][:y.mailboxSize()]
	return mailbox{word32(b), word32(b[apart:]), word32(b[2*apart:]), unsafe.Slice((*uint64)(unsafe.Pointer(&b[2*apart+8])), y.bitmapWords()), nil}
}

// locality returns the three words that follow a rank's sleep word.
func (y layout) locality(all []byte, local int) (numa, cache *uint32, nodes *uint64) {
	b := all[local*y.mailboxSize():]
	return word32(b[4:]), word32(b[8:]), (*uint64)(unsafe.Pointer(&b[16]))
}

func (y layout) ring(b []byte) ring {
	return ring{
		ringHeader: (*ringHeader)(unsafe.Pointer(&b[0])),
		slots:      unsafe.Slice((*slot)(unsafe.Pointer(&b[unsafe.Sizeof(ringHeader{})])), y.slots),
		data:       b[y.ringSize()-y.data : y.ringSize()],
	}
}

func word32(b []byte) *uint32 { return (*uint32)(unsafe.Pointer(&b[:4][0])) }

// alignedBytes returns zeroed heap memory that starts on a 4 KiB boundary.
func alignedBytes(size int) []byte {
	const unit = 4096
	b := make([]byte, size+unit)
	skip := -int(uintptr(unsafe.Pointer(&b[0]))) & (unit - 1)
	return b[skip : skip+size : skip+size]
}

// slot returns the slot of the message with this many before it.
func (r *ring) slot(count uint32) *slot { return &r.slots[int(count)&(len(r.slots)-1)] }

// place returns where a payload of n bytes starts, and where the ring's running
// count of bytes then stands. A payload that would cross the end starts at 0.
func (r *ring) place(count uint32, n int) (at int, after uint32) {
	size := len(r.data)
	at = int(count) & (size - 1)
	n = (n + lineSize - 1) &^ (lineSize - 1)
	if at+n > size {
		return 0, count + uint32(size-at+n)
	}
	return at, count + uint32(n)
}
