// Package agentport makes the TCP connection that takes the place of an agent's
// standard streams, where a scheduler's command gives the agent none of its own:
// srun shares them among all tasks, and PBS does not carry them at all.
//
// Either end may listen. Both prove a secret that the scheduler's channel has
// carried. The package starts no process, and never reads what follows the handshake.
package agentport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/auth"
)

// Launcher is the launcher's id in a handshake. Agents have ids from 0.
const Launcher = -1

const (
	purpose = "agent port"
	// handshakeLimit is how long a listener waits for a dialer's proof.
	handshakeLimit = 30 * time.Second
	// headStart is how long one address is tried before the next is tried too.
	headStart = 200 * time.Millisecond
	// maxAddresses keeps the list within one line of srun's output.
	maxAddresses = 16
)

// Listener is an open port.
type Listener struct {
	net.Listener
	// Addresses are where it may be reached, the likeliest first.
	Addresses []netip.AddrPort
}

// Listen opens a port of the range, on loopback or else on every interface. If
// peer is valid, the address from which this host reaches it is listed first.
func Listen(ports setting.PortRange, loopback bool, peer netip.Addr) (*Listener, error) {
	host, addresses := "127.0.0.1", []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1})}
	if !loopback {
		own, err := ownAddresses(peer)
		if err != nil {
			return nil, err
		}
		host, addresses = "", append(own, addresses...)
	}
	config := net.ListenConfig{KeepAlive: -1} // as in handshake
	var err error
	for port := ports.Low; port <= ports.High; port++ {
		var l net.Listener
		if l, err = config.Listen(context.Background(), "tcp", net.JoinHostPort(host, strconv.Itoa(port))); err != nil {
			continue
		}
		opened := &Listener{Listener: l}
		for _, address := range addresses[:min(len(addresses), maxAddresses)] {
			opened.Addresses = append(opened.Addresses, netip.AddrPortFrom(address, uint16(l.Addr().(*net.TCPAddr).Port)))
		}
		return opened, nil
	}
	return nil, fmt.Errorf("cannot open a port for the link between gompirun and its agent: %w", err)
}

func ownAddresses(peer netip.Addr) ([]netip.Addr, error) {
	assigned, err := net.InterfaceAddrs()
	if err != nil {
		return nil, err
	}
	var own []netip.Addr
	add := func(address netip.Addr) {
		if address.IsGlobalUnicast() && !slices.Contains(own, address) {
			own = append(own, address)
		}
	}
	if peer.IsValid() {
		// Connecting a UDP socket chooses a route, and sends nothing.
		if route, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(peer, 9))); err == nil {
			add(route.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap())
			route.Close()
		}
	}
	for _, a := range assigned {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil {
			add(prefix.Addr())
		}
	}
	return own, nil
}

// Serve calls accepted, from many goroutines, with each connection whose dialer
// has proved the secret and asked for self. It returns once the listener is closed.
func (l *Listener) Serve(secret *[32]byte, self int, accepted func(conn net.Conn, peer int)) {
	for {
		conn, err := limits.Accept(l, func(error) {}) // the dialer reports that it got no answer
		if err != nil {
			return
		}
		go func() {
			_ = conn.SetDeadline(time.Now().Add(handshakeLimit))
			peer, err := auth.Accept(conn, secret, purpose, self)
			if err == nil {
				_, err = io.ReadFull(conn, make([]byte, 1)) // Dial has chosen this connection
			}
			if err != nil {
				conn.Close()
				return
			}
			_ = conn.SetDeadline(time.Time{})
			accepted(conn, peer)
		}()
	}
}

// Dial connects to peer at whichever of the addresses first proves to be it.
// Others may be unreachable or, like a container bridge's, belong to another host.
func Dial(ctx context.Context, addresses []netip.AddrPort, secret *[32]byte, self, peer int) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type attempt struct {
		conn net.Conn
		err  error
	}
	attempts := make(chan attempt, len(addresses))
	var chosen net.Conn
	var failures []error
	for started, ended := 0, 0; ended < started || chosen == nil && started < len(addresses); {
		var next <-chan time.Time
		if chosen == nil && started < len(addresses) {
			address := addresses[started]
			started, next = started+1, time.After(headStart)
			go func() {
				conn, err := handshake(ctx, address, secret, self, peer)
				attempts <- attempt{conn, err}
			}()
		}
		select {
		case <-next:
		case a := <-attempts:
			ended++
			switch {
			case a.err != nil:
				failures = append(failures, a.err)
			case chosen != nil:
				a.conn.Close()
			default:
				chosen = a.conn
				cancel()
			}
		}
	}
	if chosen == nil {
		return nil, errors.Join(append([]error{errors.New("no address answers")}, failures...)...)
	}
	if _, err := chosen.Write([]byte{1}); err != nil {
		chosen.Close()
		return nil, err
	}
	return chosen, nil
}

func handshake(ctx context.Context, address netip.AddrPort, secret *[32]byte, self, peer int) (net.Conn, error) {
	// The link's heartbeats decide when the other end is lost.
	conn, err := (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp", address.String())
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	err = auth.Dial(conn, secret, purpose, self, peer)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("%v: %w", address, err)
	}
	return conn, nil
}
