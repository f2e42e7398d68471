//go:build !linux

package probe

import "net"

// CountsLosses is true where the system tells what TCP has retransmitted.
const CountsLosses = false

func segments(*net.TCPConn) (sent, lost int) { return 0, 0 }

func avoidBBR(*net.TCPConn) {}
