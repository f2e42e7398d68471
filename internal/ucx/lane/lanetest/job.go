// Package lanetest is the conformance suite that every lane passes, and the
// mock worker that it runs on. It uses a lane only through package lane, and may
// not import the real worker. Only tests import it.
package lanetest

import (
	"bytes"
	"crypto/rand"
	"errors"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/ucx/lane"
)

// hangTimeout is how long anything may take before it counts as a hang.
const hangTimeout = 40 * time.Second

// Config says which lane to test.
type Config struct {
	// New makes one rank's lane. All ranks live in the test's process.
	New func(job *bootstrap.Job) (lane.Lane, error)
	// Apart puts each rank on a node of its own, on one machine.
	Apart bool
	// Allocates excuses a lane whose messages pass through a library that allocates.
	Allocates bool
	// Address, if set, may replace the address that rank sees for peer.
	Address func(rank, peer int, address []byte) []byte
}

// Job is a set of started lanes. They are closed when the test ends.
type Job struct {
	t     testing.TB
	Ranks []*Rank
}

// Start makes and starts the lanes of a job of size ranks.
func Start(t testing.TB, c Config, size int) *Job {
	t.Helper()
	shape := bootstrap.Job{ID: rand.Text(), Size: size, Node: make([]int, size), Hosts: []string{"localhost"}, OneMachine: true}
	rand.Read(shape.Secret[:])
	for rank := 1; c.Apart && rank < size; rank++ {
		shape.Node[rank] = rank
		shape.Hosts = append(shape.Hosts, "localhost")
	}
	j := &Job{t: t}
	t.Cleanup(j.Close)
	addresses := make([][]byte, size)
	for rank := range size {
		own := shape
		own.Rank = rank
		l, err := c.New(&own)
		if err != nil {
			t.Fatalf("making the lane of rank %d: %v", rank, err)
		}
		j.Ranks = append(j.Ranks, newRank(t, &own, l))
		addresses[rank] = l.Address()
	}
	for rank, r := range j.Ranks {
		address := func(peer int) []byte {
			if c.Address != nil {
				return c.Address(rank, peer, addresses[peer])
			}
			return addresses[peer]
		}
		if err := r.Lane.Start(address, sink{r}); err != nil {
			t.Fatalf("starting the lane of rank %d: %v", rank, err)
		}
	}
	return j
}

// Until polls every open rank, from the calling goroutine, until done holds.
func (j *Job) Until(what string, done func() bool) {
	j.t.Helper()
	for start := time.Now(); !done(); {
		moved := false
		for _, r := range j.Ranks {
			moved = r.Poll() || moved
		}
		if time.Since(start) > hangTimeout {
			j.t.Fatalf("still waiting for %s after %v", what, hangTimeout)
		}
		if !moved {
			runtime.Gosched()
		}
	}
}

// Send sends one message, polling every rank while the link is full.
func (j *Job) Send(from, to int, h lane.Header, payload []byte) {
	j.t.Helper()
	link := j.Ranks[from].Link(to)
	j.Until("room on the link", func() bool { return link.Send(h, payload) })
}

// Connect passes a message each way between two ranks, and forgets both.
func (j *Job) Connect(a, b int) {
	j.t.Helper()
	for _, way := range [][2]int{{a, b}, {b, a}} {
		r := j.Ranks[way[1]]
		before := len(r.Messages)
		j.Send(way[0], way[1], lane.Header{}, nil)
		j.Until("the first message", func() bool { return len(r.Messages) > before })
		r.Messages = r.Messages[:before]
	}
}

// Each runs f for every rank, on a goroutine each, and waits for all.
func (j *Job) Each(f func(r *Rank)) {
	var group sync.WaitGroup
	for _, r := range j.Ranks {
		group.Go(func() { f(r) })
	}
	group.Wait()
}

// Close closes every rank that is still open.
func (j *Job) Close() { j.Each((*Rank).Close) }

// Message is a delivered message.
type Message struct {
	Peer    int
	Header  lane.Header
	Payload []byte
}

// Rank is a lane and a record of what it delivered. One goroutine uses it at a
// time, which stands for the worker's lock.
type Rank struct {
	Job  *bootstrap.Job
	Lane lane.Lane
	// Messages holds what was delivered, unless OnMessage is set and takes it.
	Messages  []Message
	OnMessage func(peer int, h *lane.Header, payload []byte)
	// Targets holds the memory of streamed transfers by id, and Placed counts
	// their bytes. Other transfers are discarded.
	Targets map[uint64][]byte
	Placed  map[uint64]int
	// Broken holds the cause reported for each peer.
	Broken map[int]error

	t               testing.TB
	polling, closed bool
	wakePipe        [2]int
}

