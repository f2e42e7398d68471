package collectives

import (
	"math"
	"math/bits"
	"time"

	"github.com/gompi/gompi/collectives/internal/algorithm"
	"github.com/gompi/gompi/internal/collectives/schedule"
)

// model is the latency-bandwidth (alpha-beta) model of one call on one cluster.
//
// Ranks on different architectures must get the same bits. So every product that is
// then added to something is wrapped in a conversion, which forbids a fused
// multiply-add.
type model struct {
	schedule.Shape
	schedule.Cluster
	node, network Level
	hierarchy
}

// traffic is the communication of an algorithm among the members it runs between.
type traffic struct {
	// rounds is the number of messages on the longest path of one chunk, and sends
	// the number that the busiest member sends in addition.
	rounds, sends int
	// egress is the bytes that the busiest member sends or receives, and path the
	// bytes along the longest path, both as a multiple of the chunk's size.
	egress, path float64
}

// sendOverhead is the part of a message's latency that its sender spends on it.
const sendOverhead = 0.5

func (m *model) estimate(a algorithm.Algorithm) Estimate {
	e := Estimate{Algorithm: Algorithm(a.String()), Obstacle: a.WhyUnusable(&m.Shape, &m.Cluster)}
	if e.Obstacle != "" || m.Ranks == 1 {
		return e
	}
	var latency, transfer float64
	if a == algorithm.Shared {
		waves := m.chunks(a, m.Ranks)
		if _, channels := a.Chunking(m.Kind, m.Ranks); m.Kind != schedule.Alltoall {
			waves = math.Ceil(waves / float64(channels))
		}
		latency, transfer = float64(waves*m.nodeLatency(m.Ranks)), m.nodeTransfer()
		e.Rounds = 1
	} else {
		members, level, egressFactor, flat := m.Nodes, m.network, 1.0, a.Flat(&m.Shape, &m.Cluster)
		if flat {
			members = m.Ranks
		}
		if m.Nodes == 1 && m.Shared {
			level = m.node
		} else if flat && m.Nodes > 1 {
			egressFactor = m.egressFactor(a)
		}
		d, chunks := m.nestedTraffic(a, members, flat), m.chunks(a, members)
		_, channels := a.Chunking(m.Kind, members)
		bytes := float64(m.Bytes)
		// Chunks overlap on the channels; each wave of them pays the path's latency.
		waves := math.Ceil(chunks / float64(channels))
		messages := float64(float64(d.sends) * sendOverhead * chunks * max(egressFactor, 1))
		latency = float64((float64(float64(d.rounds)*waves) + messages) * level.Latency)
		// The first chunk takes the whole path, and the others follow at the
		// pace of the busiest member, or of the channels if those are too few.
		pace := max(d.egress, d.path/float64(channels))
		transfer = (d.path + float64(pace*(chunks-1))) / chunks * bytes * egressFactor / level.Bandwidth
		for i := range m.uplinks {
			up := m.uplinkTraffic(a, i, d, flat)
			latency += float64(float64(up.rounds) * waves * max(m.uplinks[i].Latency-level.Latency, 0))
			crossing := float64(up.egress * bytes * egressFactor)
			transfer = overlapped(transfer, crossing/m.uplinks[i].Bandwidth, chunks)
			if i == 0 {
				e.Uplink = int(crossing)
			}
		}
		if m.Custom {
			transfer += float64(m.reduced(a, members, d) * bytes / (m.node.Bandwidth / customSlowdown))
		}
		e.Rounds = d.rounds
		if m.Nodes > 1 {
			e.Egress = int(d.egress * bytes * egressFactor)
		}
		if !flat && m.MaxPerNode > 1 {
			latency += float64(2 * m.nodeLatency(m.MaxPerNode))
			transfer = overlapped(transfer, m.nodeTransfer(), chunks)
		}
	}
	e.Latency, e.Transfer = duration(latency), duration(transfer)
	return e
}

// overlapped returns the time of two stages of a pipeline, in which the slower bounds the whole.
func overlapped(a, b, chunks float64) float64 { return max(a, b) + min(a, b)/chunks }

// customSlowdown is how much longer than a copy a user's function takes. It is called for each
// element, whereas the built-in operations keep up with the network and are left out.
const customSlowdown = 8

// reduced returns the bytes that the busiest member reduces, as a multiple of the message's size.
func (m *model) reduced(a algorithm.Algorithm, n int, d traffic) float64 {
	if m.Kind == schedule.Allreduce && a == algorithm.Ring || a == algorithm.Halving {
		return float64(n-1) / float64(n)
	}
	return d.egress
}

func duration(seconds float64) time.Duration {
	return time.Duration(math.Round(min(seconds, 1e9) * 1e9))
}

// egressFactor returns a node's egress as a multiple of one rank's, in a flat algorithm.
func (m *model) egressFactor(a algorithm.Algorithm) float64 {
	switch a {
	case algorithm.Linear:
		return float64(m.Ranks-m.MaxPerNode) / float64(m.Ranks-1)
	case algorithm.Pairwise:
		return float64(m.MaxPerNode*(m.Ranks-m.MaxPerNode)) / float64(m.Ranks-1)
	}
	return float64(m.MaxPerNode)
}

