package face

import (
	"cmp"

	"github.com/gompi/gompi/internal/mpi/core"
)

// group is an MPI_Group.
type group = core.Group

func (l *Library) group(h handle) (*group, error) {
	if h == mpiGroupEmpty {
		return core.NewGroup(nil), nil
	}
	if g := l.groups.get(h); g != nil {
		return g, nil
	}
	return nil, fail(mpiErrGroup, "the group is %s", describe(h))
}

// newGroup takes the results of a constructor of the core, and gives a handle.
func (l *Library) newGroup(g *group, err error) (handle, error) {
	switch {
	case err != nil:
		return mpiGroupNull, err
	case g.Size() == 0:
		return mpiGroupEmpty, nil
	}
	return l.groups.add(g), nil
}

//mpi:bind Comm_group
func (l *Library) commGroup(c *localComm) (handle, error) {
	return l.groupIn(c.session)(c.core.Group, nil)
}

//mpi:bind Comm_remote_group
func (l *Library) commRemoteGroup(c *localComm) (handle, error) {
	return l.groupIn(c.session)(c.remote())
}

//mpi:bind Group_free
func (l *Library) groupFree(h *handle) error {
	g, err := l.group(*h)
	if err != nil {
		return err
	}
	l.mu.Lock()
	delete(l.sessionOfGroup, g)
	l.mu.Unlock()
	if *h != mpiGroupEmpty {
		l.groups.remove(*h)
	}
	*h = mpiGroupNull
	return nil
}

//mpi:bind Group_size
func (l *Library) groupSize(g *group) int { return g.Size() }

//mpi:bind Group_rank
func (l *Library) groupRank(g *group) (int, error) {
	if err := l.checkRunning(); err != nil {
		return mpiUndefined, err
	}
	return g.RankOf(l.job.Info.Rank), nil
}

func comparison(c core.Comparison) int {
	return [...]int{core.Ident: mpiIdent, core.Congruent: mpiCongruent, core.Similar: mpiSimilar, core.Unequal: mpiUnequal}[c]
}

//mpi:bind Group_compare
func (l *Library) groupCompare(a, b *group) int { return comparison(a.Compare(b)) }

//mpi:bind Comm_compare
func (l *Library) commCompare(a, b *localComm) int { return comparison(a.core.Compare(b.core)) }

//mpi:bind Group_union
func (l *Library) groupUnion(a, b *group) (handle, error) {
	return l.groupIn(cmp.Or(l.sessionOf(a), l.sessionOf(b)))(a.Union(b), nil)
}

//mpi:bind Group_intersection
func (l *Library) groupIntersection(a, b *group) (handle, error) {
	return l.groupIn(l.sessionOf(a))(a.Intersection(b), nil)
}

//mpi:bind Group_difference
func (l *Library) groupDifference(a, b *group) (handle, error) {
	return l.groupIn(l.sessionOf(a))(a.Difference(b), nil)
}

func (l *Library) subgroup(include bool, g *group, ranks []int, err error) (handle, error) {
	switch {
	case err != nil:
		return mpiGroupNull, err
	case include:
		return l.groupIn(l.sessionOf(g))(g.Incl(ranks))
	}
	return l.groupIn(l.sessionOf(g))(g.Excl(ranks))
}

//mpi:bind Group_incl(true) Group_excl(false)
func (l *Library) groupOfRanks(include bool, g *group, n int, array ints) (handle, error) {
	ranks, err := array.appendTo(nil, n)
	return l.subgroup(include, g, ranks, err)
}

//mpi:bind Group_range_incl(true) Group_range_excl(false)
func (l *Library) groupOfRanges(include bool, g *group, n int, array ints) (handle, error) {
	flat, err := array.appendTo(nil, 3*n)
	if err != nil {
		return mpiGroupNull, err
	}
	ranges := make([][3]int, n)
	for i := range ranges {
		ranges[i] = [3]int(flat[3*i:])
	}
	ranks, err := g.Expand(ranges)
	return l.subgroup(include, g, ranks, err)
}

//mpi:bind Group_translate_ranks
func (l *Library) translateRanks(from *group, n int, in ints, to *group, out ints) error {
	ranks, err := in.appendTo(nil, n)
	if err == nil {
		ranks, err = from.Translate(ranks, to)
	}
	if err != nil {
		return err
	}
	return out.write(ranks, n)
}
