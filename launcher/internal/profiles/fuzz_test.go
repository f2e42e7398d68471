package profiles

import (
	"bytes"
	"testing"

	"github.com/google/pprof/profile"
)

// A rank's profile is refused, or the merged one can be read.
func FuzzProfile(f *testing.F) {
	var seed bytes.Buffer
	function := &profile.Function{ID: 1, Name: "main.main"}
	location := &profile.Location{ID: 1, Line: []profile.Line{{Function: function}}}
	cpu := &profile.ValueType{Type: "cpu", Unit: "nanoseconds"}
	p := &profile.Profile{SampleType: []*profile.ValueType{cpu}, PeriodType: cpu, Function: []*profile.Function{function},
		Location: []*profile.Location{location}, Sample: []*profile.Sample{{Location: []*profile.Location{location}, Value: []int64{5}}}}
	if err := p.WriteUncompressed(&seed); err != nil {
		f.Fatal(err)
	}
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		var m Merger
		var merged bytes.Buffer
		m.Replace(Source{Rank: 1}, data)
		if m.Add(Source{}, seed.Bytes()) != nil || m.Write(&merged) != nil {
			return
		}
		if _, err := profile.Parse(&merged); err != nil {
			t.Error(err)
		}
	})
}
