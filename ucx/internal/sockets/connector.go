package sockets

import (
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/launcher/auth"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
)

// connector makes connections on goroutines of its own, so that a rank accepts
// them whatever its program is doing. It shares only its events with the mesh.
type connector struct {
	job         *bootstrap.Job
	name        string // of the lane
	options     Options
	purpose     string // names the lane and the job in the authentication
	localAddrs  []localAddress
	listeners   []net.Listener
	addresses   func(peer int) []byte
	wake        func()
	dialContext func(ctx context.Context, network, address string) (net.Conn, error)
	// timeout is how long a rail may lack a connection.
	timeout time.Duration
	// tls makes the configurations when they are first needed. It is nil without encryption.
	tls func() (*auth.TLS, error)

	externalState

	ctx        context.Context
	cancel     context.CancelFunc
	goroutines sync.WaitGroup
	// hasEvents lets Poll see that events is empty without taking mu.
	hasEvents atomic.Bool
	warned    sync.Once // of a resource limit

	mu     sync.Mutex
	closed bool
	events []connEvent
	peers  map[int]*peerState
	added  int // external peers
	// unauthenticated holds the accepted net.Conns whose handshake has not ended,
	// oldest first.
	unauthenticated list.List
	// spare is closed to make room for a connection. It is nil while that is in use.
	spare *os.File
}

// connEvent is a new connection for a rail to peer, or the reason why there will be none.
type connEvent struct {
	peer, rail, fd int
	generation     uint32
	path           path
	detour         bool
	session        *session
	err            error
}

// postEvent queues an event for the mesh's next Poll. The caller holds c.mu.
func (c *connector) postEvent(event connEvent) {
	c.events = append(c.events, event)
	c.hasEvents.Store(true)
}

func (c *connector) takeEvents() []connEvent {
	c.mu.Lock()
	defer c.mu.Unlock()
	events := c.events
	c.events = nil
	c.hasEvents.Store(false)
	return events
}

func (c *connector) sameMachine(peer int) bool {
	if c.isExternal(peer) {
		x := c.external(peer)
		return x != nil && x.SameMachine
	}
	return c.job.OneMachine || c.job.Node[peer] == c.job.Node[c.job.Rank]
}

// comesAfter is true in exactly one of two processes.
func (c *connector) comesAfter(peer int) bool {
	if x := c.external(peer); x != nil {
		return !x.First
	}
	return peer < c.job.Rank
}

func (c *connector) nameOf(peer int) string {
	if x := c.external(peer); x != nil {
		return x.Name
	}
	return fmt.Sprint("rank ", peer)
}

// peerAddresses returns where peer listens, or why this rank cannot talk to it.
func (c *connector) peerAddresses(peer int) ([]listenAddress, error) {
	list, err := decodeAddresses(c.addresses(peer))
	if err == nil && list[0].encrypted != (c.tls != nil) {
		return nil, errors.New("only one of the two ranks has GOMPI_ENCRYPT set")
	}
	return list, err
}

// secure runs TLS's handshake on a new connection, unless there is no function to make its configurations.
func secure(socket net.Conn, makeConfigs func() (*auth.TLS, error), dialled bool) (channel, error) {
	if makeConfigs == nil {
		return channel{socket, nil, socket}, nil
	}
	configs, err := makeConfigs()
	if err != nil {
		return channel{}, err
	}
	role, config := tls.Server, configs.Server
	if dialled {
		role, config = tls.Client, configs.Client
	}
	s := newSession(socket, role, config)
	if err := s.conn.Handshake(); err != nil {
		return channel{}, fmt.Errorf("TLS handshake: %w", err)
	}
	return channel{socket, s, s.conn}, nil
}

// close ends every handshake and stops listening. Events remain to be taken.
func (c *connector) close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.cancel()
	for _, l := range c.listeners {
		l.Close()
	}
	c.goroutines.Wait()
	c.closeSpare()
}

// sleep waits for d, and reports whether ctx still stands.
func sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// closeOnCancel closes conn when the connector closes or the result is called.
func (c *connector) closeOnCancel(conn net.Conn) (release func()) {
	stop := context.AfterFunc(c.ctx, func() { conn.Close() })
	return func() {
		stop()
		conn.Close()
	}
}

// keepAlive has TCP probe idle connections, so that the watchdog sees a silence there too.
// The host's kernel answers for a rank that is busy or stopped.
func (c *connector) keepAlive(oneMachine bool) net.KeepAliveConfig {
	return net.KeepAliveConfig{Enable: !oneMachine, Idle: max(c.timeout/8, time.Second), Interval: time.Second, Count: 9}
}

func ipOf(a net.Addr) netip.Addr { return a.(*net.TCPAddr).AddrPort().Addr().Unmap() }

func copyDescriptor(conn net.Conn) (fd int, err error) {
	raw, err := conn.(*net.TCPConn).SyscallConn()
	if err != nil {
		return -1, err
	}
	closed := raw.Control(func(s uintptr) { fd, err = unix.FcntlInt(s, unix.F_DUPFD_CLOEXEC, 3) })
	if closed != nil {
		return -1, closed
	}
	return fd, os.NewSyscallError("dup", err)
}
