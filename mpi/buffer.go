package mpi

import (
	"errors"
	"math"
	"reflect"
	"unsafe"

	"github.com/gompi/gompi/internal/core"
	"github.com/gompi/gompi/internal/datatype"
	"github.com/gompi/gompi/internal/device"
	"github.com/gompi/gompi/internal/errs"
)

// This file turns slices into untyped buffers. That is sound because elementOf
// admits only types without pointers, and because a buffer's Base is a real
// pointer, which keeps the slice on the heap and alive.

// elementOf describes T, or says why slices of it cannot travel.
func elementOf[T any](c *Comm) (datatype.Element, error) {
	t := reflect.TypeFor[T]()
	if e, ok := datatype.Primitive(t.Kind()); ok {
		return e, nil
	}
	return describe(c.core(), t)
}

func describe(c *core.Comm, t reflect.Type) (datatype.Element, error) {
	if !c.Null() {
		if e, ok := c.Job.Types.Load(t); ok {
			return e.(datatype.Element), nil
		}
	}
	e, err := datatype.Describe(t)
	var pointer *datatype.PointerError
	switch {
	case errors.As(err, &pointer):
		return e, errs.New(errs.Type, "%w; use a Value call, such as SendValue, for such a type", err)
	case err != nil:
		return e, errs.New(errs.Type, "%w", err)
	case e.Size > math.MaxInt32:
		return e, errs.New(errs.Type, "%v is larger than the limit of 2 GiB for one element", t)
	case !c.Null():
		c.Job.Types.Store(t, e)
	}
	return e, nil
}

// bufferOf returns the memory of a slice whose type elementOf has admitted.
func bufferOf[T any](s []T) datatype.Buffer {
	b := datatype.Buffer{Base: unsafe.Pointer(unsafe.SliceData(s)), Count: len(s) * sizeOf[T]()}
	if device.Holds(b.Base) {
		b.Memory = datatype.Device
	}
	return b
}

// plain returns the bytes and signature of a slice of numbers or booleans in
// host memory, for the core's short cuts.
func plain[T any](s []T) (data []byte, sig uint32, ok bool) {
	base := unsafe.Pointer(unsafe.SliceData(s))
	sig, ok = datatype.PrimitiveSig(reflect.TypeFor[T]().Kind())
	return unsafe.Slice((*byte)(base), len(s)*sizeOf[T]()), sig, ok && !device.Holds(base)
}

// wrapRequest relies on a Request being a core.Request and nothing else.
func wrapRequest(r *core.Request) *Request {
	var _ [unsafe.Sizeof(Request{})]byte = [unsafe.Sizeof(*r)]byte{}
	return (*Request)(unsafe.Pointer(r))
}

func sizeOf[T any]() int {
	var p *T
	return int(unsafe.Sizeof(*p))
}

// overlap reports whether two buffers from bufferOf share a byte.
func overlap(a, b datatype.Buffer) bool {
	x, y := uintptr(a.Base), uintptr(b.Base)
	return a.Count > 0 && b.Count > 0 && x < y+uintptr(b.Count) && y < x+uintptr(a.Count)
}
