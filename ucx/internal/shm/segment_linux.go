package shm

import (
	"encoding/binary"
	"errors"
	"math"
	"os"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/internal/ucx/lane"
)

// This file allocates segments in a rank's share of the memory file.
//
// A segment takes whole blocks of pageAlign bytes, and its last cache line is a
// trailer. The last holder to let go, whichever rank that is, gives the pages back
// and then clears the trailer's key. The owner reuses the range once it sees that.
//
// A handle is the owner's serial number of the segment, above the number of its
// first block. A peer may come with one after the range has been reused. It then
// finds another key, or the program's data, where it looks for the trailer.

// maxShare is what a handle's block number can address.
const maxShare = pageAlign << 32

func segmentSpan(size int) int64 { return int64(roundUp(size+lineSize, pageAlign)) }

// segments is a rank's record of the segments that it holds or has allocated.
type segments struct {
	mappings map[*byte]mapping
	serial   uint32
	free     freeExtents
	// retired are the ranges that this rank has freed, and peers may still hold.
	// They are checked when there are more than checkAbove, or there is no room.
	retired    []extent
	checkAbove int
}

// mapping is a segment that this rank holds, with its trailer.
type mapping struct {
	extent
	bytes []byte
	own   bool
	// external is set if the segment is in another job's file, which may have been closed since.
	external bool
}

// key is what the trailer of a living segment holds. It is never 0, and as it
// derives from the domain's random id, no program's data equals it but by chance.
func (f *nodeFile) key(handle uint64) uint64 {
	return (handle ^ binary.LittleEndian.Uint64(f.identity)) | 1<<63
}

// hasKey reads a range's trailer from the file, which unlike a load allocates no
// page in a hole.
func (f *nodeFile) hasKey(e extent, key uint64) bool {
	var word [8]byte
	n, err := unix.Pread(f.fd, word[:], e.end()-lineSize)
	return err == nil && n == len(word) && binary.NativeEndian.Uint64(word[:]) == key
}

func (f *nodeFile) shareOf(local int) extent {
	return extent{int64(f.fixedSize()) + int64(local)*f.share, f.share}
}

func (d *fileDomain) alloc(size int) (lane.Segment, error) {
	var system unix.Sysinfo_t
	if size < 0 || unix.Sysinfo(&system) == nil && uint64(size) > (system.Totalram+system.Totalswap)*uint64(system.Unit) {
		return lane.Segment{}, errs.New(errs.NoMemory, "a shared segment of %d bytes is more than this host has", size)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return lane.Segment{}, errs.Finalized
	}
	e, ok := d.reserve(segmentSpan(size))
	if !ok {
		return lane.Segment{}, errs.New(errs.NoMemory, "no room for a shared segment of %d bytes in this rank's %d bytes of the node's memory file (%s)",
			size, d.share, limits.FileSize())
	}
	bytes, err := mapShared(d.fd, e.offset, int(e.size))
	if err != nil {
		d.free.put(e)
		return lane.Segment{}, err
	}
	d.serial = d.serial%math.MaxUint32 + 1
	handle := uint64(d.serial)<<32 | uint64((e.offset-d.shareOf(d.me).offset)/pageAlign)
	t := trailerOf(bytes)
	atomic.StoreUint64(&t.holders, uint64(d.serial)<<32|1)
	atomic.StoreUint64(&t.key, d.key(handle))
	d.mappings[&bytes[0]] = mapping{extent: e, bytes: bytes, own: true}
	return lane.Segment{Bytes: bytes[:size], Handle: handle}, nil
}

// reserve takes a zeroed range of this rank's share.
func (d *fileDomain) reserve(size int64) (_ extent, ok bool) {
	if len(d.retired) > d.checkAbove {
		d.reclaim()
	}
	if e, ok := d.free.take(size); ok {
		return e, true
	}
	d.reclaim()
	return d.free.take(size)
}

// reclaim frees the retired ranges that nobody holds. Letting those that remain
// double before the next call keeps the cost of a segment constant.
func (d *fileDomain) reclaim() {
	d.retired = slices.DeleteFunc(d.retired, func(e extent) bool {
		unused := d.hasKey(e, 0) && d.punch(e) == nil
		if unused {
			d.free.put(e)
		}
		return unused
	})
	d.checkAbove = 2 * len(d.retired)
}

func (d *fileDomain) attach(owner int, handle uint64, size int) (lane.Segment, error) {
	return d.attachIn(&d.nodeFile, owner, handle, size)
}

func (d *fileDomain) attachIn(f *nodeFile, owner int, handle uint64, size int) (lane.Segment, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return lane.Segment{}, errs.Finalized
	}
	share := f.shareOf(owner)
	e := extent{share.offset + int64(uint32(handle))*pageAlign, segmentSpan(size)}
	if size < 0 || int64(size) > share.size || e.end() > share.end() || !f.hasKey(e, f.key(handle)) {
		return lane.Segment{}, lane.ErrGone
	}
	bytes, err := mapShared(f.fd, e.offset, int(e.size))
	if err != nil {
		return lane.Segment{}, err
	}
	for holders := &trailerOf(bytes).holders; ; {
		word := atomic.LoadUint64(holders)
		if word>>32 != handle>>32 || uint32(word) == 0 {
			return lane.Segment{}, errors.Join(lane.ErrGone, unix.Munmap(bytes))
		}
		if atomic.CompareAndSwapUint64(holders, word, word+1) {
			break
		}
	}
	d.mappings[&bytes[0]] = mapping{extent: e, bytes: bytes, external: f != &d.nodeFile}
	return lane.Segment{Bytes: bytes[:size], Handle: handle}, nil
}

func (d *fileDomain) release(s lane.Segment) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if cap(s.Bytes) == 0 || d.closed {
		return
	}
	start := &s.Bytes[:1][0]
	m, held := d.mappings[start]
	if !held {
		return
	}
	delete(d.mappings, start)
	t := trailerOf(m.bytes)
	left := uint32(atomic.AddUint64(&t.holders, math.MaxUint64))
	if left == 0 {
		// The owner punches again before it reuses the range.
		if m.external {
			_ = unix.Madvise(m.bytes[:len(m.bytes)-os.Getpagesize()], unix.MADV_REMOVE)
		} else {
			_ = d.punch(extent{m.offset, m.size - lineSize})
		}
		atomic.StoreUint64(&t.key, 0)
	}
	_ = unix.Munmap(m.bytes) // it cannot fail for a whole mapping
	if m.own {
		d.retired = append(d.retired, m.extent)
		if len(d.retired) > d.checkAbove {
			d.reclaim()
		}
	}
}

// punch zeroes a range, and gives its pages back.
func (d *fileDomain) punch(e extent) error {
	return unix.Fallocate(d.fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, e.offset, e.size)
}
