package collectives_test

import (
	"fmt"
	"log"
	"time"

	"github.com/gompi/gompi/collectives"
)

// Eight GPUs with 450 GB/s each gather 32 MiB.
func ExampleTuning_Choose() {
	tuning := collectives.DefaultTuning()
	tuning.Node.Bandwidth = 450e9
	e, err := tuning.Choose(
		collectives.Topology{Ranks: 8, Nodes: 1},
		collectives.Work{Operation: collectives.Allgather, Bytes: 32 << 20},
	)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(e.Algorithm, e.Transfer.Round(time.Microsecond))
	// Output: shared 65µs
}

func ExampleTuning_Explain() {
	list, err := collectives.DefaultTuning().Explain(
		collectives.Topology{Ranks: 48, Nodes: 6},
		collectives.Work{Operation: collectives.Allgather, Bytes: 4800},
	)
	if err != nil {
		log.Fatal(err)
	}
	for _, e := range list {
		if e.Obstacle != "" {
			fmt.Printf("%s: %s\n", e.Algorithm, e.Obstacle)
			continue
		}
		fmt.Printf("%s: %d rounds, %d bytes from each node\n", e.Algorithm, e.Rounds, e.Egress)
	}
	// Output:
	// bruck: 3 rounds, 4000 bytes from each node
	// ring: 5 rounds, 4000 bytes from each node
	// shared: the ranks are on several nodes
}
