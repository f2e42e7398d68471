package mpi

import (
	"reflect"
	"unsafe"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/collectives/reduce"
)

// Op is a reduction operation on elements of T. Pass a built-in one by its name
// alone, as in mpi.Sum, or make one with [OpFunc].
//
// A floating-point result has the same bits on every rank, and on every run
// with the same placement and settings. If an operand is NaN, so is the result,
// in Min and Max too.
type Op[T any] func() Reducer[T]

// Reducer is the opaque result of an [Op]. Programs need not name it.
type Reducer[T any] struct {
	kernel *reduce.Kernel
	// f is the function of an OpFunc, and otherwise nil.
	f func(a, b T) T
}

// Integer is the types that the bitwise operations are defined for.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// Real is the types that Min, Max, MinLoc and MaxLoc are defined for.
type Real interface {
	Integer | ~float32 | ~float64 | Float16 | BFloat16
}

// Number is the types that Sum and Prod are defined for.
type Number interface {
	Real | ~complex64 | ~complex128
}

// Logical is the types that the logical operations are defined for. An integer
// is true unless it is 0, and a true result is 1.
type Logical interface{ Integer | ~bool }

// Loc is a value and where it was found, for [MinLoc] and [MaxLoc].
type Loc[T Real] struct {
	Value T
	Index int
}

// scalarKind returns the kind of a Number or a bool.
func scalarKind[T any]() datatype.Kind {
	t := reflect.TypeFor[T]()
	if e, ok := datatype.Primitive(t.Kind()); ok {
		return e.Kind
	}
	if t == reflect.TypeFor[Float16]() {
		return datatype.KindFloat16
	}
	return datatype.KindBFloat16
}

func builtin[T any](op reduce.Op, elem reduce.Elem) Reducer[T] {
	kernel, _ := reduce.Builtin(op, elem) // the constraints admit only what is defined
	return Reducer[T]{kernel: kernel}
}

func scalar[T any](op reduce.Op) Reducer[T] { return builtin[T](op, reduce.Scalar(scalarKind[T]())) }

// Sum adds. Integers wrap around. Under gompirun --reproducible, a collective
// adds floating-point and complex numbers as [ExactSum] does.
func Sum[T Number]() Reducer[T] { return scalar[T](reduce.Sum) }

// Prod multiplies.
func Prod[T Number]() Reducer[T] { return scalar[T](reduce.Prod) }

// Min takes the least.
func Min[T Real]() Reducer[T] { return scalar[T](reduce.Min) }

// Max takes the greatest.
func Max[T Real]() Reducer[T] { return scalar[T](reduce.Max) }

// LAnd is the logical and.
func LAnd[T Logical]() Reducer[T] { return scalar[T](reduce.LAnd) }

// LOr is the logical or.
func LOr[T Logical]() Reducer[T] { return scalar[T](reduce.LOr) }

// LXor is the logical exclusive or.
func LXor[T Logical]() Reducer[T] { return scalar[T](reduce.LXor) }

// BAnd is the bitwise and.
func BAnd[T Integer]() Reducer[T] { return scalar[T](reduce.BAnd) }

// BOr is the bitwise or.
func BOr[T Integer]() Reducer[T] { return scalar[T](reduce.BOr) }

// BXor is the bitwise exclusive or.
func BXor[T Integer]() Reducer[T] { return scalar[T](reduce.BXor) }

// MinLoc takes the least value, and of its indices the lowest.
func MinLoc[T Real]() Reducer[Loc[T]] {
	return builtin[Loc[T]](reduce.MinLoc, reduce.Loc(scalarKind[T]()))
}

// MaxLoc takes the greatest value, and of its indices the lowest.
func MaxLoc[T Real]() Reducer[Loc[T]] {
	return builtin[Loc[T]](reduce.MaxLoc, reduce.Loc(scalarKind[T]()))
}

// Replace takes the new value. It is for windows, and not for collectives.
func Replace[T Number | ~bool]() Reducer[T] { return scalar[T](reduce.Replace) }

// NoOp keeps the old value. It is for windows, and not for collectives.
func NoOp[T Number | ~bool]() Reducer[T] { return scalar[T](reduce.NoOp) }

// OpFunc makes an operation of an associative function, whose a holds the lower
// ranks. Unless commutes is set, the ranks are combined in their order.
//
// F may run on any goroutine while the collective is pending, and must not call
// this package. If it panics, the collective fails and revokes its communicator.
func OpFunc[T any](f func(a, b T) T, commutes bool) Op[T] {
	r := Reducer[T]{f: f}
	if f != nil {
		r.kernel = &reduce.Kernel{Op: reduce.User, Size: sizeOf[T](), Commutes: commutes, Func: func(dst, a, b []byte) {
			to := elements[T](dst)
			lower, upper := elements[T](a)[:len(to)], elements[T](b)[:len(to)]
			for i := range to {
				to[i] = f(lower[i], upper[i])
			}
		}}
	}
	return func() Reducer[T] { return r }
}

// elements views bytes as elements of a type that elementOf has admitted. A
// collective cuts its data only between elements, so they are aligned.
func elements[T any](b []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/sizeOf[T]())
}

// kernelOf returns the kernel of an operation for a collective.
func kernelOf[T any](op Op[T]) (*reduce.Kernel, error) {
	var kernel *reduce.Kernel
	if op != nil {
		kernel = op().kernel
	}
	switch {
	case kernel == nil:
		return nil, errs.New(errs.Op, "it is nil")
	case kernel.Op == reduce.Replace || kernel.Op == reduce.NoOp:
		return nil, errs.New(errs.Op, "%v is only for windows", kernel.Op)
	}
	return kernel, nil
}
