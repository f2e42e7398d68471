package sockets

import (
	"cmp"
	"time"

	"github.com/gompi/gompi/internal/ucx/lane"
)

// kernelStats is what the system has counted on one connection.
type kernelStats struct {
	roundTrip, minRoundTrip   time.Duration
	segments, retransmissions int64
}

// Rails implements lane.Meter.
func (m *Mesh) Rails(stats []lane.RailStats) []lane.RailStats {
	for _, l := range m.links {
		if l == nil {
			continue
		}
		for _, r := range l.rails {
			if r.history.used {
				stats = append(stats, r.stats())
			}
		}
	}
	return stats
}

func (r *rail) stats() lane.RailStats {
	var k kernelStats
	if r.fd >= 0 {
		k = readKernelStats(r.fd)
	}
	return lane.RailStats{
		Peer: r.link.peer, Interface: cmp.Or(r.home.local, r.path.local), Primary: r == r.link.primary, Down: !r.resumed || r.detour,
		Sent: r.sent, Received: r.received, Speed: r.estimator.rate * 1e9, Measured: r.estimator.sampledAt > 0,
		RoundTrip: k.roundTrip, MinRoundTrip: k.minRoundTrip, Reconnections: r.history.reconnections,
		Segments: r.history.segments + k.segments, Retransmissions: r.history.retransmissions + k.retransmissions,
	}
}
