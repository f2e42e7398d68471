// Package probe makes the measurements of gompi doctor: of a link on a rail or on
// the job's lanes, and of a node. It judges nothing, and talks only to the nodes
// of its own job.
package probe

import (
	"math"
	"time"
)

// A sender passes bursts to one peer, which acknowledges each.
type sender interface {
	// burst sends so many bytes, which may be none, and waits for the acknowledgement.
	burst(bytes int) error
}

const (
	fewestPings, mostPings = 3, 20
	firstBurst, mostBurst  = 64 << 10, 1 << 30
)

// timeLink returns half the shortest of at most so many round trips, and the best speed of a burst.
// It takes about span, and longer on a link that is too slow for that.
func timeLink(s sender, most int, span time.Duration) (latency, bandwidth float64, err error) {
	timed := func(bytes int) (time.Duration, error) {
		start := time.Now()
		err := s.burst(bytes)
		return max(time.Since(start), 1), err
	}
	start, roundTrip := time.Now(), time.Duration(math.MaxInt64)
	for pings := 0; pings < fewestPings || pings < most && time.Since(start) < span/8; pings++ {
		took, err := timed(0)
		if err != nil {
			return 0, 0, err
		}
		roundTrip = min(roundTrip, took)
	}
	// A short burst says little: it fits into buffers, and its round trip counts. So bursts grow until
	// they are long. The first long one still finds the buffers empty, and counts only if it is very long.
	long, filled := max(span/4, 8*roundTrip), false
	for bytes := firstBurst; bandwidth == 0 || time.Since(start) < span; {
		took, err := timed(bytes)
		if err != nil {
			return 0, 0, err
		}
		isLong := took >= long || bytes == mostBurst
		if isLong && filled || took >= 8*long {
			bandwidth = max(bandwidth, float64(bytes)/took.Seconds())
		}
		filled = filled || isLong
		growth := min(max(1.25*long.Seconds()/took.Seconds(), 1), 4)
		bytes = int(min(float64(bytes)*growth, mostBurst))
	}
	return roundTrip.Seconds() / 2, bandwidth, nil
}
