package reduce

import (
	"math"
	"unsafe"
)

// This file holds the package's casts. Every T is free of pointers, and every
// supported architecture loads and stores it at any alignment.

// views returns the whole elements of dst, and as many of a and b.
func views[T any](dst, a, b []byte) (d, x, y []T) {
	size := int(unsafe.Sizeof(*new(T)))
	n := len(dst) / size
	if len(a) < n*size || len(b) < n*size {
		panic("reduce: an operand is shorter than the result")
	}
	return view[T](dst, n), view[T](a, n), view[T](b, n)
}

func view[T any](b []byte, n int) []T {
	if n <= 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), n)
}

// at returns the T that starts at b[off].
func at[T any](b []byte, off int) *T {
	_ = b[off+int(unsafe.Sizeof(*new(T)))-1]
	return (*T)(unsafe.Pointer(&b[off]))
}

// canonical replaces any NaN with the positive quiet NaN without payload.
func canonical[T number](v T) T {
	if v == v {
		return v
	}
	if unsafe.Sizeof(v) == 4 {
		return T(math.Float32frombits(0x7fc0_0000))
	}
	return T(math.Float64frombits(0x7ff8_0000_0000_0000))
}
