package face

import (
	"slices"

	"github.com/gompi/gompi/internal/base/datatype"
)

// contentsOf records a constructor's arguments. Its large-count form reports them all as counts.
func contentsOf(combiner int, big large, integers, addresses []int, types ...*dtype) contents {
	if big {
		return contents{combiner: combiner, counts: slices.Concat(integers, addresses), types: types}
	}
	return contents{combiner: combiner, ints: integers, addresses: addresses, types: types}
}

//mpi:bind Type_contiguous
func (l *Library) typeContiguous(big large, count int, old *dtype) (handle, error) {
	layout, err := datatype.Contiguous(count, old.layout)
	return l.registerType(layout, err, contentsOf(mpiCombinerContiguous, big, []int{count}, nil, old))
}

//mpi:bind Type_vector
func (l *Library) typeVector(big large, count, length, stride int, old *dtype) (handle, error) {
	layout, err := datatype.Vector(count, length, stride, old.layout)
	return l.registerType(layout, err, contentsOf(mpiCombinerVector, big, []int{count, length, stride}, nil, old))
}

//mpi:bind Type_create_hvector Type_hvector
func (l *Library) typeHVector(big large, count, length, stride int, old *dtype) (handle, error) {
	layout, err := datatype.HVector(count, length, stride, old.layout)
	return l.registerType(layout, err, contentsOf(mpiCombinerHvector, big, []int{count, length}, []int{stride}, old))
}

//mpi:bind Type_indexed(mpiCombinerIndexed) Type_create_hindexed(mpiCombinerHindexed) Type_hindexed(mpiCombinerHindexed)
func (l *Library) typeIndexed(combiner int, big large, count int, lengths, displacements ints, old *dtype) (handle, error) {
	a, err := readAll(count, lengths, displacements)
	if err != nil {
		return 0, err
	}
	integers := append([]int{count}, a[0]...)
	if combiner == mpiCombinerIndexed {
		layout, err := datatype.Indexed(a[0], a[1], old.layout)
		return l.registerType(layout, err, contentsOf(combiner, big, append(integers, a[1]...), nil, old))
	}
	layout, err := datatype.HIndexed(a[0], a[1], old.layout)
	return l.registerType(layout, err, contentsOf(combiner, big, integers, a[1], old))
}

//mpi:bind Type_create_indexed_block(mpiCombinerIndexedBlock) Type_create_hindexed_block(mpiCombinerHindexedBlock)
func (l *Library) typeIndexedBlock(combiner int, big large, count, length int, displacements ints, old *dtype) (handle, error) {
	displs, err := displacements.appendTo(nil, count)
	if err != nil {
		return 0, err
	}
	integers := []int{count, length}
	if combiner == mpiCombinerIndexedBlock {
		layout, err := datatype.IndexedBlock(length, displs, old.layout)
		return l.registerType(layout, err, contentsOf(combiner, big, append(integers, displs...), nil, old))
	}
	layout, err := datatype.HIndexedBlock(length, displs, old.layout)
	return l.registerType(layout, err, contentsOf(combiner, big, integers, displs, old))
}

//mpi:bind Type_create_struct Type_struct
func (l *Library) typeStruct(big large, count int, lengths, displacements ints, types handles) (handle, error) {
	a, err := readAll(count, lengths, displacements)
	if err != nil {
		return 0, err
	}
	list, err := types.slice(count)
	if err != nil {
		return 0, err
	}
	parts, layouts := make([]*dtype, count), make([]*datatype.Type, count)
	for i, h := range list {
		if parts[i], err = l.dtype(h); err != nil {
			return 0, err
		}
		layouts[i] = parts[i].layout
	}
	layout, err := datatype.Struct(a[0], a[1], layouts)
	return l.registerType(layout, err, contentsOf(mpiCombinerStruct, big, append([]int{count}, a[0]...), a[1], parts...))
}

//mpi:bind Type_create_resized
func (l *Library) typeResized(big large, old *dtype, lb, extent int) (handle, error) {
	layout, err := datatype.Resized(old.layout, lb, extent)
	return l.registerType(layout, err, contentsOf(mpiCombinerResized, big, nil, []int{lb, extent}, old))
}

func orderOf(order int) (datatype.Order, error) {
	switch order {
	case mpiOrderC:
		return datatype.RowMajor, nil
	case mpiOrderFortran:
		return datatype.ColumnMajor, nil
	}
	return 0, fail(mpiErrArg, "the order is %d, not MPI_ORDER_C or MPI_ORDER_FORTRAN", order)
}

