//go:build amd64 || arm64

package memwatch

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// From <linux/userfaultfd.h>.
const (
	userModeOnly     = 1 // which needs no privilege
	apiVersion       = 0xaa
	reportRemap      = 1 << 2
	reportRemove     = 1 << 3
	reportUnmap      = 1 << 6
	writeProtectMode = 1 << 1
	eventRemap       = 0x14

	ioctlAPI          = 0xc018aa3f
	ioctlRegister     = 0xc020aa00
	ioctlWriteProtect = 0xc018aa06
)

const ringSize = 1024

// journal is the memory of the reading thread, which alone writes to it. It is outside Go's heap.
type journal struct {
	faults  unix.PollFd
	eventFD int64
	one     uint64 // what is written to eventFD
	// reading is 1 from before an event is read, which lets its cause go on, until it is counted.
	reading uint64
	count   uint64
	// ring holds event n, a struct uffd_msg, at n % ringSize.
	ring [ringSize][4]uint64
}

// readerEntry returns the address of the thread's function, which has C's calling convention.
func readerEntry() uintptr

var processJournal = sync.OnceValues(func() (_ *journal, err error) {
	r, _, errno := unix.Syscall(unix.SYS_USERFAULTFD, unix.O_CLOEXEC|unix.O_NONBLOCK|userModeOnly, 0, 0)
	if errno != 0 {
		return nil, os.NewSyscallError("userfaultfd", errno)
	}
	fd := int(r)
	defer func() {
		if err != nil {
			unix.Close(fd)
		}
	}()
	if errno := ioctl(fd, ioctlAPI, &[4]uint64{apiVersion, reportRemap | reportRemove | reportUnmap}); errno != 0 {
		return nil, os.NewSyscallError("userfaultfd's events", errno)
	}
	j, err := newJournal(fd)
	if err != nil {
		return nil, err
	}
	start := uintptr(unsafe.Pointer(j)) // it is never unmapped, so it can be the trial
	if errno := j.register(Range{start, start + uintptr(os.Getpagesize())}); errno != 0 {
		return nil, os.NewSyscallError("userfaultfd's write protection", errno)
	}
	return j, j.startReader()
})

func newJournal(fd int) (*journal, error) {
	memory, err := unix.Mmap(-1, 0, int(unsafe.Sizeof(journal{})), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	j := (*journal)(unsafe.Pointer(&memory[0]))
	j.faults, j.one = unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}, 1
	return j, nil
}

// startReader starts the thread with all signals blocked, since it cannot run Go's handlers.
func (j *journal) startReader() error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	create, err := purego.Dlsym(purego.RTLD_DEFAULT, "pthread_create")
	if err != nil {
		return err
	}
	setMask, err := purego.Dlsym(purego.RTLD_DEFAULT, "pthread_sigmask") // it spares the C library's own signals
	if err != nil {
		return err
	}
	eventFD, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return os.NewSyscallError("eventfd", err)
	}
	j.eventFD = int64(eventFD)
	var all, before unix.Sigset_t
	for i := range all.Val {
		all.Val[i] = ^uint64(0)
	}
	var thread uintptr
	purego.SyscallN(setMask, unix.SIG_SETMASK, uintptr(unsafe.Pointer(&all)), uintptr(unsafe.Pointer(&before)))
	code, _, _ := purego.SyscallN(create, uintptr(unsafe.Pointer(&thread)), 0, readerEntry(), uintptr(unsafe.Pointer(j)))
	purego.SyscallN(setMask, unix.SIG_SETMASK, uintptr(unsafe.Pointer(&before)), 0)
	if int32(code) != 0 {
		unix.Close(eventFD)
		return fmt.Errorf("pthread_create: %w", unix.Errno(int32(code)))
	}
	return nil
}

func ioctl(fd int, request uintptr, argument *[4]uint64) unix.Errno {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(argument)))
	return errno
}

func (j *journal) register(r Range) unix.Errno {
	return ioctl(int(j.faults.Fd), ioctlRegister, &[4]uint64{uint64(r.Start), uint64(r.End - r.Start), writeProtectMode})
}

type watcher struct {
	*journal
	seen     uint64
	mappings mappings
}

// New returns a Watcher, or why this system has none.
func New() (Watcher, error) {
	j, err := processJournal()
	if err != nil {
		return nil, err
	}
	return &watcher{journal: j, seen: atomic.LoadUint64(&j.count)}, nil
}

// Watch registers whole mappings. A part would become a mapping of its own, and the program's
// mremap of the whole would then fail.
func (w *watcher) Watch(r Range) bool {
	whole, ok := w.mappings.anonymousAround(r)
	return ok && w.register(whole) == 0
}

func (w *watcher) Changes(f func(Range)) {
	for ; w.seen != atomic.LoadUint64(&w.count); w.seen++ {
		event := &w.ring[w.seen%ringSize]
		word := func(i int) uintptr { return uintptr(atomic.LoadUint64(&event[i])) }
		changed := Range{word(1), word(2)}
		if byte(word(0)) == eventRemap { // from, to, length
			changed.End = changed.Start + word(3)
		}
		if count := atomic.LoadUint64(&w.count); count-w.seen >= ringSize { // it may have been overwritten
			changed, w.seen = Range{0, ^uintptr(0)}, count-1
		}
		f(changed)
	}
}

// maxAwaited is how many changes Settle waits through. Threads that unmap all the time may leave no gap.
const maxAwaited = 32

// Settle closes two gaps. The kernel reports an unmapping after the fact, so another thread can map
// and use the same addresses first. But from before the fact until the event has been read, it
// answers this request with EAGAIN before it looks at the argument. And the read wakes the event's
// cause, which often takes the reader's core before that has counted the event.
func (w *watcher) Settle() bool {
	for start := atomic.LoadUint64(&w.count); atomic.LoadUint64(&w.count)-start < maxAwaited; {
		switch errno := ioctl(int(w.faults.Fd), ioctlWriteProtect, nil); {
		case errno != unix.EFAULT && errno != unix.EAGAIN: // the program has closed the descriptor
			return false
		case errno == unix.EFAULT && atomic.LoadUint64(&w.reading) == 0:
			return true
		}
		// A yield would not reach a thread of lower priority. Nor would a sleep that is over before this
		// thread has left its core, as the shortest are for a real-time thread, which has no timer slack.
		_ = unix.Nanosleep(&unix.Timespec{Nsec: 20_000}, nil)
	}
	return false
}

func (w *watcher) EventFD() int { return int(w.eventFD) }

func (w *watcher) TakeEvents() {
	var count [8]byte
	_, _ = unix.Read(w.EventFD(), count[:]) // there may be none
}
