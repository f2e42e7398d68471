package sockets

import (
	"fmt"
	"slices"
	"time"

	"github.com/gompi/gompi/internal/ucx/lane"
)

const (
	// outputLimit is the most that waits to be written before Send reports the link full.
	outputLimit = 2 * (frameHeaderSize + MaxPayload)
	// burstLimit is the most that is held back to share a system call.
	burstLimit = 32 << 10
	// copyLimit is the longest body that is cheaper to copy than to send from
	// where it is.
	copyLimit = 4 << 10
)

// Link is the rails to one peer. It is a lane.Link.
//
// The first frame after a Poll or Flush is written at once, so a lone message
// never waits. Those that follow it are a burst. They are coalesced into one
// write at the next Poll or Flush, or when there are burstLimit bytes of them.
// After a streak of quick bursts the first frame is held back too.
type Link struct {
	mesh *Mesh
	peer int
	// primary carries the messages, and buffers them while it is not connected.
	primary *rail
	move    *move   // nil unless the primary is about to change
	rails   []*rail // by rising number
	usable  []*rail // those that may be given new frames
	route   lane.Route

	// err says why nothing more is sent. After the peer's disconnect frame the
	// other rails are still read; once the link is dead, all are closed.
	err       error
	dead      bool
	dialled   bool   // a connection exists, or is being made
	scheduled bool   // the link is in Mesh.sending
	wasFull   bool   // a send was refused, so freeing space counts as progress
	epoch     uint64 // Mesh.epoch when a frame was last written at once
	fullAt    uint64 // Mesh.polls at the last awaitPoll
	bursts    bursts

	reserved int // the size of the payload that Commit sends
	// head and tail are a FIFO of the transfers that have bytes not yet assigned
	// to a rail, and unassigned counts those bytes.
	head, tail *transfer
	unassigned int
}

// Err returns why the link no longer sends, or nil.
func (l *Link) Err() error { return l.err }

// MaxPayload returns the largest payload of a message.
func (l *Link) MaxPayload() int { return MaxPayload }

// Send takes a message unless the link is full. One for a peer that is gone is
// discarded.
func (l *Link) Send(h lane.Header, payload []byte) bool {
	if l.full(len(payload)) {
		return false
	}
	l.put(frameMessage, &h, payload)
	return true
}

// Control sends a frame of at most MaxControl bytes to the peer's Handler, in
// order with messages. The caller bounds their number: it is never refused.
func (l *Link) Control(h lane.Header, body []byte) { l.put(frameControl, &h, body) }

// Reserve returns room for a payload, or nil if the link is full.
func (l *Link) Reserve(n int) []byte {
	switch {
	case l.full(n):
		return nil
	case l.move != nil:
		l.move.reserved = make([]byte, n)
		return l.move.reserved
	}
	l.reserved = n
	return l.primary.out.reserve(frameHeaderSize + n)[frameHeaderSize:]
}

// Commit sends the reserved payload.
func (l *Link) Commit(h lane.Header) {
	switch {
	case l.err != nil:
	case l.move != nil:
		l.move.hold(frameMessage, &h, l.move.reserved)
	default:
		l.beginFrame(frameMessage, l.reserved, &h)
		l.primary.out.commit(frameHeaderSize + l.reserved)
		l.writeOrSchedule()
	}
}

// full reports whether a message of n bytes must be refused, and records if so.
func (l *Link) full(n int) bool {
	if l.waiting()+frameHeaderSize+n <= outputLimit && l.fullAt != l.mesh.polls {
		return false
	}
	l.wasFull = true
	return true
}

// waiting returns the bytes of the frames that were put and are not yet written.
func (l *Link) waiting() int {
	if l.move != nil {
		return l.move.size
	}
	return l.primary.buffered()
}

// put sends a frame on the primary rail, and keeps a copy of its body.
func (l *Link) put(t frameType, h *lane.Header, body []byte) {
	if l.err != nil {
		return
	}
	if l.move != nil {
		l.move.hold(t, h, body)
		return
	}
	r, room := l.primary, l.beginFrame(t, len(body), h)
	if len(body) > copyLimit && !r.blocked && r.session == nil && !l.coalesces(frameHeaderSize+len(body)) {
		l.epoch = l.mesh.epoch
		r.writeThrough(room, body)
		if !r.hasOutput() {
			return
		}
	} else {
		r.out.commit(frameHeaderSize + copy(room, body))
	}
	l.writeOrSchedule()
}

