//go:build cgo && linux

// Command cabi, built as an archive and linked by cabi/internal/link, is libmpi_abi.so:
// the MPI 5.0 standard ABI over gompi. The Makefile builds it; docs/c-interface.md is its manual.
//
// This package only connects the two languages; package face implements the calls.
// Every C function enters Go through enter.c, and only integers pass in either
// direction: handles and MPI_IN_PLACE are small numbers, which would crash Go's
// stack copier if they were typed as pointers.
package main

//go:generate go run ./internal/gen

// #cgo CFLAGS: -std=gnu11 -g0 -O2 -fno-omit-frame-pointer -I${SRCDIR}/include
// #include <stdlib.h>
// #include "host.h"
import "C"

import (
	"runtime"
	"unsafe"

	"github.com/gompi/gompi/cabi/internal/face"
)

// library is the process's one MPI instance, which the C interface leaves implicit.
var library = face.New(host{})

// Linking Go's profilers turns on the sampling of allocations, which nothing reads in a C program.
func init() { runtime.MemProfileRate = 0 }

//export gompiCall
func gompiCall(function C.int, arguments C.uintptr_t) C.int {
	return C.int(library.Call(int(function), uintptr(arguments)))
}

//export gompiServe
func gompiServe() {
	library.Serve((*face.CallSlot)(unsafe.Pointer(C.gompi_call_slot())), uintptr(C.gompi_await_call))
}

// gompiGrowStack grows the stack of the thread's goroutine to 1 MiB, for the signal handlers that interrupt
// its calls. The Makefile keeps the collector from shrinking stacks.
//
//export gompiGrowStack
func gompiGrowStack() { descend(5) }

// descend makes so many large frames, without touching their memory.
//
//go:noinline
func descend(frames int) byte {
	switch {
	case frames > 1:
		return descend(frames - 1)
	case frames == 1:
		return 0
	}
	var padding [120 << 10]byte
	padding[-frames] = 1
	return padding[-frames/2]
}

// The two languages agree on the size of the call slot, or this does not compile.
var _ [C.sizeof_struct_gompi_call_slot]byte = [unsafe.Sizeof(face.CallSlot{})]byte{}

// host implements face.Host.
type host struct{}

func (host) Call(function uintptr, a [6]int64) int {
	return int(C.gompi_call_back(C.uintptr_t(function),
		C.int64_t(a[0]), C.int64_t(a[1]), C.int64_t(a[2]), C.int64_t(a[3]), C.int64_t(a[4]), C.int64_t(a[5])))
}

func (host) CallHandler(function uintptr, object int64, code int) {
	C.gompi_call_handler(C.uintptr_t(function), C.int64_t(object), C.int(code))
}

func (host) ReleaseClosure(function uintptr) { C.gompi_release_closure(C.uintptr_t(function)) }

func (host) PinThread(pinned bool) { C.gompi_pin_thread(C._Bool(pinned)) }

func (host) CacheWorldPhase(finalized bool) { C.gompi_cache_world_phase(C._Bool(finalized)) }

func (host) Allocate(size, alignment int) uintptr {
	return uintptr(C.gompi_allocate(C.size_t(size), C.size_t(alignment)))
}

func (host) Free(memory uintptr) { C.gompi_free(C.uintptr_t(memory)) }

func (host) Getenv(name string) string {
	text := C.CString(name)
	defer C.free(unsafe.Pointer(text))
	return C.GoString(C.getenv(text))
}

func (host) FlushStreams() {
	C.gompi_flush_streams()
	C.gompi_flush_units()
}

func (host) Thread() uintptr { return uintptr(C.gompi_thread()) }

func (host) CacheComm(comm int64, rank, size int) {
	C.gompi_cache_comm(C.int64_t(comm), C.int(rank), C.int(size))
}

func (host) CacheScalarSizes(sizes []uint8) {
	for i, size := range sizes {
		C.gompi_scalar_sizes[i] = C.uint8_t(size)
	}
}

func (host) Reduce(op, datatype int64, dst, a, b uintptr, bytes int) {
	C.gompi_reduce(C.int64_t(op), C.int64_t(datatype), C.uintptr_t(dst), C.uintptr_t(a), C.uintptr_t(b), C.size_t(bytes))
}

func (host) ConvertLongDouble(value uintptr, toQuad bool) {
	C.gompi_convert_long_double(C.uintptr_t(value), C._Bool(toQuad))
}

func main() {}
