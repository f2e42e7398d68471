package verbs

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gompi/gompi/ucx/verbs/internal/card"
)

// A connection is made by datagrams on its own rail, which also proves that the rail works. The
// initiator repeats its request until the peer accepts or refuses it.

type datagramKind uint8

const (
	request datagramKind = iota + 1
	accept
	refuse
	goodbye
	ping
	pong
)

// datagram is followed by its HMAC under the job's secret.
type datagram struct {
	Kind datagramKind
	// From is a rank, and To the Instance of the port that it is meant for.
	From, To uint32
	// Port is the sender's, and QueuePair its end of the connection.
	Port      portAddress
	QueuePair uint32
	// Serial and Sequence are those of the initiator's queue pair.
	Serial   uint64
	Sequence uint32
	// Cause is the text of a refusal, padded with zeros.
	Cause [112]byte
}

func (a *adapter) sign(encoded []byte) []byte {
	mac := hmac.New(sha256.New, a.job.Secret[:])
	mac.Write([]byte("lane verbs of " + a.job.ID))
	mac.Write(encoded)
	return mac.Sum(nil)
}

// sendDatagram may lose the datagram, as the network may.
func (a *adapter) sendDatagram(p *port, to *portAddress, d datagram) error {
	i, ok := p.idleDatagrams.Get()
	if !ok {
		return nil
	}
	d.From, d.To, d.Port = uint32(a.job.Rank), to.Instance, p.address
	room := p.datagramsOut[i*datagramSize:][:datagramSize]
	n, _ := binary.Encode(room, le, &d) // it fits
	n += copy(room[n:], a.sign(room[:n]))
	err := p.SendDatagram(uint64(i*idKinds+ofDatagramSend), to.Address, room[:n], p.key)
	if err != nil {
		p.idleDatagrams.Put(i)
	}
	return err
}

func (a *adapter) receiveDatagram(p *port, encoded []byte) {
	var d datagram
	n, err := binary.Decode(encoded, le, &d)
	if err != nil || d.To != p.address.Instance || !hmac.Equal(encoded[n:], a.sign(encoded[:n])) {
		return
	}
	if d.Kind == ping || d.Kind == pong || a.sink == nil { // a request that comes before Start will be repeated
		a.receiveProbe(p, &d)
		return
	}
	k, c := a.link(int(d.From)), a.connections[d.Serial]
	switch {
	case k.err != nil:
	case d.Kind == goodbye:
		k.end(errPeerLeft)
		k.left = true
	case a.closing:
	case d.Kind == request:
		a.respond(p, k, &d)
	case c == nil || c.link != k || c.ready:
	case d.Kind == accept:
		c.accepted(&d)
	case d.Kind == refuse:
		c.giveUp(fmt.Errorf("the peer cannot make its end: %s", d.Cause[:slices.Index(append(d.Cause[:], 0), 0)]))
	}
}

// path returns the terms of a connection whose other end has sent d. Both ends find the same.
func (a *adapter) path(p *port, d *datagram) card.Path {
	path := card.Path{
		Peer: d.Port.Address, Sequence: d.Sequence, Atomics: p.address.Atomics,
		MTU: min(p.address.MTU, d.Port.MTU), MaxReads: min(p.address.MaxReads, d.Port.MaxReads),
	}
	path.Peer.QueuePair = d.QueuePair
	path.Timeout, path.Retries = retryTerms(a.failureTimeout)
	return path
}

// transient reports whether RoCE has failed to find the next hop, as it does during an outage.
func transient(err error) bool {
	return errors.Is(err, syscall.ETIMEDOUT) || errors.Is(err, syscall.EHOSTUNREACH) || errors.Is(err, syscall.ENETUNREACH) || errors.Is(err, syscall.ENODATA)
}

// newQueuePair gives up cached registrations, if locked memory is what it lacks.
func (a *adapter) newQueuePair(p *port, depth int) (card.QueuePair, error) {
	q, err := p.NewQueuePair(depth)
	for errors.Is(err, syscall.ENOMEM) && a.cache.Evict() {
		q, err = p.NewQueuePair(depth)
	}
	return q, explainPinning(err)
}

// responder is this rank's end of a peer's connection.
type responder struct {
	link      *link
	queuePair card.QueuePair
	serial    uint64
	from      portAddress
}

func (a *adapter) respond(p *port, k *link, d *datagram) {
	r, answer := p.newest[k.peer], datagram{Kind: accept, Serial: d.Serial, Sequence: d.Sequence}
	var err error
	if r == nil || r.serial < d.Serial {
		r, err = a.newResponder(p, k, d)
	}
	switch {
	case transient(err), err == nil && r.serial != d.Serial:
		return
	case err != nil:
		answer.Kind = refuse
		text := err.Error()
		copy(answer.Cause[:], text[max(len(text)-len(answer.Cause), 0):]) // the end names the limit
	default:
		answer.QueuePair = r.queuePair.Number()
	}
	_ = a.sendDatagram(p, &d.Port, answer) // the request will be repeated
}

func (a *adapter) newResponder(p *port, k *link, d *datagram) (*responder, error) {
	q, err := a.newQueuePair(p, 1)
	if err != nil {
		return nil, err
	}
	if err := q.Connect(a.path(p, d)); err != nil {
		q.Close()
		return nil, err
	}
	p.retire(k.peer)
	r := &responder{k, q, d.Serial, d.Port}
	p.responders[q.Number()], p.newest[k.peer] = r, r
	return r, nil
}

