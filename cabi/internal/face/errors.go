package face

import (
	"errors"
	"fmt"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
)

// codedError is an error with its MPI code.
type codedError struct {
	code   int
	detail string
}

func (f *codedError) Error() string { return f.detail }

func fail(code int, format string, args ...any) error {
	return &codedError{code, fmt.Sprintf(format, args...)}
}

// fromCallback returns the error that a user's function reported, if any.
func fromCallback(code int, what string) error {
	if code == mpiSuccess {
		return nil
	}
	return fail(code, "the %s function returned %d", what, code)
}

var coreClasses = [...]int{
	errs.Other: mpiErrOther, errs.Arg: mpiErrArg, errs.Buffer: mpiErrBuffer, errs.Count: mpiErrCount,
	errs.Type: mpiErrType, errs.Tag: mpiErrTag, errs.Comm: mpiErrComm, errs.Rank: mpiErrRank, errs.Root: mpiErrRoot,
	errs.Request: mpiErrRequest, errs.Group: mpiErrGroup, errs.Op: mpiErrOp, errs.Topology: mpiErrTopology,
	errs.Dims: mpiErrDims, errs.Truncate: mpiErrTruncate, errs.Range: mpiErrRmaRange, errs.Sync: mpiErrRmaSync,
	errs.NoMemory: mpiErrNoMem, errs.Unsupported: mpiErrUnsupportedOperation, errs.ProcFailed: mpiErrProcFailed,
	errs.Revoked: mpiErrRevoked, errs.Spawn: mpiErrSpawn,
}

// codeOf returns the code that C sees for err. The library's own codes are classes.
func codeOf(err error) int {
	if err == nil {
		return mpiSuccess
	}
	if f, ok := errors.AsType[*codedError](err); ok {
		return f.code
	}
	if code := fileCodeOf(err); code != 0 {
		return code
	}
	if class, ok := errors.AsType[errs.Class](err); ok && int(class) < len(coreClasses) && coreClasses[class] != 0 {
		return coreClasses[class]
	}
	switch {
	case errors.Is(err, datatype.ErrCount), errors.Is(err, datatype.ErrOverflow):
		return mpiErrCount
	case errors.Is(err, datatype.ErrArgument):
		return mpiErrArg
	case errors.Is(err, datatype.ErrDepth):
		return mpiErrType
	}
	return mpiErrOther
}

// errorCodes holds the user's classes and codes, and the latest error of each predefined class.
type errorCodes struct {
	added         map[int]*addedCode
	latest        [mpiErrRevoked + 1]*failure
	latestOfTools [lastToolError - firstToolError + 1]*failure
}

type addedCode struct {
	class int
	text  string
}

func isPredefinedClass(code int) bool {
	return code >= mpiSuccess && code <= mpiErrAbi || code == mpiErrProcFailedPending || code == mpiErrRevoked
}

func isToolClass(code int) bool { return code >= firstToolError && code <= lastToolError }

// The classes of the tool information interface.
const firstToolError, lastToolError = 1001, 1018

func unknownCode(code int) error { return fail(mpiErrArg, "%d is not an error code", code) }

//mpi:bind Error_class
func (l *Library) errorClass(code int) (int, error) {
	if isPredefinedClass(code) || isToolClass(code) || code == mpiErrLastcode {
		return code, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if added := l.codes.added[code]; added != nil {
		return added.class, nil
	}
	return mpiErrUnknown, unknownCode(code)
}

//mpi:bind Error_string
func (l *Library) errorString(code int, dst output) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	text := className(code)
	switch added := l.codes.added[code]; {
	case added != nil:
		text = added.text
	case isToolClass(code):
		text = "an error of the tool information interface"
		if latest := l.codes.latestOfTools[code-firstToolError]; latest != nil {
			text += ", most recently in " + latest.String()
		}
	case text == "":
		return dst.putString("", 1), unknownCode(code)
	case isPredefinedClass(code) && l.codes.latest[code] != nil:
		text += ", most recently in " + l.codes.latest[code].String()
	}
	return dst.putString(text, mpiMaxErrorString), nil
}

// addCode returns a new error code of a class. It needs l.mu. A class of -1 makes the code a class itself.
func (l *Library) addCode(class int) int {
	code := int(l.environment.lastUsedCode) + 1
	for l.codes.added[code] != nil {
		code++
	}
	if class < 0 {
		class, l.environment.lastUsedCode = code, int32(code)
	}
	if l.codes.added == nil {
		l.codes.added = map[int]*addedCode{}
	}
	l.codes.added[code] = &addedCode{class: class}
	return code
}

//mpi:bind Add_error_class
func (l *Library) addErrorClass() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.addCode(-1)
}

//mpi:bind Add_error_code
func (l *Library) addErrorCode(class int) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if added := l.codes.added[class]; !isPredefinedClass(class) && (added == nil || added.class != class) {
		return mpiUndefined, fail(mpiErrArg, "%d is not an error class", class)
	}
	return l.addCode(class), nil
}

func notAdded(code int) error { return fail(mpiErrArg, "the program did not add error code %d", code) }

//mpi:bind Add_error_string
func (l *Library) addErrorString(code int, text string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	added := l.codes.added[code]
	switch {
	case added == nil:
		return notAdded(code)
	case len(text) >= mpiMaxErrorString:
		return fail(mpiErrArg, "the text has %d bytes; the limit is %d", len(text), mpiMaxErrorString-1)
	}
	added.text = text
	return nil
}

//mpi:bind Remove_error_string
func (l *Library) removeErrorString(code int) error { return l.addErrorString(code, "") }

//mpi:bind Remove_error_class(true) Remove_error_code(false)
func (l *Library) removeErrorCode(isClass bool, code int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch added := l.codes.added[code]; {
	case added == nil:
		return notAdded(code)
	case isClass != (added.class == code):
		return fail(mpiErrArg, "a class and a code are removed by different calls, and %d is the other kind", code)
	case added.text != "":
		return fail(mpiErrArg, "error code %d still has a string; call MPI_Remove_error_string first", code)
	}
	last := mpiErrLastcode
	for other, added := range l.codes.added {
		if other != code && added.class == code {
			return fail(mpiErrArg, "error class %d still has code %d", code, other)
		}
		if other != code && added.class == other {
			last = max(last, other)
		}
	}
	delete(l.codes.added, code)
	l.environment.lastUsedCode = int32(last)
	return nil
}
