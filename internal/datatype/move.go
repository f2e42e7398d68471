package datatype

import "unsafe"

// The loops that touch memory. Their callers vouch for every byte. Words are
// loaded and stored at any alignment, as all supported architectures allow.

// maxMove bounds one memmove, which the scheduler cannot interrupt.
const maxMove = 4 << 20

// move copies n bytes, which may overlap.
func move(dst, src unsafe.Pointer, n int) {
	if n > maxMove {
		moveLong(dst, src, n)
		return
	}
	copy(unsafe.Slice((*byte)(dst), n), unsafe.Slice((*byte)(src), n))
}

func moveLong(dst, src unsafe.Pointer, n int) {
	backwards := uintptr(dst)-uintptr(src) < uintptr(n)
	for done := 0; done < n; done += maxMove {
		at, length := done, min(maxMove, n-done)
		if backwards {
			at = n - done - length
		}
		move(unsafe.Add(dst, at), unsafe.Add(src, at), length)
	}
}

// moveGrid copies count runs of length bytes.
func moveGrid(dst, src unsafe.Pointer, dstStride, srcStride, count, length int) {
	switch length {
	case 1:
		moveEach[uint8](dst, src, dstStride, srcStride, count)
	case 2:
		moveEach[uint16](dst, src, dstStride, srcStride, count)
	case 4:
		moveEach[uint32](dst, src, dstStride, srcStride, count)
	case 8:
		moveEach[uint64](dst, src, dstStride, srcStride, count)
	case 12:
		moveEach[[12]byte](dst, src, dstStride, srcStride, count)
	case 16:
		moveEach[[16]byte](dst, src, dstStride, srcStride, count)
	case 24:
		moveEach[[3]uint64](dst, src, dstStride, srcStride, count)
	case 32:
		moveEach[[4]uint64](dst, src, dstStride, srcStride, count)
	default:
		for i := range count {
			move(unsafe.Add(dst, i*dstStride), unsafe.Add(src, i*srcStride), length)
		}
	}
}

func moveEach[T any](dst, src unsafe.Pointer, dstStride, srcStride, count int) {
	for to, from := 0, 0; count > 0; to, from, count = to+dstStride, from+srcStride, count-1 {
		*(*T)(unsafe.Add(dst, to)) = *(*T)(unsafe.Add(src, from))
	}
}

// moveStretches packs or unpacks count whole elements, stride bytes apart from disp on.
func moveStretches(base unsafe.Pointer, disp, stride, count int, list []stretch, packed unsafe.Pointer, unpack bool) {
	for done := 0; count > 0; disp, count = disp+stride, count-1 {
		start := 0
		for _, s := range list {
			dst, src := unsafe.Add(packed, done+start), unsafe.Add(base, disp+s.disp)
			if unpack {
				dst, src = src, dst
			}
			switch n := s.end - start; {
			case n > 16:
				move(dst, src, n)
			case n >= 8:
				moveEnds[uint64](dst, src, n-8)
			case n >= 4:
				moveEnds[uint32](dst, src, n-4)
			case n >= 2:
				moveEnds[uint16](dst, src, n-2)
			default:
				*(*byte)(dst) = *(*byte)(src)
			}
			start = s.end
		}
		done += start
	}
}

// moveEnds copies a run of one to two Ts as its first T and its last.
func moveEnds[T any](dst, src unsafe.Pointer, last int) {
	*(*T)(dst), *(*T)(unsafe.Add(dst, last)) = *(*T)(src), *(*T)(unsafe.Add(src, last))
}
