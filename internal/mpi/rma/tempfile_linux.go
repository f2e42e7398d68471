package rma

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/base/limits"
)

// createUnnamed makes a temporary file that never has a name, if the file system can.
func createUnnamed() (*os.File, error) {
	return os.OpenFile(os.TempDir(), os.O_RDWR|unix.O_TMPFILE, 0o600)
}

// reserveDisk takes the blocks of a sparse file, since on a full disk a store to its
// mapping would be a SIGBUS. Not every file system can, so only a limit is an error.
func reserveDisk(file *os.File, size int64) error {
	if err := syscall.Fallocate(int(file.Fd()), 0, 0, size); limits.Met(err) {
		return &os.PathError{Op: "fallocate", Path: file.Name(), Err: err}
	}
	return nil
}
