package core

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/gompi/gompi/internal/mpi/diag"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// About how often a sampler looks at its rank: for a whole job, and for gompi status.
const samplePeriod, briefSamplePeriod = 4 * time.Millisecond, 2 * time.Millisecond

// A sampler looks at its rank now and then, so that calls and messages pay nothing. It finds how much
// of the time the rank spends outside the library, and for how long each peer's messages are arriving.
type sampler struct {
	job   *Job
	began time.Time
	// before is what had arrived from each peer by then.
	before map[int]worker.Arrived
	stop   func()

	// The worker's lock guards the rest.
	looks, computing int
	arriving         map[int]int // looks, by peer
	polls            uint64
	lastLook         time.Time
}

func (j *Job) startSampler(period time.Duration) *sampler {
	w, done := j.Worker, make(chan struct{})
	s := &sampler{job: j, began: time.Now(), arriving: map[int]int{}, stop: sync.OnceFunc(func() { close(done) })}
	w.Do(func() {
		s.polls, _ = w.Polls()
		s.before, s.lastLook = w.Arrived(w.Links()), s.began
	})
	go func() {
		for timer := time.NewTimer(period); ; timer.Reset(period/2 + rand.N(period)) { // at random, so as not to keep step with the program
			select {
			case <-done:
				return
			case <-timer.C:
				w.Do(s.look)
			}
		}
	}()
	return s
}

func (s *sampler) look() {
	w, now := s.job.Worker, time.Now()
	polls, _ := w.Polls()
	polling := time.Duration(polls-s.polls)*pollGap >= now.Sub(s.lastLook)
	if !w.HasWaiters() && !polling && s.job.finalizeCaller.Load() == nil {
		s.computing++
	}
	for _, peer := range w.Arriving() {
		s.arriving[peer]++
	}
	s.looks, s.polls, s.lastLook = s.looks+1, polls, now
}

// activity returns what has been seen so far, with all the rank's links.
func (s *sampler) activity() *diag.Activity {
	// Fewer bytes say nothing of a link's speed. Nor do fewer looks, unless the messages are so long
	// that they would have been seen arriving.
	const minBytes, minLooks = 256 << 10, 5
	w := s.job.Worker
	a := &diag.Activity{Elapsed: diag.SecondsOf(time.Since(s.job.opened)), Observed: diag.SecondsOf(time.Since(s.began)), Inflows: map[int]diag.Inflow{}}
	w.Do(func() {
		period := a.Observed / diag.Seconds(max(s.looks, 1))
		a.Samples, a.Computing, a.Links = max(s.looks, 1), period*diag.Seconds(s.computing), w.Links()
		for peer, now := range w.Arrived(a.Links) {
			bytes, messages := now.Bytes-min(s.before[peer].Bytes, now.Bytes), now.Messages-s.before[peer].Messages
			if bytes >= minBytes && (s.arriving[peer] >= minLooks || bytes > (messages+1)*now.Fragment) {
				// Two more looks keep a link that was seldom seen at work from seeming faster than it is.
				a.Inflows[peer] = diag.Inflow{Bytes: bytes, Time: period * diag.Seconds(s.arriving[peer]+2)}
			}
		}
	})
	return a
}

// sampleFor watches the rank for so long, for gompi status.
func (j *Job) sampleFor(d time.Duration) *diag.Activity {
	s := j.startSampler(briefSamplePeriod)
	defer s.stop()
	time.Sleep(d)
	a := s.activity()
	a.Links, a.Inflows = j.shownLinks(a.Links), byShown(j, a.Inflows)
	a.Links = diag.Busiest(a.Links)
	return a
}

// startSampling samples the whole job, if a tool wants that. A profile times the calls itself, and
// needs it only between nodes.
func (j *Job) startSampling() {
	if j.Settings.ShowLanes || j.Info.Profile && len(j.Info.Hosts) > 1 {
		j.sampler = j.startSampler(samplePeriod)
	}
}
