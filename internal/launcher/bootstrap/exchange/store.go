package exchange

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/auth"
	"github.com/gompi/gompi/internal/launcher/frame"
	"github.com/gompi/gompi/internal/launcher/resume"
)

// This file connects the ranks' tree through a process manager's store. A rank puts at most one
// value, passes one barrier and gets at most two values, in a job of any size. All later exchanges
// go along the tree.

// Store is the key-value store of a process manager, such as one that speaks PMI or PMIx.
// Only Abort may be called while another call is under way.
type Store interface {
	// Put publishes a value of this rank. The key is a short word that this rank has not used.
	Put(key string, value []byte) error
	// Barrier returns once every rank has called it. It need not collect the values.
	Barrier() error
	// Get returns what a rank put before the last Barrier.
	Get(rank int, key string) ([]byte, error)
	// Abort ends the other ranks.
	Abort(code int, cause string)
	// Finalize lets this rank exit without ending the others.
	Finalize() error
}

// authPurpose goes into the handshakes of the tree's connections.
const authPurpose = "exchange"

// contact is what a rank with children puts in the store.
type contact struct {
	// Key is the secret of the tree's connections. Only rank 0 has it.
	Key []byte
	// Socket is the name of a Unix socket for children with the same Network. Ports are for the
	// others, or Trouble says why there are none.
	Network, Socket string
	Ports           []string
	Trouble         string
}

// joins numbers the store's keys, which must differ each time that the process joins.
var joins atomic.Int64

// Join joins a job through its process manager's store. The slice placed gives each rank's node
// according to the process manager, or is nil.
func Join(s Store, rank, size int, placed []int) (*Client, error) {
	settings, err := setting.Read(os.Getenv)
	if err != nil {
		return nil, err
	}
	return join(s, fmt.Sprint("gompi-", joins.Add(1)), rank, size, placed, &settings)
}

// KeepTree makes a Client from Join keep its connections after Finalize. It returns a function that
// then joins again along them, with a new Store on which it puts, fences and gets nothing.
func (c *Client) KeepTree() (rejoin func(Store) (*Client, error)) {
	t := c.Exchange.(*tree)
	t.kept = true
	return func(s Store) (*Client, error) {
		t.Store = s
		return NewClient(t, t.rank, t.size, t.placed, t.party.Secret[:])
	}
}

func join(s Store, name string, rank, size int, placed []int, settings *setting.Settings) (c *Client, err error) {
	t := newTree(s, rank, size, placed)
	var key [32]byte
	t.party = &resume.Party{Secret: &key, Purpose: authPurpose, Self: rank, Encrypt: settings.Encrypt, Timeout: settings.FailureTimeout}
	var own contact
	if rank == 0 {
		rand.Read(key[:])
		own.Key = key[:]
	}
	var open listeners
	defer func() {
		open.closeLocal()
		if err != nil {
			open.closePorts()
			t.close()
		}
	}()
	if len(t.children) > 0 {
		if err := open.listen(&own, settings); err != nil {
			return nil, limits.Explain(err)
		}
		if err := publish(s, name, &own); err != nil {
			return nil, err
		}
	}
	if err := s.Barrier(); err != nil {
		return nil, err
	}
	if rank > 0 {
		if err := t.joinParent(name); err != nil {
			return nil, err
		}
	}
	if err := t.acceptChildren(&open, settings.JoinTimeout); err != nil {
		return nil, err
	}
	return NewClient(t, rank, size, placed, key[:])
}

func publish(s Store, name string, own *contact) error {
	encoded, err := frame.Encode(own)
	if err != nil {
		return err
	}
	return s.Put(name, encoded)
}

func lookUp(s Store, rank int, name string) (*contact, error) {
	encoded, err := s.Get(rank, name)
	if err != nil {
		return nil, fmt.Errorf("finding rank %d, which must be built with the same release of gompi: %w", rank, err)
	}
	return frame.Read[contact](bytes.NewReader(encoded))
}

// listeners are where a rank waits for its children. It cannot know yet which of them share its
// network, so it has both kinds.
type listeners struct {
	local net.Listener
	ports []net.Listener
}

