package device

import (
	"errors"
	"unsafe"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/freelist"
)

// Staging moves data between a device and ordinary host memory in chunks, so
// that the device copies one while the CPU or a lane handles another.
const (
	// ChunkSize is the size of one pinned staging buffer.
	ChunkSize = 256 << 10
	ringSlots = 4
	// readerChunkCount chunks are shared by all Readers, readAhead to each at most.
	readerChunkCount = 12
	readAhead        = 4
	// StagingSize is the pinned memory of one Stream.
	StagingSize = (ringSlots + readerChunkCount) * ChunkSize
)

// Stream is a rank's queues and pinned buffers on one device. Methods that take
// host memory copy it through a ring of pinned buffers. They wait only while that
// ring is full, which is for the copy of one chunk.
type Stream struct {
	Device Device

	direct  Queue // between device addresses; separate, so that staging never waits for it
	staging Queue // from and to pinned memory

	closed bool // its queues may no longer be asked

	pinned       []byte // the allocation behind ring and readerChunks
	ring         [ringSlots]slot
	next         int   // the ring's oldest slot
	latest       Event // of the ring's newest slot
	readerChunks freelist.List[[]byte]

	// Scratch space, which keeps the methods from allocating.
	pinnedArg  [1]unsafe.Pointer
	deviceArgs []unsafe.Pointer
	copier     stridedCopier
}

// A slot is a pinned buffer that is in use until event is reached.
type slot struct {
	pinned []byte
	event  Event
	out    []byte // for a download, where its content is copied then
}

func newStream(d Device) (*Stream, error) {
	s := &Stream{Device: d}
	var err error
	s.direct, err = d.NewQueue()
	if err == nil {
		s.staging, err = d.NewQueue()
	}
	if err == nil {
		s.pinned, err = d.AllocPinned(StagingSize)
	}
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	s.divide(s.pinned)
	return s, nil
}

func (s *Stream) divide(pinned []byte) {
	for i := range ringSlots + readerChunkCount {
		chunk := pinned[i*ChunkSize:][:ChunkSize:ChunkSize]
		if i < ringSlots {
			s.ring[i].pinned = chunk
		} else {
			s.readerChunks.Put(chunk)
		}
	}
}

func (s *Stream) close() (err error) {
	for _, q := range [...]Queue{s.direct, s.staging} {
		if q != nil {
			err = errors.Join(err, q.Close())
		}
	}
	if s.pinned != nil {
		err = errors.Join(err, s.Device.FreePinned(s.pinned))
	}
	return err
}

// Copy queues a copy between device addresses.
func (s *Stream) Copy(dst, src unsafe.Pointer, size int) {
	s.direct.Copy(Move{Dst: dst, Src: src, Size: size})
}

// CopyAll queues Queue.CopyAll.
func (s *Stream) CopyAll(moves []Move) { s.direct.CopyAll(moves) }

// Pack queues a copy of n packed bytes of src, from off on, to a device address.
func (s *Stream) Pack(dst unsafe.Pointer, src datatype.Buffer, off, n int) error {
	return s.copier.queue(s.direct, src, off, dst, n, false)
}

// Unpack is the reverse of Pack.
func (s *Stream) Unpack(dst datatype.Buffer, off int, src unsafe.Pointer, n int) error {
	return s.copier.queue(s.direct, dst, off, src, n, true)
}

// Combine queues Queue.Combine on device addresses.
func (s *Stream) Combine(k Kernel, dst, src []unsafe.Pointer, size int) {
	s.direct.Combine(k, dst, src, size)
}

// Upload queues the storing of src as dst's packed bytes from off on. It is done
// with src when it returns.
func (s *Stream) Upload(dst datatype.Buffer, off int, src []byte) error {
	return s.stage(src, false, func(pinned []byte, at int) error {
		return s.copier.queue(s.staging, dst, off+at, unsafe.Pointer(&pinned[0]), len(pinned), true)
	})
}

// Download queues the filling of dst with src's packed bytes from off on.
func (s *Stream) Download(dst []byte, src datatype.Buffer, off int) error {
	return s.stage(dst, true, func(pinned []byte, at int) error {
		return s.copier.queue(s.staging, src, off+at, unsafe.Pointer(&pinned[0]), len(pinned), false)
	})
}

