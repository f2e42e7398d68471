package ucx_test

import (
	"fmt"
	"log"

	"github.com/gompi/gompi/ucx"
)

func ExampleProbe() {
	lanes, err := ucx.Probe()
	if err != nil {
		log.Fatal(err)
	}
	for _, lane := range lanes {
		fmt.Printf("%s: %s\n", lane.Name, lane.About)
		if lane.Unusable != nil {
			log.Printf("%s is unusable here: %v", lane.Name, lane.Unusable)
		}
	}
	// Unordered output:
	// self: a rank to itself
	// shm: shared memory within a node
	// tcp: TCP sockets
	// rdma: emulated RDMA: the verbs model in software
	// verbs: InfiniBand and RoCE, through libibverbs
}
