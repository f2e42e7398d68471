package face

import (
	"github.com/gompi/gompi/internal/collectives/reduce"
	"github.com/gompi/gompi/internal/mpi/rma"
)

// win is an MPI_Win.
type win struct {
	object
	core          *rma.Window
	directTargets []rma.DirectTarget // kept alive for C

	// The predefined attributes. MPI_Win_get_attr returns the value of base, and the address of each other one.
	base                address
	size                int
	unit, flavor, model int32
}

func (w *win) attribute(key int) (attributeValue, bool) {
	switch key {
	case mpiWinBase:
		return pointerAttribute(w.base), true
	case mpiWinSize:
		return predefinedAttribute(&w.size), true
	case mpiWinDispUnit:
		return predefinedAttribute(&w.unit), true
	case mpiWinCreateFlavor:
		return predefinedAttribute(&w.flavor), true
	case mpiWinModel:
		return predefinedAttribute(&w.model), true
	}
	return attributeValue{}, false
}

func (l *Library) win(h handle) (*win, error) {
	if w := l.wins.get(h); w != nil {
		return w, nil
	}
	return nil, fail(mpiErrWin, "the window is %s", describe(h))
}

// newWin implements all four constructors. A bad argument goes to the core, so that the call fails on every rank.
func (l *Library) newWin(call string, flavor int, base address, size, unit int, h hints, c *comm) (address, handle, error) {
	w := &win{base: base, size: size, unit: int32(unit), flavor: int32(flavor), model: mpiWinUnified}
	w.kind, w.hints = kindWin, hints{
		{"no_locks", "false"}, {"accumulate_ordering", "rar,raw,war,waw"}, {"accumulate_ops", "same_op_no_op"},
		{"mpi_accumulate_granularity", "0"}, {"same_size", "false"}, {"same_disp_unit", "false"}, {"alloc_shared_noncontig", "false"},
	}
	w.hints.update(h)
	spread, _ := w.hints.lookUp("alloc_shared_noncontig")
	config := rma.Config{Call: call, Size: size, Unit: unit, Spread: spread == "true", Kernels: l.targetKernel}
	config.Flavor = [...]rma.Flavor{
		0: rma.Create, mpiWinFlavorAllocate - mpiWinFlavorCreate: rma.Allocate,
		mpiWinFlavorDynamic - mpiWinFlavorCreate: rma.Dynamic, mpiWinFlavorShared - mpiWinFlavorCreate: rma.Shared,
	}[flavor-mpiWinFlavorCreate]
	switch {
	case size < 0:
		config.Err = fail(mpiErrSize, "the size is %d", size)
	case unit <= 0:
		config.Err = fail(mpiErrDisp, "the displacement unit is %d", unit)
	case flavor == mpiWinFlavorCreate && size > 0 && base < firstAddress:
		config.Err = fail(mpiErrBase, "the base of %d bytes is a null pointer", size)
	case flavor == mpiWinFlavorCreate && size > 0:
		config.Memory = bytesAt(base, size)
	}
	var err error
	if w.core, err = rma.New(c.core, config); err != nil {
		return 0, 0, err
	}
	if flavor == mpiWinFlavorAllocate || flavor == mpiWinFlavorShared {
		w.base = baseOf(w.core.Local())
	}
	_ = l.setErrhandler(&w.object, l.fatal()) // A predefined handler suits any object.
	w.handle = l.wins.add(w)
	l.exposeWindow(w)
	return w.base, w.handle, nil
}

func baseOf(memory []byte) address {
	if len(memory) == 0 {
		return 0
	}
	return addressOfBytes(memory)
}

// targetKernel finds a kernel that computes in C, for another rank's accumulate.
func (l *Library) targetKernel(builtin reduce.Op, label int) *reduce.Kernel {
	b, ok := basicOf(handle(label))
	for i := range l.builtinOps {
		if o := &l.builtinOps[i]; ok && builtin != reduce.User && o.builtin == builtin {
			k, _ := l.builtinKernel(o, b, true)
			return k
		}
	}
	return nil
}

//mpi:bind Win_create
func (l *Library) winCreate(base address, size, unit int, h hints, c *comm) (handle, error) {
	_, made, err := l.newWin("MPI_Win_create", mpiWinFlavorCreate, base, size, unit, h, c)
	return made, err
}

//mpi:bind Win_create_dynamic
func (l *Library) winCreateDynamic(h hints, c *comm) (handle, error) {
	_, made, err := l.newWin("MPI_Win_create_dynamic", mpiWinFlavorDynamic, mpiBottom, 0, 1, h, c)
	return made, err
}

//mpi:bind Win_allocate
func (l *Library) winAllocate(size, unit int, h hints, c *comm) (address, handle, error) {
	return l.newWin("MPI_Win_allocate", mpiWinFlavorAllocate, 0, size, unit, h, c)
}

//mpi:bind Win_allocate_shared
func (l *Library) winAllocateShared(size, unit int, h hints, c *comm) (address, handle, error) {
	return l.newWin("MPI_Win_allocate_shared", mpiWinFlavorShared, 0, size, unit, h, c)
}

