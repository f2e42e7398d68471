package algorithm_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"github.com/gompi/gompi/collectives/internal/algorithm"
	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/device/simulated"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/collectives/reduce"
	"github.com/gompi/gompi/internal/collectives/schedule"
)

func always(a algorithm.Algorithm) func(schedule.Shape) algorithm.Algorithm {
	return func(schedule.Shape) algorithm.Algorithm { return a }
}

func newTrial(kind schedule.Kind, count, ranks int) *trial {
	tr := &trial{kind: kind, kernel: builtinSum(), count: count}
	tr.build(rand.New(rand.NewPCG(uint64(count), 3)), ranks)
	return tr
}

func TestFloatBitsDoNotDependOnRankOrTiming(t *testing.T) {
	for _, nodes := range [][]int{{0, 0, 0}, {0, 0, 0, 0, 0, 0, 0}, {0, 1, 2, 0, 1, 2, 0, 3, 4}} {
		for a := range algorithm.Algorithm(algorithm.Algorithms) {
			for _, count := range []int{5, 5000, 70000} {
				var first []byte
				for seed := range uint64(3) {
					s := newSimulator(seed, nodes, schedule.Cluster{Shared: true, Reducers: 2})
					tr := &trial{kind: schedule.Allreduce, kernel: must(reduce.Builtin(reduce.Sum, reduce.Float32)), count: count}
					if a.WhyUnusable(tr.shape(), &s.cluster) != "" {
						break
					}
					random := rand.New(rand.NewPCG(4, 5))
					tr.build(random, len(nodes))
					for _, c := range tr.calls {
						for i, values := 0, unsafe.Slice((*float32)(c.Send.Base), count); i < count; i++ {
							values[i] = random.Float32() - 0.5
						}
					}
					tr.start(t, s.open(0, always(a)))
					s.run()
					s.close()
					for rank, result := range tr.results {
						got, _ := result.Bytes()
						if first == nil {
							first = got
						}
						if tr.ended != len(nodes) || !bytes.Equal(got, first) {
							t.Fatalf("%v of %d on %v: rank %d differs in run %d", a, count, nodes, rank, seed)
						}
					}
				}
			}
		}
	}
}

func TestShortLivedQueuesReuseTheirSegment(t *testing.T) {
	s := newSimulator(1, make([]int, 5), schedule.Cluster{Shared: true})
	defer s.close()
	for round := range 200 {
		queues := s.open(round, always(algorithm.Shared))
		tr := newTrial([]schedule.Kind{schedule.Bcast, schedule.Allreduce, schedule.Gather}[round%3], 1+round, 5)
		tr.start(t, queues)
		for _, queue := range queues {
			queue.Close()
		}
		s.run()
		if err := tr.check(); err != nil {
			t.Fatal(err)
		}
	}
	if len(s.mappings) != 1 {
		t.Errorf("%d segments were allocated, want 1", len(s.mappings))
	}
	for _, p := range s.peers {
		p.engine.Close()
	}
	if len(s.segments) != 0 {
		t.Errorf("%d segments are still held", len(s.segments))
	}
}

func TestQueuesDoNotWaitForEachOther(t *testing.T) {
	s := newSimulator(1, []int{0, 0, 1, 1}, schedule.Cluster{Shared: true})
	defer s.close()
	first, second := s.open(1, always(algorithm.Ring)), s.open(2, always(algorithm.Ring))
	held, free := newTrial(schedule.Allreduce, 10, 4), newTrial(schedule.Allreduce, 20, 4)
	for rank := range 3 {
		held.startAt(t, rank, first[rank])
	}
	free.start(t, second)
	s.run()
	if err := free.check(); err != nil || held.ended != 0 {
		t.Fatalf("the second queue gave %v, and %d ranks left the first early", err, held.ended)
	}
	held.startAt(t, 3, first[3])
	s.run()
	if err := held.check(); err != nil {
		t.Fatal(err)
	}
}

