//go:build !linux

package file

import (
	"errors"

	"golang.org/x/sys/unix"
)

// These are macOS's F_OFD_SETLK and F_OFD_SETLKW.
const tryLock, waitForLock = 90, 91

// fileSystemOf returns the name of a file's file system, or "".
func fileSystemOf(path string) string {
	var info unix.Statfs_t
	if unix.Statfs(path, &info) != nil {
		return ""
	}
	return unix.ByteSliceToString(info.Fstypename[:])
}

func (s *storage) allocate(int) error { return errors.ErrUnsupported }

func (s *storage) reserve(_, _ int) {}

func mapPages([]byte) {}

func (s *storage) startWriteback(_, _ int) {}

// flush hands what has been written to the NFS server.
func (s *storage) flush() error { return Failure("write", s.name, s.control(unix.Fsync)) }
