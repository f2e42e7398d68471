package main

import (
	"fmt"
	"slices"
)

const (
	kiB = 1 << 10
	miB = 1 << 20

	gigabit = 1e9
)

// A setup says where ranks run. Timed rows with the same setup share a launch.
type setup struct {
	ranks    int
	tcp      bool  // no shared memory
	hosts    int   // emulated hosts that hold ranks; 0 means this machine
	links    int   // networks between the hosts; 0 means 1
	rate     int64 // each host's egress on each link in bit/s; 0 means unlimited
	reducers int   // further hosts that aggregate
}

// A meter is what a row measures.
type meter string

const (
	elapsed     meter = "time"   // seconds per operation
	allocations meter = "allocs" // heap objects per operation
	memory      meter = "memory" // bytes per rank
	wholeJob    meter = "job"    // seconds from starting the launcher to its exit
)

// A row is one line of the table.
type row struct {
	name, title string
	setup       setup
	work        string // a name that both twins know
	size        int    // bytes
	meter       meter
	libraries   []string // nil means all

	// At most one of these is the target.
	ratio float64 // gompi over the best peer
	limit float64 // gompi's own figure; for allocations, zero is a target too
}

// spec is how the twins are asked for the row.
func (r row) spec() string { return fmt.Sprintf("%s:%d:%s", r.work, r.size, r.meter) }

func (r row) runsOn(library string) bool {
	return r.libraries == nil || slices.Contains(r.libraries, library)
}

func table() []row {
	var (
		pair     = setup{ranks: 2}
		crowd    = setup{ranks: 16}
		tcp      = setup{ranks: 2, tcp: true}
		hosts    = setup{ranks: 16, hosts: 4}
		shaped   = setup{ranks: 16, hosts: 4, rate: gigabit}
		reducers = setup{ranks: 16, hosts: 4, rate: gigabit, reducers: 4}
		oneLink  = setup{ranks: 2, hosts: 2, rate: gigabit}
		twoLinks = setup{ranks: 2, hosts: 2, rate: gigabit, links: 2}

		alone   = []string{goFace}
		withOb1 = []string{goFace, "ob1"}
		noC     = []string{goFace, "ob1", "ucx", "mpich"}
	)
	return []row{
		// name, title, setup, work, size, meter, libraries, ratio, limit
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

		{"np16-barrier", "16 ranks: barrier", crowd, "barrier", 0, elapsed, nil, 0.45, 0},
		{"np16-allreduce-8", "16 ranks: 8 B allreduce", crowd, "allreduce", 8, elapsed, nil, 0.45, 0},
		{"np16-allreduce-64k", "16 ranks: 64 KiB allreduce", crowd, "allreduce", 64 * kiB, elapsed, nil, 0.5, 0},
		{"np16-alltoall-1k", "16 ranks: 1 KiB alltoall", crowd, "alltoall", kiB, elapsed, nil, 0.5, 0},
		{"np16-allreduce-16m", "16 ranks: 16 MiB allreduce", crowd, "allreduce", 16 * miB, elapsed, nil, 0.4, 0},
		{"start", "16 ranks: start, barrier, exit", crowd, "", 0, wholeJob, nil, 0.125, 0},

		{"tcp-pingpong-8", "TCP: 8 B ping-pong", tcp, "pingpong", 8, elapsed, withOb1, 0.9, 0},
		{"tcp-pingpong-4m", "TCP: 4 MiB ping-pong", tcp, "pingpong", 4 * miB, elapsed, withOb1, 1, 0},
		{"tcp-rate-8", "TCP: 8 B message in windows of 64", tcp, "rate", 8, elapsed, withOb1, 0.25, 0},

		{"hosts-allreduce-8", "4 hosts x 4 ranks: 8 B allreduce", hosts, "allreduce", 8, elapsed, noC, 0.5, 0},
		{"hosts-allreduce-16m", "4 hosts x 4 ranks: 16 MiB allreduce", hosts, "allreduce", 16 * miB, elapsed, noC, 0.5, 0},
		{"shaped-ring", "4 hosts x 4 ranks, 1 Gbit/s: 16 MiB allreduce", shaped, "allreduce", 16 * miB, elapsed, withOb1, 0, 1.15 * 0.211},
		{"shaped-reducers", "4 hosts x 4 ranks, 1 Gbit/s, 4 reducers: 16 MiB allreduce", reducers, "allreduce", 16 * miB, elapsed, alone, 0, 0.180},
		{"links-1", "2 hosts, one 1 Gbit/s link: 8 MiB ping-pong", oneLink, "pingpong", 8 * miB, elapsed, alone, 0, 0},
		{"links-2", "2 hosts, two 1 Gbit/s links: 8 MiB ping-pong", twoLinks, "pingpong", 8 * miB, elapsed, alone, 0, 0},

		{"memory-16", "16 ranks: memory per rank after a 16 KiB alltoall", crowd, "alltoall", 16 * kiB, memory, withOb1, 0, 16 * miB},
		{"memory-160", "160 ranks: memory per rank after a 16 KiB alltoall", setup{ranks: 160}, "alltoall", 16 * kiB, memory, alone, 0, 24 * miB},

		{"allocs-pingpong-8", "Allocations: 8 B Send and Recv", pair, "pingpong", 8, allocations, alone, 0, 0},
		{"allocs-pingpong-4m", "Allocations: 4 MiB Send and Recv", pair, "pingpong", 4 * miB, allocations, alone, 0, 0},
		{"allocs-allreduce-8", "Allocations: 8 B Allreduce", pair, "allreduce", 8, allocations, alone, 0, 0},
		{"allocs-allreduce-1m", "Allocations: 1 MiB Allreduce", pair, "allreduce", miB, allocations, alone, 0, 0},
		{"allocs-rate-8", "Allocations: Isend or Irecv, and WaitAll", pair, "rate", 8, allocations, alone, 0, 1},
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
		{title: "Two links over one", of: cell{"links-2", goFace}, over: cell{"links-1", goFace}, limit: 1 / 1.8},
		{title: "C minus Go, 2 ranks: 8 B ping-pong", of: cell{"pingpong-8", cFace}, over: cell{"pingpong-8", goFace}, difference: true, limit: 0.15e-6},
	}
	for _, r := range table() {
		if r.meter == elapsed && r.runsOn(cFace) && (r.size >= miB || r.setup.ranks == 16) {
			list = append(list, comparison{title: "C over Go, " + r.title, of: cell{r.name, cFace}, over: cell{r.name, goFace}, limit: 1.1})
		}
	}
	return list
}

// sweep lists ping-pong from one byte and allreduce from one float32.
func sweep() []row {
	var rows []row
	for _, series := range []struct {
		work, title string
		first       int
	}{{"pingpong", "ping-pong", 1}, {"allreduce", "allreduce", 4}} {
		for size := series.first; size <= 64*miB; size *= 2 {
			rows = append(rows, row{
				name:  fmt.Sprint(series.work, "-", size),
				title: fmt.Sprintf("2 ranks: %s %s", formatBytes(float64(size)), series.title),
				setup: setup{ranks: 2}, work: series.work, size: size, meter: elapsed,
			})
		}
	}
	return rows
}
