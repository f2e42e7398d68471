// Package ptx reads as much of a module's image as is needed to check a launch: whether it is text
// or machine code, and the parameters that PTX declares for a kernel. The driver judges the rest.
package ptx

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// ErrText says that an image is not machine code.
var ErrText = errors.New("the image is text")

// CheckBinary returns nil for a whole cubin or fat binary. The driver is not told an image's
// length, and would read past the end of one that is cut short.
func CheckBinary(image []byte) error {
	const fatMagic = "\x50\xed\x55\xba"
	le := binary.LittleEndian
	var end uint64
	var header elf.Header64
	switch {
	case len(image) == 0:
		return errors.New("the image is empty")
	case bytes.HasPrefix(image, []byte(elf.ELFMAG)):
		n, err := binary.Decode(image, le, &header)
		if err == nil && elf.Machine(header.Machine) != elf.EM_CUDA {
			return errors.New("the image is an object file for the host, not a cubin")
		}
		end = max(uint64(binary.Size(header)), uint64(n), header.Shoff+uint64(header.Shnum)*uint64(header.Shentsize), header.Phoff+uint64(header.Phnum)*uint64(header.Phentsize))
	case bytes.HasPrefix(image, []byte(fatMagic)):
		end = 16
		if len(image) >= 16 {
			end = max(end, le.Uint64(image[8:]), uint64(le.Uint16(image[6:]))+le.Uint64(image[8:]))
		}
	default:
		return ErrText
	}
	if end > uint64(len(image)) {
		return fmt.Errorf("the image has %d of its %d bytes", len(image), end)
	}
	return nil
}

// Clean returns PTX text without a byte-order mark or the end of a C string.
func Clean(text []byte) []byte {
	return bytes.Clone(bytes.TrimRight(bytes.TrimPrefix(text, []byte("\ufeff")), "\x00"))
}

// Kind is what a parameter or an argument holds.
type Kind uint8

// The kinds. Bits stands for any.
const (
	Bits Kind = iota
	Integer
	Float
)

// Parameter describes one parameter of a kernel.
type Parameter struct {
	Kind Kind
	Size int
}

// Takes reports whether an argument suits the parameter.
func (p Parameter) Takes(kind Kind, size int) bool {
	return size == p.Size && (kind == p.Kind || kind == Bits || p.Kind == Bits)
}

func (p Parameter) String() string {
	return fmt.Sprintf("%s of %d bytes", [...]string{"a value", "an integer or address", "a floating-point number"}[p.Kind], p.Size)
}

// Parameters returns those of a kernel in PTX text.
func Parameters(text []byte, kernel string) ([]Parameter, error) {
	comment := regexp.MustCompile(`(?s)//[^\n]*|/\*.*?\*/`)
	entry := regexp.MustCompile(`\.entry\s+([\w$%]+)\s*(?:\(([^)]*)\))?`)
	var names []string
	for _, match := range entry.FindAllSubmatch(comment.ReplaceAll(text, []byte(" ")), -1) {
		if string(match[1]) == kernel {
			return parseList(string(match[2]))
		}
		names = append(names, string(match[1]))
	}
	const listed = 8
	if len(names) > listed {
		names = append(names[:listed], "...")
	}
	return nil, fmt.Errorf("the module has no kernel %q; it has %q", kernel, names)
}

func parseList(list string) (params []Parameter, err error) {
	if strings.TrimSpace(list) == "" {
		return nil, nil
	}
	declaration := regexp.MustCompile(`(?s)\.([busf])(8|16|32|64|128)\b[^\[]*(?:\[\s*(\d{1,6})\s*\])?`)
	for item := range strings.SplitSeq(list, ",") {
		match := declaration.FindStringSubmatch(item)
		if match == nil {
			return nil, fmt.Errorf("the parameter %q has a type that cannot be passed", strings.TrimSpace(item))
		}
		bits, _ := strconv.Atoi(match[2]) // both are digits
		p := Parameter{Kind: map[string]Kind{"u": Integer, "s": Integer, "f": Float}[match[1]], Size: bits / 8}
		if match[3] != "" {
			count, _ := strconv.Atoi(match[3])
			p = Parameter{Size: p.Size * count}
		}
		params = append(params, p)
	}
	return params, nil
}
