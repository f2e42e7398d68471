// Ft is the FT kernel of the NAS Parallel Benchmarks. It solves a diffusion
// equation with 3-D Fourier transforms, and compares a checksum of each time
// step with the one that NASA published.
//
//	gompirun -np 16 ./examples/ft -class A
//
// The transforms are local. Between them, one Alltoall turns the grid so that
// each rank holds whole lines along the next axis.
package main

import (
	"errors"
	"flag"
	"fmt"
	"math/cmplx"
	"strings"

	"github.com/gompi/gompi/mpi"
)

const tolerance = 1e-12

func main() {
	name := flag.String("class", "S", "problem size: S, W or A")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error {
		if flag.NArg() > 0 {
			return fmt.Errorf("unexpected %q: name the class with -class", flag.Arg(0))
		}
		c, ok := classes()[strings.ToUpper(*name)]
		if !ok {
			return fmt.Errorf("unknown class %q: choose S, W or A", *name)
		}
		return run(world, c)
	})
}

func run(world *mpi.Comm, c class) error {
	start := mpi.Wtime()
	sums, err := solve(world, c)
	if err != nil || world.Rank() != 0 {
		return err
	}

	fmt.Printf("NAS FT: %d x %d x %d on %d ranks\n", c.nx, c.ny, c.nz, world.Size())
	verified := true
	for i, sum := range sums {
		fmt.Printf("T = %d  checksum = %.12e %.12e\n", i+1, real(sum), imag(sum))
		want := c.checksums[i]
		if near := cmplx.Abs(sum-want) <= tolerance*cmplx.Abs(want); !near {
			fmt.Printf("      published = %.12e %.12e\n", real(want), imag(want))
			verified = false
		}
	}
	if !verified {
		return errors.New("verification failed")
	}
	fmt.Printf("Verification successful in %.3f s\n", mpi.Wtime()-start)
	return nil
}

// solve returns the checksum of each time step.
func solve(world *mpi.Comm, c class) ([]complex128, error) {
	g := grid{nx: c.nx, ny: c.ny, nz: c.nz, rank: world.Rank(), ranks: world.Size()}
	field, spectrum, evolved := g.planes(), g.sheets(), g.sheets()
	alongX, alongY, alongZ := newFFT(c.nx), newFFT(c.ny), newFFT(c.nz)

	for i, plane := range field.slices {
		randomize(plane, field.first+i)
		alongX.rows(plane, forward)
		alongY.columns(plane, forward)
	}
	if err := mpi.Alltoall(world, field.data, spectrum.data); err != nil {
		return nil, err
	}
	for _, sheet := range spectrum.slices {
		alongZ.columns(sheet, forward)
	}

	sums := make([]complex128, len(c.checksums))
	for step := range sums {
		d := g.decay(step + 1)
		for i, sheet := range evolved.slices {
			d.apply(sheet, spectrum.slices[i], evolved.first+i)
			alongZ.columns(sheet, backward)
		}
		if err := mpi.Alltoall(world, evolved.data, field.data); err != nil {
			return nil, err
		}
		for i, plane := range field.slices {
			alongY.columns(plane, backward)
			alongX.rows(plane, backward)
			sums[step] += g.checksum(plane, field.first+i)
		}
	}
	return sums, mpi.Allreduce(world, sums, sums, mpi.Sum)
}
