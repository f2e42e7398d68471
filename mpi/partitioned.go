package mpi

import (
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/mpi/core"
)

// Partitioned is a persistent send or receive whose buffer is cut into equal partitions. Goroutines
// mark each partition of a send as ready when they have filled it, and it leaves at once. The
// receiver can use each of its own as soon as it has arrived.
type Partitioned struct{ inner *core.Partitioned }

// PsendInit makes a partitioned send. It matches only a [PrecvInit] with the same tag, in the order
// in which the two ranks make those calls. The communicator must not come from WithContext.
func PsendInit[T any](c *Comm, buf []T, partitions, dst, tag int) (*Partitioned, error) {
	return initPartitioned(c, &core.Transfer{Call: "PsendInit", Peer: dst, Tag: tag}, buf, partitions, false)
}

// PrecvInit makes a partitioned receive, whose partitions need not be the sender's. It takes no wildcards.
func PrecvInit[T any](c *Comm, buf []T, partitions, src, tag int) (*Partitioned, error) {
	return initPartitioned(c, &core.Transfer{Call: "PrecvInit", Peer: src, Tag: tag}, buf, partitions, true)
}

func initPartitioned[T any](c *Comm, t *core.Transfer, buf []T, partitions int, receive bool) (*Partitioned, error) {
	if err := prepare(c, t, buf); err != nil {
		return nil, err
	}
	inner, err := c.core().InitPartitioned(t, partitions, receive)
	if err != nil {
		return nil, err
	}
	return &Partitioned{inner}, nil
}

func (p *Partitioned) usable(call string) error {
	if p == nil || p.inner == nil {
		return (*core.Comm)(nil).Fail(call, errs.New(errs.Request, "it is nil"))
	}
	return nil
}

// Start starts a run, whose request ends when every partition has been sent or received. The last
// run must have ended.
func (p *Partitioned) Start() *Request {
	if p == nil || p.inner == nil {
		return finishedRequest(nil, "Start", errs.New(errs.Request, "it is nil"))
	}
	return wrapRequest(p.inner.Start(nil))
}

// Ready sends partitions, each once in a run. They must not be written again until the run has ended.
func (p *Partitioned) Ready(partitions ...int) error {
	if err := p.usable("Ready"); err != nil {
		return err
	}
	return p.inner.Ready("Ready", partitions)
}

// Arrived reports whether a partition of a receive has its data, without waiting. Between runs, all have.
func (p *Partitioned) Arrived(partition int) (bool, error) {
	if err := p.usable("Arrived"); err != nil {
		return false, err
	}
	return p.inner.Arrived("Arrived", partition)
}

// Free releases the operation, which must not be running.
func (p *Partitioned) Free() error {
	if err := p.usable("Free"); err != nil {
		return err
	}
	return p.inner.Free()
}
