package device

import (
	"errors"
	"slices"
	"time"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
)

// Manager holds one rank's device resources. The worker's lock guards it and all
// that it returns. Its first use of a device takes a few milliseconds.
type Manager struct {
	peers   Peers
	streams []*Stream // one for each device in use
	// attached[i] serves the buffers whose Memory is datatype.Device+1+i. A free entry is nil.
	attached []*Stream
	pinnings map[*byte]*Pinning

	exports map[exportKey]*export
	// unwatched lists the exported regions that the program frees without telling
	// the library. A sweep checks them downward from sweepNext.
	unwatched []Region
	sweepNext int
	sweeper   *time.Timer // set while it runs

	imports map[int]*importCache // by peer
	tail    <-chan struct{}      // closed when all calls of undo have ended
}

// Peers is how a Manager reaches the other ranks. The worker implements it.
type Peers interface {
	// Freeing is called, without the worker's lock, for exported regions. It
	// should pass them to Unexport.
	Watcher
	// Unmap has a peer call CloseImport for an allocation of this rank.
	Unmap(peer int, id uint64)
	// Wake, called without the lock, says that a mapping has opened or closed.
	Wake()
	// Locked calls f under the worker's lock. It is called without it.
	Locked(f func())
}

// NewManager returns a Manager that has touched no device yet.
func NewManager(peers Peers) *Manager {
	idle := make(chan struct{})
	close(idle)
	return &Manager{peers: peers, tail: idle, exports: map[exportKey]*export{}, imports: map[int]*importCache{}, pinnings: map[*byte]*Pinning{}}
}

// Attach makes a Stream of a queue within a program's stream, and of StagingSize pinned bytes.
// It serves the buffers that have the Memory returned.
func (m *Manager) Attach(d Device, q StreamQueue, pinned []byte) (datatype.Memory, error) {
	i := slices.Index(m.attached, nil)
	if i < 0 {
		const limit = int(^datatype.Memory(0) - datatype.Device)
		if i = len(m.attached); i == limit {
			return 0, errs.New(errs.NoMemory, "a rank can communicate on at most %d streams at a time", limit)
		}
		m.attached = append(m.attached, nil)
	}
	m.attached[i] = &Stream{Device: d, direct: q, staging: q}
	m.attached[i].divide(pinned)
	return datatype.Device + 1 + datatype.Memory(i), nil
}

// Detach undoes Attach, once no operation has such a buffer. The queue and the pinned memory stay the caller's.
// All its fences then count as reached, since the copy of a send that has failed may be polled later.
func (m *Manager) Detach(memory datatype.Memory) {
	i := memory - datatype.Device - 1
	m.attached[i].closed, m.attached[i] = true, nil
}

// Stream returns the rank's Stream for a buffer on d with the given Memory.
func (m *Manager) Stream(d Device, memory datatype.Memory) (*Stream, error) {
	if broken, ok := d.(Broken); ok {
		return nil, broken.Err
	}
	if memory > datatype.Device {
		return m.attached[memory-datatype.Device-1], nil
	}
	for _, s := range m.streams {
		if s.Device == d {
			return s, nil
		}
	}
	s, err := newStream(d)
	if err == nil {
		m.streams = append(m.streams, s)
	}
	return s, err
}

// StreamOf returns the Stream on the device of a buffer that is not empty.
func (m *Manager) StreamOf(b datatype.Buffer) (*Stream, error) {
	span, _, err := SpanOf(b)
	if err != nil {
		return nil, err
	}
	return m.Stream(span.Region.Device, b.Memory)
}

// Read fills dst with the packed bytes of a device buffer from off on, and waits.
func (m *Manager) Read(dst []byte, src datatype.Buffer, off int) error {
	return m.transfer(src, len(dst), func(s *Stream) error { return s.Download(dst, src, off) })
}

// Write stores src as the packed bytes of a device buffer from off on, and waits.
func (m *Manager) Write(dst datatype.Buffer, off int, src []byte) error {
	return m.transfer(dst, len(src), func(s *Stream) error { return s.Upload(dst, off, src) })
}

func (m *Manager) transfer(b datatype.Buffer, size int, queue func(*Stream) error) error {
	if size == 0 {
		return nil
	}
	s, err := m.StreamOf(b)
	if err != nil {
		return err
	}
	if err := queue(s); err != nil {
		return err
	}
	return s.StagingFence().Wait()
}

// background runs a slow call of the driver off the worker's lock. The channel is closed when it has ended.
func (m *Manager) background(call func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		call()
		close(done)
		m.peers.Wake()
	}()
	return done
}

// undo is background for a call that undoes the one with the given channel. Such calls run one after
// another. Each waits for all work on the device, which may be waiting for the library, so nothing
// that the library needs may wait for them.
func (m *Manager) undo(made <-chan struct{}, call func()) {
	before := m.tail
	m.tail = m.background(func() {
		<-before
		<-made
		call()
	})
}

// Close waits for all work, and releases everything, even imports in use. It waits within unlocked,
// which releases the worker's lock: the driver waits for the program's streams too, and their
// proxies need the lock to let them go on.
func (m *Manager) Close(unlocked func(wait func())) (err error) {
	streams := m.streams
	m.streams = nil
	for _, s := range streams {
		s.closed = true
	}
	unlocked(func() {
		for _, s := range streams {
			err = errors.Join(err, s.close())
		}
	})
	for peer, cache := range m.imports {
		for _, list := range cache.byID {
			for _, im := range list {
				im.refs = 0
			}
		}
		m.ClosePeerImports(peer)
	}
	tail := m.tail
	unlocked(func() { <-tail })
	if m.sweeper != nil {
		m.sweeper.Stop()
	}
	m.unwatched, m.sweepNext = nil, 0
	clear(m.exports)
	return err
}
