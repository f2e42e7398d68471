package sockets

import (
	"errors"

	"golang.org/x/sys/unix"
)

// pollBudget is about the most that one Poll reads from a rail, or writes to a link.
const pollBudget = 4 << 20

var errPeerGaveUp = errors.New("the peer has given up its link to this rank")

// read fills a and then b. Its error counts only if it has read nothing.
func (r *rail) read(a, b []byte) (int, unix.Errno) {
	if r.session != nil {
		return r.session.read(a, b)
	}
	return r.link.mesh.system.read(r.fd, a, b)
}

// mayHideInput reports whether the next read could give something, or the end of the
// connection, without the socket becoming readable.
func (r *rail) mayHideInput() bool { return r.failure != 0 || r.session != nil && r.session.unread }

// readAgain has the next Poll read r, whether or not its socket is readable.
func (m *Mesh) readAgain(r *rail) {
	if !r.unread {
		r.unread = true
		m.unread = append(m.unread, r)
	}
	m.RequestPoll()
}

// receiveUnread reads the rails that readAgain has listed before this call.
func (m *Mesh) receiveUnread() {
	count := len(m.unread)
	for i := range count {
		r := m.unread[i]
		r.unread = false
		r.receive()
	}
	m.unread = m.unread[:copy(m.unread, m.unread[count:])]
}

// receive reads and delivers until the socket is empty or the budget is spent.
// Any callback may close the rail.
func (r *rail) receive() {
	if r.fd < 0 || !r.resumed && !r.readPosition() {
		return
	}
	m := r.link.mesh
	for budget := pollBudget; budget > 0 && !r.closed; {
		if m.scratch == nil {
			m.scratch = m.buffers.get(largeBuffer)
		}
		buffer := m.scratch
		if r.in != nil {
			buffer = r.in
		}
		// The rest of a fragment is read into its destination, and only the next
		// frame's header into the buffer.
		first, second := buffer[len(buffer):largeBuffer], []byte(nil)
		if r.fragment.Received < r.fragment.Size {
			place := r.place(r.fragment.Size - r.fragment.Received)
			if r.closed {
				return
			}
			if place != nil {
				first, second = place, first[:frameHeaderSize]
			}
		}
		// This is r.read, spelled out: every return that follows a system call is mispredicted.
		var n int
		var errno unix.Errno
		if r.session == nil {
			n, errno = m.system.read(r.fd, first, second)
		} else {
			n, errno = r.session.read(first, second)
		}
		if n == 0 {
			if !wouldBlock(errno) || r.failure != 0 {
				r.handleEnd(errno)
			}
			return
		}
		m.progressed = true
		r.received += int64(n)
		budget -= n
		buffered := n
		if second != nil {
			placed := min(n, len(first))
			buffered -= placed
			r.arrived(placed)
		}
		r.savePartial(r.parse(buffer[:len(buffer)+buffered]), buffer)
		if r.received-r.told >= ackInterval {
			r.ackNow()
		}
		if n < len(first)+len(second) {
			break
		}
	}
	if r.mayHideInput() {
		m.readAgain(r)
	}
}

// savePartial moves rest, the start of an unfinished frame, to the front of the
// buffer that it is in. The rail owns that buffer until the frame is complete.
func (r *rail) savePartial(rest, buffer []byte) {
	m := r.link.mesh
	switch {
	case r.closed:
	case len(rest) > 0:
		if r.in == nil {
			m.scratch = nil
		}
		r.in = append(buffer[:0], rest...)
	case r.in != nil:
		m.buffers.put(r.in)
		r.in = nil
	}
}

// parse delivers what it can of input, and returns the rest.
func (r *rail) parse(input []byte) []byte {
	l, m := r.link, r.link.mesh
	for !r.closed {
		if n := min(r.fragment.Size-r.fragment.Received, len(input)); n > 0 {
			copy(r.place(n), input[:n])
			r.arrived(n)
			input = input[n:]
			continue
		}
		if len(input) < frameHeaderSize {
			break
		}
		p, err := decodeFrameHeader((*[frameHeaderSize]byte)(input), &m.header)
		if err != nil {
			l.Break(err)
			break
		}
		if p.ack != uint32(r.out.acked) {
			r.handleAck(p)
		}
		kind, body := p.kind&^flagAckSoon, input[frameHeaderSize:]
		if r.closed || kind != frameFragment && len(body) < p.length {
			break
		}
		if p.kind&flagAckSoon != 0 {
			r.ackSoon()
		}
		if kind == frameFragment {
			h := decodeFragmentHeader(m.header)
			r.fragment, input = Fragment{Header: h.lane, Offset: h.offset, Size: p.length}, body
			if p.length == 0 {
				r.arrived(0)
			}
			continue
		}
		body, input = body[:p.length:p.length], body[p.length:]
		switch kind {
		case frameMessage:
			m.sink.Deliver(l.peer, &m.header, body)
		case frameControl:
			if err := m.handler.Control(l.peer, &m.header, body); err != nil {
				l.Break(err)
			}
		case frameAckRequest:
			r.ackNow()
		case frameDisconnect:
			l.handleDisconnect(r)
		case frameAbort:
			l.Break(errPeerGaveUp)
		}
	}
	return input
}

// place returns the destination of the fragment's next n bytes, or nil to discard them.
func (r *rail) place(n int) []byte {
	if r.fragment.Discarded {
		return nil
	}
	place := r.link.mesh.handler.Place(r.link.peer, &r.fragment, n)
	if len(place) != n {
		r.fragment.Discarded = true
		return nil
	}
	return place
}

func (r *rail) arrived(n int) {
	f := &r.fragment
	f.Received += n
	if r.closed {
		return
	}
	if f.Received == f.Size && f.Size > copyLimit { // it is likely to be kept in its sender's memory
		r.ackSoon()
	}
	r.link.mesh.handler.Arrived(r.link.peer, f, n)
}
