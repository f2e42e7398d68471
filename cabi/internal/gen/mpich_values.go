package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gompi/gompi/cabi/internal/abi"
)

// A pair is one value in both ABIs.
type pair struct{ mpich, ours int32 }

// pairs returns the values of a set, in the order of the table.
func (m *mpich) pairs(set abi.ValueSet) (list []pair, err error) {
	for _, c := range set.Constants {
		ours, known := m.constants[c.CName()]
		if !known {
			return nil, fmt.Errorf("mpich.txt has %s, which constants.txt lacks", c.CName())
		}
		list = append(list, pair{int32(c.Value), int32(ours)})
	}
	return list, nil
}

// complete extends pairs to a permutation of the integers. A number that means nothing to MPICH may be one of our
// constants. It then becomes a number that means nothing here, so that it is refused, or comes back as it was.
func complete(pairs []pair) []pair {
	var onlyOurs, onlyMPICH []int32
	for _, p := range pairs {
		if !slices.ContainsFunc(pairs, func(q pair) bool { return q.mpich == p.ours }) && !slices.Contains(onlyOurs, p.ours) {
			onlyOurs = append(onlyOurs, p.ours)
		}
		if !slices.ContainsFunc(pairs, func(q pair) bool { return q.ours == p.mpich }) {
			onlyMPICH = append(onlyMPICH, p.mpich)
		}
	}
	for i, value := range onlyOurs {
		pairs = append(pairs, pair{value, onlyMPICH[i]})
	}
	return pairs
}

// values returns the header that has MPICH's constants and the conversions. NAME_in converts from MPICH's ABI, and NAME_out to it.
// Their bodies are in the second result, unless they are short.
func (m *mpich) values() (header, bodies text, err error) {
	header.line("// %s\n", notice)
	for _, set := range m.sets {
		for _, c := range set.Constants {
			header.line("#define MPICH_%s (%d)", c.Name, int32(c.Value))
		}
		if set.Name == abi.Single {
			continue
		}
		pairs, err := m.pairs(set)
		if err != nil {
			return nil, nil, err
		}
		for _, direction := range []string{"in", "out"} {
			signature, body := m.conversion(set, pairs, direction)
			if len(pairs) <= 3 {
				header.line("static inline %s {\n%s}", signature, body)
			} else {
				header.line("%s;", signature)
				bodies.line("%s {\n%s}", signature, body)
			}
		}
		header.line("")
	}
	return header, bodies, nil
}

func (m *mpich) conversion(set abi.ValueSet, pairs []pair, direction string) (signature string, body text) {
	from, to, cast, others := "int", "int", "", "value"
	isHandle := m.IsHandle(set.Name)
	switch {
	case isHandle && direction == "in":
		to, others = m.typeName(set.Name), "handle_in(value)"
		cast = "(" + to + ")"
	case isHandle:
		from, others = m.typeName(set.Name), "handle_out(value)"
	case set.Name == "error":
		pairs, others = complete(pairs), "added_error(value)"
	default:
		pairs = complete(pairs)
	}
	signature = fmt.Sprintf("%s %s_%s(%s value)", to, set.Name, direction, from)
	cases := map[int32]int32{}
	for _, p := range slices.Backward(pairs) {
		if direction == "in" {
			cases[p.mpich] = p.ours
		} else {
			cases[p.ours] = p.mpich
		}
	}
	if set.Bits {
		var mask int32
		var terms []string
		for _, bit := range slices.Sorted(maps.Keys(cases)) {
			mask |= bit
			terms = append(terms, fmt.Sprintf("(value & %d ? %d : 0)", bit, cases[bit]))
		}
		body.line("    return (value & ~%d) | %s;", mask, strings.Join(terms, " | "))
		return signature, body
	}
	switch last := slices.Max(slices.Collect(maps.Keys(cases))); {
	case (set.Name == "Datatype" || set.Name == "Op") && direction == "in":
		body = builtInTable(cases, to)
	case last < 0 || isHandle && direction == "out": // ranks, tags and handles are seldom constants
		body.line("    if (__builtin_expect((intptr_t)value > %d, 1))\n        return %s;", last, others)
	}
	body.line("    switch ((intptr_t)value) {")
	for _, value := range slices.Sorted(maps.Keys(cases)) {
		body.line("    case %d: return %s%d;", value, cast, cases[value])
	}
	body.line("    }\n    return %s;", others)
	return signature, body
}

// builtInTable returns code that converts MPICH's scalar datatypes or its operations, which most calls have, and takes
// them out of cases. Their lowest bytes are small and differ, so that takes one look-up.
func builtInTable(cases map[int32]int32, to string) (code text) {
	const builtIn = 1 // in the two highest bits of a handle
	code.line("    static const struct { int mpich, ours; } built_in[128] = {\n        [0] = {0, BAD_HANDLE},")
	for _, value := range slices.Sorted(maps.Keys(cases)) {
		if value>>30 == builtIn {
			code.line("        [%d] = {%d, %d},", value&127, value, cases[value])
			delete(cases, value)
		}
	}
	code.line("    };\n    if (built_in[value & 127].mpich == value)\n        return (%s)(intptr_t)built_in[value & 127].ours;", to)
	return code
}

// typeName returns the C name of one of our types.
func (m *mpich) typeName(base string) string { return abi.Type{Base: base}.Declare("") }
