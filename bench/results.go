package main

import "slices"

// A cell is one library's place in one row, by their names.
type cell struct{ row, library string }

type series struct {
	samples   []float64
	distances []distance // one for each sample
	dropped   string     // why the cell gets no more rounds
}

type results map[cell]series

func (r results) add(at cell, value float64, d distance) {
	r[at] = series{append(r[at].samples, value), append(r[at].distances, d), r[at].dropped}
}

func (r results) drop(at cell, why string) { r[at] = series{r[at].samples, r[at].distances, why} }

func (r results) median(at cell) (float64, bool) {
	sorted := slices.Sorted(slices.Values(r[at].samples))
	n := len(sorted)
	if n == 0 {
		return 0, false
	}
	return (sorted[(n-1)/2] + sorted[n/2]) / 2, true
}

// best gives the lowest median that any of the libraries has on a row.
func (r results) best(row string, libs []library) (lowest float64, found bool) {
	for _, l := range libs {
		if value, ok := r.median(cell{row, l.name}); ok && (!found || value < lowest) {
			lowest, found = value, true
		}
	}
	return lowest, found
}
