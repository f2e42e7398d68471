package compare

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gompi/gompi/cmd/gompi/internal/result"
)

const sizes = 22

// sweep returns a run of two tests whose times are multiplied by factor.
func sweep(factor func(test string, size int) float64) *result.Bench {
	b := new(result.Bench)
	for _, test := range []string{"latency", "allreduce"} {
		for size := range sizes {
			b.Rows = append(b.Rows, result.Row{Test: test, Bytes: 8 << size, Timing: result.Timing{Time: float64(1+size*size) * factor(test, size)}})
		}
	}
	return b
}

func steady(string, int) float64 { return 1 }

func benches(list ...*result.Bench) *side {
	s := &side{kind: result.KindBench}
	for _, b := range list {
		r, _ := extract(&result.File{Kind: s.kind, Bench: b})
		s.runs = append(s.runs, r)
	}
	return s
}

// changed returns the figures that are not the same, as "series point verdict".
func changed(t *testing.T, before, after *side) (list []string) {
	t.Helper()
	r, err := compare(before, after, 0.1)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range r.Figures {
		if c.Verdict != same {
			list = append(list, c.Series+" "+c.Point+" "+string(c.Verdict))
		}
	}
	return list
}

// These runs have no batches, like those of the first release.
func TestNoiseIsSeldomAChangeAndARegressionIs(t *testing.T) {
	const seeds = 200
	alarms, misses := 0, 0
	for seed := range uint64(seeds) {
		random := rand.New(rand.NewPCG(seed, 0))
		deviation := 0.1 * random.Float64()
		noisy := func(string, int) float64 { return math.Exp(deviation * random.NormFloat64()) }
		before := benches(sweep(noisy))
		if len(changed(t, before, benches(sweep(noisy)))) > 0 {
			alarms++
		}
		found := changed(t, before, benches(sweep(func(test string, size int) float64 {
			if test == "allreduce" && size >= 12 {
				return 3 * noisy(test, size)
			}
			return noisy(test, size)
		})))
		if !slices.Contains(found, "allreduce 1 MiB worse") {
			misses++
		}
	}
	if alarms > seeds/20 || misses > seeds/50 {
		t.Errorf("in %d pairs of runs, %d false alarms and %d misses", seeds, alarms, misses)
	}
}

func TestWhatCountsAsAChange(t *testing.T) {
	one := func(factor float64, batches ...float64) *result.Bench {
		b := sweep(steady)
		b.Rows[0].Time, b.Rows[0].Batches = factor, batches
		return b
	}
	for name, test := range map[string]struct {
		before, after *side
		want          []string
	}{
		"below the threshold":   {benches(one(1)), benches(one(1.09)), nil},
		"one size is slower":    {benches(one(1)), benches(one(1.2)), []string{"latency 8 B worse"}},
		"one size is faster":    {benches(one(1)), benches(one(0.8)), []string{"latency 8 B better"}},
		"one batch was stalled": {benches(one(1)), benches(one(2, 1, 1, 1, 1, 1, 1, 1, 9)), nil},
		"all batches are slow":  {benches(one(1)), benches(one(2, 1.9, 2.1, 2, 2)), []string{"latency 8 B worse"}},
		"runs that vary":        {benches(one(1), one(1.5), one(0.8)), benches(one(1.4)), nil},
		"runs that agree":       {benches(one(1), one(1.01), one(0.99)), benches(one(1.4)), []string{"latency 8 B worse"}},
	} {
		if got := changed(t, test.before, test.after); !slices.Equal(got, test.want) {
			t.Errorf("%s: %q, want %q", name, got, test.want)
		}
	}
	if got := changed(t, benches(sweep(steady)), benches(sweep(func(string, int) float64 { return 1.3 }))); len(got) != 2*sizes {
		t.Errorf("all sizes are slower, and only these count: %q", got)
	}
}

func TestDoctorsFindingsAndSpeeds(t *testing.T) {
	doctor := func(bandwidth float64, findings ...result.Finding) *side {
		r, _ := extract(&result.File{Kind: result.KindDoctor, Doctor: &result.Doctor{
			Nodes: []result.Node{{Name: "a"}, {Name: "b"}}, Findings: findings,
			Networks: []result.Network{{Name: "lanes", Links: []result.Link{{To: 1, Bandwidth: bandwidth}}}},
		}})
		return &side{kind: result.KindDoctor, runs: []*run{r}}
	}
	slow := func(node, text string) result.Finding { return result.Finding{Nodes: []string{node}, Text: text} }
	before, after := doctor(1, slow("b", "b at 5%")), doctor(0.5, slow("a", "a at 9%"), slow("b", "b at 6%"))
	if got, want := changed(t, before, after), []string{"lanes sending a worse", "lanes receiving b worse"}; !slices.Equal(got, want) {
		t.Errorf("%q, want %q", got, want)
	}
	if r, _ := compare(before, after, 0.1); r.Regressions != 3 || !slices.Equal(r.NewFaults, []string{"a at 9%"}) || r.GoneFaults != nil {
		t.Errorf("%+v", r)
	}
}

func TestFilesOfTheFirstRelease(t *testing.T) {
	for _, kind := range []string{"bench", "info", "tuning"} {
		s, err := load("../result/testdata/first-" + kind + ".json")
		if err != nil {
			t.Fatal(err)
		}
		if r, err := compare(s, s, 0); err != nil || len(r.Figures) < 3 || r.Regressions != 0 || r.Conditions != nil {
			t.Errorf("%s: %+v, %v", kind, r, err)
		}
	}
}
