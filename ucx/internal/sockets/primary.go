package sockets

import (
	"slices"

	"github.com/gompi/gompi/internal/ucx/lane"
)

// Messages and control frames keep their order because one rail, the primary, carries
// them all. Each side chooses its own, and the receiver need not know which: before the
// sender uses another, it waits until the old one's frames are acknowledged, and so delivered.

// fasterBy is how much faster a rail must prove, to overrule what the interfaces report.
const fasterBy = 2

// move is a change of the primary rail that is under way.
type move struct {
	to *rail
	// after is the position in the primary's output that must be acknowledged first.
	after int64
	// held waits for the new primary, and would take size bytes there.
	held []heldFrame
	size int
	// reserved is the payload that Commit sends.
	reserved []byte
}

type heldFrame struct {
	kind   frameType
	header lane.Header
	body   []byte
}

func (m *move) hold(t frameType, h *lane.Header, body []byte) {
	m.held = append(m.held, heldFrame{t, *h, slices.Clone(body)})
	m.size += frameHeaderSize + len(body)
}

// railsChanged follows the loss or the return of a connection.
func (l *Link) railsChanged() {
	atHome := slices.ContainsFunc(l.rails, func(r *rail) bool { return r.resumed && !r.detour })
	l.usable = l.usable[:0]
	for _, r := range l.rails {
		if r.resumed && (!r.detour || !atHome) {
			l.usable = append(l.usable, r)
		}
	}
	l.updateRoute()
	l.choosePrimary()
	l.continueMove()
	l.mesh.RequestPoll()
}

// choosePrimary begins a move if another rail is better. It writes nothing.
func (l *Link) choosePrimary() {
	if l.err != nil || len(l.usable) == 0 {
		return
	}
	best := l.primary
	if l.move != nil {
		best = l.move.to
	}
	if !slices.Contains(l.usable, best) {
		best = l.usable[0]
	}
	for _, r := range l.usable {
		if r.outruns(best) {
			best = r
		}
	}
	switch old := l.primary; {
	case l.move != nil:
		l.move.to = best
	case best == old:
	case old.out.acked == old.out.end:
		l.primary = best
	default:
		l.move = &move{to: best, after: old.out.end}
		old.appendSignal(frameAckRequest)
		l.schedule()
	}
}

// outruns reports whether r is better for messages than other. The speed that their
// interfaces report decides, and then their distance, unless measurements say otherwise.
func (r *rail) outruns(other *rail) bool {
	own, others := r.home.reportedRate(), other.home.reportedRate()
	switch {
	case r.provesFaster(other):
		return true
	case other.provesFaster(r):
		return false
	}
	return own > others || own == others && r.home.distance < other.home.distance
}

// provesFaster reports whether other has been measured as much slower than r. Until r is measured
// too it is believed only if it reports no lower speed, since the receiver may have been the limit.
func (r *rail) provesFaster(other *rail) bool {
	speed := r.estimator.peak
	if r.estimator.samples < enoughSamples && r.home.reportedRate() >= other.home.reportedRate() {
		speed = max(speed, initialEstimate(r.home).rate)
	}
	return other.estimator.samples >= enoughSamples && speed > fasterBy*other.estimator.peak
}

// continueMove ends the move, if there is one and it need wait no longer.
func (l *Link) continueMove() {
	if m := l.move; m != nil && (m.to == l.primary || l.primary.out.acked >= m.after) {
		l.endMove(m.to)
	}
}

// endMove makes r the primary rail, and queues the held frames on it.
func (l *Link) endMove(r *rail) {
	held := l.move.held
	l.primary, l.move, l.wasFull = r, nil, false
	for _, f := range held {
		r.out.commit(frameHeaderSize + copy(l.beginFrame(f.kind, len(f.body), &f.header), f.body))
	}
	l.schedule()
	l.mesh.RequestPoll()
}
