// Ep is the "embarrassingly parallel" kernel of the NAS Parallel Benchmarks. It
// sums Gaussian deviates and compares the sums with those that NASA published.
//
//	gompirun -np 16 ./examples/ep -class A
package main

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/big"
	"strings"

	"github.com/gompi/gompi/mpi"
)

// The generator is x(k+1) = multiplier * x(k) mod modulus.
const (
	seed       = 271828183
	multiplier = 1220703125 // 5^13
	modulus    = 1 << 46
)

const tolerance = 1e-8

// A class is a problem size and its published sums.
type class struct {
	pairs  int64
	sx, sy float64
}

func classes() map[string]class {
	return map[string]class{
		"S": {1 << 24, -3.247834652034740e3, -6.958407078382297e3},
		"W": {1 << 25, -2.863319731645753e3, -6.320053679109499e3},
		"A": {1 << 28, -4.295875165629892e3, -1.580732573678431e4},
	}
}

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
	rank, size := int64(world.Rank()), int64(world.Size())
	sums := deviates(c.pairs*rank/size, c.pairs*(rank+1)/size)
	if err := mpi.Allreduce(world, sums, sums, mpi.Sum); err != nil || rank != 0 {
		return err
	}

	fmt.Printf("NAS EP: %d pairs on %d ranks\n", c.pairs, size)
	fmt.Printf("sx = %.12e\nsy = %.12e\n", sums[0], sums[1])
	if !near(sums[0], c.sx) || !near(sums[1], c.sy) {
		fmt.Printf("The published sums are %.12e and %.12e\n", c.sx, c.sy)
		return errors.New("verification failed")
	}
	fmt.Printf("Verification successful in %.3f s\n", mpi.Wtime()-start)
	return nil
}

func near(got, want float64) bool { return math.Abs(got-want) <= tolerance*math.Abs(want) }

// deviates turns the pairs of draws from first up to end into Gaussian
// deviates, by Marsaglia's polar method, and returns their two sums.
func deviates(first, end int64) []float64 {
	skip := new(big.Int).Exp(big.NewInt(multiplier), big.NewInt(2*first), big.NewInt(modulus))
	state := seed * skip.Uint64() % modulus // overflow is harmless: the modulus divides 2^64
	uniform := func() float64 {
		state = state * multiplier % modulus
		return 2*float64(int64(state))/modulus - 1
	}
	var sx, sy float64
	for range end - first {
		x, y := uniform(), uniform()
		if t := x*x + y*y; t <= 1 {
			scale := math.Sqrt(-2 * math.Log(t) / t)
			sx += x * scale
			sy += y * scale
		}
	}
	return []float64{sx, sy}
}
