package face

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/mpi/core"
)

// environment holds the predefined attributes of communicators. C is given their addresses.
type environment struct {
	tagBound, io, host, globalTime, app, lastUsedCode, universeSize, faultTolerant int32
}

func (e *environment) attribute(key int) (attributeValue, bool) {
	if key == mpiFt {
		return predefinedAttribute(&e.faultTolerant), true
	}
	if key < mpiTagUb || key > mpiUniverseSize {
		return attributeValue{}, false
	}
	return predefinedAttribute([...]*int32{
		0: &e.tagBound, mpiIo - mpiTagUb: &e.io, mpiHost - mpiTagUb: &e.host,
		mpiWtimeIsGlobal - mpiTagUb: &e.globalTime, mpiAppnum - mpiTagUb: &e.app,
		mpiLastusedcode - mpiTagUb: &e.lastUsedCode, mpiUniverseSize - mpiTagUb: &e.universeSize,
	}[key-mpiTagUb]), true
}

// threadLevelName returns "" for a number that is not a level.
func threadLevelName(level int) string {
	switch level {
	case mpiThreadSingle:
		return "MPI_THREAD_SINGLE"
	case mpiThreadFunneled:
		return "MPI_THREAD_FUNNELED"
	case mpiThreadSerialized:
		return "MPI_THREAD_SERIALIZED"
	case mpiThreadMultiple:
		return "MPI_THREAD_MULTIPLE"
	}
	return ""
}

//mpi:bind Init
func (l *Library) initialize(argc ints, argv address) error {
	_, err := l.initThread(argc, argv, mpiThreadSingle)
	return err
}

// A thread needs one of Go's processors to be in a call, and getting one from another thread takes
// tens of microseconds. So under MPI_THREAD_MULTIPLE there are this many beyond the rank's cores.
const spareProcessors = 16

// At the other levels one thread at a time is in a call, so a few processors are enough. The collector
// would start a thread for each core of the rank's, and each takes address space for its stack.
const mostProcessors = 8

//mpi:bind Init_thread
func (l *Library) initThread(_ ints, _ address, level int) (int, error) {
	l.joining.Lock()
	defer l.joining.Unlock()
	if l.worldPhase.Load() != uninitialized {
		return 0, fail(mpiErrOther, "MPI can be initialized only once")
	}
	if threadLevelName(level) == "" {
		return 0, fail(mpiErrArg, "%d is not a level of thread support", level)
	}
	job, err := core.Init()
	if err != nil {
		return 0, err
	}
	l.threadLevel, l.mainThread = level, l.host.Thread()
	l.addHolder(job, level == mpiThreadMultiple)
	l.setWorldPhase(running)
	return level, nil
}

func (l *Library) setWorldPhase(phase int32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.envInfo.hints = nil
	l.worldPhase.Store(phase)
	l.host.CacheWorldPhase(phase == finalized)
}

// addHolder follows MPI_Init or MPI_Session_init, which has taken a hold on the job. It needs l.joining.
func (l *Library) addHolder(job *core.Job, threads bool) {
	if threads && !l.requests.shared.Swap(true) {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + spareProcessors)
		l.closeReceives()
	}
	if l.requests.shared.Load() {
		job.Worker.ExpectThreads()
	} else if runtime.GOMAXPROCS(0) > mostProcessors {
		runtime.GOMAXPROCS(mostProcessors)
	}
	if l.holders++; l.holders == 1 {
		l.enterJob(job)
	}
}

func (l *Library) enterJob(job *core.Job) {
	l.job = job
	e := &l.environment
	e.tagBound, e.io, e.host = core.MaxTag, mpiAnySource, mpiProcNull
	e.app, e.universeSize = int32(job.Info.App), int32(max(job.Info.Slots, job.World.Size()))
	e.faultTolerant = int32(boolToInt(job.Info.KeepGoing))
	l.world, l.self = l.predefinedComm(mpiCommWorld, job.World), l.predefinedComm(mpiCommSelf, job.Self)
	l.adoptParent()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.phase.Store(running)
	l.host.CacheScalarSizes(l.scalarSizes[:])
	if job.Info.Check {
		l.startChecks()
	}
	if !job.Instrumented() {
		l.direct.finished = l.requests.finished.handle
	}
	l.host.PinThread(true)
}

// checkRunning returns an error unless MPI_Init or a session keeps the process in a job.
func (l *Library) checkRunning() error {
	if l.phase.Load() == running {
		return nil
	}
	return l.checkWorldModel()
}

// checkWorldModel returns an error before MPI_Init and after MPI_Finalize.
func (l *Library) checkWorldModel() error {
	switch l.worldPhase.Load() {
	case uninitialized:
		return fail(mpiErrOther, "MPI_Init has not been called")
	case finalized:
		return fail(mpiErrOther, "MPI_Finalize has been called")
	}
	return nil
}

