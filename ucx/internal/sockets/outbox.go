package sockets

import "slices"

// outbox holds the bytes that a rail sends, from when they are queued until the peer
// has acknowledged them. A position counts the rail's bytes over all its connections.
type outbox struct {
	mesh *Mesh
	// pieces hold at least the bytes from acked to end, in order.
	pieces []piece
	// acked <= written <= end. Written goes back when a connection is lost.
	acked, written, end int64
	// borrowed counts the pieces for which a Completion waits.
	borrowed int
}

// piece is a buffer from the mesh's pool or, if transfer is set, a part of that
// transfer's data.
type piece struct {
	start    int64
	data     []byte
	transfer *transfer
}

func (p *piece) end() int64 { return p.start + int64(len(p.data)) }

func (o *outbox) unsent() int { return int(o.end - o.written) }

// holds reports whether the output can be written from position on.
func (o *outbox) holds(position int64) bool { return o.acked <= position && position <= o.end }

// reserve returns the n bytes that follow the output, without adding them to it.
func (o *outbox) reserve(n int) []byte {
	if last := len(o.pieces) - 1; last >= 0 {
		if p := &o.pieces[last]; p.transfer == nil && len(p.data)+n <= cap(p.data) {
			return p.data[len(p.data):][:n]
		} else if p.transfer == nil && o.written < o.end {
			return o.grow(largeBuffer)[:n] // a burst, which is to leave in one piece
		}
	}
	return o.grow(n)[:n]
}

// reserveSmall is reserve for a frame that may never be acknowledged, and so must
// not keep a large buffer from the pool.
func (o *outbox) reserveSmall(n int) []byte {
	if last := len(o.pieces) - 1; last >= 0 && cap(o.pieces[last].data) != smallBuffer {
		return o.grow(n)[:n]
	}
	return o.reserve(n)
}

func (o *outbox) grow(n int) []byte {
	buffer := o.mesh.buffers.get(n)
	o.pieces = append(o.pieces, piece{start: o.end, data: buffer})
	return buffer
}

// commit adds the first n bytes of what was reserved to the output.
func (o *outbox) commit(n int) {
	p := &o.pieces[len(o.pieces)-1]
	p.data = p.data[:len(p.data)+n]
	o.end += int64(n)
}

// borrow adds a part of t's data to the output, without copying it.
func (o *outbox) borrow(t *transfer, data []byte) {
	o.pieces = append(o.pieces, piece{o.end, data, t})
	o.end += int64(len(data))
	t.refs++
	if t.done != nil {
		o.borrowed++
	}
}

// next returns the first three runs of unsent bytes. Any may be empty.
func (o *outbox) next() (a, b, c []byte) {
	if o.written == o.end {
		return nil, nil, nil
	}
	i := len(o.pieces) - 1
	for o.pieces[i].start > o.written {
		i--
	}
	rest := o.pieces[i:]
	a = rest[0].data[o.written-rest[0].start:]
	if len(rest) > 1 {
		b = rest[1].data
	}
	if len(rest) > 2 {
		c = rest[2].data
	}
	return a, b, c
}

// acknowledge lets go of the bytes before position.
func (o *outbox) acknowledge(position int64) {
	o.acked = position
	n := 0
	for ; n < len(o.pieces) && o.pieces[n].end() <= position; n++ {
		o.free(&o.pieces[n])
	}
	o.pieces = slices.Delete(o.pieces, 0, n)
}

func (o *outbox) free(p *piece) {
	if p.transfer == nil {
		o.mesh.buffers.put(p.data)
		return
	}
	if p.transfer.done != nil {
		o.borrowed--
	}
	o.mesh.release(p.transfer)
}

// copyBorrowed replaces up to MaxPayload bytes of a wanted transfer's data by a copy, and
// reports whether there were any. It works from the end, since acknowledgements free the front.
func (o *outbox) copyBorrowed(wanted func(*transfer) bool) bool {
	for i, p := range slices.Backward(o.pieces) {
		if p.transfer == nil || !wanted(p.transfer) {
			continue
		}
		first := max(p.start, o.acked) // of the bytes that are still needed
		from := max(first, p.end()-MaxPayload)
		tail := p.data[from-p.start:]
		copied := piece{start: from, data: append(o.mesh.buffers.get(len(tail)), tail...)}
		if from == first {
			o.free(&p)
			o.pieces[i] = copied
		} else {
			o.pieces[i].data = p.data[:from-p.start]
			o.pieces = slices.Insert(o.pieces, i+1, copied)
		}
		return true
	}
	return false
}

// discard drops the output. A transfer with bytes that were not written fails with cause.
func (o *outbox) discard(cause error) {
	for _, p := range o.pieces {
		if p.transfer != nil && p.end() > o.written {
			p.transfer.err = cause
		}
		o.free(&p)
	}
	o.pieces, o.acked, o.written = nil, o.end, o.end
}
