package units

import "testing"

func TestRate(t *testing.T) {
	for text, want := range map[string]Rate{
		"450GB/s": 450e9, "1Gbit/s": 125e6, "100 Gbps": 12.5e9, "8Mb/s": 1e6, "2.5kB": 2500, "1e9B/s": 1e9,
		"450": 0, "450G": 0, "0GB/s": 0, "-1GB/s": 0, "NaNB/s": 0, "InfB": 0, "1GiB/s": 0, "": 0,
	} {
		var got Rate
		if err := got.Set(text); got != want || (err == nil) != (want > 0) {
			t.Errorf("%q: %v, %v; want %v", text, got, err, want)
		}
	}
}
