package textfile

import (
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"
)

// A file reads the same in UTF-8 and UTF-16, and with any line ends.
func FuzzEncodings(f *testing.F) {
	f.Add("node1 slots=2 # größe\n\n// comment\n\u200bnode2\x1a")
	f.Fuzz(func(t *testing.T, text string) {
		for number, line := range Lines(Decode([]byte(text))) {
			if line == "" || strings.ContainsAny(line, "\r\n#\ufeff") {
				t.Errorf("line %d is %q", number, line)
			}
		}
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\r\x00") {
			return
		}
		saved := "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
		little, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(saved)))
		big, _ := binary.Append(nil, binary.BigEndian, utf16.Encode([]rune(saved)))
		for _, file := range [][]byte{[]byte(saved), little, big} {
			if got, want := Decode(file), Decode([]byte(text)); got != want {
				t.Errorf("%q reads as %q, not %q", file, got, want)
			}
		}
	})
}
