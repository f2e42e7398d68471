package sockets

import "golang.org/x/sys/unix"

// system is the choice between Linux's calls and those that every Unix has.
type system struct {
	linux bool
	// raw reads and writes without telling Go's scheduler or race detector.
	raw bool
}

func newSystem(portable bool) system {
	linux := hasLinux && !portable
	return system{linux: linux, raw: linux && !RaceEnabled}
}

// read fills a and then b from a non-blocking socket.
func (s system) read(fd int, a, b []byte) (int, unix.Errno) {
	if s.raw {
		return rawRead(fd, a, b)
	}
	if len(b) == 0 {
		return splitErrno(unix.Read(fd, a))
	}
	return splitErrno(unix.Readv(fd, [][]byte{a, b}))
}

// write sends as much of a, b and c as a non-blocking socket takes. More promises
// another write soon, for which the system may keep a last packet that is not full: a packet costs
// nearly the same at any size.
func (s system) write(fd int, a, b, c []byte, more bool) (int, unix.Errno) {
	if s.raw {
		return rawWrite(fd, a, b, c, more)
	}
	if len(b)+len(c) == 0 {
		return splitErrno(unix.Write(fd, a))
	}
	return splitErrno(unix.Writev(fd, [][]byte{a, b, c}))
}

// unacknowledged returns how many written bytes the peer's host may still
// lack, if the system tells.
func (s system) unacknowledged(fd int) (int, bool) {
	if !s.linux {
		return 0, false
	}
	return outputQueue(fd), true
}

func splitErrno(n int, err error) (int, unix.Errno) {
	if errno, failed := err.(unix.Errno); failed { //nolint:errorlint // package unix never wraps
		return 0, errno
	}
	return n, 0
}

func wouldBlock(errno unix.Errno) bool { return errno == unix.EAGAIN || errno == unix.EINTR }

// abort closes a socket with a reset, which frees it at once on both hosts.
func abort(fd int) {
	_ = unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}) // a plain close will do
	unix.Close(fd)
}
