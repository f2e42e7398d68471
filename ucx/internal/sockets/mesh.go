// Package sockets is the TCP transport under the tcp and rdma lanes. It owns the
// choice of addresses, connection set-up, authentication and encryption, framing,
// striping, and the repair of broken connections. It does not interpret a lane.Header,
// and may not import the worker, tag matching or a lane built on it.
//
// A Mesh implements most of lane.Lane. It has a Link to each peer, made of a rail
// for each pair of interfaces that joins the two hosts. A rail is a stream of frames
// that one TCP connection carries at a time. Messages and control frames keep their
// order on the fastest rail, the primary. A transfer is split into fragments, which
// are striped over all rails.
//
// Connected sockets are non-blocking and not registered with Go's poller: the
// caller of Poll does all reading and writing. Only the connector and the
// watchdog run on other goroutines.
package sockets

import (
	"errors"
	"time"

	"github.com/gompi/gompi/internal/base/freelist"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/ucx/lane"
)

// ErrPeerClosed ends the operations on a peer that has closed its lane.
var ErrPeerClosed = errors.New("the peer has left the job")

// Fragment is the part of a transfer that a rail is receiving.
type Fragment struct {
	// Header is the one given to Link.Transfer.
	Header lane.Header
	// Offset is the one given to Link.Transfer, advanced to the fragment's first byte.
	Offset uint64
	// Size is the fragment's length, of which Received bytes have arrived.
	Size, Received int
	// Discarded is true once Place has returned nil for this fragment.
	Discarded bool
}

// Handler receives the fragments and control frames of a lane. Messages bypass
// it, and go to the lane.Sink.
type Handler interface {
	// Place returns the memory for the next n bytes of f, or nil to discard the
	// rest of it. It is called before every read, and the memory is not kept.
	Place(peer int, f *Fragment, n int) []byte
	// Arrived reports n more bytes, placed or discarded, which f.Received already
	// counts. For an empty fragment it is called once, and Place is not.
	Arrived(peer int, f *Fragment, n int)
	// Control takes a frame from Link.Control. An error breaks the link.
	Control(peer int, h *lane.Header, body []byte) error
	// Lost reports that nothing more will come from peer, for any reason.
	Lost(peer int, cause error)
}

// Mesh is one rank's connections on one lane. It follows the rules of package
// lane on locking and callbacks.
type Mesh struct {
	name      string
	system    system
	connector *connector
	handler   Handler
	sink      lane.Sink
	links     []*Link // by peer; nil until first used, and grows with the job
	poller    poller
	watchdog  watchdog
	created   time.Time // the origin of the estimators' clock

	// active is false while Poll need only check for the connector's events.
	active bool
	// progressed is true when the next Poll must report progress.
	progressed bool
	// armed is true while the worker sleeps on what Arm returned.
	armed bool
	// epoch counts Polls and Flushes, each of which ends a burst of sends.
	epoch uint64
	// polls counts the Polls that have read the sockets.
	polls uint64
	// sending lists the links that have output to write.
	sending []*Link
	// unread lists the rails to read whatever the poller says.
	unread []*rail
	// idleWork lists the rails for doIdleWork, which busyPolls Polls have put off.
	idleWork  []*rail
	busyPolls int
	// callbacks wait for the next Poll, which alone may make them.
	callbacks []callback

	header    lane.Header // of the frame being delivered
	scratch   []byte      // the input buffer of every rail that holds no partial frame
	buffers   bufferPool
	transfers freelist.List[*transfer]
}

// callback is a deferred call of done.Complete or, if done is nil, of Sink.Broken.
type callback struct {
	done lane.Completion
	peer int
	err  error
}

// New starts listening for the lane called name.
func New(job *bootstrap.Job, name string, o Options, handler Handler) (*Mesh, error) {
	c, err := listen(job, name, o)
	if err != nil {
		return nil, err
	}
	m := &Mesh{name: name, system: newSystem(o.Portable), connector: c, handler: handler, created: time.Now(), epoch: 1, polls: 1}
	m.poller = poller{linux: m.system.linux, rails: map[int32]*rail{}}
	return m, nil
}

// Name returns the lane's name.
func (m *Mesh) Name() string { return m.name }

// Address returns the addresses on which this rank listens.
func (m *Mesh) Address() []byte { return m.connector.encode(m.connector.localAddrs) }

// Start begins to accept connections.
func (m *Mesh) Start(addresses func(peer int) []byte, sink lane.Sink) error {
	m.sink = sink
	m.connector.serve(addresses, sink.Wake)
	return nil
}

// Peer returns the link to peer.
func (m *Mesh) Peer(peer int) *Link {
	if peer >= len(m.links) {
		m.links = append(m.links, make([]*Link, peer+1-len(m.links))...)
	}
	if m.links[peer] == nil {
		l := &Link{mesh: m, peer: peer}
		l.primary = l.rail(0)
		m.links[peer] = l
	}
	return m.links[peer]
}

