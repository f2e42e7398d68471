// Hello prints one line from each rank.
//
//	gompirun -np 4 ./examples/hello
package main

import (
	"fmt"

	"github.com/gompi/gompi/mpi"
)

func main() {
	mpi.Main(func(world *mpi.Comm) error {
		fmt.Printf("Hello from rank %d of %d on %s\n", world.Rank(), world.Size(), world.Place().Host)
		return nil
	})
}
