package gpu

import (
	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/collectives/schedule"
)

// offer fills m.own, and reports whether the call can be mapped.
func (m *nodeMapping) offer() (ok bool) {
	if m.kernel, ok = device.KernelFor(m.call.Kernel); !ok {
		return false
	}
	m.own.rank = m.executor.w.Rank()
	return m.offerSide(schedule.Input) && m.offerSide(schedule.Output)
}

// offerSide describes a side where it is, if all of it is contiguous pieces of one allocation that
// has an IPC handle. Otherwise it takes a bounce buffer for it.
func (m *nodeMapping) offerSide(side schedule.Space) bool {
	s, own, blocks := &m.own.sides[side], &m.sides[side], m.call.Blocks[side]
	*s = sideDescriptor{bounced: m.call.MustBounce[side], blocks: s.blocks[:0]}
	if len(blocks) > schedule.MaxBlocks {
		return false
	}
	_, ok := m.locate(side, m.call.Whole[side])
	for _, block := range blocks {
		offset, located := m.locate(side, block.Buffer)
		s.blocks, ok = append(s.blocks, blockDescriptor{block.Local, offset, block.Buffer.Size()}), ok && located
	}
	if !ok || !s.used {
		s.bounced = false
		return ok
	}
	manager := m.executor.w.Devices()
	var err error
	if !s.bounced {
		if s.memory, err = manager.Export(own.Span); err == nil {
			return true
		}
	}
	s.bounced = true
	if own.bounce, err = device.TakeBounce(m.stream.Device, max(m.call.BounceSize, m.placeInBounce(side))); err != nil {
		device.WarnOfNoBounce(err)
		return false
	}
	own.Span = device.Span{Region: own.bounce, Start: own.bounce.Base}
	s.memory, err = manager.ExportBounce(own.bounce)
	return err == nil
}

// locate adds a buffer to a side. It returns its offset from the side's first, and whether it is
// on the call's device.
func (m *nodeMapping) locate(side schedule.Space, b datatype.Buffer) (offset int, ok bool) {
	if b.Size() == 0 {
		return 0, true
	}
	if b.Memory == datatype.Host {
		return 0, false
	}
	span, whole, err := device.SpanOf(b)
	if err == nil && m.stream == nil {
		m.stream, err = m.executor.w.Devices().Stream(span.Region.Device, b.Memory)
		m.own.device = span.Region.Device.Info().UUID
	}
	if err != nil || span.Region.Device != m.stream.Device {
		return 0, false
	}
	s, own := &m.own.sides[side], &m.sides[side]
	if !s.used {
		s.used, own.Span = true, span
	}
	s.bounced = s.bounced || !whole || span.Region != own.Region
	return int(uintptr(span.Start) - uintptr(own.Start)), true
}

// placeInBounce gives each block of a side room for one pass in the bounce buffer, and returns
// the bytes of all. A block that goes to several ranks is there once.
func (m *nodeMapping) placeInBounce(side schedule.Space) (size int) {
	const alignment = 16
	described := m.own.sides[side].blocks
	for i := range described {
		if m.repeats(side, i) {
			described[i].offset = described[i-1].offset
			continue
		}
		described[i].offset = size
		size += (min(described[i].size, m.call.Window) + alignment - 1) &^ (alignment - 1)
	}
	return size
}

// repeats reports whether a block is the same memory as the one before it.
func (m *nodeMapping) repeats(side schedule.Space, i int) bool {
	blocks := m.call.Blocks[side]
	return side == schedule.Input && i > 0 && blocks[i].Buffer == blocks[i-1].Buffer
}
