package sockets

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/ucx/lane"
)

// These tests run two meshes from one goroutine and stand in for the network and for the
// connector. They decide which bytes arrive and when, so a seed gives the same run each time.

var (
	resumeRuns = flag.Uint64("resume.runs", 60, "how many seeds TestRandomCuts tries")
	resumeSeed = flag.Uint64("resume.seed", 0, "the first of them")
)

// noise is what the tests send. Item i of a party starts at an offset that depends on i.
var noise = func() []byte {
	data := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	return data
}()

func content(item uint64, size int) []byte { return noise[item*7919%4096:][:size] }

// party is one end of the link: its mesh, and a Handler that checks what arrives.
type party struct {
	t    *testing.T
	mesh *Mesh
	link *Link

	sent, delivered uint64 // messages and control frames
	started         uint64 // transfers
	incomplete      int    // of them
	// targets holds the transfers that are arriving, and missing counts their bytes.
	targets map[uint64][]byte
	missing map[uint64]int
	whole   uint64
}

func (p *party) ordered(h *lane.Header, body []byte) {
	if h.Word0 != p.delivered || !bytes.Equal(body, content(h.Word0, int(h.Word1))) {
		p.t.Fatalf("frame %d is number %d, with %d of %d bytes, or has wrong ones", p.delivered, h.Word0, len(body), h.Word1)
	}
	p.delivered++
}

func (p *party) Control(_ int, h *lane.Header, body []byte) error { p.ordered(h, body); return nil }
func (p *party) Lost(int, error)                                  {}

func (p *party) Place(_ int, f *Fragment, n int) []byte {
	id, size := f.Header.Word0, int(f.Header.Word2)
	if p.targets[id] == nil {
		p.targets[id], p.missing[id] = make([]byte, size), size
	}
	return p.targets[id][int(f.Offset)+f.Received:][:n]
}

func (p *party) Arrived(_ int, f *Fragment, n int) {
	id := f.Header.Word0
	p.missing[id] -= n
	if p.missing[id] > 0 {
		return
	}
	if p.missing[id] < 0 || !bytes.Equal(p.targets[id], content(id, int(f.Header.Word2))) {
		p.t.Fatalf("transfer %d has wrong bytes, or %d too many", id, -p.missing[id])
	}
	delete(p.targets, id)
	delete(p.missing, id)
	p.whole++
}

type partySink struct {
	lane.Sink
	p *party
}

func (s partySink) Deliver(_ int, h *lane.Header, body []byte) bool {
	s.p.ordered(h, body)
	return true
}
func (s partySink) Broken(_ int, cause error) { s.p.t.Fatal(cause) }

// send sends a message unless the link is full, in one of the three ways.
func (p *party) send(size int) {
	h := lane.Header{Word0: p.sent, Word1: uint64(size)}
	body := bytes.Clone(content(p.sent, size))
	defer clear(body)
	switch {
	case size <= MaxControl && p.sent%3 == 0:
		p.link.Control(h, body)
	case size > 0 && p.sent%3 == 1:
		room := p.link.Reserve(size)
		if room == nil {
			return
		}
		copy(room, body)
		p.link.Commit(h)
	case !p.link.Send(h, body):
		return
	}
	p.sent++
}

// lentData is the data of a transfer, which its caller overwrites as soon as it may.
type lentData struct {
	p    *party
	data []byte
}

func (d *lentData) Complete(err error) {
	if err != nil {
		d.p.t.Fatal(err)
	}
	clear(d.data)
	d.p.incomplete--
}

func (p *party) transfer(size int) *lentData {
	d := &lentData{p, bytes.Clone(content(p.started, size))}
	p.link.Transfer(lane.Header{Word0: p.started, Word2: uint64(size)}, 0, d.data, d)
	p.started++
	p.incomplete++
	return d
}

// wire is a rail's connection: a socket pair to each party, between which the test carries bytes.
type wire struct {
	ends       [2]int
	generation uint32
	// left is how many more bytes each party's output may pass.
	left [2]int
}

type testNetwork struct {
	t       *testing.T
	parties [2]*party
	wires   []wire
	buffer  []byte
}

const unlimited = 1 << 60

