package verbs

import (
	"fmt"
	"time"

	"github.com/gompi/gompi/internal/base/freelist"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/ucx/verbs/internal/card"
)

// Messages and the work of operations each have half of a send queue, so neither can starve the other.
const (
	queueDepth  = 64
	maxMessages = queueDepth / 2
)

// connection is a reliable connection on one rail, which carries only this rank's work. The peer
// makes its own for the other direction. So two ranks never race to connect, and a connection can
// be replaced without regard to what the peer is sending.
type connection struct {
	link        *link
	port        *port
	remote      portAddress
	remoteIndex int

	queuePair card.QueuePair // nil until it is dialled
	serial    uint64         // of the queue pair
	dial      dial
	ready     bool // the queue has been posted
	// A further rail that has failed is not dialled again for the time of rest, which doubles with each failure.
	failedAt time.Time
	rest     time.Duration

	// queue is a ring of the unfinished work, in the order of its completion.
	queue        [queueDepth]*work
	first, count int
	// Of that work, messages are sends, and the rest moves bytes.
	messages, bytes int
}

// work is a request, kept until it completes so that it can be posted again.
type work struct {
	card.Work
	buffer buffer     // returns to its port then, if there is one
	op     *operation // nil for a message
	// result takes the buffer's bytes after a success. LooksUp says that they are a regionEntry.
	result  []byte
	looksUp bool
}

func (a *adapter) newWork(opcode card.Opcode) *work {
	w := freelist.GetOrNew(&a.idleWork)
	w.Opcode = opcode
	return w
}

func (w *work) useBuffer(b buffer, n int) {
	w.buffer, w.Local, w.LocalKey, w.Copied = b, b.bytes[:n], b.key, true
}

func (c *connection) gbits() int { return int(max(min(c.port.address.Gbits, c.remote.Gbits), 1)) }

func (c *connection) String() string {
	return fmt.Sprintf("from %s (%v) to %v", c.port.config.Name(), &c.port.address, &c.remote)
}

// push takes work for which there is room.
func (c *connection) push(w *work) {
	c.queue[(c.first+c.count)%queueDepth] = w
	c.count++
	c.account(w, 1)
	switch {
	case c.link.err != nil:
		c.abandon(c.link.err)
	case c.ready:
		c.post(w)
	case c.queuePair == nil:
		c.connect()
	}
}

func (c *connection) account(w *work, sign int) {
	c.port.room -= sign
	if w.op == nil {
		c.messages += sign
	} else {
		c.bytes += sign * len(w.Local)
	}
}

func (c *connection) post(w *work) {
	w.ID = c.serial*idKinds + ofConnection
	if err := c.queuePair.Post(&w.Work); err != nil {
		c.link.fail(fmt.Errorf("%v: %w", c, err))
	}
}

// readBack is a read whose data nobody wants. Its completion shows that the writes before it have
// reached the peer's memory, where their own shows only that they have reached its card.
func (c *connection) readBack() card.Work {
	return card.Work{Opcode: card.Read, Local: c.port.discard, LocalKey: c.port.key, Remote: c.remote.Table, RemoteKey: c.remote.TableKey}
}

// postAll follows the handshake.
func (c *connection) postAll() {
	c.ready = true
	for i := 0; i < c.count; i++ { // a failure empties the queue
		w := c.queue[(c.first+i)%queueDepth]
		if w.op != nil && w.op.err != nil { // it would be refused as well
			c.account(w, -1)
			w.Work = c.readBack()
			c.account(w, 1)
		}
		c.post(w)
	}
}

// complete ends the oldest work.
func (c *connection) complete(status card.Status) {
	switch w := c.queue[c.first]; {
	case status == card.Success:
		c.pop(nil)
	case status == card.RemoteAccess && w.op != nil && w.Remote != c.remote.Table && !w.looksUp:
		// The region was deregistered after its look-up. The refusal has stopped both queue pairs,
		// and nothing that followed has been done, so that goes on through new ones.
		delete(c.link.lasting, w.op.key)
		c.closeQueuePair()
		c.pop(lane.ErrKey)
		if c.count > 0 {
			c.connect()
		}
	default:
		c.lose(fmt.Errorf("%v: %w", c, status))
	}
}

// lose follows the failure of a rail. The first takes the link with it, since nobody knows which of its messages
// and atomic operations have arrived. A further one has only reads and writes, which start over on the others.
func (c *connection) lose(cause error) {
	k, a := c.link, c.link.adapter
	if c == k.rails[0] {
		k.fail(cause)
		return
	}
	c.closeQueuePair()
	c.failedAt, c.rest = time.Now(), max(2*c.rest, a.failureTimeout)
	for c.count > 0 {
		w := c.queue[c.first]
		w.result, w.op.posted = nil, 0
		if !w.op.queued {
			k.enqueue(w.op)
		}
		c.pop(nil)
	}
	a.requestPoll()
	a.warnOnce("does without a rail to rank %d: %v", k.peer, cause)
}

func (c *connection) pop(err error) {
	w := c.queue[c.first]
	c.queue[c.first], c.first, c.count = nil, (c.first+1)%queueDepth, c.count-1
	c.account(w, -1)
	if w.op != nil {
		w.op.workDone(w, err)
	}
	if w.buffer.bytes != nil {
		c.port.buffers.Put(w.buffer)
	}
	*w = work{}
	c.link.adapter.idleWork.Put(w)
}

func (c *connection) closeQueuePair() {
	if a := c.link.adapter; c.queuePair != nil {
		c.queuePair.Close()
		delete(a.connections, c.serial)
		a.dialer.forget(c)
	}
	c.queuePair, c.ready = nil, false
}

// abandon fails all work, once the card has let go of its memory.
func (c *connection) abandon(cause error) {
	c.closeQueuePair()
	for c.count > 0 {
		c.pop(cause)
	}
}
