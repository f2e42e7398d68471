// Package errs owns MPI's error classes, so that every layer can give a failure
// its class, and every binding can read it back with errors.Is or As. It imports
// nothing of gompi's, and knows no binding's error codes.
package errs

import "fmt"

// Class is a kind of failure. It is an error itself.
type Class uint8

// The classes. Their numbers travel between ranks, so a new one goes last.
// Package mpi exports a sentinel for each.
const (
	Other Class = iota
	Arg
	Buffer
	Count
	Type
	Tag
	Comm
	Rank
	Root
	Request
	Group
	Op
	Topology
	Dims
	Truncate
	Range
	Sync
	NoMemory
	Unsupported
	ProcFailed
	Revoked
	Finalized
	IO
	Spawn

	// NumClasses is the number of classes, and not one itself.
	NumClasses
)

var texts = [NumClasses]string{
	Other:       "failed",
	Arg:         "invalid argument",
	Buffer:      "invalid buffer",
	Count:       "invalid count",
	Type:        "wrong type",
	Tag:         "invalid tag",
	Comm:        "invalid communicator",
	Rank:        "invalid rank",
	Root:        "invalid root",
	Request:     "invalid request",
	Group:       "invalid group",
	Op:          "invalid operation",
	Topology:    "invalid topology",
	Dims:        "invalid dimensions",
	Truncate:    "message truncated",
	Range:       "access out of range",
	Sync:        "wrong synchronization",
	NoMemory:    "out of memory",
	Unsupported: "unsupported operation",
	ProcFailed:  "a rank has failed",
	Revoked:     "communicator revoked",
	Finalized:   "already finalized",
	IO:          "file error",
	Spawn:       "cannot start ranks",
}

func (c Class) Error() string {
	if c >= NumClasses {
		return fmt.Sprintf("unknown error class %d", uint8(c))
	}
	return texts[c]
}

// Is makes an invalid root an invalid rank too.
func (c Class) Is(target error) bool { return c == Root && target == error(Rank) }

// New returns an error of the class, followed by the formatted detail.
func New(class Class, format string, args ...any) error {
	return fmt.Errorf("%w: %w", class, fmt.Errorf(format, args...))
}
