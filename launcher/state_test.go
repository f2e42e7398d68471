package launcher

import (
	"testing"

	"github.com/gompi/gompi/launcher/internal/control"
)

// These orders of events are too rare to provoke with processes.
func TestRootCause(t *testing.T) {
	killed := &control.Exit{Code: 137, Signal: "SIGKILL"}
	for name, c := range map[string]struct {
		events func(s *jobState, on func(*peerFailure))
		want   string
	}{
		"a kill replaces the abort that it caused": {func(s *jobState, on func(*peerFailure)) {
			on(s.aborted(0, 1, "connection reset"))
			on(s.exited(1, killed))
		}, "rank 1 on b was killed by SIGKILL"},
		"but not if the launcher killed it": {func(s *jobState, on func(*peerFailure)) {
			on(s.aborted(0, 1, "bad input"))
			on(s.exited(1, &control.Exit{Code: 137, Signal: "SIGKILL", Terminating: true}))
		}, "rank 0 on a aborted: bad input"},
		"a rank that disconnected first is waited for": {func(s *jobState, on func(*peerFailure)) {
			on(s.setState(1, peerDisconnected))
			on(s.aborted(0, 1, "connection reset"))
			on(s.exited(1, &control.Exit{Code: 3}))
		}, "rank 1 on b exited with code 3"},
		"of two deaths the first counts": {func(s *jobState, on func(*peerFailure)) {
			on(s.exited(0, killed))
			on(s.exited(1, killed))
		}, "rank 0 on a was killed by SIGKILL"},
		"an abort is not replaced by its own exit": {func(s *jobState, on func(*peerFailure)) {
			on(s.aborted(0, 256, ""))
			on(s.exited(0, killed))
		}, "rank 0 on a called Abort with code 256"},
	} {
		s := &jobState{size: 2, running: 2, peers: []peer{{host: "a", state: peerJoined}, {host: "b", shown: 1, state: peerJoined}}}
		c.events(s, func(failure *peerFailure) {
			if failure != nil && !s.mayBeSecondary(failure) {
				s.recordPeerFailure(failure)
			}
		})
		if s.rootCause.Error() != c.want || s.rootCause.Code == 0 {
			t.Errorf("%s: got %q with code %d, want %q", name, s.rootCause, s.rootCause.Code, c.want)
		}
	}
}