func TestAbortEndsWhatWaitsForAnAbsentRank(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 6))
		ranks := 2 + random.IntN(7)
		s := newSimulator(seed, placement(random, ranks), schedule.Cluster{Shared: seed%3 > 0, ChunkLimit: 512})
		tr := randomTrial(random, &s.cluster, 8000)
		tr.build(random, ranks)
		queues, absent := s.open(0, always(tr.algorithm)), random.IntN(ranks)
		for rank, queue := range queues {
			if rank != absent {
				tr.startAt(t, rank, queue)
			}
		}
		s.run()
		for _, queue := range queues {
			queue.Abort(errs.ProcFailed)
			queue.Close()
		}
		s.run()
		if tr.ended != ranks-1 || len(s.waiting) != 0 {
			t.Fatalf("seed %d, %v: %d of %d ranks ended, and %d messages wait", seed, tr, tr.ended, ranks-1, len(s.waiting))
		}
		if len(s.segments) != 0 {
			t.Fatalf("seed %d, %v: %d segments are still held", seed, tr, len(s.segments))
		}
		s.close()
	}
}

func TestRanksThatDisagreeGetAnError(t *testing.T) {
	for _, c := range []struct {
		kind      schedule.Kind
		algorithm algorithm.Algorithm
		ranks     int
	}{
		{schedule.Allreduce, algorithm.Shared, 2},
		{schedule.Allreduce, algorithm.Shared, 6},
		{schedule.Bcast, algorithm.Shared, 3},
		{schedule.Bcast, algorithm.Binomial, 3},
		{schedule.Allreduce, algorithm.Reducers, 3},
		{schedule.Gather, algorithm.Linear, 3},
	} {
		s := newSimulator(1, make([]int, c.ranks), schedule.Cluster{Shared: true, Reducers: 1})
		tr := newTrial(c.kind, 4, c.ranks)
		tr.calls[0] = newTrial(c.kind, 5, c.ranks).calls[0]
		queues := s.open(0, always(c.algorithm))
		tr.start(t, queues)
		s.run()
		s.letTimePass(queues)
		s.close()
		if !slices.ContainsFunc(tr.outcomes, func(err error) bool { return errors.Is(err, errs.Count) }) {
			t.Errorf("%v by %v on %d ranks gave %v, want a count error", c.kind, c.algorithm, c.ranks, tr.outcomes)
		}
	}
}

func TestScriptMixesMessagesAndCollectives(t *testing.T) {
	const ranks = 4
	s := newSimulator(1, make([]int, ranks), schedule.Cluster{Shared: true})
	defer s.close()
	queues := s.open(0, always(algorithm.Shared))
	got := make([][]byte, ranks)
	for rank, queue := range queues {
		passed, before := make([]byte, 1), (rank+ranks-1)%ranks
		got[rank] = make([]byte, ranks)
		o := &schedule.Operation{Owner: onDone(func(err error) {
			if err != nil {
				t.Error(err)
			}
		})}
		err := o.Prepare(&schedule.Call{Kind: schedule.Script, Steps: []schedule.Step{
			{Do: schedule.StepRecv, Buffer: datatype.Of(passed), Peer: before, Source: before},
			{Do: schedule.StepSend, Buffer: datatype.Of([]byte{byte(rank)}), Peer: (rank + 1) % ranks, Source: rank},
			{Do: schedule.StepFunc, Func: func() error { passed[0] += 10; return nil }},
			{Do: schedule.StepCall, Call: &schedule.Call{Kind: schedule.Allgather, Send: datatype.Of(passed), Recv: datatype.Of(got[rank])}},
		}}, rank, ranks)
		if err != nil {
			t.Fatal(err)
		}
		queue.Enqueue(o)
	}
	s.run()
	for rank := range got {
		if want := []byte{13, 10, 11, 12}; !bytes.Equal(got[rank], want) {
			t.Errorf("rank %d has %v, want %v", rank, got[rank], want)
		}
	}
}

func TestReduceRequestRoundTrip(t *testing.T) {
	want := schedule.ReduceRequest{Context: 1 << 40, FirstRank: 1, Tag: 2, Peer: 3, Reducer: 9, Node: 5, Nodes: 6, Length: 7, Op: reduce.Max, Elem: reduce.Float64, WantResult: true}
	var got schedule.ReduceRequest
	if err := got.Decode(want.Append(nil), 8); err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	want.Length = schedule.MaxReduceLength + 1
	if got.Decode(want.Append(nil), 8) == nil || got.Decode([]byte{1}, 8) == nil {
		t.Error("an oversized or short request was accepted")
	}
}

