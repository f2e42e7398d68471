package collectives

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gompi/gompi/collectives/internal/algorithm"
	"github.com/gompi/gompi/internal/collectives/schedule"
)

// Work describes one call of a collective.
type Work struct {
	Operation Operation
	// Bytes is the size of a rank's larger buffer: of all the blocks in an
	// Allgather, Alltoall, Gather, Scatter or ReduceScatter.
	Bytes int
	// ElementSize is the size of an element of a reduction. Zero means 1.
	ElementSize int
	// Custom is set for a reduction by a user's function, and Ordered if that
	// does not commute.
	Custom, Ordered bool
}

// Estimate is what the cost model expects of one algorithm.
type Estimate struct {
	Algorithm Algorithm
	// Latency is the part of the time that goes to rounds of messages, and
	// Transfer the part that goes to moving bytes.
	Latency, Transfer time.Duration
	// Rounds is the number of messages on the longest path between nodes, or
	// between ranks where the algorithm treats each as a node.
	Rounds int
	// Egress is the most bytes that leave one node.
	Egress int
	// Uplink is the most bytes that leave one rack, or 0 if there are no racks.
	Uplink int
	// Ruled is set if a rule, and not the model, puts the algorithm first.
	Ruled bool
	// Obstacle says why the algorithm cannot be used. The figures are then zero.
	Obstacle string
}

// Time returns the predicted time.
func (e Estimate) Time() time.Duration { return e.Latency + e.Transfer }

// Choose returns the algorithm for a call on a topology. It is the first of
// these that can be used:
//
//   - that of a rule that applies, in the order of the rules;
//   - Reducers, for a large reduction;
//   - Linear or Pairwise, for long blocks;
//   - Shared, on one node, but for a large Alltoall;
//   - the fastest in the model.
func (t *Tuning) Choose(top Topology, w Work) (Estimate, error) {
	m, err := t.model(top, w)
	if err != nil {
		return Estimate{}, err
	}
	return t.choose(&m, w.Operation), nil
}

// Explain returns an estimate for each algorithm of w's operation: first the
// chosen one, then the others by their time, then those that cannot be used.
func (t *Tuning) Explain(top Topology, w Work) ([]Estimate, error) {
	m, err := t.model(top, w)
	if err != nil {
		return nil, err
	}
	list := []Estimate{t.choose(&m, w.Operation)}
	for a := range algorithm.Algorithm(algorithm.Algorithms) {
		if a.Implements(m.Kind) && Algorithm(a.String()) != list[0].Algorithm {
			list = append(list, m.estimate(a))
		}
	}
	slices.SortStableFunc(list[1:], func(a, b Estimate) int {
		return cmp.Or(cmp.Compare(a.Obstacle, b.Obstacle), cmp.Compare(a.Time(), b.Time()))
	})
	return list, nil
}

func (t *Tuning) model(top Topology, w Work) (model, error) {
	kind, known := schedule.KindNamed(string(w.Operation))
	if !known {
		return model{}, w.Operation.check()
	}
	if w.Bytes < 0 || w.ElementSize < 0 {
		return model{}, fmt.Errorf("%d bytes in elements of %d is not a size", w.Bytes, w.ElementSize)
	}
	if err := t.checkLevels(); err != nil {
		return model{}, err
	}
	m := model{node: t.Node, network: t.Network}
	m.Shape = schedule.Shape{Kind: kind, Bytes: w.Bytes, Unit: 1}
	if kind == schedule.Barrier {
		m.Bytes = 0
	} else if kind.Reduces() {
		m.Unit, m.Ordered, m.Custom = max(w.ElementSize, 1), w.Ordered, w.Custom || w.Ordered
	}
	return m, m.describe(t, &top)
}

// minReducerBytes is the size from which reducers are used wherever they can be.
const minReducerBytes = 256 << 10

// largeAlltoall reports whether messages may beat shared memory: a message copies a
// long block only once, and a large total needs many chunks.
func (m *model) largeAlltoall() bool {
	return m.Kind == schedule.Alltoall && m.Ranks > 1 && (m.Bytes/m.Ranks > 64<<10 || m.Bytes > 8<<20/m.Ranks)
}

// largeBlocks reports whether the call is a Gather, Scatter or Alltoall whose blocks are long
// enough to go straight to their ranks. Collecting them would only add copies.
func (m *model) largeBlocks() bool {
	return (m.Kind == schedule.Gather || m.Kind == schedule.Scatter || m.Kind == schedule.Alltoall) && m.Ranks > 1 && m.Bytes/m.Ranks > 64<<10
}

func (t *Tuning) choose(m *model, op Operation) Estimate {
	for i := range t.Rules {
		r := &t.Rules[i]
		if a, known := algorithm.Named(string(r.Algorithm)); known && r.applies(op, m) {
			if e := m.estimate(a); e.Obstacle == "" {
				e.Ruled = true
				return e
			}
		}
	}
	var best Estimate
	for a := range algorithm.Algorithm(algorithm.Algorithms) {
		if a.WhyUnusable(&m.Shape, &m.Cluster) != "" {
			continue
		}
		e := m.estimate(a)
		if a == algorithm.Reducers && m.Nodes > 1 && m.Bytes >= minReducerBytes {
			return e
		}
		direct := a == algorithm.Linear || a == algorithm.Pairwise
		if a == algorithm.Shared && !m.largeAlltoall() && !m.largeBlocks() || direct && m.largeBlocks() {
			return e
		}
		// The model leaves out copies, so a tie goes to the algorithm that makes none.
		if a != algorithm.Reducers && (best.Algorithm == "" || e.Time() < best.Time() || direct && e.Time() == best.Time()) {
			best = e
		}
	}
	return best
}
