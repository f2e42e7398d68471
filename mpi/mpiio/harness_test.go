package mpiio_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpiio"
)

// These helpers panic, which mpitest reports with the rank and the line.

func succeed(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	succeed(err)
	return v
}

func errorOf[T any](_ T, err error) error { return err }

func same[T any](what string, got, want T) {
	if !reflect.DeepEqual(got, want) {
		panic(fmt.Sprintf("%s: got %.300s, want %.300s", what, fmt.Sprint(got), fmt.Sprint(want)))
	}
}

func failsWith(err, cause error, words ...string) {
	if !errors.Is(err, cause) {
		panic(fmt.Sprintf("got the error %v, want %v", err, cause))
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			panic(fmt.Sprintf("the error %q lacks %q", err, word))
		}
	}
}

func tempPath(t *testing.T) string { return filepath.Join(t.TempDir(), "data.npy") }

// namesBeside returns the names in a file's folder.
func namesBeside(path string) (names []string) {
	for _, entry := range must(os.ReadDir(filepath.Dir(path))) {
		names = append(names, entry.Name())
	}
	return names
}

// blockOf returns a rank's box when the ranks form a grid.
func blockOf(c *mpi.Comm, global ...int) mpiio.Part {
	p := mpiio.Part{Global: global, Start: make([]int, len(global)), Size: make([]int, len(global))}
	grid, rank := must(mpi.Dims(c.Size(), make([]int, len(global)))), c.Rank()
	for d := range global {
		lo, hi := mpi.Block(global[d], grid[d], rank%grid[d])
		p.Start[d], p.Size[d], rank = lo, hi-lo, rank/grid[d]
	}
	return p
}

// valuesOf returns the elements of a box, given those of the array by their row-major index.
func valuesOf[T any](p mpiio.Part, value func(index int) T) []T {
	indices := []int{0}
	for d := range p.Global {
		var next []int
		for _, index := range indices {
			for i := range p.Size[d] {
				next = append(next, index*p.Global[d]+p.Start[d]+i)
			}
		}
		indices = next
	}
	values := make([]T, len(indices))
	for i, index := range indices {
		values[i] = value(index)
	}
	return values
}

func writeArray[T any](c *mpi.Comm, path string, value func(int) T, global ...int) error {
	p := blockOf(c, global...)
	return mpiio.WriteArray(c, path, p, mpi.ViewOf(valuesOf(p, value)))
}

func checkArray[T any](c *mpi.Comm, path string, value func(int) T, global ...int) {
	p := blockOf(c, global...)
	want := valuesOf(p, value)
	got := make([]T, len(want))
	succeed(mpiio.ReadArray(c, path, p, mpi.ViewOf(got)))
	same(path, got, want)
}

func number[T int8 | int16 | int32 | int64 | int | uint8 | uint16 | uint32 | uint64 | float32 | float64](i int) T {
	return T(i)
}
