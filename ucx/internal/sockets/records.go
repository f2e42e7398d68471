package sockets

import (
	"encoding/binary"
	"net"

	"golang.org/x/sys/unix"
)

// A TLS record starts with a type, a version and a 16-bit length.
const recordHeaderSize = 5

// errNoRecords is temporary, so package tls keeps its state and can be asked again.
var errNoRecords error = unix.EAGAIN

// records is the net.Conn beneath package tls. It is the real one during the
// handshake. After that Conn is nil, and neither Read nor Write ever blocks.
type records struct {
	net.Conn
	// in[read:] has come from the socket, and out[written:] has yet to go there. Each is
	// a buffer from the mesh's pool, or nil.
	in, out       []byte
	read, written int

	// Of the record that is being read: the start of its header, or what is left of its body.
	header     [recordHeaderSize]byte
	headerRead int
	left       int
}

// Read stops at the end of each record. So once package tls has handed over a record's
// text, it holds no further input that the poller would not know of.
func (r *records) Read(b []byte) (n int, err error) {
	if r.left == 0 {
		n, err = r.take(b[:min(len(b), recordHeaderSize-r.headerRead)])
		r.headerRead += copy(r.header[r.headerRead:], b[:n])
		if r.headerRead < recordHeaderSize {
			return n, err
		}
		r.headerRead, r.left = 0, int(binary.BigEndian.Uint16(r.header[3:]))
		if r.exhausted() { // as it always is during the handshake
			return n, err
		}
	}
	more, err := r.take(b[n:min(len(b), n+r.left)])
	r.left -= more
	return n + more, err
}

func (r *records) exhausted() bool { return r.read == len(r.in) }

func (r *records) take(b []byte) (int, error) {
	switch {
	case r.Conn != nil:
		return r.Conn.Read(b)
	case r.exhausted():
		return 0, errNoRecords
	}
	n := copy(b, r.in[r.read:])
	r.read += n
	return n, nil
}

func (r *records) Write(b []byte) (int, error) {
	if r.Conn != nil {
		return r.Conn.Write(b)
	}
	if len(r.out)+len(b) <= cap(r.out) { // all but the alert that follows bad input, which is not needed
		r.out = append(r.out, b...)
	}
	return len(b), nil
}