// chunks returns the number of chunks that the message is cut into.
func (m *model) chunks(a algorithm.Algorithm, members int) float64 {
	size, _ := a.Chunking(m.Kind, members)
	bytes := float64(m.Bytes)
	switch {
	case a == algorithm.Linear || a == algorithm.Pairwise:
		return 1
	case a == algorithm.Aggregated:
		bytes *= float64(2 * m.MaxPerNode)
	case a == algorithm.Shared && m.Kind == schedule.Alltoall:
		bytes *= float64(m.Ranks)
	case a == algorithm.Tree && m.Kind == schedule.Allreduce && m.Bytes >= 8<<10:
		size = min(size, m.Bytes/2+1)
	}
	return max(math.Ceil(bytes/float64(size)), 1)
}

// nodeLatency returns the latency of one fan-in or fan-out among a node's ranks.
func (m *model) nodeLatency(ranks int) float64 {
	if m.Shared {
		return m.node.Latency * (1 + float64(ranks)/16)
	}
	return m.network.Latency * float64(log2(ranks))
}

// nodeTransfer returns the time that a rank needs for its bytes within the node.
func (m *model) nodeTransfer() float64 {
	share := m.share(m.MaxPerNode)
	if !m.Shared {
		return float64(m.Bytes) * share * float64(log2(m.MaxPerNode)) / m.network.Bandwidth
	}
	seconds := float64(m.Bytes) * share / m.node.Bandwidth
	if m.numaNodes > 1 {
		seconds = max(seconds, float64(m.Bytes)*m.share(m.numaNodes)/m.numa.Bandwidth)
	}
	return seconds
}

// share returns the bytes that each of n members of a node moves, as a multiple of the message's size.
func (m *model) share(n int) float64 {
	share := float64(n-1) / float64(n)
	switch m.Kind {
	case schedule.Bcast:
		share = 1
	case schedule.Allreduce:
		share *= 2
	case schedule.Alltoall:
		share = 1.25 // copied into and out of a slot, whereas pairwise copies a large block once
	}
	return share
}

// log2 rounds up.
func log2(n int) int { return bits.Len(uint(n - 1)) }

func (m *model) traffic(a algorithm.Algorithm, n int) traffic {
	depth, others := log2(n), float64(n-1)/float64(n)
	rooted := m.Kind.Rooted()
	switch a {
	case algorithm.Doubling, algorithm.Halving:
		return m.butterfly(a, n)
	case algorithm.Ring:
		switch {
		case rooted:
			return traffic{rounds: n - 1, egress: 1, path: float64(n - 1)}
		case m.Kind == schedule.Allreduce:
			return traffic{rounds: 2 * (n - 1), egress: 2 * others, path: 2 * others}
		}
		return traffic{rounds: n - 1, egress: others, path: others}
	case algorithm.Tree:
		height, fan := bits.Len(uint(n))-1, min(float64(n-1), 2)
		if rooted {
			return traffic{rounds: height, sends: 1, egress: fan, path: fan * float64(height)}
		}
		return traffic{rounds: 2 * height, sends: 2, egress: fan, path: 2 * fan * float64(height)}
	case algorithm.Binomial:
		switch {
		case m.Kind == schedule.Gather || m.Kind == schedule.Scatter:
			return traffic{rounds: depth, egress: others, path: others}
		case rooted:
			return traffic{rounds: depth, egress: float64(depth), path: float64(depth)}
		}
		return traffic{rounds: 2 * depth, egress: float64(depth), path: float64(2 * depth)}
	case algorithm.ScatterAllgather:
		return traffic{rounds: depth + n - 1, egress: 2 * others, path: 2 * others}
	case algorithm.Bruck:
		if m.Kind == schedule.Alltoall {
			return traffic{rounds: depth, egress: float64(depth) / 2, path: float64(depth) / 2}
		}
		// All members send across the network's bisection at once, which a ring avoids.
		return traffic{rounds: depth, sends: 1, egress: others, path: others * 1.05}
	case algorithm.Aggregated:
		bytes := float64(m.MaxPerNode*(m.Ranks-m.MaxPerNode)) / float64(m.Ranks)
		return traffic{rounds: 1, sends: n - 2, egress: bytes, path: bytes}
	case algorithm.Reducers:
		bytes := max(float64(n)/float64(m.Reducers), 1)
		return traffic{rounds: 2, sends: m.Reducers, egress: bytes, path: 2 * bytes}
	}
	return traffic{rounds: 1, sends: n - 2, egress: others, path: others} // linear and pairwise
}

// butterfly returns the traffic of recursive doubling or halving.
func (m *model) butterfly(a algorithm.Algorithm, n int) traffic {
	if m.Kind == schedule.Scan {
		return traffic{rounds: log2(n), egress: float64(log2(n)), path: float64(log2(n))}
	}
	d := traffic{rounds: bits.Len(uint(n)) - 1}
	power := 1 << d.rounds
	d.egress = float64(d.rounds)
	if a == algorithm.Halving {
		d.rounds, d.egress = 2*d.rounds, 2*float64(power-1)/float64(power)
	}
	d.path = d.egress
	if power != n {
		d.rounds, d.egress, d.path = d.rounds+2, d.egress+1, d.path+2
	}
	return d
}
