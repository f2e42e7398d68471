// Package datatype describes where a message's bytes lie in memory, and moves
// them to and from their packed form.
package datatype

import "unsafe"

// Memory says where a buffer lives.
type Memory uint8

// The kinds of memory.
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

// Type is a derived datatype.
type Type struct{ size int }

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

// Bytes returns the memory itself, if it is contiguous and on the host.
func (b Buffer) Bytes() ([]byte, bool) {
	if b.Memory != Host {
		return nil, false
	}
	return unsafe.Slice((*byte)(b.Base), b.Size()), true
}

// Pack fills dst with the packed bytes from off on.
func (b Buffer) Pack(dst []byte, off int) {
	all, _ := b.Bytes()
	copy(dst, all[off:off+len(dst)])
}

// Unpack stores src as the packed bytes from off on.
func (b Buffer) Unpack(src []byte, off int) {
	all, _ := b.Bytes()
	copy(all[off:off+len(src)], src)
}

// Slice returns count elements starting at element first.
func (b Buffer) Slice(first, count int) Buffer {
	if b.Count = count; count > 0 {
		b.Base = unsafe.Add(b.Base, first)
	}
	return b
}

// Copy moves as many packed bytes as both buffers hold, and returns that number.
func Copy(dst, src Buffer) int {
	to, _ := dst.Bytes()
	from, _ := src.Bytes()
	return copy(to, from)
}
