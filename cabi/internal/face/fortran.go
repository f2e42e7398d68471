package face

import (
	"slices"
	"strconv"
)

// These are the C functions through which bindings for Fortran, such as those in cabi/fortran,
// learn and declare the properties of their compiler.

type fortran struct {
	hints    hints             // nil until set
	booleans map[int][2]string // true and false, by size
}

// fortranKind is a sized Fortran type, with its decimal precision and range.
type fortranKind struct {
	class, size             int
	precision, decimalRange int
	handle                  handle
}

var fortranKinds = [...]fortranKind{
	{mpiTypeclassInteger, 1, 0, 2, mpiInteger1}, {mpiTypeclassInteger, 2, 0, 4, mpiInteger2},
	{mpiTypeclassInteger, 4, 0, 9, mpiInteger4}, {mpiTypeclassInteger, 8, 0, 18, mpiInteger8},
	{mpiTypeclassInteger, 16, 0, 38, mpiInteger16},
	{mpiTypeclassReal, 2, 3, 4, mpiReal2}, {mpiTypeclassComplex, 4, 3, 4, mpiComplex4},
	{mpiTypeclassReal, 4, 6, 37, mpiReal4}, {mpiTypeclassReal, 8, 15, 307, mpiReal8}, {mpiTypeclassReal, 16, 33, 4931, mpiReal16},
	{mpiTypeclassComplex, 8, 6, 37, mpiComplex8}, {mpiTypeclassComplex, 16, 15, 307, mpiComplex16},
	{mpiTypeclassComplex, 32, 33, 4931, mpiComplex32},
	{mpiTypeclassLogical, 1, 0, 0, mpiLogical1}, {mpiTypeclassLogical, 2, 0, 0, mpiLogical2}, {mpiTypeclassLogical, 4, 0, 0, mpiLogical4},
	{mpiTypeclassLogical, 8, 0, 0, mpiLogical8}, {mpiTypeclassLogical, 16, 0, 0, mpiLogical16},
}

//mpi:bind Type_match_size
func (l *Library) matchSize(class, size int) (handle, error) {
	for _, k := range fortranKinds {
		if k.class == class && k.size == size {
			return k.handle, nil
		}
	}
	return 0, fail(mpiErrArg, "type class %d has no type of %d bytes", class, size)
}

//mpi:bind Type_create_f90_integer
func (l *Library) fortranInteger(decimalRange int) (handle, error) {
	return l.fortranType(mpiTypeclassInteger, 0, decimalRange)
}

//mpi:bind Type_create_f90_real(mpiTypeclassReal) Type_create_f90_complex(mpiTypeclassComplex)
func (l *Library) fortranType(class, precision, decimalRange int) (handle, error) {
	i := slices.IndexFunc(fortranKinds[:], func(k fortranKind) bool {
		half := k.handle == mpiReal2 || k.handle == mpiComplex4 // common compilers' SELECTED_REAL_KIND never gives these
		return !half && k.class == class && k.precision >= precision && k.decimalRange >= decimalRange
	})
	if i < 0 || decimalRange == mpiUndefined && (class == mpiTypeclassInteger || precision == mpiUndefined) {
		return 0, fail(mpiErrArg, "no type has precision %d and range %d", precision, decimalRange)
	}
	made := contents{combiner: mpiCombinerF90Real, ints: []int{precision, decimalRange}}
	switch class {
	case mpiTypeclassComplex:
		made.combiner = mpiCombinerF90Complex
	case mpiTypeclassInteger:
		made.combiner, made.ints = mpiCombinerF90Integer, []int{decimalRange}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	key := [3]int{class, precision, decimalRange}
	if l.fortranTypes[key] == nil {
		t := newDtype(l.makeNamed(fortranKinds[i].handle).layout, made)
		t.handle, t.predefined = l.dtypes.add(t), true
		t.committed.Store(true)
		if l.fortranTypes == nil {
			l.fortranTypes = map[[3]int]*dtype{}
		}
		l.fortranTypes[key] = t
	}
	return l.fortranTypes[key].handle, nil
}

//mpi:bind Abi_get_fortran_info
func (l *Library) getFortranInfo() handle {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.fortran.hints == nil {
		return mpiInfoNull
	}
	return l.newInfo(slices.Clone(l.fortran.hints))
}

//mpi:bind Abi_set_fortran_info
func (l *Library) setFortranInfo(h hints) error {
	for key, size := range map[string]int{"mpi_logical_size": 4, "mpi_integer_size": 4, "mpi_real_size": 4, "mpi_double_precision_size": 8} {
		if value, ok := h.lookUp(key); ok && value != strconv.Itoa(size) {
			return fail(mpiErrAbi, "%s is %s, and gompi supports only %d", key, value, size)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.fortran.hints != nil {
		return fail(mpiErrAbi, "the properties of Fortran are already set")
	}
	l.fortran.hints = append(hints{}, h...)
	return nil
}

//mpi:bind Abi_get_fortran_booleans
func (l *Library) getFortranBooleans(size int, yes, no output) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	values, found := l.fortran.booleans[size]
	if found {
		copy(address(yes).bytes(size), values[0])
		copy(address(no).bytes(size), values[1])
	}
	return found
}

//mpi:bind Abi_set_fortran_booleans
func (l *Library) setFortranBooleans(size int, yes, no output) error {
	if !slices.Contains([]int{1, 2, 4, 8, 16}, size) {
		return fail(mpiErrArg, "no LOGICAL has %d bytes", size)
	}
	values := [2]string{string(address(yes).bytes(size)), string(address(no).bytes(size))}
	zero := string(make([]byte, size))
	if values != [2]string{"\x01" + zero[1:], zero} {
		return fail(mpiErrAbi, "gompi's logical reductions need .TRUE. to be 1 and .FALSE. to be 0")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, found := l.fortran.booleans[size]; found {
		return fail(mpiErrAbi, "the values of a LOGICAL of %d bytes are already set", size)
	}
	if l.fortran.booleans == nil {
		l.fortran.booleans = map[int][2]string{}
	}
	l.fortran.booleans[size] = values
	return nil
}
