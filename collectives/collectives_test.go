package collectives_test

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/gompi/gompi/collectives"
)

func choose(t *testing.T, tuning *collectives.Tuning, top collectives.Topology, w collectives.Work) collectives.Estimate {
	t.Helper()
	e, err := tuning.Choose(top, w)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func force(t *testing.T, tuning *collectives.Tuning, list string) *collectives.Tuning {
	t.Helper()
	forced, err := tuning.Force(list)
	if err != nil {
		t.Fatal(err)
	}
	return forced
}

func TestRingCostsFollowTheFormula(t *testing.T) {
	const size, nodes, bandwidth = 32 << 20, 8, 450e9
	tuning := collectives.DefaultTuning()
	tuning.Node.Bandwidth, tuning.Network.Bandwidth = bandwidth, bandwidth
	once := float64(size) * (nodes - 1) / (nodes * bandwidth) * 1e9
	for op, times := range map[collectives.Operation]float64{collectives.Allgather: 1, collectives.ReduceScatter: 1, collectives.Allreduce: 2} {
		for _, top := range []collectives.Topology{{Ranks: nodes, Nodes: nodes}, {Ranks: nodes, Nodes: 1}} {
			got := choose(t, force(t, tuning, "ring"), top, collectives.Work{Operation: op, Bytes: size}).Transfer
			if want := time.Duration(once * times); (got - want).Abs() > 2 {
				t.Errorf("%s on %+v: %v, want %v", op, top, got, want)
			}
		}
	}
}

func TestSlowestLevelBoundsAHierarchy(t *testing.T) {
	top, work := collectives.Topology{Ranks: 16, Nodes: 4}, collectives.Work{Operation: collectives.Allreduce, Bytes: 64 << 20}
	for _, speeds := range [][2]float64{{1e8, 1e10}, {1e10, 1e8}} {
		tuning := collectives.DefaultTuning()
		tuning.Node.Bandwidth, tuning.Network.Bandwidth = speeds[0], speeds[1]
		got := choose(t, force(t, tuning, "ring"), top, work).Transfer.Seconds()
		if want := 1.5 * float64(work.Bytes) / 1e8; got < want*0.999 || got > want*1.01 {
			t.Errorf("bandwidths %v: %g s, want %g", speeds, got, want)
		}
	}
}

func TestDefaultChoices(t *testing.T) {
	type (
		top  = collectives.Topology
		work = collectives.Work
	)
	cluster, withReducers := top{Ranks: 16, Nodes: 4}, top{Ranks: 16, Nodes: 4, Reducers: 4}
	for _, c := range []struct {
		top  top
		work work
		want collectives.Algorithm
	}{
		{top{Ranks: 16, Nodes: 1}, work{Operation: "allreduce", Bytes: 16 << 20}, "shared"},
		{top{Ranks: 16, Nodes: 1}, work{Operation: "alltoall", Bytes: 16 << 10}, "shared"},
		{top{Ranks: 16, Nodes: 1}, work{Operation: "alltoall", Bytes: 64 << 20}, "pairwise"},
		{top{Ranks: 16, Nodes: 1, NoSharedMemory: true}, work{Operation: "barrier"}, "doubling"},
		{cluster, work{Operation: "allreduce", Bytes: 8}, "doubling"},
		{top{Ranks: 20, Nodes: 5}, work{Operation: "allreduce", Bytes: 16 << 20}, "ring"},
		{top{Ranks: 20, Nodes: 5}, work{Operation: "allreduce", Bytes: 16 << 20, Ordered: true}, "halving"},
		{top{Ranks: 4000, Nodes: 500}, work{Operation: "allreduce", Bytes: 64 << 20}, "tree"},
		{withReducers, work{Operation: "allreduce", Bytes: 16 << 20}, "reducers"},
		{withReducers, work{Operation: "allreduce", Bytes: 8}, "doubling"},
		{cluster, work{Operation: "bcast", Bytes: 8}, "binomial"},
		{cluster, work{Operation: "bcast", Bytes: 64 << 20}, "ring"},
		{cluster, work{Operation: "alltoall", Bytes: 1 << 10}, "aggregated"},
		{top{Ranks: 256, Nodes: 256}, work{Operation: "alltoall", Bytes: 1 << 10}, "bruck"},
		{cluster, work{Operation: "alltoall", Bytes: 64 << 20}, "pairwise"},
	} {
		if got := choose(t, collectives.DefaultTuning(), c.top, c.work); got.Algorithm != c.want {
			t.Errorf("%+v on %+v: %s, want %s", c.work, c.top, got.Algorithm, c.want)
		}
	}
}

func TestEveryOperationHasAnAlgorithmEverywhere(t *testing.T) {
	tuning := collectives.DefaultTuning()
	for _, op := range collectives.Operations() {
		for _, top := range []collectives.Topology{
			{Ranks: 1, Nodes: 1}, {Ranks: 7, Nodes: 1}, {Ranks: 7, Nodes: 1, NoSharedMemory: true},
			{Ranks: 7, Nodes: 3, Interleaved: true}, {Ranks: 1 << 20, Nodes: 1 << 12, Reducers: 8},
		} {
			for _, w := range []collectives.Work{{}, {Bytes: 1 << 40}, {Bytes: 1 << 30, ElementSize: 1 << 24, Ordered: true}} {
				w.Operation = op
				list, err := tuning.Explain(top, w)
				if err != nil || len(list) != len(op.Algorithms()) || list[0].Obstacle != "" || list[0].Time() < 0 || list[0] != choose(t, tuning, top, w) {
					t.Errorf("%+v on %+v: %+v, %v", w, top, list, err)
				}
			}
		}
	}
}

func TestChooseDoesNotAllocate(t *testing.T) {
	tuning := force(t, collectives.DefaultTuning(), "bcast=tree")
	if n := testing.AllocsPerRun(10, func() {
		_, _ = tuning.Choose(collectives.Topology{Ranks: 16, Nodes: 4}, collectives.Work{Operation: collectives.Allreduce, Bytes: 999})
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestRulesApplyInOrderWhereTheyCan(t *testing.T) {
	tuning := collectives.DefaultTuning()
	tuning.Rules = []collectives.Rule{
		{Operation: "allreduce", Nodes: 4, MaxBytes: 100, Algorithm: "tree"},
		{Operation: "allreduce", MinBytes: 50, Algorithm: "binomial"},
	}
	top := collectives.Topology{Ranks: 8, Nodes: 4}
	for _, c := range []struct {
		forced  string
		bytes   int
		ordered bool
		want    collectives.Algorithm
	}{
		{"", 100, false, "tree"}, {"", 101, false, "binomial"}, {"", 100, true, "binomial"}, {"", 8, true, "doubling"},
		{" Ring ", 8, false, "ring"}, {"ring, allreduce = halving", 8, false, "halving"}, {"reducers", 8, false, "tree"},
	} {
		got := choose(t, force(t, tuning, c.forced), top, collectives.Work{Operation: "allreduce", Bytes: c.bytes, Ordered: c.ordered})
		if got.Algorithm != c.want {
			t.Errorf("%+v: got %s", c, got.Algorithm)
		}
	}
	for list, want := range map[string]string{"fast": `"fast"`, "allreduce=bruck": "it has shared, doubling", "reduceall=ring": `"reduceall"`} {
		if _, err := tuning.Force(list); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Force(%q) = %v, want %s in it", list, err, want)
		}
	}
}

func TestTuningFile(t *testing.T) {
	want := force(t, collectives.DefaultTuning(), "bcast=tree")
	want.Links, want.Network.Bandwidth = 2, 1.25e8
	var text bytes.Buffer
	if err := want.Write(&text); err != nil {
		t.Fatal(err)
	}
	if got, err := collectives.ReadTuning(&text); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read back %+v, %v; want %+v", got, err, want)
	}
	if got, err := collectives.ReadTuning(strings.NewReader("\ufeff{\"version\": 1}\r\n")); err != nil || !reflect.DeepEqual(got, collectives.DefaultTuning()) {
		t.Errorf("an empty file gave %+v, %v", got, err)
	}
	for text, want := range map[string]string{
		"":                                       "not a tuning file",
		"{\n\"version\": 1,\n}":                  "line 3",
		"{\n\"version\": 1,\n\"rules\": 7}":      "line 3",
		`{"version": 3, "new": 1}`:               "version 3",
		`{"version": 2, "racks": {"a": "x//y"}}`: `the rack of "a"`,
		`{"version": 2, "uplinks": [{"latency": 1}]}`:                               "uplinks",
		`{"version": 1, "link": 2}`:                                                 `"link"`,
		`{"version": 1, "network": {"bandwidth": 0}}`:                               "network",
		`{"version": 1, "rules": [{"operation": "scan", "algorithm": "pairwise"}]}`: "rule 1",
		strings.Repeat(" ", 2<<20):                                                  "at most",
	} {
		if _, err := collectives.ReadTuning(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %v, want %s in it", text, err, want)
		}
	}
}

func TestNilTuningGivesErrors(t *testing.T) {
	var tuning *collectives.Tuning
	top, work := collectives.Topology{Ranks: 2, Nodes: 1}, collectives.Work{Operation: collectives.Barrier}
	_, chooseErr := tuning.Choose(top, work)
	_, explainErr := tuning.Explain(top, work)
	_, forceErr := tuning.Force("ring")
	_, boundsErr := tuning.Bounds(top)
	results := map[string]error{
		"Bounds": boundsErr,
		"Choose": chooseErr, "Explain": explainErr, "Force": forceErr,
		"Validate": tuning.Validate(), "Write": tuning.Write(new(bytes.Buffer)),
	}
	methods := reflect.TypeOf(tuning)
	for i := range methods.NumMethod() {
		name := methods.Method(i).Name
		if err := results[name]; err == nil || !strings.Contains(err.Error(), "nil") {
			t.Errorf("%s gave %v, want an error about the nil tuning", name, err)
		}
	}
}

func TestTopology(t *testing.T) {
	for _, top := range []collectives.Topology{{}, {Ranks: 2, Nodes: 3}, {Ranks: 8, Nodes: 2, PerNode: 3}, {Ranks: 8, Nodes: 2, PerNode: 8}} {
		if _, err := collectives.DefaultTuning().Choose(top, collectives.Work{Operation: collectives.Barrier}); err == nil {
			t.Errorf("%+v was accepted", top)
		}
	}
}
