package sockets

import (
	"container/list"
	"math/rand/v2"
	"net"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
)

// manyPeers is ten times a large job.
const manyPeers = 100_000

func TestPollerWithManyRails(t *testing.T) {
	p := poller{rails: map[int32]*rail{}} // without epoll, add and remove make no system call
	rails := make([]*rail, manyPeers)
	for fd := range rails {
		rails[fd] = &rail{connection: connection{fd: fd}}
		p.add(rails[fd])
	}
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(rails), func(i, j int) { rails[i], rails[j] = rails[j], rails[i] })
	for _, r := range rails[1:] {
		if got := int(p.fds[r.pollIndex].Fd); got != r.fd {
			t.Fatalf("the index of descriptor %d leads to %d", r.fd, got)
		}
		p.remove(r)
	}
	if got := p.readable(); len(got) != 1 || got[0] != rails[0] {
		t.Errorf("%d rails are left, want only descriptor %d", len(got), rails[0].fd)
	}
}

// deadlineConn is a connection that only records its deadline.
type deadlineConn struct {
	net.Conn
	deadline time.Time
}

func (c *deadlineConn) SetDeadline(t time.Time) error {
	c.deadline = t
	return nil
}

func TestManyUnauthenticatedConnections(t *testing.T) {
	const limit = extraUnauthenticated + 2*manyPeers
	c := &connector{job: &bootstrap.Job{Size: manyPeers, Node: make([]int, manyPeers)}}
	start := time.Now()
	conns, entries := make([]deadlineConn, limit+manyPeers), make([]*list.Element, limit+manyPeers)
	for i := range conns {
		entries[i] = c.addUnauthenticated(&conns[i])
	}
	if n := c.unauthenticated.Len(); n != limit {
		t.Errorf("%d connections are waiting, want %d", n, limit)
	}
	for i := range conns {
		if evicted := conns[i].deadline.Before(start); evicted != (i < manyPeers) {
			t.Fatalf("connection %d: evicted is %v", i, evicted)
		}
		c.removeUnauthenticated(entries[i])
	}
	if n := c.unauthenticated.Len(); n != 0 {
		t.Errorf("%d connections are left", n)
	}
}
