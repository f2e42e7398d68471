package launcher

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/launcher/internal/control"
	"github.com/gompi/gompi/launcher/internal/hosts"
)

// maxConnecting bounds the number of concurrent logins.
const maxConnecting = 128

// host is one host of a running job.
type host struct {
	hosts.Host
	local bool
	ranks []control.Rank
	coreLoad

	starter starter // nil if the host is local
	process *child  // the local agent, or the ssh or srun that runs the remote one
	link    *control.Link
	hello   *control.Hello
	pids    []int // of its ranks, once they run

	interrupt *Error // names the terminating signal that its agent has got
}

// connectAll starts an agent on every host, and gives up at the first failure.
func (r *run) connectAll(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if err := r.startAgents(ctx, r.plan.hosts); err != nil {
		return err
	}
	var all sync.WaitGroup
	connecting := make(chan struct{}, maxConnecting)
	for _, h := range r.plan.hosts {
		connecting <- struct{}{}
		all.Go(func() {
			defer func() { <-connecting }()
			if err := r.connect(ctx, h); err != nil {
				cancel(&Error{Code: 1, Rank: -1, Host: h.Name, Cause: limits.Explain(err).Error()})
			}
		})
	}
	all.Wait()
	return context.Cause(ctx)
}

// connect starts the agent of one host, checks its version and reads its Hello.
func (r *run) connect(ctx context.Context, h *host) (err error) {
	if h.local {
		var terminal []*os.File
		if r.debugOn(h) != nil {
			terminal = []*os.File{os.Stdin, os.Stdout, os.Stderr}
		}
		h.process, err = startSelf("", terminal, control.AgentFlag)
	} else {
		h.process, err = h.starter.reach(ctx, h)
	}
	if err != nil {
		return err
	}
	p := h.process
	if !h.local {
		defer context.AfterFunc(ctx, p.closePipes)()
	}
	version, err := p.readGreeting(control.Greeting)
	switch {
	case err != nil:
		return fmt.Errorf("the agent did not start%s: %s", p.hint, p.failureReason(err))
	case version != control.Version:
		return fmt.Errorf("version mismatch: its gompirun speaks protocol %s and this one speaks %s%s", version, control.Version, p.hint)
	}
	if h.link, err = control.Launcher(p, p.stdin); err != nil {
		return errors.New(p.failureReason(err))
	}
	if !h.local {
		go h.link.KeepAlive(control.Heartbeat)
	}
	m, err := h.link.Receive()
	if err != nil || m.Hello == nil {
		return errors.New(p.failureReason(err))
	}
	h.hello = m.Hello
	return p.stdout.SetReadDeadline(time.Time{})
}

// disconnect closes the link, which tells the agent to clean up and exit.
func (h *host) disconnect() {
	if h.process != nil {
		h.process.closePipes()
	}
	if h.link != nil {
		h.link.Close()
	}
}

func (h *host) wait() {
	if h.process != nil {
		h.process.wait()
	}
}

// serve posts a host's messages to the event loop and collects its output, until
// its agent is done or lost.
func (r *run) serve(h *host) {
	var collectors sync.WaitGroup
	accepted := make(chan struct{}, 2*len(h.ranks)) // a token for each stream
	go func() {
		defer close(accepted)
		for range cap(accepted) {
			s, err := h.link.Accept()
			if err != nil {
				return
			}
			collectors.Go(func() { r.out.collect(s, func(err *Error) { r.post(func() { r.failJob(err) }) }) })
			accepted <- struct{}{}
		}
	}()
	for {
		m, err := h.link.Receive()
		if err != nil {
			cause := h.disconnectReason(err)
			r.post(func() { r.hostLost(h, cause) })
			for range accepted {
			}
			break
		}
		if m.Kind == control.KindDone {
			for range min(m.Count, cap(accepted)) {
				<-accepted
			}
			break
		}
		r.post(func() { r.handleAgentMessage(h, m) })
	}
	collectors.Wait()
	h.disconnect()
	r.post(func() { r.outstanding-- })
}

// disconnectReason says why a host's link ended.
func (h *host) disconnectReason(err error) string {
	h.disconnect()
	if _, ok := errors.AsType[*control.HeartbeatError](err); ok {
		h.process.kill()
		return err.Error()
	}
	h.wait()
	return h.process.exitReason()
}
