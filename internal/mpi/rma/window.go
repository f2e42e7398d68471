package rma

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/base/freelist"
	"github.com/gompi/gompi/internal/collectives/reduce"
	"github.com/gompi/gompi/internal/mpi/core"
)

// Flavor says where a window's memory comes from.
type Flavor uint8

// The flavors.
const (
	Create   Flavor = iota // the program's own
	Allocate               // the library's, mapped by the whole node
	Shared                 // as Allocate, on one node, with the parts side by side
	Dynamic                // whatever the program attaches
)

// Config is one rank's arguments to New.
type Config struct {
	// Call is the name by which the user made the call.
	Call   string
	Flavor Flavor
	// Memory is the bytes that Create exposes, on the host or a device.
	Memory datatype.Buffer
	// Size is the bytes that Allocate and Shared provide.
	Size int
	// Unit is the bytes in one step of a displacement into this rank.
	Unit int
	// Spread lets the parts of a Shared window lie on pages of their own.
	Spread bool
	// Err is what the binding found wrong with this rank's arguments.
	Err error
	// Kernels finds the kernel of an Access whose kernel has no Elem. It runs
	// at the target, possibly under the worker's lock, and must not block.
	Kernels func(op reduce.Op, label int) *reduce.Kernel
}

// allRanks stands for every rank of the window where one is expected.
const allRanks = -1

// Window is one rank's end of a window.
type Window struct {
	targets []target
	flavor  Flavor
	// cpuAtomics says that whoever updates the memory has it mapped, so that an
	// atomic instruction can stand in for the accumulate lock.
	cpuAtomics   bool
	unobserved   bool   // calls are not traced, profiled or under a context
	reproducible bool   // the job is; see warnIfRounded
	watched      bool   // the job is that, traced or profiled; see watch
	holder       uint32 // what this rank stores in a spinLock

	fence releaseWord   // fenceNone and so on
	epoch atomic.Uint32 // see openEpoch
	// barriers counts flushes. Adding to it is their memory barrier.
	barriers atomic.Uint32
	// busyTargets and wordTargets count the targets with busy set, and with a
	// range of lock-free words.
	busyTargets, wordTargets atomic.Int32
	started                  atomic.Pointer[core.Group] // the targets of Start, once it has returned
	lockedAll                releaseWord                // that of every target, once LockAll has returned
	posts                    signalWait                 // owned by the Start that has opened the epoch

	engine
	// collectives is the communicator for those that are part of a call.
	collectives *core.Comm
	// pollers counts the calls of Poll that are under way, in a timed job.
	pollers atomic.Int32
	remote  remoteAccess
	kernels func(op reduce.Op, label int) *reduce.Kernel
	// nodeRanks is the ranks that share this one's segment, itself included, and
	// nodePeers is their world ranks.
	nodeRanks, nodePeers []int
	unmap                func()
	scratch              sync.Pool // of *scratch

	// Each of these has a mutex of its own.
	exposure exposure
	regions  regions
	reply    replyBuffer

	lent atomic.Pointer[[]byte] // see localProcess
	// ownKernel is for applyOwnQueue. This rank's accumulate lock guards it.
	ownKernel reduce.Kernel

	// The worker's lock guards the rest.
	operations
	server server
}

// target is what a rank knows of one rank of the window.
type target struct {
	access releaseWord
	// mapped says that memory is all of the target's, and on the host.
	mapped bool
	// inline says that it is, and that calls are not timed, so that they need no Access.
	inline     bool
	device     bool
	size, unit int
	memory     []byte // nil unless this rank can address it
	// state is nil unless the target is this rank or shares its segment.
	state *state
	words wordRange
	// inbox is nil unless the target shares the segment of a Create or Dynamic window.
	// Neighbor is nil unless this rank can also copy to and from its memory.
	inbox    *inbox
	neighbor *neighbor

	// in counts the target's signals to this rank, of which seen have been consumed.
	// Out counts this rank's to the target, or is nil if those go as messages.
	in, out *signals
	seen    [signalKinds]uint32

	// busy says that requests have been sent since the last flush. It changes under
	// the worker's lock, which guards the rest.
	busy atomic.Bool
	// dirty says that no reply will tell when some of them have been applied.
	dirty bool
	// held is the request of a short Put or Accumulate that has not been sent, or empty.
	held []byte
	// deferred is why this rank refused a request from the target that had no reply.
	deferred status
	// torn is set once a failure has left a put from this rank half written. Its lock then stays taken.
	torn          bool
	inFlight      []*operation // oldest first
	lastUnordered uint64       // the serial of the last long get or remote operation
	remote        remoteTarget
	err           error // for the next flush
}

