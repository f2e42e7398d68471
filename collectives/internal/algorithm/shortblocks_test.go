package algorithm_test

import (
	"math/rand/v2"
	"testing"

	"github.com/gompi/gompi/collectives/internal/algorithm"
	"github.com/gompi/gompi/internal/base/device/simulated"
	"github.com/gompi/gompi/internal/collectives/schedule"
)

// The counts change in every call, and now and then cross the limit of a post.
func TestShortBlocksNeedNoMessage(t *testing.T) {
	for kind, a := range map[schedule.Kind]algorithm.Algorithm{
		schedule.Gatherv: algorithm.Linear, schedule.Scatterv: algorithm.Linear, schedule.Alltoallv: algorithm.Pairwise,
	} {
		for _, ranks := range []int{2, 7, 35} {
			s := newSimulator(1, make([]int, ranks), schedule.Cluster{Shared: true})
			queues, random := s.open(0, always(a)), rand.New(rand.NewPCG(1, 9))
			for call := range 1200 / ranks {
				long := call%16 == 0
				tr := &trial{kind: kind, kernel: builtinSum(), root: ranks - 1, count: random.IntN(12), inPlace: call%3 == 0}
				if long {
					tr.count = 16_000 / ranks
				}
				tr.build(random, ranks)
				before := s.carried
				tr.start(t, queues)
				s.run()
				if err := tr.check(); err != nil {
					t.Fatal(err)
				}
				if !long && s.carried != before {
					t.Fatalf("%v on %d ranks sent %d bytes in messages", tr, ranks, s.carried-before)
				}
			}
			s.close()
		}
	}
}

func TestLongBlocksBetweenTwoRanksAreSentUnlessTheyCanBeMapped(t *testing.T) {
	for _, kind := range []schedule.Kind{schedule.Bcast, schedule.Allgather} {
		for _, devices := range []bool{false, true} {
			s := newSimulator(1, make([]int, 2), schedule.Cluster{Shared: true})
			tr, d := &trial{kind: kind, kernel: builtinSum(), count: 50_000}, s.addDevices(simulated.Config{Devices: 1})
			if devices {
				tr.forms = []form{onDevice, onDevice}
			}
			tr.build(rand.New(rand.NewPCG(2, 9)), 2)
			d.adopt(tr)
			tr.start(t, s.open(0, always(algorithm.Shared)))
			s.run()
			if err, kernels := tr.check(), d.Counts().Kernels+d.Counts().Copies; err != nil || (s.carried < 1000) != devices || (kernels > 0) != devices {
				t.Errorf("%v: got %v, with %d bytes sent and %d moves on the device", tr, err, s.carried, kernels)
			}
			d.close(t)
			s.close()
		}
	}
}
