// Package control owns the protocol between the launcher and an agent. The link
// is one byte stream, usually the standard streams of ssh. Yamux multiplexes it
// into a stream of control messages and further streams for standard input,
// output and preloaded executables, each with its own flow control.
//
// The package starts no process and acts on no message but the heartbeat. MPI
// messages never pass through it.
package control

import (
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/gompi/gompi/internal/launcher/frame"
)

const (
	// AgentFlag is the first argument of a process that is to be an agent.
	AgentFlag = "--gompi-agent"
	// Greeting and Version make up the line that an agent prints before the
	// link begins. Version changes with any change to this package's messages.
	Greeting = "gompi-agent "
	Version  = "2"

	// KeepAlive ends a link after this many heartbeat periods without a byte.
	maxMissedHeartbeats = 20
	// Heartbeat is the usual time between heartbeats.
	Heartbeat = time.Second
)

// Link is one end of the link.
type Link struct {
	session       *yamux.Session
	messages      *yamux.Stream
	queue         *WriteQueue
	pipe          *pipe
	suspended     atomic.Bool
	timedOutAfter atomic.Int64 // set by KeepAlive when it ends the link
}

// pipe joins two one-way streams and notes when bytes arrive.
type pipe struct {
	in       io.ReadCloser
	out      io.WriteCloser
	received atomic.Bool
}

func (p *pipe) Read(b []byte) (int, error) {
	n, err := p.in.Read(b)
	p.received.Store(true)
	return n, err
}

func (p *pipe) Write(b []byte) (int, error) { return p.out.Write(b) }

func (p *pipe) Close() error {
	p.out.Close()
	return p.in.Close()
}

// Launcher makes the launcher's end. Closing in must interrupt its Read.
func Launcher(in io.ReadCloser, out io.WriteCloser) (*Link, error) {
	return open(in, out, yamux.Client, (*yamux.Session).AcceptStream)
}

// Agent makes the agent's end. Closing in must interrupt its Read.
func Agent(in io.ReadCloser, out io.WriteCloser) (*Link, error) {
	return open(in, out, yamux.Server, (*yamux.Session).OpenStream)
}

func open(in io.ReadCloser, out io.WriteCloser,
	side func(io.ReadWriteCloser, *yamux.Config) (*yamux.Session, error),
	first func(*yamux.Session) (*yamux.Stream, error),
) (*Link, error) {
	// Only KeepAlive decides that the other end is dead. Yamux's own timeouts would
	// end a healthy job that is suspended or whose output is blocked.
	config := yamux.DefaultConfig()
	config.EnableKeepAlive = false
	config.ConnectionWriteTimeout = 365 * 24 * time.Hour
	config.StreamOpenTimeout = 0
	config.StreamCloseTimeout = 0
	config.LogOutput = io.Discard
	l := &Link{pipe: &pipe{in: in, out: out}}
	var err error
	if l.session, err = side(l.pipe, config); err != nil {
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
		l.queue.Send(data)
	}
	return err
}

// Post is Send for a message that is known to be small.
func (l *Link) Post(m *Message) {
	if l.Send(m) != nil {
		l.Close()
	}
}

// Flush returns when what was sent has been written, or the link has ended.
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
			l.suspended.Store(m.Kind == KindSuspend)
			return m, nil
		}
	}
}

// HeartbeatError means that KeepAlive ended the link because nothing arrived.
type HeartbeatError struct{ For time.Duration }

func (e *HeartbeatError) Error() string { return fmt.Sprintf("no answer for %v", e.For) }

// KeepAlive sends a heartbeat every period, and closes the link when nothing has
// arrived for maxMissedHeartbeats periods. It counts ticks rather than elapsed
// time, so that a process that was itself stopped does not time out on resuming.
func (l *Link) KeepAlive(period time.Duration) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for missed := 0; missed < maxMissedHeartbeats; missed++ {
		select {
		case <-l.session.CloseChan():
			return
		case <-ticker.C:
		}
		l.Post(&Message{Kind: kindHeartbeat})
		if l.pipe.received.Swap(false) || l.suspended.Load() {
			missed = -1
		}
	}
	l.timedOutAfter.Store(int64(maxMissedHeartbeats * period))
	l.Close()
}

// Close ends the link and all its streams.
func (l *Link) Close() { l.session.Close() }
