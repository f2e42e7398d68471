package onstream

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/collectives/schedule"
	"github.com/gompi/gompi/internal/mpi/core"
)

// Comm is a communicator whose calls are enqueued on a stream. Messages have no tags, and match in order.
type Comm struct {
	stream *Stream
	// comm is a duplicate, so that the proxy's calls cannot come between the program's.
	comm *core.Comm
	// Collectives is a view of it whose blocking collectives are enqueued.
	Collectives *core.Comm
	fifos       *fifos
	// stopWatching ends the watch on the communicator that this one was made from.
	stopWatching func()

	freed   bool // guarded by stream.enqueuing
	failure atomic.Pointer[error]
}

// Bind makes a Comm. It is collective, and fails on all ranks or none. Cause is this rank's
// reason to fail, if it has one, and s may then be nil.
func Bind(parent *core.Comm, s *Stream, cause error) (*Comm, error) {
	if err := parent.CheckIntra(); err != nil {
		return nil, err
	}
	dup, err := parent.Dup()
	if err != nil {
		return nil, err
	}
	if cause == nil {
		cause = s.Acquire(dup.Job)
	}
	c := &Comm{stream: s, comm: dup}
	if err = Agree(dup, "Bind", cause); err == nil {
		c.fifos, err = openFIFOs(dup, s.Device)
	}
	if err != nil {
		if cause == nil {
			err = errors.Join(err, s.Release())
		}
		return nil, errors.Join(err, dup.Free())
	}
	c.Collectives = dup.Intercepted(c.collective)
	w := dup.Job.Worker
	w.Do(func() { c.stopWatching = w.AtRevoke(parent.Context, dup.RevokeLocked) })
	return c, nil
}

// Agree returns cause if it is not nil, and otherwise an error if that of another rank is not.
func Agree(c *core.Comm, name string, cause error) error {
	failed, err := failedRanks(c, name, cause == nil)
	if len(failed) > 0 {
		err = errs.New(errs.Other, "it has failed on rank %d", failed[0])
	}
	return cmp.Or(cause, err)
}

// agreeOnNode reports whether ok is set on all the given ranks. It is collective.
func agreeOnNode(c *core.Comm, name string, locals []int, ok bool) (bool, error) {
	failed, err := failedRanks(c, name, ok)
	return err == nil && !slices.ContainsFunc(locals, func(rank int) bool { return slices.Contains(failed, rank) }), err
}

// failedRanks returns the ranks on which ok is not set. It is collective.
func failedRanks(c *core.Comm, name string, ok bool) (failed []int, err error) {
	mine := []byte{0}
	if ok {
		mine[0] = 1
	}
	all, err := c.Allgather(name, mine)
	if err != nil {
		return nil, err
	}
	for rank, flag := range all {
		if flag == 0 {
			failed = append(failed, rank)
		}
	}
	return failed, nil
}

// Core returns the communicator that carries the calls.
func (c *Comm) Core() *core.Comm { return c.comm }

// Err returns why the communicator can no longer be used, or nil.
func (c *Comm) Err() error {
	if cause := c.failure.Load(); cause != nil {
		return *cause
	}
	if err := Fault(c.comm); err != nil {
		return c.fail(err)
	}
	return nil
}

// Fault returns why no rank should wait for another of c: it is revoked, a member has failed,
// or the job has ended.
func Fault(c *core.Comm) (err error) {
	c.Job.Worker.Do(func() { err = c.Fault() })
	return err
}

// hasNewFault reports whether the next Err would revoke the communicator. It needs the worker's lock.
func (c *Comm) hasNewFault() bool { return c.failure.Load() == nil && c.comm.Fault() != nil }

// fail revokes the communicator for a cause, and returns the first that it has had.
func (c *Comm) fail(cause error) error {
	if c.failure.CompareAndSwap(nil, &cause) {
		_ = c.comm.RevokeFor(cause) // it returns cause
	}
	return *c.failure.Load()
}

