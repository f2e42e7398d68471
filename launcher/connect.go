package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/resume"
	"github.com/gompi/gompi/launcher/internal/control"
)

// maxConnecting bounds the number of hosts that the launcher itself reaches at a time.
const maxConnecting = 128

// connector gets the agents of a set of hosts running, and linked to the launcher.
type connector struct {
	*run
	network string
	slots   chan struct{}
	// flat is set once an agent has failed to become a parent. The launcher then asks no other.
	flat atomic.Bool
}

// connectAll starts an agent on each of the hosts, and gives up at the first failure.
func (r *run) connectAll(ctx context.Context, hosts []*host) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if err := r.startAgents(ctx, hosts); err != nil {
		return err
	}
	for _, h := range hosts {
		h.init()
	}
	r.tree.add(hosts, r.settings.FanOut)
	c := &connector{run: r, network: resume.Network(), slots: make(chan struct{}, maxConnecting)}
	var all sync.WaitGroup
	for _, h := range hosts {
		all.Go(func() {
			if err := c.connect(ctx, h); err != nil {
				cancel(&Error{Code: 1, Rank: -1, Host: h.Name, Cause: limits.Explain(err).Error()})
			}
		})
	}
	all.Wait()
	return context.Cause(ctx)
}

// setup returns what the agent of a host is told first.
func (c *connector) setup(h *host) *control.Setup {
	s := &control.Setup{ID: h.id}
	if h.local {
		return s
	}
	s.Secret, s.Encrypt, s.Timeout = c.secret, c.settings.Encrypt, c.settings.FailureTimeout
	s.Iface, s.PortRange, s.Network, s.Relays = c.settings.Iface, c.settings.PortRange, c.network, h.children != nil
	// The agent leaves each rank a port for each of its two network lanes.
	ports, _ := setting.ParsePortRange(s.PortRange) // readSettings has checked it
	s.Listen = ports.Low == 0 || ports.High-ports.Low+1 > 2*len(h.ranks)
	return s
}

// connect links one host, through its planned parent if that works.
func (c *connector) connect(ctx context.Context, h *host) error {
	_, byLogin := h.starter.(logins)
	parent, linked := c.tree.parentOf(h), false
	var err error
	if byLogin && c.awaitParent(ctx, h, parent) && parent.User == h.User && parent.Port == h.Port {
		linked, err = c.startByParent(ctx, h, parent)
	}
	if !linked && err == nil {
		err = c.startDirectly(ctx, h, parent != nil && !byLogin)
		linked = err == nil && !byLogin && c.awaitParent(ctx, h, parent) && c.moveToParent(ctx, h, parent)
	}
	if err != nil {
		return err
	}
	if !linked {
		c.tree.adopt(h)
	}
	close(h.connected)
	if !h.local {
		go c.keepLink(h)
	}
	return nil
}

// awaitParent reports whether parent, which may be nil, is ready to become that of h. Under
// Job.KeepGoing it is so only if the launcher could adopt h.
func (c *connector) awaitParent(ctx context.Context, h, parent *host) bool {
	if parent == nil {
		return false
	}
	ready := parent.connected
	if c.job.KeepGoing {
		ready = parent.probed
	}
	select {
	case <-ready:
		return !c.flat.Load() && (!c.job.KeepGoing || parent.link.Redialable() && c.setup(h).Listen)
	case <-ctx.Done():
		return false
	}
}

// giveUpTree tells the user, once, that the launcher reaches the hosts itself.
func (c *connector) giveUpTree(ctx context.Context, h, parent *host, cause error) {
	if ctx.Err() == nil && !c.flat.Swap(true) {
		c.out.logf("warning: %s cannot reach %s, so gompirun reaches the remaining hosts itself: %v", parent.Name, h.Name, cause)
	}
}

// startByParent has another agent log in to h. If that fails, there is no error.
func (c *connector) startByParent(ctx context.Context, h, parent *host) (linked bool, err error) {
	b := &control.Branch{Setup: *c.setup(h), End: h.end, Login: c.loginTo(h)}
	b.Setup.ByParent, b.Setup.InTree = true, true
	b.Login.Limit /= 2 // the launcher's own try comes next
	tunnel, err := parent.link.OpenTunnel(ctx, b)
	if err != nil {
		c.giveUpTree(ctx, h, parent, err)
		return false, nil
	}
	h.process = h.loginByParent.child()
	if err := c.openLink(ctx, h, tunnel); err != nil {
		return false, fmt.Errorf("the agent that %s has started does not answer: %w", parent.Name, err)
	}
	return true, nil
}

// moveToParent puts the link of an agent that a scheduler has started through another.
func (c *connector) moveToParent(ctx context.Context, h, parent *host) bool {
	if h.hello.Addresses == nil {
		return false
	}
	h.moving.Store(true)
	tunnel, err := parent.link.OpenTunnel(ctx, &control.Branch{Setup: control.Setup{ID: h.id}, End: h.end, Addresses: h.hello.Addresses})
	if err != nil {
		h.moving.Store(false)
		c.giveUpTree(ctx, h, parent, err)
		return false
	}
	c.carry(h, tunnel)
	return true
}

// startDirectly starts the agent of a host as the launcher's own child.
func (c *connector) startDirectly(ctx context.Context, h *host, inTree bool) (err error) {
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if h.local {
		var terminal []*os.File
		if c.debugOn(h) != nil {
			terminal = []*os.File{os.Stdin, os.Stdout, os.Stderr}
		}
		h.process, err = startSelf("", terminal, control.AgentFlag)
	} else {
		h.process, err = h.starter.reach(ctx, h)
	}
	if err != nil {
		return err
	}
	p, setup := h.process, c.setup(h)
	setup.InTree = inTree
	if !h.local {
		defer context.AfterFunc(ctx, p.closePipes)()
	}
	stream, err := p.introduce(setup)
	if err != nil {
		return err
	}
	if err := c.openLink(ctx, h, stream); err != nil {
		return errors.New(p.failureReason(err))
	}
	return nil
}

// introduce checks the version of an agent that has just started, and sends it its Setup.
func (c *child) introduce(s *control.Setup) (io.ReadWriteCloser, error) {
	version, err := c.readGreeting(control.Greeting)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the agent did not start%s: %s", c.hint, c.failureReason(err))
	case version != control.Version:
		return nil, fmt.Errorf("version mismatch: its gompirun speaks protocol %s and this one speaks %s%s", version, control.Version, c.hint)
	}
	stream, err := control.Introduce(control.Duplex{In: c, Out: c.stdin}, s)
	if err == nil {
		err = c.stdout.SetReadDeadline(time.Time{})
	}
	if err != nil {
		return nil, errors.New(c.failureReason(err))
	}
	return stream, nil
}

// openLink begins a host's link on its first transport, and reads the agent's Hello.
func (c *connector) openLink(ctx context.Context, h *host, transport io.ReadWriteCloser) (err error) {
	if !h.local {
		limited, cancel := context.WithTimeout(ctx, cmp.Or(c.job.ConnectTimeout, defaultConnectTimeout)+c.settings.FailureTimeout)
		defer cancel()
		defer context.AfterFunc(limited, func() { h.stream.Fail(os.ErrDeadlineExceeded) })()
	}
	c.carry(h, transport)
	if h.link, err = control.Launcher(h.stream); err != nil {
		return err
	}
	m, err := h.link.Receive()
	if err != nil || m.Hello == nil {
		return cmp.Or(err, io.ErrUnexpectedEOF)
	}
	h.hello = m.Hello
	return nil
}
