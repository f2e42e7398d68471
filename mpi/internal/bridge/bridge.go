// Package bridge gives the packages below mpi what mpi does not export. Package mpi sets its
// variables when it is initialized. They take mpi's types as interfaces, since this package cannot import it.
package bridge

import (
	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/mpi/core"
)

// View is an mpi.View of any element type.
type View interface{ Len() int }

// Request is an *mpi.Request.
type Request interface{ Cancel() }

var (
	// Buffer returns the memory of a View, or why it cannot be read, or written.
	Buffer func(v View, written bool) (datatype.Buffer, error)
	// Core returns the request inside r.
	Core func(r Request) *core.Request
)