// usable is Err for a call that is about to be enqueued. It leaves new failures to the proxy.
func (c *Comm) usable() error {
	if cause := c.failure.Load(); cause != nil {
		return *cause
	}
	return c.comm.Usable()
}

// Tag checks that a buffer is on the stream's device, and has the library work on it within the stream.
func (s *Stream) Tag(b *datatype.Buffer) error {
	if b.Size() == 0 || b.Memory == datatype.Host {
		return nil
	}
	span, _, err := device.SpanOf(*b)
	if err == nil && span.Region.Device != device.Device(s.Device) {
		err = errs.New(errs.Buffer, "a buffer is on device %d, but the stream is on device %d", span.Region.Device.Info().Index, s.Device.Info().Index)
	}
	b.Memory = s.memory
	return err
}

// Message enqueues a send or a receive of a contiguous buffer. The two sides have the same size.
func (c *Comm) Message(name string, b datatype.Buffer, peer int, sending bool) error {
	t, size := &core.Transfer{Call: name, Buffer: b, Peer: peer}, b.Size()
	err := cmp.Or(c.usable(), c.comm.Check(t, false), c.stream.Tag(&t.Buffer))
	if err == nil && size > 0 && b.Memory == datatype.Host {
		err = errs.New(errs.Buffer, "the buffer is not in device memory")
	}
	if err != nil || peer == core.ProcNull {
		return err
	}
	next := call{comm: c}
	// The host announces a short message's size in its place, so sizes that differ are found either way.
	var announced []byte
	if f := c.fifos.with(peer); f != nil && size <= maxShort {
		next.short, announced = &shortMessage{f, b.Base, size, sending}, binary.LittleEndian.AppendUint64(nil, uint64(size))
		t.Buffer = datatype.Of(announced)
	}
	if sending {
		next.start = func() *core.Request { return c.comm.Isend(t, nil) }
		return c.stream.add(next)
	}
	next.start = func() *core.Request { return c.comm.Irecv(t, nil) }
	next.check = func(status core.Status) error {
		if status.Bytes != t.Buffer.Size() || announced != nil && binary.LittleEndian.Uint64(announced) != uint64(size) {
			return errs.New(errs.Count, "%s: the message from rank %d is not of the %d bytes that rank %d expects", name, peer, size, c.comm.Rank())
		}
		return nil
	}
	return c.stream.add(next)
}

func (c *Comm) collective(name string, given *schedule.Call) error {
	own, err := c.stream.Retain(c.comm, given)
	if err = cmp.Or(c.usable(), err); err != nil {
		return err
	}
	return c.stream.add(call{comm: c, start: func() *core.Request { return c.comm.StartCollective(name, own, nil) }})
}

// Retain checks a collective, and returns a copy to be made in a turn.
func (s *Stream) Retain(c *core.Comm, given *schedule.Call) (*schedule.Call, error) {
	own := *given
	for _, p := range [...]*schedule.Parts{&own.SendParts, &own.RecvParts} {
		p.Counts, p.Displs = slices.Clone(p.Counts), slices.Clone(p.Displs)
	}
	err := new(schedule.Operation).Prepare(&own, c.Rank(), c.Size())
	return &own, cmp.Or(err, s.Tag(&own.Send), s.Tag(&own.Recv))
}

// Free waits for the stream, and ends the communicator. It is collective, unless that has failed.
func (c *Comm) Free() error {
	s := c.stream
	s.enqueuing.Lock()
	freed := c.freed
	c.freed = true
	s.enqueuing.Unlock()
	if freed {
		return errs.New(errs.Comm, "it has been freed")
	}
	err := s.Release()
	if c.Err() == nil {
		err = errors.Join(err, c.comm.Barrier("Free")) // the peers' streams may still use this rank's FIFOs
	}
	c.comm.Job.Worker.Do(c.stopWatching)
	return errors.Join(err, c.fifos.close(), c.comm.Free())
}
