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

// listen opens the listeners. The kernel queues connections until serve is called.
func listen(job *bootstrap.Job, purpose string, o Options) (*connector, error) {
	ports, err := setting.ParsePortRange(o.PortRange)
	if err != nil {
		return nil, err
	}
	addresses, err := chooseAddresses(o, job.OneMachine)
	if err != nil {
		return nil, err
	}
	c := &connector{job: job, purpose: purpose, timeout: cmp.Or(o.FailureTimeout, defaultFailureTimeout), peers: map[int]*peerState{}}
	if o.Encrypt {
		c.tls = sync.OnceValues(func() (*auth.TLS, error) { return auth.NewTLS(&job.Secret, purpose) })
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.dialContext = (&net.Dialer{KeepAlive: -1, KeepAliveConfig: c.keepAlive()}).DialContext
	if o.Iface == "" && !job.OneMachine {
		err = c.listenEverywhere(addresses, ports)
	} else {
		err = c.listenOn(addresses, ports)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// listenEverywhere binds one wildcard socket for all addresses.
func (c *connector) listenEverywhere(addresses []localAddress, ports setting.PortRange) error {
	port, err := c.bind("", ports)
	for _, a := range addresses {
		a.port = port
		c.localAddrs = append(c.localAddrs, a)
	}
	return err
}

// listenOn binds a socket for each address, and skips those that are unavailable.
func (c *connector) listenOn(addresses []localAddress, ports setting.PortRange) (err error) {
	for _, a := range addresses {
		a.port, err = c.bind(a.addr.String(), ports)
		if a.addr.IsLoopback() && isUnavailable(err) {
			if port, sixErr := c.bind("::1", ports); sixErr == nil {
				a.addr, a.port, err = netip.IPv6Loopback(), port, nil
			}
		}
		if err == nil {
			c.localAddrs = append(c.localAddrs, a)
		} else if !isUnavailable(err) {
			return err
		}
	}
	if len(c.localAddrs) == 0 {
		return err
	}
	return nil
}

// isUnavailable is true for an address that is listed but cannot be used (yet).
func isUnavailable(err error) bool {
	return errors.Is(err, unix.EADDRNOTAVAIL) || errors.Is(err, unix.EAFNOSUPPORT)
}

// bind listens on the first free port. Ranks start at different places in the
// range, so that few tries are needed.
func (c *connector) bind(host string, ports setting.PortRange) (uint16, error) {
	config := net.ListenConfig{KeepAlive: -1, KeepAliveConfig: c.keepAlive()}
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

// address returns the lane's address, which decodeAddresses reads.
func (c *connector) address() []byte {
	var encoded []byte
	for _, a := range c.localAddrs {
		a.encrypted = c.tls != nil
		encoded = a.appendTo(encoded)
	}
	return encoded
}

func (c *connector) serve(addresses func(peer int) []byte, wake func()) {
	c.addresses, c.wake = addresses, wake
	c.keepSpare()
	for _, l := range c.listeners {
		c.goroutines.Go(func() { c.accept(l) })
	}
}

func (c *connector) accept(l net.Listener) {
	for {
		conn := c.nextConnection(l)
		if conn == nil {
			return
		}
		entry := c.addUnauthenticated(conn)
		c.goroutines.Go(func() { c.authenticate(conn, entry) })
	}
}

// addUnauthenticated starts the time limit of a new connection's handshake. If
// there are too many, it ends the oldest by making its deadline pass.
func (c *connector) addUnauthenticated(conn net.Conn) *list.Element {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unauthenticated.Len() >= extraUnauthenticated+2*c.job.Peers() {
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

// authenticate makes an accepted connection a rail if a peer of this job is on it,
// and otherwise closes it. The dialling side reports failures.
func (c *connector) authenticate(conn net.Conn, entry *list.Element) {
	defer c.keepSpare() // conn may have taken its place
	defer c.closeOnCancel(conn)()
	peer := -1
	ch, err := c.secure(conn, false)
	if err == nil {
		peer, err = auth.Accept(ch, &c.job.Secret, c.purpose, c.job.Rank)
	}
	c.removeUnauthenticated(entry)
	if err != nil || peer < 0 || peer >= maxPeers || peer == c.job.Rank {
		return
	}
	if err := conn.SetDeadline(time.Time{}); err == nil {
		_ = c.assignRail(ch, peer)
	}
}
