package sockets

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestEstimatorFollowsABusyRail(t *testing.T) {
	g := initialEstimate(path{local: "eth0", mbits: 10000})
	now, delivered := time.Duration(0), int64(0)
	run := func(rate float64, busy bool) {
		for range 200 {
			now, delivered = now+time.Millisecond, delivered+int64(rate*1e6)
			g.observe(now, delivered, busy)
		}
	}
	for _, step := range []struct {
		what string
		rate float64
		busy bool
		want float64
	}{
		{"slower than the driver says", 0.125, true, 0.125},
		{"mostly idle", 0.07, false, 0.125},
		{"faster, and so never busy", 1, false, 1},
		{"slow again", 0.05, true, 0.05},
	} {
		run(step.rate, step.busy)
		if math.Abs(g.rate/step.want-1) > 0.02 {
			t.Errorf("%s: the rate is %g, want %g", step.what, g.rate, step.want)
		}
	}
}

// A receiver that is slow for a while makes the fast rail look slower than the slow one.
func TestARailThatSeemedSlowIsTriedAgain(t *testing.T) {
	for name, c := range map[string]struct {
		then  func(e *estimator)
		tried bool
	}{
		"a second later":      {func(e *estimator) { e.expire(e.sampledAt + time.Second) }, false},
		"a minute later":      {func(e *estimator) { e.expire(e.sampledAt + time.Minute) }, true},
		"on a new connection": {func(e *estimator) { e.restart(e.delivered) }, true},
	} {
		measured := func(mbits int, rate float64) *rail {
			r := &rail{home: path{local: "eth", mbits: mbits}}
			r.estimator = initialEstimate(r.home)
			for now := time.Millisecond; now < time.Second; now += time.Millisecond {
				r.estimator.observe(now, int64(rate*float64(now)), true)
			}
			return r
		}
		slow, fast := measured(1000, 0.125), measured(100_000, 0.01)
		c.then(&fast.estimator)
		if fast.outruns(slow) != c.tried || slow.outruns(fast) == c.tried {
			t.Errorf("%s: the fast rail is preferred: %v, and the slow one: %v", name, fast.outruns(slow), slow.outruns(fast))
		}
	}
}

func TestSharesFollowSpeed(t *testing.T) {
	for _, c := range []struct {
		loads []railLoad
		want  [2]int
	}{
		{[]railLoad{{3, 0}, {1, 0}}, [2]int{3 << 20, 1 << 20}},
		{[]railLoad{{1, 2 << 20}, {1, 0}}, [2]int{1 << 20, 3 << 20}},
		{[]railLoad{{1, 0}, {1.0 / 1024, 0}}, [2]int{4 << 20 * 1024 / 1025, 0}},
	} {
		if got := [2]int{fairShare(c.loads, 0, 4<<20), fairShare(c.loads, 1, 4<<20)}; got != c.want {
			t.Errorf("%v: got %v, want %v", c.loads, got, c.want)
		}
	}
}

func TestSomeRailTakesAShare(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		loads := make([]railLoad, rapid.IntRange(1, maxRails).Draw(t, "rails"))
		for i := range loads {
			loads[i] = railLoad{rapid.Float64Range(minRate, 50).Draw(t, "rate"), rapid.Float64Range(0, 1e8).Draw(t, "backlog")}
		}
		unassigned, taken := rapid.IntRange(1, 1<<40).Draw(t, "bytes"), 0
		for i := range loads {
			taken += fairShare(loads, i, unassigned)
		}
		if taken == 0 {
			t.Error("every rail declines")
		}
	})
}
