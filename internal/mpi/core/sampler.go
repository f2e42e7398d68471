package core

import (
	"math/rand/v2"
	"time"

	"github.com/gompi/gompi/internal/mpi/diag"
)

// sample finds how much of the time until stop is closed the rank spends outside the library. It
// looks about once a period, so that the calls themselves pay nothing. Where the job is profiled,
// the profile is the better source.
func (j *Job) sample(period time.Duration, stop <-chan struct{}) *diag.Activity {
	w, a := j.Worker, new(diag.Activity)
	var polls uint64
	w.Do(func() { polls, _ = w.Polls() })
	began := time.Now()
	for last, stopped := began, false; !stopped; {
		select {
		case <-stop:
			stopped = true
		case <-time.After(period/2 + rand.N(period)): // at random, so as not to keep step with the program
		}
		before, waits := polls, false
		w.Do(func() {
			polls, _ = w.Polls()
			waits = w.HasWaiters()
		})
		now := time.Now()
		polling := time.Duration(polls-before)*pollGap >= now.Sub(last)
		if !waits && !polling && j.finalizeCaller.Load() == nil {
			a.Computing += diag.SecondsOf(now.Sub(last))
		}
		a.Samples, last = a.Samples+1, now
	}
	a.Observed, a.Elapsed = diag.SecondsOf(time.Since(began)), diag.SecondsOf(time.Since(j.opened))
	return a
}

// sampleBriefly answers diag.AskActivity.
func (j *Job) sampleBriefly() *diag.Activity {
	stop := make(chan struct{})
	time.AfterFunc(diag.SampleTime, func() { close(stop) })
	a := j.sample(diag.SampleTime/128, stop)
	a.Links = diag.Busiest(j.links())
	return a
}

// links returns nothing once the rank has left the job.
func (j *Job) links() (links []diag.Link) {
	w := j.Worker
	w.Do(func() {
		if w.Halted() == nil {
			links = w.Links()
		}
	})
	return links
}
