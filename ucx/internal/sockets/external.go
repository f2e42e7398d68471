package sockets

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/gompi/gompi/internal/launcher/auth"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/ucx/internal/pairing"
)

// Peers outside the job have listeners of their own. Those are opened only on demand, and on the
// network even if the job itself stays on loopback. Once such a connection has authenticated, it is
// like any other.

// externalState is the connector's part in that. It is set by Listen.
type externalState struct {
	directory     lane.Directory
	externalAddrs []localAddress
	externals     lane.Table[lane.External]
}

// Listen implements lane.Dynamic.
func (m *Mesh) Listen(d lane.Directory) ([]byte, error) {
	c := m.connector
	before := len(c.listeners)
	addresses, err := c.open(false)
	if err != nil {
		return nil, err
	}
	c.directory, c.externalAddrs = d, addresses
	c.keepSpare()
	for _, l := range c.listeners[before:] {
		c.goroutines.Go(func() { c.accept(l, c.authenticateExternal) })
	}
	return c.encode(addresses), nil
}

// AddPeer implements lane.Dynamic.
func (m *Mesh) AddPeer(x *lane.External) (connect func() error) {
	c := m.connector
	c.externals.Set(x.Peer-c.job.Peers(), x)
	c.mu.Lock()
	c.peers[x.Peer] = new(peerState)
	c.added++
	c.mu.Unlock()
	m.forgetLink(x.Peer)
	return nil
}

// RemovePeer implements lane.Dynamic.
func (m *Mesh) RemovePeer(peer int) {
	c := m.connector
	c.externals.Set(peer-c.job.Peers(), nil)
	c.mu.Lock()
	delete(c.peers, peer)
	c.added--
	c.mu.Unlock()
	if c.hasEvents.Load() {
		m.handleConnEvents() // the dead link refuses those that are for it
	}
	m.callbacks = slices.DeleteFunc(m.callbacks, func(c callback) bool { return c.done == nil && c.peer == peer })
	m.forgetLink(peer)
}

func (m *Mesh) forgetLink(peer int) {
	if peer < len(m.links) {
		m.links[peer] = nil
	}
}

// isExternal is true also for a peer that has been removed.
func (c *connector) isExternal(peer int) bool { return peer >= c.job.Peers() }

// external returns nil for a peer of the job, or one that has been removed.
func (c *connector) external(peer int) *lane.External { return c.externals.Get(peer - c.job.Peers()) }

// addrsFor returns the addresses of this rank that a peer knows.
func (c *connector) addrsFor(peer int) []localAddress {
	if c.isExternal(peer) {
		return c.externalAddrs
	}
	return c.localAddrs
}

// dialExternal is the dialler's side of the handshake with an external peer.
func (c *connector) dialExternal(socket net.Conn, peer int) (channel, error) {
	x := c.external(peer)
	if x == nil {
		return channel{}, net.ErrClosed
	}
	if err := pairing.Announce(socket, x); err != nil {
		return channel{}, err
	}
	return c.prove(socket, x, true)
}

// authenticateExternal is the acceptor's.
func (c *connector) authenticateExternal(socket net.Conn) (_ channel, peer int, err error) {
	x, err := pairing.Identify(c.ctx, socket, c.directory)
	if err != nil {
		return channel{}, 0, err
	}
	ch, err := c.prove(socket, x, false)
	return ch, x.Peer, err
}

func (c *connector) prove(socket net.Conn, x *lane.External, dialled bool) (channel, error) {
	// A handshake must not outlast its peer, whose index may go to another.
	defer context.AfterFunc(x.Context, func() { _ = socket.SetDeadline(time.Unix(1, 0)) })()
	purpose, configs := "lane "+c.name, c.tls
	if configs != nil {
		configs = func() (*auth.TLS, error) { return auth.NewTLS((*[32]byte)(x.Secret), purpose) }
	}
	ch, err := secure(socket, configs, dialled)
	if err == nil {
		err = pairing.Prove(ch, x, purpose, dialled)
	}
	return ch, errors.Join(err, x.Context.Err())
}
