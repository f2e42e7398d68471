package schedule

import (
	"reflect"
	"testing"
)

func FuzzReport(f *testing.F) {
	f.Add((&report{runs: []run{{First: 1}}, counts: []int64{4, 8}}).encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		r, rest, err := decodeReport(data)
		if err != nil {
			return
		}
		encoded := r.encode()
		if again, _, err := decodeReport(encoded); err != nil || !reflect.DeepEqual(again, r) || len(encoded)+len(rest) != len(data) {
			t.Errorf("%+v came back as %+v, %v", r, again, err)
		}
		for _, each := range r.runs {
			if each.Args.describe(4) == "" {
				t.Errorf("%+v has no description", each)
			}
		}
	})
}

func FuzzReduceRequest(f *testing.F) {
	f.Add((&ReduceRequest{Context: 9, Peer: 3, Node: 1, Nodes: 2, Length: 8, WantResult: true}).Append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		const ranks = 4
		var r, again ReduceRequest
		if r.Decode(data, ranks) == nil && (again.Decode(r.Append(nil), ranks) != nil || again != r || max(r.Peer, r.Node) >= ranks) {
			t.Errorf("%+v came back as %+v", r, again)
		}
	})
}
