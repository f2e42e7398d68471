// Package diagnosis decides what gompi doctor measures, and what the measurements
// mean. Diagnose is a pure function of a Survey, and Examine fills one in through
// the interface Cluster. The package does no I/O and reads no clock.
//
// Times are in seconds, and bandwidths in bytes a second.
package diagnosis

import (
	"math"
	"slices"
)

// Survey is all that is known of a cluster.
type Survey struct {
	Nodes []Node
	// Networks has the rails, and then the job's lanes.
	Networks []*Network
	// Threshold is the share of the typical speed below which a link or a node is slow.
	Threshold float64
	// Notes say what was not checked, or not confirmed.
	Notes []string
}

// Node is one host.
type Node struct {
	Name string
	// Facts should be the same on all nodes that have them.
	Facts map[string]string
	// ClockOffset is how far the clock is ahead of the first node's, give or take ClockError.
	ClockOffset, ClockError float64
	// Speeds has the trials of each resource, and Dismissed marks one whose slowness was not confirmed.
	Speeds    [resources][]float64
	Dismissed [resources]bool
}

// Resource is a part of a node whose speed is measured.
type Resource int

// The resources.
const (
	Compute Resource = iota // in floating-point operations a second
	Memory
	resources
)

// Network is one rail, or the job's lanes.
type Network struct {
	Name string
	// Interfaces has each node's interface to a rail, or "". It is nil for the lanes.
	Interfaces []string
	// BitsPerSecond is the speed that most of the interfaces report, or 0.
	BitsPerSecond int64
	// Sampled is set if Links has only some of the pairs.
	Sampled bool
	Links   []*Link
	// Dismissed is set if the whole rail seemed slower than another, and that was not confirmed.
	Dismissed bool
}

func (n *Network) isRail() bool { return n.Interfaces != nil }

// members returns those of so many nodes that are on the network.
func (n *Network) members(nodes int) (list []int) {
	for node := range nodes {
		if !n.isRail() || n.Interfaces[node] != "" {
			list = append(list, node)
		}
	}
	return list
}

// Link is one direction between two nodes.
type Link struct {
	From, To int
	Trials   []Trial
	// Dismissed is set if the link seemed faulty, and that was not confirmed. It then counts as sound.
	Dismissed bool
}

// Trial is one measurement of a link.
type Trial struct {
	Latency, Bandwidth float64
	// Lost of so many Packets were lost while the link was lightly loaded.
	Packets, Lost int
	// Lane names the lanes that were used, unless the link is on a rail.
	Lane string
	// Error says why the trial did not finish. Only its counts of packets are then valid.
	Error string
}

// Best returns the best latency and bandwidth of the link's trials, since noise only makes them
// worse, and the sums of their packets. It has an error only if every trial has.
func (l *Link) Best() Trial { return best(l.Trials) }

func best(trials []Trial) Trial {
	b := Trial{Latency: math.Inf(1)}
	for _, t := range trials {
		b.Packets, b.Lost = b.Packets+t.Packets, b.Lost+t.Lost
		if t.Error != "" {
			b.Error = t.Error
			continue
		}
		b.Latency, b.Bandwidth, b.Lane = min(b.Latency, t.Latency), max(b.Bandwidth, t.Bandwidth), t.Lane
	}
	if math.IsInf(b.Latency, 1) {
		b.Latency = 0
	} else {
		b.Error = ""
	}
	return b
}

// Loss returns the fraction of the packets that were lost.
func (t Trial) Loss() float64 { return float64(t.Lost) / float64(max(t.Packets, 1)) }

func (t Trial) loses() bool { return t.Lost > 0 }

// quantile returns the value that a fraction of the others are below, or 0 if there is none.
func quantile(values []float64, fraction float64) float64 {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[int(fraction*float64(len(values)))]
}

func median(values []float64) float64 { return quantile(values, 0.5) }

func collect[T, V any](list []T, value func(T) V) []V {
	values := make([]V, len(list))
	for i, element := range list {
		values[i] = value(element)
	}
	return values
}

func filter[T any](list []T, keep func(T) bool) (kept []T) {
	for _, element := range list {
		if keep(element) {
			kept = append(kept, element)
		}
	}
	return kept
}
