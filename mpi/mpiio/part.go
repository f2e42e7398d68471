package mpiio

import (
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/internal/mpi/file"
	"github.com/gompi/gompi/mpi/internal/npy"
)

// Part is one rank's box of a row-major global array. A box may be empty.
//
// Global is the array's shape, Start the box's first element and Size its shape, with an entry for each
// dimension. An empty box has a 0 in Size, or neither Start nor Size. An empty Global is a scalar, and a rank
// has that one element if its View is not empty.
type Part struct{ Global, Start, Size []int }

// count returns the number of elements in the box, or what is wrong with p.
func (p Part) count() (int, error) {
	if _, err := npy.Bytes(1, p.Global); err != nil {
		return 0, errs.New(errs.Dims, "%w", err)
	}
	if len(p.Global) > 0 && len(p.Start) == 0 && len(p.Size) == 0 {
		return 0, nil
	}
	if len(p.Start) != len(p.Global) || len(p.Size) != len(p.Global) {
		return 0, errs.New(errs.Dims, "%v does not have the %d dimensions of the shape %v", p.box(), len(p.Global), p.Global)
	}
	for d, n := range p.Global {
		if p.Size[d] < 0 || p.Start[d] < 0 || p.Start[d] > n-p.Size[d] && !slices.Contains(p.Size, 0) {
			return 0, errs.New(errs.Dims, "%v lies outside an array of the shape %v", p.box(), p.Global)
		}
	}
	return product(p.Size), nil
}

func product(lengths []int) int {
	n := 1
	for _, length := range lengths {
		n *= length
	}
	return n
}

func (p Part) box() string { return fmt.Sprintf("the box of size %v at %v", p.Size, p.Start) }

// withInner returns p with further dimensions, all of which the box has.
func (p Part) withInner(inner []int) Part {
	return Part{slices.Concat(p.Global, inner), slices.Concat(p.Start, make([]int, len(inner))), slices.Concat(p.Size, inner)}
}

// transposed returns p with its dimensions in the opposite order.
func (p Part) transposed() Part {
	p = p.withInner(nil)
	slices.Reverse(p.Global)
	slices.Reverse(p.Start)
	slices.Reverse(p.Size)
	return p
}

// overlap returns the first element that two boxes share, which are not empty.
func (p Part) overlap(q Part) (first []int, found bool) {
	for d := range p.Global {
		if p.Start[d] >= q.Start[d]+q.Size[d] || q.Start[d] >= p.Start[d]+p.Size[d] {
			return nil, false
		}
	}
	for d := range p.Global {
		first = append(first, max(p.Start[d], q.Start[d]))
	}
	return first, true
}

// checkSame is collective. It returns an error on a rank whose array is not that of rank 0.
func checkSame(g *file.Group, call string, global []int, element string) error {
	hash := fnv.New64a()
	hash.Write([]byte(element))
	mine := core.Ints(nil).Append(int(hash.Sum64())).Append(global...)
	wire, err := g.FromRoot(call, func() ([]byte, error) { return mine, nil })
	switch first := core.Ints(wire); {
	case err != nil:
		return err
	case first.At(0) != mine.At(0):
		return errs.New(errs.Type, "the element type %s is not that of rank 0", element)
	case !slices.Equal(first.From(1), global):
		return errs.New(errs.Dims, "the global shape is %v, but %v on rank 0", global, first.From(1))
	}
	return nil
}

// checkTiling is collective. It returns an error on at least one rank unless each element is in exactly one box.
// Each rank compares only its own box with the others. If none overlap, their sizes show whether there is a hole.
func checkTiling(g *file.Group, call string, p Part, count int) error {
	dims, c := len(p.Global), g.Comm()
	mine := core.Ints(nil).Append(count)
	if count == 0 {
		mine = append(mine, core.MakeInts(2*dims)...)
	} else {
		mine = mine.Append(p.Start...).Append(p.Size...)
	}
	all, err := c.Allgather(call, mine)
	if err != nil {
		return err
	}
	covered := 0
	for rank := range c.Size() {
		theirs := core.Ints(all[rank*len(mine):][:len(mine)]).From(0)
		covered += theirs[0]
		if rank == c.Rank() || count == 0 || theirs[0] == 0 || err != nil {
			continue
		}
		q := Part{p.Global, theirs[1 : 1+dims], theirs[1+dims:]}
		if first, found := p.overlap(q); found {
			err = errs.New(errs.Dims, "the boxes of ranks %d and %d overlap: %v and %v share the element %v", c.Rank(), rank, p.box(), q.box(), first)
		}
	}
	if err := g.Agree(call, err); err != nil {
		return err
	}
	if total := product(p.Global); covered != total {
		return errs.New(errs.Dims, "the boxes leave holes: they cover %d of the %d elements of an array of the shape %v", covered, total, p.Global)
	}
	return nil
}
