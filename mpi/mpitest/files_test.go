package mpitest

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpiio"
)

// A lock from outside the job stands for a slow file system. Meanwhile every rank waits in the library.
func TestASlowFileIsNoDeadlock(t *testing.T) {
	outsider, err := os.Create(filepath.Join(t.TempDir(), "data"))
	if err == nil {
		err = syscall.FcntlFlock(outsider.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK})
	}
	if err != nil {
		t.Fatal(err)
	}
	err = run(2, func(c *mpi.Comm) error {
		f, err := mpiio.Open[int](c, outsider.Name(), mpiio.ReadWrite, mpiio.Hints{"romio_ds_write": "enable"})
		if err != nil {
			return err
		}
		if c.Rank() == 0 {
			time.AfterFunc(time.Second, func() { outsider.Close() })
		}
		return errors.Join(mpi.WaitAll(f.IwriteAtAll(mpi.ViewOf([]int{1}), int64(c.Rank()))), f.Close())
	}, []Option{fastHeartbeat})
	if err != nil {
		t.Error(err)
	}
}

func TestAMissingFileCollectiveIsADeadlock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data")
	wrongProgram{"one rank writes", 2, func(c *mpi.Comm) error {
		f, err := mpiio.Open[int](c, path, mpiio.Create|mpiio.ReadWrite, nil)
		if err != nil {
			return err
		}
		if c.Rank() == 0 {
			return mpi.WaitAll(f.IwriteAll(mpi.ViewOf([]int{1})))
		}
		return recv(c, 0, 0)
	}, []string{"deadlock", "File.IwriteAll"}}.test(t)
}
