package file

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/mpi/core"
)

// Mode is how a file is opened. The bits are the standard ABI's.
type Mode int

// The bits of a Mode.
const (
	Append Mode = 1 << iota
	Create
	DeleteOnClose
	Exclusive
	ReadOnly
	ReadWrite
	Sequential
	UniqueOpen
	WriteOnly

	allModes = 2*WriteOnly - 1
)

// flags returns the flags of the system's open.
func (m Mode) flags() (flags int, err error) {
	problem := ""
	switch access := m & (ReadOnly | ReadWrite | WriteOnly); {
	case m&^allModes != 0:
		problem = "has unknown bits"
	case access == ReadOnly && m&(Create|Exclusive) != 0:
		problem = "is read-only, so it cannot create a file"
	case access == ReadWrite && m&Sequential != 0:
		problem = "is sequential, so it cannot both read and write"
	case access == ReadWrite:
		flags = os.O_RDWR
	case access == WriteOnly:
		flags = os.O_WRONLY
	case access != ReadOnly:
		problem = "needs exactly one of read-only, write-only and read-write"
	}
	if problem != "" {
		return 0, refuse(errs.Arg, BadMode, "the mode %#x %s", int(m), problem)
	}
	if m&Create != 0 {
		flags |= os.O_CREATE
		if m&Exclusive != 0 {
			flags |= os.O_EXCL
		}
	}
	return flags, nil
}

// Config is the arguments of Open.
type Config struct {
	Call string
	Path string
	Mode Mode
	// Hints are taken from rank 0.
	Hints []Hint
	// FileSystem is the kind that the program says the file is on, or "". "ufs" stands for any, and
	// "nfs" has any treated as NFS is.
	FileSystem string
	// ElementSize is that of the first view's etype, or 0 for bytes.
	ElementSize int
	// Err is a mistake that the binding has found. It makes the call fail on all ranks.
	Err error

	name string // for errors, in place of Path
}

// File is a file that a group has open. Its methods are safe from any goroutine. Call is the name by
// which the program made a call. A collective one that fails on a rank fails on all.
type File struct {
	group     *Group
	ownsGroup bool
	storage   *storage
	mode      Mode
	path      string // absolute, if the file is to be deleted
	shared    sharedPointer
	device    deviceAccess

	collectives, independents queue
	blocks                    *blocks // belongs to the collective that is running; nil until one needs it

	mu sync.Mutex
	settings
	pointer int // in bytes of the stream
	closed  bool
}

// settings are what collective calls change, and a transfer keeps as it was at its start.
type settings struct {
	view   *view
	hints  hints
	atomic bool
}

// Open is collective over c.
func Open(c *core.Comm, config Config) (*File, error) {
	defer c.TimeTransfer(config.Call, 0, true)()
	g, err := Join(c, config.Call)
	if err != nil {
		return nil, err
	}
	f, err := g.Open(config)
	if err != nil {
		g.Leave()
		return nil, c.Fail(config.Call, err)
	}
	f.ownsGroup = true
	return f, nil
}

// Open opens a file for a group that outlives it, and that has no other open.
func (g *Group) Open(config Config) (*File, error) {
	call, name := config.Call, cmp.Or(config.name, config.Path)
	flags, err := config.Mode.flags()
	err = cmp.Or(config.Err, err, checkFileSystem(config.FileSystem, config.Path))
	if err := g.agree(call, stepOpen, "modes", row{int(config.Mode)}, err); err != nil {
		return nil, err
	}
	f := &File{group: g, mode: config.Mode, shared: sharedPointer{group: g}}
	f.view = &view{View: ElementView(0, config.ElementSize), unit: max(config.ElementSize, 1)}
	// Only rank 0 creates the file, so a path that leads elsewhere on another rank is an error there.
	wire, err := g.FromRoot(call, func() (wire []byte, err error) {
		wire = encodeHints(config.Hints)
		f.storage, err = openStorage(config.Path, name, config.FileSystem, flags, defaultHints().with(wire).permissions)
		if err == nil && f.mode&DeleteOnClose != 0 {
			f.path, err = absolute(config.Path)
		}
		return wire, err
	})
	if err == nil {
		f.hints = defaultHints().with(wire)
		err = g.Agree(call, f.attach(config, name, flags&^(os.O_CREATE|os.O_EXCL)))
	}
	if err != nil {
		if f.storage != nil {
			_ = f.storage.close() // nothing was written
		}
		return nil, err
	}
	f.shared.serve()
	return f, nil
}

