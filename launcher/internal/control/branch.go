package control

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/gompi/gompi/internal/launcher/frame"
)

// An edge of the tree is a stream between two agents: the child's standard streams, or a connection to
// its port. Yamux divides it in two. One carries the child's own Link, which the parent passes through
// a tunnel in its Link without reading it. So nothing is lost when a parent dies. The other carries orders.

// Branch asks an agent to become the parent of another.
type Branch struct {
	// Setup is the child's. Its subtree has the ids from Setup.ID up to End.
	Setup Setup
	End   int
	// Login starts the child. If it is nil, the child runs already, and listens at Addresses.
	Login     *Login
	Addresses []string
}

// Login says how to start an agent on another host.
type Login struct {
	// Args is the command, such as ssh with its arguments.
	Args []string
	// Limit is how long reaching the host may take.
	Limit time.Duration
	// Preloaded is the size of the programs that the agent will be sent.
	Preloaded int64
}

// LoginFunc starts an agent and introduces it. Wait returns once its command has exited.
type LoginFunc func(ctx context.Context, l *Login, s *Setup) (stream io.ReadWriteCloser, wait func() LoginEnd, err error)

// LoginEnd is how the command that has started an agent has exited.
type LoginEnd struct {
	Reason string
	// WithAgent is set if the agent has ended, and not just the connection to it.
	WithAgent bool
}

// branchReply answers a Branch, before the tunnel's bytes.
type branchReply struct{ Error string }

// OpenTunnel has the agent become a parent, and returns the transport of the child's Link.
func (l *Link) OpenTunnel(ctx context.Context, b *Branch) (io.ReadWriteCloser, error) {
	s, err := l.Open(kindTunnel, b.Setup.ID)
	if err != nil {
		return nil, err
	}
	t := tunnel{s.stream}
	defer context.AfterFunc(ctx, func() { t.Close() })()
	var reply *branchReply
	if err = frame.Write(t, b); err == nil {
		reply, err = frame.Read[branchReply](t)
	}
	if err == nil && reply.Error != "" {
		err = errors.New(reply.Error)
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// tunnel is a stream whose Close interrupts its Read and never waits, even if the Link is stalled.
type tunnel struct{ *yamux.Stream }

func (t tunnel) Close() error {
	go t.Stream.Close()
	return t.SetDeadline(time.Unix(1, 0))
}

// child is a parent's end of an edge.
type child struct {
	id, end int
	session *yamux.Session
	orders  *WriteQueue
}

func (u *Uplink) serveTunnel(s *Stream) {
	up := tunnel{s.stream}
	defer up.Close()
	b, err := frame.Read[Branch](up)
	if err != nil {
		return
	}
	edge, err := u.reach(b)
	var c *child
	var down io.ReadWriter
	if err == nil {
		c, down, err = u.addChild(b, edge)
	}
	if err != nil {
		_ = frame.Write(up, &branchReply{err.Error()}) // only fails if the link has ended
		return
	}
	if frame.Write(up, &branchReply{}) == nil {
		go func() {
			_, _ = io.Copy(up, down) // the launcher sees the tunnel end
			up.Close()
		}()
		_, _ = io.Copy(down, up)
	}
	if !u.session.IsClosed() { // otherwise receive dismisses it
		u.removeChild(c)
	}
}

// reach starts or dials a child.
func (u *Uplink) reach(b *Branch) (io.ReadWriteCloser, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		select {
		case <-u.stream.Done():
			cancel()
		case <-ctx.Done():
		}
	}()
	if b.Login == nil {
		limited, cancel := context.WithTimeout(ctx, u.Setup.Timeout/4)
		defer cancel()
		return u.party.Dial(limited, b.Addresses, b.Setup.ID, wordBranch)
	}
	if u.login == nil {
		return nil, errors.New("an agent cannot start others on this system")
	}
	edge, wait, err := u.login(ctx, b.Login, &b.Setup)
	if err == nil {
		u.started.Go(func() {
			end := wait()
			u.Post(&Message{Kind: KindLoginEnded, Count: b.Setup.ID, LoginEnd: &end})
		})
	}
	return edge, err
}

// addChild divides an edge, and returns the part for the child's Link.
func (u *Uplink) addChild(b *Branch, edge io.ReadWriteCloser) (*child, io.ReadWriter, error) {
	session, err := yamux.Client(edge, muxConfig())
	if err != nil {
		return nil, nil, errors.Join(err, edge.Close())
	}
	link, linkErr := session.OpenStream()
	orders, ordersErr := session.OpenStream()
	u.taking.Lock()
	defer u.taking.Unlock()
	if err = errors.Join(linkErr, ordersErr); u.ended {
		err = io.ErrClosedPipe
	}
	if err != nil {
		return nil, nil, errors.Join(err, session.Close())
	}
	c := &child{b.Setup.ID, b.End, session, NewWriteQueue(orders, func() { session.Close() })}
	u.children = append(u.children, c)
	return c, link, nil
}

func (u *Uplink) removeChild(c *child) {
	c.session.Close()
	u.taking.Lock()
	defer u.taking.Unlock()
	u.children = slices.DeleteFunc(u.children, func(other *child) bool { return other == c })
}

// dismiss closes the edge when the parent's link has ended.
func (c *child) dismiss(launcherGone bool) {
	if launcherGone {
		last, _ := frame.Encode(&Message{Kind: kindLauncherGone}) // it is small
		c.orders.Send(last)
		c.orders.Flush()
	}
	c.session.Close()
}
