package datatype

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// The serialised form lists each distinct part of a type once, parts before
// what they are part of, all in signed varints. A record is a form, its fields,
// and its bounds:
//
//	predefined: kind, index kind, size, alignment, label
//	repeated:   count, stride, part
//	listed:     n, then n times: step from the last displacement, count, part
//	bounds:     lower bound, extent, marked
//
// A part is the number of an earlier record. The last record is the type. An
// empty type is a list of one empty block of its predefined type, if it has one.

// ErrEncoding is wrapped by every error of Decode.
var ErrEncoding = errors.New("damaged datatype")

// Append appends t's serialised form to buf. It is for ranks of one job only.
func (t *Type) Append(buf []byte) []byte {
	e := encoder{buf: buf, numbers: map[*Type]int{}}
	e.record(t)
	return e.buf
}

type encoder struct {
	buf     []byte
	numbers map[*Type]int
}

func (e *encoder) put(values ...int) {
	for _, v := range values {
		e.buf = binary.AppendVarint(e.buf, int64(v))
	}
}

// record returns the number of t's record, which it writes if there is none.
func (e *encoder) record(t *Type) int {
	if number, ok := e.numbers[t]; ok {
		return number
	}
	switch {
	case t.form == predefined:
		b := t.basic
		e.put(int(predefined), int(b.Kind), int(b.Index), b.Size, b.Align, b.Label)
	case t.form == repeated:
		e.put(int(repeated), t.count, t.stride, e.record(t.child))
	case t.size == 0 && t.basic != nil:
		e.put(int(listed), 1, 0, 0, e.record(&Type{form: predefined, basic: t.basic}))
	default:
		for _, b := range t.blocks {
			e.record(b.of)
		}
		e.put(int(listed), len(t.blocks))
		last := 0
		for _, b := range t.blocks {
			e.put(b.disp-last, b.count, e.numbers[b.of])
			last = b.disp
		}
	}
	marked := 0
	if t.marked {
		marked = 1
	}
	e.put(t.lb, t.Extent(), marked)
	number := len(e.numbers)
	e.numbers[t] = number
	return number
}

// Decode returns the type that Append wrote as data. It trusts nothing: sizes
// and true bounds are computed anew, under the limits of the constructors, and
// its time and memory are proportional to len(data).
func Decode(data []byte) (*Type, error) {
	d := decoder{data: data}
	for {
		t, err := d.result(d.record())
		if err != nil {
			return nil, fmt.Errorf("%w: record %d: %w", ErrEncoding, len(d.types), err)
		}
		if len(d.data) == 0 {
			return t, nil
		}
		d.types = append(d.types, t)
	}
}

type decoder struct {
	builder
	data  []byte
	types []*Type
}

func (d *decoder) int() int {
	v, n := binary.Varint(d.data)
	if n <= 0 {
		d.fail(errors.New("a number is cut short or too long"))
		return 0
	}
	d.data = d.data[n:]
	return int(v)
}

// below reads a number in [0, limit). It returns 0 on failure.
func (d *decoder) below(limit int, what string) int {
	v := d.int()
	if v < 0 || v >= limit {
		if !d.failed() {
			d.fail(fmt.Errorf("%s %d is out of range", what, v))
		}
		return 0
	}
	return v
}

func (d *decoder) part() *Type {
	number := d.below(len(d.types), "part")
	if d.failed() {
		return emptyType()
	}
	return d.types[number]
}

func (d *decoder) record() *Type {
	var t Type
	switch form(d.below(int(listed)+1, "form")) {
	case predefined:
		made, err := Predefined(Basic{
			Kind: Kind(d.below(Kinds, "kind")), Index: Kind(d.below(Kinds, "kind")),
			Size: d.int(), Align: d.int(), Label: d.int(),
		})
		if err != nil {
			d.fail(err)
			return nil
		}
		t = *made
	case repeated:
		t = *d.repeat(d.int(), d.int(), d.part())
	case listed:
		disp := 0
		t = *d.list(d.below(len(d.data)/3+1, "block count"), func(int) block {
			disp += d.int()
			return block{disp: disp, count: d.int(), of: d.part()}
		})
	}
	t.lb = d.int()
	t.ub = d.add(t.lb, d.int())
	t.marked = d.below(2, "mark") == 1
	return &t
}
