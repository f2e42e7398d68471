package probe

import (
	"net"
	"strings"

	"golang.org/x/sys/unix"
)

// CountsLosses is true where the system tells what TCP has retransmitted.
const CountsLosses = true

func control(socket *net.TCPConn, f func(fd int)) {
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { f(int(fd)) }) // if it is closed, its next use says so
	}
}

// segments returns how many segments of data a connection has sent, and how many were lost. A
// retransmission that the peer reports as a duplicate is no loss: its acknowledgement was late.
func segments(socket *net.TCPConn) (sent, lost int) {
	control(socket, func(fd int) {
		if info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
			sent, lost = int(info.Data_segs_out), int(info.Total_retrans)-int(info.Dsack_dups)
		}
	})
	return sent, lost
}

// avoidBBR gives the connection the congestion control that the lanes would use.
func avoidBBR(socket *net.TCPConn) {
	control(socket, func(fd int) {
		name, _ := unix.GetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION)
		if strings.HasPrefix(name, "bbr") && unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "cubic") != nil {
			_ = unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno") // which any user may select
		}
	})
}
