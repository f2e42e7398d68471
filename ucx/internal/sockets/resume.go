package sockets

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// A rail whose connection is lost keeps its unacknowledged output, and the state of
// its input down to the byte. On the next connection each side first sends the position
// that it has read up to, and then writes from the position that it is told. So nothing
// is lost, repeated or reordered, wherever the cut fell.
//
// That connection may take another rail's path, as a detour. The rail then delivers
// what it holds, and is given nothing new until it is back on its own path.

const (
	positionSize = 8
	// A link is given up when more than maxFruitless connections in a row, over the whole
	// failure timeout, have been lost without delivering any of the output.
	maxFruitless = 8
)

// history is what a rail remembers of its earlier connections.
type history struct {
	used                      bool // one of them was resumed
	reconnections             int
	segments, retransmissions int64

	// The latest run of fruitless connections, and the output's acked position during it.
	fruitless int
	since     time.Time
	acked     int64
}

// rail returns the rail with this number, which it makes if there is none.
func (l *Link) rail(number int) *rail {
	i, found := slices.BinarySearchFunc(l.rails, number, func(r *rail, number int) int { return r.number - number })
	if !found {
		l.rails = slices.Insert(l.rails, i, &rail{connection: noConnection(), link: l, number: number, out: outbox{mesh: l.mesh}})
	}
	return l.rails[i]
}

// attach gives a rail a new connection, in place of any that it has.
func (l *Link) attach(event connEvent) {
	m, r := l.mesh, l.rail(event.rail)
	r.disconnect()
	r.connection = connection{fd: event.fd, generation: event.generation, path: event.path, detour: event.detour, session: event.session}
	l.dialled = true
	r.configure()
	m.poller.add(r)
	if r.session != nil {
		r.session.start(m, r.fd)
	}
	if hasLinux && !r.path.loopback() { // with Options.Portable too, which has no other way to end a hang
		m.watchdog.watch(r.fd, func(silent bool) { m.connector.reportSilence(l.peer, event.rail, event.generation, silent) })
	}
	if event.rail == 0 && event.generation == 1 { // the first message need not wait for the peer's Poll
		r.resume(0)
		return
	}
	binary.LittleEndian.PutUint64(r.position[:], uint64(r.received))
	if r.send(r.position[:], nil, nil) < positionSize && r.failure == 0 {
		r.failure = unix.ENOBUFS
		m.readAgain(r)
	}
	r.blocked = true
	l.railsChanged()
}

// readPosition reads the start of a connection, and reports whether the rail is resumed.
func (r *rail) readPosition() bool {
	n, errno := r.read(r.position[r.positionRead:], nil)
	r.positionRead += n
	switch {
	case n == 0 && (!wouldBlock(errno) || r.failure != 0):
		r.handleEnd(errno)
	case r.positionRead == positionSize:
		r.resume(r.peerPosition())
	case r.mayHideInput():
		r.link.mesh.readAgain(r)
	}
	return r.resumed
}

func (r *rail) peerPosition() int64 { return int64(binary.LittleEndian.Uint64(r.position[:])) }

// resume lets the rail write, from the position that the peer has read up to.
func (r *rail) resume(position int64) {
	l, o := r.link, &r.out
	if l.err == nil {
		if !o.holds(position) {
			l.Break(fmt.Errorf("the peer resumes at byte %d, which is not from %d to %d", position, o.acked, o.end))
			return
		}
		o.acknowledge(position)
		o.written = position
	}
	if r.history.used {
		r.history.reconnections++
	}
	r.resumed, r.history.used, r.blocked = true, true, r.failure != 0
	if l.hasOutput() {
		l.schedule()
	}
	l.railsChanged()
}

// disconnect closes the rail's connection, if it has one.
func (r *rail) disconnect() {
	if r.fd < 0 {
		return
	}
	m, k := r.link.mesh, readKernelStats(r.fd)
	r.history.segments += k.segments
	r.history.retransmissions += k.retransmissions
	m.poller.remove(r)
	m.watchdog.unwatch(r.fd)
	abort(r.fd)
	if r.session != nil {
		r.session.release()
	}
	r.connection, r.out.written = noConnection(), r.out.acked
	m.RequestPoll()
}

// firstError returns what has ended a connection whose latest read gave errno. The system reports
// a reset only once. After that, reads and writes fail as if the peer had closed in order.
func (c *connection) firstError(errno unix.Errno) unix.Errno {
	switch {
	case errno == unix.EFAULT:
		return errno
	case c.session != nil && c.session.errno != 0 && (c.failure == 0 || c.failure == unix.EPIPE):
		return c.session.errno
	}
	return cmp.Or(c.failure, errno)
}

// handleEnd follows the end of a connection. The rail gets another, unless that cannot help.
func (r *rail) handleEnd(errno unix.Errno) {
	errno = r.firstError(errno)
	// Ranks end their connections by a reset or after a frame that says so. A plain end of
	// the stream is the work of the system, as when a process exits.
	l, exited := r.link, errno == 0 || errno == unix.EPIPE
	var cause error = errno
	switch {
	case errno == unix.EFAULT:
		cause = fmt.Errorf("%w: a buffer of this rank's is not all valid memory; check its pointer, count and datatype", errno)
	case exited:
		cause = errors.New("closed by the peer without a disconnect frame")
	case r.session != nil && r.session.err != nil:
		cause = r.session.err
	}
	cause = fmt.Errorf("the connection over %s is lost: %w", r.path.local, cause)
	switch {
	case l.err != nil && !r.history.used:
		l.closeRail(r)
	case l.err != nil || errno == unix.EFAULT:
		l.Break(cause)
	default:
		r.reconnect(cause, exited)
	}
}

// reconnect closes the rail's connection, and asks the connector for another.
func (r *rail) reconnect(cause error, exited bool) {
	l, h, generation := r.link, &r.history, r.generation
	r.disconnect()
	if h.fruitless == 0 || h.acked != r.out.acked || r.out.acked == r.out.end {
		h.fruitless, h.since, h.acked = 0, time.Now(), r.out.acked
	}
	h.fruitless++
	c := l.mesh.connector
	if h.fruitless > maxFruitless && time.Since(h.since) > c.timeout {
		l.Break(fmt.Errorf("%w, like %d before it in %v, none of which delivered anything", cause, h.fruitless-1, c.timeout))
		return
	}
	c.reportLoss(l.peer, r.number, generation, loss{cause: cause, exited: exited, pause: min(time.Duration(h.fruitless-1)*minPause, maxUrgentPause)})
	if l.hasOutput() {
		l.schedule()
	}
	l.railsChanged()
}
