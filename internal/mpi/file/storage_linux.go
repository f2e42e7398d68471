package file

import "golang.org/x/sys/unix"

// These locks belong to the descriptor, not the process, so ranks in one process exclude each other.
const tryLock, waitForLock = unix.F_OFD_SETLK, unix.F_OFD_SETLKW

// fileSystems has the names of the file systems that matter here, by their magic numbers.
var fileSystems = map[uint32]string{
	unix.NFS_SUPER_MAGIC: "nfs", unix.EXT4_SUPER_MAGIC: "ext4", unix.XFS_SUPER_MAGIC: "xfs",
	0x0bd00bd0: "lustre", 0x47504653: "gpfs", 0xaad7aaea: "panfs",
}

// fileSystemOf returns one of fileSystems, or "".
func fileSystemOf(path string) string {
	var info unix.Statfs_t
	if unix.Statfs(path, &info) != nil {
		return ""
	}
	return fileSystems[uint32(info.Type)]
}

func (s *storage) allocate(size int) error {
	return s.control(func(fd int) error { return unix.Fallocate(fd, 0, 0, int64(size)) })
}

// reserve allocates space for a write, and leaves the file's size to that. The write reports any error.
func (s *storage) reserve(position, length int) {
	_ = s.control(func(fd int) error {
		return unix.Fallocate(fd, unix.FALLOC_FL_KEEP_SIZE, int64(position), int64(length))
	})
}

// mapPages enters shared memory in the page tables. Before Linux 5.14 it cannot, and each page is entered at its first use.
func mapPages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_POPULATE_READ) }

func (s *storage) startWriteback(position, length int) {
	// The sync that follows reports any error.
	_ = s.control(func(fd int) error {
		return unix.SyncFileRange(fd, int64(position), int64(length), unix.SYNC_FILE_RANGE_WRITE)
	})
}

// flush hands what has been written to the NFS server. Closing any copy of a descriptor does that, and keeps its locks.
func (s *storage) flush() error {
	return Failure("write", s.name, s.control(func(fd int) error {
		duplicate, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return err
		}
		return unix.Close(duplicate)
	}))
}
