package device

import (
	"unsafe"

	"github.com/gompi/gompi/internal/base/datatype"
)

// Reader streams a device buffer through pinned chunks, which a lane can send
// from while the device fills the next ones. It never blocks.
type Reader struct {
	stream *Stream
	src    datatype.Buffer
	size   int
	queued int // bytes that have been given a chunk

	chunks     [readAhead]chunk // a ring
	head, used int
}

type chunk struct {
	pinned []byte
	size   int
	event  Event
}

// Reader returns a reader of the first size packed bytes of src.
func (s *Stream) Reader(src datatype.Buffer, size int) Reader {
	return Reader{stream: s, src: src, size: size}
}

// Peek starts to fill as many chunks as it may, and returns the oldest that has not
// been released, or nil if that one is not ready.
func (r *Reader) Peek() ([]byte, error) {
	s := r.stream
	for r.used < readAhead && r.queued < r.size && s.readerChunks.Len() > 0 {
		c := &r.chunks[(r.head+r.used)%readAhead]
		c.pinned, _ = s.readerChunks.Get()
		c.size = min(ChunkSize, r.size-r.queued)
		err := s.copier.queue(s.staging, r.src, r.queued, unsafe.Pointer(&c.pinned[0]), c.size, false)
		c.event = s.staging.Record()
		r.used++
		r.queued += c.size
		if err != nil {
			return nil, err
		}
	}
	if r.used == 0 {
		return nil, nil
	}
	c := &r.chunks[r.head]
	if reached, err := s.staging.Reached(c.event); !reached {
		return nil, err
	}
	return c.pinned[:c.size], nil
}

// Busy reports whether the reader holds chunks. If it has none, other readers
// have them all.
func (r *Reader) Busy() bool { return r.used > 0 }

// Release gives back the chunk that Peek returned.
func (r *Reader) Release() {
	r.stream.readerChunks.Put(r.chunks[r.head].pinned)
	r.head, r.used = (r.head+1)%readAhead, r.used-1
}

// Close ends a reader early. It waits for the chunks being filled.
func (r *Reader) Close() {
	for r.used > 0 {
		if reached, err := r.stream.staging.Reached(r.chunks[r.head].event); reached || err != nil {
			r.Release()
		}
	}
}
