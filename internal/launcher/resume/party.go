package resume

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/internal/launcher/auth"
	"github.com/gompi/gompi/internal/launcher/frame"
)

// A transport's handshake has these steps:
//
//	both:   package auth's, which turns strangers away cheaply
//	both:   one byte, which says whether the side encrypts; they must agree
//	both:   TLS's, if they do
//	dialer: hello, on only one of the connections that it has made at once

// ErrEncryption means that only one of two ends has been told to encrypt.
var ErrEncryption = errors.New("only one of the two has GOMPI_ENCRYPT set; give it to all ranks or none")

// Party is one process's identity and settings for making transports. Its fields do not change
// after its first use.
type Party struct {
	Secret  *[32]byte
	Purpose string
	Self    int
	Encrypt bool
	// Timeout is how long the other end's host may be silent.
	Timeout time.Duration

	deriveOnce sync.Once
	tls        *auth.TLS
	tlsErr     error
}

// hello repeats the ids of the first step, so that TLS covers them.
type hello struct {
	From, To int
	Word     string
}

// Transport is an authenticated connection.
type Transport struct {
	// Peer is the other end's id, and Word is what the dialer has said that the connection is for.
	Peer int
	Word string
	// Address is the one that the dialer has reached. It is empty at the acceptor.
	Address string

	socket net.Conn
	stream io.ReadWriter // the socket, or TLS over it
}

// quietSocket raises no SIGPIPE.
type quietSocket struct{ net.Conn }

func (s quietSocket) Write(b []byte) (int, error) {
	if err := frame.Send(s.Conn, b); err != nil {
		return 0, err
	}
	return len(b), nil
}

// Read resets the connection after a record that TLS refuses, since an orderly close would tell the
// other end that this process has exited.
func (t *Transport) Read(b []byte) (int, error) {
	n, err := t.stream.Read(b)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Reset()
	}
	return n, err
}

func (t *Transport) Write(b []byte) (int, error) { return t.stream.Write(b) }

// Close never waits.
func (t *Transport) Close() error { return t.socket.Close() }

// Reset closes the connection so that the other end sees a fault.
func (t *Transport) Reset() {
	if tcp, ok := t.socket.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // fails only if it is closed
	}
	t.Close()
}

// secure runs the second and third steps of the handshake.
func (p *Party) secure(t *Transport, dialer bool) error {
	ours, theirs := []byte{'p'}, []byte{0}
	if p.Encrypt {
		ours[0] = 'e'
	}
	if _, err := t.Write(ours); err != nil {
		return err
	}
	if _, err := io.ReadFull(t, theirs); err != nil {
		return err
	}
	if theirs[0] != ours[0] {
		return ErrEncryption
	}
	if !p.Encrypt {
		return nil
	}
	p.deriveOnce.Do(func() { p.tls, p.tlsErr = auth.NewTLS(p.Secret, p.Purpose) })
	if p.tlsErr != nil {
		return p.tlsErr
	}
	conn := tls.Server(quietSocket{t.socket}, p.tls.Server)
	if dialer {
		conn = tls.Client(quietSocket{t.socket}, p.tls.Client)
	}
	t.stream = conn
	return conn.Handshake()
}

// Dial tries all of a peer's addresses at once, and returns the first connection on which that
// peer has proved the secret. An address is HOST:PORT, or the name of a Unix socket.
func (p *Party) Dial(ctx context.Context, addresses []string, peer int, word string) (*Transport, error) {
	t, err := p.dialAny(ctx, addresses, peer)
	if err != nil {
		return nil, err
	}
	return p.choose(t, word)
}

