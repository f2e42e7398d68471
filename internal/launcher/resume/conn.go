// Package resume keeps a byte stream between two processes of a job whole while the
// connections under it come and go. It carries the control plane: the links between the
// launcher and its agents, and those between ranks that gompirun did not start.
//
// A Conn numbers its bytes, and keeps each until the other end has read it. Over a new
// transport it sends those again, and the other end skips what it has. A Party makes
// authenticated TCP transports, and its Connect and Listen give Conns that redial by
// themselves.
//
// The package reads nothing of what it carries. MPI messages never pass through it.
package resume

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"time"
)

const (
	// window is the most bytes that may have been written and not yet read by the other end.
	window = 4 << 20
	// maxPayload bounds one frame. Reading that much also causes an acknowledgement.
	maxPayload = 64 << 10
	headerSize = 21
)

var errProtocol = errors.New("the peer's stream is damaged")

// header precedes each frame's payload.
type header struct {
	offset uint64 // of the payload in the sender's stream
	ack    uint64 // how much the sender has read of the receiver's stream
	size   uint32
	last   bool // the sender has closed, and its stream ends with this frame
}

func (h header) appendTo(b []byte) []byte {
	b = binary.BigEndian.AppendUint64(b, h.offset)
	b = binary.BigEndian.AppendUint64(b, h.ack)
	b = binary.BigEndian.AppendUint32(b, h.size)
	if h.last {
		return append(b, 1)
	}
	return append(b, 0)
}

func decodeHeader(b *[headerSize]byte) header {
	return header{binary.BigEndian.Uint64(b[:]), binary.BigEndian.Uint64(b[8:]), binary.BigEndian.Uint32(b[16:]), b[20] != 0}
}

// Conn is one end of a stream. Its methods are safe for concurrent use, and the bytes
// of one Write stay together.
type Conn struct {
	done    chan struct{}
	writing sync.Mutex // held across a Write

	mu                           sync.Mutex
	readable, writable, sendable sync.Cond
	current                      *attachment  // nil between transports
	unread                       bytes.Buffer // what has arrived, from offset read
	kept                         bytes.Buffer // what was written, from offset acked
	read, acked                  uint64
	closing                      bool  // Shutdown has been called
	err                          error // why the stream has ended
}

// attachment is a Conn's use of one transport.
type attachment struct {
	transport io.ReadWriteCloser
	sent      uint64 // the offset up to which kept has gone out
	told      uint64 // the latest ack that has gone out
	sentLast  bool
	writeErr  chan error
}

// NewConn returns a stream that has no transport yet.
func NewConn() *Conn {
	c := &Conn{done: make(chan struct{})}
	c.readable.L, c.writable.L, c.sendable.L = &c.mu, &c.mu, &c.mu
	return c
}

// Carry closes the present transport, if there is one, and runs the stream over t until that
// breaks. It then closes t and returns why, which is io.EOF if the other side has closed it.
// The result is nil if the stream has ended or moved on. Closing t must interrupt its Read and Write.
func (c *Conn) Carry(t io.ReadWriteCloser) error { return c.Attach(t)() }

// Attach is the part of Carry that does not wait, and returns the rest.
func (c *Conn) Attach(t io.ReadWriteCloser) (carry func() error) {
	a := &attachment{transport: t, writeErr: make(chan error, 1)}
	c.mu.Lock()
	previous := a
	if c.err == nil {
		previous, c.current = c.current, a
	}
	c.sendable.Broadcast()
	c.mu.Unlock()
	if previous != nil {
		previous.transport.Close()
	}
	go func() { a.writeErr <- c.send(a) }()
	return func() error {
		err := c.receive(a)
		c.mu.Lock()
		broken, closed := c.current == a, a.sentLast
		if broken {
			c.current = nil
			c.sendable.Broadcast()
		}
		c.mu.Unlock()
		t.Close()
		if !broken {
			return nil
		}
		// A socket reports a reset once. If a write has taken that, a read sees only an end.
		if writeErr := <-a.writeErr; isFault(writeErr) {
			return writeErr
		}
		if errors.Is(err, errProtocol) || closed && errors.Is(err, io.EOF) {
			c.Fail(err)
			return nil
		}
		return err
	}
}

// isFault reports whether the network has caused an error, rather than a close by either side.
func isFault(err error) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	return ok && errno != syscall.EPIPE
}

