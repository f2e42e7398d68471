package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/gompi/gompi/gpu/internal/proxy"
	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/mpi/onstream"
	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/shmem"
)

// Array is a symmetric array in device memory that kernels reach: every PE of a Team has a copy of
// the same length. Offsets count elements.
//
// Its methods enqueue the calls of gompi_shmem.cuh on a stream. Each is complete at its target
// when the stream passes it, so there is nothing for a quiet to wait for.
type Array[T mpi.Real] struct {
	team   *Team
	memory *onstream.Shared
	host   *shmem.Array[T]
	// peers has each PE's copy as this device addresses it, or nil. Table is the same on the device.
	peers []unsafe.Pointer
	table *Buffer[uint64]
	arg   proxy.Array
	freed atomic.Bool
}

// AllocArray makes an array of n zeroed elements. It is collective, and n is the same on every PE.
func AllocArray[T mpi.Real](t *Team, n int) (*Array[T], error) {
	a, err := allocArray[T](t, n)
	return a, fail("AllocArray", err)
}

func allocArray[T mpi.Real](t *Team, n int) (_ *Array[T], err error) {
	if err := t.usable(); err != nil {
		return nil, err
	}
	comm := coreOf(t.team.Comm())
	a := &Array[T]{team: t, peers: make([]unsafe.Pointer, comm.Size())}
	size, cause := sizeOf[T](n)
	if cause == nil {
		a.table, cause = Alloc[uint64](t.dev, comm.Size())
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, a.release())
		}
	}()
	if err := onstream.Agree(comm, "AllocArray", cause); err != nil {
		return nil, err
	}
	if a.memory, err = onstream.Share(comm, "AllocArray", t.dev.dev, max(size, 1)); err != nil {
		return nil, err
	}
	addresses := make([]uint64, comm.Size())
	for local, pe := range a.memory.Locals {
		a.peers[pe], addresses[pe] = a.memory.Starts[local], uint64(uintptr(a.memory.Starts[local]))
	}
	if a.host, err = shmem.Wrap(t.team, unsafe.Slice((*T)(a.memory.Own.Base), n)); err != nil {
		return nil, err
	}
	a.arg = proxy.Array{
		Local: addresses[comm.Rank()], Length: uint64(n), PE: int32(comm.Rank()), PEs: int32(comm.Size()),
		Peers: uint64(uintptr(a.table.start)), Team: uint64(uintptr(t.state.start)),
	}
	if slices.Contains(a.peers, nil) {
		t.usesQueue.Store(true)
	} else {
		a.arg.AllMapped = 1
	}
	if err := onstream.Agree(comm, "AllocArray", Copy(a.table.DeviceSlice(), addresses)); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	a.arg.ID, t.arrays = uint32(len(t.arrays)), append(t.arrays, a)
	return a, nil
}

func (a *Array[T]) release() (err error) {
	if a.host != nil {
		err = a.host.Free() // which is also the barrier before the memory goes
	}
	if a.memory != nil {
		err = errors.Join(err, a.memory.Close())
	}
	return errors.Join(err, a.table.Free())
}

// Free releases the array. It is collective, and this PE's kernels must be done with the array. A
// second Free does nothing.
func (a *Array[T]) Free() error {
	if a == nil || a.team == nil || a.freed.Swap(true) {
		return nil
	}
	a.team.mu.Lock()
	a.team.arrays[a.arg.ID] = nil
	a.team.mu.Unlock()
	return fail("Free", a.release())
}

func (a *Array[T]) usable() error {
	if a == nil || a.team == nil || a.freed.Load() {
		return errs.New(errs.Arg, "the array is nil or has been freed")
	}
	return nil
}

// Shmem returns the array for the host's own puts and gets. The host's atomic operations are not
// atomic against those of kernels. [Array.Free] frees it.
func (a *Array[T]) Shmem() *shmem.Array[T] {
	if a.usable() != nil {
		return nil
	}
	return a.host
}

// DeviceSlice returns this PE's copy. See Buffer.DeviceSlice.
func (a *Array[T]) DeviceSlice() []T { return a.Shmem().Local() }

// Arg passes the array to a kernel's parameter of the type gompi::array<T>.
func (a *Array[T]) Arg() Arg {
	if err := a.usable(); err != nil {
		return Arg{err: err}
	}
	arg := Value(a.arg)
	arg.about, arg.on = "an array", a.team.dev.dev
	return arg
}

// checkRange returns an error unless a PE has count elements from offset on.
func (a *Array[T]) checkRange(pe, offset, count int) error {
	if pe < 0 || pe >= len(a.peers) {
		return errs.New(errs.Rank, "%d is not one of the %d PEs", pe, len(a.peers))
	}
	if length := int(a.arg.Length); offset < 0 || count < 0 || offset > length || count > length-offset {
		return errs.New(errs.Range, "%d elements from %d on are outside an array of %d", count, offset, length)
	}
	return nil
}

// start begins a kernel's command, which the team's Quiet completes.
func (a *Array[T]) start(c proxy.Command) error {
	pe, offset := int(c.PE), int(c.Offset)
	if err := a.checkRange(pe, offset, int(c.Count)); err != nil {
		return fmt.Errorf("a kernel of PE %d: %w", a.arg.PE, err)
	}
	value := *(*T)(unsafe.Pointer(&c.Operand))
	switch c.Op {
	case proxy.Store:
		return a.host.Update(value, pe, offset, mpi.Replace)
	case proxy.Increase:
		return a.host.Update(value, pe, offset, mpi.Sum)
	}
	buffer := unsafe.Slice(*(**T)(unsafe.Pointer(&c.Operand)), c.Count)
	if _, err := reach(nil, buffer); err != nil {
		return fmt.Errorf("the buffer of a kernel's put or get between nodes: %w", err)
	}
	if c.Op == proxy.Get {
		return a.host.GetNBI(buffer, pe, offset)
	}
	return a.host.PutNBI(buffer, pe, offset)
}

