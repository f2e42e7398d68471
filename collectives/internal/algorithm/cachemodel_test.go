package algorithm_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gompi/gompi/collectives/internal/algorithm"
	"github.com/gompi/gompi/internal/base/locality"
	"github.com/gompi/gompi/internal/collectives/schedule"
)

// traffic is what one collective does to the memory of a node.
type traffic struct {
	// increments is the most on one counter, and readers the most ranks that wait for one flag or post.
	increments, readers int
	// chain is the longest series of accesses in which each must follow the one before.
	chain int
	// These count the times that a line goes to another last-level cache, and to another NUMA node.
	acrossCaches, acrossNUMA int
}

func (a traffic) max(b traffic) traffic {
	return traffic{
		max(a.increments, b.increments), max(a.readers, b.readers), max(a.chain, b.chain),
		max(a.acrossCaches, b.acrossCaches), max(a.acrossNUMA, b.acrossNUMA),
	}
}

// A cacheModel replays the accesses of every rank's plan under a write-invalidate protocol.
// It counts, and knows nothing of time. Ranks of unknown locality count as sharing a cache.
type cacheModel struct {
	places   []locality.Locality
	programs [][]schedule.Access
	// holders has the caches that hold each line. It lasts from one replay to the next.
	holders map[schedule.Ref][]locality.Locality
}

// newCacheModel plans a collective of 8 bytes.
func newCacheModel(t *testing.T, top topology, kind schedule.Kind) *cacheModel {
	m := &cacheModel{places: top.places, holders: map[schedule.Ref][]locality.Locality{}}
	s, _ := top.onNodes(0, 1)
	tr := newTrial(kind, 2, len(top.places))
	witnessed := map[int]bool{}
	for rank := range top.places {
		var o schedule.Operation
		if err := o.Prepare(&tr.calls[rank], rank, len(top.places)); err != nil {
			t.Fatal(err)
		}
		comm := &schedule.Communicator{World: s.world, Rank: rank, Layout: s.layout, Cluster: s.cluster}
		comm.Locality = func(peer int) locality.Locality { return top.places[peer] }
		plan := algorithm.NewPlan()
		plan.Init(&o, comm, algorithm.Shared.String())
		witness := plan.Summary().Witness
		if witness >= 0 && witnessed[witness] {
			t.Fatalf("several ranks watch the post of rank %d", witness)
		}
		witnessed[witness] = true
		var b schedule.Builder
		plan.Emit(&b, 0, 0)
		m.programs = append(m.programs, b.Accesses())
	}
	return m
}

// replay runs the collective once, with the ranks' ops interleaved at random.
func (m *cacheModel) replay(t *testing.T, random *rand.Rand) (counted traffic) {
	left, depth := slices.Clone(m.programs), make([]int, len(m.programs))
	increments, readers := map[schedule.Ref]int{}, map[schedule.Ref]int{}
	signalled, writtenAt := map[schedule.Ref]bool{}, map[schedule.Ref]int{}
	for moved := true; moved; {
		moved = false
		for _, rank := range random.Perm(len(left)) {
			if len(left[rank]) == 0 || left[rank][0].Kind == schedule.AccessWait && !signalled[left[rank][0].At] {
				continue
			}
			moved = true
			for next := left[rank][0].Op + 1; len(left[rank]) > 0 && left[rank][0].Op < next; {
				a := left[rank][0]
				left[rank] = left[rank][1:]
				if a.At.Space != schedule.Shared && a.At.Space != schedule.Posted {
					continue
				}
				writes := a.Kind != schedule.AccessRead && a.Kind != schedule.AccessWait
				line := a.At.At(-(a.At.Off % 64))
				m.touch(&counted, line, m.places[rank], writes)
				depth[rank] = max(depth[rank], writtenAt[line]) + 1
				if writes {
					writtenAt[line] = depth[rank]
				}
				switch a.Kind {
				case schedule.AccessSignal:
					signalled[a.At] = true
				case schedule.AccessWait:
					readers[a.At]++
				case schedule.AccessIncrement:
					increments[a.At]++
					for increments[a.At] != a.N && left[rank][0].Op < a.Resume {
						left[rank] = left[rank][1:]
					}
				}
				counted = counted.max(traffic{increments: increments[a.At], readers: readers[a.At], chain: depth[rank]})
			}
		}
	}
	if rank := slices.IndexFunc(left, func(rest []schedule.Access) bool { return len(rest) > 0 }); rank >= 0 {
		t.Fatalf("rank %d is stuck at %+v", rank, left[rank][0])
	}
	return counted
}

// touch moves a line to a cache. A read takes it from the nearest holder, and a write from all.
func (m *cacheModel) touch(counted *traffic, line schedule.Ref, here locality.Locality, writes bool) {
	holders := m.holders[line]
	crosses := func(far func(locality.Locality) bool) bool {
		near := func(l locality.Locality) bool { return !far(l) }
		return slices.ContainsFunc(holders, far) && (writes || !slices.ContainsFunc(holders, near))
	}
	if crosses(func(l locality.Locality) bool { return l != here }) {
		counted.acrossCaches++
	}
	if crosses(func(l locality.Locality) bool { return l.NUMA != here.NUMA }) {
		counted.acrossNUMA++
	}
	if writes {
		holders = nil
	}
	m.holders[line] = append(holders, here)
}
