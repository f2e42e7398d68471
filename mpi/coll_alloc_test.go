//go:build !race

package mpi_test

import (
	"fmt"
	"testing"

	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpitest"
)

// Each round has more shapes than a communicator keeps plans for.
func TestCollectivesAllocateOnlyHandles(t *testing.T) {
	const ranks, runs = 4, 30
	for nodes := 1; nodes <= 2; nodes++ {
		mpitest.Run(t, ranks, func(c *mpi.Comm) error {
			cases := append(collectiveCases(c, 2), collectiveCases(c, 2000)...)
			blocking := func() { succeed(runBlocking(cases)) }
			nonblocking := func() { must(cases[3].start().Wait()) }
			for handles, round := range []func(){blocking, nonblocking} {
				for range runs {
					round()
				}
				if c.Rank() != 0 {
					for range runs + 1 {
						round()
					}
				} else if got := testing.AllocsPerRun(runs, round); got > float64(handles*ranks) {
					return fmt.Errorf("on %d nodes, all ranks together allocate %v times a round, want %d", nodes, got, handles*ranks)
				}
				succeed(c.Barrier())
			}
			return nil
		}, mpitest.VirtualNodes(nodes), mpitest.NoChecks())
	}
}
