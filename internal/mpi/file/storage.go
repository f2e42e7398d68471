package file

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/gompi/gompi/internal/base/errs"
)

// maxPosition bounds a file's size, so that sums of positions cannot overflow.
const maxPosition = 1 << 62

// minReserved is the shortest write whose space is reserved ahead. Shorter extents would fragment a file.
const minReserved = 1 << 20

// storage is one rank's descriptor of a file. Its errors name the file and the cause.
type storage struct {
	file     *os.File
	name     string
	readable bool
	// cached is set on NFS. A client there reads from its cache, and writes whole pages back over
	// what other clients have written, unless it holds a lock. So every access takes one.
	cached bool
	// reserves is set on ext4, which otherwise reserves the space of a write one page at a time, under the file's lock.
	reserves bool
	// writeBehind starts each write on its way to the disk, for a file that is about to be synced.
	writeBehind bool
	dirty       atomic.Bool // changed by this rank since the last sync

	// locking is held with a lock on the file, since the locks of one descriptor do not exclude each other.
	locking sync.Mutex
}

// openStorage opens path, which the program knows as name. FileSystem is as in Config.
func openStorage(path, name, fileSystem string, flags int, permissions fs.FileMode) (*storage, error) {
	refreshFolder(path)
	// Without O_NONBLOCK, the opening of a pipe would wait for its other end.
	file, err := os.OpenFile(path, flags|syscall.O_NONBLOCK, permissions)
	if err != nil {
		return nil, Failure("open", name, err)
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = syscall.EISDIR
	case info.Mode()&fs.ModeNamedPipe != 0:
		err = syscall.ESPIPE
	}
	if err != nil {
		file.Close()
		return nil, Failure("open", name, err)
	}
	kind := fileSystemOf(path)
	return &storage{
		file: file, name: name, readable: flags&os.O_WRONLY == 0,
		cached: fileSystem == "nfs" || kind == "nfs", reserves: kind == "ext4",
	}, nil
}

// refreshFolder makes an NFS client forget names in a file's folder that another client has changed.
func refreshFolder(path string) {
	if folder, err := os.OpenFile(folderOf(path), syscall.O_DIRECTORY, 0); err == nil {
		folder.Close()
	}
}

// folderOf is filepath.Dir without the cleaning, which would misread ".." after a symbolic link.
func folderOf(path string) string {
	folder, _ := filepath.Split(path)
	return cmp.Or(folder, "./")
}

// control runs a system call on the descriptor, again if a signal interrupts it.
func (s *storage) control(call func(fd int) error) error {
	raw, err := s.file.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) {
		for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
			err = call(int(fd))
		}
	})
	return cmp.Or(closed, err)
}

// setLock changes the descriptor's lock on the positions [lo, hi).
func (s *storage) setLock(command int, kind int16, lo, hi int) error {
	lock := syscall.Flock_t{Type: kind, Start: int64(lo), Len: int64(hi - lo)}
	return s.control(func(fd int) error { return syscall.FcntlFlock(uintptr(fd), command, &lock) })
}

// guard runs an access to the positions [lo, hi), under a lock if exclude or the file system asks for one.
func (s *storage) guard(lo, hi int, write, exclude bool, access func() error) error {
	if !exclude && !s.cached {
		return access()
	}
	kind := int16(syscall.F_RDLCK)
	if write || !s.readable {
		kind = syscall.F_WRLCK
	}
	s.locking.Lock()
	defer s.locking.Unlock()
	if err := s.setLock(waitForLock, kind, lo, hi); err != nil {
		return errs.New(errs.IO, "cannot lock %s, as atomic mode, sieved writes and NFS need: %w", s.name, err)
	}
	err := access()
	if err == nil && write && s.cached {
		err = s.flush() // unlocking would too, but hides a full disk
	}
	return cmp.Or(err, Failure("unlock", s.name, s.setLock(tryLock, syscall.F_UNLCK, lo, hi)))
}

// read returns fewer bytes than dst has only at the end of the file.
func (s *storage) read(dst []byte, position int) (int, error) {
	n, err := s.file.ReadAt(dst, int64(position))
	if errors.Is(err, io.EOF) {
		return n, nil
	}
	return n, Failure("read", s.name, err)
}

func (s *storage) write(src []byte, position int) error {
	if s.reserves && len(src) >= minReserved {
		s.reserve(position, len(src))
	}
	_, err := s.file.WriteAt(src, int64(position))
	s.dirty.Store(true)
	if err == nil && s.writeBehind && len(src) >= longRun {
		s.startWriteback(position, len(src))
	}
	return Failure("write", s.name, err)
}

func (s *storage) size() (size int, err error) {
	err = s.guard(maxPosition-1, maxPosition, false, false, func() error {
		info, err := s.file.Stat()
		if err == nil {
			size = int(info.Size())
		}
		return Failure("get the size of", s.name, err)
	})
	return size, err
}

// sync makes this rank's changes durable.
func (s *storage) sync() error {
	if !s.dirty.Swap(false) {
		return nil
	}
	return Failure("write", s.name, syncFile(s.file))
}

// syncFile accepts that a device, or a folder on some file systems, has nothing to sync.
func syncFile(f *os.File) error {
	if err := f.Sync(); !errors.Is(err, syscall.EINVAL) {
		return err
	}
	return nil
}

func (s *storage) truncate(size int) error {
	defer s.dirty.Store(true)
	return Failure("resize", s.name, s.file.Truncate(int64(size)))
}

// preallocate reserves space for the first size bytes, and keeps what they hold.
func (s *storage) preallocate(size int) error {
	if size == 0 {
		return nil
	}
	defer s.dirty.Store(true)
	if err := s.allocate(size); !errors.Is(err, errors.ErrUnsupported) {
		return Failure("preallocate", s.name, err)
	}
	// Without the system's help, space is reserved by writing. Holes can be filled only in a file that can be read.
	position, err := s.size()
	if err != nil {
		return err
	}
	if s.readable {
		position = 0
	}
	return s.guard(0, size, true, false, func() error {
		for buffer := make([]byte, defaultBlock); position < size && err == nil; position += len(buffer) {
			part := buffer[:min(len(buffer), size-position)]
			if s.readable {
				err = s.readOrZeros(part, position)
			}
			if err == nil {
				err = s.write(part, position)
			}
		}
		return err
	})
}

// readOrZeros is read with zeros for what lies past the end of the file.
func (s *storage) readOrZeros(dst []byte, position int) error {
	n, err := s.read(dst, position)
	clear(dst[n:])
	return err
}

func (s *storage) close() error { return Failure("close", s.name, s.file.Close()) }
