package core

import "time"

// Counters are what a rank can tell a tool at any time.
type Counters struct {
	// Messages and Bytes have been sent to all peers, the library's own included. BytesTo has the
	// bytes by rank in the world, and BytesBy by lane.
	Messages, Bytes uint64
	BytesTo         []uint64
	BytesBy         map[string]uint64

	// These are of the links within the job. Others come and go, and a counter must not fall.
	Retransmissions, Reconnections uint64
	// The receives and messages that wait for a match now, and the bytes of the latter.
	Posted, Unexpected, UnexpectedBytes uint64

	// These are counted only in a job that is profiled.
	Calls, CallBytes uint64
	Waiting, Polling time.Duration
}

// Counters returns the present values.
func (j *Job) Counters() Counters {
	w, world := j.Worker, j.World.Group
	c := Counters{BytesTo: make([]uint64, world.Size())}
	w.Do(func() {
		for peer, volume := range w.Carried() {
			c.Messages, c.Bytes = c.Messages+volume.Messages, c.Bytes+volume.Bytes
			if rank := world.RankOf(peer); rank >= 0 {
				c.BytesTo[rank] = volume.Bytes
			}
		}
		for _, volume := range w.Departed() {
			c.Messages, c.Bytes = c.Messages+volume.Messages, c.Bytes+volume.Bytes
		}
		for _, link := range w.Links() {
			if !w.IsExternal(link.Peer) {
				c.Retransmissions, c.Reconnections = c.Retransmissions+link.Retransmissions, c.Reconnections+uint64(link.Reconnections)
			}
		}
		posted, unexpected, bytes := w.Depths()
		c.BytesBy, c.Posted, c.Unexpected, c.UnexpectedBytes = w.Sent(), uint64(posted), uint64(unexpected), uint64(bytes)
	})
	if j.Info.Profile {
		totals, calls := j.profiler.totals()
		c.Waiting, c.Polling = totals.Waiting, totals.Polling
		for _, stats := range calls {
			c.Calls, c.CallBytes = c.Calls+stats.Count, c.CallBytes+stats.Bytes
		}
	}
	return c
}
