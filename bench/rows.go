package main

import (
	"fmt"
	"slices"
	"time"
)

const (
	kiB = 1 << 10
	miB = 1 << 20

	gigabit = 1e9

	tableBudget = 100 * time.Millisecond
)

// A setup says where ranks run. Timed rows with the same setup share a launch.
type setup struct {
	ranks    int
	tcp      bool  // no shared memory
	hosts    int   // emulated hosts that hold ranks; 0 means this machine
	links    int   // networks between the hosts; 0 means 1
	rate     int64 // each host's egress on each link in bit/s; 0 means unlimited
	uplink   int64 // if not 0, the hosts stand alternately in two racks whose uplinks have so many bit/s
	reducers int   // further hosts that aggregate
	threads  int   // threads of a rank that make calls; 0 means only the main one

	matrix string        // the part of the matrix that it belongs to, if any
	budget time.Duration // to measure one row in one launch, unless -time is given; 0 means tableBudget
}

// A metric is what a row measures.
type metric string

const (
	elapsed     metric = "time"   // seconds per operation
	allocations metric = "allocs" // heap objects per operation
	memory      metric = "memory" // bytes per rank
	wholeJob    metric = "job"    // seconds from starting the launcher to its exit
)

// A row is one case at one size on one setup.
type row struct {
	name, title string
	setup       setup
	caseName    string // as in the catalog
	size        int    // bytes
	metric      metric
	libraries   []string // nil means all

	// At most one of these is the target.
	ratio float64 // gompi over the best peer
	limit float64 // gompi's own figure; for allocations, zero is a target too
}

// spec is how gobench and cbench are asked for the row.
func (r row) spec() string { return fmt.Sprintf("%s:%d:%s", r.caseName, r.size, r.metric) }

func (r row) runsOn(library string) bool {
	return r.libraries == nil || slices.Contains(r.libraries, library)
}

