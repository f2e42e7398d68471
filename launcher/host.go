package launcher

import (
	"errors"
	"sync"
	"time"

	"github.com/gompi/gompi/launcher/internal/control"
	"github.com/gompi/gompi/launcher/internal/hosts"
)

// farewellLimit is how long an agent has to confirm the end of its link.
const farewellLimit = time.Second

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
	pids    map[int]int // of its ranks, once they run

	interrupt *Error // names the terminating signal that its agent has got

	treePlace
	healing
	growth
	loginByParent loginByParent
	// connected is closed once link and hello are set, and disconnected once the link has been closed.
	connected, disconnected chan struct{}
	disconnecting           sync.Once
}

// init prepares a host for the start of its agent.
func (h *host) init() {
	h.healing.init()
	h.pids, h.copied = map[int]int{}, map[string]bool{}
	h.connected, h.disconnected, h.loginByParent.agentEnded = make(chan struct{}), make(chan struct{}), make(chan struct{})
}

// disconnect begins to close the link, which tells the agent to clean up and exit.
func (h *host) disconnect() {
	if h.stream == nil {
		return
	}
	h.disconnecting.Do(func() {
		go func() {
			defer close(h.disconnected)
			if h.link != nil {
				h.stream.Shutdown(farewellLimit)
			}
			h.stream.Close()
			if h.process != nil {
				h.process.closePipes()
			}
		}()
	})
}

// wait follows disconnect, and returns once the agent's process has ended. An agent waits for those that
// it has started.
func (h *host) wait() {
	if h.stream == nil {
		return
	}
	<-h.disconnected
	if h.process != nil && !h.process.byParent() {
		h.process.wait()
	}
}

// serve posts a host's messages to the event loop and collects its output, until
// its agent is done or lost.
func (r *run) serve(h *host) {
	var collectors sync.WaitGroup
	accepted := make(chan *control.Stream)
	go func(accepted chan<- *control.Stream) {
		defer close(accepted)
		for {
			s, err := h.link.Accept()
			if err != nil {
				return
			}
			accepted <- s
		}
	}(accepted)
	done := make(chan int, 1)
	go r.receive(h, done)
	finished, streams := false, 0
	for collected := 0; done != nil || accepted != nil && (!finished || collected < streams); {
		select {
		case s, ok := <-accepted:
			if !ok {
				accepted = nil
				break
			}
			collected++
			collectors.Go(func() { r.out.collect(s, func(err *Error) { r.post(func() { r.failJob(err) }) }) })
		case streams, finished = <-done:
			done = nil
		}
	}
	collectors.Wait()
	for _, child := range h.children {
		if finished && r.tree.parentOf(child) == h { // its link passes through this one
			<-child.disconnected
		}
	}
	h.disconnect()
	r.post(func() { r.outstanding-- })
}

// receive reads a host's link to its end. It sends done the number of output streams once the agent
// has finished, and closes it then or at the host's loss.
func (r *run) receive(h *host, done chan<- int) {
	defer r.tree.drop(h)
	for finished := false; ; {
		m, err := h.link.Receive()
		switch {
		case err != nil && finished:
			return
		case err != nil:
			cause := h.disconnectReason(err)
			r.post(func() { r.hostLost(h, cause) })
			close(done)
			return
		case m.Kind == control.KindLoginEnded && m.LoginEnd != nil:
			if child := r.tree.byID(m.Count); child != nil {
				child.loginByParent.ended(m.LoginEnd)
			}
		case finished:
		case m.Kind == control.KindDone:
			finished = true
			done <- m.Count
		default:
			r.post(func() { r.handleAgentMessage(h, m) })
		}
	}
}

// disconnectReason says why a host's link ended.
func (h *host) disconnectReason(err error) string {
	h.disconnect()
	if _, ok := errors.AsType[*control.HeartbeatError](err); ok {
		h.process.kill()
		return err.Error() + h.whyNoRedial()
	}
	<-h.disconnected
	h.process.wait()
	switch {
	case h.process.endedWithAgent():
		return h.process.exitReason()
	case h.redialled.Load(): // the command only knows of an earlier connection
		return "the agent has ended"
	}
	return h.process.exitReason() + h.whyNoRedial()
}