// choose ends the dialer's handshake.
func (p *Party) choose(t *Transport, word string) (*Transport, error) {
	if err := frame.Write(t, &hello{p.Self, t.Peer, word}); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// outcome is how a try has ended.
type outcome struct {
	transport *Transport
	err       error
}

// offer hands an outcome over, unless it is no longer wanted.
func (o outcome) offer(to chan<- outcome, unwanted <-chan struct{}) {
	select {
	case to <- o:
	case <-unwanted:
		if o.transport != nil {
			o.transport.Close()
		}
	}
}

func (p *Party) dialAny(ctx context.Context, addresses []string, peer int) (*Transport, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes, returned := make(chan outcome), make(chan struct{})
	defer close(returned)
	for _, address := range addresses {
		go func() {
			t, err := p.dial(ctx, address, peer)
			outcome{t, limits.Explain(err)}.offer(outcomes, returned)
		}()
	}
	var causes dialError
	for range addresses {
		o := <-outcomes
		if o.err == nil {
			return o.transport, nil
		}
		causes = append(causes, o.err)
	}
	return nil, causes
}

// Redial begins a try every redialPause, and gives each but the first tryLimit.
const (
	redialPause = 250 * time.Millisecond
	tryLimit    = 2 * time.Second
)

// Redial is Dial until ctx is done. It begins new tries while earlier ones still wait, since after an
// outage a new one gets through sooner than a retransmission, whose intervals double. The first
// try is never given up for a later one, so a peer that is only slow is reached too.
func (p *Party) Redial(ctx context.Context, addresses []string, peer int, word string) (*Transport, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes := make(chan outcome)
	try := func(limit time.Duration) {
		limited, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		t, err := p.dialAny(limited, addresses, peer)
		outcome{t, err}.offer(outcomes, ctx.Done())
	}
	go try(math.MaxInt64)
	ticker := time.NewTicker(redialPause)
	defer ticker.Stop()
	for cause := errors.New("it does not answer"); ; {
		select {
		case <-ticker.C:
			go try(tryLimit)
		case <-ctx.Done():
			return nil, cause
		case o := <-outcomes:
			if o.err == nil {
				o.transport, o.err = p.choose(o.transport, word)
			}
			if o.err == nil || errors.Is(o.err, ErrEncryption) {
				return o.transport, o.err
			}
			if !errors.Is(o.err, context.DeadlineExceeded) && ctx.Err() == nil {
				cause = o.err
			}
		}
	}
}

// dialError holds why each address has failed.
type dialError []error

func (e dialError) Unwrap() []error { return e }

func (e dialError) Error() string {
	if len(e) == 0 {
		return "it has no address"
	}
	var causes []string
	for _, err := range e {
		causes = append(causes, err.Error())
	}
	return strings.Join(causes, "; ")
}

func (p *Party) dial(ctx context.Context, address string, peer int) (*Transport, error) {
	network := "tcp"
	if strings.HasPrefix(address, "/") || strings.HasPrefix(address, "@") {
		network = "unix"
	}
	socket, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	keepAlive(socket, p.Timeout)
	t := &Transport{Peer: peer, Address: address, socket: socket, stream: quietSocket{socket}}
	keep := context.AfterFunc(ctx, func() { t.Close() })
	if err = auth.Dial(t, p.Secret, p.Purpose, p.Self, peer); err == nil {
		err = p.secure(t, true)
	}
	if !keep() {
		err = ctx.Err()
	}
	if err != nil {
		t.Close()
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	return t, nil
}

// admit runs the acceptor's side of the handshake. It calls proved once the dialer has proved the secret.
func (p *Party) admit(socket net.Conn, proved func()) (*Transport, error) {
	keepAlive(socket, p.Timeout)
	t := &Transport{socket: socket, stream: quietSocket{socket}}
	var err error
	if t.Peer, err = auth.Accept(t, p.Secret, p.Purpose, p.Self); err != nil {
		return nil, err
	}
	proved()
	if err := p.secure(t, false); err != nil {
		return nil, err
	}
	h, err := frame.Read[hello](t)
	if err != nil {
		return nil, err
	}
	if h.From != t.Peer || h.To != p.Self {
		return nil, auth.ErrDenied
	}
	t.Word = h.Word
	return t, nil
}
