//go:build linux && !race

package faulttest

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/mpi"
)

func setLimit(resource int, value uint64) {
	check(syscall.Setrlimit(resource, &syscall.Rlimit{Cur: value, Max: value}))
}

// maxOpenFiles is the limit that useUpDescriptors sets.
const maxOpenFiles = 64

var namesOpenFiles = fmt.Sprintf("the limit on open files, ulimit -n, is %d", maxOpenFiles)

// useUpDescriptors leaves this process that many free descriptors.
func useUpDescriptors(left int) {
	setLimit(syscall.RLIMIT_NOFILE, maxOpenFiles)
	var held []int
	// A failed Dup does not show that all are in use: a listener's accept reserves a number even if it then finds no connection.
	for number := 0; number < maxOpenFiles; {
		if _, err := unix.FcntlInt(uintptr(number), unix.F_GETFD, 0); err == nil {
			number++
		} else if fd, err := syscall.Dup(0); err == nil {
			held = append(held, fd)
		}
	}
	for _, fd := range held[len(held)-left:] {
		check(syscall.Close(fd))
	}
}

// withoutDescriptors has one rank send to the other. The bits of n are the rank that
// runs out, the sender, and the number of descriptors left; a connection takes two.
func withoutDescriptors(world *mpi.Comm, n int) error {
	short, sender, peer := n&1, n>>1&1, 1-world.Rank()
	if world.Rank() == short {
		useUpDescriptors(n >> 2)
	}
	_, err := world.Agree(true) // it needs no connection
	check(err)
	if world.Rank() == sender {
		err = mpi.Ssend(world, []int{1}, peer, 0)
	} else {
		_, err = mpi.Recv(world, []int{0}, peer, 0)
	}
	if !errors.Is(err, mpi.ErrProcFailed) {
		return fmt.Errorf("want a broken link, got: %w", err)
	}
	emit(world.Rank(), "error", err)
	return nil
}

func TestARankWithoutDescriptorsSaysSo(t *testing.T) {
	for n := range uint64(8) {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			t.Parallel()
			j := start(t, nil, []string{"-np", "2", "--lanes", []string{"tcp", "rdma"}[n%3%2]}, "descriptors", n)
			code, short := j.end(), int(n&1)
			said := strings.Join(j.events["error"][short], " ")
			if code != 0 || !strings.Contains(said, fmt.Sprintf("rank %d cannot", short)) || !strings.Contains(said, namesOpenFiles) {
				t.Errorf("the exit code is %d", code)
			}
		})
	}
}

// manyWindows makes and frees n small windows, and then a shared one of 1 GiB a rank.
func manyWindows(world *mpi.Comm, n int) error {
	for round := range n {
		w, err := mpi.WinAllocate[int](world, 1+round*997%20000)
		if err != nil {
			return err
		}
		err = verify("a new window", nil, w.Local(), make([]int, len(w.Local())))
		copy(w.Local(), data(0, len(w.Local()), round))
		if err = cmp.Or(err, w.Free()); err != nil {
			return err
		}
	}
	emit(world.Rank(), "done")
	_, err := mpi.WinAllocateShared[byte](world, 1<<30)
	return err
}

// underLimit returns arguments that run two ranks after a shell's ulimit.
func underLimit(limit string) []string {
	return []string{"-np", "2", "sh", "-c", "ulimit " + limit + `; exec "$@"`, "sh"}
}

func TestWindowsUnderLimits(t *testing.T) {
	for name, c := range map[string]struct {
		flags  []string
		rounds uint64
		want   string
	}{
		"file size":             {underLimit("-f 262144"), 600, "ulimit -f, is 134217728 bytes"}, // half as many would fill rank 0's share
		"file size without shm": {append([]string{"--lanes", "tcp"}, underLimit("-f 64")...), 1, "ulimit -f, is 32768 bytes"},
		"address space":         {underLimit("-v 2500000"), 1, "ulimit -v, is 2500000 KiB"},
		"no room for the rings": {underLimit("-f 64"), 1, ", like 1 more there, cannot use shared memory (shm), and falls back on sockets: the rings need"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := start(t, nil, c.flags, "windows", c.rounds)
			j.end()
			if len(j.events["done"]) != 2 || strings.Count(j.text(), c.want) != 1 {
				t.Errorf("want %q once", c.want)
			}
		})
	}
}
