package npy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gompi/gompi/internal/base/datatype"
)

// Conversion turns elements as a file has them into elements as memory does. It changes the places
// of fields and the order of bytes, and never a value.
type Conversion struct {
	// From and To are the sizes of an element in the file and in memory.
	From, To int
	moves    []move
}

// A move copies a part of an element, and reverses each word of it.
type move struct{ from, to, size, word int }

// NewConversion returns the conversion into a Go type that TypeOf has described, or what does not fit.
// Inner is the part of shape that are dimensions of the file's array.
func NewConversion(file, memory *Type, shape []int) (c *Conversion, inner []int, err error) {
	f := field{of: memory, shape: shape}.adapt(file)
	c = &Conversion{From: file.Size, To: f.of.Size}
	return c, f.shape, c.add(file, f.of, 0, 0)
}

// adapt lets a Go array stand for a scalar that Go lacks: bytes for a string or a long double, and runes for a text.
func (f field) adapt(file *Type) field {
	last := len(f.shape) - 1
	if last < 0 || f.shape[last]*f.of.Size != file.Size {
		return f
	}
	isInteger := f.of.kind == 'i' || f.of.kind == 'u'
	if isInteger && (f.of.Size == 1 && file.isOpaque() || f.of.Size == 4 && file.kind == 'U') {
		f.of, f.shape = &Type{kind: file.kind, Size: file.Size, bigEndian: nativeIsBig}, f.shape[:last]
	}
	return f
}

func (t *Type) isOpaque() bool {
	return t.kind == 'S' || t.kind == 'V' || (t.kind == 'f' || t.kind == 'c') && t.word() > 8
}

func (c *Conversion) add(file, memory *Type, from, to int) error {
	if file.kind == 0 && memory.kind == 0 {
		return c.addFields(file, memory, from, to)
	}
	isTime := (file.kind == 'm' || file.kind == 'M') && memory.kind == 'i'
	if file.kind != memory.kind && !isTime || file.Size != memory.Size {
		if file.isOpaque() {
			return fmt.Errorf("the type %v is not %v; Go has no such type, and reads it as [%d]byte", file, memory, file.Size)
		}
		return fmt.Errorf("the type %v is not %v", file, memory)
	}
	m := move{from, to, file.Size, 1}
	if file.bigEndian != memory.bigEndian {
		m.word = file.word()
	}
	if n := len(c.moves); n > 0 {
		if last := &c.moves[n-1]; last.word == m.word && last.from+last.size == from && last.to+last.size == to {
			last.size += m.size
			return nil
		}
	}
	c.moves = append(c.moves, m)
	return nil
}

func (c *Conversion) addFields(file, memory *Type, from, to int) error {
	if len(file.fields) != len(memory.fields) {
		return fmt.Errorf("the type %v has %d fields, and %v has %d", file, len(file.fields), memory, len(memory.fields))
	}
	used := make([]bool, len(memory.fields))
	for i, source := range file.fields {
		j := memory.find(source.name, i)
		if j < 0 || used[j] {
			return fmt.Errorf("the type %v has no field for %q; a tag such as `npy:%[2]q` names one", memory, source.name)
		}
		used[j] = true
		target := memory.fields[j].adapt(source.of)
		if !slices.Equal(source.shape, target.shape) {
			return fmt.Errorf("the field %q has the shape %v, not %v", source.name, source.shape, target.shape)
		}
		for k := range target.count() {
			if err := c.add(source.of, target.of, from+source.offset+k*source.of.Size, to+target.offset+k*target.of.Size); err != nil {
				return fmt.Errorf("in the field %q, %w", source.name, err)
			}
		}
	}
	return nil
}

// find returns the index of the field for the i-th of a file, or -1. Names may differ in case and
// underscores. A field to which NumPy has given a default name goes by its place.
func (t *Type) find(name string, i int) int {
	if j := slices.IndexFunc(t.fields, func(f field) bool { return f.name == name }); j >= 0 {
		return j
	}
	plain := func(s string) string { return strings.ToLower(strings.ReplaceAll(s, "_", "")) }
	j := slices.IndexFunc(t.fields, func(f field) bool { return plain(f.name) == plain(name) })
	if j < 0 && name == "f"+strconv.Itoa(i) {
		return i
	}
	return j
}

// Identity reports whether the file has the elements as memory does.
func (c *Conversion) Identity() bool {
	return c.From == c.To && !slices.ContainsFunc(c.moves, func(m move) bool { return m.from != m.to || m.word != 1 })
}

// Apply fills dst with converted elements, which lie stride bytes apart in src. It leaves padding as it is.
func (c *Conversion) Apply(dst, src []byte, stride int) {
	for i := range len(dst) / c.To {
		for _, m := range c.moves {
			datatype.ReverseWords(dst[i*c.To+m.to:][:m.size], src[i*stride+m.from:][:m.size], m.word)
		}
	}
}
