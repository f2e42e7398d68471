package sockets

import "time"

const defaultFailureTimeout = 20 * time.Second

// Options restrict a lane's sockets.
type Options struct {
	// Iface is a comma-separated list of interface names, name patterns,
	// addresses and CIDRs to use. After a leading ^ it lists those to avoid.
	// Empty allows all.
	Iface string
	// PortRange is LOW-HIGH, or one port, to listen on. Empty allows any.
	PortRange string
	// Portable avoids every call that only Linux has.
	Portable bool
	// FailureTimeout is how long a link may be down before it is given up. Zero means 20 s.
	FailureTimeout time.Duration
	// Encrypt puts every connection under TLS.
	Encrypt bool
}
