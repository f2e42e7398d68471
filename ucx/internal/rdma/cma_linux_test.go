//go:build !race

package rdma

import (
	"bytes"
	"errors"
	"os"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/test/testenv"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/internal/ucx/lane/lanetest"
	"github.com/gompi/gompi/ucx/internal/sockets"
)

func needDirect(t *testing.T) {
	if err := Direct(sockets.Options{}); err != nil {
		testenv.Missing(t, err.Error())
	}
}

// roundTrip writes to peer's region and reads the bytes back.
func roundTrip(t *testing.T, j *lanetest.Job, peer int, await func(*lanetest.Outcome) error) {
	t.Helper()
	data, back := lanetest.Pattern(peer, 5<<20), make([]byte, 5<<20)
	key := j.Ranks[peer].Register(make([]byte, len(data)), lane.RemoteRead|lane.RemoteWrite)
	remote := j.Ranks[0].Remote(peer)
	if err := await(remote.Write(key, 0, data)); err != nil {
		t.Fatal(err)
	}
	if err := await(remote.Read(key, 0, back)); err != nil || !bytes.Equal(back, data) {
		t.Fatalf("the wrong bytes came back, or the error %v", err)
	}
}

func isDirect(t *testing.T, j *lanetest.Job, peer int) bool {
	t.Helper()
	route, err := j.Ranks[0].Lane.Route(peer)
	if err != nil {
		t.Fatal(err)
	}
	return route.Direct
}

func TestDirectNeedsNeitherTargetNorSocket(t *testing.T) {
	needDirect(t)
	j := lanetest.Start(t, config(sockets.Options{}, false), 2)
	descriptors := lanetest.Descriptors(t)
	roundTrip(t, j, 1, func(o *lanetest.Outcome) error {
		j.Ranks[0].Wait("the copy", func() bool { return o.Done })
		return o.Err
	})
	if now := lanetest.Descriptors(t); now > descriptors || !isDirect(t, j, 1) {
		t.Errorf("the route is not direct, or %d descriptors were opened", now-descriptors)
	}
}

func TestDenialIsFoundOnce(t *testing.T) {
	needDirect(t)
	// The denial comes at the probe, at an entry, at a copy, and in mid-write.
	for allowed := range 5 {
		j := lanetest.Start(t, config(sockets.Options{}, false), 3)
		calls := 0
		j.Ranks[0].Lane.(*nic).cma.call = func(write bool, pid uint64, local []byte, remote uint64) unix.Errno {
			calls++
			if calls > allowed {
				return unix.EPERM
			}
			return processVM(write, pid, local, remote)
		}
		roundTrip(t, j, 1, j.Await)
		roundTrip(t, j, 2, j.Await)
		if calls != allowed+1 || isDirect(t, j, 1) || isDirect(t, j, 2) {
			t.Errorf("%d calls were denied, or a route is still direct", calls-allowed)
		}
	}
}

// A reader may be stopped between its check of the region and its copy.
func TestALateReadOfACancellableRegionFails(t *testing.T) {
	needDirect(t)
	j := lanetest.Start(t, config(sockets.Options{}, false), 2)
	data, got := lanetest.Pattern(1, 1<<20), make([]byte, 1<<20)
	key := j.Ranks[1].Register(data, lane.RemoteRead|lane.Cancellable)
	if err := j.Await(j.Ranks[0].Remote(1).Read(key, 0, got)); err != nil || !bytes.Equal(got, data) {
		t.Fatalf("a timely read got the wrong bytes, or the error %v", err)
	}
	j.Ranks[0].Lane.(*nic).cma.call = func(write bool, pid uint64, local []byte, remote uint64) unix.Errno {
		if len(local) == len(got) {
			j.Ranks[1].Lane.(*nic).Deregister(key)
		}
		return processVM(write, pid, local, remote)
	}
	if err := j.Await(j.Ranks[0].Remote(1).Read(key, 0, got)); !errors.Is(err, lane.ErrKey) {
		t.Errorf("a read that followed the deregistration ended with %v", err)
	}
}

// In another container, the peer's process id names some other process.
func TestWrongProcessIsNotWrittenTo(t *testing.T) {
	needDirect(t)
	var other regionTable
	other.init()
	other.share()
	c := config(sockets.Options{}, false)
	c.Address = func(_, _ int, encoded []byte) []byte {
		l, sockets := splitAddress(encoded)
		l.pid, l.table = uint64(os.Getpid()), other.address().table
		return append(l.encode(), sockets...)
	}
	j := lanetest.Start(t, c, 2)
	if isDirect(t, j, 1) {
		t.Error("another rank's table was taken for the peer's")
	}
	roundTrip(t, j, 1, j.Await)
}

// A container's seccomp profile is the usual source of a denial. This one binds
// only the test's thread, which ends with the test.
func TestSeccompDenialFallsBackToSockets(t *testing.T) {
	needDirect(t)
	runtime.LockOSThread()
	program := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the call's number
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_PROCESS_VM_READV, Jt: 2},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_PROCESS_VM_WRITEV, Jt: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&filter))); errno != 0 {
		testenv.Missing(t, "cannot install a seccomp filter: "+errno.Error())
	}
	j := lanetest.Start(t, config(sockets.Options{}, false), 2)
	roundTrip(t, j, 1, j.Await)
	if err := Direct(sockets.Options{}); !errors.Is(err, unix.EPERM) || isDirect(t, j, 1) {
		t.Errorf("Direct gives %v, or the route is still direct", err)
	}
}