//mpi:bind Type_create_subarray
func (l *Library) typeSubarray(big large, dims int, sizes, subsizes, starts ints, order int, old *dtype) (handle, error) {
	a, err := readAll(dims, sizes, subsizes, starts)
	if err != nil {
		return 0, err
	}
	major, err := orderOf(order)
	if err != nil {
		return 0, err
	}
	made := contents{combiner: mpiCombinerSubarray, ints: []int{dims, order}, counts: slices.Concat(a...), types: []*dtype{old}}
	if !big {
		made.ints, made.counts = slices.Insert(made.ints, 1, made.counts...), nil
	}
	layout, err := datatype.Subarray(a[0], a[1], a[2], major, old.layout)
	return l.registerType(layout, err, made)
}

//mpi:bind Type_create_darray
func (l *Library) typeDarray(big large, size, rank, dims int, sizes, distributions, blocks, grid ints, order int, old *dtype) (handle, error) {
	a, err := readAll(dims, sizes, distributions, blocks, grid)
	if err != nil {
		return 0, err
	}
	made := contents{combiner: mpiCombinerDarray, counts: a[0], types: []*dtype{old}}
	made.ints = slices.Concat([]int{size, rank, dims}, a[1], a[2], a[3], []int{order})
	if !big {
		made.ints, made.counts = slices.Insert(made.ints, 3, made.counts...), nil
	}
	layout, err := darrayOf(size, rank, a, order, old.layout)
	return l.registerType(layout, err, made)
}

// The standard ABI cannot ask for blocks of 19 elements, since that is its MPI_DISTRIBUTE_DFLT_DARG.
// MPICH's can, and its translation exchanges 19 with its own value of that constant, which is this.
const blockOfDfltDarg = -49767

// darrayOf takes the sizes, distributions, block lengths and grid in a. It changes them.
func darrayOf(size, rank int, a [][]int, order int, old *datatype.Type) (*datatype.Type, error) {
	major, err := orderOf(order)
	if err != nil {
		return nil, err
	}
	how := make([]datatype.Distribution, len(a[0]))
	for d := range how {
		switch a[1][d] {
		case mpiDistributeNone:
			how[d] = datatype.Undistributed
		case mpiDistributeBlock:
			how[d] = datatype.Block
		case mpiDistributeCyclic:
			how[d] = datatype.Cyclic
		default:
			return nil, fail(mpiErrArg, "dimension %d has the unknown distribution %d", d, a[1][d])
		}
		switch a[2][d] {
		case mpiDistributeDfltDarg:
			a[2][d] = datatype.DefaultBlock
		case blockOfDfltDarg:
			a[2][d] = mpiDistributeDfltDarg
		}
	}
	return datatype.Darray(size, rank, a[0], how, a[2], a[3], major, old)
}

// construct repeats the call that c records, with other types in place of c.types. There is at least one.
func (c *contents) construct(types []*datatype.Type) (*datatype.Type, error) {
	v, old := slices.Concat(c.ints, c.addresses, c.counts), types[0]
	// arrays returns so many arrays of one length, from the start of values.
	arrays := func(values []int, count, length int) (list [][]int) {
		for i := range count {
			list = append(list, values[i*length:][:length])
		}
		return list
	}
	switch c.combiner {
	case mpiCombinerContiguous:
		return datatype.Contiguous(v[0], old)
	case mpiCombinerVector:
		return datatype.Vector(v[0], v[1], v[2], old)
	case mpiCombinerHvector:
		return datatype.HVector(v[0], v[1], v[2], old)
	case mpiCombinerIndexed:
		return datatype.Indexed(v[1:][:v[0]], v[1+v[0]:], old)
	case mpiCombinerHindexed:
		return datatype.HIndexed(v[1:][:v[0]], v[1+v[0]:], old)
	case mpiCombinerIndexedBlock:
		return datatype.IndexedBlock(v[1], v[2:], old)
	case mpiCombinerHindexedBlock:
		return datatype.HIndexedBlock(v[1], v[2:], old)
	case mpiCombinerStruct:
		return datatype.Struct(v[1:][:v[0]], v[1+v[0]:], types)
	case mpiCombinerResized:
		return datatype.Resized(old, v[0], v[1])
	case mpiCombinerSubarray:
		v = slices.Concat(c.ints[:1], c.counts, c.ints[1:])
		a := arrays(v[1:], 3, v[0])
		major, _ := orderOf(v[len(v)-1]) // the first call has checked it
		return datatype.Subarray(a[0], a[1], a[2], major, old)
	case mpiCombinerDarray:
		v = slices.Concat(c.ints[:3], c.counts, c.ints[3:])
		return darrayOf(v[0], v[1], arrays(v[3:], 4, v[2]), v[len(v)-1], old)
	}
	return old, nil // a duplicate
}
