package topology

import (
	"cmp"
	"slices"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/collectives/schedule"
	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/internal/mpi/object"
)

// NewGraph gives the first len(index) ranks a topology that each of them knows
// whole. The other ranks get nil.
func NewGraph(c *core.Comm, index, edges []int) (*core.Comm, error) {
	if err := c.CheckIntra(); err != nil {
		return nil, err
	}
	if err := checkGraph(c, index, edges); err != nil {
		return nil, c.SplitNone("Graph", err)
	}
	d, err := firstRanks(c, "Graph", len(index))
	if d == nil {
		return nil, err
	}
	if d.Size() != len(index) {
		return nil, errs.New(errs.Topology, "the ranks did not all give the same graph")
	}
	t := &Topology{Kind: Graph, Index: slices.Clone(index), Edges: slices.Clone(edges)}
	t.Sources = t.adjacent(d.Rank())
	t.Dests = t.Sources
	d.SetTopology(t)
	return d, nil
}

func checkGraph(c *core.Comm, index, edges []int) error {
	switch {
	case len(index) > c.Size():
		return errs.New(errs.Arg, "a graph of %d nodes needs more than the %d ranks", len(index), c.Size())
	case len(index) == 0:
		return nil
	case index[0] < 0 || !slices.IsSorted(index) || index[len(index)-1] != len(edges):
		return errs.New(errs.Arg, "the index must rise to the number of edges, %d", len(edges))
	}
	return core.CheckRanks(edges, len(index))
}

func (t *Topology) adjacent(rank int) []int {
	if rank == 0 {
		return t.Edges[:t.Index[0]]
	}
	return t.Edges[t.Index[rank-1]:t.Index[rank]]
}

// GraphNeighbors returns any rank's neighbours in a Graph. The caller must not change them.
func GraphNeighbors(c *core.Comm, rank int) ([]int, error) {
	t, err := OfKind(c, Graph)
	if err == nil {
		err = core.CheckRank(rank, c.Size())
	}
	if err != nil {
		return nil, err
	}
	return t.adjacent(rank), nil
}

func checkWeights(weights []int, edges int) error {
	if len(weights) != edges {
		return errs.New(errs.Arg, "%d weights are given for %d edges", len(weights), edges)
	}
	if edges > 0 && slices.Min(weights) < 0 {
		return errs.New(errs.Arg, "the weight %d is negative", slices.Min(weights))
	}
	return nil
}

// NewDistGraphAdjacent gives c's ranks a topology in which each names its own
// neighbours. The weights count only if weighted is set.
func NewDistGraphAdjacent(c *core.Comm, sources, sourceWeights, dests, destWeights []int, weighted bool) (*core.Comm, error) {
	if err := c.CheckIntra(); err != nil {
		return nil, err
	}
	t := &Topology{Kind: DistGraph, Sources: slices.Clone(sources), Dests: slices.Clone(dests), Weighted: weighted}
	err := cmp.Or(core.CheckRanks(sources, c.Size()), core.CheckRanks(dests, c.Size()))
	if weighted {
		t.SourceWeights, t.DestWeights = slices.Clone(sourceWeights), slices.Clone(destWeights)
		err = cmp.Or(err, checkWeights(sourceWeights, len(sources)), checkWeights(destWeights, len(dests)))
	}
	return withGraph(c, t, err)
}

// withGraph returns a copy of c with the topology. A rank with an argErr stays
// out of the split, so that the others see a smaller communicator and fail too.
func withGraph(c *core.Comm, t *Topology, argErr error) (*core.Comm, error) {
	const name = "DistGraph"
	if argErr != nil {
		return nil, c.SplitNone(name, argErr)
	}
	d, err := c.SplitAs(name, 0, 0)
	if err != nil {
		return nil, err
	}
	if d.Size() != c.Size() {
		return nil, errs.New(errs.Topology, "rank %d gave an invalid graph", c.Group.RankOf(c.Group.Difference(d.Group).World()[0]))
	}
	d.SetTopology(t)
	return d, nil
}

// Edge is an edge of a distributed graph.
type Edge struct{ Source, Dest, Weight int }

// NewDistGraph gives c's ranks the topology made of all the edges that any of them
// names. A rank's neighbours are ordered by who named them, and then as named.
func NewDistGraph(c *core.Comm, edges []Edge, weighted bool) (*core.Comm, error) {
	if err := c.CheckIntra(); err != nil {
		return nil, err
	}
	c, call := c.BeginCall("DistGraph", core.Waits)
	defer call.End()
	held, err := c.BeginCompound()
	if err != nil {
		return nil, err
	}
	defer c.EndCompound()
	c = held
	var argErr error
	// Each end of an edge gets a record: the direction, the other end, and the weight.
	const incoming, outgoing, recordInts = 0, 1, 3
	records := make([]core.Ints, c.Size())
	for _, e := range edges {
		argErr = core.CheckRanks([]int{e.Source, e.Dest}, c.Size())
		if argErr == nil && weighted {
			argErr = checkWeights([]int{e.Weight}, 1)
		}
		if argErr != nil {
			break
		}
		records[e.Source] = records[e.Source].Append(outgoing, e.Dest, e.Weight)
		records[e.Dest] = records[e.Dest].Append(incoming, e.Source, e.Weight)
	}
	mine, err := exchangeRecords(c, records)
	if err != nil {
		return nil, err
	}
	t := &Topology{Kind: DistGraph, Weighted: weighted}
	for i := 0; i < mine.Len(); i += recordInts {
		ranks, weights := &t.Sources, &t.SourceWeights
		if mine.At(i) == outgoing {
			ranks, weights = &t.Dests, &t.DestWeights
		}
		*ranks = append(*ranks, mine.At(i+1))
		if weighted {
			*weights = append(*weights, mine.At(i+2))
		}
	}
	return withGraph(c, t, argErr)
}

// exchangeRecords sends each rank its part, and returns all that was sent to this one, in order of rank.
func exchangeRecords(c *core.Comm, parts []core.Ints) (all core.Ints, err error) {
	out := make([]object.Message, len(parts))
	for i, part := range parts {
		out[i].Buffer = part.Buffer()
	}
	_, err = object.Exchange(c, "DistGraph", schedule.Alltoall, 0, out, func(size int) datatype.Buffer {
		all = make(core.Ints, size)
		return all.Buffer()
	})
	return all, err
}
