package shm

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// detach puts zero pages in the place of a whole mapping of the memory file. Unlike Munmap it
// keeps the addresses valid, so a late access does no harm.
func detach(mapping []byte) error {
	_, err := unix.MmapPtr(-1, 0, unsafe.Pointer(unsafe.SliceData(mapping)), uintptr(len(mapping)),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_FIXED|unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	return err
}

// remap puts a range of a file in the place of a whole mapping.
func remap(mapping []byte, fd int, offset int64) error {
	_, err := unix.MmapPtr(fd, offset, unsafe.Pointer(unsafe.SliceData(mapping)), uintptr(len(mapping)),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_FIXED|unix.MAP_SHARED)
	return err
}
