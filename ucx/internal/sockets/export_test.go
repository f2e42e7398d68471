package sockets

import (
	"context"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"
)

// Probe is a test's view of a lane that embeds a Mesh.
type Probe struct{ m *Mesh }

func (m *Mesh) Probe() Probe { return Probe{m} }

// Sockets returns the descriptor of each open rail to peer.
func (p Probe) Sockets(peer int) (fds []int) {
	for _, r := range p.m.Peer(peer).rails {
		if r.fd >= 0 {
			fds = append(fds, r.fd)
		}
	}
	return fds
}

// Written returns the bytes sent to peer through each local interface.
func (p Probe) Written(peer int) map[string]int64 {
	written := map[string]int64{}
	for _, r := range p.m.Peer(peer).rails {
		written[r.home.local] += r.sent
	}
	return written
}

// Unauthenticated counts the accepted connections whose handshake has not ended.
func (p Probe) Unauthenticated() int {
	p.m.connector.mu.Lock()
	defer p.m.connector.mu.Unlock()
	return p.m.connector.unauthenticated.Len()
}

// Listeners returns the addresses that are bound.
func (p Probe) Listeners() (list []netip.AddrPort) {
	for _, l := range p.m.connector.listeners {
		list = append(list, l.Addr().(*net.TCPAddr).AddrPort())
	}
	return list
}

// Usable counts the rails to peer that may carry fragments.
func (p Probe) Usable(peer int) int { return len(p.m.Peer(peer).usable) }

// Primary returns the interface that messages to peer take.
func (p Probe) Primary(peer int) string { return p.m.Peer(peer).primary.path.local }

// Exit does to the sockets what the end of the process would.
func (p Probe) Exit() {
	p.m.connector.close()
	for _, r := range p.m.poller.rails {
		_ = unix.Shutdown(r.fd, unix.SHUT_WR) // the test shows if it fails
	}
}

// Drop drops peer, and may fail to tell it.
func (p Probe) Drop(peer int, tell bool) {
	for _, r := range p.m.Peer(peer).rails {
		r.blocked = !tell
	}
	p.m.Drop(peer, ErrPeerClosed)
}

// ReportSpeeds sets what the interfaces' drivers report, in Mbit/s.
func (p Probe) ReportSpeeds(mbits map[string]uint32) {
	for i := range p.m.connector.localAddrs {
		a := &p.m.connector.localAddrs[i]
		a.mbits = mbits[a.name]
	}
}

// WearKeys leaves the keys of the connections to peer so many bytes to protect.
func (p Probe) WearKeys(peer int, left int64) {
	for _, r := range p.m.Peer(peer).usable {
		r.session.left = left
	}
}

// DialWithin runs every dial inside do.
func (p Probe) DialWithin(do func(func() error) error) {
	connect := p.m.connector.dialContext
	p.m.connector.dialContext = func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		err = do(func() error { conn, err = connect(ctx, network, address); return err })
		return conn, err
	}
}

// EncodeAddresses returns a lane address that lists the addresses.
func EncodeAddresses(o Options, addresses ...netip.AddrPort) (encoded []byte) {
	for _, a := range addresses {
		encoded = listenAddress{addr: a.Addr(), port: a.Port(), encrypted: o.Encrypt}.appendTo(encoded)
	}
	return encoded
}

const ExtraUnauthenticated = extraUnauthenticated
