package verbs

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/gompi/gompi/internal/base/freelist"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/ucx/verbs/internal/card"
	"github.com/gompi/gompi/ucx/verbs/internal/regcache"
)

const (
	// A transfer is cut into chunks between these sizes, so that it can take several rails.
	minChunk = 32 << 10
	maxChunk = 512 << 10
	// maxBytes is how much a connection has under way until it takes no more chunks. It bounds how
	// long a message waits behind them, and lets a faster rail take more.
	maxBytes = 4 * maxChunk
	// maxLasting bounds the entries that a link remembers, since it is not told when they end.
	maxLasting = 1024
)

var errNoAtomics = errors.New("the cards have no atomic operations between these ports")

// operation is a read, write or atomic operation. It is looked up, and then posted in chunks.
type operation struct {
	link             *link
	opcode           card.Opcode
	key              lane.Key
	offset           int
	data             []byte
	operand, compare uint64
	word             [wordSize]byte // the data of an atomic operation
	old              *uint64
	done             lane.Completion

	target regionEntry     // zero until it is looked up
	local  *regcache.Entry // nil if the data is copied through buffers
	posted int             // bytes
	// parts counts its unfinished work, and its place in the link's FIFO.
	parts int
	err   error
	// queued is set while it is in that FIFO.
	queued bool
	next   *operation
}

func (k *link) Read(key lane.Key, offset int, dst []byte, done lane.Completion) {
	k.submit(k.newOperation(card.Read, key, offset, dst, done))
}

func (k *link) Write(key lane.Key, offset int, src []byte, done lane.Completion) {
	k.submit(k.newOperation(card.Write, key, offset, src, done))
}

func (k *link) Atomic(key lane.Key, offset int, kind lane.AtomicOp, operand, compare uint64, old *uint64, done lane.Completion) {
	op := k.newOperation(card.FetchAdd, key, offset, nil, done)
	op.data, op.operand, op.compare, op.old = op.word[:], operand, compare, old
	switch {
	case !k.route.Atomics:
		op.err = errNoAtomics
	case kind == lane.CompareSwap:
		op.opcode = card.CompareSwap
	case kind != lane.FetchAdd:
		op.err = fmt.Errorf("there is no atomic operation %d", kind)
	}
	k.submit(op)
}

func (k *link) newOperation(opcode card.Opcode, key lane.Key, offset int, data []byte, done lane.Completion) *operation {
	op := freelist.GetOrNew(&k.adapter.idleOperations)
	op.link, op.opcode, op.key, op.offset, op.data, op.done = k, opcode, key, offset, data, done
	k.adapter.unfinished++
	return op
}

func (k *link) submit(op *operation) {
	if k.err != nil {
		op.parts, op.err = 1, k.err
		op.release(nil)
		return
	}
	if e, ok := k.lasting[op.key]; ok {
		op.aim(e)
	}
	first := k.head == nil
	k.enqueue(op)
	if first {
		k.postOperations()
	}
}

func (k *link) enqueue(op *operation) {
	op.parts, op.queued, op.next = op.parts+1, true, nil
	if k.head == nil {
		k.head = op
	} else {
		k.tail.next = op
	}
	k.tail = op
	if !k.waiting {
		k.waiting, k.adapter.waiting = true, append(k.adapter.waiting, k)
	}
}

// resume reports whether the link no longer waits.
func (k *link) resume() bool {
	k.postOperations()
	k.waiting = k.head != nil
	return !k.waiting
}

// postOperations posts as much as there is room for.
func (k *link) postOperations() {
	for k.head != nil {
		op := k.head
		op.parts++ // a failure of the link would end it meanwhile
		all := op.post()
		if all && k.err == nil {
			k.head, op.queued = op.next, false
			op.release(nil)
		}
		op.release(nil)
		if !all {
			return
		}
	}
}

// post reports whether there was room for all that can be posted now.
func (op *operation) post() bool {
	k := op.link
	if op.target.key == 0 && op.err == nil {
		c := k.rails[0]
		if !c.takesChunk() {
			return false
		}
		w := op.newWork(card.Read)
		b, _ := c.port.buffers.Get()
		w.useBuffer(b, entrySize)
		w.looksUp, w.Remote, w.RemoteKey = true, c.remote.Table+uint64(slotOf(op.key)*entrySize), c.remote.TableKey
		c.push(w)
		return true
	}
	for op.err == nil && op.posted < len(op.data) {
		c := k.chooseRail(len(op.data))
		if c == nil {
			return false
		}
		op.postChunk(c)
	}
	return true
}

