package sockets

import (
	"errors"
	"slices"
	"time"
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
// completes the transfer. So nothing depends on a receiver being idle. If the peer answered
// the last transfer with a message, the copy begins late, since the answer makes it needless.

const (
	// ackInterval is the most that a receiver reads without acknowledging it.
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
	// answered is true if a message acknowledged the end of the last transfer, with nothing
	// sent since. Then waitingSince is when the present one was found to lack only that, or 0.
	answered     bool
	waitingSince time.Duration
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
	if r.asked-o.acked >= requestInterval {
		r.link.awaitPoll()
	}
	r.asked = end
	return flagAckSoon
}

// awaitPoll makes the link full until the next Poll, which may find acknowledgements. A long
// burst of sends would otherwise be copied to ever more memory, outside the cache.
func (l *Link) awaitPoll() {
	l.fullAt = l.mesh.polls
	l.mesh.RequestPoll()
}

// handleAck takes a frame's acknowledgement. One that is sent again after a
// reconnection may be out of date.
func (r *rail) handleAck(p framePrefix) {
	o := &r.out
	more := int64(int32(p.ack - uint32(o.acked)))
	switch {
	case more <= 0:
	case o.acked+more > o.written:
		r.link.Break(errors.New("the peer sent a malformed frame, which acknowledges bytes that were not sent"))
	default:
		if o.acked < r.fragmentEnd && o.acked+more >= r.fragmentEnd {
			r.answered, r.waitingSince = p.kind != frameAck && o.end == r.fragmentEnd, 0
		}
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
// transfers that wait only for one. Copying counts as progress. Nothing is put off before a sleep.
func (m *Mesh) doIdleWork(beforeSleep bool) {
	m.busyPolls = 0
	m.idleWork = slices.DeleteFunc(m.idleWork, func(r *rail) bool {
		if r.told < r.owed {
			r.ackNow()
		}
		if r.out.borrowed > 0 && r.worthCopying() && (beforeSleep || !r.expectsAnswer()) && r.out.copyBorrowed((*transfer).awaited) {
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

// expectsAnswer reports whether the peer's answer to a transfer is not yet overdue.
func (r *rail) expectsAnswer() bool {
	if !r.answered {
		return false
	}
	now, e := time.Since(r.link.mesh.created), &r.estimator
	if r.waitingSince == 0 {
		r.waitingSince = now
	}
	due := 2 * (2*e.latency + float64(r.out.end-r.out.acked)/e.rate)
	r.answered = float64(now-r.waitingSince) < due
	return r.answered
}
