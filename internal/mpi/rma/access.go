package rma

import (
	"math/bits"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/collectives/reduce"
	"github.com/gompi/gompi/internal/mpi/core"
)

// Kind is what an Access does. The values travel between ranks.
type Kind uint8

// The kinds of Access.
const (
	Put Kind = iota
	Get
	Accumulate
	GetAccumulate
	CompareAndSwap
)

func (k Kind) fetches() bool { return k == Get || k == GetAccumulate || k == CompareAndSwap }

// Access is the arguments of a one-sided operation. Only its buffers stay in use.
type Access struct {
	// Call is the name by which the user made the call.
	Call string
	Kind Kind
	// Origin is the data that goes to the target, and Result takes what comes
	// back, also in a Get. A buffer that the operation has no use for is ignored.
	Origin, Result, Compare datatype.Buffer
	// Disp is in the target's units.
	Rank, Disp int
	// Count and Type are the layout at the target. A nil Type means bytes.
	Count int
	Type  *datatype.Type
	// Kernel works on packed elements, and is Replace in a CompareAndSwap. If it
	// has no Elem, the target gives its Op and the Label to Config.Kernels, unless
	// it is Replace or NoOp: those need no Func.
	Kernel *reduce.Kernel
	Label  int

	// prompt says that the target may be polling for the effect, with no flush to come.
	prompt bool
	// watched says that Window.watch has seen it.
	watched bool
}

func (a *Access) layout() datatype.Buffer { return datatype.Buffer{Count: a.Count, Type: a.Type} }

func (a *Access) hasOperand() bool {
	return a.Kind == Put || a.Kind != Get && a.Kernel.Op != reduce.NoOp
}

// contiguous returns where the target's data start, if they are one run.
func (a *Access) contiguous() (start int, ok bool) {
	if a.Type == nil {
		return 0, true
	}
	layout := a.layout()
	lo, hi := layout.Span()
	return lo, hi-lo == layout.Size() && countRuns(layout, layout.Size()) == 1
}

// countRuns returns how many runs of memory hold the first n packed bytes.
func countRuns(layout datatype.Buffer, n int) (runs int) {
	layout.Strides(0, n, func(s datatype.Strided) { runs += s.Count })
	return runs
}

// onHost reports whether all the buffers that a uses are.
func (a *Access) onHost() bool {
	return (!a.hasOperand() || a.Origin.Memory == datatype.Host) &&
		(!a.Kind.fetches() || a.Result.Memory == datatype.Host) &&
		(a.Kind != CompareAndSwap || a.Compare.Memory == datatype.Host)
}

// Do issues an operation, which a flush or the end of the epoch completes.
func (w *Window) Do(a *Access) error {
	if w.watched && !a.watched {
		return w.doWatched(a)
	}
	at, n, err := w.accessOnNode(a, true)
	if n > 0 {
		timed := w.ctx.beginCall()
		err = w.issue(a, at, n, nil)
		w.ctx.endCall(timed)
	}
	return w.result(a.Call, err)
}

// Begin is Do with a request, which finishes when the buffers are free and the
// result has arrived. R must be a zero Request.
func (w *Window) Begin(a *Access, r *core.Request) {
	if w.watched && !a.watched {
		w.beginWatched(a, r)
		return
	}
	at, n, err := w.accessOnNode(a, false)
	if n == 0 {
		w.comm.Finished(a.Call, w.fail(a.Call, err), r)
		return
	}
	c, timed := newCompletion(), w.ctx.beginCall()
	err = w.issue(a, at, n, c)
	w.do(func() {
		c.request = w.adoptLocked(r, a.Call, timed)
		w.finishPartLocked(c, err)
	})
}

// Finish is Begin and a wait for its request.
func (w *Window) Finish(a *Access) error {
	if w.watched && !a.watched {
		return w.finishWatched(a)
	}
	at, n, err := w.accessOnNode(a, false)
	if n > 0 {
		c, timed := newCompletion(), w.ctx.beginCall()
		err = w.await(c, w.issue(a, at, n, c))
		w.ctx.endCall(timed)
	}
	return w.result(a.Call, err)
}

// accessOnNode validates an access and carries it out if that needs no request.
// Otherwise it returns the offset in the target's memory, and n > 0 packed bytes.
// With mayDefer, the access need not even start until the next flush.
func (w *Window) accessOnNode(a *Access, mayDefer bool) (at, n int, err error) {
	t, at, n, err := w.validate(a)
	if err != nil || n == 0 {
		return 0, 0, err
	}
	done := false
	if a.Kind >= Accumulate && t.mapped && t.state.accumulateLock.heldByLane() {
		done, err = w.updateBesideLane(a, t, at, n)
	}
	switch {
	case done || err != nil || !a.onHost():
	case t.mapped:
		done, err = w.accessMapped(a, t, at, n)
	case t.neighbor != nil:
		done, err = w.accessNeighbor(a, t.neighbor, at, n, mayDefer)
	}
	if done || err != nil {
		return 0, 0, err
	}
	return at, n, nil
}

