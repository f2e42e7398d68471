// Package agentclient is the bootstrap.Client of a rank that gompirun started.
// It owns the rank's end of the Unix socket to the agent on its host, and ends
// the process if that connection breaks. It does not read the environment, and
// never connects to another rank or host.
package agentclient

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"

	"github.com/gompi/gompi/internal/launcher/auth"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/launcher/frame"
)

var errAgentClosed = errors.New("the link to gompirun is closed")

// agentClient is the Client of a rank that gompirun started.
type agentClient struct {
	bootstrap.KVS
	job     *bootstrap.Job
	conn    *net.UnixConn
	exit    func(code int) // ends the process
	closing atomic.Bool    // the link is expected to close
	closed  chan struct{}
	fenced  chan error
	fencing sync.Mutex // one Fence at a time
	events  bootstrap.EventQueue
	// started is set once a fence has ended. No rank sends a notice before that, so an earlier
	// one is left over from the last time that this rank joined. Only receive uses it.
	started bool

	replies     sync.Map // a chan *bootstrap.Message for each request that waits, by its number
	lastRequest atomic.Uint64
}

// Dial connects to the agent and joins the job. The client calls exit to end the
// process: after Abort, when the connection breaks, or when the launcher has
// declared this rank dead.
func Dial(t bootstrap.Token, exit func(code int)) (bootstrap.Client, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: t.Address})
	if err != nil {
		return nil, fmt.Errorf("rank %d cannot reach gompirun's agent: %w", t.Rank, err)
	}
	job, err := handshake(conn, t)
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("rank %d cannot join the job: %w", t.Rank, err)
	}
	c := &agentClient{job: job, conn: conn, exit: exit, closed: make(chan struct{}), fenced: make(chan error, 1)}
	go c.receive()
	return c, nil
}

// Is reports whether c came from Dial.
func Is(c bootstrap.Client) bool {
	_, is := c.(*agentClient)
	return is
}

func handshake(conn net.Conn, t bootstrap.Token) (*bootstrap.Job, error) {
	if err := auth.Dial(conn, &t.Secret, bootstrap.AgentPurpose, t.Rank, bootstrap.AgentID); err != nil {
		return nil, err
	}
	m, err := frame.Read[bootstrap.Message](conn)
	switch {
	case err != nil:
		return nil, err
	case m.Kind == bootstrap.KindRefused:
		return nil, errors.New(m.Text)
	case m.Kind != bootstrap.KindWelcome || m.Code != bootstrap.WireVersion || m.Job == nil:
		return nil, fmt.Errorf("version mismatch: the program speaks protocol %d and gompirun speaks %d; build both from one release of gompi", bootstrap.WireVersion, m.Code)
	}
	m.Job.Rank, m.Job.Secret = t.Rank-m.Job.First, t.Secret
	return m.Job, nil
}

func (c *agentClient) receive() {
	defer close(c.closed)
	defer c.conn.Close()
	for reader := frame.NewFileReader(c.conn); ; {
		m, err := frame.Read[bootstrap.Message](reader)
		if err != nil {
			if !c.closing.Load() {
				fmt.Fprintf(os.Stderr, "gompi: rank %d lost its link to gompirun and ends: %v\n", c.job.Rank, err)
				c.exit(1)
			}
			return
		}
		c.dispatch(m, reader)
	}
}

func (c *agentClient) dispatch(m *bootstrap.Message, from *frame.FileReader) {
	switch m.Kind {
	case bootstrap.KindTable:
		c.started = true
		table, err := bootstrap.TableOf(m, from)
		if err == nil {
			c.AddTable(table)
		}
		select {
		case c.fenced <- err:
		default:
		}
	case bootstrap.KindQuery:
		go c.answer(c.events.Listener(), m)
	case bootstrap.KindPeerFailed:
		if m.Code == c.job.Process(c.job.Rank) { // as when a wrapper around it was killed
			fmt.Fprintf(os.Stderr, "gompi: the job goes on without this rank, which ends: %s\n", m.Text)
			c.exit(1)
		}
		c.events.PeerFailed(m.Code, m.Text)
	case bootstrap.KindReply:
		if reply, waits := c.replies.LoadAndDelete(m.Seq); waits {
			reply.(chan *bootstrap.Message) <- m
		}
	case bootstrap.KindNotice:
		if m.Notice != nil && c.started {
			c.events.Notice(m.Notice)
		}
	}
}

