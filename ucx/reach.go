package ucx

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/ucx/internal/optional"
)

// unansweredKey is the bootstrap key under which a rank publishes why its probe failed.
const unansweredKey = "verbs-unanswered"

func kindNamed(name string) int {
	return slices.IndexFunc(kinds(), func(k kind) bool { return k.name == name })
}

// verbsFails reports whether the job must do without the verbs lane. Many an Ethernet card has an
// active RoCE port on a network that does not carry RoCE, and a pair cannot change lanes later. So
// each rank probes one on the next node, and a second fence tells all of any failure.
//
// It follows the first fence, and all peers call it. Rank 0's lanes say whether there is anything
// to try, and anything to fall back on.
func verbsFails(book addressBook, lanes []lane.Lane) (bool, error) {
	boot, job, verbs := book.boot, book.boot.Job(), kindNamed("verbs")
	if slices.Max(job.Node) == 0 || book.address(0, verbs) == nil || book.address(0, kindNamed("tcp")) == nil {
		return false, nil
	}
	var answering sync.WaitGroup
	var fenced atomic.Bool
	if prober, ok := lanes[len(lanes)-1].(optional.Prober); ok {
		peer := counterpart(job)
		if failure := prober.Probe(book.address(peer, verbs)); failure != nil {
			text := fmt.Appendf(nil, "cannot reach rank %d on %s by the verbs lane: %v", peer, job.Hosts[job.Node[peer]], failure)
			if err := boot.Put(unansweredKey, text); err != nil {
				return false, err
			}
		}
		answering.Go(func() { prober.AnswerWhile(func() bool { return !fenced.Load() }) })
	}
	err := boot.Fence()
	fenced.Store(true)
	answering.Wait()
	for rank := 0; rank < job.Peers() && err == nil; rank++ {
		failure, _ := boot.Get(rank, unansweredKey) // most put nothing
		if len(failure) == 0 {
			continue
		}
		if rank == job.Rank {
			warn(job, fmt.Sprintf(" %s. The whole job does without that lane, as it would at once with --lanes shm,tcp,rdma,cuda", failure))
		}
		return true, nil
	}
	return false, err
}

// counterpart returns the peer that has this rank's place on the next node.
func counterpart(job *bootstrap.Job) int {
	own, nodes, place := job.Node[job.Rank], slices.Max(job.Node)+1, 0
	var next []int
	for rank, node := range job.Node {
		if node == own && rank < job.Rank {
			place++
		} else if node == (own+1)%nodes {
			next = append(next, rank)
		}
	}
	return next[place%len(next)]
}
