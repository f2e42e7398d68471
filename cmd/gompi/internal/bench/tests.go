package bench

import (
	"fmt"

	"github.com/gompi/gompi/cmd/gompi/internal/workload"
	"github.com/gompi/gompi/collectives"
)

// A test makes a case for each size. To add one, list it in tests, and its own flags in flags.go.
type test struct {
	name, about string
	// alias is another name, or "".
	alias string
	// flags names those that it takes beyond the common ones.
	flags []string
	// make returns the case that is nearest to a size. One that has the size of the case before is left out.
	make func(r *workload.Runner, o *options, bytes int) (*workload.Case, error)
	// operation is set for a collective that has algorithms.
	operation collectives.Operation
	// needsTwo is set if it cannot run on one rank, and hostOnly if not on a GPU's memory.
	needsTwo, hostOnly bool
	// whole is set if it has no intra-node and inter-node parts.
	whole bool
}

func tests() []test {
	list := append(messageTests(), collectiveTests(false)...)
	list = append(list, exchangeTests()...)
	list = append(list, oneSidedTests()...)
	return append(list, collectiveTests(true)...)
}

func messageTests() []test {
	type maker func(*workload.Runner, []workload.Pair, int) (*workload.Case, error)
	between := func(name, about string, pairs func(*options, int) []workload.Pair, newCase maker, flags ...string) test {
		return test{name: name, about: about, flags: flags, needsTwo: true, make: func(r *workload.Runner, o *options, bytes int) (*workload.Case, error) {
			return newCase(r, pairs(o, r.Topology.Ranks), bytes)
		}}
	}
	pingPong, stream, twoWay := (*workload.Runner).PingPongs, (*workload.Runner).Stream, (*workload.Runner).TwoWayStream
	rate := between("rate", "streams from the first half of the ranks to the second", halves, stream, "pairs", "window")
	rate.alias = "multibandwidth"
	return []test{
		between("latency", "ping-pong between two ranks, one way", onePair, pingPong, "peer"),
		between("bandwidth", "a stream of messages between two ranks", onePair, stream, "peer", "window"),
		rate,
		between("bibandwidth", "streams in both directions between two ranks", onePair, twoWay, "peer", "window"),
		between("multilatency", "ping-pongs between the first half of the ranks and the second", halves, pingPong, "pairs"),
		between("bisection", "streams in both directions between the two halves", halves, twoWay, "pairs", "window"),
	}
}

func onePair(o *options, ranks int) []workload.Pair {
	if o.peer == 0 {
		return []workload.Pair{{From: 0, To: ranks - 1}}
	}
	return []workload.Pair{{From: 0, To: o.peer}}
}

func halves(o *options, ranks int) []workload.Pair {
	pairs := make([]workload.Pair, ranks/2)
	for i := range pairs {
		pairs[i] = workload.Pair{From: i, To: ranks - len(pairs) + i}
	}
	if o.pairs > 0 {
		return pairs[:min(o.pairs, len(pairs))]
	}
	return pairs
}

func collectiveTests(nonblocking bool) (list []test) {
	for _, k := range workload.Collectives() {
		k.Nonblocking = nonblocking
		t := test{
			name: k.Name, about: "the collective", operation: k.Operation, flags: []string{"root", "in-place", "algorithm", "compare"},
			make: func(r *workload.Runner, _ *options, bytes int) (*workload.Case, error) { return r.Collective(k, bytes) },
		}
		if nonblocking {
			t.name, t.about = "i"+k.Name, "the nonblocking collective, and its overlap with computation"
		}
		if k.Reduces() {
			t.flags = append(t.flags, "op")
		}
		list = append(list, t)
	}
	return list
}

func exchangeTests() []test {
	onGrid := func(name, call string, kind workload.Exchange) test {
		return test{
			name: name, about: fmt.Sprintf("%s with the neighbours on a periodic grid", call), flags: []string{"dims"}, needsTwo: true,
			make: func(r *workload.Runner, o *options, bytes int) (*workload.Case, error) {
				return r.Neighbors(kind, o.dims, bytes)
			},
		}
	}
	return []test{
		onGrid("halo", "Irecv and Isend", workload.Halo),
		onGrid("neighborallgather", "the collective", workload.NeighborAllgather),
		onGrid("neighboralltoall", "the collective", workload.NeighborAlltoall),
		{
			name: "sparse", about: "AlltoallSparse to a few scattered ranks", flags: []string{"neighbors"}, needsTwo: true, hostOnly: true,
			make: func(r *workload.Runner, o *options, bytes int) (*workload.Case, error) {
				return r.Sparse(o.neighbors, bytes)
			},
		},
	}
}

func oneSidedTests() []test {
	window := func(name, about string, access workload.Access, streamed bool, flags ...string) test {
		return test{
			name: name, about: about, flags: append(flags, "peer", "sync"), needsTwo: true,
			make: func(r *workload.Runner, o *options, bytes int) (*workload.Case, error) {
				pair := onePair(o, r.Topology.Ranks)[0]
				return r.OneSided(workload.OneSided{Pair: pair, Access: access, Streamed: streamed, Sync: workload.Sync(o.sync)}, bytes)
			},
		}
	}
	return []test{
		window("put", "one Put and its completion", workload.Put, false),
		window("get", "one Get and its completion", workload.Get, false),
		window("accumulate", "one Accumulate and its completion", workload.Accumulate, false, "op"),
		window("putbandwidth", "a stream of Puts", workload.Put, true, "window"),
		window("getbandwidth", "a stream of Gets", workload.Get, true, "window"),
		window("fetchop", "FetchAndOp on one element", workload.FetchAndOp, false, "op"),
		window("compareswap", "CompareAndSwap on one element", workload.CompareAndSwap, false),
	}
}

// fileTests are not among tests, so that "all" writes no file.
func fileTests() []test {
	onFile := func(name, about string, write, array bool, flags ...string) test {
		return test{
			name: name, about: about, flags: append(flags, "dir", "piece"), whole: true,
			make: func(r *workload.Runner, o *options, bytes int) (*workload.Case, error) {
				files := o.files
				files.Write, files.Array, files.Piece = write, array, int(o.piece)
				return r.Files(files, bytes)
			},
		}
	}
	return []test{
		onFile("filewrite", "all ranks write their pieces of one open file", true, false, "independent", "fsync"),
		onFile("fileread", "all ranks read their pieces of one open file", false, false, "independent"),
		onFile("writearray", "a durable checkpoint by WriteArray", true, true),
		onFile("readarray", "a restart by ReadArray", false, true),
	}
}