//mpi:bind Finalize
func (l *Library) finalize() error {
	if err := l.checkWorldModel(); err != nil {
		return err
	}
	// Attributes are deleted first: libraries clean up in the delete callbacks of MPI_COMM_SELF, and may communicate there.
	if err := errors.Join(l.deleteAttributes(&l.self.object), l.deleteAttributes(&l.world.object)); err != nil {
		return err
	}
	l.joining.Lock()
	defer l.joining.Unlock()
	l.setWorldPhase(finalized)
	return l.removeHolder(l.job.Finalize)
}

// removeHolder calls release, which gives up a hold on the job and leaves with the last. It needs l.joining.
func (l *Library) removeHolder(release func() error) error {
	if l.holders--; l.holders > 0 {
		return release()
	}
	l.host.FlushStreams() // A failure elsewhere may yet end this process without running C's exit.
	l.closeDirect()
	l.job.ActiveRequests = l.requests.countActive()
	err := release()
	if l.job.Info.KeepGoing && errors.Is(err, errs.ProcFailed) {
		err = nil // As ULFM requires. The launcher has reported the death.
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.phase.Store(finalized)
	l.host.PinThread(false)
	l.host.CacheComm(int64(mpiCommWorld), 0, 0)
	l.host.CacheComm(int64(mpiCommSelf), 0, 0)
	return err
}

//mpi:bind Initialized
func (l *Library) isInitialized() bool { return l.worldPhase.Load() != uninitialized }

//mpi:bind Finalized
func (l *Library) isFinalized() bool { return l.worldPhase.Load() == finalized }

//mpi:bind Query_thread
func (l *Library) queryThread() (int, error) {
	if l.worldPhase.Load() != running { // with only sessions
		return mpiThreadMultiple, l.checkRunning()
	}
	return l.threadLevel, nil
}

//mpi:bind Is_thread_main
func (l *Library) isThreadMain() (bool, error) {
	return l.host.Thread() == l.mainThread, l.checkRunning()
}

//mpi:bind Abort
func (l *Library) abort(_ handle, code int) {
	l.abortJob(code, fmt.Sprintf("MPI_Abort with code %d", code))
}

// abortJob ends the job, or only this process if MPI is not running. It does not return.
func (l *Library) abortJob(code int, cause string) {
	l.host.FlushStreams()
	if l.phase.Load() == running {
		l.job.Abort(code, "%s", cause)
	}
	fmt.Fprintln(os.Stderr, "gompi:", cause)
	os.Exit(code)
}

//mpi:bind Get_version
func (l *Library) version() (major, minor int) { return mpiVersion, mpiSubversion }

//mpi:bind Abi_get_version
func (l *Library) abiVersion() (major, minor int) { return mpiAbiVersion, mpiAbiSubversion }

//mpi:bind Abi_get_info
func (l *Library) abiInfo() handle {
	return l.newInfo(hints{{"mpi_aint_size", "8"}, {"mpi_count_size", "8"}, {"mpi_offset_size", "8"}})
}

func (l *Library) processorName() string {
	if l.phase.Load() == uninitialized {
		name, _ := os.Hostname()
		return name
	}
	info := l.job.Info
	return info.Hosts[info.Node[info.Rank]]
}

//mpi:bind Get_processor_name
func (l *Library) getProcessorName(dst output) int {
	return dst.putString(l.processorName(), mpiMaxProcessorName)
}

// sharedMemory is the one kind of hardware resource that gompi knows.
const sharedMemory = "mpi_shared_memory"

//mpi:bind Get_hw_resource_info
func (l *Library) hardwareInfo() handle { return l.newInfo(hints{{sharedMemory, "true"}}) }

//mpi:bind Alloc_mem
func (l *Library) allocate(size int, h hints) (address, error) {
	if size < 0 {
		return 0, fail(mpiErrSize, "the size is %d", size)
	}
	alignment := 64
	if text, ok := h.lookUp("mpi_minimum_memory_alignment"); ok {
		n, err := strconv.Atoi(text)
		if err != nil || n <= 0 || n&(n-1) != 0 {
			return 0, fail(mpiErrInfoValue, "the alignment %q is not a power of two", text)
		}
		alignment = max(alignment, n)
	}
	memory := address(l.host.Allocate(size, alignment))
	if memory == 0 {
		return 0, fail(mpiErrNoMem, "cannot allocate %d bytes", size)
	}
	return memory, nil
}

//mpi:bind Free_mem
func (l *Library) free(memory address) { l.host.Free(uintptr(memory)) }
