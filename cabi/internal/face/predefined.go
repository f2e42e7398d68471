package face

import (
	"runtime"

	"github.com/gompi/gompi/internal/base/datatype"
)

// namedTypes is the length of the range that the predefined datatypes' handles lie in.
const namedTypes = mpiComplex32 - mpiDatatypeNull + 1

// basicOf describes a predefined datatype. The Fortran types have the sizes that all common compilers default to.
func basicOf(h handle) (b datatype.Basic, ok bool) {
	b.Label = int(h)
	if h != mpiByte && h != mpiPacked {
		b.ID = uint16(h)
	}
	switch h {
	case mpiCBool, mpiCxxBool:
		b.Kind = datatype.KindBool
	case mpiChar:
		b.Kind = datatype.KindInt8
		if runtime.GOARCH == "arm64" {
			b.Kind = datatype.KindUint8
		}
	case mpiSignedChar, mpiInt8T, mpiInteger1, mpiLogical1, mpiCharacter:
		b.Kind = datatype.KindInt8
	case mpiUnsignedChar, mpiUint8T, mpiByte, mpiPacked:
		b.Kind = datatype.KindUint8
	case mpiShort, mpiInt16T, mpiInteger2, mpiLogical2:
		b.Kind = datatype.KindInt16
	case mpiUnsignedShort, mpiUint16T:
		b.Kind = datatype.KindUint16
	case mpiInt, mpiInt32T, mpiWchar, mpiInteger, mpiInteger4, mpiLogical, mpiLogical4:
		b.Kind = datatype.KindInt32
	case mpiUnsigned, mpiUint32T:
		b.Kind = datatype.KindUint32
	case mpiLong, mpiLongLong, mpiInt64T, mpiAint, mpiCount, mpiOffset, mpiInteger8, mpiLogical8:
		b.Kind = datatype.KindInt64
	case mpiUnsignedLong, mpiUnsignedLongLong, mpiUint64T:
		b.Kind = datatype.KindUint64
	case mpiReal2, mpiCFloat16:
		b.Kind = datatype.KindFloat16
	case mpiBfloat16:
		b.Kind = datatype.KindBFloat16
	case mpiFloat, mpiReal, mpiReal4:
		b.Kind = datatype.KindFloat32
	case mpiDouble, mpiDoublePrecision, mpiReal8:
		b.Kind = datatype.KindFloat64
	case mpiCFloatComplex, mpiCxxFloatComplex, mpiComplex, mpiComplex8:
		b.Kind = datatype.KindComplex64
	case mpiCDoubleComplex, mpiCxxDoubleComplex, mpiDoubleComplex, mpiComplex16:
		b.Kind = datatype.KindComplex128
	case mpiComplex4:
		b.Size, b.Align = 4, 2
	case mpiLongDouble, mpiReal16, mpiInteger16, mpiLogical16:
		b.Size = 16
	case mpiCLongDoubleComplex, mpiCxxLongDoubleComplex, mpiComplex32:
		b.Size, b.Align = 32, 16
	default:
		for _, p := range pairs {
			if p.pair == h {
				b, _ = basicOf(p.value)
				index, _ := basicOf(p.index)
				b.Label, b.Index, b.IndexID = int(h), index.Kind, index.ID
				return b, true
			}
		}
		return b, false
	}
	return b, true
}

var pairs = [...]struct{ pair, value, index handle }{
	{mpiFloatInt, mpiFloat, mpiInt}, {mpiDoubleInt, mpiDouble, mpiInt}, {mpiLongInt, mpiLong, mpiInt},
	{mpi2int, mpiInt, mpiInt}, {mpiShortInt, mpiShort, mpiInt}, {mpiLongDoubleInt, mpiLongDouble, mpiInt},
	{mpi2real, mpiReal, mpiReal}, {mpi2doublePrecision, mpiDoublePrecision, mpiDoublePrecision}, {mpi2integer, mpiInteger, mpiInteger},
}

// makeNamed returns the predefined datatype h, or nil if there is none.
func (l *Library) makeNamed(h handle) *dtype {
	b, ok := basicOf(h)
	if !ok {
		return nil
	}
	layout, err := datatype.Predefined(b)
	if err != nil {
		panic(err)
	}
	t := newDtype(layout, contents{combiner: mpiCombinerNamed})
	t.handle, t.name, t.predefined = h, predefinedName(h), true
	t.committed.Store(true)
	slot := &l.named[h-mpiDatatypeNull]
	slot.CompareAndSwap(nil, t)
	return slot.Load()
}

//mpi:bind Type_get_value_index
func (l *Library) valueIndexType(value, index *dtype) handle {
	for _, p := range pairs {
		if p.value == value.handle && p.index == index.handle {
			return p.pair
		}
	}
	return mpiDatatypeNull
}