func newTestNetwork(t *testing.T, rails int) *testNetwork {
	n := &testNetwork{t: t, wires: make([]wire, rails), buffer: make([]byte, 32<<10)}
	for rank := range n.parties {
		p := &party{t: t, targets: map[uint64][]byte{}, missing: map[uint64]int{}}
		var err error
		if p.mesh, err = New(&bootstrap.Job{Rank: rank, Size: 2, Node: []int{0, 0}, OneMachine: true}, "test", Options{}, p); err != nil {
			t.Fatal(err)
		}
		p.mesh.connector.close()
		p.mesh.sink, p.link, n.parties[rank] = partySink{p: p}, p.mesh.Peer(1-rank), p
	}
	for rail := range n.wires {
		n.connect(rail, false)
	}
	t.Cleanup(func() {
		for _, p := range n.parties {
			p.mesh.Drop(p.link.peer, ErrPeerClosed)
			p.mesh.Close()
		}
		for rail := range n.wires {
			n.cut(rail)
		}
	})
	return n
}

// cut ends a rail's connection, and loses whatever has not been carried.
func (n *testNetwork) cut(rail int) {
	w := &n.wires[rail]
	for side, fd := range w.ends {
		if fd > 0 {
			unix.Close(fd)
			w.ends[side] = 0
		}
	}
}

// connect cuts a rail's connection, and gives both parties another. They may not have noticed the cut.
func (n *testNetwork) connect(rail int, detour bool) {
	n.cut(rail)
	w := &n.wires[rail]
	w.generation++
	w.left = [2]int{unlimited, unlimited}
	for side, p := range n.parties {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		for i := 0; err == nil && i < len(pair); i++ {
			err = unix.SetNonblock(pair[i], true)
		}
		if err != nil {
			n.t.Fatal(err)
		}
		w.ends[side] = pair[1]
		home := path{local: loopbackName, remote: fmt.Sprint(rail)}
		p.link.attach(connEvent{fd: pair[0], rail: rail, generation: w.generation, path: home, detour: detour})
	}
}

// carry passes up to most bytes of one party's output on, and reports whether there were any.
func (n *testNetwork) carry(rail, from, most int) bool {
	w := &n.wires[rail]
	data := n.buffer[:min(most, w.left[from], len(n.buffer))]
	if w.ends[from] == 0 || len(data) == 0 {
		return false
	}
	size, _, _ := unix.Recvfrom(w.ends[from], data, unix.MSG_PEEK) // an error means that there is nothing
	if size > 0 {
		size, _ = unix.Write(w.ends[1-from], data[:size]) // or no room
	}
	if size <= 0 {
		return false
	}
	_, _ = unix.Read(w.ends[from], data[:size]) // what was peeked at
	w.left[from] -= size
	return true
}

// run polls and carries until nothing moves.
func (n *testNetwork) run() {
	for quiet := 0; quiet < 2; { // an idle Poll may send an acknowledgement
		quiet++
		for side, p := range n.parties {
			for rail := range n.wires {
				if n.carry(rail, side, unlimited) {
					quiet = 0
				}
			}
			if p.mesh.Poll() {
				quiet = 0
			}
		}
	}
}

// finish runs, and checks that everything has arrived and completed.
func (n *testNetwork) finish() {
	n.t.Helper()
	n.run()
	for side, p := range n.parties {
		peer := n.parties[1-side]
		if peer.delivered != p.sent || peer.whole != p.started || p.incomplete != 0 || !p.mesh.Drained() {
			n.t.Fatalf("of party %d, %d of %d messages and %d of %d transfers have arrived, and %d are not complete",
				side, peer.delivered, p.sent, peer.whole, p.started, p.incomplete)
		}
	}
}

// everyKindOfFrame queues traffic both ways, with a transfer that is sent from its caller's memory.
func (n *testNetwork) everyKindOfFrame() {
	for side, p := range n.parties {
		p.send(0)
		p.send(9)
		p.transfer(20)
		p.send(33)
		if side == 0 {
			p.transfer(copyLimit + 1)
			p.send(1)
		}
	}
}

