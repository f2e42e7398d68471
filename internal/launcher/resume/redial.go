package resume

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"
)

// This file keeps a Conn between two ranks. They exchange no heartbeats, since a rank may be stopped
// in a debugger: the kernel finds a silent host (see keepAlive), and an orderly close of a transport
// means that the other process has exited. After any other end of a transport the dialer makes a new one.

// The Word of a transport is one of these and then the stream's id. A later transport adds a space and
// its number, from 1 on. The acceptor answers a new stream with one byte once it has taken it.
const (
	wordNew    = "new "
	wordResume = "resume "
)

// grace is the time for a new transport after the kernel has given one up. The outage may have ended
// just before, between two retransmissions, and the dialer may learn of the break only from its next probe.
const grace = 3 * probeInterval

// errNotTaken means that the peer listens only for the streams that it has.
var errNotTaken = errors.New("it takes no new connections")

// patience returns how long to wait for a new transport after the last has ended with err.
func (p *Party) patience(err error) time.Duration {
	switch {
	case errors.Is(err, io.EOF):
		return 0
	case isSilence(err):
		return grace
	}
	return p.Timeout + grace
}

// Connect makes a stream to a peer's Listener, and from then on dials again whenever that is needed.
func (p *Party) Connect(ctx context.Context, addresses []string, peer int) (*Conn, error) {
	id := rand.Text()
	t, err := p.Dial(ctx, addresses, peer, wordNew+id)
	if err != nil {
		return nil, err
	}
	keep := context.AfterFunc(ctx, func() { t.Close() })
	if _, err := io.ReadFull(t, make([]byte, 1)); !keep() || err != nil {
		t.Close()
		return nil, fmt.Errorf("%s: %w", t.Address, errors.Join(errNotTaken, ctx.Err()))
	}
	c := NewConn()
	go func() {
		for number, err := 1, c.Carry(t); err != nil; number, err = number+1, c.Carry(t) {
			if t = p.replace(c, addresses, peer, fmt.Sprint(wordResume, id, " ", number), p.patience(err)); t == nil {
				c.Fail(err)
				return
			}
		}
	}()
	return c, nil
}

// replace returns a new transport for a stream, or nil.
func (p *Party) replace(c *Conn, addresses []string, peer int, word string, limit time.Duration) *Transport {
	if limit == 0 {
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		sleep(limit, c.Done(), ctx.Done())
		cancel()
	}()
	t, _ := p.Redial(ctx, addresses, peer, word) // the break is the better cause
	return t
}

// sleep reports whether d has passed before either channel was closed. It counts ticks, so time for
// which this process was stopped does not count.
func sleep(d time.Duration, a, b <-chan struct{}) (passed bool) {
	ticker := time.NewTicker(redialPause)
	defer ticker.Stop()
	for ; d > 0; d -= redialPause {
		select {
		case <-ticker.C:
		case <-a:
			return false
		case <-b:
			return false
		}
	}
	return true
}

// Arrival is a new stream, and the id of the peer that has made it.
type Arrival struct {
	*Conn
	Peer int
}

// Listener accepts the streams of Connect, and their later transports.
type Listener struct {
	*Server
	// Arrivals delivers the new streams.
	Arrivals <-chan Arrival
	// Complete turns further new streams away. Those that have arrived can still resume, until Close.
	Complete func()

	arrivals  chan<- Arrival
	completed <-chan struct{}

	mu      sync.Mutex
	streams map[string]*acceptedStream // by id
}

type acceptedStream struct {
	Arrival
	// replaced is closed when the next transport comes.
	replaced chan struct{}
	// number is that of the latest transport. One that the dialer has given up may be handled after its successor.
	number int
}

// Listen is Serve for streams.
func (p *Party) Listen(listeners []net.Listener, expected int, warn func(error)) *Listener {
	arrivals := make(chan Arrival)
	ctx, complete := context.WithCancel(context.Background())
	l := &Listener{Arrivals: arrivals, Complete: complete, arrivals: arrivals, completed: ctx.Done(), streams: map[string]*acceptedStream{}}
	l.Server = p.Serve(listeners, expected, warn, func(t *Transport) { l.handle(p, t) })
	return l
}

func (l *Listener) handle(p *Party, t *Transport) {
	id, isNew := strings.CutPrefix(t.Word, wordNew)
	if isNew {
		l.add(id, t)
	}
	id, digits, _ := strings.Cut(strings.TrimPrefix(id, wordResume), " ")
	number, _ := strconv.Atoi(digits) // 0 for the first
	l.mu.Lock()
	s := l.streams[id]
	if s == nil || s.Peer != t.Peer || number < s.number {
		l.mu.Unlock()
		t.Close()
		return
	}
	close(s.replaced)
	replaced, carry := make(chan struct{}), s.Attach(t)
	s.replaced, s.number = replaced, number
	l.mu.Unlock()
	if err := carry(); err != nil && sleep(p.patience(err), s.Done(), replaced) {
		s.Fail(err)
	}
}

// add makes a new stream, if the Listener's owner takes it.
func (l *Listener) add(id string, t *Transport) {
	s := &acceptedStream{Arrival: Arrival{NewConn(), t.Peer}, replaced: make(chan struct{})}
	select {
	case l.arrivals <- s.Arrival:
	case <-l.completed:
		return
	}
	l.mu.Lock()
	l.streams[id] = s
	l.mu.Unlock()
	_, _ = t.Write([]byte{1}) // reading shows a broken transport
}

// Close stops listening. The streams stay open, but cannot resume.
func (l *Listener) Close() error {
	l.Complete()
	return l.Server.Close()
}
