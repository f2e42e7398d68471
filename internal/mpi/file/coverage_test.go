package file

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gompi/gompi/internal/base/datatype"
)

func TestCoverageIsTheUnionOfItsRuns(t *testing.T) {
	var c coverage
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		unit, offset := 1<<random.IntN(5), random.IntN(9)
		want, lo, hi := make([]bool, 1<<15), none, 0
		var runs []datatype.Strided
		for range 1 + random.IntN(4) {
			s := datatype.Strided{Disp: offset + unit*random.IntN(200), Count: 1 + random.IntN(4), Length: unit * (1 + random.IntN(200))}
			s.Stride = s.Length + unit*random.IntN(3)
			for i := range s.Size() {
				want[s.Disp+i/s.Length*s.Stride+i%s.Length] = true
			}
			runs, lo, hi = append(runs, s), min(lo, s.Disp), max(hi, s.End())
		}
		c.set(runs, lo, hi)
		got := make([]bool, len(want))
		for start, end := range c.runs {
			if start > 0 && want[start-1] {
				t.Fatalf("seed %d: a range is split at %d", seed, start)
			}
			for i := start; i < end; i++ {
				got[i] = true
			}
		}
		if !slices.Equal(got, want) || c.hasGap(hi) != slices.Contains(want[lo:hi], false) {
			t.Fatalf("seed %d: the coverage of %v is wrong", seed, runs)
		}
	}
}
