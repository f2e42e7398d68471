package gpu

import (
	"encoding/binary"

	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/collectives/schedule"
)

// rankDescriptor is what a rank tells its node about its buffers. A rank that has no data has no device.
type rankDescriptor struct {
	rank   int // in the world
	device device.UUID
	sides  [2]sideDescriptor
}

// sideDescriptor describes the input or the output.
type sideDescriptor struct {
	// used is set if it has data, and then memory is where that is: in the program's allocation,
	// or in a bounce buffer if bounced is set.
	used, bounced bool
	memory        device.Descriptor
	blocks        []blockDescriptor
}

// blockDescriptor describes a block. Offset counts from the side's memory.
type blockDescriptor struct{ local, offset, size int }

func (d *rankDescriptor) hasDevice() bool { return d.sides[0].used || d.sides[1].used }

// An encoded descriptor is the rank, the device and the two sides. A side is a byte each for
// used, bounced and the number of blocks, then its memory and its blocks.
const (
	sidesOffset = 4 + len(device.UUID{})
	blockSize   = 1 + 8 + 8
	// This fails to compile if the encoding does not fit.
	_ = uint(schedule.DescriptorSize - sidesOffset - 2*(3+device.DescriptorSize+schedule.MaxBlocks*blockSize))
)

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

func (d *rankDescriptor) encode(b []byte) {
	le := binary.LittleEndian
	b = append(le.AppendUint32(b[:0], uint32(d.rank)), d.device[:]...)
	for i := range d.sides {
		s := &d.sides[i]
		b = append(b, flag(s.used), flag(s.bounced), byte(len(s.blocks)))
		s.memory.Encode(b[len(b):cap(b)])
		b = b[:len(b)+device.DescriptorSize]
		for _, block := range s.blocks {
			b = le.AppendUint64(le.AppendUint64(append(b, byte(block.local)), uint64(block.offset)), uint64(block.size))
		}
	}
}

func (d *rankDescriptor) decode(b []byte) {
	le := binary.LittleEndian
	d.rank, d.device, b = int(le.Uint32(b)), device.UUID(b[4:]), b[sidesOffset:]
	for i := range d.sides {
		s, blocks := &d.sides[i], int(b[2])
		s.used, s.bounced, s.blocks = b[0] != 0, b[1] != 0, s.blocks[:0]
		s.memory.Decode(b[3:])
		b = b[3+device.DescriptorSize:]
		for range blocks {
			s.blocks, b = append(s.blocks, blockDescriptor{int(b[0]), int(le.Uint64(b[1:])), int(le.Uint64(b[9:]))}), b[blockSize:]
		}
	}
}
