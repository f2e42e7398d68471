package gpu

import (
	"unsafe"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/internal/mpi/onstream"
	"github.com/gompi/gompi/mpi"
)

// Comm is a communicator that is bound to a stream, as in NCCL. Its calls check their arguments,
// enqueue themselves behind the stream's work, and return. Later work on the stream sees their
// results. Buffers are on the stream's device, and stay in use until the stream has passed the call.
//
// A call that fails later revokes the Comm on all ranks. So do the death of a rank and the
// revocation of the communicator that it was made from. No stream then waits for the Comm any
// more, the contents of its receive buffers are undefined, and Err and Stream.Synchronize return the cause.
type Comm struct{ inner *onstream.Comm }

func coreOf(c *mpi.Comm) *core.Comm { return (*core.Opaque)(c).Comm() }

// Bind returns a Comm with the ranks of c. It is collective.
func Bind(c *mpi.Comm, s *Stream) (*Comm, error) {
	var stream *onstream.Stream
	cause := s.usable()
	if cause == nil {
		stream = s.inner
	}
	inner, err := onstream.Bind(coreOf(c), stream, cause)
	if err != nil {
		return nil, fail("Bind", err)
	}
	return &Comm{inner}, nil
}

// do calls f unless c is nil, and names the call in any error.
func (c *Comm) do(call string, f func() error) error {
	if c == nil || c.inner == nil {
		return fail(call, errs.New(errs.Comm, "it is nil"))
	}
	return fail(call, f())
}

// Err returns why c has failed, or nil. It does not wait for the stream.
func (c *Comm) Err() error { return c.do("Err", func() error { return c.inner.Err() }) }

// Revoke makes c fail on all ranks, with mpi.ErrRevoked.
func (c *Comm) Revoke() error { return c.do("Revoke", func() error { return c.inner.Core().Revoke() }) }

// Free waits for the stream and releases c. It is collective, unless c has failed.
func (c *Comm) Free() error { return c.do("Free", func() error { return c.inner.Free() }) }

// bufferOf returns the memory of a slice whose elements have no pointers.
func bufferOf[T any](s []T) (datatype.Buffer, error) {
	size, err := sizeOf[T](len(s))
	b := datatype.Buffer{Base: unsafe.Pointer(unsafe.SliceData(s)), Count: size}
	if device.Holds(b.Base) {
		b.Memory = datatype.Device
	}
	return b, err
}

func message[T any](c *Comm, call string, buf []T, peer int, sending bool) error {
	return c.do(call, func() error {
		b, err := bufferOf(buf)
		if err != nil {
			return err
		}
		return c.inner.Message("gpu."+call, b, peer, sending)
	})
}

// Send enqueues a message. Messages have no tags: those between two ranks match in order. The
// stream may wait until the other has reached its Recv, so put exchanges in a Stream.Group.
func Send[T any](c *Comm, buf []T, dest int) error { return message(c, "Send", buf, dest, true) }

// Recv enqueues the receipt of a message that has exactly the size of buf.
func Recv[T any](c *Comm, buf []T, source int) error { return message(c, "Recv", buf, source, false) }

// enqueuing returns the communicator on which the blocking collectives of package mpi are enqueued.
func (c *Comm) enqueuing() *mpi.Comm {
	if c == nil || c.inner == nil {
		return nil
	}
	return (*mpi.Comm)(c.inner.Collectives.Opaque())
}

// Barrier enqueues a barrier: no rank's stream passes it before all have reached it.
func (c *Comm) Barrier() error { return c.enqueuing().Barrier() }

// Bcast enqueues [mpi.Bcast].
func Bcast[T any](c *Comm, buf []T, root int) error { return mpi.Bcast(c.enqueuing(), buf, root) }

// Reduce enqueues [mpi.Reduce].
func Reduce[T any](c *Comm, send, recv []T, op mpi.Op[T], root int) error {
	return mpi.Reduce(c.enqueuing(), send, recv, op, root)
}

// Allreduce enqueues [mpi.Allreduce].
func Allreduce[T any](c *Comm, send, recv []T, op mpi.Op[T]) error {
	return mpi.Allreduce(c.enqueuing(), send, recv, op)
}

// ReduceScatterBlock enqueues [mpi.ReduceScatterBlock].
func ReduceScatterBlock[T any](c *Comm, send, recv []T, op mpi.Op[T]) error {
	return mpi.ReduceScatterBlock(c.enqueuing(), send, recv, op)
}

// Gather enqueues [mpi.Gather].
func Gather[T any](c *Comm, send, recv []T, root int) error {
	return mpi.Gather(c.enqueuing(), send, recv, root)
}

// Scatter enqueues [mpi.Scatter].
func Scatter[T any](c *Comm, send, recv []T, root int) error {
	return mpi.Scatter(c.enqueuing(), send, recv, root)
}

// Allgather enqueues [mpi.Allgather].
func Allgather[T any](c *Comm, send, recv []T) error { return mpi.Allgather(c.enqueuing(), send, recv) }

// Allgatherv enqueues [mpi.Allgatherv]. It keeps a copy of the counts and displacements.
func Allgatherv[T any](c *Comm, send, recv []T, counts, displs []int) error {
	return mpi.Allgatherv(c.enqueuing(), send, recv, counts, displs)
}

// Alltoall enqueues [mpi.Alltoall].
func Alltoall[T any](c *Comm, send, recv []T) error { return mpi.Alltoall(c.enqueuing(), send, recv) }

// Alltoallv enqueues [mpi.Alltoallv]. It keeps a copy of the counts and displacements.
func Alltoallv[T any](c *Comm, send []T, sendCounts, sendDispls []int, recv []T, recvCounts, recvDispls []int) error {
	return mpi.Alltoallv(c.enqueuing(), send, sendCounts, sendDispls, recv, recvCounts, recvDispls)
}
