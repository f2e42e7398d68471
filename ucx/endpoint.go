package ucx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// AnyTag makes Recv take a message with any tag.
const AnyTag = -1

// linger is how long Close waits for the peer to confirm what it has been sent.
const linger = 10 * time.Second

// The sub-contexts of a connection, in each direction.
const (
	messageContext = iota
	requestContext
	replyContext
	contextCount
)

// Endpoint is one end of a connection between two workers. Messages of different connections never mix.
// It must be closed, even after its peer has gone.
type Endpoint struct {
	w      *Worker
	engine *worker.Worker
	// peer is the engine's index. Each connection has its own, so the end of one is the failure of that peer.
	peer            int
	name, lane, why string
	in, out         [contextCount]worker.Comm
	close           func() error

	// Each call holds calls for reading, so that peer goes to no other connection meanwhile.
	calls   sync.RWMutex
	removed bool

	// The engine's lock guards the rest.
	begun bool
	lost  error // what a lane has reported
	// receiving counts the calls of Recv that have matched a message, and do not have all of it.
	receiving int
	parting
	service
	lastAccess int
}

func newEndpoint(w *Worker, name string, in, out uint64) *Endpoint {
	e := &Endpoint{w: w, engine: w.engine, name: name}
	for i := range uint64(contextCount) {
		e.in[i], e.out[i] = worker.Comm{Context: in + i, Worker: w.engine}, worker.Comm{Context: out + i, Worker: w.engine}
	}
	e.close = sync.OnceValue(e.shutDown)
	return e
}

// Lane returns the name of the lane that carries the connection, such as "shm" or "tcp", and a sentence on
// why it was chosen over each other. The sentence is for people, and its words may change.
func (e *Endpoint) Lane() (name, why string) {
	if e == nil {
		return "", ""
	}
	return e.lane, e.why
}

// Message is what Recv has received.
type Message struct {
	Tag  int
	Data []byte
}

// Send sends data with a tag from 0 to math.MaxInt32, and returns once data may be changed again. A long message
// waits for its Recv, and so does any while the peer holds too many that it has not received.
//
// If the context ends first, the message is withdrawn, unless the error says that it may have arrived.
func (e *Endpoint) Send(ctx context.Context, tag int, data []byte) error {
	if tag < 0 || tag > math.MaxInt32 {
		return errTag(tag)
	}
	if err := e.enter(ctx); err != nil {
		return err
	}
	defer e.calls.RUnlock()
	t := e.transfer(tag, data)
	status, err := e.engine.Send(&e.out[messageContext], &t, ctx.Done())
	return e.outcome(ctx, status, err)
}

// Recv returns the earliest message with a tag, or with AnyTag the earliest of all. Its data is the start
// of buf if it fits there, and otherwise a new slice, so buf may be nil. Messages that have arrived can still
// be received after the peer has gone.
//
// If the context ends first, no message is taken, unless the error says that one is lost.
func (e *Endpoint) Recv(ctx context.Context, tag int, buf []byte) (Message, error) {
	if tag < AnyTag || tag > math.MaxInt32 {
		return Message{}, errTag(tag)
	}
	if err := e.enter(ctx); err != nil {
		return Message{}, err
	}
	defer e.calls.RUnlock()
	t, matched := e.transfer(tag, nil), false
	t.Hooks = &worker.Hooks{
		Allocate: func(size int) datatype.Buffer {
			if size > len(buf) {
				buf = make([]byte, size)
			}
			matched = true
			e.receiving++
			return datatype.Of(buf)
		},
		OnDone: func(*worker.Request) {
			if matched {
				e.receiving--
				e.confirmIfDue()
			}
		},
	}
	status, err := e.engine.Recv(&e.in[messageContext], &t, ctx.Done())
	if err = e.outcome(ctx, status, err); err != nil {
		return Message{}, err
	}
	return Message{status.Tag, buf[:status.Bytes]}, nil
}

func errTag(tag int) error {
	return fmt.Errorf("ucx: the tag %d is not from 0 to %d", tag, math.MaxInt32)
}

// transfer is always Cancellable: a peer that has been dropped lives on, and must not reach the buffer after that.
func (e *Endpoint) transfer(tag int, data []byte) worker.Transfer {
	return worker.Transfer{Buffer: datatype.Of(data), Process: e.peer, Tag: tag, Cancellable: true}
}

// enter begins a call. Unless it fails, the caller holds e.calls for reading.
func (e *Endpoint) enter(ctx context.Context) error {
	if e == nil || e.w == nil {
		return errUnmade
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	e.calls.RLock()
	if e.removed {
		e.calls.RUnlock()
		return ErrClosed
	}
	return nil
}

// outcome returns a call's error in this package's terms.
func (e *Endpoint) outcome(ctx context.Context, status worker.Status, err error) error {
	switch {
	case err == nil && status.Cancelled:
		return ctx.Err()
	case err == nil || errors.Is(err, ErrClosed):
		return err
	case errors.Is(err, worker.ErrAbandoned):
		return fmt.Errorf("ucx: %w: %w", ctx.Err(), err)
	}
	var ended error
	e.engine.Do(func() {
		if ended = e.ended(); ended == nil && e.peerClosed { // it takes its buffers back before its link ends
			ended = ErrPeerClosed
		}
	})
	if ended == nil && errors.Is(err, errs.ProcFailed) { // a lane has failed the transfer before it reports the peer
		return fmt.Errorf("%w: %s: %w", ErrPeerLost, e.name, err)
	}
	return cmp.Or(ended, fmt.Errorf("ucx: %w", err))
}

// ended returns why the connection is over, or nil. It needs the engine's lock.
func (e *Endpoint) ended() error {
	switch failure := e.engine.Failure(e.peer); {
	case failure == nil || errors.Is(failure, ErrClosed):
		return failure
	case e.peerClosed:
		return ErrPeerClosed
	default:
		return fmt.Errorf("%w: %s: %w", ErrPeerLost, e.name, cmp.Or(e.lost, failure))
	}
}

// Close ends the connection, and the calls on it that still wait. It first waits up to 10 s until the peer's
// worker has all that Send has returned for. An error means that it may not.
func (e *Endpoint) Close() error {
	if e == nil || e.w == nil {
		return errUnmade
	}
	return e.close()
}

func (e *Endpoint) shutDown() (err error) {
	defer e.remove()
	if e.enter(context.Background()) != nil {
		return nil // the handshake has failed
	}
	defer e.calls.RUnlock()
	ctx, cancel := context.WithTimeout(context.Background(), linger)
	defer cancel()
	e.engine.Do(func() {
		if !e.begun {
			return
		}
		e.notify(closeTag)
		e.engine.Until(func() bool { return e.confirmed || e.ended() != nil }, ctx.Done())
		if !e.confirmed && !e.peerClosed {
			err = cmp.Or(e.ended(), fmt.Errorf("ucx: %s has not confirmed the last messages within %v", e.name, linger))
		}
	})
	return err
}

// remove ends the calls that wait, and then gives the engine's peer up.
func (e *Endpoint) remove() {
	e.engine.Do(func() {
		if e.w.endpoints[e.peer] == e {
			e.engine.FailPeer(e.peer, ErrClosed)
		}
	})
	e.calls.Lock()
	defer e.calls.Unlock()
	if !e.removed {
		e.removed = true
		e.engine.Do(func() {
			e.engine.RemovePeer(e.peer, ErrClosed)
			delete(e.w.endpoints, e.peer)
		})
	}
}
