// Package npy reads and writes the header of NumPy's .npy format, and converts between its element
// types and Go's. It touches no file by name, and knows nothing of ranks.
//
// A file is a magic string, a version, the length of the header, the header, and the elements. The
// header is a Python literal with the element type, the order and the shape. NumPy documents it
// as numpy.lib.format.
package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	magic = "\x93NUMPY"
	// alignment is that of the first element in a file that is written here.
	alignment = 64

	// MaxHeader bounds the length of a header, and MaxDimensions is NumPy's limit.
	MaxHeader     = 1 << 20
	MaxDimensions = 64
	// PrefixSize is the most bytes before the header.
	PrefixSize = len(magic) + 2 + 4
)

// Header describes an array.
type Header struct {
	Type    *Type
	Fortran bool // the first index varies fastest
	Shape   []int
}

// ErrTruncated means that a file ends within its header.
var ErrTruncated = errors.New("it is truncated within its header")

// readPrefix returns the format's version, and where the header starts and ends.
func readPrefix(file []byte) (version, start, end int, err error) {
	if n := min(len(file), len(magic)); string(file[:n]) != magic[:n] {
		if strings.HasPrefix(string(file), "PK\x03\x04") {
			return 0, 0, 0, errors.New("it is a zip archive, such as an .npz file, and not one array in .npy format")
		}
		return 0, 0, 0, errors.New("it is not in .npy format: it lacks NumPy's magic string")
	}
	if len(file) < PrefixSize { // no array has a header of two bytes
		return 0, 0, 0, ErrTruncated
	}
	version, minor, length := int(file[len(magic)]), file[len(magic)+1], file[len(magic)+2:]
	switch {
	case version < 1 || version > 3 || minor != 0:
		return 0, 0, 0, fmt.Errorf("it has version %d.%d of the .npy format, and only 1.0, 2.0 and 3.0 are known", version, minor)
	case version == 1:
		start, end = PrefixSize-2, int(binary.LittleEndian.Uint16(length))
	default:
		start, end = PrefixSize, int(binary.LittleEndian.Uint32(length))
	}
	if end > MaxHeader {
		return 0, 0, 0, errOversized(end)
	}
	return version, start, start + end, nil
}

func errOversized(length int) error {
	return fmt.Errorf("its header is too large: it has %d bytes, and the limit is %d", length, MaxHeader)
}

// DataOffset returns where the elements start, from the first PrefixSize bytes of a file.
func DataOffset(prefix []byte) (int, error) {
	_, _, end, err := readPrefix(prefix)
	return end, err
}

// Parse reads the first DataOffset bytes of a file.
func Parse(file []byte) (h Header, err error) {
	version, start, end, err := readPrefix(file)
	if err != nil {
		return h, err
	}
	if len(file) < end {
		return h, ErrTruncated
	}
	text := string(file[start:end])
	if version < 3 {
		text = fromLatin1(file[start:end])
	}
	dict, err := parseLiteral(text)
	if err == nil {
		h, err = headerOf(dict)
	}
	if err != nil {
		return h, fmt.Errorf("its header is invalid: %w", err)
	}
	return h, nil
}

func fromLatin1(text []byte) string {
	runes := make([]rune, len(text))
	for i, b := range text {
		runes[i] = rune(b)
	}
	return string(runes)
}

func headerOf(dict literal) (h Header, err error) {
	entries := map[string]literal{}
	for pair := range slices.Chunk(dict.items, 2) {
		if dict.kind == dictionary {
			entries[pair[0].text] = pair[1]
		}
	}
	order := entries["fortran_order"]
	if len(entries) != 3 || order.kind != boolean || entries["shape"].kind != sequence || entries["descr"].kind == 0 {
		return h, errors.New("it is not a dictionary of descr, fortran_order and shape")
	}
	h.Fortran = order.number != 0
	if h.Shape, err = shapeOf(entries["shape"]); err != nil {
		return h, err
	}
	if h.Type, err = parseType(entries["descr"]); err != nil {
		return h, err
	}
	_, err = Bytes(h.Type.Size, h.Shape)
	return h, err
}

func shapeOf(l literal) ([]int, error) {
	if l.kind != sequence {
		l.items = []literal{l}
	}
	shape := make([]int, len(l.items))
	for i, item := range l.items {
		if item.kind != integer {
			return nil, errors.New("a shape has something other than whole numbers")
		}
		shape[i] = item.number
	}
	return shape, nil
}

// Bytes returns the size of an array, or why NumPy cannot have it.
func Bytes(elementSize int, shape []int) (int, error) {
	const limit = math.MaxInt / 4
	if len(shape) > MaxDimensions {
		return 0, fmt.Errorf("the shape has %d dimensions, and the limit is %d", len(shape), MaxDimensions)
	}
	size := max(elementSize, 1)
	for _, n := range shape {
		switch {
		case n < 0:
			return 0, fmt.Errorf("the shape %v has a negative length", shape)
		case n > limit/size:
			return 0, fmt.Errorf("an array of the shape %v is too large for a file", shape)
		}
		size *= max(n, 1)
	}
	if elementSize == 0 || slices.Contains(shape, 0) {
		return 0, nil
	}
	return size, nil
}

// Encode returns all that precedes the elements, in the oldest version that can hold it.
func (h Header) Encode() ([]byte, error) {
	order := "False"
	if h.Fortran {
		order = "True"
	}
	text := fmt.Sprintf("{'descr': %v, 'fortran_order': %s, 'shape': %s, }", h.Type, order, tuple(h.Shape))
	version, start := byte(1), PrefixSize-2
	switch {
	case utf8.RuneCountInString(text) != len(text):
		version, start = 3, PrefixSize
	case len(text)+alignment > math.MaxUint16:
		version, start = 2, PrefixSize
	}
	text += strings.Repeat(" ", alignment-1-(start+len(text))%alignment) + "\n"
	if len(text) > MaxHeader {
		return nil, errOversized(len(text))
	}
	prefix := binary.LittleEndian.AppendUint32(append([]byte(magic), version, 0), uint32(len(text)))
	return append(prefix[:start], text...), nil
}

func tuple(numbers []int) string {
	words := make([]string, len(numbers))
	for i, n := range numbers {
		words[i] = strconv.Itoa(n)
	}
	if len(words) == 1 {
		return "(" + words[0] + ",)"
	}
	return "(" + strings.Join(words, ", ") + ")"
}
