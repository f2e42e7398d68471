// Command rank prints one fact for all ranks of its job, on rank 0.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/base/locality"
	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/mpi"
)

var word [1]byte

// read tries a direct copy from another process of this program.
func read(pid int) error {
	local := unix.Iovec{Base: new(byte)}
	local.SetLen(1)
	_, err := unix.ProcessVMReadv(pid, []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(unsafe.Pointer(&word)), Len: 1}}, 0)
	return err
}

func main() {
	mpi.Main(func(world *mpi.Comm) error {
		comm := (*core.Opaque)(world).Comm()
		var fact string
		switch os.Args[1] {
		case "share":
			fact = fmt.Sprint(locality.Affinity(), "/", runtime.GOMAXPROCS(0), map[bool]string{true: "!"}[comm.Job.Info.Oversubscribed])
		case "nodes":
			fact = fmt.Sprint(comm.LocalNodes())
		case "copy": // from the other rank, and from its wrapper, which Yama must refuse
			pids := make([]int, 4)
			if err := mpi.Allgather(world, []int{os.Getpid(), os.Getppid()}, pids); err != nil {
				return err
			}
			other := pids[2-2*world.Rank():]
			fact = fmt.Sprintf("%v/%v", read(other[0]), read(other[1]) == unix.EPERM)
		}
		const size = 32
		all := make([]byte, size*world.Size())
		if err := mpi.Allgather(world, fmt.Appendf(nil, "%-*s", size, fact)[:size], all); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println(strings.Join(strings.Fields(string(all)), " "))
		}
		return nil
	})
}
