package verbs

import (
	"unsafe"

	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/ucx/lane"
)

// This file holds the package's casts. Every supported processor is little-endian.

// addressOf returns an address for a card. The memory is not on a stack, and its user keeps it alive.
func addressOf(b []byte) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(b)))) }

// headerAt returns the start of a buffer, which is aligned, as a header.
func headerAt(b []byte) *lane.Header {
	return (*lane.Header)(unsafe.Pointer((*[lane.HeaderSize]byte)(b)))
}

// onDevice reports whether b is an accelerator's memory, which the processor must not touch.
func onDevice(b []byte) bool {
	_, found := device.Locate(unsafe.Pointer(unsafe.SliceData(b)))
	return found && len(b) > 0
}
