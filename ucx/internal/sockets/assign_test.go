package sockets

import (
	"errors"
	"testing"
	"time"
)

// A dial that has crossed the peer's may end only after the peer has sent its last message and left.
func TestAVerdictOfGoneDoesNotOvertakeAConnectedRail(t *testing.T) {
	for name, test := range map[string]struct {
		rails  []railState
		breaks bool
	}{
		"connected":       {rails: []railState{{generation: 1}}},
		"never connected": {breaks: true},
		"one rail lost":   {rails: []railState{{generation: 1}, {generation: 1, lostAt: time.Now()}}, breaks: true},
	} {
		c := &connector{peers: map[int]*peerState{1: {rails: test.rails}}}
		err := c.follow(verdict{Gone: true}, connEvent{peer: 1})
		if events := c.takeEvents(); !errors.Is(err, errPeerGaveUp) || (len(events) > 0) != test.breaks {
			t.Errorf("%s: got %v and the events %+v", name, err, events)
		}
	}
}
