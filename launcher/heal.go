package launcher

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/internal/launcher/resume"
	"github.com/gompi/gompi/launcher/internal/control"
)

// This file keeps the link to an agent alive. When its transport breaks or falls silent, the launcher
// dials the agent's port and goes on there. That is also how it adopts an agent whose parent has failed.

const (
	// lastWordsTime is how long the output of an agent that has died may take to arrive.
	lastWordsTime = 500 * time.Millisecond
	// probeLimit is how long the launcher tries to reach a port before it does without. It tries again
	// after pauses that double up to maxProbePause.
	probeLimit    = 5 * time.Second
	maxProbePause = time.Minute
)

// healing is the state of one link's transports.
type healing struct {
	stream *resume.Conn
	// alive ends with the stream.
	alive context.Context
	// trouble holds a token while a new transport is wanted.
	trouble chan struct{}
	// redialled is set once the link has been moved to the agent's port. The command that has started the
	// agent may then end without it. Moving is set once its first transport is to give way to a tunnel.
	redialled, moving atomic.Bool
	// probed is closed once the first try for a lifeline has ended.
	probed     chan struct{}
	markProbed func()
	// unreachable is why the launcher cannot dial the agent's port.
	unreachable atomic.Pointer[error]
}

func (l *healing) init() {
	l.stream, l.trouble, l.probed = resume.NewConn(), make(chan struct{}, 1), make(chan struct{})
	l.markProbed = sync.OnceFunc(func() { close(l.probed) })
	var end func()
	l.alive, end = context.WithCancel(context.Background())
	go func() {
		<-l.stream.Done()
		end()
	}()
}

func (l *healing) wantTransport() {
	select {
	case l.trouble <- struct{}{}:
	default:
	}
}

// carry runs a host's link over a transport from now on.
func (r *run) carry(h *host, transport io.ReadWriteCloser) {
	first := !h.moving.Load()
	carry := h.stream.Attach(transport)
	go func() {
		err := carry()
		switch {
		case err == nil || first && h.moving.Load():
			return
		case !r.mayRedial(h):
			h.stream.Fail(err)
			return
		}
		h.wantTransport()
		select {
		case <-h.process.exited:
			if !h.redialled.Load() && h.process.endedWithAgent() {
				h.stream.Fail(err)
			}
		case <-h.stream.Done():
		}
	}()
}

// mayRedial reports whether an agent waits for a new transport, and is likely to be reached. The launcher
// has dialled only its own children. For the other agents it goes by their parents.
func (r *run) mayRedial(h *host) bool {
	for ; h != nil; h = r.tree.parentOf(h) {
		select {
		case <-h.connected:
		default:
			return false
		}
		if h.hello.Addresses == nil {
			return false
		}
		if h.link.Redialable() {
			return true
		}
	}
	return false
}

// keepLink watches the link of a remote host until it ends.
func (r *run) keepLink(h *host) {
	go h.link.KeepAlive(r.settings.FailureTimeout, func() {
		if r.mayRedial(h) {
			h.wantTransport()
		}
	})
	if parent := r.tree.parentOf(h); parent == nil {
		go r.holdLifeline(h)
	} else {
		go h.inheritProbe(parent)
	}
	for {
		select {
		case <-h.trouble:
			r.redial(h)
		case <-h.stream.Done():
			return
		}
	}
}

// redial gives up after a while, in case the old transport has recovered and the port is out of reach.
func (r *run) redial(h *host) {
	ctx, cancel := context.WithTimeout(h.alive, r.settings.FailureTimeout+probeLimit)
	defer cancel()
	transport, err := r.party.Redial(ctx, h.hello.Addresses, h.id, control.WordLink)
	if err != nil {
		return
	}
	h.redialled.Store(true)
	h.link.SetRedialable()
	select {
	case <-h.trouble:
	default:
	}
	r.carry(h, transport)
	if r.tree.adopt(h) {
		go r.holdLifeline(h)
	}
}

// holdLifeline keeps an idle connection to the port of one of the launcher's own children. It shows that the
// port can be reached, and tells each end at once if the other's process has died.
func (r *run) holdLifeline(h *host) {
	defer h.markProbed()
	for pause := time.Second; h.hello.Addresses != nil; pause = min(2*pause, maxProbePause) {
		ctx, cancel := context.WithTimeout(h.alive, probeLimit)
		lifeline, err := r.party.Dial(ctx, h.hello.Addresses, h.id, control.WordLifeline)
		cancel()
		if err != nil {
			h.unreachable.Store(&err)
			h.markProbed()
		} else if pause = time.Second / 4; h.watchLifeline(lifeline) {
			time.AfterFunc(lastWordsTime, func() { h.stream.Fail(io.EOF) })
			return
		}
		select {
		case <-time.After(pause):
		case <-h.stream.Done():
			return
		}
	}
}

// watchLifeline reports whether the agent has died. It closes the lifeline when the link ends, which tells the agent.
func (h *host) watchLifeline(lifeline *resume.Transport) bool {
	h.link.SetRedialable()
	h.markProbed()
	defer context.AfterFunc(h.alive, func() { lifeline.Close() })()
	return control.AwaitDeath(lifeline)
}

// inheritProbe assumes that an agent's port can be reached if its parent's can.
func (h *host) inheritProbe(parent *host) {
	defer h.markProbed()
	<-parent.probed
	if h.hello.Addresses == nil {
		return
	}
	h.unreachable.Store(parent.unreachable.Load())
	if parent.link.Redialable() {
		h.link.SetRedialable()
	}
}

// whyNoRedial explains the loss of a link that a new transport might have saved, or is empty.
func (h *host) whyNoRedial() string {
	if h.local || h.link.Redialable() {
		return ""
	}
	cause := errors.New(h.hello.NoPort)
	if err := h.unreachable.Load(); err != nil {
		cause = *err
	}
	if cause.Error() == "" {
		return ""
	}
	return " (the link could not move to the agent's own port: " + cause.Error() + ")"
}
