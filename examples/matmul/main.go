// Matmul multiplies two square matrices whose rows are spread over the ranks.
// While the rest of B is gathered in the background, each rank multiplies by the
// rows of B that it has already. It checks every element of the product.
//
//	gompirun -np 4 ./examples/matmul -n 1024
package main

import (
	"flag"
	"fmt"

	"github.com/gompi/gompi/mpi"
)

func main() {
	n := flag.Int("n", 512, "rows and columns of each matrix")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error { return matmul(world, *n) })
}

// maxSide keeps every sum an integer that a float64 holds exactly.
const maxSide = 1 << 15

// A and B are simple enough for their product to have a formula.
func elementOfA(i, k int) float64 { return float64(i + k) }
func elementOfB(k, j int) float64 { return float64(k - j) }

func elementOfProduct(n, i, j int) float64 {
	return float64((n-1)*n*(2*n-1)/6 + (i-j)*n*(n-1)/2 - i*j*n)
}

// multiply adds to c the share of the product that comes from b, some rows of B
// that start with the given one.
func multiply(c, a, b []float64, n, first int) {
	for i := range len(c) / n {
		row := c[i*n:][:n]
		for k := range len(b) / n {
			factor := a[i*n+first+k]
			for j, element := range b[k*n:][:n] {
				row[j] += factor * element
			}
		}
	}
}

func matmul(world *mpi.Comm, n int) error {
	if n < 1 || n > maxSide {
		return fmt.Errorf("-n is %d, and must be between 1 and %d", n, maxSide)
	}
	firstRow := func(rank int) int { return n * rank / world.Size() }
	counts := make([]int, world.Size())
	for rank := range counts {
		counts[rank] = (firstRow(rank+1) - firstRow(rank)) * n
	}
	from, to := firstRow(world.Rank()), firstRow(world.Rank()+1)
	own := counts[world.Rank()]
	a, ownB, c, wholeB := make([]float64, own), make([]float64, own), make([]float64, own), make([]float64, n*n)
	for i := range own {
		a[i], ownB[i] = elementOfA(from+i/n, i%n), elementOfB(from+i/n, i%n)
	}

	if err := world.Barrier(); err != nil {
		return err
	}
	start := mpi.Wtime()
	gathering := mpi.Iallgatherv(world, ownB, wholeB, counts, nil)
	multiply(c, a, ownB, n, from)
	if _, err := gathering.Wait(); err != nil {
		return err
	}
	multiply(c, a, wholeB[:from*n], n, 0)
	multiply(c, a, wholeB[to*n:], n, to)
	elapsed := mpi.Wtime() - start

	for i, got := range c {
		if want := elementOfProduct(n, from+i/n, i%n); got != want {
			return fmt.Errorf("element (%d, %d) is %g, not %g", from+i/n, i%n, got, want)
		}
	}
	slowest, err := mpi.ReduceValue(world, elapsed, mpi.Max, 0)
	if err == nil && world.Rank() == 0 {
		fmt.Printf("The %d x %d product is right, and took %.3f s on %d ranks\n", n, n, slowest, world.Size())
	}
	return err
}
