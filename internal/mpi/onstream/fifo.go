package onstream

import (
	"cmp"
	"encoding/binary"
	"errors"
	"sync/atomic"
	"unsafe"

	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/internal/ucx/lane"
)

// A short message between two ranks of a node passes from one stream to the other without waiting
// for a host. The receiver has a ring in device memory for each local rank. The sender's stream copies
// the message there and stores the new end of the data in a word, for which the receiver's stream
// waits. That then copies the message out and stores how far it has read. Both sides work out the
// positions when they enqueue. The words are in the node's shared host memory, so that a host can
// end a wait by a plain store.
const (
	maxShort  = 64 << 10
	ringSize  = 2 << 20
	alignment = 256
	// The receiver reports how far it has read only on passing a multiple of reportEvery.
	reportEvery = 64 << 10
	// maxGroupBytes keeps a send from waiting for room that only a receive behind a turn would make.
	// A ring holds the sender's current group and the receiver's, whatever is skipped or not yet reported.
	maxGroupBytes = (ringSize - maxShort - reportEvery) / 2
	// pairStride is the distance between the words of two pairs, and the second word is halfway.
	pairStride = 256
)

func padded(size int) int { return max(size+alignment-1, alignment) &^ (alignment - 1) }

// A fifo is the two rings between this rank and one other.
type fifo struct{ out, in ring }

type ring struct {
	data unsafe.Pointer
	// written and read count bytes, as the stream addresses them and as the host does.
	written, read         unsafe.Pointer
	hostWritten, hostRead *atomic.Uint64
	enqueued              uint64 // guarded by Stream.enqueuing
}

// next returns the address of the next message, and the count of bytes at its end.
func (r *ring) next(size int) (at unsafe.Pointer, end uint64) {
	n := uint64(padded(size))
	if room := ringSize - r.enqueued%ringSize; n > room {
		r.enqueued += room
	}
	at = unsafe.Add(r.data, r.enqueued%ringSize)
	r.enqueued += n
	return at, r.enqueued
}

// release ends every wait of this rank's stream for the other rank. That rank's stream may store
// a lower count afterwards, so the caller repeats it until its own stream has passed.
func (f *fifo) release() {
	const never = 1 << 61
	f.in.hostWritten.Store(never)
	f.out.hostRead.Store(never)
}

type shortMessage struct {
	fifo    *fifo
	buffer  unsafe.Pointer
	size    int
	sending bool
}

func (m *shortMessage) enqueue(s device.UserStream) (err error) {
	if m.sending {
		r := &m.fifo.out
		at, end := r.next(m.size)
		if end > r.hostRead.Load()+ringSize {
			err = s.WaitValue(r.read, end-ringSize)
		}
		if err == nil {
			err = m.copy(s, at, m.buffer)
		}
		if err != nil {
			return err // and the receiver is not told of data that is not there
		}
		return s.WriteValue(r.written, end)
	}
	r := &m.fifo.in
	before := r.enqueued
	at, end := r.next(m.size)
	err = cmp.Or(s.WaitValue(r.written, end), m.copy(s, m.buffer, at))
	if err == nil && end/reportEvery > before/reportEvery {
		err = s.WriteValue(r.read, end)
	}
	return err
}

func (m *shortMessage) copy(s device.UserStream, dst, src unsafe.Pointer) error {
	if m.size == 0 {
		return nil
	}
	return s.Copy(dst, src, m.size)
}

// fifos is a rank's FIFOs on one communicator.
type fifos struct {
	comm   *core.Comm
	device device.Device
	byRank map[int]*fifo

	rings *Shared
	words lane.Segment
	// owns is set if this rank has allocated words, and pinned is how its device addresses them.
	owns   bool
	pinned unsafe.Pointer
}

func (all *fifos) with(rank int) *fifo { return all.byRank[rank] }

// openFIFOs is collective. If any rank of a node cannot reach the others' memory, that node has no
// FIFOs and all its messages take turns.
func openFIFOs(c *core.Comm, d device.Device) (_ *fifos, err error) {
	all, place, shared := &fifos{comm: c, device: d, byRank: map[int]*fifo{}}, c.Place(), c.Job.Worker.Shared()
	defer func() {
		if err != nil {
			err = errors.Join(err, all.close())
		}
	}()
	if all.rings, err = Share(c, "Bind", d, place.LocalSize*ringSize); err != nil {
		return nil, err
	}
	locals, size := all.rings.Locals, place.LocalSize*place.LocalSize*pairStride
	if shared != nil && place.LocalRank == 0 {
		all.words, _ = shared.Alloc(size) // without a handle, the node has no FIFOs
		all.owns = all.words.Handle != 0
	}
	handles, err := c.Allgather("Bind", binary.LittleEndian.AppendUint64(nil, all.words.Handle))
	if err != nil {
		return nil, err
	}
	owner := c.Group.World()[locals[0]]
	if handle := binary.LittleEndian.Uint64(handles[8*locals[0]:]); handle != 0 && !all.owns && shared != nil && shared.Reaches(owner) {
		all.words, _ = shared.Attach(owner, handle, size)
	}
	if all.words.Handle != 0 && all.rings.Mapped {
		all.pinned, _ = d.Pin(all.words.Bytes)
	}
	works, err := agreeOnNode(c, "Bind", locals, all.pinned != nil)
	if !works {
		return all, err
	}
	for local, rank := range locals {
		all.byRank[rank] = &fifo{out: all.ring(place.LocalRank, local), in: all.ring(local, place.LocalRank)}
	}
	return all, nil
}

// ring returns the ring from one local rank to another.
func (all *fifos) ring(from, to int) ring {
	written := (from*len(all.rings.Locals) + to) * pairStride
	read := written + pairStride/2
	return ring{
		data:    unsafe.Add(all.rings.Starts[to], from*ringSize),
		written: unsafe.Add(all.pinned, written), hostWritten: wordAt(all.words.Bytes, written),
		read: unsafe.Add(all.pinned, read), hostRead: wordAt(all.words.Bytes, read),
	}
}

func (all *fifos) close() (err error) {
	if all.pinned != nil {
		err = all.device.Unpin(all.words.Bytes)
	}
	switch shared := all.comm.Job.Worker.Shared(); {
	case all.owns:
		shared.Free(all.words)
	case all.words.Handle != 0:
		shared.Detach(all.words)
	}
	if all.rings != nil {
		err = errors.Join(err, all.rings.Close())
	}
	return err
}
