package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gompi/gompi/internal/base/datatype"
)

// Type is an element type: a scalar, or a structured type with fields.
type Type struct {
	// kind is NumPy's letter, such as 'f', or 0 for a structured type.
	kind      byte
	bigEndian bool
	Size      int
	fields    []field
}

type field struct {
	name   string
	offset int
	of     *Type
	shape  []int // if it is an array
}

func (f *field) count() int {
	n := 1
	for _, length := range f.shape {
		n *= length
	}
	return n
}

var nativeIsBig = binary.NativeEndian.Uint16([]byte{0, 1}) == 1

// String returns the type as a header has it.
func (t *Type) String() string {
	if t.kind != 0 {
		order, size := "<", t.Size
		switch {
		case t.word() == 1:
			order = "|"
		case t.bigEndian:
			order = ">"
		}
		if t.kind == 'U' {
			size /= 4
		}
		return fmt.Sprintf("'%s%c%d'", order, t.kind, size)
	}
	var items []string
	end := 0
	padTo := func(offset int) {
		if offset > end {
			items = append(items, fmt.Sprintf("('', '|V%d')", offset-end))
		}
	}
	for _, f := range t.fields {
		padTo(f.offset)
		item := quote(f.name) + ", " + f.of.String()
		if len(f.shape) > 0 {
			item += ", " + tuple(f.shape)
		}
		items, end = append(items, "("+item+")"), f.offset+f.count()*f.of.Size
	}
	padTo(t.Size)
	return "[" + strings.Join(items, ", ") + "]"
}

// word returns the number of bytes that a change of byte order reverses.
func (t *Type) word() int {
	switch t.kind {
	case 'S', 'V':
		return 1
	case 'U':
		return 4
	case 'c':
		return t.Size / 2
	}
	return t.Size
}

// scalarSyntax has the byte order, the kind, the size, and for times a unit.
var scalarSyntax = regexp.MustCompile(`^([<>|=]?)([biufcSUVmM])(\d{1,9})(\[\w+\])?$`)

var scalarSizes = map[byte][]int{'b': {1}, 'i': {1, 2, 4, 8}, 'u': {1, 2, 4, 8}, 'f': {2, 4, 8, 12, 16}, 'c': {8, 16, 24, 32}, 'm': {8}, 'M': {8}}

func parseType(l literal) (*Type, error) {
	if l.kind == sequence {
		return parseFields(l.items)
	}
	if strings.TrimLeft(l.text, "<>|=") == "O" {
		return nil, errors.New("it holds pickled Python objects")
	}
	m := scalarSyntax.FindStringSubmatch(l.text)
	if m == nil {
		return nil, fmt.Errorf("the element type %.40q is unknown", l.text)
	}
	t := &Type{kind: m[2][0], bigEndian: m[1] == ">" || m[1] != "<" && nativeIsBig}
	t.Size, _ = strconv.Atoi(m[3])
	if t.kind == 'U' {
		t.Size *= 4
	}
	if sizes := scalarSizes[t.kind]; sizes != nil && !slices.Contains(sizes, t.Size) {
		return nil, fmt.Errorf("the element type %q is unknown", l.text)
	}
	return t, nil
}

func parseFields(items []literal) (*Type, error) {
	t := new(Type)
	for _, item := range items {
		if item.kind != sequence || len(item.items) < 2 || len(item.items) > 3 {
			return nil, errors.New("a field is not a name, a type and perhaps a shape")
		}
		name := item.items[0]
		if len(name.items) == 2 { // a title and a name
			name = name.items[1]
		}
		f := field{name: name.text, offset: t.Size}
		var err error
		if f.of, err = parseType(item.items[1]); err == nil && len(item.items) == 3 {
			f.shape, err = shapeOf(item.items[2])
		}
		if err != nil {
			return nil, err
		}
		size, err := Bytes(f.of.Size, f.shape)
		if err != nil {
			return nil, err
		}
		if t.Size += size; t.Size > math.MaxInt32 {
			return nil, errors.New("an element is larger than the limit of 2 GiB")
		}
		if f.name != "" || f.of.kind != 'V' { // the rest is padding
			t.fields = append(t.fields, f)
		}
	}
	return t, nil
}

var kindLetters = [datatype.Kinds]byte{
	datatype.KindBool: 'b', datatype.KindInt8: 'i', datatype.KindInt16: 'i', datatype.KindInt32: 'i', datatype.KindInt64: 'i',
	datatype.KindUint8: 'u', datatype.KindUint16: 'u', datatype.KindUint32: 'u', datatype.KindUint64: 'u',
	datatype.KindFloat16: 'f', datatype.KindFloat32: 'f', datatype.KindFloat64: 'f', datatype.KindComplex64: 'c', datatype.KindComplex128: 'c',
	datatype.KindBFloat16: 'V', // NumPy has none, and the packages that add one save it so
}

// TypeOf describes a Go type without pointers. If that is an array, it returns the type within, and the array's shape.
func TypeOf(goType reflect.Type) (t *Type, shape []int, err error) {
	for ; goType.Kind() == reflect.Array; goType = goType.Elem() {
		shape = append(shape, goType.Len())
	}
	t = &Type{Size: int(goType.Size()), bigEndian: nativeIsBig}
	if goType.Kind() != reflect.Struct || isHalf(goType) {
		element, err := datatype.Describe(goType)
		t.kind = kindLetters[element.Kind]
		return t, shape, err
	}
	for member := range goType.Fields() {
		f := field{name: member.Name, offset: int(member.Offset)}
		if name := member.Tag.Get("npy"); name != "" {
			f.name = name
		}
		if member.Name == "_" || member.Type.Size() == 0 {
			continue
		}
		if slices.ContainsFunc(t.fields, func(other field) bool { return other.name == f.name }) {
			return nil, nil, fmt.Errorf("%v has two fields called %q", goType, f.name)
		}
		if f.of, f.shape, err = TypeOf(member.Type); err != nil {
			return nil, nil, err
		}
		t.fields = append(t.fields, f)
	}
	return t, shape, nil
}

// isHalf reports whether a struct is one of the numbers of 16 bits.
func isHalf(t reflect.Type) bool {
	return t.ConvertibleTo(reflect.TypeFor[datatype.Float16]()) || t.ConvertibleTo(reflect.TypeFor[datatype.BFloat16]())
}
