package face

import (
	"math"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/collectives/reduce"
)

// op is an MPI_Op.
type op struct {
	handle   handle
	builtin  reduce.Op // reduce.User for the program's own
	function address
	large    large // function takes an MPI_Count
	commutes bool
	latest   atomic.Pointer[typedKernel] // cached from the last reduction
}

// typedKernel is an operation applied to one datatype.
type typedKernel struct {
	reduce.Kernel
	dtype *dtype
	// oneSided is Kernel with Op set, which an accumulate sends to its target. Kernel leaves
	// Op unset, or a collective would mistake it for one of the core's built-in kernels.
	oneSided reduce.Kernel
}

var builtinOps = [...]reduce.Op{
	mpiSum - mpiOpNull: reduce.Sum, mpiProd - mpiOpNull: reduce.Prod, mpiMin - mpiOpNull: reduce.Min, mpiMax - mpiOpNull: reduce.Max,
	mpiLand - mpiOpNull: reduce.LAnd, mpiLor - mpiOpNull: reduce.LOr, mpiLxor - mpiOpNull: reduce.LXor,
	mpiBand - mpiOpNull: reduce.BAnd, mpiBor - mpiOpNull: reduce.BOr, mpiBxor - mpiOpNull: reduce.BXor,
	mpiMinloc - mpiOpNull: reduce.MinLoc, mpiMaxloc - mpiOpNull: reduce.MaxLoc,
	mpiReplace - mpiOpNull: reduce.Replace, mpiNoOp - mpiOpNull: reduce.NoOp,
}

func (l *Library) op(h handle) (*op, error) {
	if h > mpiOpNull && h <= mpiNoOp && builtinOps[h-mpiOpNull] != reduce.User {
		return &l.builtinOps[h-mpiOpNull], nil
	}
	if o := l.ops.get(h); o != nil {
		return o, nil
	}
	return nil, fail(mpiErrOp, "the operation is %s", describe(h))
}

//mpi:bind Op_create
func (l *Library) opCreate(big large, function address, commutes bool) (handle, error) {
	if function == 0 {
		return 0, fail(mpiErrArg, "the function is a null pointer")
	}
	o := &op{function: function, large: big, commutes: commutes}
	ownClosure(l, o, function)
	o.handle = l.ops.add(o)
	return o.handle, nil
}

//mpi:bind Op_free
func (l *Library) opFree(h *handle) error {
	if l.ops.get(*h) == nil {
		return fail(mpiErrOp, "cannot free %s", describe(*h))
	}
	l.ops.remove(*h)
	*h = mpiOpNull
	return nil
}

//mpi:bind Op_commutative
func (l *Library) opCommutative(o *op) bool { return o.commutes }

// reduction returns the kernel for a reduction of t's packed form.
func (l *Library) reduction(o *op, t *dtype) (*reduce.Kernel, error) {
	switch o.builtin {
	case reduce.Replace, reduce.NoOp:
		return nil, fail(mpiErrOp, "%s is only for one-sided calls", predefinedName(o.handle))
	case reduce.User:
		k := o.latest.Load()
		if k == nil || k.dtype != t {
			u := &userKernel{l: l, op: o, dtype: t}
			k = &typedKernel{Kernel: reduce.Kernel{Size: max(t.layout.Size(), 1), Commutes: o.commutes, Func: u.apply}, dtype: t}
			o.latest.Store(k)
		}
		return &k.Kernel, nil
	}
	basic, ok := t.layout.Basic()
	if !ok {
		return nil, fail(mpiErrOp, "%s needs a datatype made of one predefined type", predefinedName(o.handle))
	}
	return l.builtinKernel(o, basic, false)
}

func (l *Library) builtinKernel(o *op, b datatype.Basic, oneSided bool) (*reduce.Kernel, error) {
	if b.Kind == datatype.KindNone {
		k := l.wideKernel(o, b)
		if k != nil && oneSided {
			return &k.oneSided, nil
		}
		if k != nil {
			return &k.Kernel, nil
		}
	} else {
		find := reduce.Builtin
		if l.job != nil && l.job.Settings.Portable {
			find = reduce.Portable
		}
		if k, err := find(o.builtin, reduce.ElemOf(b)); err == nil {
			return k, nil
		}
	}
	return nil, fail(mpiErrOp, "%s is not defined for %s", predefinedName(o.handle), predefinedName(handle(b.Label)))
}

// wideKernel returns a kernel that computes in C (see cabi/wide.c), or nil if the operation is not defined for the type.
func (l *Library) wideKernel(o *op, b datatype.Basic) *typedKernel {
	first, last := reduce.Sum, reduce.Prod
	switch handle(b.Label) {
	case mpiComplex4:
		last = reduce.User
	case mpiLongDouble, mpiReal16:
		last = reduce.Max
	case mpiInteger16:
		last = reduce.BXor
	case mpiLogical16:
		first, last = reduce.LAnd, reduce.LXor
	case mpiLongDoubleInt:
		first, last = reduce.MinLoc, reduce.MaxLoc
	}
	if (o.builtin < first || o.builtin > last) && o.builtin != reduce.Replace && o.builtin != reduce.NoOp {
		return nil
	}
	t, _ := l.dtype(handle(b.Label))
	if k := o.latest.Load(); k != nil && k.dtype == t {
		return k
	}
	size := b.PackedSize()
	k := &typedKernel{dtype: t, Kernel: reduce.Kernel{Size: size, Commutes: true, Func: func(dst, a, b []byte) {
		l.host.Reduce(int64(o.handle), int64(t.handle),
			uintptr(addressOfBytes(dst)), uintptr(addressOfBytes(a)), uintptr(addressOfBytes(b)), len(dst)-len(dst)%size)
		runtime.KeepAlive([3][]byte{dst, a, b})
	}}}
	k.oneSided = k.Kernel
	k.oneSided.Op = o.builtin
	o.latest.Store(k)
	return k
}