func newRank(t testing.TB, job *bootstrap.Job, l lane.Lane) *Rank {
	r := &Rank{Job: job, Lane: l, t: t, Targets: map[uint64][]byte{}, Placed: map[uint64]int{}, Broken: map[int]error{}}
	if err := unix.Pipe(r.wakePipe[:]); err != nil {
		t.Fatal(os.NewSyscallError("pipe", err))
	}
	if err := errors.Join(unix.SetNonblock(r.wakePipe[0], true), unix.SetNonblock(r.wakePipe[1], true)); err != nil {
		t.Fatal(err)
	}
	return r
}

// Link returns the link to a peer that must have a route.
func (r *Rank) Link(peer int) lane.Link {
	if _, err := r.Lane.Route(peer); err != nil {
		r.t.Errorf("rank %d has no route to %d: %v", r.Job.Rank, peer, err)
		runtime.Goexit()
	}
	return r.Lane.Link(peer)
}

// Poll polls the lane once, unless it is closed.
func (r *Rank) Poll() bool {
	if r.closed {
		return false
	}
	r.polling = true
	moved := r.Lane.Poll()
	r.polling = false
	return moved
}

// Wait polls until done holds, and sleeps as a worker does whenever nothing
// moves. A lost wake-up therefore fails the test.
func (r *Rank) Wait(what string, done func() bool) {
	for !done() {
		if !r.Poll() && !r.Sleep(nil) {
			r.t.Errorf("rank %d was not woken in %v while waiting for %s", r.Job.Rank, hangTimeout, what)
			runtime.Goexit()
		}
	}
}

// Sleep arms the lane, calls meanwhile if it is not nil, and sleeps until there
// is work. It returns false if none came.
func (r *Rank) Sleep(meanwhile func()) bool {
	watches, idle := r.Lane.Arm(nil)
	defer r.Lane.Disarm()
	if meanwhile != nil {
		meanwhile()
	}
	if !idle {
		return true
	}
	fds := []unix.PollFd{{Fd: int32(r.wakePipe[0]), Events: unix.POLLIN}}
	for _, w := range watches {
		fd := unix.PollFd{Fd: w.FD, Events: unix.POLLIN}
		if w.Write {
			fd.Events |= unix.POLLOUT
		}
		fds = append(fds, fd)
	}
	for end := time.Now().Add(hangTimeout); time.Now().Before(end); {
		if n, _ := unix.Poll(fds, 1000); n > 0 {
			var wakeUps [256]byte
			_, _ = unix.Read(r.wakePipe[0], wakeUps[:]) // empty unless Wake was called
			return true
		}
	}
	return false
}

// Close closes the lane, if it is open.
func (r *Rank) Close() {
	if r.closed {
		return
	}
	r.closed = true
	if err := r.Lane.Close(); err != nil {
		r.t.Errorf("closing the lane of rank %d: %v", r.Job.Rank, err)
	}
	unix.Close(r.wakePipe[0])
	unix.Close(r.wakePipe[1])
}

func (r *Rank) mustBePolling(callback string) {
	if !r.polling {
		r.t.Errorf("rank %d: %s was called outside Poll", r.Job.Rank, callback)
	}
}

// Outcome is a Completion that checks how it is called.
type Outcome struct {
	Done bool
	Err  error
	rank *Rank
}

// Outcome returns a Completion for an operation of this rank.
func (r *Rank) Outcome() *Outcome { return &Outcome{rank: r} }

// Complete records the outcome.
func (o *Outcome) Complete(err error) {
	o.rank.mustBePolling("Complete")
	if o.Done {
		o.rank.t.Errorf("an operation completed twice: with %v, then with %v", o.Err, err)
	}
	o.Done, o.Err = true, err
}

// Await polls every rank until o is complete, and returns its error.
func (j *Job) Await(o *Outcome) error {
	j.t.Helper()
	j.Until("a completion", func() bool { return o.Done })
	return o.Err
}

type sink struct{ *Rank }

// Deliver declines more now and then, which must neither lose nor reorder a message.
func (s sink) Deliver(peer int, h *lane.Header, payload []byte) (more bool) {
	s.mustBePolling("Deliver")
	more = len(payload)%3 != 1
	if s.OnMessage != nil {
		s.OnMessage(peer, h, payload)
	} else {
		s.Messages = append(s.Messages, Message{peer, *h, bytes.Clone(payload)})
	}
	return more
}

func (s sink) Place(_ int, id uint64, offset, n int) []byte {
	s.mustBePolling("Place")
	if target := s.Targets[id]; target != nil {
		return target[offset : offset+n]
	}
	return nil
}

func (s sink) Placed(_ int, id uint64, n int) {
	s.mustBePolling("Placed")
	s.Rank.Placed[id] += n
}

func (s sink) Broken(peer int, cause error) {
	s.mustBePolling("Broken")
	if cause == nil || s.Rank.Broken[peer] != nil {
		s.t.Errorf("rank %d: peer %d reported broken with %v, after %v", s.Job.Rank, peer, cause, s.Rank.Broken[peer])
	}
	s.Rank.Broken[peer] = cause
}

func (s sink) Wake() {
	_, _ = unix.Write(s.wakePipe[1], []byte{0}) // a full pipe is readable already
}
