package file

import (
	"cmp"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/mpi/core"
)

// This file has the calls on an open file's view, hints, atomic mode and pointers.

// SetView is collective. It also moves both pointers to the start. Failure is as Config.Err.
func (f *File) SetView(call string, v View, hints []Hint, failure error) error {
	return f.collective(call, func(old settings) error {
		var checked *view
		switch sequential := f.mode&Sequential != 0; {
		case failure != nil:
		case v.AtSharedPointer != sequential:
			failure = errs.New(errs.Arg, "the displacement must be MPI_DISPLACEMENT_CURRENT for a sequential file, and for no other")
		default:
			checked, failure = newView(v, f.mode&ReadOnly == 0)
		}
		if err := f.group.agree(call, stepView, "", row{}, failure); err != nil {
			return err
		}
		wire, err := f.group.FromRoot(call, func() ([]byte, error) {
			return append(core.Ints(nil).Append(int(f.shared.value.Swap(0))), encodeHints(hints)...), nil
		})
		if err != nil {
			return err
		}
		pointer := core.MakeInts(1)
		wire = wire[copy(pointer, wire):]
		if v.AtSharedPointer {
			checked.Disp, err = old.view.positionOf(pointer.At(0))
		}
		f.change(func() { f.view, f.hints, f.pointer = checked, old.hints.with(wire), 0 })
		return err
	})
}

// View returns the view, with the displacement in effect.
func (f *File) View() View {
	s, _ := f.current()
	return s.view.View
}

// SetHints is collective, and takes those of rank 0. Failure is as Config.Err.
func (f *File) SetHints(call string, hints []Hint, failure error) error {
	return f.collective(call, func(old settings) error {
		if err := f.group.agree(call, stepHints, "", row{}, failure); err != nil {
			return err
		}
		wire, err := f.group.FromRoot(call, func() ([]byte, error) { return encodeHints(hints), nil })
		if err == nil {
			f.change(func() { f.hints = old.hints.with(wire) })
		}
		return err
	})
}

// Hints returns those in effect.
func (f *File) Hints() []Hint {
	s, _ := f.current()
	return append(s.hints.list(len(chooseAggregators(f.group.comm, &s.hints))), f.device.hints()...)
}

// SetAtomic is collective. In atomic mode, transfers that overlap take effect one after the other.
func (f *File) SetAtomic(call string, atomic bool) error {
	return f.collective(call, func(settings) error {
		var flag row
		if atomic {
			flag[0] = 1
		}
		err := f.group.agree(call, stepAtomic, "flags", flag, nil)
		if err == nil {
			f.change(func() { f.atomic = atomic })
		}
		return err
	})
}

// Atomic reports whether the file is in atomic mode.
func (f *File) Atomic() bool {
	s, _ := f.current()
	return s.atomic
}

// Whence says what a seek counts from. The values are those of package io.
type Whence int

// The origins of a seek.
const (
	FromStart Whence = iota
	FromCurrent
	FromEnd
)

// Seek moves this rank's pointer, and returns where it is then. Offsets are in etypes.
func (f *File) Seek(call string, offset int, whence Whence) (int, error) {
	now, err := f.seek(offset, whence)
	return now, f.Comm().Fail(call, err)
}

func (f *File) seek(offset int, whence Whence) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return 0, errClosed
	}
	pointer, err := f.view.seek(f.storage, f.pointer, offset, whence)
	if err := cmp.Or(f.checkRandomAccess(), err); err != nil {
		return 0, err
	}
	f.pointer = pointer
	return pointer / f.view.unit, nil
}

// SeekShared is Seek for the shared pointer. It is collective.
func (f *File) SeekShared(call string, offset int, whence Whence) (now int, err error) {
	err = f.collective(call, func(s settings) error {
		if err := f.group.agree(call, stepSeek, "offsets or origins", row{offset, int(whence)}, f.checkRandomAccess()); err != nil {
			return err
		}
		wire, err := f.group.FromRoot(call, func() ([]byte, error) {
			pointer, err := s.view.seek(f.storage, f.shared.addHere(0), offset, whence)
			if err == nil {
				f.shared.value.Store(int64(pointer))
			}
			return core.Ints(nil).Append(pointer / s.view.unit), err
		})
		if err == nil {
			now = core.Ints(wire).At(0)
		}
		return err
	})
	return now, err
}

// SharedOffset returns where the shared pointer is, in etypes.
func (f *File) SharedOffset(call string) (pointer int, err error) {
	defer f.Comm().TimeTransfer(call, 0, true)()
	s, err := f.current()
	if err == nil {
		pointer, err = f.shared.add(call, 0)
	}
	return pointer / s.view.unit, f.Comm().Fail(call, err)
}

// Position returns the byte of the file at which an etype of the view starts.
func (f *File) Position(call string, offset int) (position int, err error) {
	s, err := f.current()
	if err == nil {
		offset, err = s.view.bytesOf(offset)
	}
	if err == nil {
		position, err = s.view.positionOf(offset)
	}
	return position, f.Comm().Fail(call, err)
}
