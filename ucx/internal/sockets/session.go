package sockets

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"

	"golang.org/x/sys/unix"
)

const (
	// sealBatch is how much is encrypted for one system call. It fits a largeBuffer as records.
	sealBatch = frameHeaderSize + MaxPayload
	// keyLimit is how many bytes are sent under one key, which RFC 8446 (section 5.5) limits for
	// AES-GCM. Package tls does not start a key update, so the rail gets a new connection then.
	keyLimit = 1 << 38
)

// session is TLS on a non-blocking socket. Package tls does all that is
// cryptography, on buffers that the session fills from and empties into the socket.
type session struct {
	conn    *tls.Conn
	records records
	mesh    *Mesh
	fd      int
	// unread is true if a read may give something although the socket is empty.
	unread bool
	// err is why TLS has refused the input, or the session has ended otherwise.
	err error
	// errno is why a read of the socket has failed, which the system says only once.
	errno unix.Errno
	left  int64 // of keyLimit
}

// newSession returns a session on conn. Role is tls.Client or tls.Server.
func newSession(conn net.Conn, role func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) *session {
	s := &session{records: records{Conn: conn}, left: keyLimit}
	s.conn = role(&s.records, config)
	return s
}

// start moves the session from the connection of its handshake to the same socket's fd.
func (s *session) start(m *Mesh, fd int) { s.mesh, s.fd, s.records.Conn = m, fd, nil }

func (s *session) hasOutput() bool { return s.records.out != nil }

// write encrypts and sends a, b and c until the socket is full. It returns how much
// of them it has taken, and how much the socket has.
func (s *session) write(a, b, c []byte, more bool) (taken, sent int, errno unix.Errno) {
	r, parts := &s.records, [...][]byte{a, b, c}
	for total := len(a) + len(b) + len(c); r.out != nil || taken < total; {
		if r.out == nil {
			n, err := s.seal(&parts)
			if err != nil {
				s.err = err
				return taken, sent, unix.ECONNABORTED
			}
			taken += n
		}
		n, errno := s.mesh.system.write(s.fd, r.out[r.written:], nil, nil, more || taken < total)
		sent, r.written = sent+n, r.written+n
		if r.written < len(r.out) {
			return taken, sent, errno
		}
		s.mesh.buffers.put(r.out)
		r.out, r.written = nil, 0
	}
	return taken, sent, 0
}

// seal encrypts the first sealBatch bytes of parts into a new output buffer, and removes them.
func (s *session) seal(parts *[3][]byte) (n int, err error) {
	if s.left <= 0 {
		return 0, errors.New("its key has protected as much as it may")
	}
	s.records.out = s.mesh.buffers.get(largeBuffer)
	for i, part := range parts {
		part = part[:min(len(part), sealBatch-n)]
		if len(part) == 0 {
			continue
		}
		if _, err := s.conn.Write(part); err != nil {
			return 0, err
		}
		parts[i], n = parts[i][len(part):], n+len(part)
	}
	s.left -= int64(len(s.records.out))
	return n, nil
}

// read fills a and then b with plain text. Like a read of the socket it returns less
// only if no more has arrived, and 0 with no error at the end of the stream.
func (s *session) read(a, b []byte) (total int, errno unix.Errno) {
	for drained := false; len(a) > 0 && s.err == nil; {
		if !s.unread {
			if drained {
				break
			}
			buffer := s.mesh.buffers.get(largeBuffer)[:largeBuffer]
			n, errno := s.mesh.system.read(s.fd, buffer, nil)
			if n == 0 {
				s.mesh.buffers.put(buffer)
				if !wouldBlock(errno) {
					s.errno = cmp.Or(s.errno, errno)
				}
				return total, cmp.Or(s.errno, errno)
			}
			s.records.in, drained = buffer[:n], n < largeBuffer
		}
		n, err := s.conn.Read(a)
		total, a, s.unread = total+n, a[n:], true
		switch {
		case err == nil && len(a) == 0:
			a, b = b, nil
		case err == nil && !s.records.exhausted():
		case err == nil || errors.Is(err, errNoRecords):
			s.releaseInput()
		default:
			s.err = err
		}
	}
	if s.err != nil {
		return total, unix.EBADMSG
	}
	return total, unix.EAGAIN
}

func (s *session) releaseInput() {
	if r := &s.records; r.in != nil {
		s.mesh.buffers.put(r.in)
		r.in, r.read = nil, 0
	}
	s.unread = false
}

// release returns the session's buffers.
func (s *session) release() {
	s.releaseInput()
	if s.records.out != nil {
		s.mesh.buffers.put(s.records.out)
		s.records.out = nil
	}
}
