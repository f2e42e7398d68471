package resume

import (
	"bytes"
	"io"
	"testing"
)

// recorded is a transport that plays back bytes, and drops what is written.
type recorded struct{ io.Reader }

func (recorded) Write(b []byte) (int, error) { return len(b), nil }
func (recorded) Close() error                { return nil }

// Frames that come again, as after a reset, add nothing to the stream.
func FuzzFrames(f *testing.F) {
	first := append(header{size: 3, ack: 1}.appendTo(nil), "abc"...)
	f.Add(append(header{offset: 2, size: 2, last: true}.appendTo(first), "cd"...))
	f.Add(first)
	f.Fuzz(func(t *testing.T, frames []byte) {
		var streams [2][]byte
		for repeats := range streams {
			c := NewConn()
			_, _ = c.Write([]byte("sent"))
			for range 1 + repeats {
				_ = c.Carry(recorded{bytes.NewReader(frames)})
			}
			c.Close()
			streams[repeats], _ = io.ReadAll(c)
		}
		if !bytes.Equal(streams[0], streams[1]) || len(streams[0]) > len(frames) {
			t.Errorf("the stream is %q, and with its frames repeated %q", streams[0], streams[1])
		}
	})
}
