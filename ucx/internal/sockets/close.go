package sockets

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// linger is how long Close waits while no peer acknowledges anything. After that
// the kernel goes on sending by itself.
const linger = 5 * time.Second

// Close sends a disconnect frame on every rail, and waits until the peers' hosts
// have acknowledged it. Closing a socket sooner would answer unread or later input
// with a reset, which destroys the output that is still on its way.
func (m *Mesh) Close() error {
	m.armed = false
	m.connector.close()
	m.handleConnEvents()
	m.watchdog.stop()
	for _, l := range m.links {
		if l != nil && l.move != nil {
			l.endMove(l.primary)
		}
	}
	m.poller.close()
	var closing []*closingRail
	for _, r := range m.poller.rails {
		if r.link.err != nil {
			abort(r.fd)
			continue
		}
		// A peer that has acknowledged everything can only resume at the end.
		closing = append(closing, &closingRail{rail: r, writable: r.resumed || r.out.acked == r.out.end})
		r.appendSignal(frameDisconnect)
	}
	var discard []byte
	if len(closing) > 0 {
		discard = make([]byte, 16<<10)
	}
	for progress, last := int64(0), time.Now(); len(closing) > 0; {
		var delivered int64
		var fds []unix.PollFd
		late := time.Since(last) > linger
		closing = slices.DeleteFunc(closing, func(r *closingRail) bool {
			if r.step(discard) || late {
				unix.Close(r.fd)
				return true
			}
			delivered += r.delivered
			fds = append(fds, unix.PollFd{Fd: int32(r.fd), Events: unix.POLLIN})
			return false
		})
		if delivered != progress {
			progress, last = delivered, time.Now()
		}
		if len(fds) > 0 {
			_, _ = unix.Poll(fds, 1) // no event signals a TCP acknowledgement
		}
	}
	m.poller, m.sending, m.unread, m.idleWork, m.callbacks, m.active = poller{}, nil, nil, nil, nil, false
	return nil
}

// closingRail is a rail during Close.
type closingRail struct {
	*rail
	writable  bool  // the position from which to write is known
	shut      bool  // the socket is shut down for writing
	delivered int64 // bytes that the peer's host has acknowledged
}

// step sends output and discards input. It reports whether the socket may be
// closed: the peer's host has all the output, or the peer has closed its end.
func (r *closingRail) step(discard []byte) bool {
	system := r.link.mesh.system
	if !r.writable {
		return !r.awaitPosition()
	}
	for r.hasOutput() {
		r.out.written += int64(r.send(r.out.next()))
		if r.blocked {
			break
		}
	}
	if !r.hasOutput() && !r.shut {
		r.shut = true
		_ = unix.Shutdown(r.fd, unix.SHUT_WR) // if it is reset, reading says so
	}
	for range pollBudget / len(discard) {
		n, errno := system.read(r.fd, discard, nil)
		if wouldBlock(errno) {
			break
		}
		if n == 0 {
			return true
		}
	}
	inSocket, known := system.unacknowledged(r.fd)
	r.delivered = r.sent - int64(inSocket)
	return r.shut && known && inSocket <= 1 // the FIN counts as a byte
}

// awaitPosition reads the start of the connection, and reports whether that is worth going on with.
func (r *closingRail) awaitPosition() bool {
	n, errno := r.read(r.position[r.positionRead:], nil)
	r.positionRead += n
	if r.positionRead < positionSize {
		return n > 0 || wouldBlock(errno)
	}
	r.out.written, r.writable = r.peerPosition(), true
	return r.out.holds(r.out.written)
}
