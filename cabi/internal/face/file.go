package face

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/launcher/textfile"
	"github.com/gompi/gompi/internal/mpi/file"
)

// openFile is an MPI_File.
type openFile struct {
	object
	core *file.File
	name string // as the program gave it

	// Library.mu guards these.
	view  fileView
	split *splitCollective // between its begin and its end
}

// fileView is the arguments of MPI_File_set_view. It holds a reference to each type.
type fileView struct {
	etype, filetype *dtype
	datarep         *datarep
}

func (l *Library) file(h handle) (*openFile, error) {
	if f := l.files.get(h); f != nil {
		return f, nil
	}
	return nil, fail(mpiErrFile, "the file is %s", describe(h))
}

// fileOrNull returns the object that has a file's error handler. That of MPI_FILE_NULL is the default.
func (l *Library) fileOrNull(h handle) *object {
	if f := l.files.get(h); f != nil {
		return &f.object
	}
	return &l.nullFile
}

var errnoClasses = map[syscall.Errno]int{
	syscall.EACCES: mpiErrAccess, syscall.EPERM: mpiErrAccess, syscall.EROFS: mpiErrReadOnly, syscall.EEXIST: mpiErrFileExists,
	syscall.ENOENT: mpiErrNoSuchFile, syscall.ENOSPC: mpiErrNoSpace, syscall.EDQUOT: mpiErrQuota,
	syscall.EISDIR: mpiErrBadFile, syscall.ENOTDIR: mpiErrBadFile, syscall.ELOOP: mpiErrBadFile, syscall.ENAMETOOLONG: mpiErrBadFile,
	syscall.EBUSY: mpiErrFileInUse, syscall.ETXTBSY: mpiErrFileInUse,
}

// argumentError is a mistake in one rank's call on a file. The others get the same class.
type argumentError struct{ error }

func (e argumentError) Unwrap() []error { return []error{e.error, file.BindingCode(codeOf(e.error))} }

func forAllRanks(err error) error {
	if err == nil {
		return nil
	}
	return argumentError{err}
}

// fileCodeOf returns the class of an error that only files have, or 0.
func fileCodeOf(err error) int {
	code, _ := errors.AsType[file.BindingCode](err)
	switch {
	case code != 0:
		return int(code)
	case errors.Is(err, file.BadMode):
		return mpiErrAmode
	case errors.Is(err, file.NotSame):
		return mpiErrNotSame
	case errors.Is(err, errs.IO):
		errno, _ := errors.AsType[syscall.Errno](err)
		return cmp.Or(errnoClasses[errno], mpiErrIo)
	}
	return 0
}

// fileSystems are the prefixes by which ROMIO's users name a file system. Any other is part of the path.
var fileSystems = []string{"ufs", "nfs", "xfs", "lustre", "gpfs", "panfs", "pvfs2", "daos", "ime", "quobyte", "testfs"}

func (l *Library) splitPrefix(name string) (fileSystem, path string) {
	prefix, rest, found := strings.Cut(name, ":")
	if prefix = strings.ToLower(prefix); found && slices.Contains(fileSystems, prefix) {
		return prefix, rest
	}
	return strings.ToLower(strings.TrimSuffix(l.host.Getenv("ROMIO_FSTYPE_FORCE"), ":")), name
}

func (h hints) forFile() []file.Hint {
	list := make([]file.Hint, len(h))
	for i, e := range h {
		list[i] = file.Hint{Key: e.key, Value: e.value}
	}
	return list
}

// siteHints reads the file that ROMIO_HINTS names.
func (l *Library) siteHints() (hints, error) {
	path := l.host.Getenv("ROMIO_HINTS")
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	return parseSiteHints(textfile.Decode(text)), file.Failure("read ROMIO_HINTS from", path, err)
}

// parseSiteHints reads a key and a value from each line. The first line for a key counts, so it comes last.
func parseSiteHints(text string) (h hints) {
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(line); len(words) >= 2 {
			h = append(h, hint{words[0], words[1]})
		}
	}
	slices.Reverse(h)
	return h
}

//mpi:bind File_open
func (l *Library) fileOpen(c *comm, name string, mode int, h hints) (handle, error) {
	config := file.Config{Call: "MPI_File_open", Mode: file.Mode(mode)}
	config.FileSystem, config.Path = l.splitPrefix(name)
	if c.core.Rank() == 0 {
		var site hints
		site, config.Err = l.siteHints()
		config.Hints = append(h, site...).forFile()
	}
	opened, err := file.Open(c.core, config)
	if err != nil {
		return 0, err
	}
	bytes, _ := l.dtype(mpiByte)
	f := &openFile{object: object{kind: kindFile}, core: opened, name: name}
	l.replaceView(f, fileView{bytes, bytes, nativeDatarep})
	handler, _ := l.handlerOf(&l.nullFile)
	_ = l.setErrhandler(&f.object, handler) // It suits files, since MPI_FILE_NULL has it.
	f.handle = l.files.add(f)
	return f.handle, nil
}

//mpi:bind File_close
func (l *Library) fileClose(h *handle) error {
	f, err := l.file(*h)
	if err != nil {
		return err
	}
	err = f.core.Close("MPI_File_close")
	l.replaceView(f, fileView{})
	l.files.remove(*h)
	*h = mpiFileNull
	l.mu.Lock()
	defer l.mu.Unlock()
	l.releaseHandler(f.handler)
	if err != nil {
		return objectError{err, &f.object}
	}
	return nil
}

//mpi:bind File_delete
func (l *Library) fileDelete(name string, _ hints) error {
	fileSystem, path := l.splitPrefix(name)
	return file.Delete(path, fileSystem)
}

