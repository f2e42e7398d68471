package control

import (
	"crypto/tls"
	"io"
	"net"
	"time"

	"github.com/gompi/gompi/internal/launcher/auth"
	"github.com/gompi/gompi/internal/launcher/frame"
	"github.com/gompi/gompi/internal/launcher/resume"
)

// Setup is what an agent is told first, by whoever has started it.
type Setup struct {
	// ID is the agent's number. Those of a subtree are consecutive, its root's first.
	ID     int
	Secret [32]byte
	// Encrypt puts TLS on the agent's standard streams. Its port always has that, since a
	// connection to it may take the place of ssh.
	Encrypt bool
	// Timeout is the longest outage to survive. It is 0 for the launcher's own child, which
	// sends no heartbeats.
	Timeout time.Duration
	// Listen asks for a port, within Iface and PortRange. It is on loopback if the agent has the
	// launcher's Network.
	Listen                    bool
	Iface, PortRange, Network string
	// ByParent means that the standard streams lead to another agent, and InTree that the agent has
	// or will get a parent. Relays means that it will get children.
	ByParent, InTree, Relays bool
}

// LauncherID is the launcher's id in handshakes.
const LauncherID = -1

// What a connection to an agent's port is for.
const (
	// WordLink makes it the Link's transport.
	WordLink = "link"
	// WordLifeline keeps it idle. Nothing unread can then turn the close by a dying process into a
	// reset, so each end can tell the other's death from a fault of the network.
	WordLifeline = "lifeline"
	wordBranch   = "branch"
)

const purpose = "control"

// Party returns the identity under which self dials agents, or an agent listens.
func (s *Setup) Party(self int) *resume.Party {
	return &resume.Party{Secret: &s.Secret, Purpose: purpose, Self: self, Encrypt: true, Timeout: s.Timeout}
}

// The byte that follows the greeting says whether TLS does.
const (
	markPlain     = 'p'
	markEncrypted = 'e'
)

// Introduce sends an agent that has greeted its Setup, and returns the stream to go on with.
//
// To encrypt, it takes two handshakes. The agent has no secret yet, so the first is under one that
// all know, which hides the Setup from whoever only listens. The second is bound to the job's secret.
func Introduce(stream io.ReadWriteCloser, s *Setup) (io.ReadWriteCloser, error) {
	mark := byte(markPlain)
	if s.Encrypt {
		mark = markEncrypted
	}
	if _, err := stream.Write([]byte{mark}); err != nil {
		return nil, err
	}
	if !s.Encrypt {
		return stream, frame.Write(stream, s)
	}
	first, err := secure(stream, new([32]byte), true)
	if err == nil {
		err = frame.Write(first, s)
	}
	if err == nil {
		_, err = io.ReadFull(first, make([]byte, 1)) // until then the first might read the second's bytes
	}
	if err != nil {
		return nil, err
	}
	return secure(stream, &s.Secret, true)
}

// receiveSetup is the agent's side of Introduce.
func receiveSetup(stream io.ReadWriteCloser) (s *Setup, _ io.ReadWriteCloser, err error) {
	mark := make([]byte, 1)
	if _, err := io.ReadFull(stream, mark); err != nil {
		return nil, nil, err
	}
	if mark[0] != markEncrypted {
		s, err = frame.Read[Setup](stream)
		return s, stream, err
	}
	first, err := secure(stream, new([32]byte), false)
	if err == nil {
		s, err = frame.Read[Setup](first)
	}
	if err == nil {
		_, err = first.Write(mark)
	}
	if err == nil {
		stream, err = secure(stream, &s.Secret, false)
	}
	return s, stream, err
}

// Duplex joins two one-way streams. Closing them must interrupt their Read and Write.
type Duplex struct {
	In  io.ReadCloser
	Out io.WriteCloser
}

func (d Duplex) Read(b []byte) (int, error)  { return d.In.Read(b) }
func (d Duplex) Write(b []byte) (int, error) { return d.Out.Write(b) }

// Close closes both.
func (d Duplex) Close() error {
	d.Out.Close()
	return d.In.Close()
}

// secure runs a TLS handshake on a stream. Closing the result closes the stream, without TLS's
// farewell, which could block.
func secure(stream io.ReadWriteCloser, secret *[32]byte, client bool) (io.ReadWriteCloser, error) {
	configs, err := auth.NewTLS(secret, purpose)
	if err != nil {
		return nil, err
	}
	conn := tls.Server(streamConn{stream}, configs.Server)
	if client {
		conn = tls.Client(streamConn{stream}, configs.Client)
	}
	return closedBy{conn, stream}, conn.Handshake()
}

// closedBy is a stream that ends when what carries it is closed.
type closedBy struct {
	io.ReadWriter
	io.Closer
}

// streamConn is as much of a net.Conn as TLS needs.
type streamConn struct{ io.ReadWriteCloser }

func (streamConn) LocalAddr() net.Addr              { return nil }
func (streamConn) RemoteAddr() net.Addr             { return nil }
func (streamConn) SetDeadline(time.Time) error      { return nil }
func (streamConn) SetReadDeadline(time.Time) error  { return nil }
func (streamConn) SetWriteDeadline(time.Time) error { return nil }
