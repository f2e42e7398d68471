package probe

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/gompi/gompi/cmd/gompi/internal/doctor/diagnosis"
	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/auth"
)

// Rails measures single rails, which a lane hides, on TCP connections of its own.
// They obey the job's port range, and are authenticated and encrypted as its lanes are.
type Rails struct {
	rank   int
	secret *[32]byte
	ports  setting.PortRange
	tls    *auth.TLS // nil unless the job encrypts

	ctx     context.Context
	cancel  context.CancelFunc
	serving sync.WaitGroup

	mu          sync.Mutex
	connections map[Path]*connection
}

// Path is the way from this rank to another on one rail.
type Path struct {
	Local  netip.Addr
	Remote netip.AddrPort
	Rank   int
}

const (
	purpose = "doctor"
	// connectLimit allows for two lost SYNs.
	connectLimit = 3500 * time.Millisecond
	// replyLimit is how long a peer that has connected may take, beyond the time of a trial.
	replyLimit = 8 * time.Second
	blockSize  = 256 << 10
)

// NewRails prepares to measure for a rank of the job that has this secret.
func NewRails(rank int, secret *[32]byte, settings *setting.Settings) (r *Rails, err error) {
	r = &Rails{rank: rank, secret: secret, connections: map[Path]*connection{}}
	if r.ports, err = setting.ParsePortRange(settings.PortRange); err != nil {
		return nil, err
	}
	if settings.Encrypt {
		if r.tls, err = auth.NewTLS(secret, purpose); err != nil {
			return nil, err
		}
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r, nil
}

// Close ends all connections, and stops listening.
func (r *Rails) Close() {
	r.cancel()
	r.serving.Wait()
}

// Listen answers the peers' measurements at an address until Close, and returns its port.
func (r *Rails) Listen(addr netip.Addr) (uint16, error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	for port := r.ports.Low; port <= r.ports.High; port++ {
		l, err := config.Listen(r.ctx, "tcp", netip.AddrPortFrom(addr, uint16(port)).String())
		if errors.Is(err, syscall.EADDRINUSE) {
			continue
		} else if err != nil {
			return 0, limits.Explain(err)
		}
		context.AfterFunc(r.ctx, func() { l.Close() })
		r.serving.Go(func() { r.accept(l) })
		return l.Addr().(*net.TCPAddr).AddrPort().Port(), nil
	}
	return 0, fmt.Errorf("every port from %d to %d is in use; doctor needs one more than a job", r.ports.Low, r.ports.High)
}

func (r *Rails) accept(l net.Listener) {
	for {
		conn, err := limits.Accept(l, func(err error) { fmt.Fprintln(os.Stderr, "gompi doctor:", err) })
		if err != nil {
			return
		}
		r.serving.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(r.ctx, func() { conn.Close() })()
			_ = r.serve(conn) // the other side reports what fails
		})
	}
}

// serve acknowledges each burst, which is its size in 8 bytes and then its data.
func (r *Rails) serve(conn net.Conn) error {
	if r.tls != nil {
		conn = tls.Server(conn, r.tls.Server)
	}
	if err := conn.SetDeadline(time.Now().Add(replyLimit)); err != nil {
		return err
	}
	if _, err := auth.Accept(conn, r.secret, purpose, r.rank); err != nil {
		return err
	}
	if err := conn.SetDeadline(time.Time{}); err != nil {
		return err
	}
	for size := make([]byte, 8); ; {
		if _, err := io.ReadFull(conn, size); err != nil {
			return err
		}
		if err := discard(conn, binary.LittleEndian.Uint64(size)); err != nil {
			return err
		}
		if _, err := conn.Write(size[:1]); err != nil {
			return err
		}
	}
}

// blocks holds buffers, since only one or two of a node's many connections are busy at a time.
var blocks = sync.Pool{New: func() any { return new([blockSize]byte) }}

// discard reads in larger pieces than io.Discard does, whose system calls would limit a fast link.
func discard(from io.Reader, bytes uint64) error {
	block := blocks.Get().(*[blockSize]byte)
	defer blocks.Put(block)
	for bytes > 0 {
		n, err := from.Read(block[:min(bytes, blockSize)])
		if err != nil {
			return err
		}
		bytes -= uint64(n)
	}
	return nil
}

// Connect makes sure that a path has a connection. Different paths may be used at the same time.
func (r *Rails) Connect(p Path) diagnosis.Trial {
	_, err := r.connection(p)
	return diagnosis.Trial{Error: describe(err)}
}

// Measure counts a path's losses, and then times it for about span.
func (r *Rails) Measure(p Path, span time.Duration) (t diagnosis.Trial) {
	c, err := r.connection(p)
	if err != nil {
		return diagnosis.Trial{Error: describe(err)}
	}
	err = c.SetDeadline(time.Now().Add(replyLimit + 8*span))
	if err == nil {
		t.Packets, t.Lost, err = c.countLosses(span / 2)
	}
	pings := mostPings
	if t.Lost > 0 { // each lost ping would cost TCP's timeout
		pings = fewestPings
	}
	if err == nil {
		t.Latency, t.Bandwidth, err = timeLink(c, pings, span)
	}
	if err != nil {
		t.Error = describe(err)
		_ = c.socket.SetLinger(0) // so that what is unsent does not load the link in later trials
		c.socket.Close()
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.connections, p)
	}
	return t
}

// describe leaves out the addresses, which differ between links that fail alike.
func describe(err error) string {
	if err == nil {
		return ""
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		if failure.Timeout() && failure.Op == "dial" {
			return "connecting timed out"
		} else if failure.Timeout() {
			return "it connects, but then stalls, as it does where a switch drops long packets"
		}
		err = failure.Err
	}
	return limits.Explain(err).Error()
}

func (r *Rails) connection(p Path) (*connection, error) {
	r.mu.Lock()
	c := r.connections[p]
	r.mu.Unlock()
	if c != nil {
		return c, nil
	}
	dialer := net.Dialer{Timeout: connectLimit, LocalAddr: net.TCPAddrFromAddrPort(netip.AddrPortFrom(p.Local, 0))}
	conn, err := dialer.DialContext(r.ctx, "tcp", p.Remote.String())
	if err != nil {
		return nil, err
	}
	context.AfterFunc(r.ctx, func() { conn.Close() })
	c = &connection{Conn: conn, socket: conn.(*net.TCPConn)}
	avoidBBR(c.socket)
	if r.tls != nil {
		c.Conn = tls.Client(conn, r.tls.Client)
	}
	if err = c.SetDeadline(time.Now().Add(replyLimit)); err == nil {
		err = auth.Dial(c, r.secret, purpose, r.rank, p.Rank)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.connections[p] = c
	return c, nil
}
