package schedule

import (
	"encoding/binary"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/ucx/lane"
)

// A segment is the shared memory of one queue on one node. The node's first rank
// owns it, and reuses it for a later queue once every rank has detached cleanly.
// The other ranks keep it mapped meanwhile, so a short-lived communicator costs
// one message for each rank and no system call.
//
// Its header page holds three words: detached, the executor's abortFlag, and finalBase. After them
// come the entries of a negotiation.
type segment struct {
	lane.Segment
	owner  int    // world rank
	serial uint64 // among the owner's segments
	locals int
	// context is that of the last queue, once the segment is retired.
	context uint64
	// base is at least the value of every flag before the current collective.
	// The values in a plan's ops count from it.
	base uint64
	// rounds counts the rounds of the outboxes, and dataBlock the blocks of data that they have begun.
	rounds, dataBlock uint64
	// pinned is set if this rank may have pinned it for a device. It is then not reused.
	pinned bool
}

// dirty is added to the detached count by a rank that knows of an unfinished
// collective, on any rank. The segment is then not reused.
const dirty = 1 << 32

// maxIdleSegments bounds the unused segments that a rank owns, and those it maps.
const maxIdleSegments = 2

// segments holds the segments that no queue of this rank uses: those that it owns
// are retired, and those of other owners are still mapped.
type segments struct {
	retired, mapped []*segment
	serial          uint64
}

// word returns the 64-bit word at an offset, which must be a multiple of 8, of
// a segment, which is aligned to a page.
func word(b []byte, off int) *uint64 { return (*uint64)(unsafe.Pointer(&b[off : off+8][0])) }

// outboxSlot is the start of a slot of an outbox.
type outboxSlot struct{ round, signature uint64 }

// slotAt returns the slot at an offset, which must be a multiple of its size.
func slotAt(b []byte, off int) *outboxSlot {
	return (*outboxSlot)(unsafe.Pointer(&b[off : off+FlagSize][0]))
}

// detached counts the ranks that have detached, plus dirty for each that did so uncleanly.
func (s *segment) detached() *uint64 { return word(s.Bytes, 0) }

// finalBase is 1 plus the base and rounds of the first rank to detach, or 0 before that.
func (s *segment) finalBase() *uint64 { return word(s.Bytes, 16) }

// agreesOnBase reports whether a detaching rank has finished the same collectives
// as the first to detach. A root may finish one that a cancelled rank never enters.
// Its flags and counters would then corrupt the next queue to use the segment.
func (s *segment) agreesOnBase() bool {
	mine := 1 + s.base + s.rounds + s.dataBlock
	return atomic.CompareAndSwapUint64(s.finalBase(), 0, mine) || atomic.LoadUint64(s.finalBase()) == mine
}

// reclaim frees the retired segments that will not be used again, and takes one
// for the given number of ranks if it can.
func (e *Engine) reclaim(locals int) (found *segment) {
	kept := 0
	for i := len(e.retired) - 1; i >= 0; i-- {
		s := e.retired[i]
		switch detached := atomic.LoadUint64(s.detached()); {
		case detached%dirty < uint64(s.locals):
			// After a revocation, some rank may never attach the segment, and so never detach.
			if e.Revoked == nil || !e.Revoked(s.context) {
				continue
			}
			e.Memory.Free(s.Segment)
		case detached < dirty && s.locals == locals && found == nil:
			found = s
			atomic.StoreUint64(s.detached(), 0)
			atomic.StoreUint64(s.finalBase(), 0)
			clear(s.Bytes[LineSize:PageSize])
		case detached < dirty && kept < maxIdleSegments:
			kept++
			continue
		default:
			e.Memory.Free(s.Segment)
		}
		e.retired = slices.Delete(e.retired, i, i+1)
	}
	return found
}

// allocate returns a segment for a node of that many ranks, a retired one if possible.
func (e *Engine) allocate(owner, locals int) (*segment, error) {
	if s := e.reclaim(locals); s != nil {
		return s, nil
	}
	memory, err := e.Memory.Alloc(segmentSize(locals))
	if err != nil {
		return nil, errs.New(errs.NoMemory, "allocating the node's shared segment: %w", err)
	}
	e.serial++
	return &segment{Segment: memory, owner: owner, serial: e.serial, locals: locals}, nil
}

