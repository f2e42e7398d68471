package sockets_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/test/testnet"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/internal/ucx/lane/lanetest"
	"github.com/gompi/gompi/ucx/internal/sockets"
	"github.com/gompi/gompi/ucx/internal/tcp"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func rails(r *lanetest.Rank) []lane.RailStats { return r.Lane.(lane.Meter).Rails(nil) }

// await is Job.Until for a wait of seconds, which should leave the cores to others.
func await(j *lanetest.Job, what string, done func() bool) {
	j.Until(what, func() bool {
		time.Sleep(time.Millisecond)
		return done()
	})
}

// exchange sends numbered messages and a stream each way between ranks 0 and 1, calls
// meanwhile after each message's number, and checks that all arrives.
func exchange(t *testing.T, j *lanetest.Job, meanwhile func(sent int)) {
	t.Helper()
	const count = 40
	data := lanetest.Pattern(0, 2<<20)
	payload := func(i int) []byte { return data[i:][:i*977%9000] }
	pair, streams := j.Ranks[:2], []*lanetest.Outcome{}
	for rank, r := range pair {
		r.Messages, r.Targets[1], r.Placed[1] = nil, make([]byte, len(data)), 0
		streams = append(streams, r.Stream(1-rank, 1, 0, data))
	}
	for i := range count {
		for rank, r := range pair {
			link := r.Link(1 - rank)
			if !link.Send(lane.Header{Word0: uint64(i)}, payload(i)) {
				await(j, "room", func() bool { return link.Send(lane.Header{Word0: uint64(i)}, payload(i)) })
			}
			r.Poll()
		}
		meanwhile(i)
	}
	for rank, r := range pair {
		await(j, "all traffic", func() bool {
			return len(r.Broken) > 0 || len(r.Messages) >= count && r.Placed[1] >= len(data) && streams[rank].Done
		})
		if len(r.Broken) > 0 || streams[rank].Err != nil || r.Placed[1] != len(data) || !bytes.Equal(r.Targets[1], data) {
			t.Fatalf("rank %d: broken are %v; its stream ended with %v; %d bytes were placed, or wrong ones", rank, r.Broken, streams[rank].Err, r.Placed[1])
		}
		for i, m := range r.Messages {
			if m.Header.Word0 != uint64(i) || !bytes.Equal(m.Payload, payload(i)) {
				t.Fatalf("rank %d: message %d is number %d, with %d bytes", rank, i, m.Header.Word0, len(m.Payload))
			}
		}
	}
}

func undisturbed(int) {}

func TestCutConnectionsAreResumed(t *testing.T) {
	for _, o := range []sockets.Options{{}, {Portable: true}, {Encrypt: true}} {
		j := lanetest.Start(t, loopback(o), 2)
		j.Connect(0, 1)
		exchange(t, j, func(sent int) {
			rank := sent / 3 % 2
			if sent%3 == 0 {
				j.Until("a connection", func() bool { return probe(j.Ranks[rank].Lane).Usable(1-rank) > 0 })
				_ = unix.Shutdown(probe(j.Ranks[rank].Lane).Sockets(1 - rank)[0], unix.SHUT_RDWR) // the peer may have reset it
			}
		})
		if got := rails(j.Ranks[0]); len(got) != 1 || got[0].Reconnections == 0 || got[0].Sent < 2<<20 || got[0].Received < 2<<20 {
			t.Errorf("%+v: the rails are %+v", o, got)
		}
	}
}

// relayed starts a job in which rank 0 reaches rank 1 only through a relay, and rank 1 cannot
// dial rank 0. Forward carries what rank 0 sends on each connection.
func relayed(t *testing.T, o sockets.Options, forward func(to io.Writer, from io.Reader)) *lanetest.Job {
	var target atomic.Pointer[string]
	relay := fakeListener(t, func(near net.Conn) {
		if far, err := net.Dial("tcp", *target.Load()); err == nil {
			go func() { _, _ = io.Copy(near, far); near.Close() }()
			forward(far, near)
			far.Close()
		}
	})
	c, mute := loopback(o), fakeListener(t, nil)
	c.Address = func(rank, _ int, _ []byte) []byte {
		return sockets.EncodeAddresses(o, []netip.AddrPort{relay, mute}[rank])
	}
	j := lanetest.Start(t, c, 2)
	target.Store(new(addressOf(j.Ranks[1]).String()))
	return j
}

// After the first, each connection is cut a little later than the one before, all through the handshake.
func TestCutHandshakesAreRepeated(t *testing.T) {
	t.Parallel()
	limits := []int64{1000, 0, 1, 30, 55, 56, 57, 63, 64, 65, 1 << 40}
	var connections atomic.Int64
	j := relayed(t, sockets.Options{}, func(to io.Writer, from io.Reader) {
		_, _ = io.CopyN(to, from, limits[min(int(connections.Add(1)), len(limits))-1])
	})
	j.Connect(0, 1)
	exchange(t, j, undisturbed)
}

