package worker

import (
	"iter"
	"maps"
	"slices"

	"github.com/gompi/gompi/internal/mpi/diag"
	"github.com/gompi/gompi/tagmatch"
)

// The methods here show the worker to those who diagnose it. They need the lock.

// Parked is a goroutine that waits in the worker, or a channel from Request.Done.
type Parked struct {
	// Requests are what it waits for. Of several, one is enough.
	Requests []*Request
	Stack    *diag.Stack
	// Serial is higher for one that has parked later.
	Serial      uint64
	Cancellable bool
	// Channel is nil for a goroutine.
	Channel chan struct{}
}

// Parked yields all that wait.
func (w *Worker) Parked() iter.Seq[Parked] {
	return func(yield func(Parked) bool) {
		for _, each := range w.waiting.parked {
			p := Parked{each.requests, &each.stack, each.parking, each.cancellable, nil}
			if each.isChannel {
				p.Channel = each.signal
			}
			if !yield(p) {
				return
			}
		}
	}
}

// MarkCancellable records that a context may end a pending request.
func (e *Engine) MarkCancellable(r *Request) { e.cold(r.op).hasContext = true }

// Cancellable reports whether a request that is waited for has had MarkCancellable.
func (e *Engine) Cancellable(r *Request) bool {
	return r.Pending() && r.op.cold != nil && r.op.cold.hasContext
}

// ShowParked lists its caller, which sleeps in a loop of its own, among the parked until end is
// called. Both take the lock.
func (w *Worker) ShowParked(cancellable bool) (end func()) {
	me := &waiter{signal: make(chan struct{}, 1), cancellable: cancellable}
	w.Do(func() { w.enlist(me, true) })
	return func() { w.Do(func() { w.wake(me) }) }
}

// CountMove records activity that no lane shows, such as the start of a wait for shared memory.
func (e *Engine) CountMove() { e.moves++ }

// Polls returns a count that rises when a caller makes progress, and one that rises when it parks.
func (w *Worker) Polls() (polls, parkings uint64) { return w.polls, w.waiting.parkings }

// Unawaited yields the pending requests for which no goroutine is parked.
func (e *Engine) Unawaited() iter.Seq[*Request] {
	return func(yield func(*Request) bool) {
		for _, op := range e.operations.all {
			awaited := op.cold != nil && slices.ContainsFunc(op.cold.waiters, func(s subscription) bool { return !s.stale() && !s.isChannel })
			if op.request != nil && !awaited && !yield(op.request) {
				return
			}
		}
	}
}

// noProbe is heldMessages.soughtPeer when no probe has looked for a message in vain.
const noProbe = AnySource - 1

// LastProbe describes what a probe that does not wait last looked for, since ForgetProbe.
func (e *Engine) LastProbe() (d Description, found bool) {
	h := &e.held
	return Description{Kind: diag.Receive, Call: "a message", Context: h.sought.Context, Peer: h.soughtPeer, Tag: int(h.sought.Tag)}, h.soughtPeer != noProbe
}

// ForgetProbe makes LastProbe find nothing.
func (e *Engine) ForgetProbe() { e.held.soughtPeer = noProbe }

// Description is what a pending request was posted with.
type Description struct {
	// Kind is diag.Send or diag.Receive, or empty for a request from Begin.
	Kind    diag.Kind
	Call    string
	Context uint64
	// Peer is an index, or AnySource. A Tag that accepts all is tagmatch.Any.
	Peer, Tag, Bytes int
}

// Describe describes a pending request.
func (e *Engine) Describe(r *Request) Description {
	d := Description{Call: r.op.call(), Context: r.comm.Context, Peer: int(r.op.peer), Tag: max(int(r.tag), tagmatch.Any), Bytes: r.bytes}
	if r.op.cold != nil && r.op.cold.hooks != nil && r.op.cold.hooks.Parts != nil {
		for _, part := range r.op.cold.hooks.Parts {
			if part.Pending() {
				return e.Describe(part)
			}
		}
	}
	if r.is(isSend) {
		d.Kind = diag.Send
	} else if r.is(isReceive) {
		d.Kind = diag.Receive
	}
	return d
}

// Unexpected yields the messages that no receive has taken, earliest first.
func (e *Engine) Unexpected() iter.Seq2[tagmatch.Ticket, *Message] { return e.held.queue.All() }

// Depths returns the number of posted receives and of unexpected messages, and the bytes of
// data that those hold.
func (e *Engine) Depths() (posted, unexpected, bytes int) {
	return e.posted.Len(), e.held.queue.Len(), e.held.bytes
}

// Eager reports whether a send of this size may finish before it is received.
func (e *Engine) Eager(peer, size int) bool { return size <= e.endpoint(peer).EagerLimit }

// NextSerial returns the place that the next send to a peer will have among its messages, from 1.
func (e *Engine) NextSerial(peer int) uint64 {
	ep := e.endpoint(peer)
	unsent := ep.sendsQueued
	if unsent > 0 && ep.sendHead.phase != queued {
		unsent--
	}
	return ep.traffic.messages + uint64(unsent) + 1
}

// Sent returns the bytes that this rank has sent through each lane.
func (e *Engine) Sent() map[string]uint64 {
	sent := map[string]uint64{}
	maps.Copy(sent, e.externals.departedSent)
	for _, ep := range e.endpoints {
		ep.addSent(sent)
	}
	return sent
}

// addSent adds an endpoint's bytes to those of each lane. The endpoint may be nil.
func (ep *endpoint) addSent(sent map[string]uint64) {
	if ep == nil || ep.Lane == nil {
		return
	}
	sent[ep.Lane.Name()] += ep.traffic.bytes - ep.traffic.remote - ep.traffic.mapped
	if ep.traffic.mapped > 0 {
		sent["cuda"] += ep.traffic.mapped
	}
	if ep.traffic.remote > 0 {
		sent[ep.Registrar.Name()] += ep.traffic.remote
	}
}

// Transit reports whether data is on its way that needs no call to get there.
func (e *Engine) Transit() bool {
	underWay := len(e.backlog) > 0 || e.remoteOperations > 0
	for _, rv := range e.rendezvous.all {
		underWay = underWay || rv.op != nil && rv.op.phase != announced
	}
	for _, ep := range e.endpoints {
		underWay = underWay || ep != nil && ep.inbound.size != 0
	}
	for _, l := range e.lanes {
		underWay = underWay || !l.Drained()
	}
	return underWay
}

// Heartbeat takes what has arrived, and then sums the worker up.
func (w *Worker) Heartbeat() (beat diag.Heartbeat) {
	w.step(allLanes)
	beat.Moves = w.moves
	for peer, ep := range w.endpoints {
		if ep == nil || ep.failure != nil || peer >= w.job.Size && !w.IsExternal(peer) {
			continue
		}
		beat.Moves += ep.traffic.messages
		if !w.onThisNode(peer) { // within a node, a message is there once it is sent
			beat.InFlight += int64(ep.traffic.messages - ep.arrivals)
		}
	}
	beat.Changes = beat.Moves + w.waiting.parkings + w.waiting.wakes
	beat.Waiting = w.HasWaiters()
	if len(w.waiting.parked) > 0 && w.waiting.pollers == 0 && w.waiting.away == 0 && !w.Transit() {
		beat.Stage = diag.Blocked
	}
	return beat
}
