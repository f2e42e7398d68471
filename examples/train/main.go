// Train teaches a small network to tell two spirals apart, with the data
// divided between the ranks.
//
//	gompirun -np 4 ./examples/train -steps 200
//
// Every rank holds the whole network. The backward pass starts the allreduce of
// a layer's gradient as soon as it has it, and goes on to the layer below while
// that runs in the background. The loss is that of a run on one rank, but for
// the rounding of sums that are taken in another order.
package main

import (
	"flag"
	"fmt"
	"math"

	"github.com/gompi/gompi/mpi"
)

type config struct{ steps, points, width int }

func main() {
	var c config
	flag.IntVar(&c.steps, "steps", 200, "steps of gradient descent")
	flag.IntVar(&c.points, "points", 256, "points in the data, over all ranks")
	flag.IntVar(&c.width, "width", 32, "units in each of the three hidden layers")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error {
		return train(world, c, func(step int, loss float64) {
			if world.Rank() == 0 && (step%20 == 0 || step == 1 || step == c.steps) {
				fmt.Printf("step %4d  loss %.6f\n", step, loss)
			}
		})
	})
}

// train reports the mean loss over all ranks' points before each step.
func train(world *mpi.Comm, c config, report func(step int, loss float64)) error {
	if min(c.steps, c.points, c.width) < 1 {
		return fmt.Errorf("-steps, -points and -width are %d, %d and %d, and each must be at least 1", c.steps, c.points, c.width)
	}
	points, labels := spirals(c.points, world.Rank(), world.Size())
	// All ranks start from the same seed and add the same sums, so their
	// weights stay the same, bit for bit.
	net := newNetwork(len(labels), 2, c.width, c.width, c.width, 1)

	sums := make([]*mpi.Persistent, len(net))
	for i, l := range net {
		var err error
		if sums[i], err = mpi.AllreduceInit(world, l.gradient, l.gradient, mpi.Sum); err != nil {
			return err
		}
	}

	pending, loss := make([]*mpi.Request, len(net)), []float64{0}
	for step := 1; step <= c.steps; step++ {
		loss[0] = net.forward(points, labels, 1/float64(c.points))
		totalLoss := mpi.Iallreduce(world, loss, loss, mpi.Sum)
		for i := len(net) - 1; i >= 0; i-- {
			net.backward(i, points)
			pending[i] = sums[i].Start()
		}
		for i := len(net) - 1; i >= 0; i-- {
			if _, err := pending[i].Wait(); err != nil {
				return err
			}
			net[i].descend()
		}
		if _, err := totalLoss.Wait(); err != nil {
			return err
		}
		report(step, loss[0])
	}
	for _, sum := range sums {
		if err := sum.Free(); err != nil {
			return err
		}
	}
	return nil
}

// spirals returns one rank's share of n points (x, y), and which arm each is on.
func spirals(n, rank, ranks int) (points, labels []float64) {
	for i := n * rank / ranks; i < n*(rank+1)/ranks; i++ {
		arm, along := float64(i%2), float64(i)/float64(n)
		sin, cos := math.Sincos(math.Pi * (2*along + arm))
		radius := 0.3 + 1.7*along
		points, labels = append(points, radius*cos, radius*sin), append(labels, arm)
	}
	return points, labels
}
