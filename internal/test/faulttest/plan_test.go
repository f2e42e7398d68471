//go:build linux && !race

package faulttest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"
)

type fault string

// The faults within one machine.
const (
	kill      fault = "kill"
	killTwo   fault = "kill-two" // the second while the others recover from the first
	pause     fault = "stop-continue"
	pauseKill fault = "stop-kill"
	freeze    fault = "stop-for-good"
	reset     fault = "reset"         // of one connection, which is resumed
	deadline  fault = "stop-deadline" // the others' calls have a context
)

// The faults of the victim's own program.
const (
	panics      fault = "panic"  // under a deferred Finalize
	goexit      fault = "goexit" // likewise
	descriptors fault = "no-descriptors"
	progressBar fault = "progress-bar"
	mismatch    fault = "mismatch" // of a collective
)

// The faults between emulated hosts. The last four take 20 s or more to detect.
const (
	rejection  fault = "reset-briefly"
	outage     fault = "cut-briefly"
	preemption fault = "sigterm-host"
	firewall   fault = "reset-for-good"
	partition  fault = "cut"
	isolation  fault = "cut-host-off"
	crash      fault = "crash-host"
)

// faultCycle is the faults by seed. The first quickRuns need no long wait.
var faultCycle = []fault{
	kill, reset, pause, killTwo, pauseKill, kill, reset, rejection, kill, killTwo, reset, freeze, kill, outage, pause, reset,
	kill, killTwo, panics, goexit, deadline, descriptors, progressBar, mismatch, preemption,
	kill, reset, pauseKill, kill, pause, killTwo, partition,
	panics, goexit, deadline, descriptors, progressBar, mismatch, preemption, deadline, descriptors, mismatch,
	kill, reset, pause, killTwo, pauseKill, kill, reset, rejection, kill, killTwo, reset, kill, kill, outage, pause, reset,
	kill, killTwo, kill, reset, pauseKill, firewall, partition, isolation, crash,
}

const quickRuns = 25

type moment string

const (
	starting moment = "start" // from the victim's first instruction, so mostly within Init
	working  moment = "work"
	ending   moment = "end" // from when the ranks may finish
)

// A plan is all that a seed decides. The machine's timing does the rest.
type plan struct {
	seed                uint64
	fault               fault
	moment              moment
	delay, gap          time.Duration
	ranks, nodes        int
	victim, second      int
	lanes               string
	portable, encrypted bool
	inUse               bool // a reset waits for a connection that is past its handshake
	keepGoing, recovers bool
	variant             int    // chooses among the forms of a fault
	faultyStep          uint64 // when a panic, Goexit or mismatch happens
}

func newPlan(seed uint64) plan {
	random := rand.New(rand.NewPCG(seed, 0x6661756c74))
	upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d) >> random.IntN(5))) }
	p := plan{
		seed: seed, fault: faultCycle[seed%uint64(len(faultCycle))], moment: working, delay: upTo(100 * time.Millisecond), gap: upTo(10 * time.Millisecond),
		ranks: 3 + random.IntN(4), nodes: 1 + random.IntN(2)*(1+random.IntN(2)), keepGoing: random.IntN(3) > 0,
		lanes: []string{"shm,tcp,rdma", "shm,tcp", "tcp", "rdma", "shm,rdma"}[random.IntN(5)], portable: random.IntN(10) == 0,
	}
	if p.betweenHosts() {
		p.ranks, p.nodes = 4, 2
	} else if when := random.IntN(8); when < 2 && slices.Contains([]fault{kill, killTwo, pause, pauseKill}, p.fault) {
		p.moment, p.delay = []moment{starting, ending}[when], p.delay/10
	}
	if (p.fault == reset || p.fault == descriptors) && strings.HasPrefix(p.lanes, "shm") {
		p.nodes = max(p.nodes, 2) // or there is no connection
	}
	p.victim = random.IntN(p.ranks)
	p.second = (p.victim + 1 + random.IntN(p.ranks-1)) % p.ranks
	p.keepGoing = p.keepGoing || p.fault == preemption
	p.recovers = p.keepGoing || random.IntN(2) == 0 || p.fault == deadline || p.fault == mismatch
	p.inUse = random.IntN(5) > 0
	p.variant, p.faultyStep = random.IntN(1<<20), random.Uint64N(8)
	p.encrypted = random.IntN(5) == 0
	if lane := os.Getenv("GOMPI_TEST_LANES"); lane != "" { // the only one between nodes
		p.lanes, p.nodes, p.portable, p.encrypted = []string{"shm,", ""}[seed%2]+lane, max(p.nodes, 2), false, false
	}
	return p
}

func (p plan) betweenHosts() bool {
	return slices.Contains([]fault{rejection, outage, preemption, firewall, partition, isolation, crash}, p.fault)
}

// dead returns the ranks that the fault ends.
func (p plan) dead() []int {
	switch p.fault {
	case kill, pauseKill, panics, goexit:
		return []int{p.victim}
	case killTwo:
		return []int{p.victim, p.second}
	case preemption, isolation, crash:
		return []int{p.victim &^ 1, p.victim | 1}
	}
	return nil
}

func (p plan) flags() []string {
	flags := []string{"-np", fmt.Sprint(p.ranks), "--lanes", p.lanes}
	if p.betweenHosts() {
		flags = append(flags, "-H", "node1:2,node2:2")
	} else {
		flags = append(flags, "--virtual-nodes", fmt.Sprint(p.nodes))
	}
	if p.keepGoing {
		flags = append(flags, "--keep-going")
	}
	if p.portable {
		flags = append(flags, "-x", "GOMPI_PORTABLE=1")
	}
	if p.encrypted {
		flags = append(flags, "--encrypt")
	}
	if p.fault == freeze {
		flags = append(flags, "--timeout", "1")
	}
	return flags
}
