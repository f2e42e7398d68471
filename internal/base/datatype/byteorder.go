package datatype

import (
	"encoding/binary"
	"slices"
)

// ReverseWords copies src to dst, and reverses the bytes in each word of it. The two may be the same.
func ReverseWords(dst, src []byte, word int) {
	le, be := binary.LittleEndian, binary.BigEndian
	switch word {
	case 1:
		copy(dst, src)
	case 4:
		for i := 0; i < len(src); i += 4 {
			le.PutUint32(dst[i:], be.Uint32(src[i:]))
		}
	case 8:
		for i := 0; i < len(src); i += 8 {
			le.PutUint64(dst[i:], be.Uint64(src[i:]))
		}
	default:
		copy(dst, src)
		for w := range slices.Chunk(dst, word) {
			slices.Reverse(w)
		}
	}
}
