package gpu

import (
	"iter"
	"unsafe"

	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/collectives/schedule"
)

// pairs yields the blocks that one local rank sends to another, each with the block that receives
// it. If their numbers differ, the last pair has a nil.
func (m *nodeMapping) pairs(from, to int) iter.Seq2[*blockDescriptor, *blockDescriptor] {
	return func(yield func(sent, received *blockDescriptor) bool) {
		sends, recvs := m.ranks[from].sides[schedule.Input].blocks, m.ranks[to].sides[schedule.Output].blocks
		for {
			sent, received := takeNext(&sends, to), takeNext(&recvs, from)
			if sent == nil && received == nil || !yield(sent, received) || sent == nil || received == nil {
				return
			}
		}
	}
}

// takeNext returns the first block for a local rank, and cuts the list after it.
func takeNext(blocks *[]blockDescriptor, local int) *blockDescriptor {
	for i := range *blocks {
		if block := &(*blocks)[i]; block.local == local {
			*blocks = (*blocks)[i+1:]
			return block
		}
	}
	return nil
}

// blocksFit reports whether every block that comes to this rank has the size that it expects. If
// not, the call is staged, which says what is wrong.
func (m *nodeMapping) blocksFit() bool {
	for from := range m.ranks {
		for sent, received := range m.pairs(from, m.me) {
			if sent == nil || received == nil || sent.size != received.size {
				return false
			}
		}
	}
	return true
}

// countPasses returns the passes that the node's longest block needs.
func (m *nodeMapping) countPasses() int {
	if !m.node.AnyBounces || m.call.Window == 0 {
		return 1
	}
	longest := 1
	for i := range m.ranks {
		for _, block := range m.ranks[i].sides[schedule.Input].blocks {
			longest = max(longest, block.size)
		}
	}
	return (longest-1)/m.call.Window + 1
}

// window returns the bytes of a block that a pass moves.
func (m *nodeMapping) window(size, pass int) (off, n int) {
	if !m.node.AnyBounces {
		return 0, size
	}
	off = min(pass*m.call.Window, size)
	return off, min(m.call.Window, size-off)
}

func (m *nodeMapping) BounceBlocks(side schedule.Space, pass int) error {
	for i, block := range m.own.sides[side].blocks {
		off, n := m.window(block.size, pass)
		if n == 0 || m.repeats(side, i) {
			continue
		}
		if err := m.Bounce(side, block.offset, &m.call.Blocks[side][i].Buffer, off, n); err != nil {
			return err
		}
	}
	return nil
}

func (m *nodeMapping) MoveBlocks(pass int) {
	address := func(local int, side schedule.Space, block *blockDescriptor, off int) unsafe.Pointer {
		return m.address(local, side, block.offset+off, block.offset)
	}
	m.copies = m.copies[:0]
	for to := range m.ranks {
		if m.ranks[to].device != m.own.device {
			continue
		}
		// Each leader starts at another sender, so that no device is read by all at once.
		for distance := range m.ranks {
			from := (m.me + distance) % len(m.ranks)
			for sent, received := range m.pairs(from, to) {
				if off, n := m.window(sent.size, pass); n > 0 {
					m.copies = append(m.copies, device.Move{Dst: address(to, schedule.Output, received, off), Src: address(from, schedule.Input, sent, off), Size: n})
				}
			}
		}
	}
	m.stream.CopyAll(m.copies)
	m.unfenced = true
}