func (op *operation) newWork(opcode card.Opcode) *work {
	w := op.link.adapter.newWork(opcode)
	w.op = op
	op.parts++
	return w
}

func (c *connection) takesChunk() bool {
	return c.count-c.messages+2 <= queueDepth-maxMessages && c.bytes < maxBytes && c.link.adapter.hasRoom(c.port)
}

// chooseRail returns the connection that would be done soonest, of those that have room for a chunk
// of a transfer of this size. Further rails are connected by the first long one, and used once they are.
func (k *link) chooseRail(size int) (best *connection) {
	for i, c := range k.rails {
		if i > 0 && size <= minChunk {
			break
		}
		if i > 0 && c.queuePair == nil && time.Since(c.failedAt) >= c.rest {
			c.connect()
		}
		sooner := best == nil || (c.bytes+minChunk)*best.gbits() < (best.bytes+minChunk)*c.gbits()
		if (i == 0 || c.ready) && sooner && c.takesChunk() {
			best = c
		}
	}
	return best
}

func (op *operation) postChunk(c *connection) {
	w, rest := op.newWork(op.opcode), op.data[op.posted:]
	if op.local != nil {
		share := (len(op.data)-1)/len(op.link.rails) + 1
		w.Local, w.LocalKey = rest[:min(len(rest), max(share, minChunk), maxChunk)], op.local.Regions[c.port.index].LocalKey
	} else {
		b, _ := c.port.buffers.Get()
		w.useBuffer(b, min(len(rest), maxPayload))
		if op.opcode == card.Write {
			copy(w.Local, rest)
		} else {
			w.result = rest
		}
	}
	w.Remote, w.RemoteKey = op.target.base+uint64(op.offset+op.posted), op.target.remoteKeys[c.remoteIndex]
	w.Operand, w.Compare = op.operand, op.compare
	op.posted += len(w.Local)
	c.push(w)
	if op.opcode == card.Write {
		w = op.newWork(card.Read)
		w.Work = c.readBack()
		c.push(w)
	}
}

// aim checks the operation against its region, and registers its own memory. Short data is copied
// instead, and so is any that cannot be registered.
func (op *operation) aim(e regionEntry) {
	need, rights := lane.RemoteAtomic, card.LocalWrite
	switch op.opcode {
	case card.Read:
		need = lane.RemoteRead
	case card.Write:
		need, rights = lane.RemoteWrite, 0
	}
	op.target = e
	switch start, size := uint64(op.offset), uint64(len(op.data)); {
	case e.access&need == 0:
		op.err = lane.ErrAccess
	case start > e.size || size > e.size-start:
		op.err = lane.ErrBounds
	case need == lane.RemoteAtomic && (e.base+start)%wordSize != 0:
		op.err = fmt.Errorf("%w: the word is not aligned to 8 bytes", lane.ErrBounds)
	case onDevice(op.data):
		op.local, op.err = op.link.adapter.pin(op.data, rights, true)
	case size > maxPayload:
		op.local, _ = op.link.adapter.pin(op.data, rights, true)
	}
}

func (op *operation) workDone(w *work, err error) {
	switch k := op.link; {
	case err != nil || op.err != nil:
	case !w.looksUp:
		copy(w.result, w.Local)
	default:
		e, whole := decodeEntry(w.Local)
		if !whole || e.key != op.key {
			err = lane.ErrKey
			break
		}
		if e.access&lane.Lasting != 0 {
			if k.lasting == nil || len(k.lasting) == maxLasting {
				k.lasting = map[lane.Key]regionEntry{}
			}
			k.lasting[e.key] = e
		}
		op.aim(e)
		k.enqueue(op)
	}
	op.release(err)
}

// release ends one part. The last queues the completion.
func (op *operation) release(err error) {
	op.err = cmp.Or(op.err, err)
	op.parts--
	if op.parts > 0 {
		return
	}
	a := op.link.adapter
	if op.local != nil {
		a.cache.Release(op.local)
	}
	if op.old != nil && op.err == nil {
		*op.old = le.Uint64(op.word[:])
	}
	a.later(callback{done: op.done, err: op.err})
	a.unfinished--
	*op = operation{}
	a.idleOperations.Put(op)
}
