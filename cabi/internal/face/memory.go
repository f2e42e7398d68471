package face

import (
	"math"
	"unsafe"
)

// This file holds all of the package's access to C's memory. An address stays
// an integer until it is known not to be null or a constant, since the runtime dies on finding a
// pointer below firstAddress on a stack. The C caller is responsible for the rest:
// its memory must be as long as its arguments say, and live as long as MPI requires.

// address is a C pointer, or one of the constants that stand for one.
type address uintptr

const firstAddress = 4096

func (a address) pointer() unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&a)) }

func (a address) bytes(n int) []byte { return unsafe.Slice(at[byte](a), n) }

func at[T any](a address) *T { return (*T)(a.pointer()) }

// addressOf returns where p points. That must be on the heap, which does not move, and be kept alive.
func addressOf[T any](p *T) address { return address(unsafe.Pointer(p)) }

func addressOfBytes(b []byte) address { return addressOf(unsafe.SliceData(b)) }

// onHeap returns a variable whose address C may hold: a stack can move while C calls back.
//
//go:noinline
func onHeap[T any](v T) *T { return &v }

// call calls the C function at a, which takes no arguments, without the wrappers that cgo would add.
func (a address) call() { cgocall(a.pointer(), nil) }

// The runtime promises to keep this function and its signature: go.dev/issue/67401.
//
//go:linkname cgocall runtime.cgocall
func cgocall(function, argument unsafe.Pointer) int32

// goString copies the C string at a.
func (a address) goString() string {
	n := 0
	for *at[byte](a + address(n)) != 0 {
		n++
	}
	return string(a.bytes(n))
}

// output is an address that is not null, where a result goes.
type output address

func (o output) putAddress(a address) { *at[address](address(o)) = a }

// putString stores s, truncated to capacity bytes with its terminator, and returns the length stored.
func (o output) putString(s string, capacity int) int {
	n := min(len(s), capacity-1)
	dst := address(o).bytes(n + 1)
	dst[copy(dst[:n], s)] = 0
	return n
}

// ints is an array of C integers of 4 or 8 bytes. It may be null.
type ints struct {
	base  address
	width int
}

// intRef is one integer that a call both reads and writes, or writes only sometimes.
type intRef struct{ ints }

func (r intRef) load() int   { return r.get(0) }
func (r intRef) store(v int) { r.set(0, v) }

func (s ints) get(i int) int {
	if s.width == 4 {
		return int(*at[int32](s.base + address(4*i)))
	}
	return *at[int](s.base + address(8*i))
}

// set stores v, or MPI_UNDEFINED if v does not fit.
func (s ints) set(i, v int) {
	if s.width == 8 {
		*at[int](s.base + address(8*i)) = v
		return
	}
	if v > math.MaxInt32 || v < math.MinInt32 {
		v = mpiUndefined
	}
	*at[int32](s.base + address(4*i)) = int32(v)
}

// checkArray refuses a negative length, and a null array that is not empty.
func checkArray(base address, n int) error {
	switch {
	case n < 0:
		return fail(mpiErrCount, "the length of an array is %d", n)
	case n > 0 && base < firstAddress:
		return fail(mpiErrArg, "an array of %d elements is a null pointer", n)
	}
	return nil
}

// appendTo appends the first n elements to dst.
func (s ints) appendTo(dst []int, n int) ([]int, error) {
	if err := checkArray(s.base, n); err != nil {
		return nil, err
	}
	for i := range n {
		dst = append(dst, s.get(i))
	}
	return dst, nil
}

// readAll returns copies of the first n elements of each array.
func readAll(n int, arrays ...ints) ([][]int, error) {
	lists := make([][]int, len(arrays))
	for i, s := range arrays {
		var err error
		if lists[i], err = s.appendTo([]int{}, n); err != nil {
			return nil, err
		}
	}
	return lists, nil
}

// write stores as many of values as capacity allows.
func (s ints) write(values []int, capacity int) error {
	n := min(capacity, len(values))
	if err := checkArray(s.base, n); err != nil {
		return err
	}
	for i, v := range values[:n] {
		s.set(i, v)
	}
	return nil
}

// handles is an array of handles. It may be null.
type handles address

// slice returns the array itself, not a copy.
func (s handles) slice(n int) ([]handle, error) {
	if err := checkArray(address(s), n); err != nil || n == 0 {
		return nil, err
	}
	return unsafe.Slice(at[handle](address(s)), n), nil
}

// putHandle stores h, or null if the call made none.
func putHandle(where int64, h, null handle) {
	if h == 0 {
		h = null
	}
	*at[handle](address(where)) = h
}

// optionalHandle is where a handle goes, unless it is null.
type optionalHandle address

func (o optionalHandle) put(h handle) {
	if o != 0 {
		*at[handle](address(o)) = h
	}
}

// statuses is an array of statuses, or MPI_STATUSES_IGNORE.
type statuses address

// index returns one status, or nil if they are ignored.
func (s statuses) index(i int) *status {
	if s == mpiStatusesIgnore {
		return nil
	}
	return at[status](address(s) + address(i)*address(unsafe.Sizeof(status{})))
}

func boolToInt(b bool) int {
	if b {
		return 1
	}
	return 0
}
