package core

import (
	"cmp"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/collectives/schedule"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// SparsePart is what a rank sends to one other in a sparse all-to-all.
type SparsePart struct {
	Peer   int
	Buffer datatype.Buffer
}

// AlltoallSparse delivers parts to ranks that do not know who sends to them.
// Allocate supplies the buffer for each part that arrives, under the worker's
// lock and on any goroutine.
//
// Each rank starts a synchronous send for each part, and probes for incoming
// messages. Once its own sends have been matched it enters a nonblocking barrier,
// and goes on probing. When the barrier completes, every send has been matched.
// The cost is one message for each part, and one barrier.
func (c *Comm) AlltoallSparse(name string, parts []SparsePart, sig uint32, allocate func(source, size int) datatype.Buffer) error {
	if c.Timed() {
		return c.timedSparse(name, parts, sig, allocate)
	}
	err := c.CheckCollective()
	if err == nil && c.Remote != nil {
		err = errs.New(errs.Comm, "it is an inter-communicator")
	}
	for _, part := range parts {
		if err == nil && uint(part.Peer) >= uint(c.Size()) {
			err = errs.New(errs.Rank, "%d is not one of the communicator's ranks, 0 to %d", part.Peer, c.Size()-1)
		}
	}
	if err == nil {
		c.w.Do(func() { err = c.exchangeSparse(name, parts, sig, allocate) })
	}
	return c.Fail(name, err)
}

func (c *Comm) timedSparse(name string, parts []SparsePart, sig uint32, allocate func(source, size int) datatype.Buffer) error {
	untimed, call := c.BeginCall(name, Waits)
	defer call.End()
	given, got := 0, 0
	for _, part := range parts {
		given += part.Buffer.Size()
		call.Gave(part.Peer, part.Buffer.Size())
	}
	call.Moved(given)
	return untimed.AlltoallSparse(name, parts, sig, func(source, size int) datatype.Buffer {
		got += size
		call.Moved(got)
		return allocate(source, size)
	})
}

// A sparseExchange is one call of AlltoallSparse.
type sparseExchange struct {
	*commCollectives
	allocate func(source, size int) datatype.Buffer
	wire     worker.Comm
	// transfer describes each message, but for its buffer and peer.
	transfer Transfer
	messages []*Request
	pending  int
	// inBarrier is set from the start of the barrier.
	inBarrier bool
	barrier   Request
	err       error
}

func (c *Comm) exchangeSparse(name string, parts []SparsePart, sig uint32, allocate func(source, size int) datatype.Buffer) error {
	t, err := c.beginBlocking()
	if err != nil {
		return err
	}
	// A rank can be only one exchange ahead of another, so two tags keep them apart.
	t.sparse++
	x := &sparseExchange{commCollectives: t, allocate: allocate, wire: worker.Comm{Context: t.Context, Rank: c.rank, Worker: c.w}}
	x.transfer = Transfer{Call: name, Tag: schedule.ReservedTag + t.sparse%2, Sig: sig, Cancellable: c.stop != nil, Hooks: &Hooks{OnDone: x.ended}}
	for _, part := range parts {
		send := x.transfer
		send.Buffer, send.Peer, send.Process, send.Sync = part.Buffer, part.Peer, c.peers[part.Peer], true
		c.w.PostSend(&x.wire, &send, x.newMessage())
	}
	completed := c.w.Until(func() bool { return x.serve(c) }, c.stop)
	if completed {
		err = cmp.Or(x.barrier.Err(), x.fault())
	} else if fault := x.fault(); fault != nil {
		err = fault
	} else {
		c.RevokeForContext()
		err = c.collectiveCancelled()
	}
	for _, r := range x.messages {
		if err != nil {
			c.w.Cancel(r, nil)
		}
		c.awaitPart(r)
	}
	if x.inBarrier {
		c.awaitPart(&x.barrier)
		if x.barrier.Err() == nil && x.err == nil {
			err = nil // the exchange completed before the failure or cancellation
		}
	}
	t.busy = c.held
	return cmp.Or(err, x.err)
}

// awaitPart waits for a message or the barrier of an exchange, which c's context can cut short.
func (c *Comm) awaitPart(r *Request) {
	if !c.w.Await(r, c.stop) {
		c.RevokeForContext()
		c.w.Cancel(r, c.ctx.Err())
		c.w.Await(r, nil)
	}
}

func (x *sparseExchange) newMessage() *Request {
	r := x.comm.w.NewRequest()
	x.messages = append(x.messages, r)
	x.pending++
	return r
}

func (x *sparseExchange) ended(r *Request) {
	x.pending--
	x.err = cmp.Or(x.err, r.Err())
	if x.err == nil && r.Status().Cancelled {
		x.err = errs.Revoked
	}
}

// serve receives the parts that have arrived, starts the barrier when it is due,
// and reports whether the exchange is over.
func (x *sparseExchange) serve(c *Comm) bool {
	for pattern := (Transfer{Peer: AnySource, Tag: x.transfer.Tag}); ; {
		m := c.w.Claim(&x.wire, &pattern)
		if m == nil {
			break
		}
		recv := x.transfer
		recv.Buffer, recv.Message = x.allocate(int(m.Source), m.Size), m
		c.w.PostRecv(&x.wire, &recv, x.newMessage())
	}
	if x.fault() != nil {
		return true
	}
	if x.pending == 0 && !x.inBarrier {
		x.inBarrier = true
		_ = x.blocking.prepare(c, &schedule.Call{Kind: schedule.Barrier}) // cannot fail: a barrier has no arguments
		if ended, err := x.queue.start(x.transfer.Call, &x.blocking); ended {
			x.barrier.FinishWith(&x.wire, x.transfer.Call, err)
		} else {
			x.queue.leaveToWorker(x.transfer.Call, &x.blocking, &x.barrier)
		}
	}
	return x.inBarrier && !x.barrier.Pending()
}
