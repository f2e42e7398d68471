package tune

import (
	"slices"
	"time"

	"github.com/gompi/gompi/cmd/gompi/internal/workload"
	"github.com/gompi/gompi/mpi"
)

// traffic is the network of a job, between the first ranks of its nodes. Each pair sends for the
// same time, not the same bytes, so that the slow ones compete with the others throughout.
type traffic struct {
	world *mpi.Comm
	// nodes has each rank's node.
	nodes      []int
	span       time.Duration
	send, recv []byte
}

// The sizes of the messages, which grow while the time allows.
const firstMessage, largestMessage = 128 << 10, 8 << 20

// What a message's first byte proposes for the next. The lesser of a pair's proposals holds.
const (
	stop = iota
	repeat
	double
)

func firstRanks(nodes []int, p pair) workload.Pair {
	return workload.Pair{From: slices.Index(nodes, p[0]), To: slices.Index(nodes, p[1])}
}

// measure is a network. It is collective, and returns the same on all ranks.
func (t *traffic) measure(pairs []pair) ([]float64, error) {
	rank, peer := t.world.Rank(), -1
	own := slices.IndexFunc(pairs, func(p pair) bool { return slices.Contains(p[:], t.nodes[rank]) })
	if own >= 0 && slices.Index(t.nodes, t.nodes[rank]) == rank {
		ranks := firstRanks(t.nodes, pairs[own])
		peer = ranks.From + ranks.To - rank
		if t.send == nil { // touched, so that no round pays for the pages
			t.send, t.recv = slices.Repeat([]byte{1}, largestMessage), slices.Repeat([]byte{1}, largestMessage)
		}
		if err := t.exchange(peer, 1); err != nil { // it makes the connection
			return nil, err
		}
	}
	err := t.world.Barrier()
	rates := make([]float64, len(pairs))
	if err == nil && peer >= 0 {
		rates[own], err = t.rate(peer)
	}
	if err != nil {
		return nil, err
	}
	return rates, mpi.Allreduce(t.world, rates, rates, mpi.Sum)
}

// rate returns this rank's half of its pair's rate.
func (t *traffic) rate(peer int) (float64, error) {
	start, total := time.Now(), 0
	for size := firstMessage; ; {
		switch elapsed := time.Since(start); {
		case elapsed >= t.span:
			t.send[0] = stop
		case total > 0 && elapsed < t.span/8 && size < largestMessage:
			t.send[0] = double
		default:
			t.send[0] = repeat
		}
		if err := t.exchange(peer, size); err != nil {
			return 0, err
		}
		total += size
		switch min(t.send[0], t.recv[0]) {
		case stop:
			return float64(total) / time.Since(start).Seconds() / 2, nil
		case double:
			size *= 2
		}
	}
}

func (t *traffic) exchange(peer, size int) error {
	_, err := mpi.Sendrecv(t.world, t.send[:size], peer, 0, t.recv[:size], peer, 0)
	return err
}