// send writes frames for as long as a is current.
func (c *Conn) send(a *attachment) error {
	var frame []byte
	for {
		var ok bool
		if frame, ok = c.nextFrame(a, frame[:0]); !ok {
			return nil
		}
		if _, err := a.transport.Write(frame); err != nil {
			return err
		}
	}
}

// nextFrame waits until there is something to send, and appends it to b.
func (c *Conn) nextFrame(a *attachment, b []byte) (_ []byte, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.current == a {
		a.sent = max(a.sent, c.acked)
		unsent := c.kept.Bytes()[a.sent-c.acked:]
		payload := unsent[:min(len(unsent), maxPayload)]
		last := c.closing && !a.sentLast && len(payload) == len(unsent)
		if len(payload) == 0 && !last && c.read-a.told < maxPayload {
			c.sendable.Wait()
			continue
		}
		b = header{a.sent, c.read, uint32(len(payload)), last}.appendTo(b)
		a.sent, a.told, a.sentLast = a.sent+uint64(len(payload)), c.read, a.sentLast || last
		return append(b, payload...), true
	}
	return nil, false
}

func (c *Conn) receive(a *attachment) error {
	r := bufio.NewReader(a.transport)
	var encoded [headerSize]byte
	var payload []byte
	for {
		_, err := io.ReadFull(r, encoded[:])
		h := decodeHeader(&encoded)
		if err == nil && h.size > maxPayload {
			err = errProtocol
		}
		if err == nil {
			payload = append(payload[:0], make([]byte, h.size)...)
			_, err = io.ReadFull(r, payload)
		}
		if err == nil {
			err = c.take(h, payload)
		}
		switch {
		case errors.Is(err, io.ErrUnexpectedEOF):
			return io.EOF
		case err != nil:
			return err
		case h.last:
			c.Fail(io.EOF)
			return nil
		}
	}
}

// take stores what is new in a frame.
func (c *Conn) take(h header, payload []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	arrived := c.read + uint64(c.unread.Len())
	if h.offset > arrived || h.offset+uint64(h.size) > c.read+window || h.ack > c.acked+uint64(c.kept.Len()) {
		return errProtocol
	}
	if h.ack > c.acked {
		c.kept.Next(int(h.ack - c.acked))
		c.acked = h.ack
		c.writable.Broadcast()
	}
	if known := arrived - h.offset; known < uint64(len(payload)) {
		c.unread.Write(payload[known:])
		c.readable.Broadcast()
	}
	return nil
}

// Read waits through any change of transport. After all that has arrived, it returns why the stream
// has ended, which is io.EOF if the other end has called Shutdown.
func (c *Conn) Read(b []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.unread.Len() == 0 {
		if c.err != nil {
			return 0, c.err
		}
		c.readable.Wait()
	}
	n, _ := c.unread.Read(b)
	c.read += uint64(n)
	if c.current != nil && c.read-c.current.told >= maxPayload {
		c.sendable.Broadcast()
	}
	return n, nil
}

// Write queues b. It waits only while the other end has left a window's worth unread.
func (c *Conn) Write(b []byte) (written int, err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	for written < len(b) {
		if c.err != nil || c.closing {
			return written, net.ErrClosed
		}
		n := min(len(b)-written, window-c.kept.Len())
		if n == 0 {
			c.writable.Wait()
			continue
		}
		c.kept.Write(b[written:][:n])
		written += n
		c.sendable.Broadcast()
	}
	return written, nil
}

// Shutdown ends the stream after what has been written. It returns once the other end has all of
// that and has let go of the transport, or after limit.
func (c *Conn) Shutdown(limit time.Duration) {
	c.mu.Lock()
	c.closing = true
	c.sendable.Broadcast()
	c.writable.Broadcast()
	c.mu.Unlock()
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-c.done:
	case <-timer.C:
		c.Close()
	}
}

// Close ends the stream at once.
func (c *Conn) Close() error {
	c.Fail(net.ErrClosed)
	return nil
}

// Fail is Close with a cause for Read to return. Only the first has an effect.
func (c *Conn) Fail(cause error) {
	c.mu.Lock()
	a := c.current
	if c.err == nil {
		c.err, c.current = cause, nil
		close(c.done)
		c.readable.Broadcast()
		c.writable.Broadcast()
		c.sendable.Broadcast()
	}
	c.mu.Unlock()
	if a != nil {
		a.transport.Close()
	}
}

// Done is closed once the stream has ended.
func (c *Conn) Done() <-chan struct{} { return c.done }
