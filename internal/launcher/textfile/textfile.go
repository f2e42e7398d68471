// Package textfile reads the small text files that users write for the launcher, however their
// editor saved them. It knows none of their formats.
package textfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"
	"unicode"
	"unicode/utf16"
)

// MaxSize is the limit on a file's bytes.
const MaxSize = 16 << 20

// Read returns a file's text. The kind of file, such as "hostfile", is for errors.
func Read(path, kind string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", kind, err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, MaxSize+1))
	if err != nil {
		return "", fmt.Errorf("%s: %w", kind, err)
	}
	if len(data) > MaxSize {
		return "", fmt.Errorf("%s: a %s is limited to %d MiB", path, kind, MaxSize>>20)
	}
	return Decode(data), nil
}

// Lines yields the lines that say something, trimmed and with their numbers. Comments begin with # or //.
func Lines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number := 0
		for line := range strings.Lines(text) {
			number++
			line, _, _ = strings.Cut(line, "#")
			line, _, _ = strings.Cut(line, "//")
			line = strings.TrimSpace(line)
			if line != "" && !yield(number, line) {
				return
			}
		}
	}
}

// Decode returns a file as plain text. It converts UTF-16 and CR or CRLF
// line ends, and drops byte-order marks and other invisible characters.
func Decode(data []byte) string {
	var order binary.ByteOrder
	switch {
	case len(data) < 2 || len(data)%2 != 0:
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), data[0] != 0 && data[1] == 0:
		order = binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), data[0] == 0 && data[1] != 0:
		order = binary.BigEndian
	}
	text := string(data)
	if order != nil {
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		text = string(utf16.Decode(units))
	}
	const endOfFile = 0x1a // left by DOS tools
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return '\n'
		case r == endOfFile || unicode.Is(unicode.Cf, r):
			return -1
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}
