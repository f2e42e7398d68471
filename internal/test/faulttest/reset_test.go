//go:build linux && !race

package faulttest

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// resetConnection aborts one of this process's TCP connections, and reports whether it has.
// With inUse it takes only one that is past its handshake.
func resetConnection(choice uint64, inUse bool) bool {
	// Each is held by a descriptor of its own, since the library may close and reuse its number.
	var held []int
	for fd := range 256 {
		own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 256)
		if err != nil {
			continue
		}
		defer unix.Close(own)
		const established, pastHandshake = 1, 4000
		info, err := unix.GetsockoptTCPInfo(own, unix.IPPROTO_TCP, unix.TCP_INFO)
		if err == nil && info.State == established && (!inUse || info.Bytes_received >= pastHandshake) {
			held = append(held, own)
		}
	}
	if len(held) == 0 {
		return false
	}
	// Connecting to no address keeps the descriptor, so both ends see what a reset from the
	// network looks like. Some kernels refuse while another thread is in a call on the socket.
	nowhere := unix.RawSockaddr{Family: unix.AF_UNSPEC}
	_, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(held[choice%uint64(len(held))]), uintptr(unsafe.Pointer(&nowhere)), unsafe.Sizeof(nowhere))
	if errno != 0 && !errors.Is(errno, unix.EBUSY) {
		panic("resetting a connection: " + errno.Error())
	}
	return errno == 0
}
