package frame

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// socket is a TCP or Unix connection.
type socket interface {
	net.Conn
	syscall.Conn
}

// Send writes all of data at once. On a broken socket it raises no SIGPIPE, which would go to a C program that hosts the library.
func Send(w io.Writer, data []byte) error {
	conn, isSocket := w.(socket)
	if !isSocket {
		_, err := w.Write(data)
		return err
	}
	return sendOnSocket(conn, data, nil)
}

// sendOnSocket sends the control message, if there is one, with the first byte.
func sendOnSocket(conn socket, data, control []byte) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var failure error
	err = raw.Write(func(fd uintptr) (done bool) {
		for len(data) > 0 && failure == nil {
			switch n, err := unix.SendmsgN(int(fd), data, control, nil, unix.MSG_NOSIGNAL); {
			case err == nil:
				data, control = data[n:], nil
			case errors.Is(err, unix.EAGAIN):
				return false
			case !errors.Is(err, unix.EINTR):
				failure = os.NewSyscallError("sendmsg", err)
			}
		}
		return true
	})
	if failure != nil {
		return &net.OpError{Op: "write", Net: conn.LocalAddr().Network(), Source: conn.LocalAddr(), Addr: conn.RemoteAddr(), Err: failure}
	}
	return err
}
