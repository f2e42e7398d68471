package sockets_test

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/internal/ucx/lane/lanetest"
	"github.com/gompi/gompi/ucx/internal/sockets"
	"github.com/gompi/gompi/ucx/internal/tcp"
)

func probe(l lane.Lane) sockets.Probe { return l.(interface{ Probe() sockets.Probe }).Probe() }

func loopback(o sockets.Options) lanetest.Config {
	return lanetest.Config{Apart: true, New: func(job *bootstrap.Job) (lane.Lane, error) { return tcp.New(job, o) }}
}

func addressOf(r *lanetest.Rank) netip.AddrPort { return probe(r.Lane).Listeners()[0] }

// fakeListener listens on loopback and hands each connection to serve, or ignores it.
func fakeListener(t *testing.T, serve func(net.Conn)) netip.AddrPort {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	go func() {
		for serve != nil {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			serve(conn)
			conn.Close()
		}
	}()
	return l.Addr().(*net.TCPAddr).AddrPort()
}

func TestOneMachineListensOnLoopbackOnly(t *testing.T) {
	list := probe(lanetest.Start(t, loopback(sockets.Options{}), 2).Ranks[0].Lane).Listeners()
	if len(list) != 1 || !list[0].Addr().IsLoopback() {
		t.Errorf("listening on %v", list)
	}
}

func TestUnknownInterfaceIsAnError(t *testing.T) {
	_, err := tcp.New(&bootstrap.Job{Size: 2, Node: []int{0, 0}, OneMachine: true}, sockets.Options{Iface: "nosuch0"})
	if err == nil || !strings.Contains(err.Error(), `no network interface is usable with the list "nosuch0"`) {
		t.Errorf("got %v", err)
	}
}

func TestCrossingDialsLeaveOneConnection(t *testing.T) {
	for range 30 {
		j := lanetest.Start(t, loopback(sockets.Options{}), 2)
		j.Each(func(r *lanetest.Rank) { r.Link(1-r.Job.Rank).Send(lane.Header{}, nil) })
		j.Until("both messages", func() bool { return len(j.Ranks[0].Messages)+len(j.Ranks[1].Messages) >= 2 })
		j.Connect(0, 1)
		for rank, r := range j.Ranks {
			if fds := probe(r.Lane).Sockets(1 - rank); len(fds) != 1 || len(r.Messages) != 1 || len(r.Broken) > 0 {
				t.Fatalf("rank %d has %d connections and %d messages, and broken are %v", rank, len(fds), len(r.Messages), r.Broken)
			}
		}
		j.Close()
	}
}

// wrongAddresses lead to a server of random bytes, another job's rank 1, and rank 2.
func wrongAddresses(t *testing.T, j *lanetest.Job) []netip.AddrPort {
	garbageSender := fakeListener(t, func(conn net.Conn) { _, _ = conn.Write(lanetest.Pattern(1, 500)) })
	other := lanetest.Start(t, loopback(sockets.Options{}), 2)
	return []netip.AddrPort{garbageSender, addressOf(other.Ranks[1]), addressOf(j.Ranks[2])}
}

// withAddresses starts three ranks, of which rank 0 is given addresses(j) for rank 1.
func withAddresses(t *testing.T, o sockets.Options, addresses func(j *lanetest.Job) []netip.AddrPort) *lanetest.Job {
	var forged []byte
	c := loopback(o)
	c.Address = func(rank, peer int, genuine []byte) []byte {
		if rank == 0 && peer == 1 {
			return forged
		}
		return genuine
	}
	j := lanetest.Start(t, c, 3)
	forged = sockets.EncodeAddresses(o, addresses(j)...)
	return j
}

func TestOnlyTheWantedRankIsUsed(t *testing.T) {
	j := withAddresses(t, sockets.Options{}, func(j *lanetest.Job) []netip.AddrPort {
		return append(wrongAddresses(t, j), fakeListener(t, nil), addressOf(j.Ranks[1]))
	})
	j.Connect(0, 1)
	j.Connect(0, 2)
	for rank, r := range j.Ranks {
		if len(r.Messages)+len(r.Broken) > 0 {
			t.Errorf("rank %d has the stray messages %v, and broken are %v", rank, r.Messages, r.Broken)
		}
	}
}

func TestNoRightAddressIsBroken(t *testing.T) {
	var wrong []netip.AddrPort
	j := withAddresses(t, sockets.Options{}, func(j *lanetest.Job) []netip.AddrPort { wrong = wrongAddresses(t, j); return wrong })
	r := j.Ranks[0]
	stream := r.Stream(1, 1, 0, make([]byte, 1<<20))
	r.Wait("the failure", func() bool { return r.Broken[1] != nil && stream.Done })
	for _, a := range wrong {
		if want := a.String() + ": the peer did not prove"; !strings.Contains(r.Broken[1].Error(), want) {
			t.Errorf("%q lacks %q", r.Broken[1], want)
		}
	}
	if stream.Err == nil || !r.Lane.Drained() {
		t.Errorf("the stream ended with %v, or is still queued", stream.Err)
	}
}

// A rank stopped in a debugger has a listener that connects but says nothing.
func TestStoppedPeerIsWaitedFor(t *testing.T) {
	const timeout = 200 * time.Millisecond
	j := withAddresses(t, sockets.Options{FailureTimeout: timeout}, func(j *lanetest.Job) []netip.AddrPort {
		target := addressOf(j.Ranks[1]).String()
		return []netip.AddrPort{fakeListener(t, func(near net.Conn) {
			time.Sleep(4 * timeout)
			if far, err := net.Dial("tcp", target); err == nil {
				go func() { _, _ = io.Copy(far, near); far.Close() }()
				_, _ = io.Copy(near, far)
			}
		})}
	})
	j.Connect(0, 1)
}

func TestUnauthenticatedConnectionsAreBounded(t *testing.T) {
	const limit = sockets.ExtraUnauthenticated + 2*3
	j := lanetest.Start(t, loopback(sockets.Options{}), 3)
	j.Connect(0, 1)
	var first net.Conn
	for i := range 3 * limit {
		conn, err := net.Dial("tcp", addressOf(j.Ranks[1]).String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if i == 0 {
			first = conn
		} else if i%3 == 0 {
			_, _ = conn.Write(lanetest.Pattern(i, i*7)) // it may be closed already
		}
	}
	j.Connect(2, 1)
	j.Connect(0, 1)
	if r := j.Ranks[1]; len(r.Messages)+len(r.Broken) > 0 || probe(r.Lane).Unauthenticated() > limit {
		t.Errorf("%d messages, %d unauthenticated connections, and broken are %v", len(r.Messages), probe(r.Lane).Unauthenticated(), r.Broken)
	}
	_ = first.SetDeadline(time.Now().Add(10 * time.Second))
	if said, err := io.ReadAll(first); errors.Is(err, os.ErrDeadlineExceeded) || len(said) > 24 {
		t.Errorf("the oldest unauthenticated connection got %x, and then %v", said, err)
	}
}

func BenchmarkNew(b *testing.B) {
	job := &bootstrap.Job{Size: 2, Node: []int{0, 0}, OneMachine: true}
	for b.Loop() {
		l, err := tcp.New(job, sockets.Options{})
		if err != nil {
			b.Fatal(err)
		}
		l.Close()
	}
}

func BenchmarkUnconnectedPoll(b *testing.B) {
	l := lanetest.Start(b, loopback(sockets.Options{}), 2).Ranks[0].Lane
	for b.Loop() {
		l.Poll()
	}
}
