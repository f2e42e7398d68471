package diag

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestTimelineIsJSONWithMatchingFlows(t *testing.T) {
	var file bytes.Buffer
	line := NewTimeline(&file, []string{`a"b`, "c"})
	for rank := range 2 {
		data, _ := Encode(&Batch{
			Spans: []Span{{Name: "Send\n", Start: 1500, Length: 250}},
			Flows: []Flow{{Out: true, Peer: 1 - rank, Serial: 1}, {Peer: 1 - rank, Serial: 1}},
		})
		batch, err := Decode[Batch](data)
		if err != nil {
			t.Fatal(err)
		}
		line.Add(rank, batch)
	}
	type event struct {
		Ph, Name, ID string
		Ts, Dur      float64
	}
	var trace struct{ TraceEvents []event }
	if err := line.Close(); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(file.Bytes(), &trace); err != nil || len(trace.TraceEvents) != 14 {
		t.Fatalf("%v in\n%s", err, &file)
	}
	e := slices.DeleteFunc(trace.TraceEvents, func(e event) bool { return e.Ph == "M" || e.Ph == "i" })
	if e[0].Name != "Send\n" || e[0].Ts != 1.5 || e[0].Dur != 0.25 || e[1].ID != e[5].ID || e[2].ID != e[4].ID || e[1].ID == e[2].ID {
		t.Errorf("got %+v", e)
	}
}

func TestOffsetIsWithinHalfTheQuickestTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, skew := range []time.Duration{0, time.Hour, -3 * time.Second, 5 * time.Millisecond} {
		var samples []ClockSample
		quickest := time.Hour
		for now := time.Duration(0); len(samples) < 32; now += time.Second {
			there, back := time.Duration(random.IntN(1e6)), time.Duration(random.IntN(1e6))
			samples, quickest = append(samples, ClockSample{now, now + there + skew, now + there + back}), min(quickest, there+back)
		}
		if got := Offset(samples); (got-skew).Abs() > quickest/2+1 || skew == 0 && got != 0 {
			t.Errorf("got %v for %v, with a trip of %v", got, skew, quickest)
		}
	}
}

func TestSummaryKeepsTheExtremeRanks(t *testing.T) {
	profiles := make([]*Profile, 101)
	for rank := range 100 {
		wait := time.Duration(100-rank) * 10 * time.Millisecond
		profiles[rank] = &Profile{Elapsed: time.Second, Waiting: wait, Calls: map[string]CallStats{"Recv": {2, 512, wait, wait / 2}}, Sent: map[string]uint64{"tcp": 1024}}
	}
	text := strings.Join(strings.Fields(Merge(profiles, make([]string, 101)).String()), " ")
	for _, want := range []string{"Recv 200 50.5s 50.5% 253ms 500ms 50 KiB", "SENT 99 1s 10ms 1.0% tcp 1 KiB", " 0 1s 1s 100.0% tcp 1 KiB (the 16 of 100 ranks", "by lane: tcp 100 KiB"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in %s", want, text)
		}
	}
}
