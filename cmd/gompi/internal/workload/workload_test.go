package workload

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gompi/gompi/collectives"
	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpitest"
)

// The check must fail a call that does nothing, and count over all ranks.
func TestWrongCountsElements(t *testing.T) {
	const ranks, n = 3, 30
	results := map[string]int{
		"barrier": 0, "bcast": 2 * n, "reduce": n, "gather": n, "gatherv": n, "scatter": n, "scatterv": n,
		"reducescatter": n, "reducescatterv": n, "exscan": 2 * n,
	}
	mpitest.Run(t, ranks, func(world *mpi.Comm) error {
		runner, err := NewRunner(world, Options{Root: 1})
		if err != nil {
			return err
		}
		for _, k := range Collectives() {
			c, err := runner.Collective(k, k.Fit([]int{n * ElementSize}, ranks)[0])
			if err != nil {
				return err
			}
			want, listed := results[k.Name]
			if !listed {
				want = ranks * n
			}
			if got, err := c.Wrong(); got != 0 || err != nil {
				t.Errorf("%s: %d wrong, %v", k.Name, got, err)
			}
			c.Run = func() error { return nil }
			if got, err := c.Wrong(); got != want || err != nil {
				t.Errorf("%s that does nothing: %d wrong, %v; want %d", k.Name, got, err, want)
			}
		}
		return runner.Close()
	})
}

func TestOtherCasesThatDoNothingAreWrong(t *testing.T) {
	const ranks, n = 4, 24
	mpitest.Run(t, ranks, func(world *mpi.Comm) error {
		r, err := NewRunner(world, Options{Window: 3})
		if err != nil {
			return err
		}
		pair, bytes := Pair{0, 2}, n*ElementSize
		window := func(a Access, streamed bool) func() (*Case, error) {
			return func() (*Case, error) { return r.OneSided(OneSided{pair, a, streamed, Flush}, bytes) }
		}
		for i, test := range []struct {
			make func() (*Case, error)
			want int
		}{
			{func() (*Case, error) { return r.PingPong(pair, bytes) }, 2 * n},
			{func() (*Case, error) { return r.Stream([]Pair{pair, {1, 3}}, bytes) }, 6 * n},
			{func() (*Case, error) { return r.TwoWayStream([]Pair{pair}, bytes) }, 6 * n},
			{func() (*Case, error) { return r.Neighbors(Halo, 3, bytes) }, ranks * n},
			{func() (*Case, error) { return r.Sparse(2, bytes) }, ranks * n},
			{window(Put, true), 3 * n},
			{window(Get, false), n},
			{window(Accumulate, false), n},
			{window(FetchAndOp, false), 2},
			{window(CompareAndSwap, false), 2},
		} {
			c, err := test.make()
			if err != nil {
				return err
			}
			if got, err := c.Wrong(); got != 0 || err != nil {
				t.Errorf("case %d: %d wrong, %v", i, got, err)
			}
			c.Run = func() error { return nil }
			if got, err := c.Wrong(); got != test.want || err != nil {
				t.Errorf("case %d that does nothing: %d wrong, %v; want %d", i, got, err, test.want)
			}
			if err := c.Close(); err != nil {
				return err
			}
		}
		return r.Close()
	})
}

var operations = []string{"sum", "prod", "min", "max", "band", "bor", "bxor"}

func TestEveryTypeAndOperation(t *testing.T) {
	mpitest.Run(t, 5, func(world *mpi.Comm) error {
		for _, name := range Types() {
			for i, op := range operations {
				r, err := NewRunner(world, Options{Type: name, Op: op})
				if bitwise := i > 3; (err != nil) != (bitwise && strings.Contains(name, "float")) {
					t.Errorf("%s of %s: %v", op, name, err)
				}
				if err != nil {
					continue
				}
				c, err := r.Collective(Collective{Name: "scan", Operation: collectives.Scan}, 4096)
				if err != nil {
					return err
				}
				if wrong, err := c.Wrong(); wrong != 0 || err != nil {
					t.Errorf("%s of %s: %d wrong, %v", op, name, wrong, err)
				}
				if err := r.Close(); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func TestResultsFitNarrowTypesOnAnyRanks(t *testing.T) {
	for _, op := range operations {
		for _, ranks := range []int{1, 2, 15, 16, 17, 1000, 4096} {
			results, distinct := reductionOf(op, 127).over(0, ranks, ranks), map[int]bool{}
			for i := range 1000 {
				distinct[results(i)] = true
				if results(i) < 0 || results(i) > 127 {
					t.Fatalf("%s on %d ranks gives %d", op, ranks, results(i))
				}
			}
			if len(distinct) < 2 {
				t.Errorf("%s on %d ranks gives the same everywhere, so it checks little", op, ranks)
			}
		}
	}
}

func TestQuantiles(t *testing.T) {
	h := newHistogram()
	for i := 1; i <= 1000; i++ {
		h.add(float64(i) * 1e-6)
	}
	for fraction, want := range map[float64]float64{0.5: 500e-6, 0.99: 990e-6} {
		if got := h.quantile(fraction); math.Abs(got/want-1) > 0.005 {
			t.Errorf("the %v quantile is %v, want %v", fraction, got, want)
		}
	}
}

func TestFit(t *testing.T) {
	for _, k := range Collectives() {
		want := map[string][]int{"barrier": {0}, "allreduce": {8, 16, 32, 64}, "alltoall": {20, 60}}[k.Name]
		if got := k.Fit([]int{8, 16, 32, 65}, 5); want != nil && !slices.Equal(got, want) {
			t.Errorf("%s: %v, want %v", k.Name, got, want)
		}
	}
}

func TestScoreSurvivesAChangeOfSpeed(t *testing.T) {
	candidates := []Candidate{
		{samples: []float64{16, 16, 99}}, // dropped before the machine sped up
		{samples: []float64{12, 12, 12, 6, 6, 6, 6}},
		{samples: []float64{8, 8, 8, 4, 40, 4, 4}},
	}
	score(candidates, []*Candidate{&candidates[1], &candidates[2]})
	for i, want := range []float64{8, 6, 4} {
		if got := candidates[i].Seconds; got != want {
			t.Errorf("candidate %d: %v, want %v", i, got, want)
		}
	}
}
