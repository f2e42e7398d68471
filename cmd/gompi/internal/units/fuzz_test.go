package units

import (
	"math"
	"testing"
)

func FuzzFlagValues(f *testing.F) {
	f.Add("16 MiB")
	f.Add("1.5e2Gbit/s")
	f.Fuzz(func(t *testing.T, text string) {
		var size, again Size
		if size.Set(text) == nil && (again.Set(size.String()) != nil || again != size) {
			t.Errorf("%q came back as %v", text, again)
		}
		var rate Rate
		if rate.Set(text) == nil && !(rate > 0 && rate <= math.MaxFloat64) {
			t.Errorf("%q is the rate %v", text, rate)
		}
	})
}
