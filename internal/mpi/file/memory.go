package file

import (
	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// Memory is the program's side of a transfer, and the only code here that touches its data.
// Contiguous host memory is used where it lies. All else is staged, a part at a time.
type Memory struct {
	buffer  datatype.Buffer
	worker  *worker.Worker
	direct  []byte // the whole buffer, unless it is staged
	staged  bool
	scratch []byte
}

// NewMemory returns the Memory of a buffer on the host or a device.
func NewMemory(w *worker.Worker, b datatype.Buffer) Memory {
	direct, contiguous := b.Bytes()
	return Memory{buffer: b, worker: w, direct: direct, staged: !contiguous}
}

// space returns where the packed bytes from an offset on pass through. If they are staged, that is
// valid only until the next call, unless keep is set.
func (m *Memory) space(offset, size int, keep bool) []byte {
	switch {
	case !m.staged:
		return m.direct[offset : offset+size]
	case keep:
		return make([]byte, size)
	}
	m.scratch = resized(m.scratch, size)
	return m.scratch
}

// load fills what space has returned.
func (m *Memory) load(space []byte, offset int) (err error) {
	switch {
	case !m.staged:
	case m.buffer.Memory == datatype.Host:
		m.buffer.Pack(space, offset)
	default:
		m.worker.Do(func() { err = m.worker.ReadDevice(space, m.buffer, offset) })
	}
	return err
}

// commit follows the filling of what space has returned.
func (m *Memory) commit(space []byte, offset int) error {
	if !m.staged {
		return nil
	}
	return m.Store(space, offset)
}

// Store makes src the packed bytes from an offset on.
func (m *Memory) Store(src []byte, offset int) (err error) {
	if m.buffer.Memory == datatype.Host {
		m.buffer.Unpack(src, offset)
		return nil
	}
	m.worker.Do(func() { err = m.worker.WriteDevice(m.buffer, offset, src) })
	return err
}

// resized returns size bytes of any content, in b's memory if they fit.
func resized(b []byte, size int) []byte {
	if cap(b) < size {
		return make([]byte, size, max(size, min(2*cap(b), maxStaged)))
	}
	return b[:size]
}

// scatter copies packed bytes to their runs in block.
func scatter(block []byte, runs []datatype.Strided, packed []byte) {
	for _, s := range runs {
		s.Unpack(block, packed)
		packed = packed[s.Size():]
	}
}

// collect is the reverse of scatter.
func collect(packed, block []byte, runs []datatype.Strided) {
	for _, s := range runs {
		s.Pack(packed, block)
		packed = packed[s.Size():]
	}
}
