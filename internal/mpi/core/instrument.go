package core

import (
	"github.com/gompi/gompi/internal/mpi/diag"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// interceptor shows each message of a communicator to the checks and the trace, and then
// posts it like any other. It stands where PMPI would.
type interceptor struct {
	*state
	// plain is the communicator's wire without the interceptor.
	plain worker.Comm
}

// PostSend implements worker.Interceptor.
func (i *interceptor) PostSend(t *Transfer, r *Request) {
	j := i.Job
	if j.Info.Trace {
		j.profiler.recordFlow(diag.Flow{Out: true, Peer: j.shown(t.Process), Tag: t.Tag, Serial: i.w.NextSerial(t.Process)})
	}
	j.checker.sign(t)
	if !j.checker.holdSend(&i.plain, t, r) {
		i.w.PostSend(&i.plain, t, r)
	}
}

// PostRecv implements worker.Interceptor.
func (i *interceptor) PostRecv(t *Transfer, r *Request) {
	j, hooked := i.Job, *t
	var hooks Hooks
	if t.Hooks != nil {
		hooks = *t.Hooks
	}
	var match worker.Match
	tracked, onMatch := j.checker.trackRecv(&i.plain, t, r), hooks.OnMatch
	typed := tracked != nil && t.Buffer.Type != nil
	if j.Info.Trace || typed {
		hooked.Hooks, hooks.OnMatch = &hooks, func(m worker.Match) {
			match = m
			if typed {
				j.checker.checkRecvType(tracked, m)
			}
			if onMatch != nil {
				onMatch(m)
			}
		}
	}
	i.w.PostRecv(&i.plain, &hooked, r)
	i.w.Observe(&i.plain, r, func(r *Request) {
		j.checker.forget(r)
		if j.Info.Trace && match.Serial != 0 {
			j.profiler.recordFlow(diag.Flow{Peer: j.shown(match.Peer), Tag: r.Status().Tag, Serial: match.Serial})
		}
	})
}

// Instrumented reports whether every call must be seen as it is made, to be checked or timed.
func (j *Job) Instrumented() bool { return j.instrumented }
