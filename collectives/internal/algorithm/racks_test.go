package algorithm_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gompi/gompi/collectives"
	"github.com/gompi/gompi/collectives/internal/algorithm"
	"github.com/gompi/gompi/internal/collectives/schedule"
)

// randomRacks puts nodes into racks of any sizes, under up to three levels, some with shorter paths.
func randomRacks(random *rand.Rand, nodes int) []string {
	racks, depth, width := make([]string, nodes), 1+random.IntN(3), 2+random.IntN(3)
	for node := range racks {
		racks[node] = fmt.Sprint(random.IntN(width))
		for level := 1; level < depth && random.IntN(8) > 0; level++ {
			racks[node] += fmt.Sprint("/", random.IntN(width))
		}
	}
	return racks
}

// runOnRacks runs a collective on nodes of one rank, and returns the most bytes that left a rack.
func runOnRacks(t *testing.T, racks []string, tr *trial) (uplink int) {
	t.Helper()
	nodes := make([]int, len(racks))
	for node := range nodes {
		nodes[node] = node
	}
	s := newSimulator(1, nodes, schedule.Cluster{Shared: true})
	defer s.close()
	s.setRacks(racks)
	tr.kernel = builtinSum()
	tr.build(rand.New(rand.NewPCG(1, 2)), len(nodes))
	tr.start(t, s.open(0, func(schedule.Shape) algorithm.Algorithm { return tr.algorithm }))
	s.run()
	if err := tr.check(); err != nil {
		t.Fatalf("racks %q: %v", racks, err)
	}
	return slices.Max(append(slices.Collect(maps.Values(s.uplink)), 0))
}

// The nodes are listed from one rack after another in turn, which is the worst order for a ring.
func TestCollectivesReduceWithinARackFirst(t *testing.T) {
	const elements = 24 * 35 * 128
	for _, shape := range []struct{ racks, nodes int }{{2, 8}, {4, 16}, {3, 15}, {2, 7}, {4, 14}} {
		racks := make([]string, shape.nodes)
		for node := range racks {
			racks[node] = fmt.Sprint("rack", node%shape.racks)
		}
		others := 1 - float64(shape.nodes/shape.racks)/float64(shape.nodes) // the blocks outside the smallest rack
		least := map[schedule.Kind]float64{
			schedule.Allreduce: 2 * float64(shape.racks-1) / float64(shape.racks), schedule.Bcast: 1, schedule.Reduce: 1,
			schedule.Allgather: others + 0.05, schedule.ReduceScatterBlock: others,
		}
		top := collectives.Topology{Ranks: shape.nodes, Nodes: shape.nodes}
		top.Racks[0].Groups = shape.racks
		for kind, least := range least {
			for a := range algorithm.Algorithm(algorithm.Algorithms) {
				if !a.Implements(kind) || a == algorithm.Shared || a == algorithm.Reducers {
					continue
				}
				tr := &trial{kind: kind, algorithm: a, root: 3, count: elements}
				if kind == schedule.Allgather || kind == schedule.ReduceScatterBlock {
					tr.count /= shape.nodes
				}
				got := float64(runOnRacks(t, racks, tr)) / (4 * elements)
				if a == algorithm.Ring && got > least*1.01 {
					t.Errorf("%+v: the ring of %v sends %.3f of the message through an uplink, and %.3f would do", shape, kind, got, least)
				}
				tuning := must(collectives.DefaultTuning().Force(a.String()))
				e := must(tuning.Choose(top, collectives.Work{Operation: collectives.Operation(kind.Family()), Bytes: 4 * elements}))
				if predicted := float64(e.Uplink) / (4 * elements); got > predicted*1.15 {
					t.Errorf("%+v: %v by %v sends %.3f of the message through an uplink, but the model says %.3f", shape, kind, a, got, predicted)
				}
			}
		}
	}
}

func TestLongRingsNest(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, nodes := range []int{33, 64, 101, 1100} {
		for _, racks := range [][]string{make([]string, nodes), randomRacks(random, nodes)} {
			runOnRacks(t, racks, &trial{kind: schedule.Allreduce, algorithm: algorithm.Ring, count: 3000})
			if nodes < 1000 {
				runOnRacks(t, racks, &trial{kind: schedule.Allgatherv, algorithm: algorithm.Ring, count: 5})
				runOnRacks(t, racks, &trial{kind: schedule.ReduceScatter, algorithm: algorithm.Ring, count: 5})
			}
		}
	}
}

// One full rack among many of a single node would give each of those a message for every node of it.
func TestRingsOnlyFollowTheOrderOfVeryUnevenRacks(t *testing.T) {
	racks := make([]string, 50)
	for node := range 24 {
		racks[2*node] = fmt.Sprint(node)
	}
	layout := schedule.NewLayout(len(racks), func(rank int) int { return rank }).InRacks(func(rank int) string { return racks[rank] })
	if cells := layout.NestedRings().Cells; cells != len(racks) {
		t.Errorf("%d nodes have %d cells", len(racks), cells)
	}
	if got, want := runOnRacks(t, racks, &trial{kind: schedule.Allreduce, algorithm: algorithm.Ring, count: 5000}), 6*4*5000; got > want {
		t.Errorf("%d bytes left a rack, want at most %d", got, want)
	}
}
