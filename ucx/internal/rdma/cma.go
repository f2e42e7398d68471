package rdma

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/base/memorder"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/ucx/internal/sockets"
)

const (
	// copyBudget is about the most that one Poll copies. A longer copy is split, and
	// the region's entry is checked again for each part.
	copyBudget = 2 << 20
	// copyLatency is the nanoseconds that an operation's two system calls take.
	copyLatency = 1500
	// copyPerByte is assumed until copies of at least timedCopy bytes correct it.
	copyPerByte = 0.09
	timedCopy   = 128 << 10
)

// cmaEngine carries out reads and writes within a node by cross memory attach
// (process_vm_readv and process_vm_writev). It reads the region's entry from the
// target's shared table, checks it, and copies.
type cmaEngine struct {
	// allowed turns false for good when the system denies a copy.
	allowed bool
	call    func(write bool, pid uint64, local []byte, remote uint64) unix.Errno
	queue   fifo[cmaRequest]
	entry   sharedEntry // the one read last
}

type cmaRequest struct {
	workRequest
	pair *queuePair
}

// direct reports whether CMA reaches the peer. On first use it reads entry 0 of the
// peer's table, because in another PID namespace the peer's process id may mean
// another process, or none.
func (q *queuePair) direct() bool {
	n := q.nic
	if !q.probed && n.cma.allowed {
		q.probed = true
		if n.sameNode(q.peer) {
			q.target, _ = splitAddress(n.addresses(q.peer))
		}
		// The race detector sees the ordering that socket calls give, but not that of CMA.
		hidden := sockets.RaceEnabled && q.target.pid == uint64(os.Getpid())
		if q.target.pid == 0 || hidden || !n.cma.readEntry(q, 0) || !n.cma.entryMatches(q, 0) {
			q.target = tableAddress{}
		}
	}
	return n.cma.allowed && q.target.pid != 0
}

// access makes one system call, and reports whether it succeeded. A denial turns CMA
// off for all peers, unless this one is external and so may be another user's. A missing process turns
// it off for this one.
func (c *cmaEngine) access(q *queuePair, write bool, local []byte, remote uint64) bool {
	errno := c.call(write, q.target.pid, local, remote)
	switch errno {
	case unix.EPERM, unix.EACCES, unix.ENOSYS:
		c.allowed, q.target = q.neighbor, tableAddress{}
	case unix.ESRCH:
		q.target = tableAddress{}
	}
	return errno == 0
}

// readEntry reads the target's entry for key.
func (c *cmaEngine) readEntry(q *queuePair, key lane.Key) bool {
	return c.access(q, false, c.entry.bytes(), q.target.table+uint64(slotOf(key))*entrySize)
}

// entryMatches reports whether the fetched entry is that of key.
func (c *cmaEngine) entryMatches(q *queuePair, key lane.Key) bool {
	return c.entry.key == uint64(key) && c.entry.checksum == c.entry.computeChecksum(q.target.cookie)
}

// run carries out queued requests until copyBudget is spent.
func (c *cmaEngine) run() {
	for budget := copyBudget; budget > 0 && !c.queue.empty(); {
		wr := c.queue.front()
		n := min(len(wr.data), copyBudget)
		budget -= n + 32<<10 // the calls themselves take as long as that many bytes
		if c.step(wr, n) {
			c.queue.pop()
		}
	}
}

// step copies n bytes, and reports whether the request can leave the queue. What it
// cannot copy, such as pages that the kernel will not pin, goes over the sockets.
func (c *cmaEngine) step(wr *cmaRequest, n int) bool {
	q := wr.pair
	if q.Err() != nil || !q.direct() || !c.readEntry(q, wr.key) {
		q.post(wr.workRequest)
		return true
	}
	s := badKey
	granted := lane.Access(c.entry.sizeAndAccess >> sizeBits)
	if wr.key != 0 && c.entryMatches(q, wr.key) {
		s = checkAccess(c.entry.sizeAndAccess%(1<<sizeBits), granted, wr.offset, wr.end(), wr.code.requiredAccess())
	}
	if s != success {
		q.nic.QueueCompletion(wr.done, s.err())
		return true
	}
	if n > 0 && !c.copy(q, wr, n) {
		q.post(wr.workRequest)
		return true
	}
	wr.data, wr.offset = wr.data[n:], wr.offset+uint64(n)
	if n > 0 && granted&lane.Cancellable != 0 {
		// This process may have been stopped between the check and the copy. So one more
		// step follows even the last, and checks the entry again.
		memorder.Fence()
		return false
	}
	if len(wr.data) > 0 {
		return false
	}
	q.nic.QueueCompletion(wr.done, nil)
	return true
}

// copy moves n bytes, and updates the peer's cost per byte from large copies.
func (c *cmaEngine) copy(q *queuePair, wr *cmaRequest, n int) bool {
	var start time.Time
	if n >= timedCopy {
		start = time.Now()
	}
	ok := c.access(q, wr.code == opWrite, wr.data[:n], c.entry.base+wr.offset)
	if ok && n >= timedCopy {
		// Page faults and a lost time slice must not count for much.
		sample := min(float64(time.Since(start))/float64(n), 2*q.perByte)
		q.perByte += (sample - q.perByte) / 8
	}
	return ok
}
