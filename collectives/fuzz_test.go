package collectives_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/gompi/gompi/collectives"
)

// A tuning file that is accepted gives every operation an algorithm and a time, and can be written again.
func FuzzTuning(f *testing.F) {
	f.Add(`{"version":2,"node":{"latency":1e-6,"bandwidth":8e9},"network":{"latency":2e-5,"bandwidth":1e9},"uplinks":[{"latency":1e-6,"bandwidth":2e9}],`+
		`"racks":{"a":"row/rack"},"links":2,"rules":[{"operation":"allreduce","ranks":16,"maxBytes":4096,"algorithm":"ring"}]}`, "bcast=tree,ring")
	f.Fuzz(func(t *testing.T, file, forced string) {
		tuning, err := collectives.ReadTuning(strings.NewReader(file))
		if err == nil {
			tuning, err = tuning.Force(forced)
		}
		if err != nil {
			return
		}
		topology := collectives.Topology{Ranks: 16, Nodes: 4, NUMA: 2}
		topology.Racks[0].Groups = 2
		for _, op := range collectives.Operations() {
			if e, err := tuning.Choose(topology, collectives.Work{Operation: op, Bytes: 1 << 20}); err != nil || e.Time() < 0 {
				t.Errorf("%s: %+v, %v", op, e, err)
			}
		}
		var written bytes.Buffer
		if err := tuning.Write(&written); err != nil {
			t.Fatal(err)
		}
		if _, err := collectives.ReadTuning(&written); err != nil {
			t.Error(err)
		}
	})
}
