package sockets

import (
	"errors"
	"slices"
)

// A rail keeps its output until the peer's process has read it. TCP's own
// acknowledgement is not enough, since a reset can discard what the peer's kernel holds.
//
// Every frame carries an acknowledgement, so a dialogue needs no further frames. A
// receiver sends a frameAck when it is idle, if a fragment has ended or the sender has
// asked, and in any case after each ackInterval.
//
// Messages are kept as copies. A transfer is kept in the caller's memory, so waiting
// for its last acknowledgement would add a round trip to each rendezvous, and much more
// if the receiver has gone off to compute. Instead, a sender that has nothing else to
// do copies what is left of it. The copy and the acknowledgement race, and either
// completes the transfer. So nothing depends on a receiver being idle.

const (
	// ackInterval is the most that a receiver leaves unacknowledged at the end of a Poll.
	ackInterval = 1 << 20
	// requestInterval is how often a sender of messages asks for an acknowledgement, which
	// keeps its buffers few enough to stay in the cache.
	requestInterval = 256 << 10
	// bufferBudget is the memory of a mesh's buffers above which it asks with every message.
	bufferBudget = 4 << 20
	// maxBusyPolls is how many Polls in a row may put off the work for idle times.
	maxBusyPolls = 16
	// copyRate is a low estimate of the bytes that are copied in a nanosecond.
	copyRate = 5
)

// ackState is a rail's record of acknowledgements.
type ackState struct {
	told  int64 // the input position in the last frame that was queued
	owed  int64 // the input position that is to be acknowledged when idle
	asked int64 // the end of the output at the last flagAckSoon
	// listed is true while the rail is in Mesh.idleWork.
	listed bool
}

// ackFlag returns the flag for the next message's frame.
func (r *rail) ackFlag(length int) frameType {
	o := &r.out
	end := o.end + int64(length)
	if end-max(r.asked, o.acked) < requestInterval && (o.mesh.buffers.lent <= bufferBudget || end-o.acked < smallBuffer/2) {
		return 0
	}
	r.asked = end
	return flagAckSoon
}

// handleAck takes a frame's acknowledgement. One that is sent again after a
// reconnection may be out of date.
func (r *rail) handleAck(ack uint32) {
	o := &r.out
	more := int64(int32(ack - uint32(o.acked)))
	switch {
	case more <= 0:
	case o.acked+more > o.written:
		r.link.Break(errors.New("the peer sent a malformed frame, which acknowledges bytes that were not sent"))
	default:
		o.acknowledge(o.acked + more)
		if r.link.move != nil {
			r.link.continueMove()
		}
	}
}

// ackSoon has the input so far acknowledged when the mesh is idle, unless a frame does so before.
func (r *rail) ackSoon() {
	r.owed = r.received
	r.leaveIdleWork()
}

func (r *rail) ackNow() {
	if r.link.err == nil {
		r.signal(frameAck)
	}
}

func (r *rail) leaveIdleWork() {
	if m := r.link.mesh; !r.listed {
		r.listed = true
		m.idleWork = append(m.idleWork, r)
	}
}

// doIdleWork sends the acknowledgements that are owed, and copies a part of the
// transfers that wait only for one. Copying counts as progress.
func (m *Mesh) doIdleWork() {
	m.busyPolls = 0
	m.idleWork = slices.DeleteFunc(m.idleWork, func(r *rail) bool {
		if r.told < r.owed {
			r.ackNow()
		}
		if r.out.borrowed > 0 && r.worthCopying() && r.out.copyBorrowed((*transfer).awaited) {
			m.RequestPoll()
		}
		r.listed = r.out.borrowed > 0
		return !r.listed
	})
}

// worthCopying reports whether the unacknowledged output has all been written, and is
// either too short to be acknowledged for certain, or quicker to copy than a round trip.
func (r *rail) worthCopying() bool {
	left := float64(r.out.end - r.out.acked)
	return r.link.head == nil && r.out.unsent() == 0 && left < max(ackInterval, 2*r.estimator.latency*copyRate)
}
