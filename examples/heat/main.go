// Heat lets a square plate cool, on a grid of ranks that swap their edges with
// Views. It checks the result against the exact solution, and draws it.
//
//	gompirun -np 4 ./examples/heat -n 512 -steps 1000 -o heat.png
//
// With -checkpoint FOLDER it saves the plate there as it goes, and starts from the latest that it
// finds. That works on any number of ranks, and gives the same bits.
package main

import (
	"flag"
	"fmt"
	"math"

	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpiio"
)

func main() {
	n := flag.Int("n", 256, "cells along each side")
	steps := flag.Int("steps", 500, "steps of time")
	picture := flag.String("o", "heat.png", "the picture to write")
	var saved checkpoints
	flag.StringVar(&saved.folder, "checkpoint", "", "the `folder` for checkpoints; a run resumes from the latest")
	flag.IntVar(&saved.every, "every", 100, "steps between checkpoints")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error { return heat(world, *n, *steps, *picture, &saved) })
}

const (
	diffusion = 0.2
	maxSide   = 1 << 15
)

// exact returns a cell's temperature. The plate starts as a sum of waves that
// are 0 just outside it, and each step shrinks each wave by a fixed factor.
func exact(n, steps, row, column int) (sum float64) {
	for _, wave := range []struct{ down, across, height float64 }{{1, 1, 1}, {3, 4, 0.5}, {9, 7, 0.3}} {
		a, b := wave.down*math.Pi/float64(n+1), wave.across*math.Pi/float64(n+1)
		factor := 1 + diffusion*(2*math.Cos(a)+2*math.Cos(b)-4)
		sum += wave.height * math.Pow(factor, float64(steps)) * math.Sin(a*float64(row+1)) * math.Sin(b*float64(column+1))
	}
	return sum
}

// A tile is one rank's part of the plate. In memory it has a halo, one cell wide.
type tile struct{ top, left, rows, columns int }

func tileOf(grid *mpi.Comm, rank, n int) (tile, error) {
	dims, _, err := grid.Grid()
	if err != nil {
		return tile{}, err
	}
	at, err := grid.Coords(rank)
	if err != nil {
		return tile{}, err
	}
	top, left := n*at[0]/dims[0], n*at[1]/dims[1]
	return tile{top, left, n*(at[0]+1)/dims[0] - top, n*(at[1]+1)/dims[1] - left}, nil
}

// each calls f with the index in memory of every cell, and its place on the plate.
func (t tile) each(f func(i, row, column int)) {
	for r := range t.rows {
		for c := range t.columns {
			f((r+1)*(t.columns+2)+c+1, t.top+r, t.left+c)
		}
	}
}

// box returns some rows and columns of the tile's memory.
func (t tile) box(cells []float64, row, column, rows, columns int) mpi.View[float64] {
	return mpi.Subarray(cells, []int{t.rows + 2, t.columns + 2}, []int{rows, columns}, []int{row, column})
}

// sides returns the lines that lie inset cells in from the memory's edges, in
// the order of a grid's neighbours: up, down, left, right.
func (t tile) sides(cells []float64, inset int) []mpi.View[float64] {
	return []mpi.View[float64]{
		t.box(cells, inset, 1, 1, t.columns), t.box(cells, t.rows+1-inset, 1, 1, t.columns),
		t.box(cells, 1, inset, t.rows, 1), t.box(cells, 1, t.columns+1-inset, t.rows, 1),
	}
}

// cool returns the tile's memory after the given steps.
func (t tile) cool(grid *mpi.Comm, n, steps int, saved *checkpoints) ([]float64, error) {
	var cells [2][]float64
	var edges, halos [2][]mpi.View[float64]
	width := t.columns + 2
	for i := range cells {
		cells[i] = make([]float64, (t.rows+2)*width)
		edges[i], halos[i] = t.sides(cells[i], 1), t.sides(cells[i], 0)
	}
	part := mpiio.Part{Global: []int{n, n}, Start: []int{t.top, t.left}, Size: []int{t.rows, t.columns}}
	inside := t.box(cells[0], 1, 1, t.rows, t.columns)
	t.each(func(i, row, column int) { cells[0][i] = exact(n, 0, row, column) })
	first, err := saved.restore(grid, steps, part, inside)
	if err != nil {
		return nil, err
	}
	copy(cells[1], cells[0]) // the first step may be an odd one
	for step := first; step < steps; step++ {
		if err := mpi.NeighborAlltoallw(grid, edges[step%2], halos[step%2]); err != nil {
			return nil, err
		}
		now, next := cells[step%2], cells[1-step%2]
		t.each(func(i, _, _ int) {
			next[i] = now[i] + diffusion*(now[i-width]+now[i+width]+now[i-1]+now[i+1]-4*now[i])
		})
		if saved.folder != "" && ((step+1)%saved.every == 0 || step+1 == steps) {
			if err := saved.save(grid, step+1, part, inside.Over(next)); err != nil {
				return nil, err
			}
		}
	}
	return cells[steps%2], nil
}

// assemble receives every rank's tile straight into its place on the plate.
func assemble(grid *mpi.Comm, n int) ([]float64, error) {
	plate := make([]float64, n*n)
	for rank := range grid.Size() {
		t, err := tileOf(grid, rank, n)
		if err != nil {
			return nil, err
		}
		place := mpi.Subarray(plate, []int{n, n}, []int{t.rows, t.columns}, []int{t.top, t.left})
		if _, err := mpi.RecvView(grid, place, rank, 0); err != nil {
			return nil, err
		}
	}
	return plate, nil
}

func heat(world *mpi.Comm, n, steps int, picture string, saved *checkpoints) error {
	dims, err := mpi.Dims(world.Size(), []int{0, 0})
	if err != nil {
		return err
	}
	if n < dims[0] || n > maxSide || steps < 0 || saved.every < 1 {
		return fmt.Errorf("on %d ranks, -n goes from %d to %d, -steps from 0, and -every from 1", world.Size(), dims[0], maxSide)
	}
	grid, err := world.Cart(dims, nil)
	if err != nil {
		return err
	}
	t, err := tileOf(grid, grid.Rank(), n)
	if err != nil {
		return err
	}
	cells, err := t.cool(grid, n, steps, saved)
	if err != nil {
		return err
	}
	sent := mpi.IsendView(grid, t.box(cells, 1, 1, t.rows, t.columns), 0, 0)
	if grid.Rank() == 0 {
		plate, err := assemble(grid, n)
		if err != nil {
			return err
		}
		for i, got := range plate {
			if want := exact(n, steps, i/n, i%n); !(math.Abs(got-want) < 1e-9) {
				return fmt.Errorf("cell (%d, %d) is %g, not %g", i/n, i%n, got, want)
			}
		}
		if err := draw(picture, plate, n); err != nil {
			return err
		}
		fmt.Printf("%d steps on %d x %d ranks match the exact solution; wrote %s\n", steps, dims[0], dims[1], picture)
	}
	return mpi.WaitAll(sent)
}
