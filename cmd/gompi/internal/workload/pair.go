package workload

import (
	"fmt"

	"github.com/gompi/gompi/cmd/gompi/internal/units"
	"github.com/gompi/gompi/mpi"
)

// Pair is two different ranks. No rank is in two pairs of one case.
type Pair struct{ From, To int }

const dataTag, replyTag = 0, 1

// window returns how many messages of a size a stream has under way.
func (r *Runner) window(bytes int) (int, error) {
	switch {
	case r.Window == 0:
		return min(max(16<<20/max(bytes, 1), 1), 64), nil
	case bytes > MaxBytes/r.Window:
		return 0, fmt.Errorf("a window of %d such messages is above %v", r.Window, units.Size(MaxBytes))
	}
	return r.Window, nil
}

// PingPong makes the case in which a message goes one way and then one comes
// back. An operation is one of the two.
func (r *Runner) PingPong(p Pair, bytes int) (*Case, error) { return r.PingPongs([]Pair{p}, bytes) }

// PingPongs is PingPong in several pairs at once.
func (r *Runner) PingPongs(pairs []Pair, bytes int) (*Case, error) {
	return r.elements.pingPong(r, pairs, bytes)
}

func (e *typed[T]) pingPong(r *Runner, pairs []Pair, bytes int) (*Case, error) {
	c, peer, first := r.paired(pairs, bytes)
	c.Describe = r.describeMessages(pairs, c.Bytes, 1)
	if peer < 0 {
		return c, nil
	}
	send, recv, err := e.buffers(c.Count, c.Count)
	if err != nil {
		return nil, err
	}
	c.Operations = 2
	c.Run = func() error {
		if first {
			if err := mpi.Send(r.comm, send, peer, dataTag); err != nil {
				return err
			}
		}
		if _, err := mpi.Recv(r.comm, recv, peer, dataTag); err != nil || first {
			return err
		}
		return mpi.Send(r.comm, send, peer, dataTag)
	}
	return c, e.expect(c, send, e.pattern(r.rank), recv, e.pattern(peer))
}

// Stream makes the case in which each pair passes a window of messages one way,
// and then an empty reply. An operation is one message.
func (r *Runner) Stream(pairs []Pair, bytes int) (*Case, error) {
	return r.elements.stream(r, pairs, false, bytes)
}

// TwoWayStream is Stream in both directions at once, which needs no reply.
func (r *Runner) TwoWayStream(pairs []Pair, bytes int) (*Case, error) {
	return r.elements.stream(r, pairs, true, bytes)
}

func (e *typed[T]) stream(r *Runner, pairs []Pair, bothWays bool, bytes int) (*Case, error) {
	c, peer, first := r.paired(pairs, bytes)
	window, err := r.window(c.Bytes)
	if err != nil {
		return nil, err
	}
	c.Describe = r.describeMessages(pairs, c.Bytes, 2/float64(window))
	if bothWays {
		c.Streams *= 2
	}
	if peer < 0 {
		return c, nil
	}
	n, sends, receives := c.Count, 0, 0
	if first || bothWays {
		sends = window
	}
	if !first || bothWays {
		receives = window
	}
	send, recv, err := e.buffers(min(sends, 1)*n, receives*n)
	if err != nil {
		return nil, err
	}
	requests := make([]*mpi.Request, receives+sends)
	c.Operations = window
	c.Run = func() error {
		for i := range receives {
			requests[i] = mpi.Irecv(r.comm, recv[i*n:][:n], peer, dataTag)
		}
		for i := range sends {
			requests[receives+i] = mpi.Isend(r.comm, send, peer, dataTag)
		}
		if err := mpi.WaitAll(requests...); err != nil || bothWays {
			return err
		}
		if !first {
			return mpi.Send[byte](r.comm, nil, peer, replyTag)
		}
		_, err := mpi.Recv[byte](r.comm, nil, peer, replyTag)
		return err
	}
	return c, e.expect(c, send, e.pattern(r.rank), recv, e.pattern(peer).repeated(n))
}

// repeated returns the first n values again and again.
func (v values) repeated(n int) values { return func(i int) int { return v(i % n) } }

// paired returns an idle case, this rank's peer or -1, and whether it is a From.
func (r *Runner) paired(pairs []Pair, bytes int) (c *Case, peer int, first bool) {
	n := count(bytes, r.elements.size(), 1)
	c = r.NewCase(n*r.elements.size(), n)
	c.Operations, c.Streams = 0, len(pairs)
	for _, p := range pairs {
		switch r.rank {
		case p.From:
			return c, p.To, true
		case p.To:
			return c, p.From, false
		}
	}
	return c, -1, false
}
