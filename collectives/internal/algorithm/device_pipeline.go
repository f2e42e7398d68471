package algorithm

import "github.com/gompi/gompi/internal/collectives/schedule"

// This file holds the fan-in and fan-out of a mapped plan that spans nodes. Chunks, slots and
// the exchange are those of the host's plan (intranode.go), so nodes may differ in whether they map.
//
// A pass is a run of chunks, and the device leaders take the passes in turn. One reduces or gathers
// a whole pass into a buffer on its device, and then copies it to the slots a chunk at a time. It
// collects the results in another such buffer, and then distributes the whole pass. So kernels are
// few and long, and what overlaps the network is plain copies, for which a device has engines of its own.
//
// If any rank bounces, the node also keeps in step at each pass, by these latches:
//
//	Packed     the pass is in the ranks' input bounce buffers
//	Taken      the leader has read those
//	Delivered  the leader has written the output bounce buffers
//	Unpacked   the ranks have read those

func (p *plan) initDevicePipeline() {
	p.mode = devicePipelineMode
	p.Sequences, p.Scratch = p.sharedSequences(), 0
	if p.isLeader() {
		p.Scratch = p.channels * p.tempSize
	}
	p.slotSize = max(p.slotSize, roundUp(p.capacity, schedule.LineSize))
	p.passChunks = min(max(p.bounceLimit()/2/p.capacity, 1), p.chunks)
	p.BounceSize = p.passChunks * p.capacity
}

// A pass is the chunks [first, end).
type pass struct {
	*plan
	*schedule.Builder
	number, first, end int
	// leads is set if this rank moves its data.
	leads bool
}

func (p *plan) passOf(b *schedule.Builder, chunk int) pass {
	number, leaders := chunk/p.passChunks, p.devices.Leaders
	first := number * p.passChunks
	return pass{p, b, number, first, min(first+p.passChunks, p.chunks), leaders[number%len(leaders)] == p.Local}
}

// offset returns where a chunk lies in the leader's buffers and in bounce buffers.
func (s *pass) offset(chunk int) int { return (chunk - s.first) * s.capacity }

// each visits the pass's chunks, and waits for the device's work that visit has queued.
func (s *pass) each(visit func(c chunk, at int)) {
	for index := s.first; index < s.end; index++ {
		visit(s.chunk(s.Builder, index), s.offset(index))
	}
	s.WaitDevice()
}

func (p *plan) fanInDevice(b *schedule.Builder, index int) {
	if p.Kind == schedule.Bcast && p.layout.Node[p.Root] != p.Node {
		return
	}
	s := p.passOf(b, index)
	if index == s.first {
		s.collect()
	}
	if s.leads {
		c := p.chunk(b, index)
		lo, hi := 0, c.length
		if !p.Kind.Reduces() && hasBlocks(p.Kind) {
			lo, hi = c.start(p.layout.Starts[p.Node]), c.start(p.layout.Starts[p.Node+1])
		}
		c.waitFreeSlot()
		b.Move(c.buf.At(lo), place(schedule.Outgoing, s.offset(index)+lo), hi-lo, 0)
		b.WaitDevice()
		b.Signal(c.slotLatch(schedule.Filled).Flag(), c.signalValue(), schedule.AllPeers)
	}
}

// collect brings the node's inputs for the pass to its leader.
func (s *pass) collect() {
	bounces := s.devices.AnyBounces
	if bounces && s.number > 0 {
		s.WaitSignal(schedule.Taken.Flag(), s.number)
	}
	if s.devices.Bounces[schedule.Input] {
		s.each(func(c chunk, at int) { c.bounce(schedule.Input, at) })
	}
	if bounces {
		s.CountDown(schedule.Packed, s.Locals, s.number+1)
	}
	if !s.leads {
		return
	}
	if bounces {
		s.WaitSignal(schedule.Packed.Flag(), s.number+1)
	}
	s.each(func(c chunk, at int) { c.collect(at) })
	if bounces {
		s.Signal(schedule.Taken.Flag(), s.number+1, schedule.AllPeers)
	}
}

func (c *chunk) collect(at int) {
	if !c.Kind.Reduces() && hasBlocks(c.Kind) {
		for local, rank := range c.layout.Ranks(c.Node) {
			off, n := c.fragment(c.index, rank)
			to := at + c.start(c.layout.Position[rank])
			c.Move(place(schedule.Outgoing, to), place(local, off), n, to)
		}
		return
	}
	c.eachInput(0, c.length, func(start int, from schedule.Ref, n int) {
		c.Move(place(schedule.Outgoing, at+start), place(schedule.AllRanks, c.inputOffset(from)), n, at+start)
	})
}

func (p *plan) fanOutDevice(b *schedule.Builder, index int) {
	s := p.passOf(b, index)
	hasResult := p.Kind != schedule.Reduce || p.layout.Node[p.Root] == p.Node
	if s.leads {
		c := p.chunk(b, index)
		c.waitResult()
		lo, hi := 0, c.length
		if p.Kind.Reduces() && hasBlocks(p.Kind) {
			lo, hi = c.start(p.layout.Starts[p.Node]), c.start(p.layout.Starts[p.Node+1])
		}
		if hasResult {
			b.Move(place(schedule.Incoming, s.offset(index)+lo), c.buf.At(lo), hi-lo, 0)
			b.WaitDevice()
		}
		b.Signal(c.slotLatch(schedule.Freed).Flag(), c.signalValue(), schedule.AllPeers)
	}
	if hasResult && index == s.end-1 {
		s.distribute()
	}
	if index == p.chunks-1 {
		b.CountDown(schedule.Finished, p.Locals, 1)
		b.WaitSignal(schedule.Finished.Flag(), 1)
	}
}

// distribute gives the node's ranks their results of the pass.
func (s *pass) distribute() {
	bounces := s.devices.AnyBounces
	if s.leads {
		if bounces && s.number > 0 {
			s.WaitSignal(schedule.Unpacked.Flag(), s.number)
		}
		s.each(func(c chunk, at int) { c.distribute(at) })
	}
	if !bounces {
		return
	}
	if s.leads {
		s.Signal(schedule.Delivered.Flag(), s.number+1, schedule.AllPeers)
	}
	s.WaitSignal(schedule.Delivered.Flag(), s.number+1)
	if s.devices.Bounces[schedule.Output] {
		s.each(func(c chunk, at int) { c.bounce(schedule.Output, at) })
	}
	s.CountDown(schedule.Unpacked, s.Locals, s.number+1)
}

func (c *chunk) distribute(at int) {
	move := func(local, off, start, n int) {
		c.Move(place(local, off), place(schedule.Incoming, at+start), n, at+start)
	}
	switch c.Kind {
	case schedule.Allgather:
		for position, rank := range c.layout.Order {
			off, n := c.fragment(c.index, rank)
			move(schedule.AllRanks, rank*c.block+off, c.start(position), n)
		}
	case schedule.ReduceScatter, schedule.ReduceScatterBlock:
		for local, rank := range c.layout.Ranks(c.Node) {
			off, n := c.fragment(c.index, rank)
			move(local, off, c.start(c.layout.Position[rank]), n)
		}
	default: // in an Allgatherv every rank bounces, and takes the chunk as it is
		move(schedule.AllRanks, c.off, 0, c.length)
	}
}
