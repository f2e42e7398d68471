package bench

import (
	"fmt"
	"slices"

	"github.com/gompi/gompi/cmd/gompi/internal/result"
	"github.com/gompi/gompi/cmd/gompi/internal/workload"
	"github.com/gompi/gompi/mpi"
)

// part is one level of a hybrid job: the ranks of its fullest node, or the first rank of each node.
type part struct {
	// runner is nil on the other ranks.
	runner *workload.Runner
	// first is the lowest of its ranks.
	first, ranks int
}

func (b *bench) openParts() (err error) {
	nodes, rank := b.runner.Nodes, b.world.Rank()
	ranks := make([]int, b.runner.Topology.Nodes)
	for _, node := range nodes {
		ranks[node]++
	}
	most := slices.Max(ranks)
	if b.noParts || len(ranks) == 1 || most == 1 {
		return nil
	}
	fullest := slices.Index(ranks, most)
	b.intra, b.inter = &part{first: slices.Index(nodes, fullest), ranks: most}, &part{ranks: len(ranks)}
	if b.intra.runner, err = b.runner.Part(nodes[rank] == fullest); err != nil {
		return err
	}
	b.inter.runner, err = b.runner.Part(slices.Index(nodes, nodes[rank]) == rank)
	return err
}

func (p *part) close() error {
	if p == nil || p.runner == nil {
		return nil
	}
	return p.runner.Close()
}

func (b *bench) addParts(r *result.Row, t test) (err error) {
	if b.intra == nil || t.whole {
		return nil
	}
	if r.Intra, err = b.timePart(b.intra, t, r); err != nil {
		return fmt.Errorf("within a node: %w", err)
	}
	if r.Inter, err = b.timePart(b.inter, t, r); err != nil {
		return fmt.Errorf("between nodes: %w", err)
	}
	return nil
}

// timePart repeats a row's test on a part while the other ranks wait, and adds its wrong elements to the row.
func (b *bench) timePart(p *part, t test, whole *result.Row) (*result.Part, error) {
	row := new(result.Row)
	if p.runner != nil {
		o := *b.options
		o.peer = 0
		c, err := t.make(p.runner, &o, whole.Bytes)
		if err != nil {
			return nil, err
		}
		if row, err = o.timeCase(p.runner, c); err != nil {
			return nil, err
		}
		if err := c.Close(); err != nil {
			return nil, err
		}
	}
	row, err := mpi.BcastValue(b.world, row, p.first)
	if err != nil {
		return nil, err
	}
	whole.Wrong += row.Wrong
	return (*result.Part)(&row.Timing), nil
}
