package simulated

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/base/device"
)

// file moves data between a descriptor and what device memory holds.
type file struct{ fd int }

// OpenFile implements device.Driver.
func (d *Driver) OpenFile(fd int) (device.File, error) {
	if !d.config.Files {
		return nil, errors.New("simulated: the driver takes no files")
	}
	own, err := unix.Dup(fd)
	return file{own}, err
}

func (f file) Transfer(s device.Span, size, position int, write bool) (int, error) {
	memory, err := Memory{s.Region.Device.(*gpu)}.At(uintptr(s.Start), size)
	if err != nil {
		return 0, err
	}
	transfer := unix.Pread
	if write {
		transfer = unix.Pwrite
	}
	n, err := transfer(f.fd, memory, int64(position))
	return max(n, 0), err
}

func (f file) Close() error { return unix.Close(f.fd) }