func (c *agentClient) answer(l bootstrap.Listener, query *bootstrap.Message) {
	reply := bootstrap.Message{Kind: bootstrap.KindAnswer, Seq: query.Seq}
	err := errors.New(bootstrap.InInit)
	if l != nil {
		reply.Body, err = l.Answer(query.Topic, query.Body)
	}
	if err == nil {
		err = frame.Write(c.conn, &reply)
	}
	if err != nil {
		reply.Body, reply.Text = nil, err.Error()
		_ = frame.Write(c.conn, &reply) // receive deals with a broken link
	}
}

func (c *agentClient) Job() *bootstrap.Job { return c.job }

func (c *agentClient) Fence() error {
	c.fencing.Lock()
	defer c.fencing.Unlock()
	body, err := c.TakePuts()
	if err == nil {
		err = frame.Write(c.conn, &bootstrap.Message{Kind: bootstrap.KindFence, Code: bootstrap.TableInFile, Body: body})
	}
	if err != nil {
		return fmt.Errorf("fence: %w", err)
	}
	select {
	case err := <-c.fenced:
		if err != nil {
			return fmt.Errorf("fence: %w", err)
		}
		c.events.Flush() // deliver the failures of the peers that the fence skipped
		return nil
	case <-c.closed:
		return fmt.Errorf("fence: %w", errAgentClosed)
	}
}

func (c *agentClient) Listen(l bootstrap.Listener) { c.events.SetListener(l) }

func (c *agentClient) Death(rank int) (string, bool) { return c.events.Death(rank) }

func (c *agentClient) Notify(n *bootstrap.Notice) error {
	return frame.Write(c.conn, &bootstrap.Message{Kind: bootstrap.KindNotify, Notice: n})
}

func (c *agentClient) Request(ctx context.Context, r *bootstrap.Request) (bootstrap.Reply, error) {
	seq, reply := c.lastRequest.Add(1), make(chan *bootstrap.Message, 1)
	c.replies.Store(seq, reply)
	defer c.replies.Delete(seq)
	if err := frame.Write(c.conn, &bootstrap.Message{Kind: bootstrap.KindRequest, Seq: seq, Request: r}); err != nil {
		return nil, err
	}
	select {
	case m := <-reply:
		if m.Text != "" {
			return nil, errors.New(m.Text)
		}
		return m.Table, nil
	case <-c.closed:
		return nil, errAgentClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *agentClient) Report(topic string, body []byte) error {
	return frame.Write(c.conn, &bootstrap.Message{Kind: bootstrap.KindReport, Topic: topic, Body: body})
}

func (c *agentClient) Abort(code int, cause string) {
	if c.sendLast(&bootstrap.Message{Kind: bootstrap.KindAbort, Code: code, Text: cause}) != nil {
		fmt.Fprintf(os.Stderr, "gompi: rank %d aborted: %s\n", c.job.Rank, cause)
	}
	c.exit(bootstrap.FailureCode(code))
}

func (c *agentClient) Finalize() error {
	defer c.DropTables()
	return c.sendLast(&bootstrap.Message{Kind: bootstrap.KindFinalize})
}

// sendLast sends the rank's last message and waits until the agent has it.
func (c *agentClient) sendLast(last *bootstrap.Message) error {
	if c.closing.Swap(true) {
		<-c.closed
		return errAgentClosed
	}
	if err := frame.Write(c.conn, last); err != nil {
		c.conn.Close()
		return err
	}
	<-c.closed
	return nil
}