// validate checks an access, and returns its offset in the target's memory and the
// packed bytes that it moves.
func (w *Window) validate(a *Access) (t *target, at, n int, err error) {
	if a.Rank == core.ProcNull {
		_, err = w.target(0)
		return nil, 0, 0, err
	}
	t, err = w.target(a.Rank)
	if err != nil {
		return nil, 0, 0, err
	}
	if t.access.Load() < accessStarted && !w.useFence() {
		return nil, 0, 0, errs.New(errs.Sync, "no epoch is open to rank %d; call Fence, Start, Lock or LockAll first", a.Rank)
	}
	lo, hi := 0, a.Count
	if a.Type != nil {
		lo, hi, err = a.Type.Span(a.Count)
	}
	if err != nil || a.Count < 0 {
		return nil, 0, 0, errs.New(errs.Count, "%d elements at the target", a.Count)
	}
	n, err = a.size()
	if err != nil || n == 0 {
		return nil, 0, 0, err
	}
	over, offset := bits.Mul64(uint64(a.Disp), uint64(t.unit))
	at = int(offset)
	if w.flavor == Dynamic {
		if over != 0 || at < 0 || at+lo < 0 || at+hi < 0 {
			err = statusError(statusRange, a.Rank)
		}
	} else if over != 0 || at < 0 || at+lo < 0 || hi > t.size-at {
		err = a.outOfRange(hi-lo, t.unit, t.size)
	}
	return t, at, n, err
}

// outOfRange is the error of an access that spans so many bytes, in a window of the given
// displacement unit and size. The unit is the window's element, if both lengths are whole in it.
func (a *Access) outOfRange(span, unit, size int) error {
	if unit > 1 && (span%unit != 0 || size%unit != 0) {
		return errs.New(errs.Range, "%d bytes at offset %d, in units of %d bytes, are outside the %d bytes of rank %d", span, a.Disp, unit, size, a.Rank)
	}
	return errs.New(errs.Range, "%s at offset %d would be outside the %s of rank %d", errs.Elements(span, unit), a.Disp, errs.Elements(size, unit), a.Rank)
}

// misfit is the error of data that is longer than what receives it.
func (a *Access) misfit(size, room int, receiver string) error {
	element := 0
	if a.Kind >= Accumulate {
		element = a.Kernel.Size
	}
	return errs.New(errs.Count, "%s would not fit the %s of the %s", errs.Elements(size, element), errs.Elements(room, element), receiver)
}

// warnIfRounded tells the user of a reproducible job that k, which may be nil, adds inexactly.
func (w *Window) warnIfRounded(k *reduce.Kernel) {
	if w.reproducible && k != nil {
		w.comm.Job.WarnIfRounded(k)
	}
}

func errNotForWindows(k *reduce.Kernel) error {
	if k != nil && k.Op == reduce.ExactSum {
		return errs.New(errs.Op, "ExactSum is only for collectives, since each accumulate would round")
	}
	return errs.New(errs.Op, "a window takes only built-in operations, Replace and NoOp")
}

// size returns the packed bytes that a moves. As in a message, what receives
// may be larger than what is sent.
func (a *Access) size() (int, error) {
	k := a.Kernel
	if a.Kind >= Accumulate && !k.ForWindows() {
		return 0, errNotForWindows(k)
	}
	n := a.layout().Size()
	if a.hasOperand() {
		if a.Origin.Size() > n || a.Origin.Count < 0 {
			return 0, a.misfit(a.Origin.Size(), n, "target")
		}
		n = a.Origin.Size()
	}
	switch {
	case a.Kind.fetches() && a.Result.Size() < n:
		return 0, a.misfit(n, a.Result.Size(), "result")
	case a.Kind >= Accumulate && n != k.Size && !wholeElements(n, k.Size):
		return 0, errs.New(errs.Count, "%d bytes are not a whole number of elements of %d bytes", n, k.Size)
	case a.Kind == CompareAndSwap && (n != k.Size || a.Compare.Size() != n || k.Op != reduce.Replace):
		return 0, errs.New(errs.Count, "a compare-and-swap takes one element")
	}
	return n, nil
}
