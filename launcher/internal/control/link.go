// Package control owns the protocol between the launcher and its agents.
//
// The launcher has a Link to each agent. Yamux multiplexes it into a stream of control
// messages and further streams for standard input, output and preloaded executables, each
// with its own flow control. It runs on a resume.Conn, and so outlives its transports,
// which are of three kinds:
//
//   - The agent's standard streams, usually those of ssh.
//   - A tunnel through the Link of another agent, its parent in the tree (see Branch).
//   - A connection that the launcher dials to the agent's port, when the others fail.
//
// The launcher's messages are orders, numbered in one sequence for the whole job. An order for
// many agents passes each edge of the tree once (see Uplink).
//
// The package starts no process, and acts on no message but to route it. MPI
// messages never pass through it.
package control

import (
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/gompi/gompi/internal/launcher/frame"
	"github.com/gompi/gompi/internal/launcher/resume"
)

const (
	// AgentFlag is the first argument of a process that is to be an agent.
	AgentFlag = "--gompi-agent"
	// Greeting and Version make up the line that an agent prints before the
	// link begins. Version changes with any change to this package's messages.
	Greeting = "gompi-agent "
	Version  = "2"

	// redialTime allows for making a new transport once an outage has ended.
	redialTime = time.Second
)

// Link is one end of the link.
type Link struct {
	session  *yamux.Session
	messages *yamux.Stream
	queue    *WriteQueue
	conn     *watchedConn

	suspended     atomic.Bool
	redialable    atomic.Bool
	lastOrder     atomic.Uint64 // the latest that the agent has taken, as far as this end knows
	timedOutAfter atomic.Int64  // set by KeepAlive when it ends the link
}

// watchedConn notes when bytes arrive.
type watchedConn struct {
	*resume.Conn
	received atomic.Bool
}

func (c *watchedConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	c.received.Store(true)
	return n, err
}

// Launcher makes the launcher's end.
func Launcher(conn *resume.Conn) (*Link, error) {
	return open(conn, yamux.Client, (*yamux.Session).AcceptStream)
}

func agentEnd(conn *resume.Conn) (*Link, error) {
	return open(conn, yamux.Server, (*yamux.Session).OpenStream)
}

// muxConfig lets only KeepAlive decide that the other end is dead. Yamux's own timeouts would
// end a healthy job that is suspended or whose output is blocked.
func muxConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.EnableKeepAlive = false
	config.ConnectionWriteTimeout = 365 * 24 * time.Hour
	config.StreamOpenTimeout = 0
	config.StreamCloseTimeout = 0
	config.LogOutput = io.Discard
	return config
}

func open(conn *resume.Conn,
	side func(io.ReadWriteCloser, *yamux.Config) (*yamux.Session, error),
	first func(*yamux.Session) (*yamux.Stream, error),
) (*Link, error) {
	l := &Link{conn: &watchedConn{Conn: conn}}
	var err error
	if l.session, err = side(l.conn, muxConfig()); err != nil {
		return nil, err
	}
	if l.messages, err = first(l.session); err != nil {
		l.Close()
		return nil, err
	}
	l.queue = NewWriteQueue(l.messages, l.Close)
	return l, nil
}

// Send queues a message and returns at once. It fails only for a message that
// is too large; a write error closes the link, which Receive reports.
func (l *Link) Send(m *Message) error {
	data, err := frame.Encode(m)
	if err == nil {
		l.SendEncoded(data)
	}
	return err
}

// SendEncoded is Send for a result of frame.Encode, which links may share.
func (l *Link) SendEncoded(data []byte) { l.queue.Send(data) }

// Post is Send for a message that is known to be small.
func (l *Link) Post(m *Message) {
	if l.Send(m) != nil {
		l.Close()
	}
}

// Flush returns when what was sent is within the other end's window, or the link has ended.
func (l *Link) Flush() { l.queue.Flush() }

// Receive returns the next message. Any error is the end of the link.
func (l *Link) Receive() (*Message, error) {
	for {
		m, err := frame.Read[Message](l.messages)
		if err != nil {
			if waited := time.Duration(l.timedOutAfter.Load()); waited > 0 {
				return nil, &HeartbeatError{waited}
			}
			return nil, err
		}
		if m.Kind != kindHeartbeat {
			return m, nil
		}
		if m.Seq > l.lastOrder.Load() { // an agent is never told of a later order than it has
			l.lastOrder.Store(m.Seq)
		}
		if m.Redialable {
			l.SetRedialable()
		}
	}
}

// LastOrder returns the number of the latest order that the agent is known to have. It tells with
// each heartbeat, and at once after KindSuspend.
func (l *Link) LastOrder() uint64 { return l.lastOrder.Load() }

// SetRedialable records that the launcher can dial the agent's port. Heartbeats tell the other end.
func (l *Link) SetRedialable() {
	if !l.Redialable() {
		l.conn.received.Store(true) // the shorter limit on silence counts from here
		l.redialable.Store(true)
	}
}

// Redialable reports whether SetRedialable has been called at either end.
func (l *Link) Redialable() bool { return l.redialable.Load() }

func (l *Link) sendHeartbeat() {
	l.Post(&Message{Kind: kindHeartbeat, Seq: l.lastOrder.Load(), Redialable: l.Redialable()})
}

// HeartbeatError means that KeepAlive ended the link because nothing arrived.
type HeartbeatError struct{ For time.Duration }

func (e *HeartbeatError) Error() string { return fmt.Sprintf("no answer for %v", e.For) }

// KeepAlive sends heartbeats, and closes the link after a silence that no outage shorter than
// timeout explains. From a quarter of that time on it calls silent at each heartbeat.
//
// A link that cannot be redialled must wait for TCP's own retransmission. The intervals of those
// double, so it is given twice the time.
//
// KeepAlive counts ticks rather than elapsed time, so that a process that was itself stopped does not
// time out on resuming.
func (l *Link) KeepAlive(timeout time.Duration, silent func()) {
	period := min(max(timeout/8, 10*time.Millisecond), time.Second)
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for silence := time.Duration(0); ; {
		select {
		case <-l.session.CloseChan():
			return
		case <-ticker.C:
		}
		l.sendHeartbeat()
		silence += period
		if l.conn.received.Swap(false) || l.suspended.Load() {
			silence = 0
		}
		limit := timeout
		if !l.Redialable() {
			limit = 2 * timeout
		}
		if silence >= limit+period+redialTime { // the last heartbeat may precede the outage by a period
			l.timedOutAfter.Store(int64(limit))
			l.Close()
			return
		}
		if silence >= timeout/4 {
			silent()
		}
	}
}

// Close ends the link and all its streams at once.
func (l *Link) Close() { l.session.Close() }
