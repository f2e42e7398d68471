package shm

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gompi/gompi/internal/base/locality"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/test/testenv"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/internal/ucx/lane/lanetest"
)

// wideNode has more ranks than one word of the doorbell has bits.
const wideNode = 72

// A funnel is a job in which all ranks send numbered messages to rank 0.
type funnel struct {
	*lanetest.Job
	receiver *Lane
	sent     []uint64
	received []atomic.Uint64
}

func newFunnel(t *testing.T, c lanetest.Config) *funnel {
	f := &funnel{Job: lanetest.Start(t, c, wideNode), sent: make([]uint64, wideNode), received: make([]atomic.Uint64, wideNode)}
	f.receiver = f.Ranks[0].Lane.(*Lane)
	f.Ranks[0].OnMessage = func(peer int, h *lane.Header, _ []byte) {
		if want := f.received[peer].Add(1); h.Word0 != want {
			t.Errorf("message %d of rank %d came in place of %d", h.Word0, peer, want)
		}
	}
	return f
}

func (f *funnel) send(t *testing.T, from int) {
	f.sent[from]++
	if !f.Ranks[from].Link(0).Send(lane.Header{Word0: f.sent[from]}, nil) {
		t.Errorf("the ring of rank %d is full", from)
	}
}

// deliver sends a message, which the very next Poll must deliver.
func (f *funnel) deliver(t *testing.T, from int) {
	f.send(t, from)
	f.Ranks[0].Poll()
	if got := f.received[from].Load(); got != f.sent[from] {
		t.Fatalf("one Poll after message %d of rank %d, %d have come", f.sent[from], from, got)
	}
}

func TestPollLooksOnlyAtRingsWithNews(t *testing.T) {
	eachDomain(t, func(t *testing.T, c lanetest.Config) {
		f := newFunnel(t, c)
		for from := 1; from < wideNode; from++ {
			f.deliver(t, from)
		}
		if got := len(f.receiver.active); got != wideNode-1 {
			t.Fatalf("%d rings are polled after all have had news", got)
		}
		busy := []int{2, 40, wideNode - 1}
		for poll := range 2 * pollsPerSweep {
			f.deliver(t, busy[poll%len(busy)])
		}
		if got := len(f.receiver.active); got > alwaysActive {
			t.Errorf("%d rings are still polled, want at most %d", got, alwaysActive)
		}
		for _, from := range busy {
			if !f.receiver.peers[from].reader.active {
				t.Errorf("the busy ring of rank %d was left to the doorbell", from)
			}
		}
		// Pauses of every length put messages before, at and after the sweep that drops their ring.
		for pause := range 3 * pollsPerSweep {
			for i := range 2 * alwaysActive {
				f.deliver(t, 1+(7*pause+i)%(wideNode-1))
			}
			for range pause {
				f.Ranks[0].Poll()
			}
		}
	})
}

// Each sender waits for its message to arrive before it sends the next, so no later doorbell can
// make up for a lost one. The receiver sweeps after every Poll, to hand rings over all the time.
func TestHandOverToTheDoorbellLosesNothing(t *testing.T) {
	const messages = 300
	eachDomain(t, func(t *testing.T, c lanetest.Config) {
		f := newFunnel(t, c)
		published := make([]atomic.Uint64, wideNode)
		var stop atomic.Bool
		var senders sync.WaitGroup
		defer senders.Wait()
		defer stop.Store(true)
		for from := 1; from < wideNode; from++ {
			senders.Go(func() {
				for range messages {
					f.send(t, from)
					published[from].Store(f.sent[from])
					for f.received[from].Load() < f.sent[from] && !stop.Load() {
						runtime.Gosched()
					}
					if stop.Load() {
						return
					}
				}
			})
		}
		due, handOvers := make([]uint64, wideNode), 0
		for finished := 0; finished < wideNode-1 && !t.Failed(); {
			for from := range due {
				due[from] = published[from].Load()
			}
			if !f.Ranks[0].Poll() {
				runtime.Gosched()
			}
			finished = 0
			for from, want := range due {
				if got := f.received[from].Load(); got < want {
					t.Fatalf("a Poll missed message %d of rank %d, which was sent before it began", want, from)
				}
				if want == messages {
					finished++
				}
			}
			polled := len(f.receiver.active)
			f.receiver.sweep()
			handOvers += polled - len(f.receiver.active)
		}
		if handOvers == 0 {
			t.Error("no ring was left to the doorbell")
		}
	})
}

// countingDomain adds up the bytes of the rings that a rank maps.
type countingDomain struct {
	domain
	mapped *int
}

func (d countingDomain) ring(to, from int) ([]byte, error) {
	memory, err := d.domain.ring(to, from)
	*d.mapped += len(memory)
	return memory, err
}

// Only the ranks that talk are started, on a node described as having 512.
func TestMappedBytesGrowOnlyWithOwnPairs(t *testing.T) {
	if runtime.GOOS != "linux" {
		testenv.Missing(t, "needs Linux")
	}
	const described, started = 512, 6
	mapped := make([]int, started)
	job := lanetest.Start(t, lanetest.Config{New: func(job *bootstrap.Job) (lane.Lane, error) {
		wide := *job
		wide.Size, wide.Node = described, make([]int, described)
		l, err := New(&wide)
		if err != nil {
			return nil, err
		}
		mapped[job.Rank] = pageAlign + len(l.domain.mailboxes())
		l.domain = countingDomain{l.domain, &mapped[job.Rank]}
		return l, nil
	}}, started)
	fixed, ring := mapped[0], layoutFor(described).ringSize()
	if fixed > 512*described || ring > 128<<10 {
		t.Errorf("a rank maps %d bytes at the start and %d for a ring", fixed, ring)
	}
	pairs := make([]int, started)
	for _, pair := range [][2]int{{0, 1}, {0, 2}, {0, 3}, {3, 4}} {
		job.Connect(pair[0], pair[1])
		job.Connect(pair[0], pair[1]) // a second use maps nothing
		pairs[pair[0]]++
		pairs[pair[1]]++
		for rank, got := range mapped {
			if want := fixed + 2*pairs[rank]*ring; got != want {
				t.Fatalf("rank %d in %d pairs maps %d bytes, want %d", rank, pairs[rank], got, want)
			}
		}
	}
}

func TestAllRanksSeeTheSameLocalities(t *testing.T) {
	eachDomain(t, func(t *testing.T, c lanetest.Config) {
		job := lanetest.Start(t, c, 4)
		place := func(rank int) locality.Locality {
			return locality.Locality{NUMA: uint32(rank / 2), Cache: uint32(7 * rank), Nodes: 1 << (40 + rank)}
		}
		for rank, r := range job.Ranks {
			r.Lane.(*Lane).publishLocality(place(rank))
		}
		job.Connect(0, 3)
		for rank, r := range job.Ranks {
			for peer := range job.Ranks {
				if got := r.Lane.(lane.Shared).Locality(peer); got != place(peer) {
					t.Errorf("rank %d sees rank %d at %+v, want %+v", rank, peer, got, place(peer))
				}
			}
		}
	})
}
