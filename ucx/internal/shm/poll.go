package shm

import (
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/gompi/gompi/internal/ucx/lane"
)

// A Poll looks at the doorbell and at the active rings. A doorbell costs its message one
// more trip of a cache line, so a few rings always stay active. Beyond those, a ring that has
// been silent for about as many looks as a doorbell costs is left to the doorbell.
const (
	alwaysActive  = 8
	pollsPerSweep = 128
)

// Poll implements lane.Lane.
func (l *Lane) Poll() (moved bool) {
	if atomic.LoadUint32(l.mailbox.rung) != 0 {
		l.answerDoorbell()
	}
	for _, r := range l.active {
		if r.inBursts {
			r.watchSecond()
		}
		if r.ready() {
			r.drain()
			moved = true
		}
	}
	if len(l.active) > alwaysActive {
		l.polls++
		if l.polls%pollsPerSweep == 0 {
			l.sweep()
		}
	}
	if len(l.blocked) > 0 && l.unblock() {
		moved = true
	}
	return moved
}

// answerDoorbell makes the rings of the senders that have rung active.
func (l *Lane) answerDoorbell() {
	atomic.StoreUint32(l.mailbox.rung, 0)
	for i := range l.mailbox.senders {
		if atomic.LoadUint64(&l.mailbox.senders[i]) == 0 {
			continue
		}
		for word := atomic.SwapUint64(&l.mailbox.senders[i], 0); word != 0; word &= word - 1 {
			if bit := bits.TrailingZeros64(word); i < len(l.mailbox.senders)-1 {
				l.activate(64*i + bit)
			} else {
				l.answerExternal(bit)
			}
		}
	}
}

func (l *Lane) activate(from int) {
	p := &l.peers[from]
	if p.reader == nil && !p.dropped {
		ring, ok := l.openRing(l.me, from, from)
		p.dropped = !ok
		if ok {
			p.reader = &reader{next: ring.slot(0), ring: ring, lane: l, answers: p.writer, sender: &l.mailboxes[from], peer: l.ranks[from]}
		}
	}
	if p.reader != nil {
		l.poll(p.reader)
	}
}

// poll makes a ring active.
func (l *Lane) poll(r *reader) {
	if !r.active {
		r.active, l.active = true, append(l.active, r)
		atomic.StoreUint32(&r.polled, 1)
	}
}

// sweep stops polling the rings that have been silent since the last sweep.
func (l *Lane) sweep() {
	excess := len(l.active) - alwaysActive
	l.active = slices.DeleteFunc(l.active, func(r *reader) bool {
		if r.swept == r.at.slots && excess > 0 {
			atomic.StoreUint32(&r.polled, 0)
			if r.active = r.ready(); r.active { // its sender may not have seen the flag fall
				atomic.StoreUint32(&r.polled, 1)
			} else {
				excess--
			}
		}
		r.swept = r.at.slots
		return !r.active
	})
}

// unblock reports whether a full link has gained room.
func (l *Lane) unblock() bool {
	before := len(l.blocked)
	l.blocked = slices.DeleteFunc(l.blocked, func(w *writer) bool {
		w.blocked = !w.refresh()
		return !w.blocked
	})
	return len(l.blocked) < before
}

// Arm implements lane.Lane.
func (l *Lane) Arm(watch []lane.Watch) ([]lane.Watch, bool) {
	state := uint32(asleep)
	if len(l.blocked) > 0 {
		state = asleepForRoom
	}
	atomic.StoreUint32(l.mailbox.sleep, state)
	if fd, ok := l.domain.wakeFD(); ok {
		watch = append(watch, lane.Watch{FD: int32(fd)})
	}
	waiting := atomic.LoadUint32(l.mailbox.rung) != 0 || slices.ContainsFunc(l.active, (*reader).ready) || l.unblock()
	return watch, !waiting
}

// Disarm implements lane.Lane.
func (l *Lane) Disarm() {
	atomic.StoreUint32(l.mailbox.sleep, awake)
	l.domain.clearWake()
}
