package mpi_test

import (
	"fmt"
	"log"
	"testing"

	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpitest"
)

// onFourRanks stands for mpi.Main under gompirun -np 4.
func onFourRanks(f func(world *mpi.Comm) error) { mpitest.Run(fatalLog{}, 4, f) }

// fatalLog is as much of a test as mpitest needs.
type fatalLog struct{ testing.TB }

func (fatalLog) Helper()                           {}
func (fatalLog) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }

func ExampleAllreduce() {
	onFourRanks(func(world *mpi.Comm) error {
		totals := []float64{1, float64(world.Rank())}
		// The same slice twice works in place.
		if err := mpi.Allreduce(world, totals, totals, mpi.Sum); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println("mean rank:", totals[1]/totals[0])
		}
		return nil
	})
	// Output: mean rank: 1.5
}

func ExampleMinLoc() {
	onFourRanks(func(world *mpi.Comm) error {
		cost := []float64{7, 3, 3, 5}[world.Rank()]
		mine, best := []mpi.Loc[float64]{{Value: cost, Index: world.Rank()}}, make([]mpi.Loc[float64], 1)
		if err := mpi.Reduce(world, mine, best, mpi.MinLoc, 0); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Printf("%+v\n", best[0])
		}
		return nil
	})
	// Output: {Value:3 Index:1}
}

func ExampleOpFunc() {
	// A line is the function x -> Slope*x + Offset. Composing does not commute.
	type line struct{ Slope, Offset int }
	then := mpi.OpFunc(func(a, b line) line { return line{b.Slope * a.Slope, b.Slope*a.Offset + b.Offset} }, false)
	onFourRanks(func(world *mpi.Comm) error {
		f := []line{{10, world.Rank() + 1}}
		if err := mpi.Scan(world, f, f, then); err != nil {
			return err
		}
		if world.Rank() == 3 {
			fmt.Println(f[0])
		}
		return nil
	})
	// Output: {10000 1234}
}

func ExampleGatherv() {
	onFourRanks(func(world *mpi.Comm) error {
		words := []string{"to", "be", "or", "nothing"}
		counts, text := []int{2, 2, 2, 7}, make([]byte, 13)
		if err := mpi.Gatherv(world, []byte(words[world.Rank()]), text, counts, nil, 0); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println(string(text))
		}
		return nil
	})
	// Output: tobeornothing
}

func ExampleAllreduceInit() {
	onFourRanks(func(world *mpi.Comm) error {
		local, global := make([]int, 1), make([]int, 1)
		sum, err := mpi.AllreduceInit(world, local, global, mpi.Sum)
		if err != nil {
			return err
		}
		for step := range 3 {
			local[0] = step
			pending := sum.Start()
			// Work that touches neither slice overlaps the reduction here.
			if _, err := pending.Wait(); err != nil {
				return err
			}
			if world.Rank() == 0 {
				fmt.Println(global[0])
			}
		}
		return sum.Free()
	})
	// Output:
	// 0
	// 4
	// 8
}

func ExampleAlltoallSparse() {
	onFourRanks(func(world *mpi.Comm) error {
		leaving := map[int][]float64{}
		if world.Rank()%2 == 1 {
			leaving[0] = []float64{0.5, float64(world.Rank())}
		}
		arrived, err := mpi.AlltoallSparse(world, leaving)
		if world.Rank() == 0 {
			fmt.Println(arrived)
		}
		return err
	})
	// Output: map[1:[0.5 1] 3:[0.5 3]]
}