//mpi:bind Win_free
func (l *Library) winFree(h *handle) error {
	w, err := l.win(*h)
	if err == nil {
		err = l.deleteAttributes(&w.object)
	}
	if err == nil {
		l.hideWindow(w)
		err = w.core.Free()
	}
	if err != nil {
		return err
	}
	l.wins.remove(*h)
	*h = mpiWinNull
	l.mu.Lock()
	defer l.mu.Unlock()
	l.releaseHandler(w.handler)
	return nil
}

//mpi:bind Win_get_group
func (l *Library) winGroup(w *win) (handle, error) { return l.newGroup(w.core.Comm().Group, nil) }

//mpi:bind Win_shared_query
func (l *Library) winQuery(w *win, rank int) (size, unit int, base address, err error) {
	if w.flavor == mpiWinFlavorDynamic {
		return 0, 0, 0, wrongFlavor()
	}
	memory, unit, err := w.core.Query(rank)
	return len(memory), unit, baseOf(memory), err
}

func wrongFlavor() error {
	return fail(mpiErrRmaFlavor, "the call is not defined for this flavor of window")
}

//mpi:bind Win_attach
func (l *Library) winAttach(w *win, base address, size int) error {
	switch {
	case w.flavor != mpiWinFlavorDynamic:
		return wrongFlavor()
	case size < 0:
		return fail(mpiErrSize, "the size is %d", size)
	case base < firstAddress && size == 0:
		return nil
	case base < firstAddress:
		return fail(mpiErrBase, "the base of %d bytes is a null pointer", size)
	}
	if err := w.core.Attach(bytesAt(base, size), int(base)); err != nil {
		return fail(mpiErrRmaAttach, "%v", err)
	}
	return nil
}

//mpi:bind Win_detach
func (l *Library) winDetach(w *win, base address) error {
	switch {
	case w.flavor != mpiWinFlavorDynamic:
		return wrongFlavor()
	case base < firstAddress:
		return nil
	}
	return w.core.Detach(int(base))
}

func checkAssertion(assertion, allowed int) error {
	if assertion&^allowed != 0 {
		return fail(mpiErrAssert, "the assertion %#x has bits that this call does not take", assertion)
	}
	return nil
}

//mpi:bind Win_fence
func (l *Library) winFence(assertion int, w *win) error {
	if err := checkAssertion(assertion, mpiModeNostore|mpiModeNoput|mpiModeNoprecede|mpiModeNosucceed); err != nil {
		return err
	}
	return w.core.Fence(assertion&mpiModeNosucceed != 0)
}

//mpi:bind Win_post
func (l *Library) winPost(g *group, assertion int, w *win) error {
	if err := checkAssertion(assertion, mpiModeNocheck|mpiModeNostore|mpiModeNoput); err != nil {
		return err
	}
	return w.core.Post(g)
}

//mpi:bind Win_start
func (l *Library) winStart(g *group, assertion int, w *win) error {
	if err := checkAssertion(assertion, mpiModeNocheck); err != nil {
		return err
	}
	return w.core.Start(g)
}

//mpi:bind Win_complete
func (l *Library) winComplete(w *win) error { return w.core.Complete() }

//mpi:bind Win_wait
func (l *Library) winWait(w *win) error { return w.core.Wait() }

//mpi:bind Win_test
func (l *Library) winTest(w *win) (bool, error) { return w.core.Test() }

//mpi:bind Win_lock
func (l *Library) winLock(kind, rank, assertion int, w *win) error {
	if kind != mpiLockExclusive && kind != mpiLockShared {
		return fail(mpiErrLocktype, "%d is not a type of lock", kind)
	}
	if err := checkAssertion(assertion, mpiModeNocheck); err != nil {
		return err
	}
	return w.core.Lock(rank, kind == mpiLockExclusive, assertion != 0)
}

//mpi:bind Win_lock_all
func (l *Library) winLockAll(assertion int, w *win) error {
	if err := checkAssertion(assertion, mpiModeNocheck); err != nil {
		return err
	}
	return w.core.LockAll(assertion != 0)
}

//mpi:bind Win_unlock
func (l *Library) winUnlock(rank int, w *win) error { return w.core.Unlock(rank) }

//mpi:bind Win_unlock_all
func (l *Library) winUnlockAll(w *win) error { return w.core.UnlockAll() }

//mpi:bind Win_flush
func (l *Library) winFlush(rank int, w *win) error { return w.core.Flush(rank) }

//mpi:bind Win_flush_all
func (l *Library) winFlushAll(w *win) error { return w.core.FlushAll() }

//mpi:bind Win_flush_local
func (l *Library) winFlushLocal(rank int, w *win) error { return w.core.FlushLocal(rank) }

//mpi:bind Win_flush_local_all
func (l *Library) winFlushLocalAll(w *win) error { return w.core.FlushLocalAll() }

//mpi:bind Win_sync
func (l *Library) winSync(w *win) error { return w.core.Sync() }