// Route returns the cost of messages to peer: predicted from the interfaces'
// reported speeds at first, and measured once there are connections.
func (m *Mesh) Route(peer int) (lane.Route, error) {
	c := m.connector
	if peer == c.job.Rank {
		return lane.Route{}, errors.New("a rank does not dial itself")
	}
	l := m.Peer(peer)
	if l.dead {
		return lane.Route{}, l.err
	}
	if l.route.Rails == 0 {
		peerAddrs, err := c.peerAddresses(peer)
		if err != nil {
			return lane.Route{}, err
		}
		l.predictRoute(predictPaths(c.addrsFor(peer), peerAddrs, c.sameMachine(peer)))
	}
	return l.route, nil
}

// QueueCompletion makes a later Poll call done.Complete(err).
func (m *Mesh) QueueCompletion(done lane.Completion, err error) {
	m.callbacks = append(m.callbacks, callback{done: done, err: err})
	m.RequestPoll()
}

// RequestPoll makes sure that Poll is called soon, and that it reports progress.
func (m *Mesh) RequestPoll() {
	m.progressed, m.active = true, true
	m.wakeWorker()
}

// wakeWorker wakes the worker if it sleeps, since what it waits for has changed.
func (m *Mesh) wakeWorker() {
	if m.armed {
		m.armed = false
		m.sink.Wake()
	}
}

// Poll reads from and writes to the sockets, and makes the callbacks that are due.
func (m *Mesh) Poll() bool {
	return (m.active || m.connector.hasEvents.Load()) && m.poll()
}

func (m *Mesh) poll() bool {
	if m.connector.hasEvents.Load() {
		m.handleConnEvents()
	}
	m.Flush()
	if len(m.unread) > 0 {
		m.receiveUnread()
	}
	if len(m.poller.fds) > 0 {
		for _, r := range m.poller.readable() {
			r.receive()
		}
	}
	m.polls++
	if len(m.idleWork) > 0 {
		m.busyPolls++
		if !m.progressed || m.busyPolls > maxBusyPolls {
			m.doIdleWork(false)
		}
	}
	if !m.progressed {
		return false
	}
	// Callbacks that these ones queue are left for the next Poll.
	count := len(m.callbacks)
	for i := range count {
		if c := m.callbacks[i]; c.done != nil {
			c.done.Complete(c.err)
		} else {
			m.sink.Broken(c.peer, c.err)
		}
	}
	left := copy(m.callbacks, m.callbacks[count:])
	clear(m.callbacks[left:])
	m.callbacks = m.callbacks[:left]
	m.flush(false)
	m.progressed = len(m.callbacks)+len(m.unread) > 0
	m.active = m.progressed || len(m.poller.fds) > 0
	return true
}

// handleConnEvents attaches the connections that the connector has made, and
// breaks the links that it could not connect.
func (m *Mesh) handleConnEvents() {
	for _, event := range m.connector.takeEvents() {
		switch l := m.Peer(event.peer); {
		case event.err != nil && l.err == nil:
			l.Break(event.err)
		case event.err != nil:
		case l.err != nil:
			abort(event.fd)
		default:
			l.attach(event)
		}
	}
	m.RequestPoll()
}

// Flush writes as much output as the sockets accept.
func (m *Mesh) Flush() { m.flush(true) }

// flush writes the links' output. Without retry it leaves out the links whose
// sockets have just been found full.
func (m *Mesh) flush(retry bool) {
	m.epoch++
	if len(m.sending) == 0 {
		return
	}
	kept, now := m.sending[:0], time.Now()
	for _, l := range m.sending {
		l.bursts.end(now)
		if retry || !l.primary.blocked {
			l.writeOutput()
		}
		l.scheduled = l.hasOutput()
		if l.scheduled {
			kept = append(kept, l)
		}
	}
	m.sending = kept
}

// Arm appends the sockets to sleep on.
func (m *Mesh) Arm(watches []lane.Watch) ([]lane.Watch, bool) {
	m.Flush()
	m.doIdleWork(true)
	idle := !m.progressed && !m.connector.hasEvents.Load()
	watches = m.poller.watch(watches)
	for _, l := range m.sending {
		// The worker may sleep only if this link waits for a connection, for room or for the peer.
		waiting := len(l.usable) == 0 || l.head == nil
		for _, r := range l.rails {
			if r.resumed && r.blocked {
				watches, waiting = append(watches, lane.Watch{FD: int32(r.fd), Write: true}), true
			} else if r.resumed && r.hasOutput() {
				idle = false
			}
		}
		idle = idle && waiting
	}
	m.armed = idle
	return watches, idle
}

// Disarm ends the sleep.
func (m *Mesh) Disarm() { m.armed = false }

// Drained reports whether the sockets have taken all output.
func (m *Mesh) Drained() bool {
	for _, l := range m.sending {
		if l.hasOutput() {
			return false
		}
	}
	return true
}

// Drop closes the connections to a dead peer, and fails its transfers with cause.
func (m *Mesh) Drop(peer int, cause error) { m.Peer(peer).fail(cause) }
