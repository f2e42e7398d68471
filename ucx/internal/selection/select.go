// Package selection chooses, for each peer, the lane with the lowest latency, and
// for each message size the protocol with the lowest cost.
//
// It reads the lanes' routes and the times that the worker reports. It sends
// nothing and opens no connection.
package selection

import (
	"fmt"
	"math/bits"
	"strings"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/internal/ucx/worker"
)

const (
	// copyCost is the nanoseconds per byte of one extra copy in memory.
	copyCost = 0.05
	// minEager keeps programs working that count on modest sends being buffered.
	minEager = 64 << 10
	// Costs per byte are learned apart for each band of sizes, because caches
	// make them differ. Band i ends at 64 KiB << 2i, and the last never.
	bandCount = 6
	// After this many transfers, the next of the protocols that lost is tried again.
	retryEvery = 32
	// A protocol is measured this often before its figure is believed.
	firstTrials = 3
	closeRival  = 1.5
)

// Selector implements worker.Selector for one rank.
type Selector struct {
	Job    *bootstrap.Job
	Lanes  []lane.Lane
	engine *worker.Engine
}

// SetEngine implements worker.EngineSelector.
func (s *Selector) SetEngine(e *worker.Engine) { s.engine = e }

func (s *Selector) route(l lane.Lane, peer int) (lane.Route, error) {
	if peer >= s.Job.Peers() {
		if err := s.engine.Offers(l, peer); err != nil {
			return lane.Route{}, err
		}
	}
	return l.Route(peer)
}

// Select implements worker.Selector.
func (s *Selector) Select(peer int) (worker.Transports, error) {
	ct, err := s.choose(peer)
	ct.Policy = &ct // the table goes on learning for this peer
	return ct.Transports, err
}

// choose asks every lane for its route to a peer and builds the table.
func (s *Selector) choose(rank int) (costTable, error) {
	var ct costTable
	var remote lane.Route
	var reasons []string
	for _, l := range s.Lanes {
		route, err := s.route(l, rank)
		if err != nil {
			reasons = append(reasons, fmt.Sprintf("%s: %v", l.Name(), err))
			continue
		}
		if ct.Lane == nil || quicker(route, ct.Route) {
			ct.Lane, ct.Route = l, route
		}
		if registrar, ok := l.(lane.Registrar); ok && route.Direct {
			ct.Registrar, remote = registrar, route
		}
	}
	if ct.Lane == nil {
		name := fmt.Sprint("rank ", rank)
		if rank >= s.Job.Peers() {
			name = s.engine.Name(rank)
		}
		return ct, errs.New(errs.Other, "no lane reaches %s (%s)", name, strings.Join(reasons, "; "))
	}
	_, inMemory := ct.Lane.(lane.Shared)
	ct.Coalesces = !inMemory && rank != s.Job.Rank

	// A rendezvous costs a round trip, and spares the copy that an early arrival needs.
	message := ct.Route.Message
	handshake := 2 * message.Latency
	ct.EagerLimit = 1 << (bits.Len(uint(min(max(handshake/copyCost, minEager), worker.MaxEager))) - 1)
	ct.add(worker.ByFragments, handshake+message.Latency, message.PerByte)
	if !inMemory {
		ct.costs[worker.ByFragments].PerByte += 2 * copyCost
		ct.add(worker.ByStream, handshake+message.Latency, message.PerByte)
	}
	// Across a network, a second lane would only add connections to the same wires.
	if own, ok := ct.Lane.(lane.Registrar); ok {
		ct.Registrar, remote, ct.usable[worker.ByStream] = own, ct.Route, false
	}
	if ct.Registrar == nil || rank == s.Job.Rank {
		ct.Registrar = nil
		return ct, nil
	}
	ct.Direct, ct.oversubscribed = remote.Direct, s.Job.Oversubscribed
	ct.add(worker.ByRead, handshake+remote.Remote.Latency, remote.Remote.PerByte)
	if remote.Hardware { // many cards write faster than they read, which only timing can show
		ct.add(worker.BySplit, handshake+message.Latency+remote.Remote.Latency, remote.Remote.PerByte)
	}
	if remote.Direct && !s.Job.Oversubscribed {
		ct.add(worker.BySplit, handshake+message.Latency+remote.Remote.Latency, remote.Remote.PerByte/2)
		if direct, ok := ct.Registrar.(lane.Direct); ok && inMemory {
			ct.Memory, _ = direct.PeerMemory(rank)
		}
	}
	return ct, nil
}

// quicker compares latencies. A prediction never beats an open connection: it
// would only add sockets to the same wires.
func quicker(a, b lane.Route) bool {
	if a.Predicted != b.Predicted {
		return b.Predicted
	}
	return a.Message.Latency < b.Message.Latency
}
