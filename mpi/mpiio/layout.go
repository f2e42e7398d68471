package mpiio

import (
	"slices"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/mpi/file"
)

// Layout selects elements of a file, in rising order, for [File.SetView]. It is MPI's filetype: a
// pattern that repeats with a period. The zero Layout selects every element.
type Layout struct {
	build func(element *datatype.Type) (*datatype.Type, error)
}

// Strided selects the first blockLen of every stride elements.
func Strided(blockLen, stride int) Layout { return Indexed([]int{blockLen}, []int{0}, stride) }

// Indexed selects the blocks of lens[i] elements that start at displs[i], in every period elements.
// With nil lens, each block is one element.
func Indexed(lens, displs []int, period int) Layout {
	lens, displs = slices.Clone(lens), slices.Clone(displs)
	if lens == nil {
		lens = slices.Repeat([]int{1}, len(displs))
	}
	return Layout{func(element *datatype.Type) (*datatype.Type, error) {
		blocks, err := datatype.Indexed(lens, displs, element)
		if err != nil {
			return nil, err
		}
		whole, err := datatype.Contiguous(period, element)
		if err != nil {
			return nil, err
		}
		if blocks.TrueExtent() > whole.Size() {
			return nil, errs.New(errs.Arg, "the blocks span %d elements, and the period is %d", blocks.TrueExtent()/element.Size(), period)
		}
		return datatype.Resized(blocks, 0, whole.Size())
	}}
}

// Box selects a box of a row-major array. Its period is the whole array.
func Box(p Part) Layout {
	p = Part{slices.Clone(p.Global), slices.Clone(p.Start), slices.Clone(p.Size)}
	return Layout{func(element *datatype.Type) (*datatype.Type, error) {
		switch count, err := p.count(); {
		case err != nil:
			return nil, err
		case count == 0:
			return datatype.Contiguous(0, element)
		case len(p.Global) == 0:
			return element, nil
		}
		return datatype.Subarray(p.Global, p.Size, p.Start, datatype.RowMajor, element)
	}}
}

func (l Layout) view(disp, elementSize int) (file.View, error) {
	v := file.ElementView(disp, elementSize)
	if l.build == nil {
		return v, nil
	}
	var err error
	if v.Filetype, err = l.build(v.Etype); err != nil {
		return v, errs.New(errs.Arg, "the Layout cannot be made: %w", err)
	}
	return v, nil
}
