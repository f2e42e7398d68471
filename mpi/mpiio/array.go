package mpiio

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/mpi/file"
	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/internal/bridge"
	"github.com/gompi/gompi/mpi/internal/npy"
)

// WriteArray is collective. It stores a distributed array in NumPy's .npy format. The View holds
// the elements of this rank's box, in row-major order. Each element of the array must be in exactly one box.
//
// The file is replaced in one step or not at all, and is durable when the call returns. If the job is
// killed at any moment, path holds the old array or the new one, and the next write clears what was left beside it.
//
// A struct becomes a structured type, with the names of its fields or those of their `npy:"name"`
// tags. If T is an array, such as [3]float64, its dimensions follow those of p.Global in the file.
func WriteArray[T any](c *mpi.Comm, path string, p Part, local mpi.View[T]) error {
	a := newArray("WriteArray", path, p, local, false)
	return withGroup(c, a.call, a.buffer.Size(), a.write)
}

// ReadArray is collective. It fills local with this rank's box of the array in an .npy file. The
// boxes need not be those of the write, and may overlap or leave parts out.
//
// The file may have either byte order, and Fortran's order of dimensions. Its shape must be
// p.Global and its type that of T, since values are never converted. Fields are matched by name,
// whatever their case, underscores, order and padding.
func ReadArray[T any](c *mpi.Comm, path string, p Part, local mpi.View[T]) error {
	a := newArray("ReadArray", path, p, local, true)
	return withGroup(c, a.call, a.buffer.Size(), func(g *file.Group) error { return readStored(g, a.call, path, a.err, a.read) })
}

// Shape is collective. It returns the shape of the array in an .npy file.
func Shape(c *mpi.Comm, path string) (shape []int, err error) {
	const call = "Shape"
	err = withGroup(c, call, 0, func(g *file.Group) error {
		return readStored(g, call, path, nil, func(s *stored) error {
			shape = s.Shape
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	return shape, nil
}

// withGroup makes work one call of the program, on a communicator of its own.
func withGroup(c *mpi.Comm, call string, bytes int, work func(*file.Group) error) error {
	comm := coreOf(c)
	if comm.Null() {
		return comm.Fail(call, comm.Usable())
	}
	defer comm.TimeTransfer(call, bytes, true)()
	g, err := file.Join(comm.Untimed(), call)
	if err != nil {
		return err
	}
	defer g.Leave()
	return comm.Fail(call, work(g))
}

// array is the arguments of WriteArray or ReadArray, without their type.
type array struct {
	call, path string
	part       Part
	count      int // of elements in the box
	buffer     datatype.Buffer
	goType     reflect.Type
	element    *npy.Type
	inner      []int // the shape of goType
	err        error // what is wrong with them
}

func newArray[T any](call, path string, p Part, local mpi.View[T], written bool) *array {
	a := &array{call: call, path: path, part: p, goType: reflect.TypeFor[T]()}
	if a.buffer, a.err = bridge.Buffer(local, written); a.err == nil {
		a.err = a.check(local.Len())
	}
	a.err = a.at(a.err)
	return a
}

func (a *array) check(length int) (err error) {
	if a.element, a.inner, err = npy.TypeOf(a.goType); err != nil {
		return errs.New(errs.Type, "%w", err)
	}
	if a.count, err = a.part.count(); err != nil {
		return err
	}
	if _, err := npy.Bytes(a.element.Size, slices.Concat(a.part.Global, a.inner)); err != nil {
		return errs.New(errs.Dims, "%w", err)
	}
	if len(a.part.Global) == 0 && length == 0 {
		a.count = 0
	}
	if length != a.count {
		return errs.New(errs.Count, "the View has %d elements, and %v has %d", length, a.part.box(), a.count)
	}
	return nil
}

// at adds the path to an error that is not the file system's.
func (a *array) at(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w, for %s", err, a.path)
}

// transfer moves the box p of the elements that start at a position.
func (a *array) transfer(f *file.File, position, elementSize int, p Part, t file.Transfer) (int, error) {
	layout := Layout{}
	if a.count > 0 {
		layout = Box(p)
	}
	view, err := layout.view(position, elementSize)
	if err := f.SetView(a.call, view, nil, err); err != nil {
		return 0, err
	}
	t.Call, t.Collective = a.call, true
	return f.Do(&t)
}

func (a *array) write(g *file.Group) error {
	if err := g.Agree(a.call, a.err); err != nil {
		return err
	}
	header, err := npy.Header{Type: a.element, Shape: slices.Concat(a.part.Global, a.inner)}.Encode()
	if err != nil {
		err = errs.New(errs.Type, "%v cannot be stored: %w", a.goType, err)
	}
	if different := checkSame(g, a.call, a.part.Global, fmt.Sprint(a.inner, a.element)); different != nil {
		err = different
	}
	if err := g.Agree(a.call, a.at(err)); err != nil {
		return err
	}
	if err := checkTiling(g, a.call, a.part, a.count); err != nil {
		return a.at(err)
	}
	return g.Replace(a.call, a.path, func(f *file.File) error {
		var err error
		if g.Comm().Rank() == 0 {
			_, err = f.Do(&file.Transfer{Call: a.call, Write: true, Buffer: datatype.Of(header)})
		}
		_, err = a.transfer(f, len(header), int(a.goType.Size()), a.part, file.Transfer{Write: true, Buffer: a.buffer, Err: err})
		return err
	})
}
