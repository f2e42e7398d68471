package sockets

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// peerState is the connector's record of the link to one peer. Connector.mu guards it.
type peerState struct {
	rails []railState // by number
	// gone is true once this rank wants no more connections to the peer.
	gone bool
	// stopDialling ends the current round of dials, or is nil.
	stopDialling context.CancelFunc
}

// railState is the connector's record of one rail.
type railState struct {
	generation uint32 // of its latest connection, or 0
	home       path
	detour     bool
	// lostAt is since when the rail needs a connection, or zero.
	lostAt time.Time
	loss   loss
}

// loss is how a connection has ended.
type loss struct {
	cause error
	// exited is true if it ended as those of a process do that exits.
	exited bool
	// pause is how long to wait before dialling again.
	pause time.Duration
}

func (r railState) lost() bool { return !r.lostAt.IsZero() }

// peerState returns the state of peer, made on first use. The caller holds c.mu.
func (c *connector) peerState(peer int) *peerState {
	if c.peers[peer] == nil && c.isExternal(peer) {
		return &peerState{gone: true} // it has been removed
	}
	if c.peers[peer] == nil {
		c.peers[peer] = new(peerState)
	}
	return c.peers[peer]
}

func (state *peerState) rail(number int) *railState {
	for len(state.rails) <= number {
		state.rails = append(state.rails, railState{})
	}
	return &state.rails[number]
}

// connected reports whether there has ever been a connection.
func (state *peerState) connected() bool {
	return slices.ContainsFunc(state.rails, func(r railState) bool { return r.generation > 0 })
}

// longestLost returns the rail that has needed a connection for longest, if any does.
func (state *peerState) longestLost() (oldest railState, found bool) {
	for _, r := range state.rails {
		if r.lost() && (!found || r.lostAt.Before(oldest.lostAt)) {
			oldest, found = r, true
		}
	}
	return oldest, found && !state.gone
}

// dial makes the first connections to peer, in the background.
func (c *connector) dial(peer int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.peerState(peer).rail(0); r.generation == 0 {
		r.lostAt = time.Now()
		c.startDialling(peer, 0)
	}
}

// reportLoss asks for a connection in place of one that has ended. Like reportSilence
// it does nothing if that has been replaced already.
func (c *connector) reportLoss(peer, rail int, generation uint32, how loss) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.peerState(peer).rail(rail)
	if r.generation != generation {
		return
	}
	if !r.lost() {
		r.lostAt, r.loss = time.Now(), how
	}
	r.loss.exited = how.exited
	c.startDialling(peer, how.pause)
}

// reportSilence asks for a connection in place of one on which the peer's host does not
// answer, or takes that back. The old one stays in use until there is another.
func (c *connector) reportSilence(peer, rail int, generation uint32, silent bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch r := c.peerState(peer).rail(rail); {
	case r.generation != generation:
	case silent:
		r.lostAt, r.loss = time.Now(), loss{cause: fmt.Errorf("the peer's host has not answered for %v", c.timeout)}
		c.startDialling(peer, 0)
	default:
		r.lostAt, r.loss = time.Time{}, loss{}
	}
}

// forget stops dialling peer, and has its later connections told that the link is given up.
func (c *connector) forget(peer int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.peerState(peer).forget()
}

func (state *peerState) forget() {
	state.gone = true
	if state.stopDialling != nil {
		state.stopDialling()
	}
}

// giveUp posts why there will be no more connections to peer. The caller holds c.mu,
// and then calls c.wake.
func (c *connector) giveUp(peer int, cause error) {
	if state := c.peerState(peer); !state.gone && !c.closed {
		state.forget()
		c.postEvent(connEvent{peer: peer, err: cause})
	}
}