// The first cut falls at each byte of party 0's output in turn. A seed says where it falls in the
// other direction, and where the next connection is cut, which is mostly within its first bytes.
func TestCutAtEveryByte(t *testing.T) {
	n, random := newTestNetwork(t, 1), rand.New(rand.NewPCG(1, 2))
	w := &n.wires[0]
	for offset, complete := 0, false; !complete; offset++ {
		w.left = [2]int{offset, random.IntN(300)}
		n.everyKindOfFrame()
		n.run()
		complete = w.left[0] > 0
		if complete && offset < copyLimit {
			t.Fatalf("the traffic has only %d bytes", offset)
		}
		if offset%2 == 0 {
			n.cut(0)
			n.run()
		}
		n.connect(0, false)
		if offset%4 == 0 {
			w.left = [2]int{random.IntN(2 * positionSize), random.IntN(2 * positionSize)}
			n.run()
			n.connect(0, false)
		}
		n.finish()
	}
}

func TestOneByteForEachConnection(t *testing.T) {
	n := newTestNetwork(t, 1)
	n.everyKindOfFrame()
	for range 400 {
		n.connect(0, false)
		n.wires[0].left = [2]int{positionSize + 1, positionSize + 1}
		n.run()
	}
	if got := n.parties[0].link.primary.received; got < 200 {
		t.Fatalf("%d bytes have arrived", got)
	}
	n.connect(0, false)
	n.finish()
}

func TestRandomCuts(t *testing.T) {
	for seed := *resumeSeed; seed < *resumeSeed+*resumeRuns; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 3))
			upTo := func(most int) int { return random.IntN(most>>random.IntN(12) + 1) }
			n := newTestNetwork(t, 1+random.IntN(3))
			for range 500 {
				side, rail := random.IntN(2), random.IntN(len(n.wires))
				switch p, action := n.parties[side], random.IntN(100); {
				case action < 20:
					p.send(upTo(MaxPayload))
				case action < 23:
					p.transfer(1 + upTo(2<<20))
				case action < 25:
					n.cut(rail)
				case action < 29:
					n.connect(rail, rail > 0 && random.IntN(3) == 0)
				case action < 32: // a measurement, which may move the messages
					e := &p.link.rail(rail).estimator
					e.peak, e.samples = float64(1+upTo(1<<12)), enoughSamples
					p.link.choosePrimary()
				case action < 70:
					n.carry(rail, side, 1+upTo(64<<10))
				default:
					p.mesh.Poll()
				}
			}
			for rail, w := range n.wires {
				if w.ends[0] == 0 {
					n.connect(rail, rail > 0 && random.IntN(2) == 0)
				}
			}
			n.finish()
		})
	}
}

func TestTransferCompletesWithoutItsAcknowledgement(t *testing.T) {
	n := newTestNetwork(t, 1)
	sender := n.parties[0]
	n.wires[0].left = [2]int{1000, 0}
	sender.transfer(100 << 10)
	n.run()
	if sender.incomplete != 0 {
		t.Fatal("a transfer that the socket has taken waits for the peer")
	}
	n.connect(0, false)
	n.finish()
}

func TestLongTransferIsNotCopied(t *testing.T) {
	n := newTestNetwork(t, 1)
	sender := n.parties[0]
	n.wires[0].left[1] = 0
	sender.transfer(2 << 20)
	n.run()
	if lent := sender.mesh.buffers.lent; n.parties[1].whole != 1 || sender.incomplete != 1 || lent > 2*largeBuffer {
		t.Fatalf("without acknowledgements the sender has %d transfers and %d bytes of buffers", sender.incomplete, lent)
	}
	n.wires[0].left[1] = unlimited
	n.finish()
}

func TestOneWayMessagesAreNotKept(t *testing.T) {
	n := newTestNetwork(t, 1)
	sender := n.parties[0]
	for range 400 {
		sender.send(10000)
		n.finish()
		if lent := sender.mesh.buffers.lent; lent > 3*requestInterval {
			t.Fatalf("%d bytes are kept after %d messages", lent, sender.sent)
		}
	}
}

// A firewall that resets a connection also refuses the next, so taking the reset for an exit loses the peer.
func TestAResetIsNotTakenForAnExit(t *testing.T) {
	for _, c := range []struct {
		connection connection
		read, want unix.Errno
	}{
		{connection{}, 0, 0},
		{connection{failure: unix.ECONNRESET}, 0, unix.ECONNRESET},
		{connection{failure: unix.EPIPE, session: &session{}}, 0, unix.EPIPE},
		// A read that still had text to return has met the reset, and a write has followed it.
		{connection{failure: unix.EPIPE, session: &session{errno: unix.ECONNRESET}}, unix.ECONNRESET, unix.ECONNRESET},
	} {
		if got := c.connection.firstError(c.read); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