func (l *listeners) listen(own *contact, settings *setting.Settings) (err error) {
	own.Network, own.Socket = resume.Network(), "@gompi-"+rand.Text()
	if runtime.GOOS != "linux" {
		own.Socket = "/tmp/" + own.Socket[1:] // TMPDIR may be too long for a socket's name
	}
	if l.local, err = net.Listen("unix", own.Socket); err != nil {
		return err
	}
	if l.ports, err = resume.OpenPorts(settings); err != nil {
		own.Trouble = limits.Explain(err).Error()
	}
	for _, port := range l.ports {
		own.Ports = append(own.Ports, port.Addr().String())
	}
	return nil
}

func (l *listeners) closeLocal() {
	if l.local != nil {
		l.local.Close()
	}
}

func (l *listeners) closePorts() {
	for _, port := range l.ports {
		port.Close()
	}
}

// joinParent learns the tree's secret from rank 0, and connects to the parent.
func (t *tree) joinParent(name string) error {
	theirs, err := lookUp(t.Store, 0, name)
	if err != nil {
		return err
	}
	copy(t.party.Secret[:], theirs.Key)
	parent := t.parent.rank
	if parent != 0 {
		if theirs, err = lookUp(t.Store, parent, name); err != nil {
			return err
		}
	}
	switch {
	case theirs.Network == resume.Network():
		err = t.dialLocal(theirs.Socket)
	case theirs.Ports == nil:
		err = fmt.Errorf("it cannot listen: %s", theirs.Trouble)
	default:
		err = t.dialRemote(theirs.Ports)
	}
	if err != nil {
		return fmt.Errorf("cannot reach rank %d: %w", parent, limits.Explain(err))
	}
	return nil
}

func (t *tree) dialLocal(socket string) error {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: socket})
	if err != nil {
		return err
	}
	t.parent.conn, t.parent.reader = conn, frame.NewFileReader(conn)
	return auth.Dial(conn, t.party.Secret, authPurpose, t.rank, t.parent.rank)
}

// dialRemote tries for as long as an outage may last.
func (t *tree) dialRemote(ports []string) error {
	for deadline := time.Now().Add(t.party.Timeout); ; time.Sleep(limits.AcceptPause) {
		conn, err := t.party.Connect(context.Background(), ports, t.parent.rank)
		if err == nil {
			t.parent.conn, t.parent.reader = conn, conn
			return nil
		}
		if errors.Is(err, resume.ErrEncryption) || time.Now().After(deadline) {
			return err
		}
	}
}

// acceptChildren waits until every child has connected. The ports stay open if one has used them, so
// that it can resume.
func (t *tree) acceptChildren(open *listeners, limit time.Duration) error {
	if len(t.children) == 0 {
		return nil
	}
	warn := func(err error) {
		fmt.Fprintf(os.Stderr, "gompi: warning: rank %d needs a connection from each of %d ranks: %v\n", t.rank, len(t.children), err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	t.listener = t.party.Listen(open.ports, len(t.children), warn)
	defer t.listener.Complete()
	local, remote := make(chan branch), false
	go t.acceptLocal(ctx, open.local, warn, local)
	unconnected := func(b branch) bool { return b.conn == nil }
	for slices.ContainsFunc(t.children, unconnected) {
		var b branch
		select {
		case b = <-local:
		case a := <-t.listener.Arrivals:
			b, remote = branch{a.Peer, a.Conn, a.Conn}, true
		case <-ctx.Done():
			return fmt.Errorf("rank %d has not connected within %v (GOMPI_JOIN_TIMEOUT)", t.children[slices.IndexFunc(t.children, unconnected)].rank, limit)
		}
		i := slices.IndexFunc(t.children, func(child branch) bool { return child.rank == b.rank })
		if i < 0 {
			b.conn.Close()
			return fmt.Errorf("rank %d has another idea of where the ranks are placed", b.rank)
		}
		if t.children[i].conn != nil { // the child has not heard that it was taken, and has tried again
			t.children[i].conn.Close()
		}
		t.children[i] = b
	}
	if !remote {
		t.listener.Close()
	}
	return nil
}

func (t *tree) acceptLocal(ctx context.Context, l net.Listener, warn func(error), to chan<- branch) {
	for {
		conn, err := limits.Accept(l, warn)
		if err != nil {
			return
		}
		go func() {
			keep := context.AfterFunc(ctx, func() { conn.Close() })
			rank, err := auth.Accept(conn, t.party.Secret, authPurpose, t.rank)
			if !keep() || err != nil {
				conn.Close()
				return
			}
			select {
			case to <- branch{rank, conn, conn}:
			case <-ctx.Done():
				conn.Close()
			}
		}()
	}
}
