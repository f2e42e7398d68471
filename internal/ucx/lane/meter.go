package lane

import "time"

// RailStats describes one physical path to a peer. Its counts include those of the
// path's earlier connections.
type RailStats struct {
	Peer int
	// Interface names this host's end, such as "eth0" or "loopback".
	Interface string
	// Primary marks the rail that carries the messages now.
	Primary bool
	// Down is true while the rail has no connection.
	Down bool
	// Sent and Received count bytes, with the lane's own headers.
	Sent, Received int64
	// Speed is that of sending, in bytes a second. Unless Measured is true it is only an
	// estimate, because the rail has never been busy for long enough.
	Speed    float64
	Measured bool
	// RoundTrip is the smoothed round-trip time, and MinRoundTrip the shortest seen.
	// They are 0 where the system does not tell.
	RoundTrip, MinRoundTrip time.Duration
	// Segments counts the packets of data sent, and Retransmissions those among them
	// that were lost and sent again. They are 0 where the system does not tell.
	Segments, Retransmissions int64
	// Reconnections counts how often the rail has been lost and connected again.
	Reconnections int
}

// Meter is a Lane that can say how its connections perform.
type Meter interface {
	Lane
	// Rails appends an entry for each rail that has been connected, in the order of the
	// peers. It costs a system call for each, and nothing while it is not called.
	Rails(stats []RailStats) []RailStats
}