// retire halts a peer's responder. Closing it now could lose the completions of its last
// receives, and their buffers with them. So only the oldest of many are closed.
func (p *port) retire(peer int) {
	const kept = 64
	r := p.newest[peer]
	if r == nil {
		return
	}
	r.queuePair.Halt()
	delete(p.newest, peer)
	p.retired = append(p.retired, r)
	if len(p.retired) > kept {
		oldest := p.retired[0].queuePair
		p.retired = p.retired[1:]
		delete(p.responders, oldest.Number())
		oldest.Close()
	}
}

// sayGoodbye tells the peers that may still be sending that this rank has closed its lane.
func (a *adapter) sayGoodbye() {
	for _, p := range a.ports {
		for _, r := range p.newest {
			a.pollWhile(func() bool { return p.idleDatagrams.Len() == 0 })
			_ = a.sendDatagram(p, &r.from, datagram{Kind: goodbye}) // or the peer finds out by its timeout
		}
		a.pollWhile(func() bool { return p.idleDatagrams.Len() < datagramBuffers })
	}
}

// A request is repeated after a pause that doubles between these.
const (
	firstPause   = 20 * time.Millisecond
	longestPause = 640 * time.Millisecond
)

// dialer times the handshakes that are under way.
type dialer struct {
	serial  uint64
	pending []*connection
	due     atomic.Bool
	// starved says that a request waits for a buffer.
	starved bool

	mu    sync.Mutex
	timer *time.Timer // nil unless it is running
}

// dial is the state of one handshake.
type dial struct {
	sequence uint32
	sent     time.Time
	pause    time.Duration
	// waited adds up the pauses, so that a time in which this process was stopped does not count.
	waited time.Duration
	err    error // the last transient one
	// starvedAt is the port's datagramsSent when the request last found no buffer.
	starvedAt uint
}

func (c *connection) connect() {
	a := c.link.adapter
	q, err := a.newQueuePair(c.port, queueDepth)
	if err != nil {
		c.giveUp(err)
		return
	}
	a.dialer.serial++
	const sequences = 1 << 24
	c.queuePair, c.serial, c.dial = q, a.dialer.serial, dial{sequence: rand.Uint32N(sequences)}
	a.connections[c.serial], a.dialer.pending = c, append(a.dialer.pending, c)
	c.sendRequest()
	a.dialer.schedule(a.sink.Wake)
}

// sendRequest leaves half of the buffers for answers. Without one it is called again as soon as
// there is one, so a rank that dials thousands of peers at once does not run into its own timeout.
// That runs only while the card sends nothing at all.
func (c *connection) sendRequest() {
	a, d := c.link.adapter, &c.dial
	if c.port.idleDatagrams.Len() <= datagramBuffers/2 {
		if d.starvedAt == c.port.datagramsSent {
			d.waited += firstPause
		}
		a.dialer.starved, d.starvedAt = true, c.port.datagramsSent
		return
	}
	if !d.sent.IsZero() {
		d.waited += min(time.Since(d.sent), 2*longestPause)
	}
	d.sent, d.pause = time.Now(), min(max(2*d.pause, firstPause), longestPause)
	request := datagram{Kind: request, QueuePair: c.queuePair.Number(), Serial: c.serial, Sequence: d.sequence}
	if err := a.sendDatagram(c.port, &c.remote, request); err != nil {
		d.err = err
	}
}

func (c *connection) accepted(d *datagram) {
	a := c.link.adapter
	switch err := c.queuePair.Connect(a.path(c.port, d)); {
	case transient(err):
		c.dial.err = err
	case err != nil:
		c.giveUp(err)
	default:
		a.dialer.forget(c)
		c.postAll()
	}
}

// giveUp ends a handshake.
func (c *connection) giveUp(cause error) { c.lose(fmt.Errorf("connecting %v: %w", c, cause)) }

// redial repeats the requests whose pause is over.
func (a *adapter) redial() {
	a.dialer.due.Store(false)
	for _, c := range slices.Clone(a.dialer.pending) {
		d := &c.dial
		if c.queuePair == nil || a.closing || time.Since(d.sent) < d.pause {
			continue
		}
		// The last request was sent after the timeout. A rank at a breakpoint answers none.
		if d.waited > a.failureTimeout && !a.job.Debug {
			const advice = "if the peer is stopped, raise --failure-timeout; if the network is at fault, --lanes shm,tcp does without this lane"
			c.giveUp(errors.Join(fmt.Errorf("no answer in %v (%s)", a.failureTimeout, advice), d.err))
			continue
		}
		c.sendRequest()
	}
	if len(a.dialer.pending) > 0 && !a.closing {
		a.dialer.schedule(a.sink.Wake)
	}
}

func (d *dialer) forget(c *connection) {
	d.pending = slices.DeleteFunc(d.pending, func(other *connection) bool { return other == c })
}

// schedule sets due after firstPause, and calls wake unless stop has come first.
func (d *dialer) schedule(wake func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timer != nil {
		return
	}
	d.timer = time.AfterFunc(firstPause, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.timer != nil {
			d.timer = nil
			d.due.Store(true)
			wake()
		}
	})
}

func (d *dialer) stop() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timer != nil {
		d.timer.Stop()
		d.timer = nil
	}
}
