//go:build !race

package e2e

import (
	"cmp"
	"math"
	"slices"
	"testing"
)

type traceEvent struct {
	Ph, Name, Cat, ID, Bp string
	Pid, Tid              uint32 // Perfetto takes no more bits
	Ts, Dur               float64
}

func (e *traceEvent) begin() int64 { return int64(math.Round(e.Ts * 1000)) }
func (e *traceEvent) end() int64   { return e.begin() + int64(math.Round(e.Dur*1000)) }

// checkTrace reads a trace by the rules of Perfetto's importer (json_trace_parser and flow_tracker in
// its src/trace_processor), and fails on whatever that would drop or draw wrongly.
func checkTrace(t *testing.T, path string) {
	t.Helper()
	events := readJSON[struct{ TraceEvents []*traceEvent }](t, path).TraceEvents
	slices.SortStableFunc(events, func(a, b *traceEvent) int { return cmp.Compare(a.begin(), b.begin()) })
	type flow struct{ id, cat, name string }
	stacks, processOf, starts, arrows := map[uint32][]*traceEvent{}, map[uint32]uint32{}, map[flow]*traceEvent{}, 0
	for _, e := range events {
		if e.Ph == "M" {
			if e.Name == "thread_name" {
				processOf[e.Tid] = e.Pid
			}
			continue
		}
		if e.Ts < 0 || e.Pid == 0 || processOf[e.Tid] != e.Pid {
			t.Fatalf("%+v is before the start, or not on a named thread of its process", e)
		}
		// Only a new slice closes those that have ended. A flow binds to the topmost.
		stack, id := stacks[e.Tid], flow{e.ID, e.Cat, e.Name}
		if e.Ph == "X" || e.Ph == "i" {
			stack = slices.DeleteFunc(stack, func(open *traceEvent) bool { return open.end() <= e.begin() })
			if len(stack) > 0 && (e.Ph == "X" || stack[len(stack)-1].end() < e.end()) {
				t.Fatalf("%+v overlaps %+v", e, stack[len(stack)-1])
			}
			stacks[e.Tid] = append(stack, e)
			continue
		}
		if len(stack) == 0 || stack[0].end() < e.begin() {
			t.Fatalf("%+v lies in no call", e)
		}
		switch top, start := stack[len(stack)-1], starts[id]; {
		case e.Ph == "s" && start == nil:
			starts[id] = top
		case e.Ph == "f" && e.Bp == "e" && start != nil && start.begin() <= top.begin():
			arrows++
		default:
			t.Fatalf("%+v in %+v repeats an id, lacks a start or points backwards; the start is %+v", e, top, start)
		}
	}
	if arrows == 0 {
		t.Error("the trace has no arrows")
	}
}