// beginFrame reserves a frame on the primary rail, writes its header, and returns the room for its body.
func (l *Link) beginFrame(t frameType, length int, h *lane.Header) []byte {
	if l.bursts.add(l.mesh.epoch, time.Now) {
		l.epoch = l.mesh.epoch
	}
	r := l.primary
	room := r.out.reserve(frameHeaderSize + length)
	r.encodeHeader(room, t|r.ackFlag(length), length, h)
	return room[frameHeaderSize:]
}

// coalesces reports whether the output, with n more bytes, is a burst to hold back.
func (l *Link) coalesces(n int) bool {
	return l.epoch == l.mesh.epoch && l.primary.out.unsent()+n < burstLimit
}

// writeOrSchedule writes the primary rail's output now, unless it is held back or
// the socket is full.
func (l *Link) writeOrSchedule() {
	if r := l.primary; !r.blocked && !l.coalesces(0) {
		l.epoch = l.mesh.epoch
		r.write()
		if !r.blocked {
			return
		}
	}
	l.schedule()
}

// schedule leaves the link's output to Poll, and connects if that has not begun.
func (l *Link) schedule() {
	m := l.mesh
	if !l.scheduled {
		l.scheduled = true
		m.sending = append(m.sending, l)
	}
	if !l.dialled {
		l.dialled = true
		m.connector.dial(l.peer)
	}
	m.wakeWorker()
}

func (l *Link) hasOutput() bool {
	return l.err == nil && (l.head != nil || l.move != nil || slices.ContainsFunc(l.rails, (*rail).hasOutput))
}

// stopSending discards the output and fails the transfers.
func (l *Link) stopSending(cause error) {
	l.err, l.move = cause, nil
	for _, r := range l.rails {
		r.out.discard(cause)
	}
	for t := l.head; t != nil; t = l.head {
		l.head, t.err = t.next, cause
		l.mesh.release(t)
	}
	l.tail, l.unassigned = nil, 0
	l.mesh.connector.forget(l.peer)
	l.mesh.RequestPoll()
}

// handleDisconnect handles the peer's disconnect frame on r. Other rails may still
// have data to read, unless they are down: the peer no longer resumes them.
func (l *Link) handleDisconnect(r *rail) {
	if i := slices.IndexFunc(l.rails, func(r *rail) bool { return r.fd < 0 && r.history.used && !r.closed }); i >= 0 {
		l.Break(fmt.Errorf("the peer left while the connection over %s was lost", l.rails[i].home.local))
		return
	}
	l.stopSending(ErrPeerClosed)
	l.closeRail(r)
}

// closeRail closes a rail on which no data can have been lost.
func (l *Link) closeRail(r *rail) {
	r.close()
	if !slices.ContainsFunc(l.rails, func(r *rail) bool { return r.fd >= 0 }) {
		l.mesh.handler.Lost(l.peer, l.err)
		if l.mesh.connector.isExternal(l.peer) {
			l.Break(l.err)
		}
	}
}

// close ends the rail for good. Its input buffer is left to the collector, since a
// callback that has led here may still be reading it.
func (r *rail) close() {
	r.disconnect()
	r.link.mesh.buffers.lent -= cap(r.in)
	r.closed, r.in = true, nil
}

// Break fails the link, and has the next Poll report that to Sink.Broken.
func (l *Link) Break(cause error) {
	if l.dead {
		return
	}
	m := l.mesh
	cause = fmt.Errorf("%s lane: %w", m.name, cause)
	m.callbacks = append(m.callbacks, callback{peer: l.peer, err: cause})
	l.fail(cause)
}

// fail closes every rail and fails the transfers, without telling the sink.
func (l *Link) fail(cause error) {
	if l.dead {
		return
	}
	l.dead = true
	for _, r := range l.rails {
		// Where a frame can still be sent, it spares the peer an attempt to reconnect.
		if l.err == nil && !r.blocked && !r.hasOutput() {
			r.appendSignal(frameAbort)
			r.out.written += int64(r.send(r.out.next()))
		}
	}
	l.stopSending(cause)
	for _, r := range l.rails {
		r.close()
	}
	l.mesh.handler.Lost(l.peer, cause)
}
