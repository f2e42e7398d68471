package sockets

import (
	"time"

	"github.com/gompi/gompi/internal/ucx/lane"
)

// kernelStats is what the system has counted on one connection.
type kernelStats struct {
	roundTrip, minRoundTrip   time.Duration
	received                  int64
	segments, retransmissions int64
}

// Rails implements lane.Meter.
func (m *Mesh) Rails(stats []lane.RailStats) []lane.RailStats {
	for _, l := range m.links {
		if l == nil {
			continue
		}
		for _, r := range l.rails {
			k := readKernelStats(r.fd)
			stats = append(stats, lane.RailStats{
				Peer: l.peer, Interface: r.path.local, Primary: r == &l.primary,
				Sent: r.written, Received: k.received, Speed: r.estimator.rate * 1e9, Measured: r.estimator.measured,
				RoundTrip: k.roundTrip, MinRoundTrip: k.minRoundTrip, Segments: k.segments, Retransmissions: k.retransmissions,
			})
		}
	}
	return stats
}
