package control

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/frame"
	"github.com/gompi/gompi/internal/launcher/resume"
)

// Uplink is an agent's end of its Link, with its port and its place in the tree.
//
// Orders come from the agent's parent, or over the Link once that no longer passes through one. Either
// way they come in sequence and with no gap, but the second may start with some that the first has
// brought. The agent passes each new one on to the children whose subtrees it concerns.
type Uplink struct {
	*Link
	Setup *Setup
	// Orders delivers those for this agent, and is closed when the link has ended.
	Orders <-chan *Message

	party  *resume.Party
	stream *resume.Conn
	server *resume.Server // nil without a port
	login  LoginFunc
	// hasLifeline is set once the launcher has dialled the port. It will do so again.
	hasLifeline atomic.Bool
	// moves counts the transports after the first.
	moves atomic.Int64
	// ready is closed once Link is set.
	ready   chan struct{}
	started sync.WaitGroup // the logins of children

	taking   sync.Mutex // held while an order is passed on
	orders   chan<- *Message
	ended    bool
	children []*child
}

// NewUplink serves the launcher, or a parent, on the agent's standard streams. Login starts the
// agents below this one; it may be nil.
func NewUplink(stdio io.ReadWriteCloser, login LoginFunc) (*Uplink, error) {
	setup, first, err := receiveSetup(stdio)
	if err != nil {
		return nil, err
	}
	orders := make(chan *Message, 64)
	u := &Uplink{Setup: setup, Orders: orders, orders: orders, party: setup.Party(setup.ID), stream: resume.NewConn(), login: login, ready: make(chan struct{})}
	if setup.ByParent {
		err = u.attachToParent(first)
	} else {
		go u.carryFirst(u.stream.Attach(first))
	}
	if err == nil {
		u.Link, err = agentEnd(u.stream)
	}
	if err != nil {
		return nil, err
	}
	close(u.ready)
	if setup.Timeout > 0 {
		go u.KeepAlive(setup.Timeout, func() {})
	}
	go u.receive()
	return u, nil
}

// carryFirst ends the link with its first transport, unless another may come.
func (u *Uplink) carryFirst(carry func() error) {
	if err := carry(); err != nil && !u.Setup.InTree && !u.hasLifeline.Load() {
		u.stream.Fail(err)
	}
}

// Listen opens the port, if the Setup asks for one, and returns its addresses.
func (u *Uplink) Listen() ([]string, error) {
	if !u.Setup.Listen {
		return nil, nil
	}
	settings := &setting.Settings{Iface: u.Setup.Iface, PortRange: u.Setup.PortRange}
	var ports []net.Listener
	var err error
	if u.Setup.Network == resume.Network() {
		ports = make([]net.Listener, 1)
		ports[0], err = resume.OpenPort(netip.AddrFrom4([4]byte{127, 0, 0, 1}), settings)
	} else {
		ports, err = resume.OpenPorts(settings)
	}
	if err != nil {
		return nil, err
	}
	u.server = u.party.Serve(ports, 2, func(error) {}, u.admit) // the launcher goes on trying
	return u.server.Addresses(), nil
}

func (u *Uplink) admit(t *resume.Transport) {
	switch t.Word {
	case WordLink:
		u.moves.Add(1)
		_ = u.stream.Carry(t) // the launcher dials again, or KeepAlive ends the link
	case WordLifeline:
		u.hasLifeline.Store(true)
		u.SetRedialable()
		if AwaitDeath(t) {
			u.stream.Fail(io.EOF)
		}
	case wordBranch:
		u.moves.Add(1)
		_ = u.attachToParent(t) // the parent sees the connection close
	default:
		t.Close()
	}
}

// AwaitDeath reads a lifeline to its end, and reports whether the other process has closed it.
func AwaitDeath(lifeline *resume.Transport) bool {
	defer lifeline.Reset()
	_, err := io.Copy(io.Discard, lifeline)
	return err == nil
}

// attachToParent takes the Link's transport and the orders from a parent's stream.
func (u *Uplink) attachToParent(stream io.ReadWriteCloser) error {
	move := u.moves.Load()
	session, err := yamux.Server(stream, muxConfig())
	if err != nil {
		return errors.Join(err, stream.Close())
	}
	tunnel, err := session.AcceptStream()
	if err != nil {
		return errors.Join(err, session.Close())
	}
	orders, err := session.AcceptStream()
	if err != nil {
		return errors.Join(err, session.Close())
	}
	carry := u.stream.Attach(closedBy{tunnel, session})
	go func() { _ = carry() }() // the launcher dials, or KeepAlive ends the link
	go func() {
		<-u.ready
		for {
			m, err := frame.Read[Message](orders)
			switch {
			case err != nil:
				return
			case m.Kind != kindLauncherGone:
				u.take(m)
			case u.moves.Load() == move: // otherwise the launcher has only given the parent up
				u.stream.Fail(io.EOF)
			}
		}
	}()
	return nil
}

// receive takes the orders that come over the Link. When that ends, it tells the children if the
// launcher has gone. If this agent is only cut off, the launcher may still reach them.
func (u *Uplink) receive() {
	m, err := u.Receive()
	for ; err == nil; m, err = u.Receive() {
		u.take(m)
	}
	_, cutOff := errors.AsType[*HeartbeatError](err)
	u.taking.Lock()
	defer u.taking.Unlock()
	u.ended = true
	for _, c := range u.children {
		go c.dismiss(!cutOff)
	}
	close(u.orders)
}

func (u *Uplink) take(m *Message) {
	u.taking.Lock()
	defer u.taking.Unlock()
	if u.ended || m.Seq <= u.LastOrder() {
		return
	}
	var encoded []byte
	for _, c := range u.children {
		if !m.concerns(c.id, c.end) {
			continue
		}
		if encoded == nil {
			encoded, _ = frame.Encode(m) // it has come in a frame
		}
		c.orders.Send(encoded)
	}
	u.lastOrder.Store(m.Seq)
	if !m.concerns(u.Setup.ID, u.Setup.ID+1) {
		return
	}
	u.suspended.Store(m.Kind == KindSuspend)
	u.orders <- m
	if m.Kind == KindSuspend {
		u.sendHeartbeat()
	}
}

// concerns reports whether an order is for any of the agents from first up to end.
func (m *Message) concerns(first, end int) bool {
	i, _ := slices.BinarySearch(m.To, first)
	return m.To == nil || i < len(m.To) && m.To[i] < end
}

// Accept waits for the launcher to start a stream. It serves tunnels itself.
func (u *Uplink) Accept() (*Stream, error) {
	for {
		s, err := u.Link.Accept()
		if err != nil || s.Kind != kindTunnel {
			return s, err
		}
		u.started.Go(func() { u.serveTunnel(s) })
	}
}

// childExitLimit is how long an agent that ends waits for its children.
const childExitLimit = 1500 * time.Millisecond

// Wait gives the children time to exit, after the link has ended.
func (u *Uplink) Wait() {
	if u.server != nil {
		u.server.Close()
	}
	exited := make(chan struct{})
	go func() {
		u.started.Wait()
		close(exited)
	}()
	select {
	case <-exited:
	case <-time.After(childExitLimit):
	}
}
