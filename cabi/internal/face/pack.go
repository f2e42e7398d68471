package face

import (
	"math"

	"github.com/gompi/gompi/internal/base/datatype"
)

// advance returns the next n bytes of the packed buffer, and moves the position past them.
func advance(base address, size int, position intRef, n int) ([]byte, error) {
	start := position.load()
	switch {
	case size < 0 || start < 0:
		return nil, fail(mpiErrArg, "the packed buffer has size %d and position %d", size, start)
	case n == 0:
		return nil, nil
	case n > size-start:
		return nil, fail(mpiErrTruncate, "%d bytes at position %d do not fit a packed buffer of %d", n, start, size)
	case base < firstAddress:
		return nil, fail(mpiErrBuffer, "the packed buffer is a null pointer")
	}
	packed := (base + address(start)).bytes(n)
	if err := onHost(bytesAt(base+address(start), n)); err != nil {
		return nil, err
	}
	position.store(start + n)
	return packed, nil
}

func onHost(buffers ...datatype.Buffer) error {
	for _, b := range buffers {
		if b.Memory != datatype.Host {
			return fail(mpiErrBuffer, "this call does not take device memory")
		}
	}
	return nil
}

//mpi:bind Pack
func (l *Library) pack(src datatype.Buffer, dst address, size int, position intRef, _ *localComm) error {
	if err := onHost(src); err != nil {
		return err
	}
	packed, err := advance(dst, size, position, src.Size())
	src.Pack(packed, 0)
	return err
}

//mpi:bind Unpack
func (l *Library) unpack(src address, size int, position intRef, dst datatype.Buffer, _ *localComm) error {
	if err := onHost(dst); err != nil {
		return err
	}
	packed, err := advance(src, size, position, dst.Size())
	dst.Unpack(packed, 0)
	return err
}

//mpi:bind Pack_size
func (l *Library) packSize(big large, count int, t *dtype, _ *localComm) (int, error) {
	b, err := t.shape(count)
	if err == nil && !bool(big) && b.Size() > math.MaxInt32 {
		err = fail(mpiErrValueTooLarge, "%d bytes do not fit an int; use MPI_Pack_size_c", b.Size())
	}
	return b.Size(), err
}

// external describes a basic element in the external32 representation, which stores it as big-endian words.
type external struct {
	words            int // two in a complex number
	native, portable int // bytes in a word
	signed           bool
	longDouble       bool
}

func externalOf(b datatype.Basic) external {
	e := external{words: 1}
	switch handle(b.Label) {
	case mpiLong:
		e.portable, e.signed = 4, true
	case mpiUnsignedLong:
		e.portable = 4
	case mpiWchar:
		e.portable = 2
	case mpiLongDouble, 0: // The value in a pair has no label.
		e.longDouble = b.Kind == datatype.KindNone
	case mpiCLongDoubleComplex, mpiCxxLongDoubleComplex:
		e.words, e.longDouble = 2, true
	case mpiComplex4, mpiComplex32:
		e.words = 2
	}
	if b.Kind == datatype.KindComplex64 || b.Kind == datatype.KindComplex128 {
		e.words = 2
	}
	e.native = b.Size / e.words
	if e.portable == 0 {
		e.portable = e.native
	}
	return e
}

//mpi:bind Pack_external_size
func (l *Library) externalSize(representation string, count int, t *dtype) (int, error) {
	if representation != "external32" {
		return 0, fail(mpiErrUnsupportedDatarep, "the representation is %q, and only external32 is known", representation)
	}
	if _, err := t.shape(count); err != nil {
		return 0, err
	}
	size := 0
	t.layout.Signature(1, func(b datatype.Basic, n int) {
		e := externalOf(b)
		size += n * e.words * e.portable
	})
	return size * count, nil
}

// transferExternal checks the arguments of a conversion, and packs or unpacks d.
func (l *Library) transferExternal(representation string, d data, base address, size int, position intRef, pack bool) error {
	t, err := l.committedType(d.dtype)
	if err != nil {
		return err
	}
	b, err := t.buffer(d.base, d.count)
	if err == nil {
		err = onHost(b)
	}
	if err != nil {
		return err
	}
	n, err := l.externalSize(representation, d.count, t)
	if err != nil {
		return err
	}
	portable, err := advance(base, size, position, n)
	if err == nil {
		l.convertExternal(t.layout, d.count, b, b.Size(), portable, pack)
	}
	return err
}

// convertedAtOnce bounds the native bytes that a conversion stages.
const convertedAtOnce = 64 << 10

// convertExternal converts between the first size packed bytes of b, which is count of t, and their portable form.
func (l *Library) convertExternal(t *datatype.Type, count int, b datatype.Buffer, size int, portable []byte, pack bool) {
	scratch, offset := *onHeap(make([]byte, min(size, convertedAtOnce))), 0
	t.Signature(count, func(basic datatype.Basic, n int) {
		e := externalOf(basic)
		for words := min(n*e.words, (size-offset)/e.native); words > 0; {
			k := min(words, len(scratch)/e.native)
			native, stored := scratch[:k*e.native], portable[:k*e.portable]
			if pack {
				b.Pack(native, offset)
				l.toPortable(e, stored, native)
			} else {
				l.fromPortable(e, native, stored)
				b.Unpack(native, offset)
			}
			words, offset, portable = words-k, offset+len(native), portable[len(stored):]
		}
	})
}

// toPortable may change native.
func (l *Library) toPortable(e external, portable, native []byte) {
	if e.longDouble || e.native != e.portable {
		for i := range len(native) / e.native {
			word := native[i*e.native:]
			if e.longDouble {
				l.host.ConvertLongDouble(uintptr(addressOfBytes(word)), true)
			}
			copy(portable[i*e.portable:][:e.portable], word)
		}
		native = portable
	}
	datatype.ReverseWords(portable, native, e.portable)
}

func (l *Library) fromPortable(e external, native, portable []byte) {
	if !e.longDouble && e.native == e.portable {
		datatype.ReverseWords(native, portable, e.portable)
		return
	}
	for i := range len(native) / e.native {
		word, stored := native[i*e.native:][:e.native], portable[i*e.portable:][:e.portable]
		datatype.ReverseWords(word[:e.portable], stored, e.portable)
		var fill byte
		if e.signed && stored[0] >= 0x80 {
			fill = 0xff
		}
		for j := e.portable; j < e.native; j++ {
			word[j] = fill
		}
		if e.longDouble {
			l.host.ConvertLongDouble(uintptr(addressOfBytes(word)), false)
		}
	}
}

//mpi:bind Pack_external
func (l *Library) packExternal(representation string, src data, dst address, size int, position intRef) error {
	return l.transferExternal(representation, src, dst, size, position, true)
}

//mpi:bind Unpack_external
func (l *Library) unpackExternal(representation string, src address, size int, position intRef, dst data) error {
	return l.transferExternal(representation, dst, src, size, position, false)
}
