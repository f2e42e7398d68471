package sockets

import (
	"fmt"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/base/limits"
)

// This file handles a rank that has no descriptor left for a connection.
//
// A peer's connection then waits in the listener's queue, and to that peer the
// rank looks as if it were stopped. The rank cannot tell who is waiting without
// accepting, so it keeps a spare descriptor for that. Once the peer has
// authenticated, its link is broken with an error that names the limit.

const (
	// shortageGrace is how long a connection waits for the program to close a file.
	shortageGrace = 250 * time.Millisecond
	// reasonGrace is how long a refused connection stays open, so that the peer gets
	// the reason through the launcher before it sees the close.
	reasonGrace = 100 * time.Millisecond
)

// keepSpare opens the spare descriptor, unless it is open or there is no room yet.
func (c *connector) keepSpare() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.spare == nil && !c.closed {
		c.spare, _ = os.Open(os.DevNull) // tried again after each handshake
	}
}

func (c *connector) closeSpare() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.spare != nil {
		c.spare.Close()
		c.spare = nil
	}
}

// nextConnection accepts a connection. It returns nil once l is closed. It closes l
// itself if a connection has waited for acceptTimeout although the spare descriptor
// was given up, since only that ends the peer's wait.
func (c *connector) nextConnection(l net.Listener) net.Conn {
	for waited := time.Duration(0); waited < acceptTimeout; waited += limits.AcceptPause {
		conn, err := l.Accept()
		if err == nil {
			return conn
		}
		if !sleep(c.ctx, limits.AcceptPause) {
			return nil
		}
		switch {
		case !hasPending(l): // without a free descriptor, accept fails even then
			waited = 0
		case waited >= shortageGrace:
			c.warnOnce(c.limitError("accept a connection", err))
			c.closeSpare()
		}
	}
	fmt.Fprintf(os.Stderr, "gompi: warning: rank %d has not been able to accept a connection for %v, and now refuses all new ones\n", c.job.Rank, acceptTimeout)
	l.Close()
	return nil
}

// hasPending reports whether a connection waits in a listener's queue.
func hasPending(l net.Listener) (pending bool) {
	if raw, err := l.(*net.TCPListener).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // fails only if l is closed
			n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			pending = n > 0
		})
	}
	return pending
}

// limitError names this rank, because the text also reaches the peer.
func (c *connector) limitError(action string, err error) error {
	return fmt.Errorf("rank %d cannot %s: %w", c.job.Rank, action, limits.Explain(err))
}

// warnOnce prints the first shortage, since no call of this rank may be waiting to
// return it.
func (c *connector) warnOnce(err error) {
	c.warned.Do(func() { fmt.Fprintln(os.Stderr, "gompi: warning:", err) })
}

// refuse breaks the link to a peer for whose connection there is no descriptor,
// unless it has had one before. A rail that is lost has the failure timeout to find another.
func (c *connector) refuse(peer int, cause error) {
	err := c.limitError("keep a connection to "+c.nameOf(peer), cause)
	c.warnOnce(err)
	c.mu.Lock()
	first := !c.peerState(peer).connected()
	if first {
		c.giveUp(peer, err)
	}
	c.mu.Unlock()
	if first {
		c.wake()
		sleep(c.ctx, reasonGrace)
	}
}
