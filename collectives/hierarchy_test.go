package collectives_test

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/gompi/gompi/collectives"
)

func TestEachLevelHasItsBound(t *testing.T) {
	tuning := collectives.DefaultTuning()
	tuning.Node.Bandwidth, tuning.Network.Bandwidth, tuning.Uplinks = 450e9, 400e9, []collectives.Level{{Bandwidth: 12.8e12}}
	top := collectives.Topology{Ranks: 1024, Nodes: 128}
	top.Racks[0].Groups = 4
	check := func(want string) {
		t.Helper()
		bounds, err := tuning.Bounds(top)
		got := ""
		for _, b := range bounds {
			got += fmt.Sprintf("%d %s %.0f; ", b.Degree, b.Members, b.Bandwidth/1e9)
		}
		if got != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	check("8 ranks 514; 32 nodes 413; 4 racks 17067; ")
	top.NUMA, tuning.NUMA.Bandwidth, top.Racks[1].Groups = 2, 100e9, 2
	check("4 ranks 600; 2 NUMA nodes 200; 32 nodes 413; 2 racks 25600; 2 groups of level 2 6400; ")
}

func TestASlowUplinkBoundsTheTime(t *testing.T) {
	tuning := collectives.DefaultTuning()
	tuning.Network.Bandwidth, tuning.Uplinks = 125e6, []collectives.Level{{Bandwidth: 31.25e6}}
	for nodes := 4; nodes <= 12; nodes++ {
		top := collectives.Topology{Ranks: nodes, Nodes: nodes}
		top.Racks[0].Groups = 2
		e, err := tuning.Choose(top, collectives.Work{Operation: collectives.Allreduce, Bytes: 8 << 20})
		if least := float64(8<<20) / 31.25e6; err != nil || e.Uplink != 8<<20 || e.Time().Seconds() < least || e.Time().Seconds() > 1.2*least {
			t.Errorf("%d nodes: %+v, %v; the uplink needs %g s", nodes, e, err, least)
		}
	}
}

func TestTheRingKeepsUpWithHalvingOnThousandsOfNodes(t *testing.T) {
	for _, nodes := range []int{64, 512, 4096} {
		estimates, err := collectives.DefaultTuning().Explain(collectives.Topology{Ranks: 8 * nodes, Nodes: nodes}, collectives.Work{Operation: collectives.Allreduce, Bytes: 1 << 30})
		if err != nil {
			t.Fatal(err)
		}
		seconds := map[collectives.Algorithm]float64{}
		for _, e := range estimates {
			seconds[e.Algorithm] = e.Time().Seconds()
		}
		if ratio := seconds[collectives.Ring] / seconds[collectives.Halving]; ratio > 1.3 {
			t.Errorf("on %d nodes the ring takes %.2f times as long as halving", nodes, ratio)
		}
	}
}

func TestOnlyAFileWithRacksNeedsVersion2(t *testing.T) {
	racked := collectives.DefaultTuning()
	racked.Racks, racked.Uplinks = map[string]string{"a": "row/1", "b": "row/2"}, []collectives.Level{{Latency: 2e-5, Bandwidth: 1e9}}
	for version, tuning := range []*collectives.Tuning{collectives.DefaultTuning(), racked} {
		var file bytes.Buffer
		if err := tuning.Write(&file); err != nil || !strings.Contains(file.String(), fmt.Sprintf(`"version": %d`, version+1)) {
			t.Fatalf("%v in\n%s", err, &file)
		}
		if got, err := collectives.ReadTuning(&file); err != nil || !reflect.DeepEqual(got, tuning) {
			t.Errorf("read %+v, %v; wrote %+v", got, err, tuning)
		}
	}
}
