package core

import (
	"slices"
	"time"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/mpi/diag"
)

// clockExchanges is the number of round trips that align a node's clock.
const clockExchanges = 32

// steadyNow is time.Now, repeated until its wall and monotonic readings were
// taken within a microsecond. Ranks compare the wall reading, and count on from
// the monotonic one.
func steadyNow() (now time.Time) {
	for range 100 {
		before := time.Now()
		now = time.Now()
		if now.Sub(before) < time.Microsecond {
			break
		}
	}
	return now
}

// alignClock returns how long after rank 0's start this rank's epoch is. The first rank
// of each node compares its clock with rank 0's, and tells the rest of its node.
func (j *Job) alignClock(epoch, start time.Time) (offset time.Duration, err error) {
	c, nodes, me := j.World.InSubContext(clockSubContext), j.Info.Node[:j.Info.Size], j.Info.Rank
	now := func() time.Duration { return time.Duration(epoch.UnixNano()) + time.Since(epoch) }
	buf := MakeInts(1)
	send := func(peer int, value time.Duration) {
		if err == nil {
			err = c.Send(&Transfer{Call: "Init", Buffer: buf[:0].Append(int(value)).Buffer(), Peer: peer})
		}
	}
	recv := func(peer int) time.Duration {
		if err == nil {
			_, err = c.Recv(&Transfer{Call: "Init", Buffer: datatype.Of(buf), Peer: peer})
		}
		return time.Duration(buf.At(0))
	}
	var origin time.Duration // rank 0's epoch, on this node's clock
	switch first := slices.Index(nodes, nodes[me]); me {
	case 0:
		origin = time.Duration(start.UnixNano())
		for node := 1; slices.Contains(nodes, node); node++ {
			peer := slices.Index(nodes, node)
			send(peer, origin)
			for range clockExchanges {
				recv(peer)
				send(peer, now())
			}
		}
	case first:
		origin = recv(0)
		exchanges := make([]diag.ClockSample, clockExchanges)
		for i := range exchanges {
			e := &exchanges[i]
			e.Asked = now()
			send(0, 0)
			e.Read = recv(0)
			e.Answered = now()
		}
		origin -= diag.Offset(exchanges)
	default:
		origin = recv(first)
		return time.Duration(epoch.UnixNano()) - origin, err
	}
	for peer := me + 1; peer < len(nodes); peer++ {
		if nodes[peer] == nodes[me] {
			send(peer, origin)
		}
	}
	return time.Duration(epoch.UnixNano()) - origin, err
}