func TestChangedByteResumesAnEncryptedLink(t *testing.T) {
	var changed atomic.Int64
	j := relayed(t, sockets.Options{Encrypt: true}, func(to io.Writer, from io.Reader) {
		var one [1]byte
		_, _ = io.CopyN(to, from, 150_000+changed.Load()*4099)
		if n, _ := from.Read(one[:]); n == 1 {
			changed.Add(1)
			_, _ = to.Write([]byte{one[0] ^ 0x10})
			_, _ = io.Copy(to, from)
		}
	})
	j.Connect(0, 1)
	exchange(t, j, undisturbed)
	if got := rails(j.Ranks[0])[0].Reconnections; got < 5 {
		t.Errorf("%d changed bytes led to %d reconnections", changed.Load(), got)
	}
}

type capture struct {
	mu    sync.Mutex
	bytes []byte
}

func (c *capture) Write(b []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bytes = append(c.bytes, b...)
	return len(b), nil
}

func TestOnlyPlainTrafficShowsItsPayload(t *testing.T) {
	for _, encrypt := range []bool{false, true} {
		var seen capture
		j := relayed(t, sockets.Options{Encrypt: encrypt}, func(to io.Writer, from io.Reader) { _, _ = io.Copy(to, io.TeeReader(from, &seen)) })
		j.Connect(0, 1)
		exchange(t, j, undisturbed)
		seen.mu.Lock()
		for offset, data := 0, lanetest.Pattern(0, 2<<20); offset < len(data); offset += 100_003 {
			if bytes.Contains(seen.bytes, data[offset:][:16]) == encrypt {
				t.Errorf("with encryption %v, the %d bytes on the wire show those at %d: %v", encrypt, len(seen.bytes), offset, encrypt)
			}
		}
		seen.mu.Unlock()
	}
}

func TestWornKeysAreReplaced(t *testing.T) {
	j := lanetest.Start(t, loopback(sockets.Options{Encrypt: true}), 2)
	j.Connect(0, 1)
	probe(j.Ranks[0].Lane).WearKeys(1, 1<<20)
	exchange(t, j, undisturbed)
	if got := rails(j.Ranks[0])[0].Reconnections; got == 0 {
		t.Error("the key is still in use")
	}
}

func TestEncryptionAtOneEndIsNamed(t *testing.T) {
	c := lanetest.Config{Apart: true, New: func(job *bootstrap.Job) (lane.Lane, error) {
		return tcp.New(job, sockets.Options{Encrypt: job.Rank == 0})
	}}
	for rank, r := range lanetest.Start(t, c, 2).Ranks {
		if _, err := r.Lane.Route(1 - rank); err == nil || !strings.Contains(err.Error(), "GOMPI_ENCRYPT") {
			t.Errorf("rank %d: %v", rank, err)
		}
	}
}

func TestLinkThatNeverDeliversIsGivenUp(t *testing.T) {
	t.Parallel()
	const handshake = 100
	j := relayed(t, sockets.Options{FailureTimeout: 500 * time.Millisecond}, func(to io.Writer, from io.Reader) {
		data := make([]byte, 1<<10)
		for passed := 0; ; {
			n, err := from.Read(data)
			passed += n
			if err != nil || passed > handshake {
				return
			}
			_, _ = to.Write(data[:n])
		}
	})
	r := j.Ranks[0]
	r.Link(1).Send(lane.Header{}, make([]byte, 500))
	await(j, "the failure", func() bool { return r.Broken[1] != nil })
	if got := j.Ranks[1].Messages; len(got) > 0 {
		t.Errorf("%d messages have passed", len(got))
	}
}

// A failure timeout of an hour shows that none of these waits for it.
func TestDeadPeerIsNoticedAtOnce(t *testing.T) {
	o := sockets.Options{FailureTimeout: time.Hour}
	hosts := func(t *testing.T) lanetest.Config {
		return across(testnet.Start(t, testnet.Options{Hosts: 2, Decoys: true}), tcp.New, o)
	}
	for _, c := range []struct {
		name, want string
		config     func(*testing.T) lanetest.Config
		end        func(sockets.Probe)
	}{
		{"exit", "no longer listens", hosts, sockets.Probe.Exit},
		{"exit on this host", "no longer listens", func(*testing.T) lanetest.Config { return loopback(o) }, sockets.Probe.Exit},
		{"drop", "has given up", hosts, func(p sockets.Probe) { p.Drop(0, true) }},
		{"drop whose frame is lost", "has given up", hosts, func(p sockets.Probe) { p.Drop(0, false) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			j := lanetest.Start(t, c.config(t), 2)
			j.Connect(0, 1)
			c.end(probe(j.Ranks[1].Lane))
			r := j.Ranks[0]
			r.Wait("the failure", func() bool { return r.Broken[1] != nil })
			if _, err := r.Lane.Route(1); err == nil || !strings.Contains(r.Broken[1].Error(), c.want) {
				t.Errorf("got %q, and for the route %v", r.Broken[1], err)
			}
		})
	}
}

