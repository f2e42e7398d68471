package ucx

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/internal/launcher/auth"
	"github.com/gompi/gompi/internal/launcher/resume"
)

const (
	// minSecret is a floor, since whoever records a handshake can try secrets against it at leisure.
	minSecret = 16
	// backlog is how many connections a listener makes ahead of Accept. Further diallers wait.
	backlog = 128
	// diallersAtOnce is how many may be proving the secret before the oldest is turned away.
	diallersAtOnce = 1024
	// The ids of the two ends in package auth's handshake.
	listenerID, diallerID = 0, 1
)

// party returns one end's identity. It ignores the white space that a secret gains in a file.
func party(secret string, self int) (*resume.Party, error) {
	if secret = strings.TrimSpace(secret); len(secret) < minSecret {
		return nil, fmt.Errorf("ucx: the secret has %d bytes, and needs at least %d", len(secret), minSecret)
	}
	key := sha256.Sum256([]byte(secret))
	return &resume.Party{Secret: &key, Purpose: "ucx", Self: self, Encrypt: true, Timeout: connectLimit}, nil
}

// Listener accepts the workers that dial it with its secret.
type Listener struct {
	w       *Worker
	address net.Addr
	server  *resume.Server
	ctx     context.Context // ends at Close
	cancel  context.CancelCauseFunc
	// places has an entry for each connection of the backlog.
	places chan struct{}
	ready  chan *Endpoint
}

// Listen listens on a TCP address as net.Listen takes it, such as ":7000" or "127.0.0.1:0". Peers only meet
// there: their data takes the best lane. The secret should be random, as from rand.Text of crypto/rand,
// and has at least 16 bytes.
func (w *Worker) Listen(address, secret string) (*Listener, error) {
	self, err := party(secret, listenerID)
	if err != nil {
		return nil, err
	}
	if err := w.ifOpen(func() {}); err != nil {
		return nil, err
	}
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("ucx: %w", limits.Explain(err))
	}
	l := &Listener{w: w, address: socket.Addr(), places: make(chan struct{}, backlog), ready: make(chan *Endpoint)}
	l.ctx, l.cancel = context.WithCancelCause(w.ctx)
	l.server = self.Serve([]net.Listener{socket}, diallersAtOnce, func(err error) {
		fmt.Fprintf(os.Stderr, "gompi: warning: the listener at %s cannot accept for now: %v\n", l.address, err)
	}, l.admit)
	if err := w.ifOpen(func() { w.listeners[l] = true }); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// admit connects a dialler that has proved the secret, and keeps the endpoint for Accept.
func (l *Listener) admit(t *resume.Transport) {
	ctx, cancel := context.WithTimeoutCause(l.ctx, connectLimit, errTooSlow)
	defer cancel()
	select {
	case l.places <- struct{}{}:
		defer func() { <-l.places }()
	case <-ctx.Done():
		t.Close()
		return
	}
	e, err := l.w.connect(ctx, t, false)
	if err != nil {
		return // the dialler reports it
	}
	select {
	case l.ready <- e:
	case <-l.ctx.Done():
		e.Close()
	}
}

// Accept returns the next connection. A dialler without the secret never shows here.
func (l *Listener) Accept(ctx context.Context) (*Endpoint, error) {
	if l == nil || l.w == nil {
		return nil, errUnmade
	}
	select {
	case e := <-l.ready:
		return e, nil
	case <-l.ctx.Done():
		return nil, ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Addr returns the address on which the listener listens.
func (l *Listener) Addr() net.Addr {
	if l == nil {
		return nil
	}
	return l.address
}

// Close stops listening, and closes the connections that have not been accepted. The others go on.
func (l *Listener) Close() error {
	if l == nil || l.w == nil {
		return errUnmade
	}
	l.cancel(ErrClosed)
	l.w.engine.Do(func() { delete(l.w.listeners, l) })
	return l.server.Close()
}

// Dial connects to another worker's listener at HOST:PORT. It does not wait for an Accept, and gives up after 30 s.
// The context covers only the dialling.
func (w *Worker) Dial(ctx context.Context, address, secret string) (*Endpoint, error) {
	self, err := party(secret, diallerID)
	if err != nil {
		return nil, err
	}
	if err := w.ifOpen(func() {}); err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeoutCause(ctx, connectLimit, errTooSlow)
	defer cancel()
	defer context.AfterFunc(w.ctx, cancel)()
	t, err := self.Dial(limited, []string{address}, listenerID, "")
	if err == nil {
		var e *Endpoint
		if e, err = w.connect(limited, t, true); err == nil {
			return e, nil
		}
	}
	switch {
	case w.ctx.Err() != nil:
		return nil, ErrClosed
	case ctx.Err() != nil:
		err = ctx.Err()
	case limited.Err() != nil:
		err = errTooSlow
	case errors.Is(err, auth.ErrDenied):
		return nil, fmt.Errorf("%w: %s has another, or is no listener of package ucx", ErrSecret, address)
	}
	return nil, fmt.Errorf("ucx: dialling %s: %w", address, err)
}