// addressSize is the size of a segment's address: its handle, serial, base, rounds and dataBlock.
const addressSize = 40

func (s *segment) appendAddress(b []byte) []byte {
	for _, v := range [...]uint64{s.Handle, s.serial, s.base, s.rounds, s.dataBlock} {
		b = binary.LittleEndian.AppendUint64(b, v)
	}
	return b
}

// attach returns the owner's segment with the given address, mapping it if need be.
func (e *Engine) attach(owner, locals int, address []byte) (*segment, error) {
	field := func(i int) uint64 { return binary.LittleEndian.Uint64(address[8*i:]) }
	for i, s := range e.mapped {
		if s.owner == owner && s.serial == field(1) {
			e.mapped, s.base, s.rounds, s.dataBlock = slices.Delete(e.mapped, i, i+1), field(2), field(3), field(4)
			return s, nil
		}
	}
	memory, err := e.Memory.Attach(owner, field(0), segmentSize(locals))
	if err != nil {
		return nil, errs.New(errs.NoMemory, "mapping the shared segment of rank %d: %w", owner, err)
	}
	return &segment{Segment: memory, owner: owner, serial: field(1), locals: locals, base: field(2), rounds: field(3), dataBlock: field(4)}, nil
}

// Close frees or unmaps the segments of closed queues.
func (e *Engine) Close() {
	for _, s := range e.retired {
		e.Memory.Free(s.Segment)
	}
	for _, s := range e.mapped {
		e.Memory.Detach(s.Segment)
	}
	e.retired, e.mapped = nil, nil
}

// An attachment is a queue's hold on its segment.
type attachment struct {
	segment *segment
	// region is for the current or next collective, and previous for the one before.
	region, previous []byte
	// enteredValue is the value that the Entered latch of previous must reach
	// before region is written, or 0 if writing is already known to be safe.
	enteredValue uint64
	outboxes     outboxes
	sleeping     []*uint32 // by local rank
}

func (s *attachment) attach(seg *segment, sleeping []*uint32) {
	size := regionSize(seg.locals)
	*s = attachment{segment: seg, sleeping: sleeping, region: seg.Bytes[PageSize : PageSize+size], previous: seg.Bytes[PageSize+size : PageSize+2*size]}
	s.outboxes = outboxes{all: seg.Bytes[PageSize+2*size:], size: outboxSize(seg.locals), maxPost: MaxPost(seg.locals)}
	// The first blocks have had no previous use. Asking would touch a page of every rank's outbox.
	s.outboxes.writable = [2]uint64{outboxBlocks, outboxBlocks}
}

// regionWritable reports whether the region may be written.
func (s *attachment) regionWritable() bool {
	return s.enteredValue == 0 || atomic.LoadUint64(word(s.previous, Entered.Flag())) >= s.enteredValue
}

// swapRegions ends a collective's use of the current region.
func (s *attachment) swapRegions(maxSignal int, earlyExit bool) {
	s.enteredValue = 0
	if earlyExit {
		s.enteredValue = s.segment.base + 1
	}
	s.segment.base += uint64(maxSignal)
	s.region, s.previous = s.previous, s.region
}

// detach gives up the queue's segment, and keeps it for reuse if it is clean.
func (q *Queue) detach() {
	seg, e := q.segment, q.engine
	if seg == nil {
		return
	}
	q.attachment = attachment{}
	owns := seg.owner == q.comm.World[q.comm.Rank]
	if q.err != nil || seg.pinned || !seg.agreesOnBase() {
		atomic.AddUint64(seg.detached(), 1+dirty)
		release := e.Memory.Detach
		if owns {
			release = e.Memory.Free
		}
		if seg.pinned {
			e.Device.Release(seg.Bytes, func() { release(seg.Segment) })
		} else {
			release(seg.Segment)
		}
		return
	}
	atomic.AddUint64(seg.detached(), 1)
	if owns {
		seg.context, e.retired = q.comm.Context, append(e.retired, seg)
		e.reclaim(0)
		return
	}
	e.mapped = append(e.mapped, seg)
	if len(e.mapped) > maxIdleSegments {
		e.Memory.Detach(e.mapped[0].Segment)
		e.mapped = slices.Delete(e.mapped, 0, 1)
	}
}