func (w *Window) self() *target { return &w.targets[w.comm.Rank()] }

// Comm returns the window's own communicator.
func (w *Window) Comm() *core.Comm { return w.comm }

// Flavor returns how the window was made.
func (w *Window) Flavor() Flavor { return w.flavor }

// Local returns this rank's memory. It is nil in a dynamic or freed window.
func (w *Window) Local() []byte { return w.self().memory }

// Unit returns this rank's displacement unit.
func (w *Window) Unit() int { return w.self().unit }

// Query returns a member's memory, or nil if this rank has not mapped it. For
// ProcNull the member is the lowest rank whose memory is not empty.
func (w *Window) Query(rank int) (memory []byte, unit int, err error) {
	if rank == core.ProcNull {
		for rank = 0; rank < len(w.targets)-1 && w.targets[rank].size == 0; {
			rank++
		}
	}
	t, err := w.target(rank)
	if err != nil {
		return nil, 0, w.comm.Fail("Shared", err)
	}
	return t.memory, t.unit, nil
}

func (w *Window) target(rank int) (*target, error) {
	if w.fence.Load() == fenceFreed {
		return nil, errFreed()
	}
	if uint(rank) >= uint(len(w.targets)) {
		return nil, errs.New(errs.Rank, "%d is not one of the window's ranks, 0 to %d", rank, len(w.targets)-1)
	}
	return &w.targets[rank], nil
}

func errFreed() error { return errs.New(errs.Arg, "the window has been freed") }

// CheckHandle returns the error of a call on a nil or zero Window, and otherwise nil.
// Only the synchronization calls, Free and the methods that say so may be called on those.
func (w *Window) CheckHandle(call string) error {
	if w != nil && w.comm != nil {
		return nil
	}
	return (*core.Comm)(nil).Fail(call, errs.New(errs.Arg, "the window is nil"))
}

// Fail returns err as the failure of a call. W may be nil.
func (w *Window) Fail(call string, err error) error {
	if missing := w.CheckHandle(call); missing != nil {
		return missing
	}
	return w.fail(call, err)
}

// synchronize runs f as a synchronization call with this name. W may be nil.
func (w *Window) synchronize(call string, f func() error) error {
	if !w.plain() {
		return w.synchronizeChecked(call, f)
	}
	return w.result(call, f())
}

// plain reports whether a synchronization call needs no more than its own work: the
// window exists, and calls are unobserved.
func (w *Window) plain() bool { return w != nil && w.unobserved && w.fence.Load() != fenceFreed }

func (w *Window) result(call string, err error) error {
	if err == nil {
		return nil
	}
	return w.fail(call, err)
}

func (w *Window) synchronizeChecked(call string, f func() error) error {
	if err := w.CheckHandle(call); err != nil {
		return err
	}
	if w.fence.Load() == fenceFreed {
		return w.comm.Fail(call, errFreed())
	}
	if call != "Free" && w.comm.Timed() { // Free times more than this
		_, timed := w.comm.BeginCall(call, kindOfCall(call))
		defer timed.End()
	}
	defer w.ctx.endCall(w.ctx.beginCall())
	return w.fail(call, f())
}

// Free is collective, and needs every epoch but a fence's to be closed. If it
// fails for any other reason, the window is revoked and freed all the same.
func (w *Window) Free() error {
	if err := w.CheckHandle("Free"); err != nil {
		return err
	}
	_, timed := w.comm.BeginCall("Free", core.Waits)
	defer timed.End()
	defer w.ctx.endCall(w.ctx.beginCall())
	var pending error
	err := w.synchronize("Free", func() error {
		if err := w.checkNoEpoch(); err != nil && w.peerError(allRanks) == nil {
			return err
		}
		pending = w.flush(allRanks, completeAtTarget)
		if w.fence.Swap(fenceFreed) == fenceFreed {
			return errFreed()
		}
		for rank := range w.targets {
			w.targets[rank].access.Store(accessNone)
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = w.collectives.Barrier("Free")
	if err != nil {
		w.do(func() { w.revokeLocked(err) })
	}
	w.closeInbox()
	w.do(w.server.stop)
	w.wait(func() bool { return w.live == 0 && !w.server.active })
	w.do(func() {
		w.unfollow()
		for rank := range w.targets {
			t := &w.targets[rank]
			t.memory, t.state, t.inbox, t.neighbor, t.in, t.out = nil, nil, nil, nil, nil, nil
		}
		w.spare, w.server.scratch = freelist.List[*operation]{}, nil
	})
	w.regions.clear()
	w.unmap()
	w.ctx.close()
	return w.fail("Free", cmp.Or(pending, err, w.comm.Free()))
}
