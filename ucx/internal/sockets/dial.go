package sockets

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/internal/launcher/auth"
	"github.com/gompi/gompi/ucx/internal/pairing"
)

const (
	// headStart is how much earlier the best addresses are dialled than the others.
	headStart = 20 * time.Millisecond
	// maxDenials is how often an address is tried whose listener hangs up or is not the peer's.
	// The right one hangs up too, if it has too many unauthenticated connections or this rank
	// was stopped during the handshake.
	maxDenials = 4
	// crossDialWait is how long a failed dial waits for one from the other side.
	crossDialWait = 250 * time.Millisecond

	// TCP sends its SYN at ever longer intervals, so a connect is begun anew after maxConnect.
	// The last before a peer is given up gets minConnect, which allows one retransmission.
	minConnect, maxConnect = 1200 * time.Millisecond, 2500 * time.Millisecond
	// The pause between two attempts is an eighth of the time spent so far, within these
	// limits. The lower maximum holds while a rail has no connection.
	minPause, maxUrgentPause, maxPause = 10 * time.Millisecond, 250 * time.Millisecond, 30 * time.Second
)

var (
	errNoListener = errors.New("its process no longer listens")
	errMute       = errors.New("the listener says nothing")
	errUnanswered = fmt.Errorf("the host does not answer: %w", syscall.ETIMEDOUT)
)

// startDialling begins a round of dials to peer after pause, in place of any earlier round.
// Handshakes that are under way go on. The caller holds c.mu.
func (c *connector) startDialling(peer int, pause time.Duration) {
	state := c.peerState(peer)
	if c.closed || state.gone {
		return
	}
	if state.stopDialling != nil {
		state.stopDialling()
	}
	ctx, stop := context.WithCancel(c.ctx)
	state.stopDialling = stop
	d := &dialRound{connector: c, ctx: ctx, peer: peer, state: state}
	c.goroutines.Go(func() {
		defer stop()
		if sleep(ctx, pause) {
			d.run()
		}
	})
}

// dialRound dials all of a peer's addresses at once, each for as long as it may be of use.
type dialRound struct {
	*connector
	ctx   context.Context
	peer  int
	state *peerState
}

// run gives the peer up if a rail still lacks a connection when all addresses have failed.
func (d *dialRound) run() {
	err := d.dialAll()
	if d.need(listenAddress{}).urgent && sleep(d.ctx, crossDialWait) {
		d.fail(err)
	}
}

// fail gives the peer up, unless no rail needs a connection or another round has taken over.
func (d *dialRound) fail(err error) {
	d.mu.Lock()
	if r, lost := d.state.longestLost(); lost && d.ctx.Err() == nil {
		if r.loss.cause != nil {
			err = fmt.Errorf("%w, and %w", r.loss.cause, err)
		}
		d.giveUp(d.peer, err)
	}
	d.mu.Unlock()
	d.wake()
}

// dialAll always returns an error, which matters only if a rail lacks a connection then.
func (d *dialRound) dialAll() error {
	peerAddrs, err := d.peerAddresses(d.peer)
	if err != nil {
		return err
	}
	list := candidates(d.addrsFor(d.peer), peerAddrs, d.sameMachine(d.peer))
	failures := make([]error, len(list))
	var tries sync.WaitGroup
	for i, each := range list {
		tries.Go(func() {
			// A rail should return to its own path if it can, and at first take the best.
			n := d.need(each.listenAddress)
			if n.wanted || n.first && each.priority() == list[0].priority() || sleep(d.ctx, headStart) {
				failures[i] = d.dialAddress(each)
			}
		})
	}
	tries.Wait()
	texts := make([]string, len(list))
	for i, failure := range failures {
		if limits.Met(failure) { // the peer is not to blame
			err := d.limitError("connect to "+d.nameOf(d.peer), failure)
			d.warnOnce(err)
			return err
		}
		texts[i] = fmt.Sprintf("%v: %v", list[i].listenAddress, failure)
	}
	return fmt.Errorf("no address of the peer answers as that rank (%s)", strings.Join(texts, "; "))
}

// need is what a connection to one address could be good for.
type need struct {
	// urgent is true if some rail lacks a connection, and then must have one by deadline.
	urgent   bool
	deadline time.Time
	// first is true if the peer has never been connected.
	first bool
	// home is true if the address is on a rail's own path, and wanted if that rail is not
	// connected over it. Then exited says how its connection ended.
	home, wanted, exited bool
}