//mpi:bind File_sync
func (l *Library) fileSync(f *openFile) error { return f.core.Sync("MPI_File_sync") }

//mpi:bind File_get_size
func (l *Library) fileSize(f *openFile) (int, error) { return f.core.Size("MPI_File_get_size") }

//mpi:bind File_set_size
func (l *Library) fileSetSize(f *openFile, size int) error {
	return f.core.SetSize("MPI_File_set_size", size)
}

//mpi:bind File_preallocate
func (l *Library) filePreallocate(f *openFile, size int) error {
	return f.core.Preallocate("MPI_File_preallocate", size)
}

//mpi:bind File_get_amode
func (l *Library) fileMode(f *openFile) int { return int(f.core.Mode()) }

//mpi:bind File_get_group
func (l *Library) fileGroup(f *openFile) (handle, error) { return l.newGroup(f.core.Comm().Group, nil) }

//mpi:bind File_get_atomicity
func (l *Library) fileAtomicity(f *openFile) bool { return f.core.Atomic() }

//mpi:bind File_set_atomicity
func (l *Library) fileSetAtomicity(f *openFile, atomic bool) error {
	return f.core.SetAtomic("MPI_File_set_atomicity", atomic)
}

//mpi:bind File_set_info
func (l *Library) fileSetInfo(f *openFile, h hints) error {
	return f.core.SetHints("MPI_File_set_info", h.forFile(), nil)
}

//mpi:bind File_get_info
func (l *Library) fileInfo(f *openFile) handle {
	h := hints{{"filename", f.name}, {"mpi_memory_alloc_kinds", "mpi,system"}}
	for _, e := range f.core.Hints() {
		h = append(h, hint{e.Key, e.Value})
	}
	return l.newInfo(slices.DeleteFunc(h, func(e hint) bool { return len(e.value) >= mpiMaxInfoVal }))
}

// replaceView moves f's references to the types of another view, or of none.
func (l *Library) replaceView(f *openFile, v fileView) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if v.etype != nil {
		v.etype.refs++
		v.filetype.refs++
	}
	if f.view.etype != nil {
		l.releaseType(f.view.etype)
		l.releaseType(f.view.filetype)
	}
	f.view = v
}

func (l *Library) viewOf(f *openFile) fileView {
	l.mu.Lock()
	defer l.mu.Unlock()
	return f.view
}

// A bad argument goes to the core, so that the call fails on every rank.
//
//mpi:bind File_set_view
func (l *Library) fileSetView(f *openFile, disp int, etype, filetype handle, representation string, h hints) error {
	var given fileView
	var bad [5]error
	given.etype, bad[0] = l.committedType(etype)
	given.filetype, bad[1] = l.committedType(filetype)
	given.datarep, bad[2] = l.datarep(representation)
	v := file.View{Disp: disp}
	if disp == mpiDisplacementCurrent {
		v = file.View{AtSharedPointer: true}
	}
	if cmp.Or(bad[:]...) == nil {
		v.Etype, bad[3] = l.layoutInFile(given.datarep, given.etype)
		v.Filetype, bad[4] = l.layoutInFile(given.datarep, given.filetype)
	}
	err := f.core.SetView("MPI_File_set_view", v, h.forFile(), forAllRanks(cmp.Or(bad[:]...)))
	if err == nil {
		l.replaceView(f, given)
	}
	return err
}

//mpi:bind File_get_view
func (l *Library) fileGetView(f *openFile, representation output) (disp int, etype, filetype handle) {
	v := l.viewOf(f)
	representation.putString(v.datarep.name, mpiMaxDatarepString)
	return f.core.View().Disp, l.equivalentType(v.etype), l.equivalentType(v.filetype)
}

// equivalentType returns a predefined type itself, and otherwise a new committed one with the same contents.
func (l *Library) equivalentType(t *dtype) handle {
	if t.predefined {
		return t.handle
	}
	h, _ := l.registerType(t.layout, nil, t.contents)
	l.dtypes.get(h).committed.Store(true)
	return h
}

//mpi:bind File_get_type_extent
func (l *Library) fileTypeExtent(f *openFile, t *dtype) (int, error) {
	layout, err := l.layoutInFile(l.viewOf(f).datarep, t)
	if err != nil {
		return 0, err
	}
	return layout.Extent(), nil
}

//mpi:bind File_get_byte_offset
func (l *Library) fileByteOffset(f *openFile, offset int) (int, error) {
	return f.core.Position("MPI_File_get_byte_offset", offset)
}

// whenceOf leaves it to the core to refuse an unknown origin.
func whenceOf(whence int) file.Whence {
	return file.Whence(slices.Index([]int{file.FromStart: mpiSeekSet, file.FromCurrent: mpiSeekCur, file.FromEnd: mpiSeekEnd}, whence))
}

//mpi:bind File_seek
func (l *Library) fileSeek(f *openFile, offset, whence int) error {
	_, err := f.core.Seek("MPI_File_seek", offset, whenceOf(whence))
	return err
}

//mpi:bind File_seek_shared
func (l *Library) fileSeekShared(f *openFile, offset, whence int) error {
	_, err := f.core.SeekShared("MPI_File_seek_shared", offset, whenceOf(whence))
	return err
}

//mpi:bind File_get_position
func (l *Library) filePosition(f *openFile) (int, error) {
	return f.core.Seek("MPI_File_get_position", 0, file.FromCurrent)
}

//mpi:bind File_get_position_shared
func (l *Library) filePositionShared(f *openFile) (int, error) {
	return f.core.SharedOffset("MPI_File_get_position_shared")
}
