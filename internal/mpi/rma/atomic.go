package rma

import (
	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/collectives/reduce"
)

// Value is one element of at most 16 bytes, padded with zeros.
type Value struct{ Low, High uint64 }

// Atomic is an Accumulate, GetAccumulate or CompareAndSwap of one element. It
// returns once the former value is known, or for an Accumulate once that has
// been issued. W and k may be nil.
func (w *Window) Atomic(call string, kind Kind, rank, disp int, k *reduce.Kernel, v, compare Value) (old Value, err error) {
	if !k.ForWindows() {
		return old, w.Fail(call, errNotForWindows(k))
	}
	if memory := w.MappedRange(rank, disp, k.Size); memory != nil && w.atomicWords(memory, k) {
		w.warnIfRounded(k)
		t := &w.targets[rank]
		locked := !t.words.covers(t.offsetOf(memory), k.Size)
		if locked && t.state.accumulateLock.heldByLane() {
			return w.atomicAccess(call, kind, rank, disp, k, v, compare)
		}
		if locked {
			if err := w.lock(&t.state.accumulateLock); err != nil {
				return old, w.Fail(call, err)
			}
			w.countWordUpdate(t, memory)
		}
		done := true
		switch {
		case kind == CompareAndSwap:
			old.Low = compareAndSwap(memory, compare.Low, v.Low)
		case kind == Accumulate && bitwise(memory, k.Op, v.Low):
		default:
			old.Low, done = fetchAndOp(memory, k, v.Low)
		}
		if locked {
			t.state.accumulateLock.unlock()
		}
		if done {
			return old, nil
		}
	}
	return w.atomicAccess(call, kind, rank, disp, k, v, compare)
}

// atomicAccess is Atomic by way of an Access.
func (w *Window) atomicAccess(call string, kind Kind, rank, disp int, k *reduce.Kernel, v, compare Value) (old Value, err error) {
	if err := w.CheckHandle(call); err != nil {
		return old, err
	}
	s := w.scratch.Get().(*scratch)
	operand, comparand, result := s.before[:16], s.before[16:32], s.before[32:48]
	v.put(operand)
	compare.put(comparand)
	clear(result)
	a := Access{
		Call: call, Kind: kind, Rank: rank, Disp: disp, Count: k.Size, Kernel: k, prompt: true,
		Origin: datatype.Of(operand[:k.Size]), Compare: datatype.Of(comparand[:k.Size]), Result: datatype.Of(result[:k.Size]),
	}
	if kind == Accumulate {
		err = w.Do(&a)
	} else {
		err = w.Finish(&a)
	}
	old = Value{le.Uint64(result), le.Uint64(result[8:])}
	w.scratch.Put(s)
	return old, err
}

func (v Value) put(b []byte) {
	le.PutUint64(b, v.Low)
	le.PutUint64(b[8:], v.High)
}
