package bootstrap

import (
	"os"

	"golang.org/x/sys/unix"
)

// sealedFile returns a file in memory that holds data for good, or nil.
func sealedFile(data []byte) *os.File {
	// Writing past ulimit -f would raise SIGXFSZ.
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_FSIZE, &limit) != nil || limit.Cur < uint64(len(data)) {
		return nil
	}
	fd, err := unix.MemfdCreate("gompi-table", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil
	}
	file := os.NewFile(uintptr(fd), "table")
	if _, err = file.Write(data); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_SHRINK|unix.F_SEAL_GROW)
	}
	if err != nil {
		file.Close()
		return nil
	}
	return file
}
