package file

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/gompi/gompi/internal/base/errs"
)

// Reason refines an error's class where MPI has a class for files alone.
type Reason uint8

// The reasons. Their numbers travel between ranks.
const (
	BadMode Reason = iota + 1
	NotSame
)

// BindingCode is a binding's own number for the class of an error. An error that wraps one gives it to the other ranks.
type BindingCode uint8

func (c BindingCode) Error() string { return fmt.Sprintf("error class %d", uint8(c)) }

func (r Reason) Error() string {
	if r == BadMode {
		return "invalid mode"
	}
	return "the ranks disagree"
}

// caused is an error whose text is complete, and which also matches its causes.
type caused struct {
	text   string
	causes []error
}

func (e *caused) Error() string   { return e.text }
func (e *caused) Unwrap() []error { return e.causes }

// refuse returns an error of a class that also matches cause, without the text of cause.
func refuse(class errs.Class, cause error, format string, args ...any) error {
	return &caused{errs.New(class, format, args...).Error(), []error{class, cause}}
}

// Failure returns the error of a system call on the file that the program knows as name, or nil.
func Failure(action, name string, err error) error {
	if err == nil {
		return nil
	}
	if on, ok := errors.AsType[*fs.PathError](err); ok {
		err = on.Err
	} else if on, ok := errors.AsType[*os.LinkError](err); ok {
		err = on.Err
	}
	return errs.New(errs.IO, "cannot %s %s: %w", action, name, err)
}

// maxErrorText bounds what one rank tells the others of its error.
const maxErrorText = 16 << 10

// encodeError returns err for decodeError: a reason, an errno, a binding's code, a count of classes, those, and the text.
// The ranks of a job run one operating system, so an errno means the same to all.
func encodeError(err error) []byte {
	reason, _ := errors.AsType[Reason](err)
	errno, _ := errors.AsType[syscall.Errno](err)
	code, _ := errors.AsType[BindingCode](err)
	classes, text := errs.AppendClasses(nil, err), err.Error()
	wire := append([]byte{byte(reason), byte(errno), byte(code), byte(len(classes))}, classes...)
	return append(wire, text[:min(len(text), maxErrorText)]...)
}

// decodeError returns the error of another rank, which matches what that rank's does.
func decodeError(wire []byte, rank int) error {
	reason, errno, code := Reason(wire[0]), syscall.Errno(wire[1]), BindingCode(wire[2])
	classes, text := wire[4:][:wire[3]], string(wire[4:][wire[3]:])
	prefix := ""
	if len(classes) > 0 {
		prefix = errs.Class(classes[0]).Error() + ": "
	}
	e := &caused{fmt.Sprintf("%srank %d failed: %s", prefix, rank, strings.TrimPrefix(text, prefix)), []error{errs.WithClasses("", classes)}}
	if reason != 0 {
		e.causes = append(e.causes, reason)
	}
	if errno != 0 {
		e.causes = append(e.causes, errno)
	}
	if code != 0 {
		e.causes = append(e.causes, code)
	}
	return e
}
