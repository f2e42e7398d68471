// Package port lets two jobs find each other, as MPI's ports and name service do. A port is a TCP
// listener at which a job's representative trades one message with another's. Its name holds its
// addresses and a secret, so whoever has the name can connect. The trade is always encrypted.
//
// The package does not read the messages, and knows nothing of lanes or communicators.
package port

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/gompi/gompi/internal/base/locality"
	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/frame"
	"github.com/gompi/gompi/internal/launcher/resume"
)

// MaxName bounds a port's name. With its zero byte it fits MPICH's MPI_MAX_PORT_NAME, the least of any ABI.
const MaxName = 255

const (
	prefix = "gompi-port"
	// The ids of the two ends in the handshake.
	acceptorID, connectorID = 0, 1
	machineDigits           = 12
	// patience is how long a port's host may take to answer.
	patience = 20 * time.Second
)

// The errors never hold a name, since logs are read by more people than should have it.
var (
	// ErrName means that a text is not the name of a port.
	ErrName = errors.New("that is not the name of a port")
	// ErrClosed means that a port has been closed, or cannot be reached.
	ErrClosed = errors.New("the port is not open")
)

// name is what a port's name says.
type name struct {
	secret, machine string
	// The first address is on loopback.
	addresses []string
}

func (n *name) String() string {
	return strings.Join([]string{prefix, n.secret, n.machine, strings.Join(n.addresses, ",")}, "/")
}

// parse ignores the white space that a name gains in a file.
func parse(text string) (*name, error) {
	parts := strings.Split(strings.TrimSpace(text), "/")
	if len(text) > 4*MaxName || len(parts) != 4 || parts[0] != prefix || parts[1] == "" {
		return nil, ErrName
	}
	n := &name{parts[1], parts[2], strings.Split(parts[3], ",")}
	for _, address := range n.addresses {
		if _, err := netip.ParseAddrPort(address); err != nil {
			return nil, ErrName
		}
	}
	return n, nil
}

func (n *name) party(self int) *resume.Party {
	secret := sha256.Sum256([]byte(n.secret))
	return &resume.Party{Secret: &secret, Purpose: prefix, Self: self, Encrypt: true, Timeout: patience}
}

// Port is an open port.
type Port struct {
	name    string
	server  *resume.Server
	waiting chan *resume.Transport
	closed  chan struct{}
	closing sync.Once
}

// Open opens a port on loopback and, unless local is set, on the interfaces that the settings allow.
func Open(settings *setting.Settings, local bool) (*Port, error) {
	loopback, err := resume.OpenPort(netip.AddrFrom4([4]byte{127, 0, 0, 1}), settings)
	if err != nil {
		if loopback, _ = resume.OpenPort(netip.IPv6Loopback(), settings); loopback == nil {
			return nil, fmt.Errorf("cannot open a port: %w", err)
		}
	}
	n := &name{rand.Text(), locality.Machine()[:machineDigits], []string{loopback.Addr().String()}}
	listeners := []net.Listener{loopback}
	var others []net.Listener
	if !local {
		others, _ = resume.OpenPorts(settings) // without any, Connect on another host says so
	}
	for _, l := range others {
		if address := l.Addr().String(); len(n.String())+1+len(address) <= MaxName {
			listeners, n.addresses = append(listeners, l), append(n.addresses, address)
		} else {
			l.Close()
		}
	}
	p := &Port{name: n.String(), waiting: make(chan *resume.Transport), closed: make(chan struct{})}
	p.server = n.party(acceptorID).Serve(listeners, 1, func(error) {}, func(t *resume.Transport) {
		select {
		case p.waiting <- t:
		case <-p.closed:
			t.Close()
		}
	})
	return p, nil
}

// Name returns the port's name, which is a secret.
func (p *Port) Name() string { return p.name }

// Close ends every Accept, and every Connect that waits for one.
func (p *Port) Close() {
	p.closing.Do(func() {
		close(p.closed)
		_ = p.server.Close() // nothing was written that could be lost
	})
}

// Accept trades messages with the next caller of Connect. It skips those that have given up.
func (p *Port) Accept(ctx context.Context, ours []byte) (theirs []byte, err error) {
	for {
		select {
		case t := <-p.waiting:
			if theirs, err = trade(ctx, t, ours, true); err == nil {
				return theirs, nil
			}
		case <-p.closed:
			return nil, ErrClosed
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// Connect trades messages with an Accept at the named port, and waits for one.
func Connect(ctx context.Context, portName string, ours []byte) (theirs []byte, err error) {
	n, err := parse(portName)
	if err != nil {
		return nil, err
	}
	addresses := n.addresses[:1]
	if n.machine != locality.Machine()[:machineDigits] {
		addresses = n.addresses[1:]
	}
	if len(addresses) == 0 {
		return nil, fmt.Errorf("%w to this host: its own had no network interface that the settings allow", ErrClosed)
	}
	t, err := n.party(connectorID).Dial(ctx, addresses, acceptorID, "connect")
	if err == nil {
		theirs, err = trade(ctx, t, ours, false)
	}
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrClosed, err)
	}
	return theirs, nil
}

// trade sends a message and receives one. The acceptor goes first, so an answer shows that the other still waits.
func trade(ctx context.Context, t *resume.Transport, ours []byte, first bool) ([]byte, error) {
	defer t.Close()
	defer context.AfterFunc(ctx, func() { t.Close() })()
	if first {
		if err := frame.Write(t, &ours); err != nil {
			return nil, err
		}
	}
	theirs, err := frame.Read[[]byte](t)
	if err == nil && !first {
		err = frame.Write(t, &ours)
	}
	if err != nil {
		return nil, err
	}
	return *theirs, nil
}
