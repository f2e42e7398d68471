package control

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/hashicorp/yamux"
)

// StreamKind is what a stream carries.
type StreamKind uint8

// The first three equal the descriptors' numbers.
const (
	Stdin      StreamKind = iota // plain bytes
	Stdout                       // chunks
	Stderr                       // chunks
	Program                      // plain bytes; the index is the App's
	kindTunnel                   // a Branch, its reply, and then another agent's Link
)

// Stream is a data stream of the link, as opposed to its control messages.
type Stream struct {
	io.ReadWriteCloser
	Kind StreamKind
	// Index is a rank, or an App.
	Index int

	stream *yamux.Stream
}

// Open starts a stream.
func (l *Link) Open(kind StreamKind, index int) (*Stream, error) {
	s, err := l.session.OpenStream()
	if err != nil {
		return nil, err
	}
	if _, err := s.Write(binary.BigEndian.AppendUint32([]byte{byte(kind)}, uint32(index))); err != nil {
		return nil, err
	}
	return &Stream{s, kind, index, s}, nil
}

// Accept waits for the peer to start a stream.
func (l *Link) Accept() (*Stream, error) {
	s, err := l.session.AcceptStream()
	if err != nil {
		return nil, err
	}
	var header [5]byte
	if _, err := io.ReadFull(s, header[:]); err != nil {
		return nil, err
	}
	return &Stream{s, StreamKind(header[0]), int(binary.BigEndian.Uint32(header[1:])), s}, nil
}

// A rank's output travels in length-prefixed chunks. An empty chunk means that
// the rank has paused in the middle of a line, which the launcher then flushes.
// The agent times the pause, so a slow network or reader never causes one.
const (
	ChunkHeader = 4
	MaxChunk    = 64 << 10
)

// WriteChunk sends chunk[ChunkHeader:]. It writes the length into the bytes
// before that.
func WriteChunk(w io.Writer, chunk []byte) error {
	binary.BigEndian.PutUint32(chunk, uint32(len(chunk)-ChunkHeader))
	_, err := w.Write(chunk)
	return err
}

// ReadChunk returns the next chunk, in buf if that is large enough.
func ReadChunk(r io.Reader, buf []byte) ([]byte, error) {
	var header [ChunkHeader]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size > MaxChunk {
		return nil, fmt.Errorf("a chunk of output has %d bytes, and the limit is %d", size, MaxChunk)
	}
	if int(size) > cap(buf) {
		buf = make([]byte, size)
	}
	_, err := io.ReadFull(r, buf[:size])
	return buf[:size], err
}
