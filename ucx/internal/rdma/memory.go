package rdma

import (
	"encoding/binary"
	"sync/atomic"
	"unsafe"

	"github.com/gompi/gompi/internal/ucx/lane"
)

// addressOf returns an address for another process to use. It stays right
// because b is not on a stack, and the table keeps it alive.
func addressOf(b []byte) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(b)))) }

// bytes returns the entry's own memory, which holds no pointers.
func (e *sharedEntry) bytes() []byte { return (*[entrySize]byte)(unsafe.Pointer(e))[:] }

// storeWhole stores the low bytes of v, in one instruction if they are an aligned word.
func storeWhole(word []byte, v uint64) {
	switch p := unsafe.Pointer(unsafe.SliceData(word)); {
	case len(word) == 8 && addressOf(word)%8 == 0:
		atomic.StoreUint64((*uint64)(p), v)
	case len(word) == 4 && addressOf(word)%4 == 0:
		atomic.StoreUint32((*uint32)(p), uint32(v))
	default:
		copy(word, binary.LittleEndian.AppendUint64(nil, v))
	}
}

// applyAtomic applies op to a word of 8 bytes and returns its former value. It is
// atomic also against the target's own use of sync/atomic.
func applyAtomic(word []byte, op lane.AtomicOp, operand, compare uint64) (uint64, status) {
	if addressOf(word)%8 != 0 {
		return 0, misaligned
	}
	p := (*uint64)(unsafe.Pointer((*[8]byte)(word)))
	if op == lane.FetchAdd {
		return atomic.AddUint64(p, operand) - operand, success
	}
	for {
		if old := atomic.LoadUint64(p); old != compare || atomic.CompareAndSwapUint64(p, old, operand) {
			return old, success
		}
	}
}
