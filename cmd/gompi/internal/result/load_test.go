package result

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
)

// The files are as the first release wrote them.
func TestTheFirstReleaseLoads(t *testing.T) {
	for _, kind := range []Kind{KindBench, KindInfo, KindTuning} {
		if f, err := Load("testdata/first-" + string(kind) + ".json"); err != nil || f.Kind != kind {
			t.Fatalf("%s: %+v, %v", kind, f, err)
		}
	}
	f, _ := Load("testdata/first-bench.json")
	if r := f.Bench.Rows[1]; r.Test != "allreduce" || r.Type != "float32" || r.Op != "sum" || r.Bytes != 1024 || r.AlgBW <= 0 || r.Predicted <= 0 {
		t.Errorf("%+v", r)
	}
	for text, kind := range map[string]Kind{`{"traceEvents":[]}`: KindTrace, "\ufeff" + `{"job":"a","pid":1}`: KindStatus} {
		if f, err := Parse([]byte(text)); err != nil || f.Kind != kind {
			t.Errorf("%s: %+v, %v", text, f, err)
		}
	}
}

func TestWhatIsWrittenLoads(t *testing.T) {
	d := &Doctor{
		Kind: KindDoctor, Version: Version, Nodes: []Node{{Name: "a"}, {Name: "b"}},
		Networks: []Network{{Name: Lanes, Links: []Link{{From: 1, Bandwidth: 2}}}},
	}
	var text bytes.Buffer
	if err := Write(&text, d); err != nil {
		t.Fatal(err)
	}
	if f, err := Parse(text.Bytes()); err != nil || !reflect.DeepEqual(f.Doctor, d) {
		t.Errorf("%+v, %v", f, err)
	}
}

func TestBadFilesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "not JSON",
		"{\n\n# allreduce":                       "line 3",
		"[]":                                     "not a result",
		`{"rows":[]}`:                            "not a result",
		`{"version":1}`:                          "not a result",
		`{"version":2,"rows":[]}`:                "version is 2",
		`{"version":1,"kind":"soup"}`:            `"soup"`,
		`{"version":1,"rows":[{"test":"rate"}]}`: "row 1",
		`{"version":1,"rows":[{"time":"3"}]}`:    "time",
		`{"version":1,"kind":"doctor","networks":[{"links":[{"to":1}]}]}`: "0 nodes",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", text, err, want)
		}
	}
}
