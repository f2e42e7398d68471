package face

import "slices"

// attributes is an object's attributes, by key and in the order in which they were set.
// The zero value is empty.
type attributes struct {
	byKey  map[*keyval]*attribute
	newest *attribute
}

// An attributeValue is a pointer, if C has set it, or else an integer. C sees an integer through a pointer
// to it, and Fortran sees a pointer as an integer (MPI 5.0, "Attributes" under "Language Interoperability").
type attributeValue struct {
	pointer address // what C sees
	number  int     // what Fortran sees
	cell    *int    // keeps alive the integer that pointer points to. An int in C is its low half.
}

func pointerAttribute(p address) attributeValue { return attributeValue{pointer: p, number: int(p)} }

func integerAttribute(n int) attributeValue {
	cell := onHeap(n)
	return attributeValue{addressOf(cell), n, cell}
}

// predefinedAttribute returns an integer that the library keeps at p.
func predefinedAttribute[T int | int32](p *T) attributeValue {
	return attributeValue{pointer: addressOf(p), number: int(*p)}
}

// seenBy returns the value as the functions of a key take it.
func (v attributeValue) seenBy(key *keyval) int64 {
	if key.integers {
		return int64(v.number)
	}
	return int64(v.pointer)
}

type attribute struct {
	key          *keyval
	value        attributeValue
	older, newer *attribute
}

// add adds an attribute whose key is not in the set.
func (s *attributes) add(key *keyval, value attributeValue) {
	if s.byKey == nil {
		s.byKey = map[*keyval]*attribute{}
	}
	a := &attribute{key: key, value: value, older: s.newest}
	if s.newest != nil {
		s.newest.newer = a
	}
	s.byKey[key], s.newest = a, a
}

func (s *attributes) remove(a *attribute) {
	delete(s.byKey, a.key)
	if a.older != nil {
		a.older.newer = a.newer
	}
	if a.newer != nil {
		a.newer.older = a.older
	} else {
		s.newest = a.older
	}
}

// all returns copies of the attributes, oldest first.
func (s *attributes) all() (copies []attribute) {
	for a := s.newest; a != nil; a = a.older {
		copies = append(copies, *a)
	}
	slices.Reverse(copies)
	return copies
}
