package face

import (
	"math"
	"runtime"
	"slices"
	"strings"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/mpi/file"
)

// datarep is a representation of data in files. The core moves only bytes, so a transfer in any but
// the native one goes through a converted copy of its buffer.
type datarep struct {
	name   string
	native bool
	// The program's functions, if it has registered the representation. Either conversion may be 0.
	read, write, extent, state address
	large                      large
}

var (
	nativeDatarep   = &datarep{name: "native", native: true}
	builtinDatareps = []*datarep{nativeDatarep, {name: "internal", native: true}, {name: "external32"}}
)

// findDatarep needs l.mu.
func (l *Library) findDatarep(name string) *datarep {
	for _, r := range slices.Concat(builtinDatareps, l.datareps) {
		if r.name == name {
			return r
		}
	}
	return nil
}

func (l *Library) datarep(name string) (*datarep, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if name == "NATIVE" || name == "INTERNAL" || name == "EXTERNAL32" { // ROMIO takes these from Fortran
		name = strings.ToLower(name)
	}
	if r := l.findDatarep(name); r != nil {
		return r, nil
	}
	return nil, fail(mpiErrUnsupportedDatarep, "the representation %q is not native, internal, external32 or one that was registered", name)
}

//mpi:bind Register_datarep
func (l *Library) registerDatarep(big large, name string, read, write, extent, state address) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case name == "" || len(name) >= mpiMaxDatarepString:
		return fail(mpiErrArg, "the name of a representation must have 1 to %d bytes", mpiMaxDatarepString-1)
	case extent == 0:
		return fail(mpiErrArg, "the extent function is a null pointer")
	case l.findDatarep(name) != nil:
		return fail(mpiErrDupDatarep, "there is a representation called %q already", name)
	}
	l.datareps = append(l.datareps, &datarep{name: name, read: read, write: write, extent: extent, state: state, large: big})
	return nil
}

// A sizer gives the sizes of basic elements in a representation, and keeps the first error.
type sizer struct {
	l     *Library
	rep   *datarep
	known map[uint16]int // by Basic.ID
	err   error
}

func (l *Library) newSizer(rep *datarep) *sizer {
	return &sizer{l: l, rep: rep, known: map[uint16]int{}}
}

func (s *sizer) of(b datatype.Basic) int {
	switch {
	case s.rep.extent == 0:
		e := externalOf(b)
		return e.words * e.portable
	case b.ID == 0: // MPI_BYTE and MPI_PACKED are never converted
		return b.Size
	case s.known[b.ID] == 0 && s.err == nil:
		extent := onHeap(0)
		code := s.l.host.Call(uintptr(s.rep.extent), [6]int64{int64(b.ID), int64(addressOf(extent)), int64(s.rep.state)})
		s.known[b.ID] = *extent
		if code != mpiSuccess || *extent <= 0 || *extent > math.MaxInt32 {
			s.err = fail(mpiErrConversion, "the extent function of %q returned %d and the extent %d for %s", s.rep.name, code, *extent, describe(handle(b.ID)))
		}
	}
	return max(s.known[b.ID], 1)
}

// ofType returns the bytes of one element of t in the file.
func (s *sizer) ofType(t *datatype.Type) (size int) {
	t.Signature(1, func(b datatype.Basic, n int) { size += n * s.of(b) })
	return size
}

// elementsIn returns how many whole basic elements of an array of t the first n bytes in the file hold.
// It calls none of the program's functions once ofType has seen t.
func (s *sizer) elementsIn(t *datatype.Type, n int) int {
	size := s.ofType(t)
	count, _ := t.Elements(n / size * t.Size())
	n %= size
	t.Signature(1, func(b datatype.Basic, run int) {
		whole := min(run, n/s.of(b))
		count, n = count+whole, n-whole*s.of(b)
		if whole < run {
			n = 0
		}
	})
	return count
}

// layoutInFile returns t as a file has it. Displacements that count elements scale with them, and those in bytes stay.
func (l *Library) layoutInFile(rep *datarep, t *dtype) (*datatype.Type, error) {
	if rep.native {
		return t.layout, nil
	}
	s, made := l.newSizer(rep), map[*dtype]*datatype.Type{}
	var rebuild func(t *dtype) (*datatype.Type, error)
	rebuild = func(t *dtype) (layout *datatype.Type, err error) {
		if t.predefined {
			return file.ElementView(0, s.ofType(t.layout)).Etype, s.err
		}
		parts := make([]*datatype.Type, len(t.contents.types))
		for i, part := range t.contents.types {
			if made[part] == nil {
				if made[part], err = rebuild(part); err != nil {
					return nil, err
				}
			}
			parts[i] = made[part]
		}
		if len(parts) == 0 {
			return t.layout, nil // an empty struct
		}
		return t.contents.construct(parts)
	}
	return rebuild(t)
}

// convert replaces the buffer of a transfer by one that has d as the file does. A read must be followed by done.
func (l *Library) convert(rep *datarep, d data, transfer *file.Transfer) (done func() error, err error) {
	if rep.native {
		return nil, nil
	}
	t, err := l.committedType(d.dtype)
	if err != nil {
		return nil, err
	}
	s, buffer := l.newSizer(rep), transfer.Buffer
	size, function := s.ofType(t.layout), rep.read
	if transfer.Write {
		function = rep.write
	}
	switch {
	case s.err != nil:
		return nil, s.err
	case rep.extent != 0 && function == 0 && size != t.layout.Size():
		return nil, fail(mpiErrConversion, "%q has no conversion function, but changes the size of the data", rep.name)
	case rep.extent != 0 && function == 0:
		return nil, nil
	case buffer.Memory != datatype.Host:
		return nil, fail(mpiErrBuffer, "device memory can be read and written only in the native representation")
	}
	stored := make([]byte, size*d.count)
	elements, _ := t.layout.Elements(buffer.Size())
	run := func() error {
		if function != 0 {
			return l.callConversion(rep, function, d, elements, stored)
		}
		l.convertExternal(t.layout, d.count, buffer, t.layout.ElementBytes(elements), stored, transfer.Write)
		return nil
	}
	transfer.Buffer = datatype.Of(stored)
	if transfer.Write {
		err = run()
	} else if done = run; function != 0 {
		done = l.holdingType(t, run)
	}
	transfer.Count = func(moved int) int {
		elements = s.elementsIn(t.layout, moved)
		return t.layout.ElementBytes(elements)
	}
	return done, err
}

// holdingType keeps the handle of t valid until the function that it returns has run.
func (l *Library) holdingType(t *dtype, run func() error) func() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	t.refs++
	return func() error {
		err := run()
		l.mu.Lock()
		defer l.mu.Unlock()
		l.releaseType(t)
		return err
	}
}

// callConversion has the program convert the first so many basic elements of d.
func (l *Library) callConversion(rep *datarep, function address, d data, elements int, stored []byte) error {
	if !bool(rep.large) && elements > math.MaxInt32 {
		return fail(mpiErrValueTooLarge, "%d elements do not fit an int; use MPI_Register_datarep_c", elements)
	}
	code := l.host.Call(uintptr(function), [6]int64{int64(d.base), int64(d.dtype), int64(elements), int64(addressOfBytes(stored)), 0, int64(rep.state)})
	runtime.KeepAlive(stored)
	if code != mpiSuccess {
		return fail(mpiErrConversion, "the conversion function of %q returned %d", rep.name, code)
	}
	return nil
}
