package launcher

import (
	"testing"

	"github.com/gompi/gompi/launcher/internal/control"
)

// These orders of events are too rare to provoke with processes.
func TestFirstCause(t *testing.T) {
	killed := &control.Exit{Code: 137, Signal: "SIGKILL"}
	for name, c := range map[string]struct {
		events func(f *fate, on func(*failure))
		want   string
	}{
		"a death outranks the complaint that it caused": {func(f *fate, on func(*failure)) {
			on(f.aborted(0, 1, "connection reset"))
			on(f.exited(1, killed))
		}, "rank 1 on b was killed by SIGKILL"},
		"but not if the launcher killed it": {func(f *fate, on func(*failure)) {
			on(f.aborted(0, 1, "bad input"))
			on(f.exited(1, &control.Exit{Code: 137, Signal: "SIGKILL", Provoked: true}))
		}, "rank 0 on a aborted: bad input"},
		"a rank that left first is waited for": {func(f *fate, on func(*failure)) {
			on(f.advance(1, left))
			on(f.aborted(0, 1, "connection reset"))
			on(f.exited(1, &control.Exit{Code: 3}))
		}, "rank 1 on b exited with code 3"},
		"of two deaths the first counts": {func(f *fate, on func(*failure)) {
			on(f.exited(0, killed))
			on(f.exited(1, killed))
		}, "rank 0 on a was killed by SIGKILL"},
		"an abort is not replaced by its own exit": {func(f *fate, on func(*failure)) {
			on(f.aborted(0, 256, ""))
			on(f.exited(0, killed))
		}, "rank 0 on a called Abort with code 256"},
	} {
		f := &fate{size: 2, running: 2, peers: []peer{{host: "a", stage: joined}, {host: "b", stage: joined}}}
		c.events(f, func(end *failure) {
			if end != nil && !f.doubts(end) {
				f.blame(end)
			}
		})
		if f.verdict.Error() != c.want || f.verdict.Code == 0 {
			t.Errorf("%s: got %q with code %d, want %q", name, f.verdict, f.verdict.Code, c.want)
		}
	}
}
