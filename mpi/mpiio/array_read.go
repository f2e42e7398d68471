package mpiio

import (
	"cmp"
	"errors"
	"slices"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/mpi/file"
	"github.com/gompi/gompi/mpi/internal/npy"
)

// stored is an open .npy file that has all of its elements.
type stored struct {
	npy.Header
	group *file.Group
	file  *file.File
	start int // the position of the first element
}

var errReplaced = errors.New("it was replaced again and again while the ranks opened it")

// maxOpenings bounds the attempts to open a file that others are replacing.
const maxOpenings = 8

// readStored is collective. It opens a file for use, which must fail on all ranks or on none.
func readStored(g *file.Group, call, path string, failure error, use func(*stored) error) error {
	for range maxOpenings {
		f, err := g.Open(file.Config{Call: call, Path: path, Mode: file.ReadOnly, Err: failure})
		if err != nil {
			return err
		}
		header, err := g.FromRoot(call, func() ([]byte, error) {
			if g.Comm().Size() > 1 && f.Replaced(path) {
				return nil, nil // some ranks may have the old file, and some the new
			}
			return readHeader(f, call, path)
		})
		if header != nil && err == nil {
			s := &stored{group: g, file: f, start: len(header)}
			if s.Header, err = npy.Parse(header); err == nil {
				err = use(s)
			}
		}
		if err = cmp.Or(err, f.Close(call)); err != nil || header != nil {
			return err
		}
	}
	return file.Failure("read", path, errReplaced)
}

// readHeader returns all that precedes the elements, once it has checked that and the file's size.
func readHeader(f *file.File, call, path string) ([]byte, error) {
	readFirst := func(n int) ([]byte, error) {
		data := make([]byte, n)
		n, err := f.Do(&file.Transfer{Call: call, Buffer: datatype.Of(data)})
		return data[:n], err
	}
	data, err := readFirst(npy.PrefixSize)
	if err != nil {
		return nil, err
	}
	start, err := npy.DataOffset(data)
	if err != nil {
		return nil, file.Failure("read", path, err)
	}
	if data, err = readFirst(max(start, npy.PrefixSize)); err != nil {
		return nil, err
	}
	header, err := npy.Parse(data)
	if err != nil {
		return nil, file.Failure("read", path, err)
	}
	needed, _ := npy.Bytes(header.Type.Size, header.Shape) // Parse has checked it
	size, err := f.Size(call)
	if err == nil && size-start < needed {
		err = errTruncated(path, size-start, needed)
	}
	return data, err
}

func errTruncated(path string, has, needed int) error {
	return errs.New(errs.IO, "cannot read %s: it is truncated, with %d of the %d bytes of its elements", path, has, needed)
}

// plan returns how the file's elements become the program's, and the box in those elements.
func (a *array) plan(s *stored) (*npy.Conversion, Part, error) {
	conversion, inner, err := npy.NewConversion(s.Type, a.element, a.inner)
	if err != nil {
		return nil, Part{}, errs.New(errs.Type, "the elements of %s cannot be read as %v: %w", a.path, a.goType, err)
	}
	p := a.part.withInner(inner)
	if !slices.Equal(p.Global, s.Shape) {
		return nil, Part{}, errs.New(errs.Dims, "the array in %s has the shape %v, not %v", a.path, s.Shape, p.Global)
	}
	return conversion, p, nil
}

func (a *array) read(s *stored) error {
	conversion, p, err := a.plan(s)
	if err := s.group.Agree(a.call, err); err != nil {
		return err
	}
	transposed := s.Fortran && len(p.Global) > 1
	converts := a.count > 0 && (transposed || !conversion.Identity())
	t, box := file.Transfer{Buffer: a.buffer}, p
	var raw []byte
	if converts {
		raw = make([]byte, product(p.Size)*conversion.From)
		t.Buffer = datatype.Of(raw)
	}
	if transposed {
		box = p.transposed()
	}
	n, err := a.transfer(s.file, s.start, conversion.From, box, t)
	switch {
	case err != nil:
		return err
	case n < t.Buffer.Size():
		err = errTruncated(a.path, n, t.Buffer.Size())
	case converts:
		memory := file.NewMemory(s.group.Comm().Job.Worker, a.buffer)
		err = convertBox(&memory, raw, p.Size, transposed, conversion)
	}
	return s.group.Agree(a.call, err)
}

// convertedPart is how many bytes of converted elements are stored at once.
const convertedPart = 256 << 10

// convertBox stores the elements of a box in row-major order. Raw has them as the file does.
func convertBox(memory *file.Memory, raw []byte, size []int, transposed bool, conversion *npy.Conversion) error {
	count := product(size)
	if !transposed {
		size = []int{count}
	}
	// In raw the first index varies fastest, so the elements of a row lie this far apart.
	length := size[len(size)-1]
	stride := count / length * conversion.From
	part := make([]byte, min(count, max(convertedPart/conversion.To, 1))*conversion.To)
	for done, filled := 0, 0; done < count; {
		column, source := done%length, 0
		for d, row := len(size)-2, done/length; d >= 0; d-- {
			source, row = source*size[d]+row%size[d], row/size[d]
		}
		n := min(length-column, (len(part)-filled)/conversion.To)
		conversion.Apply(part[filled:][:n*conversion.To], raw[source*conversion.From+column*stride:], stride)
		done, filled = done+n, filled+n*conversion.To
		if filled == len(part) || done == count {
			if err := memory.Store(part[:filled], done*conversion.To-filled); err != nil {
				return err
			}
			filled = 0
		}
	}
	return nil
}