// exactWideKernel returns the exact sum of a floating-point type that wideKernel serves, and nil for an integer.
func exactWideKernel(t *dtype) *reduce.Kernel {
	switch basic, _ := t.layout.Basic(); handle(basic.Label) {
	case mpiLongDouble, mpiCLongDoubleComplex, mpiCxxLongDoubleComplex:
		if runtime.GOARCH == "amd64" {
			return reduce.Exact(reduce.Float80)
		}
		return reduce.Exact(reduce.Float128)
	case mpiReal16, mpiComplex32:
		return reduce.Exact(reduce.Float128)
	}
	return nil
}

// userKernel adapts a C function, which wants its operands in the datatype's
// layout and overwrites the second, to the core, which has packed bytes.
type userKernel struct {
	l     *Library
	op    *op
	dtype *dtype
	cells sync.Pool // of *[2]int64: the count and the datatype, which the function takes by address
}

// scratchBytes bounds the copies of the operands, unless one element is larger.
const scratchBytes = 256 << 10

// A scratchBlock has room for both copies, aligned. It is not from C's heap, since malloc would
// reserve 64 MiB of address space for each of the library's threads.
type scratchBlock [2*scratchBytes + 512]byte

var scratchBlocks = sync.Pool{New: func() any { return new(scratchBlock) }}

func (u *userKernel) apply(dst, a, b []byte) {
	layout := u.dtype.layout
	size := layout.Size()
	if size == 0 || len(dst) < size {
		return
	}
	count := len(dst) / size
	to, from := addressOfBytes(dst), addressOfBytes(a)
	alignment := address(min(size&-size, 16))
	if u.dtype.contiguous && to != from && (to|from)%alignment == 0 {
		copy(dst, b)
		u.call(from, to, count)
		runtime.KeepAlive([2][]byte{dst, a})
		return
	}
	batch := min(count, max(1, scratchBytes/max(layout.Extent(), -layout.Extent(), size)))
	lo, hi, _ := layout.Span(batch)
	operandBytes := (hi - lo + 127) &^ 63
	var scratch address
	if 2*operandBytes+64 <= len(scratchBlock{}) {
		block := scratchBlocks.Get().(*scratchBlock)
		defer scratchBlocks.Put(block)
		scratch = (addressOf(block) + 63) &^ 63
	} else {
		scratch = address(u.l.host.Allocate(2*operandBytes, 64))
		defer u.l.host.Free(uintptr(scratch))
	}
	if scratch == 0 {
		u.l.abortJob(mpiErrNoMem, "a reduction has no memory for operands of the user's datatype")
		return
	}
	in := scratch + address(lo&63-lo)
	inout := in + address(operandBytes)
	for first := 0; first < count; first += batch {
		n := min(batch, count-first)
		start, end := first*size, (first+n)*size
		result := datatype.Buffer{Base: inout.pointer(), Count: n, Type: layout}
		datatype.Buffer{Base: in.pointer(), Count: n, Type: layout}.Unpack(a[start:end], 0)
		result.Unpack(b[start:end], 0)
		u.call(in, inout, n)
		result.Pack(dst[start:end], 0)
	}
}

// call runs the function on count elements in the datatype's layout.
func (u *userKernel) call(in, inout address, count int) {
	cells, _ := u.cells.Get().(*[2]int64)
	if cells == nil {
		cells = new([2]int64)
	}
	defer u.cells.Put(cells)
	for count > 0 {
		n := count
		if !u.op.large {
			n = min(n, math.MaxInt32)
		}
		*cells = [2]int64{int64(n), int64(u.dtype.handle)} // An int is the low half of its cell.
		u.l.host.Call(uintptr(u.op.function), [6]int64{int64(in), int64(inout), int64(addressOf(&cells[0])), int64(addressOf(&cells[1]))})
		step := address(n * u.dtype.layout.Extent())
		in, inout, count = in+step, inout+step, count-n
	}
}

//mpi:bind Reduce_local
func (l *Library) reduceLocal(in, inout address, count int, h handle, o *op) error {
	t, err := l.committedType(h)
	if err != nil {
		return err
	}
	d := decoder{l: l}
	a, b := d.buffer(int64(in), int64(count), int64(h)), d.buffer(int64(inout), int64(count), int64(h))
	k, err := l.reduction(o, t)
	d.record(err)
	d.record(onHost(a, b))
	d.record(checkNotAliased(&a, &b))
	switch {
	case d.err != nil || a.Size() == 0:
		return d.err
	case o.builtin == reduce.User:
		(&userKernel{l: l, op: o, dtype: t}).call(in, inout, count)
	case t.contiguous:
		k.Func(inout.bytes(b.Size()), in.bytes(a.Size()), inout.bytes(b.Size()))
	default:
		step := min(a.Size(), scratchBytes-scratchBytes%k.Size)
		x, y := make([]byte, step), make([]byte, step)
		for offset := 0; offset < a.Size(); offset += step {
			n := min(step, a.Size()-offset)
			a.Pack(x[:n], offset)
			b.Pack(y[:n], offset)
			k.Func(y[:n], x[:n], y[:n])
			b.Unpack(y[:n], offset)
		}
	}
	return nil
}
