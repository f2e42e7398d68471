package rma

import (
	"cmp"
	"errors"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// engine is a window's view of the message engine, and the package's only use of
// it. Ranks are those of the window.
type engine struct {
	worker *worker.Worker
	comm   *core.Comm // the window's own
	wire   worker.Comm
	// ctx is the Go context of comm, and stop is closed when that ends. Both are nil without one.
	ctx      *windowContext
	stop     <-chan struct{}
	unfollow func()
}

// subContext is where a window's messages travel within its communicator.
const subContext = 4

// newEngine returns the engine of a window that is made from parent, whose Go context it follows.
func newEngine(parent *core.Comm) engine {
	e := engine{worker: parent.Job.Worker}
	if ctx := parent.GoContext(); ctx != nil {
		e.ctx = newWindowContext(ctx)
		e.stop = e.ctx.Done()
	}
	return e
}

func (e *engine) world(rank int) int { return e.comm.Group.World()[rank] }

// do runs f under the worker's lock.
func (e *engine) do(f func()) { e.worker.Do(f) }

// wait makes progress until done, which runs under the lock, returns true. It
// returns false if the worker halts first. Only a message or a notify wakes a rank
// that sleeps in it. The end of the context revokes the window, which must lead to done.
func (e *engine) wait(done func() bool) (met bool) {
	e.do(func() {
		met = e.worker.Until(done, e.stop)
		if !met && e.checkContextLocked() {
			met = e.worker.Until(done, nil)
		}
	})
	return met
}

// progress takes one step of progress.
func (e *engine) progress() { e.do(func() { e.worker.Progress() }) }

// yield lets other ranks run if they share this one's core.
func (e *engine) yield() { e.worker.Yield() }

// wake has the offload worker make progress now, unless a caller does.
func (e *engine) wake() { e.worker.Wake() }

// notify follows a store to shared memory that these world ranks may be waiting for.
func (e *engine) notify(peers []int) {
	if node := e.worker.Shared(); node != nil {
		node.NotifyAll(peers)
	} else {
		e.wake()
	}
}

// sharedMemory returns the node's shared memory, or nil.
func (e *engine) sharedMemory() lane.Shared { return e.worker.Shared() }

func (e *engine) node(rank int) int { return e.worker.Node(e.world(rank)) }

// peerMemory returns the address space of a rank that shares memory with this
// one, or nil, with the cost of a call on it and that of a message to the rank.
func (e *engine) peerMemory(rank int) (memory lane.PeerMemory, call, message lane.Cost) {
	e.do(func() {
		if route, err := e.worker.Shared().Route(e.world(rank)); err == nil {
			memory, call = e.worker.PeerMemory(e.world(rank))
			message = route.Message
		}
	})
	return memory, call, message
}

// remoteLane returns the RDMA lane that carries the messages to a world rank, or nil, and its route.
func (e *engine) remoteLane(peer int) (l lane.Registrar, route lane.Route) {
	e.do(func() { l, route = e.worker.RemoteLane(peer) })
	return l, route
}

// beginRemoteLocked returns the link for one remote operation, whose completion calls endRemoteLocked.
func (e *engine) beginRemoteLocked(l lane.Registrar, rank, bytes int) lane.Remote {
	return e.worker.BeginRemote(l, e.world(rank), bytes)
}

func (e *engine) endRemoteLocked() { e.worker.EndRemote() }

// readDevice and writeDevice wait for the device, without the lock.
func (e *engine) readDevice(dst []byte, src datatype.Buffer, offset int) (err error) {
	e.do(func() { err = e.worker.ReadDevice(dst, src, offset) })
	return err
}

func (e *engine) writeDevice(dst datatype.Buffer, offset int, src []byte) (err error) {
	e.do(func() { err = e.worker.WriteDevice(dst, offset, src) })
	return err
}

// offLock runs work, which may wait for a device, on a goroutine of its own, and
// then done under the lock.
func (e *engine) offLock(work, done func()) {
	go func() {
		work()
		e.do(done)
		e.wake()
	}()
}

// peerError is peerErrorLocked for a call of the program's, which does not hold the lock.
func (e *engine) peerError(rank int) (err error) {
	e.do(func() {
		e.checkContextLocked()
		err = e.peerErrorLocked(rank)
	})
	return err
}

// peerErrorLocked returns why a rank, or some rank of allRanks, can no longer be
// reached in this window, or nil.
func (e *engine) peerErrorLocked(rank int) error {
	switch {
	case e.worker.Faults() == 0:
		return nil
	case rank == allRanks:
		return e.comm.Fault()
	}
	return cmp.Or(e.worker.Revoked(e.comm.Context), e.worker.Failure(e.world(rank)))
}

// revoked returns why the window has been revoked, or nil.
func (e *engine) revoked() (err error) {
	e.do(func() {
		e.checkContextLocked()
		err = e.worker.Revoked(e.comm.Context)
	})
	return err
}

func (e *engine) revokeLocked(cause error) { e.comm.RevokeLocked(cause) }

// followLocked makes the revocation of parent revoke the window too.
func (e *engine) followLocked(parent *core.Comm) {
	e.unfollow = e.worker.AtRevoke(parent.Context, func(cause error) { e.worker.Revoke(e.comm.Context, cause) })
}

// contextError returns the error of the window's Go context, if it has one that has ended.
func (e *engine) contextError() error {
	if e.stop == nil {
		return nil
	}
	return e.ctx.Err()
}

// checkContextLocked revokes the window if its context has ended, and reports whether it has.
func (e *engine) checkContextLocked() bool {
	ended := e.contextError() != nil
	if ended {
		e.comm.RevokeForContext()
	}
	return ended
}

// explainLocked returns the error that the program gets for err, which is another if the end of
// the context has caused that.
func (e *engine) explainLocked(err error) error {
	cause := e.contextError()
	if cause == nil || !errors.Is(err, cause) && !errors.Is(err, errs.Revoked) && !errors.Is(err, worker.ErrAbandoned) {
		return err
	}
	e.comm.RevokeForContext()
	return errs.New(errs.Revoked, "%w; whether the window's unfinished operations have taken effect is unknown", cause)
}

// fail returns err, which may be nil, as the failure of a call.
func (e *engine) fail(call string, err error) error {
	if err != nil && e.stop != nil {
		e.do(func() { err = e.explainLocked(err) })
	}
	return e.comm.Fail(call, err)
}

// task is advanced under the lock at every step of progress, until it is done.
type task = worker.Task

func (e *engine) runLocked(t task) { e.worker.Run(t) }

// message is a send or a receive, which can be used again once it has ended.
type message struct {
	request worker.Request
	hooks   worker.Hooks
}

// init sets what runs under the lock when the message ends. That may be before
// the call that posts it returns. Source and size describe a received message.
func (m *message) init(done func(source, size int, err error)) {
	m.hooks.OnDone = func(r *worker.Request) {
		s := r.Status()
		done(s.Source, s.Bytes, r.Err())
	}
}

func (m *message) finished() bool { return !m.request.Pending() }

// context returns where the window's messages travel.
func (e *engine) context() *worker.Comm {
	if e.wire.Worker == nil {
		e.wire = worker.Comm{Context: e.comm.Context + subContext, Rank: e.comm.Rank(), Worker: e.worker}
	}
	return &e.wire
}

func (e *engine) sendLocked(m *message, rank, tag int, b datatype.Buffer) {
	m.request = worker.Request{}
	t := worker.Transfer{Buffer: b, Peer: rank, Process: e.world(rank), Tag: tag, Cancellable: e.stop != nil, Hooks: &m.hooks}
	e.worker.PostSend(e.context(), &t, &m.request)
}

func (e *engine) recvLocked(m *message, rank, tag int, b datatype.Buffer) {
	m.hooks.Allocate = nil
	t := worker.Transfer{Buffer: b, Peer: rank, Process: e.world(rank), Tag: tag, Cancellable: e.stop != nil, Hooks: &m.hooks}
	e.worker.PostRecv(e.context(), &t, &m.request)
}

// recvAnyLocked receives from any rank, into what allocate returns for the
// message's size. The failure of a rank does not end it.
func (e *engine) recvAnyLocked(m *message, tag int, allocate func(size int) datatype.Buffer) {
	m.hooks.Allocate = allocate
	t := worker.Transfer{Peer: worker.AnySource, Process: worker.AnySource, Tag: tag, Cancellable: e.stop != nil, Hooks: &m.hooks}
	e.worker.PostRecv(e.context(), &t, &m.request)
}

// matched reports whether a receive of recvAnyLocked that has ended found a sender.
func (m *message) matched() bool { return m.request.Status().Source != worker.AnySource }

func (e *engine) cancelLocked(m *message) { e.worker.Cancel(&m.request, nil) }

// pushLocked sends what the lanes hold back to coalesce.
func (e *engine) pushLocked() { e.worker.Flush() }

// userRequest is what a core.Request of a request-based operation waits for.
type userRequest = worker.Request

// adoptLocked makes the zero r pending until completeLocked is called on the result. That
// also ends the call for which beginCall has returned timed.
func (e *engine) adoptLocked(r *core.Request, call string, timed timedCall) *userRequest {
	var hooks *worker.Hooks
	if e.stop != nil {
		hooks = &worker.Hooks{OnCancel: func(error) { e.checkContextLocked() }, OnDone: func(*userRequest) { e.ctx.endCall(timed) }}
	}
	e.comm.Begin(call, hooks, r)
	return r
}

func (e *engine) completeLocked(u *userRequest, err error) { e.worker.Finish(u, e.explainLocked(err)) }
