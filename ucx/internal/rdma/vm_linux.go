package rdma

import (
	"fmt"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

const hasProcessVM = true

// processVM copies between local and the memory at remote in another process.
// The kernel checks both sides, and uses the pointers only during the call.
// Callers keep the copy short enough not to need Go's scheduler.
func processVM(write bool, pid uint64, local []byte, remote uint64) unix.Errno {
	call := uintptr(unix.SYS_PROCESS_VM_READV)
	if write {
		call = unix.SYS_PROCESS_VM_WRITEV
	}
	near, far := unix.Iovec{Base: unsafe.SliceData(local)}, unix.RemoteIovec{Base: uintptr(remote), Len: len(local)}
	near.SetLen(len(local))
	n, _, errno := unix.RawSyscall6(call, uintptr(pid), uintptr(unsafe.Pointer(&near)), 1, uintptr(unsafe.Pointer(&far)), 1, 0)
	if errno == 0 && int(n) < len(local) {
		return unix.EFAULT
	}
	return errno
}

// allowSiblingPtrace asks Yama, which by default gives access only to ancestors, to
// give it to the launcher's other descendants too. It does not if the launcher is process 1,
// since that would admit every process.
func allowSiblingPtrace() {
	launcher := launcherPID(os.DirFS("/proc"), os.Getppid())
	if launcher > 1 {
		_ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(launcher), 0, 0, 0) // fails where there is no Yama
	}
}

func tryProcessVM() error {
	text, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // absent without Yama
	if scope := strings.TrimSpace(string(text)); scope == "3" || scope == "2" && os.Geteuid() != 0 {
		return fmt.Errorf("kernel.yama.ptrace_scope is %s", scope)
	}
	if errno := processVM(false, uint64(os.Getpid()), nil, 0); errno != 0 {
		return os.NewSyscallError("process_vm_readv", errno)
	}
	return nil
}
