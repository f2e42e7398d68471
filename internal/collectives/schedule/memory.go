package schedule

import (
	"slices"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
)

// This file is the executor's only way to data. A user's buffer that is not
// contiguous host memory is read and written through bounce buffers.

// bounceSize is the most that a copy bounces at once.
const bounceSize = 256 << 10

// view returns the user's buffer that r points into.
func (x *executor) view(r Ref) *datatype.Buffer {
	s := &x.operation.sides[r.Space]
	if r.Block == WholeBuffer {
		return &s.whole
	}
	return &s.blocks[r.Block]
}

// space returns all the memory that r points into if it is contiguous host memory, and
// otherwise nil. R is the address of at least one byte.
func (x *executor) space(r Ref) []byte {
	if r.Block == WholeBuffer {
		return x.memory[r.Space]
	}
	return x.block(r.Space, r.Block)
}

func (x *executor) block(s Space, rank int32) []byte {
	return memoryOf(&x.operation.sides[s].blocks[rank])
}

// buffer returns n bytes at r, which space does not find, in a form that a Port takes, if there is one.
func (x *executor) buffer(r Ref, n int) (datatype.Buffer, bool) {
	if n == 0 {
		return datatype.Buffer{}, true
	}
	v := x.view(r)
	if element := v.Size() / v.Count; r.Off%element == 0 && n%element == 0 {
		return v.Slice(r.Off/element, n/element), true
	}
	return datatype.Buffer{}, false
}

func (x *executor) read(dst []byte, v *datatype.Buffer, off int) {
	if v.Memory == datatype.Host {
		v.Pack(dst, off)
	} else if x.hasDevice() {
		x.check(x.engine.Device.Read(dst, *v, off))
	}
}

func (x *executor) write(v *datatype.Buffer, off int, src []byte) {
	if v.Memory == datatype.Host {
		v.Unpack(src, off)
	} else if x.hasDevice() {
		x.check(x.engine.Device.Write(*v, off, src))
	}
}

func (x *executor) hasDevice() bool {
	if x.engine.Device == nil {
		x.Abort(errs.New(errs.Buffer, "a buffer is in device memory, but this rank has no device"))
	}
	return x.engine.Device != nil
}

// maxIdleBuffers bounds the buffers that an engine keeps for its executors.
const maxIdleBuffers = 64

// borrow returns at least n bytes, until the operation ends. So idle communicators hold none.
func (x *executor) borrow(n int) []byte {
	b, _ := x.engine.buffers.Get()
	if len(b) < n {
		b = make([]byte, max(n, min(2*len(b), RegionDataSize)))
	}
	x.borrowed = append(x.borrowed, b)
	return b
}

// returnBuffers goes backwards, so that the same operation finds each buffer again at its size.
func (x *executor) returnBuffers() {
	for i, b := range slices.Backward(x.borrowed) {
		x.engine.buffers.Put(b)
		x.borrowed[i] = nil
	}
	x.borrowed, x.memory[Scratch], x.bounce = x.borrowed[:0], nil, [2][]byte{}
	for _, seq := range x.sequences {
		seq.staging = nil
	}
}

// bounceBuffer returns n bytes of bounce buffer 0 or 1.
func (x *executor) bounceBuffer(which, n int) []byte {
	if len(x.bounce[which]) < n {
		x.bounce[which] = x.borrow(max(n, 2*len(x.bounce[which])))
	}
	return x.bounce[which][:n]
}

// copyRows runs an opCopy.
func (x *executor) copyRows(o *op) {
	to, from := x.space(o.dst), x.space(o.a)
	contiguousDst, contiguousSrc := to != nil, from != nil
	dst, src, n := o.dst.Off, o.a.Off, o.n
	for range o.rows {
		switch {
		case contiguousDst && contiguousSrc && n >= PageSize && x.summary.NonTemporal && o.dst.Space == Output:
			copyNonTemporal(to[dst:dst+n], from[src:src+n])
		case contiguousDst && contiguousSrc:
			copy(to[dst:dst+n], from[src:src+n])
		case o.dst.Space == Bounce || o.a.Space == Bounce:
			x.bounceRow(o, dst, src)
		case contiguousDst:
			x.read(to[dst:dst+n], x.view(o.a), src)
		case contiguousSrc:
			x.write(x.view(o.dst), dst, from[src:src+n])
		default:
			x.copyViews(x.view(o.dst), dst, x.view(o.a), src, n)
		}
		dst, src = dst+o.dstStep, src+o.srcStep
	}
}

