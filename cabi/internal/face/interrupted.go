package face

import (
	"fmt"
	"slices"

	"github.com/gompi/gompi/internal/mpi/core"
)

// In ULFM, a failure that has not been acknowledged interrupts the wait for a nonblocking receive
// from MPI_ANY_SOURCE, but does not end the receive: a living rank may yet send. The completion
// call raises MPIX_ERR_PROC_FAILED_PENDING, and the request stays active and can still be matched.

var outlastingHooks = core.Hooks{OutlastsFailures: true}

// outlastFailures makes a nonblocking receive such a one, if it is from any source and the job can outlive a rank.
func (l *Library) outlastFailures(t *core.Transfer) {
	if t.Peer == mpiAnySource && l.job.Info.KeepGoing {
		t.Hooks = &outlastingHooks
		l.interruptible.Store(true)
	}
}

// interruptions has an error for each request of a batch that a failure has interrupted, and nil for the others.
type interruptions []error

func (stop interruptions) first() int {
	return slices.IndexFunc(stop, func(err error) bool { return err != nil })
}

// interruptions returns nil if the call, which needs all of its requests or else one, can go on as usual.
func (b *batch) interruptions(operations []*core.Request, all bool) interruptions {
	if !b.l.interruptible.Load() {
		return nil
	}
	return b.findInterruptions(operations, all)
}

func (b *batch) findInterruptions(operations []*core.Request, all bool) interruptions {
	stop := b.l.job.Worker.Interruptions(slices.Clone(operations), all, b.completionKind == waitCall) // The original stays on the stack.
	for i, cause := range stop {
		if cause != nil {
			pending := fail(mpiErrProcFailedPending, "the receive from any source is still pending")
			stop[i] = b.at(i).own(fmt.Errorf("%w: %w", pending, cause))
		}
	}
	return stop
}

// interruption is batch.interruptions for a call on one active request.
func (l *Library) interruption(m completionKind, r *request) error {
	if !l.interruptible.Load() {
		return nil
	}
	return l.findInterruption(m, r)
}

func (l *Library) findInterruption(m completionKind, r *request) error {
	b := batch{l: l, completionKind: m, list: []handle{r.handle}}
	if stop := b.findInterruptions([]*core.Request{&r.main}, true); stop != nil {
		return stop[0]
	}
	return nil
}

// reportAll ends an interrupted MPI_Waitall or MPI_Testall. It completes the requests that have finished.
func (b *batch) reportAll(stop interruptions, out statuses) error {
	for i, err := range stop {
		switch r := b.at(i); {
		case err != nil:
			out.index(i).setCode(codeOf(err))
		case r != nil && !r.main.Test():
			out.index(i).setCode(mpiErrPending)
		default:
			out.index(i).setCode(codeOf(b.collect(i, out.index(i))))
		}
	}
	return inStatus(stop.first(), stop[stop.first()])
}

// reportSome ends an interrupted MPI_Waitsome or MPI_Testsome. It lists the interrupted requests.
func (stop interruptions) reportSome(found intRef, indices ints, out statuses) error {
	n := 0
	for i, err := range stop {
		if err != nil {
			indices.set(n, i)
			out.index(n).setCode(codeOf(err))
			n++
		}
	}
	found.store(n)
	return inStatus(stop.first(), stop[stop.first()])
}