// Broadcast queues a copy of host memory to several device addresses. It is done
// with src when it returns.
func (s *Stream) Broadcast(dst []unsafe.Pointer, src []byte) error {
	return s.stage(src, false, func(pinned []byte, at int) error {
		s.pinnedArg[0] = unsafe.Pointer(&pinned[0])
		s.staging.Combine(Kernel{}, s.shift(dst, at), s.pinnedArg[:], len(pinned))
		return nil
	})
}

// Reduce queues a Combine whose one destination is host memory.
func (s *Stream) Reduce(k Kernel, dst []byte, src []unsafe.Pointer) error {
	return s.stage(dst, true, func(pinned []byte, at int) error {
		s.pinnedArg[0] = unsafe.Pointer(&pinned[0])
		s.staging.Combine(k, s.pinnedArg[:], s.shift(src, at), len(pinned))
		return nil
	})
}

func (s *Stream) shift(addresses []unsafe.Pointer, by int) []unsafe.Pointer {
	s.deviceArgs = s.deviceArgs[:0]
	for _, p := range addresses {
		s.deviceArgs = append(s.deviceArgs, unsafe.Add(p, by))
	}
	return s.deviceArgs
}

// stage copies host through the ring: from the device if download, else to it. It
// calls queue for each chunk, with the pinned buffer that stands for host[at:].
func (s *Stream) stage(host []byte, download bool, queue func(pinned []byte, at int) error) error {
	for at := 0; at < len(host); at += ChunkSize {
		slot := &s.ring[s.next]
		for free := false; !free; {
			var err error
			if free, err = s.reclaim(slot); err != nil {
				return err
			}
		}
		part := host[at:min(at+ChunkSize, len(host))]
		if !download {
			copy(slot.pinned, part)
		}
		err := queue(slot.pinned[:len(part)], at)
		slot.event = s.staging.Record()
		s.latest, s.next = slot.event, (s.next+1)%ringSlots
		if err != nil {
			s.Synchronize()
			return err
		}
		if download {
			slot.out = part
		}
	}
	return nil
}

// reclaim reports whether the device is done with a slot, and if so finishes its download.
func (s *Stream) reclaim(slot *slot) (bool, error) {
	reached, err := s.staging.Reached(slot.event)
	if reached {
		copy(slot.out, slot.pinned)
		slot.out = nil
	}
	return reached, err
}

// Synchronize waits until the device is done with all memory that it was given, so
// that a failed operation can return its buffers to their owner.
func (s *Stream) Synchronize() {
	// A queue's error stays, and the next Fence reports it.
	_, _ = s.direct.Wait(), s.staging.Wait()
	for i := range s.ring {
		_, _ = s.reclaim(&s.ring[i])
		s.ring[i].out = nil
	}
}

// Fence stands for a Stream's work up to some point. The zero Fence has been reached.
type Fence struct {
	stream          *Stream
	direct, staging Event
}

// StagingFence returns the fence of every Upload, Download, Broadcast and Reduce so far.
func (s *Stream) StagingFence() Fence { return Fence{stream: s, staging: s.latest} }

// Fence returns the fence of all work so far.
func (s *Stream) Fence() Fence { return Fence{s, s.direct.Record(), s.latest} }

// Reached reports whether the work has ended, without blocking. After an error
// the device no longer uses the work's memory.
func (f Fence) Reached() (bool, error) {
	s := f.stream
	if s == nil || s.closed {
		return true, nil
	}
	reached, err := s.direct.Reached(f.direct)
	for i := 0; i < ringSlots && reached; i++ {
		if slot := &s.ring[(s.next+i)%ringSlots]; slot.event <= f.staging {
			reached, err = s.reclaim(slot)
		}
	}
	if err != nil {
		s.Synchronize()
	}
	return reached, err
}

// Wait polls until the work has ended.
func (f Fence) Wait() error {
	for {
		if reached, err := f.Reached(); reached || err != nil {
			return err
		}
	}
}
