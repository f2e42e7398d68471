package mpiio

import (
	"cmp"
	"io/fs"
	"maps"
	"reflect"
	"slices"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/internal/mpi/file"
	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/internal/bridge"
)

// Mode says how a file is opened: one of ReadOnly, WriteOnly and ReadWrite, with any of the rest.
type Mode int

// The bits of a Mode.
const (
	ReadOnly  = Mode(file.ReadOnly)
	WriteOnly = Mode(file.WriteOnly)
	ReadWrite = Mode(file.ReadWrite)
	// Create makes the file if it is missing. One that is there keeps its contents.
	Create = Mode(file.Create)
	// Exclusive makes Create fail if the file is there.
	Exclusive = Mode(file.Exclusive)
	// Append starts both file pointers at the end.
	Append        = Mode(file.Append)
	DeleteOnClose = Mode(file.DeleteOnClose)
)

// Hints tune a file, by the keys that docs/files.md lists. Those of rank 0 count.
type Hints map[string]string

func (h Hints) list() ([]file.Hint, error) {
	var list []file.Hint
	for _, key := range slices.Sorted(maps.Keys(h)) {
		list = append(list, file.Hint{Key: key, Value: h[key]})
	}
	return list, file.CheckHints(list)
}

// File is a file of elements of T, as memory has them, that the ranks of a communicator have open.
// Each rank sees a part of it, its view, which is at first the whole. Offsets count the elements of
// the view. Each rank has a file pointer, and all share another.
//
// A rank sees its own writes. It is sure to see another's once both have called Sync or Close.
// If the communicator has a context, that ends the file's collective calls too.
type File[T any] struct{ inner *file.File }

func coreOf(c *mpi.Comm) *core.Comm { return (*core.Opaque)(c).Comm() }

func sizeOf[T any]() int { return int(reflect.TypeFor[T]().Size()) }

// checkType returns why T cannot be in a file, or nil.
func checkType[T any]() error {
	_, err := bridge.Buffer(mpi.View[T]{}, false)
	return err
}

// Open is collective. All ranks give the same mode, and paths of the same file. Hints may be nil.
func Open[T any](c *mpi.Comm, path string, mode Mode, hints Hints) (*File[T], error) {
	list, err := hints.list()
	inner, err := file.Open(coreOf(c), file.Config{
		Call: "mpiio.Open", Path: path, Mode: file.Mode(mode), Hints: list, Err: cmp.Or(checkType[T](), err), ElementSize: sizeOf[T](),
	})
	if err != nil {
		return nil, err
	}
	return &File[T]{inner}, nil
}

// Delete removes a file. It is not collective.
func Delete(path string) error { return file.Delete(path, "") }

// engine returns the file, or the error of a call on a nil or zero File.
func (f *File[T]) engine(call string) (*file.File, error) {
	if f == nil || f.inner == nil {
		return nil, (*core.Comm)(nil).Fail(call, errs.New(errs.Arg, "the File is not open: %w", fs.ErrInvalid))
	}
	return f.inner, nil
}

// do makes a call without a result.
func (f *File[T]) do(call string, method func(*file.File, string) error) error {
	inner, err := f.engine(call)
	if err != nil {
		return err
	}
	return method(inner, call)
}

// get makes a call whose result is a size or an offset.
func (f *File[T]) get(call string, method func(*file.File, string) (int, error)) (int64, error) {
	inner, err := f.engine(call)
	if err != nil {
		return 0, err
	}
	n, err := method(inner, call)
	return int64(n), err
}

// Close is collective. It waits for this rank's pending calls. It does not Sync.
func (f *File[T]) Close() error { return f.do("File.Close", (*file.File).Close) }

// Sync is collective. When it returns, all that the ranks have written is durable.
func (f *File[T]) Sync() error { return f.do("File.Sync", (*file.File).Sync) }

// Size returns the length of the file in bytes.
func (f *File[T]) Size() (int64, error) { return f.get("File.Size", (*file.File).Size) }

// SetSize is collective. It cuts the file to so many bytes, or extends it with zeros.
func (f *File[T]) SetSize(bytes int64) error {
	return f.do("File.SetSize", func(inner *file.File, call string) error { return inner.SetSize(call, int(bytes)) })
}

// Preallocate is collective. It reserves space for so many bytes, and extends the file to them.
func (f *File[T]) Preallocate(bytes int64) error {
	return f.do("File.Preallocate", func(inner *file.File, call string) error { return inner.Preallocate(call, int(bytes)) })
}

// SetAtomic is collective. In atomic mode, reads and writes that overlap take effect one after the
// other, and a rank sees another's write without a Sync.
func (f *File[T]) SetAtomic(atomic bool) error {
	return f.do("File.SetAtomic", func(inner *file.File, call string) error { return inner.SetAtomic(call, atomic) })
}

// Atomic reports whether the file is in atomic mode.
func (f *File[T]) Atomic() bool { return f != nil && f.inner != nil && f.inner.Atomic() }

// SetHints is collective. It changes the hints that it is given.
func (f *File[T]) SetHints(hints Hints) error {
	return f.do("File.SetHints", func(inner *file.File, call string) error {
		list, err := hints.list()
		return inner.SetHints(call, list, err)
	})
}

// Hints returns the hints in effect.
func (f *File[T]) Hints() Hints {
	hints := Hints{}
	if f != nil && f.inner != nil {
		for _, hint := range f.inner.Hints() {
			hints[hint.Key] = hint.Value
		}
	}
	return hints
}

// SetView is collective. This rank then sees the elements that the layout selects, repeated from
// the byte disp of the file on. Both file pointers return to 0.
func (f *File[T]) SetView(disp int64, layout Layout) error {
	return f.do("File.SetView", func(inner *file.File, call string) error {
		view, err := layout.view(int(disp), sizeOf[T]())
		return inner.SetView(call, view, nil, err)
	})
}

// ByteOffset returns where in the file an element of the view is.
func (f *File[T]) ByteOffset(offset int64) (int64, error) {
	return f.get("File.ByteOffset", func(inner *file.File, call string) (int, error) { return inner.Position(call, int(offset)) })
}

// Seek moves this rank's file pointer, and returns where it is then. Whence is as for [io.Seeker].
func (f *File[T]) Seek(offset int64, whence int) (int64, error) {
	return f.get("File.Seek", func(inner *file.File, call string) (int, error) {
		return inner.Seek(call, int(offset), file.Whence(whence))
	})
}

// SeekShared is Seek for the shared file pointer. It is collective, with the same arguments on all ranks.
func (f *File[T]) SeekShared(offset int64, whence int) (int64, error) {
	return f.get("File.SeekShared", func(inner *file.File, call string) (int, error) {
		return inner.SeekShared(call, int(offset), file.Whence(whence))
	})
}

// SharedOffset returns where the shared file pointer is. It is not collective.
func (f *File[T]) SharedOffset() (int64, error) {
	return f.get("File.SharedOffset", (*file.File).SharedOffset)
}
