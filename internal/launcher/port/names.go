package port

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
)

// A published name is a file in a folder that only its user can enter. The file holds the port's name. It
// counts for as long as its publisher keeps it locked, so a job that is killed leaves no name behind.

// DirVariable is the setting that names that folder.
const DirVariable = "GOMPI_NAME_DIR"

// The errors of the name service.
var (
	ErrNotPublished = errors.New("no port is published under that name")
	ErrPublished    = errors.New("a port is already published under that name")
)

// Names is one process's use of the name service. The zero value is ready, and safe for concurrent use.
type Names struct {
	mu        sync.Mutex
	published map[string]*os.File // by service
}

// pathOf returns the file of a service, and makes its folder.
func pathOf(service string) (string, error) {
	dir := os.Getenv(DirVariable)
	if dir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("the name service needs %s: %w", DirVariable, err)
		}
		dir = filepath.Join(home, ".gompi", "names")
	}
	err := os.MkdirAll(dir, 0o700)
	var info fs.FileInfo
	if err == nil {
		info, err = os.Stat(dir)
	}
	if err != nil {
		return "", fmt.Errorf("the name service has no folder, which %s can name: %w", DirVariable, err)
	}
	if info.Mode().Perm()&0o022 != 0 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return "", fmt.Errorf("other users could put ports in the name service's folder %s: make it your own, and writable only by you", dir)
	}
	sum := sha256.Sum256([]byte(service))
	return filepath.Join(dir, hex.EncodeToString(sum[:16])), nil
}

// Publish gives a port a service's name.
func (n *Names) Publish(service, portName string) error {
	path, err := pathOf(service)
	if err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	// The file is whole and locked before it has its name.
	f, err := os.CreateTemp(filepath.Dir(path), "new-")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	if _, err = f.WriteString(portName); err == nil {
		err = cmp.Or(f.Sync(), syscall.Flock(int(f.Fd()), syscall.LOCK_EX))
	}
	if err == nil {
		err = claim(f.Name(), path)
	}
	if err != nil {
		f.Close()
		return err
	}
	if n.published == nil {
		n.published = map[string]*os.File{}
	}
	n.published[service] = f
	return nil
}

// claim gives a file the name path, unless a locked one has it. Publishers take turns at that.
func claim(file, path string) error {
	turn, err := os.OpenFile(filepath.Join(filepath.Dir(path), "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer turn.Close()
	if err := syscall.Flock(int(turn.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("locking %s: %w", turn.Name(), err)
	}
	if _, err := read(path); !errors.Is(err, ErrNotPublished) {
		return cmp.Or(err, ErrPublished)
	}
	return os.Rename(file, path)
}

// Unpublish takes back a name that this Names has published.
func (n *Names) Unpublish(service string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	f := n.published[service]
	if f == nil {
		return fmt.Errorf("%w by this job", ErrNotPublished)
	}
	delete(n.published, service)
	path, err := pathOf(service)
	if err == nil {
		err = os.Remove(path)
	}
	return errors.Join(err, f.Close())
}

// Close unpublishes all.
func (n *Names) Close() {
	n.mu.Lock()
	services := slices.Collect(maps.Keys(n.published))
	n.mu.Unlock()
	for _, service := range services {
		_ = n.Unpublish(service) // without its lock, a file that is left counts for nothing
	}
}

// Lookup returns the name of a service's port.
func Lookup(service string) (portName string, err error) {
	path, err := pathOf(service)
	if err != nil {
		return "", err
	}
	return read(path)
}

func read(path string) (string, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", ErrNotPublished
	} else if err != nil {
		return "", err
	}
	defer f.Close()
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB); err == nil {
		return "", ErrNotPublished
	} else if !errors.Is(err, syscall.EWOULDBLOCK) {
		return "", fmt.Errorf("locking %s: %w", path, err)
	}
	text, err := io.ReadAll(io.LimitReader(f, 4*MaxName+4))
	return string(text), err
}

// Serve carries out a request to the name service. Only a lookup has a result.
func (n *Names) Serve(r *bootstrap.Request) (portName string, err error) {
	switch r.Op {
	case bootstrap.Publish:
		return "", n.Publish(r.Key, string(r.Body))
	case bootstrap.Unpublish:
		return "", n.Unpublish(r.Key)
	}
	return Lookup(r.Key)
}