// Once a queue has its segment, the last rank to enter ends within Start.
func TestStartFinishesWhatNeedsNoWaiting(t *testing.T) {
	for ranks := 2; ranks <= 4; ranks++ {
		s := newSimulator(1, make([]int, ranks), schedule.Cluster{Shared: true})
		queues := s.open(0, always(algorithm.Shared))
		for round := range 12 {
			tr := &trial{kind: schedule.Allreduce, kernel: builtinSum(), count: 3 + round/6*500, inPlace: round/3%2 == 1}
			tr.build(rand.New(rand.NewPCG(uint64(round), 7)), ranks)
			tr.start(t, queues)
			if want := min(round, 1); tr.ended != want {
				t.Errorf("%d ranks, round %d: %d ended at once, want %d", ranks, round, tr.ended, want)
			}
			s.run()
			if err := tr.check(); err != nil {
				t.Error(err)
			}
		}
		s.close()
	}
}

func TestAbortWaitsForTheDeviceLeaderThatWritesItsBuffer(t *testing.T) {
	for steps := range 20 {
		s := newSimulator(1, []int{0, 0}, schedule.Cluster{Shared: true})
		d := s.addDevices(simulated.Config{Devices: 1}) // rank 0 is the device leader
		queues := s.open(0, always(algorithm.Shared))
		tr := &trial{kind: schedule.Allreduce, kernel: builtinSum(), count: 40_000, forms: []form{onDevice, onDevice}}
		tr.build(rand.New(rand.NewPCG(1, 2)), 2)
		d.adopt(tr)
		tr.start(t, queues)
		for step := range steps {
			queues[step%2].Advance()
			runtime.Gosched() // mappings open in the background
		}
		queues[1].Abort(errs.Revoked)
		for turn := 0; ; turn++ {
			if _, idle := queues[1].Advance(); idle {
				break
			}
			queues[0].Advance()
			if turn == 2 {
				queues[0].Abort(errs.Revoked)
			}
		}
		result, _ := onHost(tr.results[1]).Bytes()
		clear(result)
		for range 5 {
			queues[0].Advance()
		}
		if slices.Max(result) != 0 {
			t.Errorf("aborted after %d steps, rank 1 had its buffer written after it returned", steps)
		}
		d.close(t)
		s.close()
	}
}

// A rank that has given its part goes on, for many calls, before the others have entered any.
func TestGiversOfShortCollectivesRunAhead(t *testing.T) {
	const ranks, calls = 5, 300
	for kind, giver := range map[schedule.Kind]int{
		schedule.Bcast: 0, schedule.Scatter: 0, schedule.Reduce: 3, schedule.Gather: 3, schedule.Scan: 0, schedule.Exscan: 0,
	} {
		s := newSimulator(1, make([]int, ranks), schedule.Cluster{Shared: true})
		queues := s.open(0, always(algorithm.Shared))
		trials := make([]*trial, 2*calls+1)
		for i := range trials {
			trials[i] = &trial{kind: kind, kernel: builtinSum(), count: 1}
			trials[i].build(rand.New(rand.NewPCG(uint64(i), 7)), ranks)
		}
		trials[0].start(t, queues) // hands out the segment
		s.run()
		for i, tr := range trials[1:] {
			tr.startAt(t, giver, queues[giver])
			if i < calls && tr.ended != 1 {
				t.Fatalf("%v: rank %d waits in call %d", kind, giver, i)
			}
		}
		if last := trials[2*calls]; last.ended != 0 {
			t.Errorf("%v: rank %d has overwritten posts that nobody has read", kind, giver)
		}
		for _, tr := range trials[1:] {
			for rank := range ranks {
				if rank != giver {
					tr.startAt(t, rank, queues[rank])
				}
			}
		}
		s.run()
		for _, tr := range trials {
			if err := tr.check(); err != nil {
				t.Fatal(err)
			}
		}
		s.close()
	}
}
