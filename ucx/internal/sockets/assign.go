package sockets

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/base/limits"
)

// Either rank may dial. Once both have authenticated, the higher rank sends a request,
// and the lower answers with a verdict. As one side decides on every connection, two
// ranks that dial each other at once still agree on which one carries which rail.

// request is the higher rank's view of the link.
type request struct {
	// Lost has the generation of each rail that needs a connection, and else 0.
	Lost [maxRails]uint32
	// Gone is true if it has given the link up.
	Gone bool
}

// verdict is what becomes of a connection.
type verdict struct {
	// Generation counts the rail's connections, from 1. It is 0 if this one is not needed.
	Generation uint32
	Rail       uint8
	// Detour is true if the connection does not take the rail's own path.
	Detour bool
	// Gone is true if either rank has given the link up.
	Gone bool
}

var errNotNeeded = errors.New("the peer chose another connection, which never arrived")

// decide returns the verdict on a connection over p.
func (state *peerState) decide(p path, r request) verdict {
	if state.gone || r.Gone {
		return verdict{Gone: true}
	}
	if !state.connected() {
		return verdict{Generation: 1}
	}
	next := func(rail int, detour bool) verdict {
		return verdict{Generation: state.rails[rail].generation + 1, Rail: uint8(rail), Detour: detour}
	}
	lost := func(rail int) bool { return state.rails[rail].lost() || r.Lost[rail] == state.rails[rail].generation }
	for i, each := range state.rails {
		if each.home == p && (lost(i) || each.detour) {
			return next(i, false)
		}
	}
	if len(state.rails) < maxRails && !slices.ContainsFunc(state.rails, func(each railState) bool { return each.home.overlaps(p) }) {
		return verdict{Generation: 1, Rail: uint8(len(state.rails))}
	}
	for i := range state.rails {
		if lost(i) {
			return next(i, true)
		}
	}
	return verdict{}
}

func (state *peerState) request() request {
	r := request{Gone: state.gone}
	for i, each := range state.rails {
		if each.lost() {
			r.Lost[i] = each.generation
		}
	}
	return r
}

// channel is a connection during its handshake.
type channel struct {
	socket  net.Conn
	session *session // nil without encryption
	io.ReadWriter
}

// assignRail agrees on what becomes of an authenticated connection, and hands it to
// the mesh if it is needed. The caller closes the socket: the mesh gets a duplicate of
// its descriptor, which is not registered with Go's poller.
func (c *connector) assignRail(ch channel, peer int) error {
	peerAddrs, _ := decodeAddresses(c.addresses(peer)) // without them the path only lacks its names and speed
	event := connEvent{peer: peer, fd: -1, session: ch.session}
	event.path = pathBetween(c.addrsFor(peer), peerAddrs, ipOf(ch.socket.LocalAddr()), ipOf(ch.socket.RemoteAddr()))
	c.mu.Lock()
	own := c.peerState(peer).request()
	c.mu.Unlock()
	var err error
	if !own.Gone {
		if event.fd, err = copyDescriptor(ch.socket); err != nil {
			if limits.Met(err) {
				c.refuse(peer, err)
			}
			return err
		}
	}
	if c.comesAfter(peer) {
		err = c.askVerdict(ch, own, event)
		if err != nil { // the peer may have taken the connection, and would take its orderly end for an exit
			_ = ch.socket.(*net.TCPConn).SetLinger(0) // fails only if it is closed
		}
	} else {
		err = c.giveVerdict(ch, event)
	}
	if err != nil && event.fd >= 0 {
		unix.Close(event.fd)
	}
	c.wake()
	return err
}

func (c *connector) askVerdict(ch channel, own request, event connEvent) error {
	if err := binary.Write(ch, binary.LittleEndian, &own); err != nil {
		return fmt.Errorf("asking for a rail: %w", err)
	}
	var v verdict
	if err := binary.Read(ch, binary.LittleEndian, &v); err != nil {
		return fmt.Errorf("reading the rail's number: %w", err)
	}
	if v.Rail >= maxRails {
		return fmt.Errorf("the peer gave a connection the rail number %d", v.Rail)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.follow(v, event)
}

// giveVerdict sends the verdict and posts the event under one lock, so that Close
// disconnects every rail that the peer knows of.
func (c *connector) giveVerdict(ch channel, event connEvent) error {
	var theirs request
	if err := binary.Read(ch, binary.LittleEndian, &theirs); err != nil {
		return fmt.Errorf("reading the request for a rail: %w", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return net.ErrClosed
	}
	v := c.peerState(event.peer).decide(event.path, theirs)
	if err := binary.Write(ch, binary.LittleEndian, &v); err != nil { // a new socket has room for it
		return fmt.Errorf("sending the rail's number: %w", err)
	}
	return c.follow(v, event)
}

// follow acts on a verdict, and returns nil if the mesh gets the connection. The caller holds c.mu.
func (c *connector) follow(v verdict, event connEvent) error {
	state := c.peerState(event.peer)
	switch {
	case c.closed || state.gone:
		return net.ErrClosed
	case v.Gone:
		// While all rails are connected their own ends will say so, after the peer's last messages.
		if _, lost := state.longestLost(); lost || !state.connected() {
			c.giveUp(event.peer, errPeerGaveUp)
		}
		return errPeerGaveUp
	case v.Generation == 0:
		return errNotNeeded
	}
	r := state.rail(int(v.Rail))
	if v.Generation <= r.generation { // a later verdict has overtaken it
		return errNotNeeded
	}
	r.generation, r.detour, r.lostAt, r.loss = v.Generation, v.Detour, time.Time{}, loss{}
	if v.Detour {
		c.startDialling(event.peer, 0) // for the way home
	} else {
		r.home = event.path
	}
	event.rail, event.generation, event.detour = int(v.Rail), v.Generation, v.Detour
	c.postEvent(event)
	return nil
}
