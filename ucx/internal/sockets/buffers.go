package sockets

import "github.com/gompi/gompi/internal/base/freelist"

const (
	// smallBuffer is all that a rail with light traffic needs.
	smallBuffer = 1 << 10
	// largeBuffer holds the largest frame that is delivered whole, and some more.
	largeBuffer = frameHeaderSize + MaxPayload + 8<<10
	// maxPooledBuffers is how many unused buffers of each size are kept.
	maxPooledBuffers = 96
)

// bufferPool lends buffers to a mesh's rails, so that memory follows the data in
// flight rather than the number of peers.
type bufferPool struct {
	small, large freelist.List[[]byte]
	lent         int // bytes
}

// get returns an empty buffer with room for n bytes, which is at most largeBuffer.
func (p *bufferPool) get(n int) []byte {
	list, size := &p.large, largeBuffer
	if n <= smallBuffer {
		list, size = &p.small, smallBuffer
	}
	p.lent += size
	if b, ok := list.Get(); ok {
		return b
	}
	return make([]byte, 0, size)
}

// put takes back a buffer that get returned.
func (p *bufferPool) put(b []byte) {
	list := &p.large
	if cap(b) == smallBuffer {
		list = &p.small
	}
	p.lent -= cap(b)
	if list.Len() < maxPooledBuffers {
		list.Put(b[:0])
	}
}
