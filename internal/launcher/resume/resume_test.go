package resume

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/launcher/auth"
)

// cutAfter is a transport that breaks once it has written some bytes.
type cutAfter struct {
	net.Conn
	left int
}

func (c *cutAfter) Write(b []byte) (int, error) {
	n, err := c.Conn.Write(b[:min(len(b), c.left)])
	if c.left -= n; c.left == 0 {
		c.Close()
		return n, io.ErrClosedPipe
	}
	return n, err
}

func randomBytes(seed byte, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b)
	return b
}

// exchange sends data both ways at once, and checks what arrives.
func exchange(t *testing.T, a, b *Conn, data []byte) {
	t.Helper()
	var all sync.WaitGroup
	for _, c := range []*Conn{a, b} {
		all.Go(func() {
			if _, err := c.Write(data); err != nil {
				t.Error(err)
			}
		})
		all.Go(func() {
			got := make([]byte, len(data))
			if _, err := io.ReadFull(c, got); err != nil || !bytes.Equal(got, data) {
				t.Errorf("other bytes have arrived: %v", err)
			}
		})
	}
	all.Wait()
}

func TestNothingIsLostOrRepeatedAcrossTransports(t *testing.T) {
	a, b := NewConn(), NewConn()
	defer a.Close()
	defer b.Close()
	transports := make(chan int)
	go func() {
		random, count := rand.New(rand.NewPCG(1, 2)), 0
		for ; !ended(a); count++ {
			x, y := net.Pipe()
			carry := b.Attach(&cutAfter{y, 1 + random.IntN(1<<random.IntN(20))})
			go func() { _ = carry() }()
			_ = a.Carry(&cutAfter{x, 1 + random.IntN(1<<20)})
		}
		transports <- count
	}()
	exchange(t, a, b, randomBytes(1, window+12345))
	a.Close()
	if count := <-transports; count < 10 {
		t.Errorf("only %d transports were used", count)
	}
}

// proxy forwards loopback connections. It records what passes, and can reset them or change a byte.
type proxy struct {
	address string

	mu     sync.Mutex
	seen   []byte
	conns  []*net.TCPConn
	damage bool
}

func listenOnLoopback(t *testing.T) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l
}

func newProxy(t *testing.T, to string) *proxy {
	l := listenOnLoopback(t)
	p := &proxy{address: l.Addr().String()}
	go func() {
		for {
			in, err := l.Accept()
			if err != nil {
				return
			}
			out, err := net.Dial("tcp", to)
			if err != nil {
				in.Close()
				continue
			}
			p.mu.Lock()
			p.conns = append(p.conns, in.(*net.TCPConn), out.(*net.TCPConn))
			p.mu.Unlock()
			go p.forward(in.(*net.TCPConn), out.(*net.TCPConn))
			go p.forward(out.(*net.TCPConn), in.(*net.TCPConn))
		}
	}()
	return p
}

// forward passes an orderly close on as one, and a fault as a reset.
func (p *proxy) forward(from, to *net.TCPConn) {
	for b := make([]byte, 4096); ; {
		n, err := from.Read(b)
		if errors.Is(err, io.EOF) {
			_ = to.CloseWrite()
			return
		}
		p.mu.Lock()
		p.seen = append(p.seen, b[:n]...)
		if p.damage && n > 0 {
			p.damage, b[n-1] = false, ^b[n-1]
		}
		p.mu.Unlock()
		if err != nil {
			_ = to.SetLinger(0)
			to.Close()
			return
		}
		_, _ = to.Write(b[:n])
	}
}

func (p *proxy) reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.conns {
		_ = c.SetLinger(0)
	}
	for _, c := range p.conns {
		c.Close()
	}
	p.conns = nil
}

func party(self int, encrypt bool) *Party {
	return &Party{Secret: &[32]byte{1}, Purpose: "test", Self: self, Encrypt: encrypt, Timeout: time.Minute}
}

func TestRanksResumeAfterResets(t *testing.T) {
	for _, encrypt := range []bool{false, true} {
		l := party(0, encrypt).Listen([]net.Listener{listenOnLoopback(t)}, 1, func(err error) { t.Error(err) })
		defer l.Close()
		p := newProxy(t, l.Addresses()[0])
		arrived := make(chan Arrival, 1)
		go func() { arrived <- <-l.Arrivals }()
		dialer, err := party(7, encrypt).Connect(t.Context(), []string{p.address}, 0)
		if err != nil {
			t.Fatal(err)
		}
		acceptor := <-arrived
		if acceptor.Peer != 7 {
			t.Errorf("peer %d has arrived", acceptor.Peer)
		}
		l.Complete()
		if _, err := party(8, encrypt).Connect(t.Context(), l.Addresses(), 0); !errors.Is(err, errNotTaken) {
			t.Errorf("a late stream: %v", err)
		}
		text := bytes.Repeat([]byte("plain text "), 1000)
		for range 3 {
			exchange(t, dialer, acceptor.Conn, text)
			p.reset()
		}
		exchange(t, dialer, acceptor.Conn, text)
		p.mu.Lock()
		if bytes.Contains(p.seen, []byte("plain text")) == encrypt {
			t.Errorf("encrypt is %v, and the capture says otherwise", encrypt)
		}
		p.mu.Unlock()

		_, _ = dialer.Write([]byte("last"))
		dialer.Shutdown(time.Minute)
		if rest, err := io.ReadAll(acceptor); string(rest) != "last" || err != nil {
			t.Errorf("after Shutdown: %q, %v", rest, err)
		}
	}
}

func TestAChangedByteNeverArrives(t *testing.T) {
	l := party(0, true).Listen([]net.Listener{listenOnLoopback(t)}, 1, func(err error) { t.Error(err) })
	defer l.Close()
	p := newProxy(t, l.Addresses()[0])
	arrived := make(chan Arrival, 1)
	go func() { arrived <- <-l.Arrivals }()
	dialer, err := party(1, true).Connect(t.Context(), []string{p.address}, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer dialer.Close()
	acceptor := <-arrived
	defer acceptor.Close()
	p.mu.Lock()
	p.damage = true
	p.mu.Unlock()
	_, _ = dialer.Write([]byte("whole"))
	got := make([]byte, 5)
	if _, err := io.ReadFull(acceptor, got); err != nil || string(got) != "whole" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestHandshakeRefusals(t *testing.T) {
	s := party(0, true).Serve([]net.Listener{listenOnLoopback(t)}, 1, func(error) {}, func(*Transport) { t.Error("a connection was admitted") })
	defer s.Close()
	stranger := party(1, true)
	stranger.Secret = &[32]byte{2}
	for want, p := range map[error]*Party{auth.ErrDenied: stranger, ErrEncryption: party(1, false)} {
		if _, err := p.Dial(t.Context(), s.Addresses(), 0, ""); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func ended(c *Conn) bool {
	select {
	case <-c.Done():
		return true
	default:
		return false
	}
}
