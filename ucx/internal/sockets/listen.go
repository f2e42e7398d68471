package sockets

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/auth"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
)

// extraUnauthenticated is how many unauthenticated connections may be open, beyond
// two for each peer. One more closes the oldest.
const extraUnauthenticated = 64

// acceptTimeout is how long a connection may wait to be accepted, or take to authenticate.
const acceptTimeout = 20 * time.Second

// listen opens the listeners for the job's peers, if it has any. The kernel queues connections until serve is called.
func listen(job *bootstrap.Job, name string, o Options) (_ *connector, err error) {
	c := &connector{
		job: job, name: name, options: o, purpose: "lane " + name + " of " + job.ID,
		timeout: cmp.Or(o.FailureTimeout, defaultFailureTimeout), peers: map[int]*peerState{},
	}
	if o.Encrypt {
		c.tls = sync.OnceValues(func() (*auth.TLS, error) { return auth.NewTLS(&job.Secret, c.purpose) })
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.dialContext = (&net.Dialer{KeepAlive: -1, KeepAliveConfig: c.keepAlive(job.OneMachine)}).DialContext
	if job.Peers() > 1 {
		c.localAddrs, err = c.open(job.OneMachine)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// open adds listeners, which for oneMachine are on loopback, and returns their addresses.
func (c *connector) open(oneMachine bool) ([]localAddress, error) {
	ports, err := setting.ParsePortRange(c.options.PortRange)
	if err != nil {
		return nil, err
	}
	addresses, err := chooseAddresses(c.options, oneMachine)
	if err != nil {
		return nil, err
	}
	bind := func(host string) (uint16, error) { return c.bind(host, ports, oneMachine) }
	if c.options.Iface == "" && !oneMachine {
		return listenEverywhere(addresses, bind)
	}
	return listenOn(addresses, bind)
}

// listenEverywhere binds one wildcard socket for all addresses.
func listenEverywhere(addresses []localAddress, bind func(host string) (uint16, error)) ([]localAddress, error) {
	port, err := bind("")
	for i := range addresses {
		addresses[i].port = port
	}
	return addresses, err
}

// listenOn binds a socket for each address, and skips those that are unavailable.
func listenOn(addresses []localAddress, bind func(host string) (uint16, error)) (bound []localAddress, err error) {
	for _, a := range addresses {
		a.port, err = bind(a.addr.String())
		if a.addr.IsLoopback() && isUnavailable(err) {
			if port, sixErr := bind("::1"); sixErr == nil {
				a.addr, a.port, err = netip.IPv6Loopback(), port, nil
			}
		}
		if err == nil {
			bound = append(bound, a)
		} else if !isUnavailable(err) {
			return nil, err
		}
	}
	if len(bound) == 0 {
		return nil, err
	}
	return bound, nil
}

// isUnavailable is true for an address that is listed but cannot be used (yet).
func isUnavailable(err error) bool {
	return errors.Is(err, unix.EADDRNOTAVAIL) || errors.Is(err, unix.EAFNOSUPPORT)
}

// bind listens on the first free port. Ranks start at different places in the
// range, so that few tries are needed.
func (c *connector) bind(host string, ports setting.PortRange, oneMachine bool) (uint16, error) {
	config := net.ListenConfig{KeepAlive: -1, KeepAliveConfig: c.keepAlive(oneMachine)}
	config.SetMultipathTCP(false)
	hash := fnv.New32a()
	fmt.Fprint(hash, c.job.ID, c.purpose, c.job.Rank)
	count := ports.High - ports.Low + 1
	for try := range count {
		port := ports.Low + (int(hash.Sum32())+try)%count
		l, err := config.Listen(c.ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(port)))
		if err == nil {
			c.listeners = append(c.listeners, l)
			return uint16(l.Addr().(*net.TCPAddr).Port), nil
		}
		if port == 0 || !errors.Is(err, unix.EADDRINUSE) {
			return 0, err
		}
	}
	return 0, fmt.Errorf("every port from %d to %d is in use; each rank needs one for each network lane", ports.Low, ports.High)
}

// encode returns a lane's address, which decodeAddresses reads.
func (c *connector) encode(addresses []localAddress) []byte {
	var encoded []byte
	for _, a := range addresses {
		a.encrypted = c.tls != nil
		encoded = a.appendTo(encoded)
	}
	return encoded
}

func (c *connector) serve(addresses func(peer int) []byte, wake func()) {
	c.addresses, c.wake = addresses, wake
	for _, l := range c.listeners {
		c.keepSpare()
		c.goroutines.Go(func() { c.accept(l, c.authenticateRank) })
	}
}

// A handshake is the acceptor's side of an authentication.
type handshake func(net.Conn) (_ channel, peer int, err error)

func (c *connector) accept(l net.Listener, h handshake) {
	for {
		conn := c.nextConnection(l)
		if conn == nil {
			return
		}
		entry := c.addUnauthenticated(conn)
		c.goroutines.Go(func() { c.authenticate(conn, entry, h) })
	}
}

// addUnauthenticated starts the time limit of a new connection's handshake. If
// there are too many, it ends the oldest by making its deadline pass.
func (c *connector) addUnauthenticated(conn net.Conn) *list.Element {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unauthenticated.Len() >= extraUnauthenticated+2*(c.job.Peers()+c.added) {
		oldest := c.unauthenticated.Remove(c.unauthenticated.Front()).(net.Conn)
		_ = oldest.SetDeadline(time.Unix(1, 0)) // fails only if it is closed
	}
	_ = conn.SetDeadline(time.Now().Add(acceptTimeout))
	return c.unauthenticated.PushBack(conn)
}

// removeUnauthenticated undoes addUnauthenticated, unless the entry was evicted.
func (c *connector) removeUnauthenticated(entry *list.Element) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unauthenticated.Remove(entry)
}

// authenticate makes an accepted connection a rail if a peer is on it,
// and otherwise closes it. The dialling side reports failures.
func (c *connector) authenticate(conn net.Conn, entry *list.Element, h handshake) {
	defer c.keepSpare() // conn may have taken its place
	defer c.closeOnCancel(conn)()
	ch, peer, err := h(conn)
	c.removeUnauthenticated(entry)
	if err != nil {
		return
	}
	if err := conn.SetDeadline(time.Time{}); err == nil {
		_ = c.assignRail(ch, peer)
	}
}

// authenticateRank is the handshake with a peer of this job.
func (c *connector) authenticateRank(conn net.Conn) (ch channel, peer int, err error) {
	if ch, err = secure(conn, c.tls, false); err == nil {
		peer, err = auth.Accept(ch, &c.job.Secret, c.purpose, c.job.Rank)
	}
	if err == nil && (peer < 0 || c.isExternal(peer) || peer == c.job.Rank) {
		err = auth.ErrDenied
	}
	return ch, peer, err
}
