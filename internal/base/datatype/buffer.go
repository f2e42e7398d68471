// Package datatype describes where a message's bytes lie in memory, and copies
// them to and from their packed form. It imports nothing of gompi, and never
// dereferences device memory.
//
// The packed form is the data in the order of the type map, with no gaps and no
// header. A run is a contiguous part of the data. When a type is built it is
// flattened into a plan (plan.go): equal runs at a fixed stride, or a list of
// runs. Packing (pack.go) turns plans into calls of a few kernels (kernels.go). It
// keeps no state: it can start at any byte, which it finds with a division or a
// binary search for each level of the type, and it does not allocate.
package datatype

import (
	"fmt"
	"unsafe"
)

// Memory says where a buffer lives.
type Memory uint8

// The kinds of memory. A value above Device is device memory too. It names the stream within
// which the library must do all its work on the buffer (device.Manager.Attach).
const (
	Host   Memory = iota
	Device        // never dereferenced on the CPU
)

// Buffer is Count elements of Type at Base, or Count bytes if Type is nil.
type Buffer struct {
	Base   unsafe.Pointer // may be nil if Type's displacements are addresses
	Count  int
	Type   *Type
	Memory Memory
}

// Of returns the buffer that b occupies.
func Of(b []byte) Buffer {
	return Buffer{Base: unsafe.Pointer(unsafe.SliceData(b)), Count: len(b)}
}

// Size returns the length of the packed form.
func (b Buffer) Size() int {
	if b.Type == nil {
		return b.Count
	}
	return b.Count * b.Type.size
}

// Span returns the displacements [lo, hi) from Base that the data lie within.
// Count must be one that Type.Span accepts.
func (b Buffer) Span() (lo, hi int) {
	if b.Type == nil {
		return 0, b.Count
	}
	lo, hi, _ = b.Type.Span(b.Count)
	return lo, hi
}

// Contiguous returns the address of the first byte if the memory, on the host
// or a device, is its own packed form.
func (b Buffer) Contiguous() (unsafe.Pointer, bool) {
	t := b.Type
	switch {
	case t == nil:
		return b.Base, true
	case b.Count == 0 || t.size == 0:
		return nil, true
	case t.vector.count == 1 && (b.Count == 1 || t.Extent() == t.size):
		return unsafe.Add(b.Base, t.vector.disp), true
	}
	return nil, false
}

// Bytes returns the memory itself, if it is contiguous and on the host.
func (b Buffer) Bytes() ([]byte, bool) {
	if b.Memory != Host {
		return nil, false
	}
	if b.Type == nil {
		return unsafe.Slice((*byte)(b.Base), b.Count), true
	}
	p, ok := b.Contiguous()
	if !ok {
		return nil, false
	}
	return unsafe.Slice((*byte)(p), b.Count*b.Type.size), true
}

// Pack fills dst with the packed bytes from off on. It panics if they are not
// all within the buffer, or not on the host.
func (b Buffer) Pack(dst []byte, off int) { b.transfer(dst, off, false) }

// Unpack stores src as the packed bytes from off on. It panics as Pack does.
func (b Buffer) Unpack(src []byte, off int) { b.transfer(src, off, true) }

func (b Buffer) transfer(packed []byte, off int, unpack bool) {
	t, n, size := b.Type, len(packed), b.Size()
	p := packer{b.Base, unsafe.Pointer(unsafe.SliceData(packed)), unpack}
	switch {
	case off < 0 || n > size-off:
		panicOutside(off, n, size)
	case n == 0:
	case b.Memory != Host:
		panic("datatype: device memory cannot be packed or unpacked on the CPU")
	case t == nil:
		dst, src := p.ends(off, 0)
		move(dst, src, n)
	case n < size:
		p.fragment(t, 0, t.Extent(), off, 0, n)
	case b.Count == 1 && t.vector.count > 1:
		// This case and the next do what elements would. Calling it costs more than a small copy does.
		dst, src := p.ends(t.vector.disp, 0)
		dstStride, srcStride := p.strides(t.vector.stride, t.vector.length)
		copyStrided(dst, src, dstStride, srcStride, t.vector.count, t.vector.length)
	case b.Count == 1 && t.runs != nil:
		p.runs(t, 0, 0, 0, len(t.runs))
	default:
		p.elements(t, 0, t.Extent(), b.Count, 0)
	}
}

//go:noinline
func panicOutside(off, n, size int) {
	panic(fmt.Sprintf("datatype: %d bytes at offset %d are outside a buffer of %d", n, off, size))
}

// Runs calls f for each longest contiguous run of memory behind the packed bytes
// [off, off+n), in packed order, with its displacement from Base. It touches no
// memory, so the buffer may be on a device or in another process.
func (b Buffer) Runs(off, n int, f func(disp, length int)) {
	b.walk(off, n, false, func(s Strided) { f(s.Disp, s.Length) })
}

// Slice returns count elements starting at element first, which need not be
// within b. It allocates only if Base is nil and the type holds addresses.
func (b Buffer) Slice(first, count int) Buffer {
	b.Count = count
	switch {
	case first == 0 || b.Size() == 0:
	case b.Type == nil:
		b.Base = unsafe.Add(b.Base, first)
	case b.Base == nil:
		b.Type = b.Type.movedBy(first)
	default:
		b.Base = unsafe.Add(b.Base, first*b.Type.Extent())
	}
	return b
}

// Cut fills blocks with slices of b. Block i has counts[i]*unit elements. It starts at element
// displs[i]*unit or, if displs is nil, where the block before it ends.
func (b *Buffer) Cut(blocks []Buffer, counts, displs []int, unit int) {
	next := 0
	for i, count := range counts {
		if displs != nil {
			next = displs[i]
		}
		if block := &blocks[i]; b.Type != nil {
			*block = b.Slice(next*unit, count*unit)
		} else if block.Base, block.Count, block.Type, block.Memory = b.Base, count*unit, nil, b.Memory; count > 0 {
			block.Base = unsafe.Add(b.Base, next*unit)
		}
		next += count
	}
}

// movedBy returns t moved by a number of extents. It stands in for an offset
// from a nil Base: the runtime dies on a pointer that holds a small number.
func (t *Type) movedBy(extents int) *Type {
	shallow := *t
	shallow.depth = min(t.depth, MaxDepth-1)
	var b builder
	moved, err := b.result(b.shift(b.mul(extents, t.Extent()), &shallow))
	if err != nil {
		panic(err)
	}
	return moved
}
