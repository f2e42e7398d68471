package workload

import (
	"math"
	"slices"
	"time"

	"github.com/gompi/gompi/collectives"
)

// Candidate is an algorithm in a race.
type Candidate struct {
	collectives.Estimate
	// Seconds is the slowest rank's time for one call, as estimated by score.
	Seconds float64

	tuning  *collectives.Tuning
	calls   int
	samples []float64
}

// Race times each algorithm that can run a collective's case. It interleaves
// them in rounds, so that a change in the machine's load affects all alike. The
// first candidate is the automatic choice, and the others are forced. A batch
// takes about span, or one call. Algorithms that are far slower are dropped,
// which leaves more rounds to tell the close ones apart.
func (c *Case) Race(span time.Duration) ([]Candidate, error) {
	estimates, err := c.Estimates()
	if err != nil {
		return nil, err
	}
	r := c.runner
	candidates := make([]Candidate, len(estimates))
	var running []*Candidate
	for i, e := range estimates {
		candidates[i] = Candidate{Estimate: e, tuning: r.Tuning}
		if i > 0 {
			if candidates[i].tuning, err = r.Tuning.Force(string(c.operation) + "=" + string(e.Algorithm)); err != nil {
				return nil, err
			}
		}
		running = append(running, &candidates[i])
	}
	const fewestRounds, meanRounds, mostRounds = 3, 11, 25
	spent, budget := 0.0, span.Seconds()*meanRounds*float64(len(candidates))
	for round := 0; round < fewestRounds || round < mostRounds && spent < budget && len(running) > 1; round++ {
		for i := range running {
			s, err := running[(i+round)%len(running)].timeBatch(c, span)
			if err != nil {
				return nil, err
			}
			spent += s.Batch
		}
		score(candidates, running)
		running = dropSlow(running, span)
	}
	return candidates, r.comm.SetTuning(r.Tuning)
}

// timeBatch times one batch of calls with the candidate's algorithm, and adds
// the sample.
func (e *Candidate) timeBatch(c *Case, span time.Duration) (s Sample, err error) {
	if err := c.runner.comm.SetTuning(e.tuning); err != nil {
		return s, err
	}
	if e.calls == 0 {
		e.calls, s, err = c.Calibrate(span)
	}
	// A call that is far longer than the span gains nothing from a warm-up.
	if err == nil && s.Batch < longCall*span.Seconds() {
		if s, err = c.Time(e.calls); err == nil {
			e.calls = callsIn(span, s, e.calls)
		}
	}
	e.samples = append(e.samples, s.Slowest)
	return s, err
}

// longCall is the number of spans beyond which one call is a fair sample.
const longCall = 20

// score sets each candidate's Seconds. The fastest gets the lower quartile of
// its samples, since noise only adds time. Each other gets that times its median
// ratio to the fastest within a round. Ratios are used because the machine's
// speed may change between rounds, and after a candidate has been dropped.
func score(candidates []Candidate, running []*Candidate) {
	leader := running[0]
	for _, e := range running[1:] {
		if e.medianRatio(leader) < 1 {
			leader = e
		}
	}
	base := slices.Sorted(slices.Values(leader.samples))[len(leader.samples)/4]
	for i := range candidates {
		candidates[i].Seconds = base * candidates[i].medianRatio(leader)
	}
}

// medianRatio returns the median over e's rounds of e's time divided by other's.
// Other must have run in all those rounds.
func (e *Candidate) medianRatio(other *Candidate) float64 {
	ratios := make([]float64, len(e.samples))
	for round, seconds := range e.samples {
		ratios[round] = seconds / other.samples[round]
	}
	slices.Sort(ratios)
	return math.Sqrt(ratios[len(ratios)/2] * ratios[(len(ratios)-1)/2])
}

// dropSlow removes the candidates that are much slower than the best. The margin
// shrinks as samples accumulate. If calls are short, nothing is dropped before
// five rounds, so that one burst of noise cannot decide.
func dropSlow(running []*Candidate, span time.Duration) []*Candidate {
	lead := math.Inf(1)
	for _, e := range running {
		lead = min(lead, e.Seconds)
	}
	return slices.DeleteFunc(running, func(e *Candidate) bool {
		n := len(e.samples)
		if n < 5 && lead < longCall*span.Seconds()/2 {
			return false
		}
		return e.Seconds > lead*(1.15+1/float64(n))
	})
}
