// Package frame carries control messages over a byte stream. A frame is a 32-bit
// big-endian length and then one msgpack value of that length.
//
// The package owns that encoding and the limits on its size and depth. It knows
// no message type and opens no connection. Frames are not for the data path of
// MPI messages.
package frame

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/vmihailenco/msgpack/v5"
)

const (
	// MaxSize is the most bytes in a frame's value.
	MaxSize = 64 << 20
	// MaxDepth is the most levels of arrays, maps and structs in it.
	MaxDepth = 16

	headerSize = 4
)

// ErrTooLarge means that a frame is above MaxSize.
var ErrTooLarge = errors.New("the message is too large")

// Encode returns the frame that holds v.
func Encode[T any](v *T) ([]byte, error) { return encode(v) }

// encode and read are not generic, or every program would hold a copy of them for each type of message.
func encode(v any) ([]byte, error) {
	buf := bytes.NewBuffer(make([]byte, headerSize, 256))
	enc := msgpack.GetEncoder()
	defer msgpack.PutEncoder(enc)
	enc.Reset(buf)
	enc.SetOmitEmpty(true)
	enc.UseCompactInts(true)
	if err := enc.Encode(v); err != nil {
		return nil, err
	}
	size := buf.Len() - headerSize
	if size > MaxSize {
		return nil, tooLarge(uint64(size))
	}
	binary.BigEndian.PutUint32(buf.Bytes(), uint32(size))
	return buf.Bytes(), nil
}

// Write sends v as one frame, in one write.
func Write[T any](w io.Writer, v *T) error {
	data, err := Encode(v)
	if err == nil {
		err = Send(w, data)
	}
	return err
}

// Read receives one frame and reads nothing beyond it. The error is io.EOF
// only if the stream ends between frames.
func Read[T any](r io.Reader) (*T, error) {
	v := new(T)
	if err := read(r, v); err != nil {
		return nil, err
	}
	return v, nil
}

func read(r io.Reader, v any) error {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size > MaxSize {
		return tooLarge(uint64(size))
	}
	// The buffer grows with what arrives, not with what the header claims.
	body := bytes.NewBuffer(make([]byte, 0, min(size, 64<<10)+bytes.MinRead))
	if _, err := io.CopyN(body, r, int64(size)); err != nil {
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		return err
	}
	if err := Walk(body.Bytes(), MaxDepth); err != nil {
		return err
	}
	if err := msgpack.Unmarshal(body.Bytes(), v); err != nil {
		return fmt.Errorf("%w: %s", ErrMalformed, err.Error())
	}
	return nil
}

func tooLarge(size uint64) error {
	return fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, size, MaxSize)
}
