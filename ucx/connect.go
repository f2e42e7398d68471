package ucx

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/gompi/gompi/internal/launcher/frame"
	"github.com/gompi/gompi/internal/launcher/resume"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// Once a dialler and a listener have proved the secret, each sends a hello over their TLS connection, adds the
// other to its engine, and sends a verdict on that. Then the connection is closed, and only the lanes remain.

const (
	// protocolVersion covers the hello, the verdict and the requests of requests.go.
	protocolVersion = 1
	connectLimit    = 30 * time.Second
)

var errTooSlow = errors.New("no connection within 30 s: the listener must answer and accept, and the ports of the lanes must be open (GOMPI_PORT_RANGE)")

// hello travels with its fields' names, as the verdict does.
type hello struct {
	Version int
	Address worker.Address
	// Context is the first of those in which the sender receives from this connection.
	Context uint64
	// Share is the sender's part of the secret with which the lanes connect.
	Share   lane.PairSecret
	Encrypt bool
}

// verdict says why the sender's lanes have not connected, or nothing.
type verdict struct{ Failure string }

// readHello returns the peer's hello, or why it does not go with ours.
func readHello(r io.Reader, ours *hello) (*hello, error) {
	theirs, err := frame.Read[hello](r)
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading the peer's address: %w", err)
	case theirs.Version != ours.Version:
		return nil, fmt.Errorf("the peer has version %d of the protocol, and this program has %d", theirs.Version, ours.Version)
	case theirs.Address.ID == ours.Address.ID:
		return nil, errors.New("a worker cannot dial its own listener")
	case theirs.Encrypt != ours.Encrypt:
		return nil, errors.New("only one of the two has GOMPI_ENCRYPT set")
	}
	return theirs, nil
}

// connect makes an endpoint of an authenticated connection, which it closes.
func (w *Worker) connect(ctx context.Context, t *resume.Transport, dialled bool) (*Endpoint, error) {
	defer t.Close()
	defer context.AfterFunc(ctx, func() { t.Close() })()
	ours := hello{Version: protocolVersion, Address: *w.address, Encrypt: w.settings.Encrypt}
	rand.Read(ours.Share[:])
	w.engine.Do(func() {
		w.lastContext += worker.SubContexts
		ours.Context = w.lastContext
	})
	if err := frame.Write(t, &ours); err != nil {
		return nil, err
	}
	theirs, err := readHello(t, &ours)
	if err != nil {
		return nil, err
	}
	secret := new(lane.PairSecret)
	subtle.XORBytes(secret[:], ours.Share[:], theirs.Share[:])
	e := newEndpoint(w, "the peer on "+theirs.Address.Host, ours.Context, theirs.Context)
	if err := w.ifOpen(func() {
		e.peer = w.engine.AddConnection(theirs.Address, e.name, secret, dialled)
		w.endpoints[e.peer] = e
		e.calls.RLock()
	}); err != nil {
		return nil, err
	}
	err = e.agree(t)
	e.calls.RUnlock()
	if err != nil {
		e.remove()
		return nil, err
	}
	return e, nil
}

// agree waits for the lanes, and trades verdicts. A peer that fails or leaves ends the wait.
func (e *Endpoint) agree(t *resume.Transport) error {
	answer, refused := make(chan error, 1), make(chan struct{})
	go func() {
		theirs, err := frame.Read[verdict](t)
		if err != nil {
			err = fmt.Errorf("%s has left before the lanes connected: %w", e.name, err)
		} else if theirs.Failure != "" {
			err = fmt.Errorf("%s says: %s", e.name, theirs.Failure)
		}
		if answer <- err; err != nil {
			close(refused)
		}
	}()
	if !e.engine.AwaitPeers([]int{e.peer}, refused) {
		t.Close()
		return errors.Join(<-answer, context.Cause(e.w.ctx))
	}
	failure := e.begin()
	var ours verdict
	if failure != nil {
		ours.Failure = failure.Error()
	}
	if err := frame.Write(t, &ours); err != nil || failure != nil {
		return errors.Join(failure, err)
	}
	return <-answer
}

// begin notes the engine's choice of lane, and starts to serve the peer's requests.
func (e *Endpoint) begin() error {
	table, why, err := e.engine.Explain(e.peer)
	if err != nil {
		return errors.New(strings.Join(append([]string{err.Error()}, e.w.missing...), "; "))
	}
	e.lane, e.why = table[0].Lane, strings.Join(append([]string{why}, e.w.missing...), "; ")
	e.engine.Do(func() {
		if err = e.ended(); err == nil {
			e.begun = true
			e.awaitRequest()
			e.awaitLateReply()
		}
	})
	return err
}
