package diag

import (
	"slices"
	"strings"
	"time"
)

// longestPollGap is the longest time between two polls of a rank that counts as polling throughout.
const longestPollGap = 10 * time.Second

// StallTimer measures for how long ranks have been blocked in the library or polling it, with no
// data moving anywhere. Unlike a Watcher it proves nothing: other ranks and goroutines may be at work.
type StallTimer struct {
	clock time.Duration
	ranks []rankStall
}

type rankStall struct {
	moves uint64
	// since and last are the first and the latest time that it was seen waiting, or 0.
	since, last time.Duration
}

// Observe takes a round of heartbeats and the time since the round before, which is above 0. It
// returns the longest time for which a rank has waited since anything moved.
func (t *StallTimer) Observe(heartbeats []Heartbeat, elapsed time.Duration) (longest time.Duration) {
	t.ranks = append(t.ranks, make([]rankStall, max(len(heartbeats)-len(t.ranks), 0))...)
	t.clock += elapsed
	moved := false
	for rank, h := range heartbeats {
		if r := &t.ranks[rank]; h.Moves > r.moves { // a rank that has not answered gives 0
			r.moves, moved = h.Moves, true
		}
	}
	for rank, h := range heartbeats {
		r := &t.ranks[rank]
		if moved || h.Stage == Ended || !h.Waiting && t.clock-r.last > longestPollGap {
			r.since, r.last = 0, 0
		}
		if h.Waiting {
			if r.since == 0 {
				r.since = t.clock
			}
			r.last = t.clock
		}
		longest = max(longest, r.last-r.since)
	}
	return longest
}

// WaitPlaces identifies a stall by the calls in which ranks wait, whatever their arguments. It is
// empty if no rank is blocked or polling.
func WaitPlaces(ranks []Snapshot) string {
	var places []string
	for i := range ranks {
		switch s := &ranks[i]; {
		case s.Silence == InInit:
			places = append(places, "Init")
		case s.Finalizing != nil:
			places = append(places, "Finalize")
		default:
			for _, w := range s.blocked() {
				places = append(places, w.place())
			}
		}
	}
	slices.Sort(places)
	return strings.Join(slices.Compact(places), "\n")
}
