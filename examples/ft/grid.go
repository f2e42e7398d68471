package main

// A grid is the shape of the problem and this rank's place in it.
//
// Every rank takes the same share of an axis, rounded up, so that Alltoall
// works for any number of ranks. What lies past the end of the axis is padding:
// it travels, but nothing computes on it.
type grid struct{ nx, ny, nz, rank, ranks int }

// A matrix is a 2-D cut through the grid, as rows along x.
type matrix [][]complex128

// A slab is a rank's part of the grid.
type slab struct {
	data   []complex128 // one block for each rank, indexed [z][y][x] within the block
	slices []matrix     // views of data
	first  int          // the coordinate of slices[0] on the divided axis
}

func (g grid) share(n int) int { return (n + g.ranks - 1) / g.ranks }

// planes divides the grid along z. Each slice has a row for every y.
func (g grid) planes() slab {
	ys, zs := g.share(g.ny), g.share(g.nz)
	return g.slab(g.nz, g.ny, func(z, y int) int { return (y/ys*zs+z)*ys + y%ys })
}

// sheets divides the grid along y. Each slice has a row for every z.
func (g grid) sheets() slab {
	ys := g.share(g.ny)
	return g.slab(g.ny, g.nz, func(y, z int) int { return z*ys + y })
}

// slab allocates this rank's share of an axis of the given length. place says
// which row of the data is a given row of a given local slice.
func (g grid) slab(length, rows int, place func(slice, row int) int) slab {
	s := slab{
		data:  make([]complex128, g.ranks*g.share(g.nz)*g.share(g.ny)*g.nx),
		first: g.rank * g.share(length),
	}
	for slice := range min(g.share(length), length-s.first) {
		m := make(matrix, rows)
		for row := range m {
			m[row] = s.data[place(slice, row)*g.nx:][:g.nx]
		}
		s.slices = append(s.slices, m)
	}
	return s
}