// copyViews copies from the first byte on, so dst may overlap a later src.
func (x *executor) copyViews(to *datatype.Buffer, dst int, from *datatype.Buffer, src, n int) {
	if to.Memory != datatype.Host && from.Memory != datatype.Host && n > 0 && x.hasDevice() {
		copied, err := x.engine.Device.Copy(*to, dst, *from, src, n)
		x.check(err)
		if copied || err != nil {
			return
		}
	}
	for done := 0; done < n; done += bounceSize {
		packed := x.bounceBuffer(0, min(bounceSize, n-done))
		x.read(packed, from, src+done)
		x.write(to, dst+done, packed)
	}
}

// moveToFront moves the result of an in-place ReduceScatter to
// the start of the buffer.
func (x *executor) moveToFront(o *Operation) {
	own := &o.sides[Output].whole
	if to, from := memoryOf(&o.front), memoryOf(own); to != nil && from != nil {
		copy(to, from)
	} else {
		x.copyViews(&o.front, 0, own, 0, own.Size())
	}
}

// operand returns n bytes at r to be read, through a bounce buffer if need be.
func (x *executor) operand(r Ref, n, which int) []byte {
	if all := x.space(r); all != nil {
		return all[r.Off : r.Off+n]
	}
	packed := x.bounceBuffer(which, n)
	x.read(packed, x.view(r), r.Off)
	return packed
}

// reduce runs an opReduce.
func (x *executor) reduce(o *op) {
	dst, a, b := x.memory[o.dst.Space], x.memory[o.a.Space], x.memory[o.b.Space]
	if dst != nil && a != nil && b != nil && o.isSingle() && o.b.Block == WholeBuffer && !x.summary.Custom {
		x.operation.kernel.Func(dst[o.dst.Off:o.dst.Off+o.n], a[o.a.Off:o.a.Off+o.n], b[o.b.Off:o.b.Off+o.n])
	} else {
		x.reduceRows(o)
	}
}

func (x *executor) reduceRows(o *op) {
	a, b := x.operand(o.a, o.n, 0), x.operand(o.b, o.n, 1)
	dst := x.space(o.dst)
	contiguous := dst != nil
	if contiguous {
		dst = dst[o.dst.Off : o.dst.Off+o.n]
	} else {
		dst = x.bounceBuffer(0, o.n)
	}
	if o.rows == 1 && !x.summary.Custom {
		x.operation.kernel.Func(dst, a, b)
	} else {
		x.operands = append(x.operands[:0], a, b)
		for row := 1; row < int(o.rows); row++ {
			x.operands = append(x.operands, x.region[o.b.Off+row*o.srcStep:][:o.n])
		}
		x.fold(dst)
	}
	if !contiguous {
		x.write(x.view(o.dst), o.dst.Off, dst)
	}
}

// fold reduces x.operands into dst. A user's function runs without the lock. Its panic becomes
// an error, since it would unwind through the engine, perhaps on a goroutine that is not the user's.
func (x *executor) fold(dst []byte) {
	if !x.summary.Custom {
		x.operation.kernel.Fold(dst, x.operands)
	} else {
		x.foldResult = dst
		if x.foldUnlocked == nil {
			x.foldUnlocked = x.callUser
		}
		x.engine.Unlocked(x.foldUnlocked)
		x.check(x.foldErr)
		x.foldResult, x.foldErr = nil, nil
	}
	clear(x.operands[:2])
}

func (x *executor) callUser() {
	defer func() {
		if cause := recover(); cause != nil {
			x.foldErr = errs.New(errs.Op, "the operation panicked: %v", cause)
		}
	}()
	x.operation.kernel.Fold(x.foldResult, x.operands)
}
