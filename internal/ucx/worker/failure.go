package worker

import (
	"github.com/gompi/gompi/internal/base/errs"
)

// failureState is the engine's record of what can no longer succeed.
type failureState struct {
	// faults counts the failures, revocations and the like. Each makes every Comm check its
	// context once more, after which those that it did not touch are as fast as before.
	faults   uint64
	failures int
	halted   error
	revoked  revokedSet
	atRevoke map[uint64][]*func(cause error) // by context/SubContexts
	broken   []brokenPeer                    // reported by a lane during the current Poll

	// OnLost and OnRevoke, if set, run under the lock after a lane has lost a peer or a
	// peer's notice has revoked a context.
	OnLost   func(peer int, cause error)
	OnRevoke func(context uint64, r Revocation)
}

type brokenPeer struct {
	peer  int
	cause error
}

// Faults returns a count that rises whenever a peer fails or a context is revoked. A
// layer that has found nothing wrong need not look again until it does.
func (e *Engine) Faults() uint64 { return e.faults }

// NoteFault raises Faults, for a fault that another layer keeps the record of.
func (e *Engine) NoteFault() { e.faults++ }

// Halted returns the cause given to Halt, or nil.
func (e *Engine) Halted() error { return e.halted }

// Failures returns how many peers have failed.
func (e *Engine) Failures() int { return e.failures }

// Failure returns why a peer cannot be reached, or nil.
func (e *Engine) Failure(peer int) error {
	if ep := e.endpoints[peer]; ep != nil {
		return ep.failure
	}
	return e.halted
}

// unusable returns why c's context can no longer be used, or nil.
func (e *Engine) unusable(c *Comm) error {
	if c.checked == e.faults {
		return nil
	}
	err := e.Revoked(c.Context)
	if err == nil && c.interceptor == nil {
		c.checked = e.faults
	}
	return err
}

// unreachable returns why no further message can come for a receive or probe, or nil.
func (e *Engine) unreachable(op *operation) error {
	c := op.request.comm
	switch err := e.unusable(c); {
	case err != nil:
		return err
	case op.peer != AnySource:
		return e.Failure(int(op.peer))
	case c.Owner != nil && e.failures > 0 && !op.outlastsFailures():
		return c.Owner.FailedSender()
	}
	return nil
}

// failIfUnreachable fails a receive or probe that is about to wait for what cannot come.
func (e *Engine) failIfUnreachable(op *operation) bool {
	err := e.unreachable(op)
	if err != nil {
		op.request.bytes = 0
		e.end(op, err)
	}
	return err != nil
}

// failReceives ends each unmatched receive and probe that can no longer be matched.
func (e *Engine) failReceives() {
	var failing []*operation
	check := func(op *operation) {
		if err := e.unreachable(op); err != nil {
			e.setError(op, err)
			failing = append(failing, op)
		}
	}
	for _, id := range e.posted.All() {
		check(e.operations.all[id])
	}
	for _, op := range e.probes.All() {
		check(op)
	}
	e.failAll(failing)
}

// failAll withdraws operations and ends each with the error that it has been given. All
// are withdrawn before the first ends, because its hook may cancel the others.
func (e *Engine) failAll(failing []*operation) {
	for _, op := range failing {
		e.withdraw(op)
	}
	for _, op := range failing {
		e.finish(op)
	}
}

// FailPeer ends everything that needs a dead peer with cause. Messages that have arrived
// whole can still be received.
func (e *Engine) FailPeer(peer int, cause error) {
	if ep := e.endpoints[peer]; ep == nil {
		e.endpoints[peer] = &endpoint{peer: peer}
	} else if ep.failure != nil {
		return
	}
	ep := e.endpoints[peer]
	ep.failure, ep.inlineLimit = cause, -1
	e.failures++
	e.faults++
	for l := range e.lanesFor(peer) {
		l.Drop(peer, cause)
	}
	if p := e.external(peer); p != nil {
		e.externalFailed(p)
	}
	if e.devices != nil {
		e.devices.ClosePeerImports(peer)
	}
	for rv := ep.bulkHead; rv != nil; rv = rv.nextBulk {
		rv.busy--
	}
	var failing []*operation
	for op := ep.sendHead; op != nil; op = ep.sendHead {
		ep.dequeue(op)
		failing = append(failing, op)
	}
	if ep.inbound.op != nil {
		failing = append(failing, ep.inbound.op)
	}
	for _, op := range failing {
		op.phase, e.cold(op).err = moving, cause
	}
	ep.controls, ep.controlsSent, ep.bulkHead, ep.inbound = nil, 0, nil, inbound{}
	e.failAll(failing)
	if e.rendezvous.active() {
		for _, rv := range e.rendezvous.all {
			if rv.op != nil && rv.ep == ep {
				rv.fail(cause)
			}
		}
	}
	e.failReceives()
	e.worker.Wake()
}

func (e *Engine) failBroken() {
	for len(e.broken) > 0 {
		b := e.broken[0]
		e.broken = e.broken[1:]
		if !e.worker.deferLoss(b.peer, b.cause) {
			e.lose(b.peer, b.cause)
		}
	}
}

// lose fails a peer that a lane cannot reach.
func (e *Engine) lose(peer int, cause error) {
	if e.Failure(peer) != nil {
		return
	}
	if e.OnLost != nil && !e.parting(peer) {
		e.OnLost(peer, cause)
	}
	e.FailPeer(peer, errs.New(errs.ProcFailed, "lost %s: %w", e.Name(peer), cause))
}

// Halt ends every operation, now and later, with cause.
func (e *Engine) Halt(cause error) {
	if e.halted != nil {
		return
	}
	e.halted = cause
	e.faults++
	e.failReceives()
	for peer, ep := range e.endpoints {
		if ep != nil {
			e.FailPeer(peer, cause)
		}
	}
	e.discardIf(func(*Message) bool { return true })
	e.worker.Wake()
}
