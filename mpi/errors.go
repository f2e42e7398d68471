package mpi

import "github.com/gompi/gompi/internal/base/errs"

// The error classes, for [errors.Is]. They correspond to MPI_ERR_TRUNCATE and its
// like. An error that comes from another rank keeps its classes.
var (
	// ErrTruncate means that a message was longer than its receive buffer. The
	// buffer holds the start of it.
	ErrTruncate error = errs.Truncate
	// ErrType means that a type cannot be sent, or that a message was of another
	// type than its receive. Such a message is consumed, and nothing is stored.
	ErrType error = errs.Type
	// ErrRank means that a peer or root is not in the communicator.
	ErrRank error = errs.Rank
	// ErrRoot means that a root is not in the communicator, or that the ranks
	// named different ones. Such an error matches ErrRank too.
	ErrRoot error = errs.Root
	// ErrTag means that a tag is out of range.
	ErrTag error = errs.Tag
	// ErrCount means that lengths do not fit, or that a message ended within an element.
	ErrCount error = errs.Count
	// ErrBuffer means that a buffer cannot be used as given, as when send and
	// recv overlap.
	ErrBuffer error = errs.Buffer
	// ErrComm means that a communicator is nil or freed, or of the wrong kind for
	// the call.
	ErrComm error = errs.Comm
	// ErrGroup means that a group does not fit the communicator or window.
	ErrGroup error = errs.Group
	// ErrRequest means that a persistent operation or a [Message] is nil, freed,
	// still running or already received.
	ErrRequest error = errs.Request
	// ErrOp means that a reduction operation is nil, or not allowed in the call.
	ErrOp error = errs.Op
	// ErrTopology means that a communicator lacks the topology that the call needs.
	ErrTopology error = errs.Topology
	// ErrDims means that the dimensions of a grid are invalid.
	ErrDims error = errs.Dims
	// ErrArg means that an argument is invalid in a way that no other class names.
	ErrArg error = errs.Arg
	// ErrRange means that an access to a window lay outside the target's memory.
	ErrRange error = errs.Range
	// ErrSync means that a call on a window was made outside the epoch that it
	// needs, or that two blocking collectives ran at once on one communicator.
	ErrSync error = errs.Sync
	// ErrNoMemory means that the library could not get the memory that a call needs.
	ErrNoMemory error = errs.NoMemory
	// ErrUnsupported means that the call cannot be made with these ranks, this
	// memory or these settings.
	ErrUnsupported error = errs.Unsupported
	// ErrProcFailed means that a rank which the call needs has died or cannot be reached.
	ErrProcFailed error = errs.ProcFailed
	// ErrRevoked means that the communicator was revoked.
	ErrRevoked error = errs.Revoked
	// ErrFinalized means that this rank has called [Comm.Finalize] already.
	ErrFinalized error = errs.Finalized
	// ErrIO means that a file could not be used. Such an error also wraps the
	// system's cause, if there is one, so it may match [io/fs.ErrNotExist] and its like.
	ErrIO error = errs.IO
	// ErrSpawn means that [Comm.Spawn] or [Comm.Respawn] could not start the ranks.
	ErrSpawn error = errs.Spawn
	// ErrOther is the class of the library's failures that fit no other. It does
	// not match the errors of other classes.
	ErrOther error = errs.Other
)
