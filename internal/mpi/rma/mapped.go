package rma

import (
	"math/bits"
	"unsafe"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/collectives/reduce"
	"github.com/gompi/gompi/internal/mpi/core"
)

// MappedRange returns n > 0 bytes of a target's memory if they are mapped, in range
// and in an open epoch, and calls are not timed. Otherwise it returns nil, and an Access does the
// work or finds the error. W may be nil.
func (w *Window) MappedRange(rank, disp, n int) []byte {
	if w == nil || uint(rank) >= uint(len(w.targets)) {
		return nil
	}
	t := &w.targets[rank]
	over, at := bits.Mul64(uint64(disp), uint64(t.unit))
	if !t.inline || t.access.Load() < accessStarted && !w.useFence() ||
		over != 0 || n <= 0 || at > uint64(len(t.memory)) || n > len(t.memory)-int(at) {
		return nil
	}
	return t.memory[at:][:n]
}

// TryPut completes a Put of n bytes, if MappedRange allows it and they are on the host.
func (w *Window) TryPut(data unsafe.Pointer, n, rank, disp int) bool {
	there := w.MappedRange(rank, disp, n)
	if there == nil || device.Holds(data) {
		return false
	}
	if n > 8 && n <= fragmentSize { // store would make two calls to get here
		copy(there, bytesAt(data, n))
	} else {
		store(there, bytesAt(data, n))
	}
	return true
}

// TryGet is the same for a Get.
func (w *Window) TryGet(data unsafe.Pointer, n, rank, disp int) bool {
	there := w.MappedRange(rank, disp, n)
	if there == nil || device.Holds(data) {
		return false
	}
	if n <= fragmentSize { // move is too large to be inlined
		copy(bytesAt(data, n), there)
	} else {
		move(bytesAt(data, n), there)
	}
	return true
}

// TryAccumulate is the same for an Accumulate, or unless old is nil for a
// GetAccumulate that stores n bytes there. K may be nil.
func (w *Window) TryAccumulate(data, old unsafe.Pointer, n, rank, disp int, k *reduce.Kernel) bool {
	there := w.MappedRange(rank, disp, n)
	if there == nil || !k.ForWindows() || !wholeElements(n, k.Size) || device.Holds(data) {
		return false
	}
	w.warnIfRounded(k)
	var u update
	u.kernel, u.operand = k, bytesAt(data, n)
	if old != nil {
		if device.Holds(old) {
			return false
		}
		u.old = bytesAt(old, n)
	}
	t := &w.targets[rank]
	if n == k.Size && t.words.covers(t.offsetOf(there), n) && w.atomicWords(there, k) {
		if former, ok := fetchAndOp(there, k, readWord(u.operand, 0, n)); ok {
			writeWord(u.old, 0, n, former)
			return true
		}
	}
	// After the death of the accumulate lock's holder the lock stays taken, so the Access that
	// follows changes nothing and reports it. After the end of the context it could repeat fragments.
	return (n <= fragmentSize || w.stop == nil) && !t.state.accumulateLock.heldByLane() && w.update(t, there, &u) == nil
}

// wholeElements reports whether size divides n, mostly without a division.
func wholeElements(n, size int) bool {
	return size > 0 && (size&(size-1) == 0 && n&(size-1) == 0 || n%size == 0)
}

// Succeeded returns the request of an operation that is complete already.
func (w *Window) Succeeded() *core.Request { return w.worker.Succeeded() }

// accessMapped carries out an access between host buffers and mapped memory,
// unless that needs them packed first.
func (w *Window) accessMapped(a *Access, t *target, at, n int) (done bool, err error) {
	there := a.layout()
	switch {
	case a.Type == nil:
		there = datatype.Of(t.memory[at : at+n])
	case at < len(t.memory):
		there.Base = datatype.Of(t.memory[at:]).Base
	default:
		return false, nil // the base would point outside the memory
	}
	memory, contiguous := there.Bytes()
	switch a.Kind {
	case Put:
		if data, ok := a.Origin.Bytes(); ok && contiguous {
			store(memory[:n], data)
		} else {
			datatype.Copy(there, a.Origin)
		}
		return true, nil
	case Get:
		datatype.Copy(a.Result, there)
		return true, nil
	}
	bytesIf := func(used bool, b *datatype.Buffer) []byte {
		if !used {
			return nil
		}
		data, ok := b.Bytes()
		contiguous = contiguous && ok
		return data[:min(n, len(data))]
	}
	u := update{
		kernel:  a.Kernel,
		operand: bytesIf(a.hasOperand(), &a.Origin),
		compare: bytesIf(a.Kind == CompareAndSwap, &a.Compare),
		old:     bytesIf(a.Kind.fetches(), &a.Result),
	}
	if !contiguous {
		return false, nil
	}
	return true, w.update(t, memory[:n], &u)
}