func (d *dialRound) need(a listenAddress) need {
	d.mu.Lock()
	defer d.mu.Unlock()
	oldest, urgent := d.state.longestLost()
	n := need{urgent: urgent, deadline: oldest.lostAt.Add(d.timeout), first: !d.state.connected()}
	for _, r := range d.state.rails {
		if r.home.remote == a.interfaceID() {
			n.home, n.wanted, n.exited = true, r.lost() || r.detour, r.loss.exited
		}
	}
	return n
}

// dialAddress dials until the address is of no further use or has failed for good.
// It returns the last error.
func (d *dialRound) dialAddress(a candidate) (err error) {
	for began, denials := time.Now(), 0; ; {
		n := d.need(a.listenAddress)
		// Any other address may yet add a rail. One on a local subnet is tried for good.
		promising := !n.home && !errors.Is(err, errNotNeeded) && !errors.Is(err, errMute) && (a.from != nil || time.Since(began) < d.timeout)
		if !n.urgent && !n.wanted && !promising {
			return err
		}
		limit, left := maxConnect, time.Until(n.deadline)
		if n.urgent {
			limit = min(max(left, minConnect), maxConnect)
		}
		err = d.attempt(a.listenAddress, limit)
		// Between hosts a refusal may come from a firewall, for a while.
		refused := errors.Is(err, syscall.ECONNREFUSED)
		if _, ofNetwork := errors.AsType[syscall.Errno](err); err != nil && !ofNetwork && !n.home && !errors.Is(err, errNotNeeded) && !errors.Is(err, pairing.ErrUnknown) {
			denials++
		}
		switch {
		case refused && n.wanted && (n.exited || a.addr.IsLoopback()):
			d.fail(errNoListener)
			return err
		case refused && a.addr.IsLoopback(), denials == maxDenials, n.first && limits.Met(err), n.urgent && left <= 0 && err != nil:
			return err
		}
		longest := maxPause
		if n.urgent {
			longest = maxUrgentPause
		}
		if !sleep(d.ctx, min(max(time.Since(began)/8, minPause<<denials), longest)) {
			return err
		}
	}
}

// attempt returns nil if it has given a rail a connection. Limit bounds only the TCP connect.
func (d *dialRound) attempt(a listenAddress, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(d.ctx, limit)
	socket, err := d.dialContext(ctx, "tcp", a.String())
	cancel()
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Timeout() {
		return errUnanswered
	} else if ok {
		return failure.Err
	} else if err != nil {
		return err
	}
	defer d.closeOnCancel(socket)()
	if tcp, ok := socket.(*net.TCPConn); ok && d.isExternal(d.peer) {
		_ = tcp.SetKeepAliveConfig(d.keepAlive(d.sameMachine(d.peer))) // if it is closed, the handshake says so
	}
	handshaken, interrupted := make(chan struct{}), make(chan error, 1)
	go func() { interrupted <- d.supervise(socket, handshaken) }()
	ch, err := d.handshake(socket)
	if err == nil {
		err = d.assignRail(ch, d.peer)
	}
	close(handshaken)
	if why := <-interrupted; errors.Is(err, os.ErrDeadlineExceeded) && why != nil {
		return why
	}
	return err
}

func (d *dialRound) handshake(socket net.Conn) (channel, error) {
	if d.isExternal(d.peer) {
		return d.dialExternal(socket, d.peer)
	}
	ch, err := secure(socket, d.tls, true)
	if err == nil {
		err = auth.Dial(ch, &d.job.Secret, d.purpose, d.job.Rank, d.peer)
	}
	return ch, err
}

// supervise interrupts a handshake whose peer's host has stopped answering, and returns why.
// It limits the wait for a silent listener only while no rail lacks a connection: the
// listener may be the peer itself, stopped in a debugger.
func (d *dialRound) supervise(socket net.Conn, handshaken <-chan struct{}) (why error) {
	ticker := time.NewTicker(watchPeriod)
	defer ticker.Stop()
	for began := time.Now(); why == nil; {
		select {
		case <-handshaken:
			return nil
		case <-ticker.C:
		}
		if isUnanswered(socket) {
			why = errUnanswered
		} else if time.Since(began) > d.timeout && !d.need(listenAddress{}).urgent {
			why = errMute
		}
	}
	_ = socket.SetDeadline(time.Unix(1, 0)) // fails only if it is closed
	return why
}

func isUnanswered(socket net.Conn) (silent bool) {
	if raw, err := socket.(*net.TCPConn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { silent = unanswered(int(fd)) }) // if it is closed, the handshake says so
	}
	return silent
}
