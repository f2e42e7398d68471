package sockets

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// These calls bypass Go's scheduler, which is safe because none of them
// blocks. The kernel uses the pointers only during the call, in which no stack
// moves. MSG_NOSIGNAL spares a C program that hosts the library a SIGPIPE.

func rawRead(fd int, a, b []byte) (int, unix.Errno) {
	if len(b) == 0 {
		return rawResult(unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(a))), uintptr(len(a)), 0, 0, 0))
	}
	parts := [...]unix.Iovec{vector(a), vector(b)}
	return rawResult(unix.RawSyscall(unix.SYS_READV, uintptr(fd), uintptr(unsafe.Pointer(&parts)), uintptr(len(parts))))
}

func rawWrite(fd int, a, b, c []byte, more bool) (int, unix.Errno) {
	flags := uintptr(unix.MSG_NOSIGNAL)
	if more {
		flags |= unix.MSG_MORE
	}
	if len(b)+len(c) == 0 {
		return rawResult(unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(a))), uintptr(len(a)), flags, 0, 0))
	}
	parts := [...]unix.Iovec{vector(a), vector(b), vector(c)}
	message := unix.Msghdr{Iov: &parts[0]}
	message.SetIovlen(len(parts))
	return rawResult(unix.RawSyscall(unix.SYS_SENDMSG, uintptr(fd), uintptr(unsafe.Pointer(&message)), flags))
}

// rawReady returns how many events it stored, without waiting.
func rawReady(epoll int, events []unix.EpollEvent) int {
	n, _ := rawResult(unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0))
	return n
}

// outputQueue returns the bytes that are unsent or unacknowledged, or 0.
func outputQueue(fd int) int {
	var n int32
	_, _, _ = unix.RawSyscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCOUTQ, uintptr(unsafe.Pointer(&n)))
	return int(n)
}

func vector(b []byte) unix.Iovec {
	v := unix.Iovec{Base: unsafe.SliceData(b)}
	v.SetLen(len(b))
	return v
}

func rawResult(n, _ uintptr, errno unix.Errno) (int, unix.Errno) {
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}
