package algorithm_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gompi/gompi/collectives/internal/algorithm"
	"github.com/gompi/gompi/internal/base/locality"
	"github.com/gompi/gompi/internal/collectives/schedule"
)

// placement puts ranks on nodes: all on one, in blocks, round-robin or anyhow.
func placement(random *rand.Rand, ranks int) []int {
	nodes, style, count := make([]int, ranks), random.IntN(5), 1+random.IntN(ranks)
	for rank := range nodes {
		nodes[rank] = [...]int{0, rank * count / ranks, rank % count, random.IntN(count), random.IntN(count)}[style]
	}
	if style == 4 {
		slices.Sort(nodes)
	}
	return nodes
}

func (tr *trial) shape() *schedule.Shape {
	ordered := tr.kind.Reduces() && !tr.kernel.Commutes
	return &schedule.Shape{Kind: tr.kind, Unit: tr.kernel.Size, Ordered: ordered, Custom: ordered}
}

// randomTrial draws a collective, and any algorithm that can run it.
func randomTrial(random *rand.Rand, c *schedule.Cluster, mostBytes int) *trial {
	tr := &trial{kernel: builtinSum(), root: random.IntN(c.Ranks), inPlace: random.IntN(3) == 0}
	if random.IntN(3) == 0 {
		tr.kernel = matrixProduct()
	}
	for {
		tr.kind = schedule.Kind(random.IntN(int(schedule.Script)))
		tr.algorithm = algorithm.Algorithm(random.IntN(algorithm.Algorithms))
		if tr.algorithm.WhyUnusable(tr.shape(), c) == "" {
			break
		}
	}
	if tr.kind >= schedule.Gather && tr.kind <= schedule.ReduceScatter {
		mostBytes /= c.Ranks
	}
	tr.count = [...]int{random.IntN(3), random.IntN(40), random.IntN(mostBytes/tr.kernel.Size + 1)}[min(random.IntN(4), 2)]
	return tr
}

// Several collectives are queued at once, so that ranks drift as far apart as
// the schedules let them.
func TestEveryAlgorithmAgainstSerialReference(t *testing.T) {
	type pair struct {
		kind      schedule.Kind
		algorithm algorithm.Algorithm
	}
	covered, mapped := make(map[pair]bool), 0
	rounds := 600
	if testing.Short() {
		rounds = 120
	}
	for seed := range uint64(rounds) {
		random := rand.New(rand.NewPCG(seed, 1))
		ranks, mostBytes := 1+random.IntN(19), 6000
		c := schedule.Cluster{Shared: random.IntN(4) > 0, Links: 1 + random.IntN(3), Reducers: random.IntN(4), ChunkLimit: 64 << random.IntN(8)}
		if seed%6 == 0 {
			ranks, mostBytes, c.ChunkLimit = 2+random.IntN(6), 400<<10, random.IntN(3)*40<<10
		}
		s := newSimulator(seed, placement(random, ranks), c)
		if seed%7 < 4 {
			s.setRacks(randomRacks(random, ranks))
		}
		if s.cluster.Nodes > 1 && seed%5 == 0 {
			s.sharingFailed = map[int]bool{s.nodes[0]: true}
		}
		for rank := range ranks {
			s.places = append(s.places, locality.Locality{NUMA: uint32(rank) % uint32(1+seed%3), Cache: uint32(rank) % uint32(1+seed%7)})
		}
		forms := make([]form, ranks)
		var d *devices
		if style := random.IntN(4); style > 1 {
			config := randomDevices(random)
			if random.IntN(5) == 0 {
				config.NoMaps = []int{0}
			}
			d = s.addDevices(config)
			for rank := range forms {
				forms[rank] = max(form(random.IntN(4)), form(style-2)*onDevice)
			}
		}
		var trials []*trial
		algorithms := make(map[schedule.Kind]algorithm.Algorithm)
		queues := s.open(0, func(s schedule.Shape) algorithm.Algorithm { return algorithms[s.Kind] })
		for len(trials) < 8 {
			tr := randomTrial(random, &s.cluster, mostBytes)
			if a, taken := algorithms[tr.kind]; taken && a != tr.algorithm || s.sharingFailed != nil && tr.algorithm == algorithm.Aggregated {
				continue
			}
			algorithms[tr.kind], tr.forms, covered[pair{tr.kind, tr.algorithm}] = tr.algorithm, forms, true
			tr.build(random, ranks)
			if d != nil {
				d.adopt(tr)
			}
			tr.start(t, queues)
			trials = append(trials, tr)
		}
		s.run()
		for _, tr := range trials {
			if err := tr.check(); err != nil {
				t.Fatalf("seed %d, nodes %v, racks %q, %+v: %v", seed, s.nodes, s.racks, s.cluster, err)
			}
		}
		if d != nil {
			mapped += d.Counts().Kernels
			d.close(t)
		}
		s.close()
	}
	for kind := range schedule.Script {
		for a := range algorithm.Algorithm(algorithm.Algorithms) {
			if a.Implements(kind) && !covered[pair{kind, a}] && !testing.Short() {
				t.Errorf("%v by %v was never drawn", kind, a)
			}
		}
	}
	if mapped == 0 {
		t.Error("no call was mapped")
	}
}
