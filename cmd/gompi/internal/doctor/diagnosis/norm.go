package diagnosis

import (
	"slices"
	"strings"
)

// norm is what a sound link of a network does.
type norm struct {
	latency, bandwidth float64
	threshold          float64
	// railsMeasured is set if a rail that joins all nodes has been measured by itself.
	railsMeasured bool
}

// normOf takes the norm from the best fifth of the links, because a slow group can make
// most of them slow. It uses each link's first trial, since later ones ran with the network to themselves.
func (s *Survey) normOf(links []*Link) norm {
	var latencies, bandwidths []float64
	for _, l := range links {
		if i := slices.IndexFunc(l.Trials, func(t Trial) bool { return t.Error == "" }); i >= 0 {
			latencies, bandwidths = append(latencies, l.Trials[i].Latency), append(bandwidths, l.Trials[i].Bandwidth)
		}
	}
	return norm{
		latency: quantile(latencies, 0.2), bandwidth: quantile(bandwidths, 0.8), threshold: s.Threshold,
		railsMeasured: slices.ContainsFunc(s.Networks, func(n *Network) bool { return n.isRail() && !slices.Contains(n.Interfaces, "") }),
	}
}

// slow asks less of a lane that runs over measured rails. Those have shown what the network can
// do, and the lane's speed also varies with what it has learned of them, and with its cores.
func (n norm) slow(t Trial) bool {
	least := n.threshold * n.bandwidth
	if n.railsMeasured && usesSockets(t.Lane) {
		least /= 2
	}
	return t.Error == "" && t.Bandwidth < least
}

// usesSockets reports whether lanes, as Trial.Lane names them, run over the rails.
func usesSockets(lanes string) bool {
	return strings.Contains(lanes, "tcp") || strings.Contains(lanes, "rdma")
}

// late allows for what a few more switches, or waking a core, add to a latency.
func (n norm) late(t Trial) bool {
	const allowance = 100e-6
	return t.Error == "" && t.Latency > max(3*n.latency, min(n.latency+allowance, 20*n.latency))
}

// leastLoss is the fraction of packets from which a link is lossy. A lightly loaded one should lose none.
const leastLoss = 0.001

// lossy is true of a link that keeps losing packets, and not of one that lost a burst once.
func lossy(l *Link) bool {
	losing := len(filter(l.Trials, Trial.loses))
	return 2*losing >= len(l.Trials) && l.Best().Loss() >= leastLoss
}

// faulty reports whether a link has any symptom. Links are blamed on that alone, because
// one fault has several: loss also makes a link slow, and can make its trials fail.
func (n norm) faulty(l *Link) bool {
	b := l.Best()
	return !l.Dismissed && (b.Error != "" || lossy(l) || n.slow(b) || n.late(b))
}
