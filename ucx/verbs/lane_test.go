package verbs

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/test/guest"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/internal/ucx/lane/lanetest"
	"github.com/gompi/gompi/ucx/verbs/internal/card"
	"github.com/gompi/gompi/ucx/verbs/internal/simulated"
)

// Tests whose names end in OnCards run on simulated cards, and in the system tests' guest on Soft-RoCE.
func cards() card.Library {
	if guest.Inside() {
		return must(loadLibrary())
	}
	return &simulated.Fabric{Rails: 2}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// settings takes pairs of a name and a value.
func settings(pairs ...string) *setting.Settings {
	s := must(setting.Read(func(name string) string {
		for i := 0; i < len(pairs); i += 2 {
			if pairs[i] == name {
				return pairs[i+1]
			}
		}
		return ""
	}))
	return &s
}

func on(library card.Library, pairs ...string) lanetest.Config {
	s := settings(pairs...)
	return lanetest.Config{Apart: true, New: func(job *bootstrap.Job) (lane.Lane, error) { return newAdapter(library, job, s) }}
}

// warnings returns what f prints on standard error.
func warnings(t *testing.T, f func()) string {
	file, before := must(os.CreateTemp(t.TempDir(), "")), os.Stderr
	defer func() { os.Stderr = before }()
	defer file.Close()
	os.Stderr = file
	f()
	must(file.Seek(0, io.SeekStart))
	return string(must(io.ReadAll(file)))
}

func TestConformanceOnCards(t *testing.T) { lanetest.Run(t, on(cards())) }

// A card's refusal stops a connection, with messages and operations behind it.
func TestARefusalLosesNothingElseOnCards(t *testing.T) {
	j := lanetest.Start(t, on(cards()), 2)
	target, remote := j.Ranks[1], j.Ranks[0].Remote(1)
	counter := make([]byte, 8)
	counterKey := target.Register(counter, lane.RemoteAtomic|lane.Lasting)
	const rounds = 3
	for round := range uint64(rounds) {
		region, old := make([]byte, 64), uint64(0)
		key := target.Register(region, lane.RemoteWrite|lane.RemoteAtomic|lane.Lasting)
		check(j.Await(remote.Write(key, 0, make([]byte, 8))))
		check(j.Await(remote.Atomic(counterKey, 0, lane.FetchAdd, 0, 0, &old)))
		target.Lane.(lane.Registrar).Deregister(key)
		j.Send(0, 1, lane.Header{Word0: 2 * round}, nil)
		refused := []*lanetest.Outcome{remote.Atomic(key, 8, lane.FetchAdd, 1, 0, new(uint64)), remote.Write(key, 0, []byte{1})}
		j.Send(0, 1, lane.Header{Word0: 2*round + 1}, nil)
		if err := j.Await(remote.Atomic(counterKey, 0, lane.FetchAdd, 1, 0, &old)); err != nil || old != round {
			t.Fatalf("addition %d fetched %d, with the error %v", round, old, err)
		}
		for _, o := range refused {
			if err := j.Await(o); !errors.Is(err, lane.ErrKey) || !bytes.Equal(region, make([]byte, 64)) {
				t.Fatalf("a deregistered region holds %x, and the error is %v", region, err)
			}
		}
	}
	j.Until("the messages", func() bool { return len(target.Messages) >= 2*rounds })
	for i, m := range target.Messages {
		if m.Header.Word0 != uint64(i) {
			t.Errorf("message %d came as number %d", m.Header.Word0, i)
		}
	}
	if len(j.Ranks[0].Broken)+len(target.Broken) > 0 {
		t.Error("the link is reported broken")
	}
}

// readAll reads so many bytes of rank 1's, and checks them.
func readAll(t *testing.T, j *lanetest.Job, size int) {
	t.Helper()
	data, got := lanetest.Pattern(size, size), make([]byte, size)
	key := j.Ranks[1].Register(data, lane.RemoteRead)
	defer j.Ranks[1].Lane.(lane.Registrar).Deregister(key)
	if err := j.Await(j.Ranks[0].Remote(1).Read(key, 0, got)); err != nil || !bytes.Equal(got, data) {
		t.Fatalf("a read gave the wrong bytes, or the error %v", err)
	}
}

func TestConnectionsAreMadeOnFirstUseAndLongTransfersTakeAllRails(t *testing.T) {
	f := &simulated.Fabric{Rails: 3}
	j := lanetest.Start(t, on(f), 3)
	j.Ranks[0].Link(2)
	if n := f.Counts().QueuePairs; n != 0 {
		t.Errorf("%d queue pairs before any use", n)
	}
	readAll(t, j, 1000)
	if n := f.Counts().QueuePairs; n != 2 {
		t.Errorf("%d queue pairs for one short read", n)
	}
	readAll(t, j, 1<<20)
	j.Until("the rails", func() bool { return len(j.Ranks[0].Lane.(*adapter).dialer.pending) == 0 })
	before := f.Counts()
	readAll(t, j, 3<<20)
	for port := 1; port <= 3; port++ {
		if n := f.Counts().RailBytes[port] - before.RailBytes[port]; n < 1<<20 || n > 1<<20+1024 {
			t.Errorf("port %d moved %d bytes of 3 MiB", port, n)
		}
	}
}

func TestLostDatagramsAreRepeated(t *testing.T) {
	sent := 0
	f := &simulated.Fabric{LoseDatagram: func(string) bool { sent++; return sent == 1 || sent == 3 }} // a request, then an answer
	j := lanetest.Start(t, on(f), 2)
	readAll(t, j, 8)
	if n := f.Counts().QueuePairs; n != 2 {
		t.Errorf("%d queue pairs for one connection", n)
	}
}

func TestAPortThatIsNotReached(t *testing.T) {
	var dead atomic.Value
	dead.Store("sim0:2")
	config := on(&simulated.Fabric{Rails: 2, LoseDatagram: func(port string) bool { return port == dead.Load() }}, "GOMPI_FAILURE_TIMEOUT", "0.03")
	j := lanetest.Start(t, config, 2)
	text := warnings(t, func() {
		readAll(t, j, 1<<20)
		j.Until("the rail to be given up", func() bool { return j.Ranks[0].Link(1).(*link).rails[1].rest > 0 })
		readAll(t, j, 1<<20)
	})
	if !strings.Contains(text, "does without a rail to rank 1: connecting from sim0:2") || len(j.Ranks[0].Broken) > 0 {
		t.Errorf("a further rail's failure printed %q, and broke %v", text, j.Ranks[0].Broken)
	}

	dead.Store("sim0:1")
	r := j.Ranks[1]
	o := r.Remote(0).Read(1, 0, nil)
	r.Wait("the timeout", func() bool { return o.Done && r.Broken[0] != nil })
	if o.Err == nil || !strings.Contains(r.Broken[0].Error(), "to RoCE v2 10.0.0.1: no answer in 30ms") {
		t.Errorf("the first rail's failure gave %v and %v", o.Err, r.Broken)
	}
}

// connectRails has rank 0 connect all its rails to rank 1.
func connectRails(t *testing.T, j *lanetest.Job) {
	t.Helper()
	rails := j.Ranks[0].Link(1).(*link).rails
	j.Until("the rails", func() bool {
		readAll(t, j, 2*minChunk)
		return !slices.ContainsFunc(rails, func(c *connection) bool { return !c.ready })
	})
}

// outliveARail loses rank 0's second rail under reads and writes, and checks that it comes back.
func outliveARail(t *testing.T, j *lanetest.Job, size int, cut func() (heal func())) {
	t.Helper()
	connectRails(t, j)
	source, got, sink := lanetest.Pattern(1, size), make([]byte, size), make([]byte, size)
	from, to := j.Ranks[1].Register(source, lane.RemoteRead), j.Ranks[1].Register(sink, lane.RemoteWrite)
	text := warnings(t, func() {
		defer cut()()
		remote := j.Ranks[0].Remote(1)
		read, written := remote.Read(from, 0, got), remote.Write(to, 0, source)
		if err := errors.Join(j.Await(read), j.Await(written)); err != nil || !bytes.Equal(got, source) || !bytes.Equal(sink, source) {
			t.Errorf("the data is wrong, or there is the error %v", err)
		}
	})
	if !strings.Contains(text, "does without a rail to rank 1: from ") || len(j.Ranks[0].Broken) > 0 {
		t.Fatalf("the rail's failure printed %q, and broke %v", text, j.Ranks[0].Broken)
	}
	connectRails(t, j)
	readAll(t, j, size)
}

func TestTransfersLeaveAFurtherRailThatDies(t *testing.T) {
	for _, size := range []int{100 << 10, 5 << 20} { // the longer is not all posted by then
		f := &simulated.Fabric{Rails: 2}
		j := lanetest.Start(t, on(f), 2)
		outliveARail(t, j, size, func() func() {
			f.Sever(2)
			return func() { j.Ranks[0].Link(1).(*link).rails[1].failedAt = time.Time{} }
		})
	}
}

func TestADatagramForAnEarlierJoinIsIgnored(t *testing.T) {
	j := lanetest.Start(t, on(new(simulated.Fabric)), 2)
	a, earlier := j.Ranks[1].Lane.(*adapter), j.Ranks[0].Lane.(*adapter).ports[0].address
	earlier.Instance++
	check(a.sendDatagram(a.ports[0], &earlier, datagram{Kind: goodbye}))
	j.Ranks[0].Poll()
	readAll(t, j, 8)
}

func TestAHandshakeTimesOutOnACardThatSendsNothing(t *testing.T) {
	j := lanetest.Start(t, on(new(simulated.Fabric), "GOMPI_FAILURE_TIMEOUT", "0.03"), 2)
	idle := &j.Ranks[0].Lane.(*adapter).ports[0].idleDatagrams
	for i, ok := idle.Get(); ok; i, ok = idle.Get() {
		defer idle.Put(i)
	}
	j.Send(0, 1, lane.Header{}, nil)
	j.Until("the timeout", func() bool { return j.Ranks[0].Broken[1] != nil })
	if err := j.Ranks[0].Broken[1]; !strings.Contains(err.Error(), "no answer in 30ms") {
		t.Error(err)
	}
}

func TestRequestsThatFindNoBufferLeaveAsSoonAsThereIsOne(t *testing.T) {
	sent := 0
	j := lanetest.Start(t, on(&simulated.Fabric{LoseDatagram: func(string) bool { sent++; return true }}), 2)
	a := j.Ranks[0].Lane.(*adapter)
	k := a.Link(1).(*link)
	const dials = 3 * datagramBuffers
	for range dials { // they stand for as many peers
		c := *k.rails[0]
		c.connect()
		defer c.closeQueuePair()
	}
	for a.Poll() && slices.ContainsFunc(a.dialer.pending, func(c *connection) bool { return c.dial.sent.IsZero() }) {
	}
	if sent < dials {
		t.Errorf("%d of %d requests have left", sent, dials)
	}
}

func TestARankAtABreakpointIsWaitedFor(t *testing.T) {
	f, s := new(simulated.Fabric), settings("GOMPI_FAILURE_TIMEOUT", "0.001")
	j := lanetest.Start(t, lanetest.Config{Apart: true, New: func(job *bootstrap.Job) (lane.Lane, error) {
		debugged := *job
		debugged.Debug = true
		return newAdapter(f, &debugged, s)
	}}, 2)
	j.Send(0, 1, lane.Header{}, nil)
	r := j.Ranks[0]
	dial := &r.Link(1).(*link).rails[0].dial
	r.Wait("many times the timeout", func() bool { return dial.waited > 3*firstPause || r.Broken[1] != nil })
	j.Until("the message", func() bool { return len(j.Ranks[1].Messages) > 0 || r.Broken[1] != nil })
	if err := r.Broken[1]; err != nil {
		t.Error(err)
	}
}

func TestAnotherJobGetsNoConnection(t *testing.T) {
	f := new(simulated.Fabric)
	other, config := lanetest.Start(t, on(f), 2), on(f, "GOMPI_FAILURE_TIMEOUT", "0.001")
	config.Address = func(_, peer int, _ []byte) []byte { return other.Ranks[peer].Lane.Address() }
	j := lanetest.Start(t, config, 2)
	j.Send(0, 1, lane.Header{}, nil)
	j.Until("the timeout", func() bool { other.Ranks[1].Poll(); return j.Ranks[0].Broken[1] != nil })
	if n := f.Counts().QueuePairs; n != 0 || len(other.Ranks[1].Messages) > 0 {
		t.Errorf("there are %d queue pairs and %d messages", n, len(other.Ranks[1].Messages))
	}
}

func TestALostConnectionIsReported(t *testing.T) {
	f := new(simulated.Fabric)
	j := lanetest.Start(t, on(f), 2)
	j.Connect(0, 1)
	f.Sever(1)
	j.Send(0, 1, lane.Header{}, nil)
	err := j.Await(j.Ranks[0].Remote(1).Read(1, 0, nil))
	j.Until("the report", func() bool { return j.Ranks[0].Broken[1] != nil })
	if !errors.Is(err, card.RetriesExceeded) || !errors.Is(j.Ranks[0].Broken[1], card.RetriesExceeded) {
		t.Errorf("the read gave %v, and the report is %v", err, j.Ranks[0].Broken)
	}
}

// A stopped peer keeps its own link full, and no other.
func TestAStoppedPeerHoldsUpNobodyElse(t *testing.T) {
	const stopped = 4 // whose buffers are more than the first slab's
	j := lanetest.Start(t, on(new(simulated.Fabric)), 2+stopped)
	for peer := 2; peer < 2+stopped; peer++ {
		j.Connect(0, peer)
		for link := j.Ranks[0].Link(peer); link.Send(lane.Header{}, nil) || j.Ranks[0].Poll(); {
		}
	}
	all := j.Ranks
	j.Ranks = all[:2]
	j.Connect(0, 1)
	readAll(t, j, 1<<20)
	j.Ranks = all
}

func TestRetriesCoverTheFailureTimeout(t *testing.T) {
	for limit := 10 * time.Millisecond; limit < 10*time.Hour; limit += limit / 7 {
		timeout, retries := retryTerms(limit)
		interval := 4096 * time.Nanosecond << timeout
		if last := time.Duration(retries) * interval; retries > 7 || last < limit || last+interval > limit*8/5 {
			t.Errorf("for %v there are %d retries at intervals of %v", limit, retries, interval)
		}
	}
	if timeout, retries := retryTerms(20 * time.Second); timeout != 20 || retries != 5 {
		t.Errorf("the default has the timeout %d and %d retries, which the manual does not say", timeout, retries)
	}
}
