package file

import (
	"cmp"
	"crypto/rand"
	"errors"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/base/errs"
)

// A file is replaced by writing a temporary one beside it, syncing that, and renaming it. Rank 0 holds
// a lock on the temporary file meanwhile. So one without a lock is the debris of a write that was killed.

const (
	temporarySuffix = ".gompi-partial"
	// maxStem is how much of a file's name that of its temporary file repeats. Names have at most 255 bytes.
	maxStem = 200
	// maxLinks bounds a chain of symbolic links.
	maxLinks = 40
)

// Replace is collective. It has write fill a new file, which then takes the place of the one at
// path in one step, durably. If it fails before that step, the old one stays.
func (g *Group) Replace(call, path string, write func(*File) error) error {
	target, old, err := findTarget(path)
	folder, name := folderOf(target), filepath.Base(target)
	hash := fnv.New64a()
	hash.Write([]byte(name))
	if err := g.agree(call, stepOpen, "file names", row{int(hash.Sum64())}, err); err != nil {
		return err
	}
	var held *storage // on rank 0
	temporary, err := g.FromRoot(call, func() (_ []byte, err error) {
		// Some file systems refuse a name with half a character.
		prefix := "." + strings.ToValidUTF8(name[:min(len(name), maxStem)], "") + "."
		clearDebris(folder, prefix)
		temporary := prefix + rand.Text() + temporarySuffix
		held, err = createTemporary(folder+temporary, path, old)
		return []byte(temporary), err
	})
	if err == nil {
		err = g.fill(Config{Call: call, Path: folder + string(temporary), name: path, Mode: WriteOnly}, write)
	}
	if err == nil {
		err = g.atRoot(call, func() error { return Failure("replace", path, commit(held.file, target, old)) })
	}
	if held != nil {
		if err != nil {
			_ = os.Remove(held.file.Name()) // or else the next write does
		}
		_ = held.close() // nothing was written through it
	}
	return err
}

// findTarget follows symbolic links, so that the file is replaced and not the link. Old is nil if there is no file yet.
func findTarget(path string) (target string, old fs.FileInfo, err error) {
	target = path
	refreshFolder(path)
	for range maxLinks {
		link, err := os.Readlink(target)
		if err != nil {
			break
		}
		if !filepath.IsAbs(link) {
			link = folderOf(target) + link
		}
		target = link
	}
	old, err = os.Stat(target)
	switch {
	case errors.Is(err, fs.ErrNotExist) && path != "":
		_, err = os.Stat(folderOf(target))
	case err != nil:
	case old.IsDir():
		err = syscall.EISDIR
	case !old.Mode().IsRegular():
		err = errors.New("it is not a regular file")
	default:
		err = unix.Access(target, unix.W_OK) // a rename would not ask
	}
	return target, old, Failure("write", path, err)
}

// claim takes the lock that marks a temporary file as in use, and reports false if another holds it.
// Where there are no locks it succeeds: at worst, one of two writes at once then fails.
func (s *storage) claim() bool {
	err := s.setLock(tryLock, syscall.F_WRLCK, maxPosition, maxPosition+1)
	return !errors.Is(err, syscall.EAGAIN) && !errors.Is(err, syscall.EACCES)
}

// clearDebris does what it can. Debris that stays costs only space.
func clearDebris(folder, prefix string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		rest, ours := strings.CutPrefix(entry.Name(), prefix)
		random, temporary := strings.CutSuffix(rest, temporarySuffix)
		if !ours || !temporary || strings.Contains(random, ".") || !entry.Type().IsRegular() {
			continue
		}
		path := folder + entry.Name()
		if s, err := openStorage(path, path, "", os.O_WRONLY, 0); err == nil {
			if s.claim() {
				_ = os.Remove(path)
			}
			_ = s.close()
		}
	}
}

// createTemporary makes a file that no more users can read than can the old one.
func createTemporary(path, name string, old fs.FileInfo) (*storage, error) {
	permissions := defaultHints().permissions
	if old != nil {
		permissions = old.Mode().Perm() | 0o600
	}
	s, err := openStorage(path, name, "", os.O_WRONLY|os.O_CREATE|os.O_EXCL, permissions)
	if err == nil && !s.claim() {
		err = errs.New(errs.IO, "cannot write %s: another write of it has begun at the same moment", name)
	}
	return s, err
}

func (g *Group) fill(config Config, write func(*File) error) error {
	f, err := g.Open(config)
	if err != nil {
		return err
	}
	f.storage.writeBehind = true
	if err = write(f); err == nil {
		err = f.Sync(config.Call)
	}
	return cmp.Or(err, f.Close(config.Call))
}

func commit(temporary *os.File, target string, old fs.FileInfo) error {
	if old != nil {
		// Only the umask has changed them. Some file systems have no permissions to set.
		_ = temporary.Chmod(old.Mode().Perm())
	}
	// The folder is opened first, so that little can fail once the file has been replaced.
	folder, err := os.Open(folderOf(target))
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := os.Rename(temporary.Name(), target); err != nil {
		return err
	}
	return syncFile(folder)
}

// Replaced reports whether path no longer names the file, as when it was replaced while the ranks opened it.
func (f *File) Replaced(path string) bool {
	refreshFolder(path)
	now, err := os.Stat(path)
	opened, openedErr := f.storage.file.Stat()
	return err == nil && openedErr == nil && !os.SameFile(now, opened)
}
