package core

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/base/freelist"
	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/mpi/diag"
	"github.com/gompi/gompi/internal/ucx/worker"
	_ "github.com/gompi/gompi/ucx" // sets worker.Open
)

// Job is one rank's state, from joining to leaving. Many can live in one process.
type Job struct {
	Worker      *worker.Worker
	Boot        bootstrap.Client
	Info        *bootstrap.Job
	Settings    setting.Settings
	World, Self *Comm
	// OpaqueWorld is the one World that package mpi hands out.
	OpaqueWorld *Opaque
	// ErrorsAreFatal makes any failed call abort the job.
	ErrorsAreFatal atomic.Bool
	// TestProcess is set in a rank of mpitest.Processes, before the test's function runs.
	TestProcess bool
	// ActiveRequests is the number of requests that the program has not completed. A binding that
	// knows it sets it before Finalize.
	ActiveRequests int
	// TypeCache holds what package mpi has derived from Go types: their signatures
	// and codecs.
	TypeCache sync.Map
	// BufferLists holds package mpi's spare slices of buffers for the w
	// collectives, and packedSends the spare buffers of buffered sends.
	// Both are used without the worker's lock.
	BufferLists, packedSends sync.Pool

	collectives jobCollectives
	exchanges   freelist.List[*exchange] // guarded by the worker's lock
	diagnostics
	faults  jobFaults
	dynamic jobDynamic

	contexts atomic.Uint64 // the count of those that this process has proposed
	// partitionedTags counts the partitioned sends that this rank has made.
	partitionedTags atomic.Uint64
	holds           holds

	mu         sync.Mutex
	atFinalize []func() error
}

// Open starts a rank, with the program's hold. It returns once every rank has called it.
func Open(boot bootstrap.Client, settings setting.Settings) (*Job, error) {
	j := &Job{Boot: boot, Info: boot.Job(), Settings: settings}
	j.dynamic.firstShared = firstSharedNumber()
	j.holds.program, j.holds.left = afterInit, make(chan struct{})
	terms, err := j.publishCollectiveSettings()
	if err != nil {
		return nil, err
	}
	if j.Worker, err = worker.Open(boot, &j.Settings); err != nil {
		return nil, err
	}
	j.Worker.NoMapping = !settings.Allows("cuda")
	if err := j.openCollectives(terms); err != nil {
		return nil, errors.Join(err, j.Worker.Close())
	}
	j.openDiagnostics()
	everyone := make([]int, j.Info.Size)
	for rank := range everyone {
		everyone[rank] = rank
	}
	j.World = j.NewComm(worldContext, NewGroup(everyone), nil)
	j.OpaqueWorld = j.World.Opaque()
	j.Self = j.NewComm(selfContext, NewGroup([]int{j.Info.Rank}), nil)
	j.initFaults()
	if err := j.startProfiler(); err != nil {
		return nil, errors.Join(err, j.Worker.Close())
	}
	j.startSampling()
	j.startPprof()
	boot.Listen((*listener)(j))
	if settings.ShowLanes {
		j.showLanes()
	}
	return j, nil
}

// AtFinalize adds work for the start of Finalize. The last added runs first.
func (j *Job) AtFinalize(f func() error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.atFinalize = append(j.atFinalize, f)
}

// leave returns once every rank has called it, and closes this rank. Until
// then the offload worker serves the ranks that still need this one.
func (j *Job) leave() error {
	var caller diag.Stack
	caller.Capture()
	if u := caller.Unwinding(); u != nil {
		return j.finalizeDeferred(&deferredCall{Unwinding: u, stack: caller})
	}
	if err := j.Interruption(); err != nil {
		return err
	}
	return j.finalize(&caller)
}

func (j *Job) finalize(caller *diag.Stack) (err error) {
	j.mu.Lock()
	work := j.atFinalize
	j.mu.Unlock()
	for _, f := range slices.Backward(work) {
		err = errors.Join(err, f())
	}
	j.closePorts()
	j.compareLastCollectives()
	j.Worker.Wake()
	j.notifyLauncher(&bootstrap.Notice{Kind: bootstrap.Leave})
	err = errors.Join(err, j.finalFence(caller), j.unreportedMismatch())
	j.monitor.Close()
	j.closeCollectives()
	err = errors.Join(err, j.Worker.Close(), j.Boot.Finalize())
	j.dynamic.launchers.Wait()
	return cmp.Or(err, j.unreportedDeath())
}

// Abort ends the whole job. It does not return: among ranks in one process it
// ends the calling goroutine. The caller must not hold the worker's lock, unless a panic has left it so.
func (j *Job) Abort(code int, format string, args ...any) {
	j.pprof.stop()
	if j.profiler != nil {
		WithLockLimit(j.profiler.stop)
	}
	j.Boot.Abort(code, fmt.Sprintf(format, args...))
	runtime.Goexit()
}

// firstCauseGrace is how long a rank waits before it reports an error that
// another rank's death may have caused. The launcher then notices the death
// first, and reports that as the cause.
const firstCauseGrace = 500 * time.Millisecond

// AbortFor is Abort for an error that the program did not handle.
func (j *Job) AbortFor(err error) {
	if (errors.Is(err, errs.ProcFailed) || errors.Is(err, errs.Revoked)) && j.Info.InProcess == nil {
		time.Sleep(firstCauseGrace)
	}
	j.Abort(1, "%v", err)
}
