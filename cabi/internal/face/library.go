// Package face implements the C functions of MPI over the core. It owns the
// handles and what only the C interface has: attributes, info objects, error
// handlers and error codes. It is pure Go and must not import "C": what it needs
// of C comes through Host, and only memory.go reads or writes C's memory by address.
//
// A method of Library marked "//mpi:bind NAME" implements MPI_NAME in all of its
// forms: int and large-count, and blocking, nonblocking and persistent. The
// generator reads the method's signature and writes the code that checks and
// converts the C arguments to its parameters and stores its results. The rules,
// one for each type of parameter, are in cabi/internal/gen/thunk.go.
package face

import (
	"sync"
	"sync/atomic"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/mpi/core"
)

// Host is the C side of the library.
type Host interface {
	// Call calls a C function whose arguments are integers and pointers.
	Call(function uintptr, arguments [6]int64) int
	// CallHandler has this thread call an error handler once the current call has left Go.
	CallHandler(function uintptr, object int64, code int)
	// ReleaseClosure ends the life of a function that is a layer's closure. See closure.go.
	ReleaseClosure(function uintptr)
	// PinThread asks that this thread's later calls come through Library.Serve, or no longer do. Host may decline.
	PinThread(pinned bool)
	// CacheWorldPhase lets C answer MPI_Initialized, and then MPI_Finalized, with true.
	CacheWorldPhase(finalized bool)
	// Allocate returns memory from C's heap, or 0.
	Allocate(size, alignment int) uintptr
	Free(memory uintptr)
	// Getenv reads C's environment, which the program may have changed since Go copied it.
	Getenv(name string) string
	// FlushStreams flushes C's stdio, and the units of gfortran's library.
	FlushStreams()
	// Thread identifies the calling thread.
	Thread() uintptr
	// CacheComm lets C answer MPI_Comm_rank and MPI_Comm_size itself; size 0 removes the entry. Calls must not overlap.
	CacheComm(comm int64, rank, size int)
	// CacheScalarSizes lets C answer MPI_Type_size for the predefined scalars, whose sizes are indexed from MPI_DATATYPE_NULL.
	CacheScalarSizes(sizes []uint8)
	// Direct returns the one Direct.
	Direct() *Direct
	// Reduce is a reduction kernel for the predefined types that Go cannot compute with.
	Reduce(op, datatype int64, dst, a, b uintptr, bytes int)
	// ConvertLongDouble converts in place between long double and IEEE binary128.
	ConvertLongDouble(value uintptr, toQuad bool)
}

// Library is the state behind the C interface: one rank, and the objects that its handles name.
type Library struct {
	host    Host
	direct  *Direct
	poster  receivePoster
	regions regions

	// joining is held to join or leave the job. holders counts what keeps the process in it: the
	// open sessions, and the world model from MPI_Init to MPI_Finalize.
	joining sync.Mutex
	holders int
	// Each is uninitialized, running or finalized: in any job, and in the world model.
	phase, worldPhase atomic.Int32

	job           *core.Job
	world, self   *comm
	parent        *comm // nil unless the job was spawned
	threadLevel   int
	mainThread    uintptr
	checked       bool        // the job runs under gompirun --check
	interruptible atomic.Bool // a receive has been made that a failure can leave pending; see interrupted.go
	environment   environment
	sendBuffer    bsendBuffer

	comms       table[comm]
	groups      table[group]
	dtypes      table[dtype]
	ops         table[op]
	wins        table[win]
	files       table[openFile]
	infos       table[info]
	errhandlers table[errhandler]
	keyvals     table[keyval]
	messages    table[message]
	requests    requestTable
	streams     table[stream]
	enqueued    table[enqueuedRequest]
	sessions    table[session]
	tools       tools

	named          [namedTypes]atomic.Pointer[dtype] // the predefined datatypes, made on first use
	scalarSizes    [namedTypes]uint8
	builtinOps     [mpiNoOp - mpiOpNull + 1]op
	builtinHandler [mpiErrorsReturn - mpiErrhandlerNull + 1]errhandler
	envInfo        info

	// mu guards what follows, and names, attributes, hints, error handlers and reference counts
	// everywhere. It is never held while C runs a callback or while the core waits.
	mu             sync.Mutex
	codes          errorCodes
	fortran        fortran
	sessionOfGroup map[*group]*session
	fortranTypes   map[[3]int]*dtype
	datareps       []*datarep // those that the program has registered
	nullFile       object     // has the default error handler of files
}

const (
	uninitialized = iota
	running
	finalized
)

// New returns a library that has not been initialized.
func New(host Host) *Library {
	l := &Library{host: host, direct: host.Direct(), sessionOfGroup: map[*group]*session{}}
	l.sessions.kind, l.tools.objects.kind = kindSession, kindTool
	l.comms.kind, l.groups.kind, l.dtypes.kind, l.ops.kind, l.wins.kind = kindComm, kindGroup, kindDatatype, kindOp, kindWin
	l.infos.kind, l.errhandlers.kind, l.keyvals.kind, l.messages.kind = kindInfo, kindErrhandler, kindKeyval, kindMessage
	l.streams.kind, l.enqueued.kind = kindStream, kindStream+maxSlots/2
	l.files.kind, l.nullFile = kindFile, object{handle: mpiFileNull, kind: kindFile, handler: &l.builtinHandler[mpiErrorsReturn-mpiErrhandlerNull]}
	l.requests.init()
	l.environment.lastUsedCode = mpiErrLastcode
	for i := range l.scalarSizes {
		if b, ok := basicOf(mpiDatatypeNull + handle(i)); ok && b.Index == datatype.KindNone {
			l.scalarSizes[i] = uint8(max(b.Size, b.Kind.Size()))
		}
	}
	for i := range l.builtinHandler {
		l.builtinHandler[i].handle = mpiErrhandlerNull + handle(i)
	}
	for h, builtin := range builtinOps {
		l.builtinOps[h] = op{handle: mpiOpNull + handle(h), builtin: builtin, commutes: handle(h) < mpiReplace-mpiOpNull}
	}
	return l
}
