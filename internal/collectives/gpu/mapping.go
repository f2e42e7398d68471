package gpu

import (
	"slices"
	"unsafe"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/collectives/schedule"
)

// nodeMapping lets a rank's kernels reach the buffers of its whole node, for one
// collective. A rank that is not a leader maps nothing, and moves only what it bounces.
type nodeMapping struct {
	executor *Executor
	call     *schedule.DeviceCall
	kernel   device.Kernel
	stream   *device.Stream // nil if this rank has no data
	own      rankDescriptor
	sides    [2]ownSide

	me      int
	ranks   []rankDescriptor  // by local rank
	buffers [][2]mappedBuffer // by local rank
	node    schedule.MappedNode
	failed  bool
	// A leader has these in a call that spans nodes. See schedule.Outgoing.
	outgoing, incoming device.Region
	slots              *device.Pinning

	fence    device.Fence
	unfenced bool // work has been queued since fence was taken
	dst, src []unsafe.Pointer
	copies   []device.Move
}

// ownSide is where the others access a side of this rank. Bounce is set if that is a bounce buffer.
type ownSide struct {
	device.Span
	bounce device.Region
}

// mappedBuffer is one side as this rank's device addresses it.
type mappedBuffer struct {
	start   unsafe.Pointer // nil until known
	mapping *device.Import // nil for this rank's own
}

// Open shares this rank's buffers with the leaders and, on a leader, starts to map those of the
// other ranks. The first rank on each device is its leader. Ranks that share a device are
// time-sliced on it, so one pass over all their buffers is the fastest.
func (m *nodeMapping) Open(descriptors [][]byte, me int, segment []byte, pin bool) {
	m.me, m.ranks = me, slices.Grow(m.ranks, len(descriptors))[:len(descriptors)]
	m.buffers = append(m.buffers, make([][2]mappedBuffer, len(descriptors))...)
	for local := range descriptors {
		d := &m.ranks[local]
		d.decode(descriptors[local])
		if d.hasDevice() && !slices.ContainsFunc(m.node.Leaders, func(leader int) bool { return m.ranks[leader].device == d.device }) {
			m.node.Leaders = append(m.node.Leaders, local)
		}
		m.node.AnyBounces = m.node.AnyBounces || d.sides[0].bounced || d.sides[1].bounced
	}
	m.node.Passes, m.failed = m.countPasses(), !m.blocksFit() || segment != nil && len(m.node.Leaders) == 0
	manager := m.executor.w.Devices()
	for side := range m.sides {
		m.node.Bounces[side], m.buffers[me][side].start = m.own.sides[side].bounced, m.sides[side].Start
		for _, leader := range m.node.Leaders {
			if leader != me && m.own.sides[side].used {
				manager.Share(m.sides[side].Region, m.ranks[leader].rank)
			}
		}
	}
	if !slices.Contains(m.node.Leaders, me) {
		return
	}
	for local := range m.ranks {
		d := &m.ranks[local]
		for side := range d.sides {
			if s := &d.sides[side]; s.used && local != me {
				m.buffers[local][side].mapping = manager.Import(d.rank, &s.memory, d.device, m.stream.Device)
			}
		}
	}
	if segment == nil {
		return
	}
	var err error
	if m.outgoing, err = device.TakeBounce(m.stream.Device, m.call.BounceSize); err == nil {
		m.incoming, err = device.TakeBounce(m.stream.Device, m.call.BounceSize)
	}
	if err != nil {
		device.WarnOfNoBounce(err)
		m.failed = true
	} else if pin {
		m.slots = manager.Pin(segment, m.stream.Device)
	}
}

func (m *nodeMapping) Prepare() (done, ok bool) {
	for local := range m.buffers {
		for side := range m.buffers[local] {
			v := &m.buffers[local][side]
			if v.mapping == nil {
				continue
			}
			base, err := v.mapping.Address()
			if base == nil {
				return err != nil, false
			}
			v.start = unsafe.Add(base, m.ranks[local].sides[side].memory.Offset)
		}
	}
	return true, !m.failed
}

func (m *nodeMapping) Node() *schedule.MappedNode { return &m.node }

func (m *nodeMapping) Bounce(side schedule.Space, at int, b *datatype.Buffer, off, n int) error {
	m.unfenced = true
	packed := unsafe.Add(m.sides[side].Start, at)
	if side == schedule.Input {
		return m.stream.Pack(packed, *b, off, n)
	}
	return m.stream.Unpack(*b, off, packed, n)
}

// address returns an address in a side of a local rank: at off, or at bounced if it bounces.
func (m *nodeMapping) address(local int, side schedule.Space, off, bounced int) unsafe.Pointer {
	if m.ranks[local].sides[side].bounced {
		off = bounced
	}
	return unsafe.Add(m.buffers[local][side].start, off)
}

// addresses appends the addresses by which the device reaches a place. Host memory that is not
// pinned has none.
func (m *nodeMapping) addresses(list []unsafe.Pointer, at schedule.Place, side schedule.Space, bounced int) []unsafe.Pointer {
	switch {
	case at.Host != nil:
		if p := m.slots.Address(at.Host); p != nil {
			return append(list, p)
		}
	case at.Local == schedule.Outgoing:
		return append(list, unsafe.Add(m.outgoing.Base, at.Off))
	case at.Local == schedule.Incoming:
		return append(list, unsafe.Add(m.incoming.Base, at.Off))
	}
	for local := range m.ranks {
		if at.Includes(local) && m.ranks[local].sides[side].used {
			list = append(list, m.address(local, side, at.Off, bounced))
		}
	}
	return list
}

func (m *nodeMapping) Move(dst, src schedule.Place, n, bounced int) error {
	m.dst, m.src = m.addresses(m.dst[:0], dst, schedule.Output, bounced), m.addresses(m.src[:0], src, schedule.Input, bounced)
	m.unfenced = true
	switch {
	case src.Host != nil && len(m.src) == 0:
		return m.stream.Broadcast(m.dst, src.Host)
	case dst.Host != nil && len(m.dst) == 0:
		return m.stream.Reduce(device.Kernel{}, dst.Host, m.src)
	case src.Host != nil || dst.Host != nil:
		m.stream.Copy(m.dst[0], m.src[0], n)
	case len(m.src) == 1:
		m.stream.Combine(device.Kernel{}, slices.DeleteFunc(m.dst, func(p unsafe.Pointer) bool { return p == m.src[0] }), m.src, n)
	case len(m.src) > 1:
		m.stream.Combine(m.kernel, m.dst, m.src, n)
	}
	return nil
}

func (m *nodeMapping) Idle() (bool, error) {
	if m.unfenced {
		m.fence, m.unfenced = m.stream.Fence(), false
	}
	reached, err := m.fence.Reached()
	return reached || err != nil, err
}

func (m *nodeMapping) Close() {
	for _, sides := range m.buffers {
		for _, v := range sides {
			if v.mapping != nil {
				v.mapping.Release()
			}
		}
	}
	// In the reverse order of their taking, so that the next call gets each for the same use.
	for _, r := range [...]device.Region{m.incoming, m.outgoing, m.sides[schedule.Output].bounce, m.sides[schedule.Input].bounce} {
		device.ReturnBounce(r)
	}
	e, own := m.executor, m.own
	own.device = device.UUID{}
	*m = nodeMapping{own: own, ranks: m.ranks[:0], node: schedule.MappedNode{Leaders: m.node.Leaders[:0]}, buffers: m.buffers[:0], dst: m.dst, src: m.src, copies: m.copies}
	e.free.Put(m)
}
