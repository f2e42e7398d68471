package mpi

import (
	"cmp"
	"fmt"
	"runtime/debug"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/collectives/schedule"
	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/internal/mpi/object"
)

// BcastValue returns the root's v on every rank. See [SendValue] for what can travel.
//
// In the Value collectives, a value that cannot be encoded is an error on its
// own rank and on those that expect it, and no rank is left waiting.
func BcastValue[T any](c *Comm, v T, root int) (T, error) {
	values, err := exchangeValues(c, "BcastValue", schedule.Bcast, []T{v}, root)
	return singleResult(values, v, err)
}

// GatherValue returns each rank's v at the root, and nil elsewhere.
func GatherValue[T any](c *Comm, v T, root int) ([]T, error) {
	return exchangeValues(c, "GatherValue", schedule.Gather, []T{v}, root)
}

// ScatterValue returns the root's values[r] on each rank r.
func ScatterValue[T any](c *Comm, values []T, root int) (T, error) {
	values, err := exchangeValues(c, "ScatterValue", schedule.Scatter, values, root)
	var zero T
	return singleResult(values, zero, err)
}

// AllgatherValue returns each rank's v.
func AllgatherValue[T any](c *Comm, v T) ([]T, error) {
	return exchangeValues(c, "AllgatherValue", schedule.Allgather, []T{v}, 0)
}

// AlltoallValue sends values[r] to each rank r, and returns what each sent to this one.
func AlltoallValue[T any](c *Comm, values []T) ([]T, error) {
	return exchangeValues(c, "AlltoallValue", schedule.Alltoall, values, 0)
}

func exchangeValues[T any](c *Comm, name string, kind schedule.Kind, values []T, root int) ([]T, error) {
	k, err := codecOf[T](c)
	if err != nil {
		return nil, c.core().Fail(name, err)
	}
	var out []object.Message
	if gives, _ := object.MessageCounts(c.core(), kind, root); gives > 0 {
		for _, v := range values {
			out = append(out, k.pack(v))
		}
	}
	in, err := object.Exchange(c.core(), name, kind, root, out, object.NewBytes)
	if len(in) == 0 {
		return nil, err
	}
	arrived := make([]T, len(in))
	for i, p := range in {
		if arrived[i], err = k.unpack(p); err != nil {
			return nil, c.core().Fail(name, fmt.Errorf("part %d: %w", i, err))
		}
	}
	return arrived, nil
}

// ReduceValue combines the ranks' v, and returns the result at the root and the
// zero value elsewhere. A type with pointers needs an [OpFunc]. Its function gets
// copies, in rank order, and may change and return either.
func ReduceValue[T any](c *Comm, v T, op Op[T], root int) (T, error) {
	return reduceValue(c, "ReduceValue", schedule.Reduce, v, op, root)
}

// AllreduceValue is [ReduceValue] with the result on every rank.
func AllreduceValue[T any](c *Comm, v T, op Op[T]) (T, error) {
	return reduceValue(c, "AllreduceValue", schedule.Allreduce, v, op, 0)
}

// ScanValue is like [AllreduceValue], but rank r gets the result for ranks 0 to
// r. For a type with pointers, it costs an [AllgatherValue].
func ScanValue[T any](c *Comm, v T, op Op[T]) (T, error) {
	return reduceValue(c, "ScanValue", schedule.Scan, v, op, 0)
}

// ExscanValue is like [ScanValue], for ranks 0 to r-1. Rank 0 gets the zero value.
func ExscanValue[T any](c *Comm, v T, op Op[T]) (T, error) {
	return reduceValue(c, "ExscanValue", schedule.Exscan, v, op, 0)
}

func reduceValue[T any](c *Comm, name string, kind schedule.Kind, v T, op Op[T], root int) (zero T, _ error) {
	k, err := codecOf[T](c)
	if err == nil && k.Raw() {
		both := [2]T{v}
		return singleResult(both[1:], zero, reduction(new(collective), c, kind, both[:1], both[1:], op, root).run(c, name))
	}
	if err == nil && (op == nil || op().f == nil) {
		err = errs.New(errs.Op, "it is nil")
	}
	if err != nil {
		return zero, c.core().Fail(name, err)
	}
	a := &accumulator[T]{codec: k, f: op().f, value: v}
	if c.IsInter() || kind == schedule.Scan || kind == schedule.Exscan {
		return a.reduceByGather(c, name, kind, root)
	}
	parts, timed := c.core().BeginCall(name, core.Waits)
	defer timed.End()
	if timed != nil {
		timed.Moved(a.Result().Buffer.Size())
	}
	held, err := parts.BeginCompound()
	if err != nil {
		return zero, c.core().Fail(name, err)
	}
	defer c.core().EndCompound()
	result, err := object.Reduce(held, name, a, root)
	if err == nil && kind == schedule.Allreduce {
		var in []object.Message
		in, err = object.Exchange(held, name, schedule.Bcast, root, []object.Message{result}, object.NewBytes)
		if len(in) > 0 {
			result = in[0]
		}
	}
	if err = cmp.Or(result.Err, err); err == nil && (kind == schedule.Allreduce || c.Rank() == root) {
		timed.Moved(result.Buffer.Size())
		zero, err = k.unpack(result)
	}
	return zero, c.core().Fail(name, err)
}

// An accumulator is a rank's running result in a reduction of encoded values.
type accumulator[T any] struct {
	codec codec[T]
	f     func(a, b T) T
	value T
	// owned is set once value is no longer the caller's.
	owned bool
}

func (a *accumulator[T]) Result() object.Message { return a.codec.pack(a.value) }

func (a *accumulator[T]) Add(p object.Message) error {
	upper, err := a.codec.unpack(p)
	if err == nil && !a.owned {
		a.owned = true
		a.value, err = a.codec.unpack(a.Result())
	}
	if err != nil {
		return err
	}
	return a.combine(upper)
}

func (a *accumulator[T]) combine(upper T) (err error) {
	defer recoverAsError(&err)
	a.value = a.f(a.value, upper)
	return nil
}

// reduceByGather gathers the values to each rank that gets a result, which
// reduces them itself.
func (a *accumulator[T]) reduceByGather(c *Comm, name string, kind schedule.Kind, root int) (zero T, _ error) {
	gather := schedule.Allgather
	scan := kind == schedule.Scan || kind == schedule.Exscan
	if kind == schedule.Reduce {
		gather = schedule.Gather
	} else if scan && c.IsInter() {
		return zero, c.core().Fail(name, errs.New(errs.Comm, "%v is not defined on an inter-communicator", kind))
	}
	values, err := exchangeValues(c, name, gather, []T{a.value}, root)
	if err == nil && kind == schedule.Scan {
		values = values[:c.Rank()+1]
	} else if err == nil && scan {
		values = values[:c.Rank()]
	}
	if len(values) == 0 {
		return zero, err
	}
	a.value = values[0]
	for _, upper := range values[1:] {
		if err := a.combine(upper); err != nil {
			return zero, c.core().Fail(name, err)
		}
	}
	return a.value, nil
}

// recoverAsError, when deferred, turns a panic in the program's function into an
// error.
func recoverAsError(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v\n\n%s", cause, debug.Stack())
	}
}