// attach opens the file that rank 0 has opened, and places the pointers.
func (f *File) attach(config Config, name string, flags int) (err error) {
	if f.storage == nil {
		f.storage, err = openStorage(config.Path, name, config.FileSystem, flags, 0)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; rank 0 has the file, and all ranks must see the same one, as on a shared file system", err)
	}
	if err == nil && f.mode&Append != 0 {
		f.pointer, err = f.storage.size()
		f.shared.value.Store(int64(f.pointer))
	}
	return err
}

// absolute is filepath.Abs without the cleaning; see folderOf.
func absolute(path string) (string, error) {
	if filepath.IsAbs(path) {
		return path, nil
	}
	folder, err := os.Getwd()
	return folder + "/" + path, Failure("find", path, err)
}

func checkFileSystem(kind, path string) error {
	if kind == "" || kind == "ufs" || kind == "nfs" || kind == fileSystemOf(folderOf(path)) {
		return nil
	}
	return errs.New(errs.IO, "%s is not on a mounted file system of the kind %q", path, kind)
}

// Delete removes a file, but no folder. FileSystem is as in Config.
func Delete(path, fileSystem string) error {
	if err := checkFileSystem(fileSystem, path); err != nil {
		return err
	}
	refreshFolder(path)
	return Failure("delete", path, syscall.Unlink(path))
}

// Comm returns the file's communicator.
func (f *File) Comm() *core.Comm { return f.group.user }

// Mode returns the mode that the file was opened with.
func (f *File) Mode() Mode { return f.mode }

var errClosed = refuse(errs.IO, fs.ErrClosed, "the file has been closed")

// current returns the settings, and an error if the file is closed.
func (f *File) current() (settings, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return f.settings, errClosed
	}
	return f.settings, nil
}

// collective runs a blocking collective call that is no transfer, after all of this rank's pending calls.
func (f *File) collective(call string, work func(settings) error) (err error) {
	defer f.Comm().TimeTransfer(call, 0, true)()
	f.independents.drain()
	f.collectives.run(func() {
		var s settings
		if s, err = f.current(); err == nil {
			err = work(s)
		}
	})
	return f.Comm().Fail(call, err)
}

// change alters what f.mu guards.
func (f *File) change(apply func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	apply()
}

// Close is collective. It releases the file even if it fails. It does not sync.
func (f *File) Close(call string) error {
	return f.collective(call, func(settings) error {
		f.change(func() { f.closed = true })
		f.independents.drain()
		err := f.group.agree(call, stepClose, "", row{}, cmp.Or(f.storage.close(), f.device.close()))
		if err == nil && f.mode&DeleteOnClose != 0 {
			err = f.group.atRoot(call, func() error { return Delete(f.path, "") })
		} else if f.path != "" {
			_ = Delete(f.path, "") // the other error matters more
		}
		f.shared.stop()
		f.blocks.release()
		if f.ownsGroup {
			f.group.Leave()
		}
		return err
	})
}

// Sync is collective. When it returns, what any rank has written is durable.
func (f *File) Sync(call string) error {
	return f.collective(call, func(settings) error {
		return f.group.agree(call, stepSync, "", row{}, f.storage.sync())
	})
}

// Size returns the file's length in bytes.
func (f *File) Size(call string) (size int, err error) {
	defer f.Comm().TimeTransfer(call, 0, true)()
	if _, err = f.current(); err == nil {
		size, err = f.storage.size()
	}
	return size, f.Comm().Fail(call, err)
}

// SetSize is collective. It cuts the file short, or extends it with zeros.
func (f *File) SetSize(call string, size int) error {
	return f.resize(call, stepResize, size, f.storage.truncate)
}

// Preallocate is collective. It reserves space for the first size bytes.
func (f *File) Preallocate(call string, size int) error {
	return f.resize(call, stepPreallocate, size, f.storage.preallocate)
}

func (f *File) resize(call string, s step, size int, apply func(int) error) error {
	return f.collective(call, func(settings) error {
		err := cmp.Or(f.checkAccess(true), f.checkRandomAccess())
		if size < 0 || size > maxPosition {
			err = errs.New(errs.Arg, "the size is %d", size)
		}
		if err := f.group.agree(call, s, "sizes", row{size}, err); err != nil {
			return err
		}
		return f.group.atRoot(call, func() error { return apply(size) })
	})
}

func (f *File) checkAccess(write bool) error {
	switch {
	case write && f.mode&ReadOnly != 0:
		return refuse(errs.IO, syscall.EROFS, "%s was opened only for reading", f.storage.name)
	case !write && f.mode&WriteOnly != 0:
		return refuse(errs.IO, syscall.EACCES, "%s was opened only for writing", f.storage.name)
	}
	return nil
}

func (f *File) checkRandomAccess() error {
	if f.mode&Sequential != 0 {
		return errs.New(errs.Unsupported, "%s was opened as sequential, which allows only the shared file pointer", f.storage.name)
	}
	return nil
}
