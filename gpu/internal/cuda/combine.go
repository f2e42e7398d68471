package cuda

import (
	_ "embed"
	"unsafe"

	"github.com/gompi/gompi/internal/base/device"
)

// The PTX names an old instruction set and an old GPU, so that the driver of
// any later GPU compiles it.
//
//go:generate clang -x cuda -std=c++17 -O2 -S --cuda-device-only --cuda-gpu-arch=sm_50 -nocudainc -nocudalib -Xclang -target-feature -Xclang +ptx60 -fno-verbose-asm -o combine.ptx combine.cu
//go:embed combine.ptx
var ptx string

// kernelNames is indexed by device.Elem, and then by copyBatch.
var kernelNames = [...]string{
	"combine_int8", "combine_int16", "combine_int32", "combine_int64", "combine_float16", "combine_bfloat16", "combine_float32", "combine_float64",
	copyBatch: "copy_batch",
}

const copyBatch = device.Float64 + 1

const (
	vectorSize = 16
	blockSize  = 256
	maxBlocks  = 1 << 20
	// maxBatchBlocks is enough for one copy to fill a large device.
	maxBatchBlocks = 1 << 10
)

// kernelArgs is the kernels' argument: struct KernelArgs in moves.cuh.
type kernelArgs struct {
	src, dst             [device.MaxFan]uint64
	count, head, vectors uint64
	sources, dests, op   uint32
	aligned              uint32
}

// set fills the arguments for a Combine, and returns the kernel's element type and
// the number of thread blocks. Where all buffers have the same alignment, the kernel
// moves 16-byte vectors, with single elements before and after them.
func (a *kernelArgs) set(k device.Kernel, dst, src []unsafe.Pointer, size int) (elem device.Elem, blocks int) {
	first := uint64(uintptr(src[0]))
	var skew uint64 // the bits in which any address differs from the first
	for i, p := range src {
		a.src[i] = uint64(uintptr(p))
		skew |= a.src[i] ^ first
	}
	for i, p := range dst {
		a.dst[i] = uint64(uintptr(p))
		skew |= a.dst[i] ^ first
	}
	elem = k.Elem
	if len(src) == 1 {
		elem = copyElem(skew, first|uint64(size))
	}
	width := uint64(elem.Size())
	a.sources, a.dests, a.op = uint32(len(src)), uint32(len(dst)), uint32(k.Op)
	a.count, a.head, a.vectors, a.aligned = uint64(size)/width, 0, 0, 0
	if (skew|first)%width == 0 {
		a.aligned = 1
		if skew%vectorSize == 0 {
			a.head = min(-first%vectorSize/width, a.count)
			a.vectors = (a.count - a.head) * width / vectorSize
		}
	}
	threads := max(a.vectors, a.count-a.vectors*vectorSize/width)
	return elem, int(min((threads+blockSize-1)/blockSize, maxBlocks))
}

// copyElem returns the widest element that a plain copy can move.
func copyElem(skew, bounds uint64) device.Elem {
	if skew%vectorSize != 0 {
		for _, e := range [...]device.Elem{device.Int64, device.Int32, device.Int16} {
			if (skew|bounds)%uint64(e.Size()) == 0 {
				return e
			}
		}
	}
	return device.Int8
}

// rowsArgs is struct Rows in moves.cuh.
type rowsArgs struct{ dst, src, length, count, dstPitch, srcPitch, unit uint64 }

// batchArgs is struct Batch in combine.cu.
type batchArgs [64]rowsArgs

// appendRows appends the copies that make up a move, each in the widest unit that suits it. A
// single row whose ends are aligned alike is moved in vectors, with its head and tail apart.
func appendRows(list []rowsArgs, m device.Move) []rowsArgs {
	dst, src, size := uint64(uintptr(m.Dst)), uint64(uintptr(m.Src)), uint64(m.Size)
	add := func(from, to, count, dstPitch, srcPitch uint64) {
		if length := to - from; length > 0 {
			all := (dst + from) | (src + from) | length | dstPitch | srcPitch | vectorSize
			unit := all & -all
			list = append(list, rowsArgs{dst + from, src + from, length / unit, count, dstPitch / unit, srcPitch / unit, unit})
		}
	}
	if m.Rows > 1 {
		add(0, size, uint64(m.Rows), uint64(m.DstPitch), uint64(m.SrcPitch))
		return list
	}
	skew := (dst ^ src) | vectorSize
	unit := skew & -skew
	head := min(-dst%unit, size)
	tail := size - (size-head)%unit
	add(0, head, 1, 0, 0)
	add(head, tail, 1, 0, 0)
	add(tail, size, 1, 0, 0)
	return list
}