func TestOutagesAreSurvived(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(c *testnet.Cluster, a, b *testnet.Host) error{
		"resets": (*testnet.Cluster).Reset, "silence": (*testnet.Cluster).Partition,
	} {
		for _, connected := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " connected ", connected), func(t *testing.T) {
				t.Parallel()
				c := testnet.Start(t, testnet.Options{Hosts: 2, Links: 2})
				j := lanetest.Start(t, across(c, tcp.New, sockets.Options{Encrypt: connected}), 2)
				if connected {
					connectRails(j, 2)
				}
				must(t, fault(c, c.Hosts[0], c.Hosts[1]))
				healed := make(chan error, 1)
				time.AfterFunc(1500*time.Millisecond, func() { healed <- c.Heal() })
				exchange(t, j, undisturbed)
				must(t, <-healed)
				await(j, "both rails", func() bool { return probe(j.Ranks[0].Lane).Usable(1) == 2 })
			})
		}
	}
}

// twoSpeeds starts a job whose eth0 reports 1 Gbit/s, and whose eth1 reports 100.
func twoSpeeds(t *testing.T, c *testnet.Cluster) *lanetest.Job {
	return lanetest.Start(t, across(c, func(job *bootstrap.Job, o sockets.Options) (lane.Lane, error) {
		l, err := tcp.New(job, o)
		if err == nil {
			probe(l).ReportSpeeds(map[string]uint32{"eth0": 1000, "eth1": 100_000})
		}
		return l, err
	}, sockets.Options{}), 2)
}

func awaitPrimary(j *lanetest.Job, name string) {
	await(j, "messages to take "+name, func() bool {
		return !slices.ContainsFunc(j.Ranks, func(r *lanetest.Rank) bool {
			return !slices.ContainsFunc(rails(r), func(s lane.RailStats) bool { return s.Primary && !s.Down && s.Interface == name })
		})
	})
}

func TestMessagesFollowTheFastestRail(t *testing.T) {
	t.Parallel()
	c := testnet.Start(t, testnet.Options{Hosts: 2, Links: 2})
	must(t, c.Hosts[0].Shape(0, 100e6))
	must(t, c.Hosts[1].Shape(0, 100e6))
	must(t, c.Hosts[0].Unplug(1))
	j := twoSpeeds(t, c)
	j.Connect(0, 1)
	for range 2 {
		awaitPrimary(j, "eth0")
		must(t, c.Hosts[0].Plug(1))
		awaitPrimary(j, "eth1")
		before := probe(j.Ranks[0].Lane).Written(1)
		const size = 20_000 // too little to measure a rail by, which could move the messages again
		j.Ranks[1].Messages = nil
		j.Send(0, 1, lane.Header{}, make([]byte, size))
		await(j, "the message", func() bool { return len(j.Ranks[1].Messages) > 0 })
		if after := probe(j.Ranks[0].Lane).Written(1); after["eth1"]-before["eth1"] < size {
			t.Errorf("the rails had carried %v, and now %v", before, after)
		}
		exchange(t, j, undisturbed)
		exchange(t, j, func(sent int) {
			if sent == 3 {
				must(t, c.Hosts[0].Unplug(1))
			}
		})
	}
}

// Both interfaces report the same speed, so only the messages themselves can show which is slow.
func TestMessagesLeaveARailThatProvesSlow(t *testing.T) {
	t.Parallel()
	c := testnet.Start(t, testnet.Options{Hosts: 2, Links: 2})
	j := lanetest.Start(t, across(c, tcp.New, sockets.Options{}), 2)
	connectRails(j, 2)
	sender, receiver := probe(j.Ranks[0].Lane), j.Ranks[1]
	slow := sender.Primary(1)
	must(t, c.Hosts[0].Shape(int(slow[len(slow)-1]-'0'), 20e6))
	sent, payload := uint64(0), make([]byte, 30_000)
	await(j, "another rail", func() bool {
		for j.Ranks[0].Link(1).Send(lane.Header{Word0: sent}, payload) && sender.Primary(1) == slow {
			sent++
		}
		return sender.Primary(1) != slow
	})
	await(j, "the messages", func() bool { return len(receiver.Messages) >= int(sent) })
	for i, m := range receiver.Messages {
		if m.Header.Word0 != uint64(i) {
			t.Fatalf("message %d is number %d", i, m.Header.Word0)
		}
	}
}