var oneThread = Grid{Blocks: [3]int{1}, Threads: [3]int{1}}

// enqueue checks a call on count elements, and has f enqueue it. There is the address of the
// first of them, or nil if this device cannot address the PE.
func (a *Array[T]) enqueue(call string, s *Stream, pe, offset, count int, f func(there unsafe.Pointer) error) error {
	return s.do(call, func() error {
		if err := a.usable(); err != nil {
			return err
		}
		if err := cmp.Or(a.team.usable(), a.checkRange(pe, offset, count)); err != nil || count == 0 {
			return err
		}
		if device.Device(s.inner.Device) != a.team.dev.dev {
			return errs.New(errs.Arg, "the stream is on another device than the array")
		}
		if a.peers[pe] == nil {
			return f(nil)
		}
		return f(unsafe.Add(a.peers[pe], offset*int(unsafe.Sizeof(*new(T)))))
	})
}

// submit enqueues a command for the proxy.
func (a *Array[T]) submit(s *Stream, op proxy.Op, pe, offset, count int, operand uint64) error {
	return s.Launch(a.team.submit, oneThread, Value(a.arg.Team), Value(op), Value(a.arg.ID), Value(pe), Value(offset), Value(count), Value(operand))
}

func (a *Array[T]) transfer(call string, s *Stream, op proxy.Op, buffer []T, pe, offset int) error {
	return a.enqueue(call, s, pe, offset, len(buffer), func(there unsafe.Pointer) error {
		here, err := reach(a.team.dev.dev, buffer)
		size := len(buffer) * int(unsafe.Sizeof(*new(T)))
		switch {
		case err != nil:
			return err
		case there == nil:
			return a.submit(s, op, pe, offset, len(buffer), uint64(uintptr(here)))
		case op == proxy.Get:
			return s.inner.Copy(here, there, size)
		}
		return s.inner.Copy(there, here, size)
	})
}

// Put enqueues a copy of src to a PE's elements from offset on. Src is a device slice or that of a Pinned.
func (a *Array[T]) Put(s *Stream, src []T, pe, offset int) error {
	return a.transfer("Put", s, proxy.Put, src, pe, offset)
}

// Get enqueues the filling of dst from a PE's elements from offset on.
func (a *Array[T]) Get(s *Stream, dst []T, pe, offset int) error {
	return a.transfer("Get", s, proxy.Get, dst, pe, offset)
}

// Add enqueues an atomic addition to a PE's element. T has 32 or 64 bits.
func (a *Array[T]) Add(s *Stream, v T, pe, offset int) error {
	return a.update("Add", s, proxy.Increase, v, pe, offset)
}

func (a *Array[T]) update(call string, s *Stream, op proxy.Op, v T, pe, offset int) error {
	return a.enqueue(call, s, pe, offset, 1, func(there unsafe.Pointer) error {
		var bits uint64
		*(*T)(unsafe.Pointer(&bits)) = v
		size, isFloat := uint32(unsafe.Sizeof(v)), uint32(0)
		if reflect.ValueOf(v).CanFloat() {
			isFloat = 1
		}
		switch {
		case size < 4:
			return errs.New(errs.Type, "devices have no atomic addition of %T", v)
		case there == nil || op == proxy.Increase && a.arg.AllMapped == 0:
			return a.submit(s, op, pe, offset, 1, bits)
		}
		return s.Launch(a.team.update, oneThread, Value(uint64(uintptr(there))), Value(bits), Value(op), Value(size), Value(isFloat))
	})
}

// Signal is a change to an element of Flags, which tells a PE that a put has arrived.
type Signal struct {
	Flags  *Array[uint64]
	Offset int
	Value  uint64
	// Add adds Value to the element, in place of storing it.
	Add bool
}

// PutSignal enqueues Put and then a signal on the same PE, which sees the signal only after the data.
func (a *Array[T]) PutSignal(s *Stream, src []T, pe, offset int, signal Signal) error {
	const call = "PutSignal"
	op := proxy.Store
	if signal.Add {
		op = proxy.Increase
	}
	// The signal is checked first, so that no put is enqueued without it.
	if err := signal.Flags.enqueue(call, s, pe, signal.Offset, 1, func(unsafe.Pointer) error { return nil }); err != nil {
		return err
	}
	if err := a.transfer(call, s, proxy.Put, src, pe, offset); err != nil {
		return err
	}
	return signal.Flags.update(call, s, op, signal.Value, pe, signal.Offset)
}

// WaitUntil holds the stream until an element of this PE's flags is at least value, or the team has failed.
func WaitUntil(s *Stream, flags *Array[uint64], offset int, value uint64) error {
	const atLeast = uint32(3) // gompi::GE
	if err := flags.usable(); err != nil {
		return fail("WaitUntil", err)
	}
	return flags.enqueue("WaitUntil", s, int(flags.arg.PE), offset, 1, func(there unsafe.Pointer) error {
		return s.Launch(flags.team.wait, oneThread, Value(flags.arg.Team), Value(uint64(uintptr(there))), Value(atLeast), Value(value))
	})
}