// table lists the rows that have limits. Their names and cases stay the same from release to release.
func table() []row {
	var (
		pair     = setup{ranks: 2}
		np16     = setup{ranks: 16}
		tcp      = setup{ranks: 2, tcp: true}
		hosts    = setup{ranks: 16, hosts: 4}
		shaped   = setup{ranks: 16, hosts: 4, rate: gigabit}
		reducers = setup{ranks: 16, hosts: 4, rate: gigabit, reducers: 4}
		racks    = setup{ranks: 8, hosts: 8, rate: gigabit, uplink: gigabit / 4}
		oneLink  = setup{ranks: 2, hosts: 2, rate: gigabit}
		twoLinks = setup{ranks: 2, hosts: 2, rate: gigabit, links: 2}

		goOnly  = []string{gompiGo}
		withOb1 = []string{gompiGo, "ob1"}
		noC     = []string{gompiGo, "ob1", "ucx", "mpich"}
	)
	return []row{
		// name, title, setup, case, size, metric, libraries, ratio, limit
		{"pingpong-8", "2 ranks: 8 B ping-pong", pair, "pingpong", 8, elapsed, nil, 1, 0},
		{"rate-8", "2 ranks: 8 B message in windows of 64", pair, "rate", 8, elapsed, nil, 1, 0},
		{"echo-4k", "2 ranks: 4 KiB, returning what was received", pair, "echo", 4 * kiB, elapsed, nil, 1, 0},
		{"echo-64k", "2 ranks: 64 KiB, returning what was received", pair, "echo", 64 * kiB, elapsed, nil, 1, 0},
		{"pingpong-4m", "2 ranks: 4 MiB from an unchanged buffer", pair, "pingpong", 4 * miB, elapsed, nil, 0.7, 0},
		{"echo-4m", "2 ranks: 4 MiB, returning what was received", pair, "echo", 4 * miB, elapsed, nil, 0.7, 0},
		{"reverse", "2 ranks: one of 10,000 receives matched in reverse", pair, "reverse", 8, elapsed, nil, 1, 0},
		{"allreduce-8", "2 ranks: 8 B allreduce", pair, "allreduce", 8, elapsed, nil, 0.9, 0},
		{"allreduce-16m", "2 ranks: 16 MiB allreduce", pair, "allreduce", 16 * miB, elapsed, nil, 0.7, 0},
		{"put", "2 ranks: 8 B put and flush", pair, "put", 8, elapsed, nil, 1, 0},
		{"fetchadd", "2 ranks: fetch-and-add", pair, "fetchadd", 8, elapsed, nil, 1, 0},
		{"column", "2 ranks: column exchange, 1024 x 1024 float64", pair, "column", 8 * kiB, elapsed, nil, 1, 0},

		{"np16-barrier", "16 ranks: barrier", np16, "barrier", 0, elapsed, nil, 0.45, 0},
		{"np16-allreduce-8", "16 ranks: 8 B allreduce", np16, "allreduce", 8, elapsed, nil, 0.45, 0},
		{"np16-allreduce-64k", "16 ranks: 64 KiB allreduce", np16, "allreduce", 64 * kiB, elapsed, nil, 0.5, 0},
		{"np16-alltoall-1k", "16 ranks: 1 KiB alltoall", np16, "alltoall", kiB, elapsed, nil, 0.5, 0},
		{"np16-allreduce-16m", "16 ranks: 16 MiB allreduce", np16, "allreduce", 16 * miB, elapsed, nil, 0.4, 0},
		{"start", "16 ranks: start, barrier, exit", np16, "", 0, wholeJob, nil, 0.125, 0},

		{"tcp-pingpong-8", "TCP: 8 B ping-pong", tcp, "pingpong", 8, elapsed, withOb1, 0.9, 0},
		{"tcp-pingpong-4m", "TCP: 4 MiB ping-pong", tcp, "pingpong", 4 * miB, elapsed, withOb1, 1, 0},
		{"tcp-rate-8", "TCP: 8 B message in windows of 64", tcp, "rate", 8, elapsed, withOb1, 0.25, 0},

		{"hosts-allreduce-8", "4 hosts x 4 ranks: 8 B allreduce", hosts, "allreduce", 8, elapsed, noC, 0.5, 0},
		{"hosts-allreduce-16m", "4 hosts x 4 ranks: 16 MiB allreduce", hosts, "allreduce", 16 * miB, elapsed, noC, 0.5, 0},
		{"shaped-ring", "4 hosts x 4 ranks, 1 Gbit/s: 16 MiB allreduce", shaped, "allreduce", 16 * miB, elapsed, withOb1, 0, 1.15 * 0.211},
		{"shaped-reducers", "4 hosts x 4 ranks, 1 Gbit/s, 4 reducers: 16 MiB allreduce", reducers, "allreduce", 16 * miB, elapsed, goOnly, 0, 0.180},
		{"racks", "8 hosts in 2 racks, 1 Gbit/s, uplink 250 Mbit/s: 8 MiB allreduce", racks, "allreduce", 8 * miB, elapsed, withOb1, 0, 1.3 * 0.280},
		{"links-1", "2 hosts, one 1 Gbit/s link: 8 MiB ping-pong", oneLink, "pingpong", 8 * miB, elapsed, goOnly, 0, 0},
		{"links-2", "2 hosts, two 1 Gbit/s links: 8 MiB ping-pong", twoLinks, "pingpong", 8 * miB, elapsed, goOnly, 0, 0},

		{"memory-16", "16 ranks: memory per rank after a 16 KiB alltoall", np16, "alltoall", 16 * kiB, memory, withOb1, 0, 16 * miB},
		{"memory-160", "160 ranks: memory per rank after a 16 KiB alltoall", setup{ranks: 160}, "alltoall", 16 * kiB, memory, goOnly, 0, 24 * miB},

		{"allocs-pingpong-8", "Allocations: 8 B Send and Recv", pair, "pingpong", 8, allocations, goOnly, 0, 0},
		{"allocs-pingpong-4m", "Allocations: 4 MiB Send and Recv", pair, "pingpong", 4 * miB, allocations, goOnly, 0, 0},
		{"allocs-allreduce-8", "Allocations: 8 B Allreduce", pair, "allreduce", 8, allocations, goOnly, 0, 0},
		{"allocs-allreduce-1m", "Allocations: 1 MiB Allreduce", pair, "allreduce", miB, allocations, goOnly, 0, 0},
		{"allocs-rate-8", "Allocations: Isend or Irecv, and WaitAll", pair, "rate", 8, allocations, goOnly, 0, 1},
	}
}

// A comparison sets one of gompi's figures against another.
type comparison struct {
	title      string
	of, over   cell
	difference bool // subtract instead of dividing
	limit      float64
}

func comparisons() []comparison {
	list := []comparison{
		{title: "Two links over one", of: cell{"links-2", gompiGo}, over: cell{"links-1", gompiGo}, limit: 1 / 1.8},
		{title: "C minus Go, 2 ranks: 8 B ping-pong", of: cell{"pingpong-8", gompiC}, over: cell{"pingpong-8", gompiGo}, difference: true, limit: 0.15e-6},
	}
	for _, r := range table() {
		if r.metric == elapsed && r.runsOn(gompiC) && r.size >= miB && r.setup.ranks == 2 {
			list = append(list, comparison{title: "C over Go, " + r.title, of: cell{r.name, gompiC}, over: cell{r.name, gompiGo}, limit: 1.1})
		}
	}
	return list
}

// sweep lists ping-pong from one byte and allreduce from one float32.
func sweep() []row {
	var rows []row
	for _, series := range []struct {
		name, title string
		first       int
	}{{"pingpong", "ping-pong", 1}, {"allreduce", "allreduce", 4}} {
		for size := series.first; size <= 64*miB; size *= 2 {
			rows = append(rows, row{
				name:  fmt.Sprint(series.name, "-", size),
				title: fmt.Sprintf("2 ranks: %s %s", formatBytes(float64(size)), series.title),
				setup: setup{ranks: 2}, caseName: series.name, size: size, metric: elapsed,
			})
		}
	}
	return rows
}
