package mpi_test

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/gompi/gompi/mpi"
)

func ExampleComm_Split() {
	onFourRanks(func(world *mpi.Comm) error {
		half, err := world.Split(world.Rank()%2, 0)
		if err != nil {
			return err
		}
		ranks, err := mpi.AllgatherValue(half, world.Rank())
		if err != nil {
			return err
		}
		if world.Rank() == 3 {
			fmt.Println("rank", half.Rank(), "of", ranks)
		}
		return half.Free()
	})
	// Output: rank 1 of [1 3]
}

func ExampleComm_CreateInter() {
	onFourRanks(func(world *mpi.Comm) error {
		// Rank 0 is one group, and the rest are the other.
		side := min(world.Rank(), 1)
		group, err := world.Split(side, 0)
		if err != nil {
			return err
		}
		inter, err := group.CreateInter(0, world, 1-side, 0)
		if err != nil {
			return err
		}
		sum, err := mpi.AllreduceValue(inter, 10*world.Rank(), mpi.Sum)
		if err == nil && side == 0 {
			fmt.Println("the other", inter.RemoteSize(), "ranks add up to", sum)
		}
		return err
	})
	// Output: the other 3 ranks add up to 60
}

func ExampleComm_Cart() {
	onFourRanks(func(world *mpi.Comm) error {
		ring, err := world.Cart([]int{4}, []bool{true})
		if err != nil {
			return err
		}
		heard := make([]int, 2)
		err = mpi.NeighborAllgather(ring, []int{100 + ring.Rank()}, heard)
		if err == nil && ring.Rank() == 0 {
			fmt.Println(heard)
		}
		return err
	})
	// Output: [103 101]
}

func ExampleVector() {
	onFourRanks(func(world *mpi.Comm) error {
		grid := []int{
			1, 2, 3,
			4, 5, 6,
		}
		switch world.Rank() {
		case 0:
			return mpi.SendView(world, mpi.Vector(grid[2:], 2, 1, 3), 1, 0) // the last column
		case 1:
			_, err := mpi.RecvView(world, mpi.Vector(grid, 2, 1, 3), 0, 0) // into the first
			fmt.Println(grid)
			return err
		}
		return nil
	})
	// Output: [3 2 3 6 5 6]
}

func ExampleSendValue() {
	type order struct {
		Customer string
		Items    map[string]int
	}
	onFourRanks(func(world *mpi.Comm) error {
		switch world.Rank() {
		case 2:
			return mpi.SendValue(world, order{"cafe", map[string]int{"tea": 2}}, 0, 0)
		case 0:
			got, status, err := mpi.RecvValue[order](world, mpi.AnySource, 0)
			fmt.Println(got, "from rank", status.Source)
			return err
		}
		return nil
	})
	// Output: {cafe map[tea:2]} from rank 2
}

func ExampleAllgatherSlices() {
	onFourRanks(func(world *mpi.Comm) error {
		all, err := mpi.AllgatherSlices(world, []int{1, 2, 3}[:world.Rank()])
		if err == nil && world.Rank() == 0 {
			fmt.Println(all)
		}
		return err
	})
	// Output: [[] [1] [1 2] [1 2 3]]
}

func ExampleMap() {
	onFourRanks(func(world *mpi.Comm) error {
		numbers, err := mpi.Map(world, strings.Fields("3 1 4 1 5 9 2 6"), strconv.Atoi, 0)
		if err == nil && world.Rank() == 0 {
			fmt.Println(numbers)
		}
		return err
	})
	// Output: [3 1 4 1 5 9 2 6]
}
