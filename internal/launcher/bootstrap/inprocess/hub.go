// Package inprocess bootstraps a job whose ranks are all goroutines of this
// process: a singleton started without a launcher, or the ranks of a test. It
// owns the job's key-value store, fence and failure notices, all in memory. It
// opens no socket and starts no process.
package inprocess

import (
	"crypto/rand"
	"fmt"
	"os"
	"sync"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
)

// Hub plays the launcher for a job whose ranks all live in this process.
type Hub struct {
	// OnAbort and OnReport, if set before the ranks start, receive the ranks'
	// calls. Without OnAbort an abort ends the process.
	OnAbort  func(rank, code int, cause string)
	OnReport func(rank int, topic string, body []byte)

	clients []bootstrap.Client
	events  []bootstrap.EventQueue

	mu          sync.Mutex
	changed     sync.Cond
	values      map[hubKey][]byte
	coordinator *bootstrap.Coordinator
	fences      []int // per rank, how many it has entered; -1 once it has failed
	ended       error
}

type hubKey struct {
	rank int
	key  string
}

// NewHub makes a job of size ranks, placed in blocks on the given number of nodes.
func NewHub(size, nodes int) *Hub {
	h := &Hub{values: map[hubKey][]byte{}, events: make([]bootstrap.EventQueue, size), fences: make([]int, size)}
	h.changed.L = &h.mu
	h.coordinator = bootstrap.NewCoordinator(size, func(ranks []int, n *bootstrap.Notice) {
		for _, rank := range ranks {
			h.events[rank].Notice(n)
		}
	})
	job := bootstrap.Job{ID: rand.Text()[:12], Size: size, OneMachine: true, Oversubscribed: size > 1, InProcess: new(sync.Map)}
	rand.Read(job.Secret[:])
	host, err := os.Hostname()
	if err != nil {
		host = "localhost"
	}
	nodes = min(nodes, size)
	for range nodes {
		job.Hosts = append(job.Hosts, host)
	}
	for rank := range size {
		job.Node = append(job.Node, rank*nodes/size)
	}
	for job.Rank = 0; job.Rank < size; job.Rank++ {
		h.clients = append(h.clients, &hubClient{h, job})
	}
	return h
}

// Clients returns the clients of a new Hub.
func Clients(size, nodes int) []bootstrap.Client { return NewHub(size, nodes).Clients() }

// Clients returns each rank's client.
func (h *Hub) Clients() []bootstrap.Client { return h.clients }

// Listener returns the Listener that rank has registered, or nil.
func (h *Hub) Listener(rank int) bootstrap.Listener { return h.events[rank].Listener() }

// Fail tells the other ranks that the job goes on without this one, and returns
// once they know. Cause completes a sentence about the rank.
func (h *Hub) Fail(rank int, cause string) {
	job := h.clients[rank].Job()
	cause = fmt.Sprintf("rank %d on %s %s", rank, job.Hosts[job.Node[rank]], cause)
	h.mu.Lock()
	for other := range h.events {
		if other != rank {
			h.events[other].PeerFailed(rank, cause)
		}
	}
	h.coordinator.MarkDead(rank)
	h.fences[rank] = -1
	h.changed.Broadcast()
	h.mu.Unlock()
	for other := range h.events {
		h.events[other].Flush()
	}
}

// Failed reports whether Fail has been called for a rank.
func (h *Hub) Failed(rank int) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.fences[rank] < 0
}

// Killable is implemented by the clients of a Hub, so that a test can simulate a
// rank's death.
type Killable interface {
	// Die calls Hub.Fail for this rank.
	Die()
}

// End makes every waiting and later Fence return cause.
func (h *Hub) End(cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ended = cause
	h.changed.Broadcast()
}

type hubClient struct {
	hub *Hub
	job bootstrap.Job
}

func (c *hubClient) Job() *bootstrap.Job { return &c.job }
func (c *hubClient) Finalize() error     { return nil }

func (c *hubClient) Put(key string, value []byte) error {
	c.hub.mu.Lock()
	defer c.hub.mu.Unlock()
	c.hub.values[hubKey{c.job.Rank, key}] = value
	return nil
}

func (c *hubClient) Get(rank int, key string) ([]byte, error) {
	c.hub.mu.Lock()
	defer c.hub.mu.Unlock()
	value, ok := c.hub.values[hubKey{rank, key}]
	if !ok {
		return nil, fmt.Errorf("rank %d has not put %q", rank, key)
	}
	return value, nil
}

func (c *hubClient) Fence() error {
	h := c.hub
	defer h.events[c.job.Rank].Flush()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.fences[c.job.Rank] < 0 {
		return fmt.Errorf("rank %d has failed", c.job.Rank)
	}
	h.fences[c.job.Rank]++
	round := h.fences[c.job.Rank]
	h.changed.Broadcast()
	for rank := range h.fences {
		for h.fences[rank] >= 0 && h.fences[rank] < round {
			if h.ended != nil {
				return h.ended
			}
			h.changed.Wait()
		}
	}
	return nil
}

func (c *hubClient) Listen(l bootstrap.Listener) { c.hub.events[c.job.Rank].SetListener(l) }

func (c *hubClient) Death(rank int) (string, bool) { return c.hub.events[c.job.Rank].Death(rank) }

func (c *hubClient) Notify(n *bootstrap.Notice) error {
	c.hub.mu.Lock()
	defer c.hub.mu.Unlock()
	c.hub.coordinator.Handle(c.job.Rank, n)
	return nil
}

func (c *hubClient) Die() { c.hub.Fail(c.job.Rank, "has died") }

func (c *hubClient) Report(topic string, body []byte) error {
	if c.hub.OnReport != nil {
		c.hub.OnReport(c.job.Rank, topic, body)
	}
	return nil
}

func (c *hubClient) Abort(code int, cause string) {
	if c.hub.OnAbort != nil {
		c.hub.OnAbort(c.job.Rank, code, cause)
		return
	}
	fmt.Fprintf(os.Stderr, "gompi: rank %d: %s\n", c.job.Rank, cause)
	os.Exit(code)
}
