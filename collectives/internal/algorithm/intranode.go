package algorithm

import "github.com/gompi/gompi/internal/collectives/schedule"

// This file holds the fan-in and fan-out stages. With all ranks on one node they
// are the whole of the algorithm named shared.
//
// In shared memory, the ranks of a node synchronize through four latches for each
// slot. For chunk i they signal the value i+1.
//
//  1. Wait for Freed from the slot's previous chunk. Then put the input into the
//     slot, or reduce it there, and count down Filled.
//  2. If there are other nodes, the leader waits for Filled, runs the exchange on
//     the slot, and signals Exchanged.
//  3. Wait for Exchanged, or for Filled on a single node. Then get the result from
//     the slot, and count down Freed if another chunk will use it.
//
// Each of the three is a sequence of its own, and step 2 one for each channel, so
// the stages of successive chunks overlap.
//
// Step 1 reduces by one of three methods. For q local ranks, with α the time of a
// signal and β that of copying a byte:
//
//	byLastRank  α + nβ + (q-1)nγ          short messages
//	bySlices    2α + nβ + n(q-1)/q γ      medium ones, and operations that do not commute
//	byRing      qα + n/q β + n(q-1)/q γ   long ones
//
// Step 3 adds nβ. Without shared memory, binomial trees of messages replace steps 1 and 3.
// On a node of many ranks, barriers and short reductions use a combining tree (combining.go).

// The sequences of a plan in sharedMode or devicePipelineMode. A plan of a single chunk
// has only the first, which then runs all three steps.
const (
	fanInSequence = iota
	fanOutSequence
	firstChannelSequence
)

// sharedSequences returns the number of sequences in sharedMode.
func (p *plan) sharedSequences() int {
	switch {
	case p.chunks == 1:
		return 1
	case p.isLeader():
		return firstChannelSequence + p.channels
	}
	return firstChannelSequence
}

// emitShared builds one step in sharedMode or devicePipelineMode.
func (p *plan) emitShared(b *schedule.Builder, sequence, step int) {
	if sequence >= firstChannelSequence {
		c := p.chunk(b, sequence-firstChannelSequence+step*p.channels)
		c.exchangeSlot()
		return
	}
	c := p.chunk(b, step)
	if p.tree != nil {
		c.combine()
		return
	}
	if sequence == fanInSequence {
		if p.mode == devicePipelineMode {
			p.fanInDevice(b, step)
		} else {
			c.fanInShared()
		}
		if p.Sequences > 1 {
			return
		}
		if p.isLeader() {
			c.exchangeSlot()
		}
	}
	if p.mode == devicePipelineMode {
		p.fanOutDevice(b, step)
	} else {
		c.fanOutShared()
	}
}

func (c *chunk) slotLatch(which int) schedule.Latch { return schedule.SlotLatch(c.channel, which) }

// signalValue is the value that a slot's flags take for this chunk.
func (c *chunk) signalValue() int { return c.index + 1 }

func (c *chunk) waitFreeSlot() {
	if c.index >= c.channels {
		c.WaitSignal(c.slotLatch(schedule.Freed).Flag(), c.signalValue()-c.channels)
	}
}

// slotReused reports whether a later chunk waits for this one's slot.
func (c *chunk) slotReused() bool { return c.index+c.channels < c.chunks }

// onlyRootSends reports whether all the data comes from the root.
func (p *plan) onlyRootSends() bool { return p.Kind == schedule.Bcast || p.Kind == schedule.Scatter }

// exchangeSlot is step 2.
func (c *chunk) exchangeSlot() {
	if c.onlyRootSends() && c.rank != c.Root {
		c.waitFreeSlot()
	} else {
		c.WaitSignal(c.slotLatch(schedule.Filled).Flag(), c.signalValue())
	}
	c.exchange()
	c.Signal(c.slotLatch(schedule.Exchanged).Flag(), c.signalValue(), schedule.AllPeers)
}

// waitResult waits until the slot holds the result.
func (c *chunk) waitResult() {
	which := schedule.Exchanged
	if c.Nodes == 1 {
		which = schedule.Filled
	}
	c.WaitSignal(c.slotLatch(which).Flag(), c.signalValue())
}

// fanInShared is step 1.
func (c *chunk) fanInShared() {
	if c.EarlyExit && c.index == 0 {
		c.CountDown(schedule.Entered, c.Locals, 1)
	}
	if c.onlyRootSends() && c.rank != c.Root {
		return
	}
	c.waitFreeSlot()
	full := c.slotLatch(schedule.Filled)
	switch {
	case c.onlyRootSends():
		c.copyIn()
		c.Signal(full.Flag(), c.signalValue(), schedule.AllPeers)
		return
	case !c.Kind.Reduces():
		c.copyIn()
	case c.method == byLastRank:
		c.load(c.contribution(c.Local), 0, c.length, false)
		last := c.Increment(full.Counter(), c.Locals)
		for local := 1; local < c.Locals; local++ {
			c.Reduce(c.buf, c.buf, c.contribution(local), c.length)
		}
		c.SignalIfLast(last, full.Flag(), c.signalValue())
		return
	case c.method == bySlices:
		c.reduceBySlices()
	default:
		c.reduceByRing()
	}
	c.CountDown(full, c.Locals, c.signalValue())
}

// contribution is where a local rank puts its input. The result replaces that of local rank 0.
func (c *chunk) contribution(local int) schedule.Ref { return c.buf.At(local * c.stride) }

// reduceBySlices has every rank put its input into the slot. Once all have, local
// rank i reduces slice i of all the inputs, in rank order. It reads its own slice
// straight from its input.
func (c *chunk) reduceBySlices() {
	lo, hi := c.slice(c.Local, c.Locals), c.slice(c.Local+1, c.Locals)
	if mine := c.contribution(c.Local); c.Local == 0 {
		c.load(mine, 0, c.length, false)
	} else {
		c.load(mine, 0, lo, false)
		c.load(mine, hi, c.length, false)
	}
	c.CountDown(c.slotLatch(schedule.Written), c.Locals, c.signalValue())
	c.WaitSignal(c.slotLatch(schedule.Written).Flag(), c.signalValue())
	for local := 1; local < c.Locals; local++ {
		if local == c.Local {
			c.load(c.buf, lo, hi, true)
		} else {
			c.Reduce(c.buf.At(lo), c.buf.At(lo), c.contribution(local).At(lo), hi-lo)
		}
	}
}

// reduceByRing is a ring reduce-scatter on a single copy of the chunk. Local rank i
// writes its input to slice i. In each later round it waits for the rank before it,
// and reduces its input into the slice which that rank has just finished. So each
// input is read once, and only 1/q of it is copied.
//
// On a node of many ranks, i counts them in the order of the node's tree. A slice then
// passes through all ranks of a cache or NUMA node before it leaves for the next.
func (c *chunk) reduceByRing() {
	position := c.Local
	if c.localRing != nil {
		position = c.localRing.Vertices[c.Local].Lo
	}
	before, after := (position+c.Locals-1)%c.Locals, (position+1)%c.Locals
	if c.localRing != nil {
		before, after = c.localRing.Order[before], c.localRing.Order[after]
	}
	for round := range c.Locals {
		done := c.index*c.Locals + round
		if round > 0 {
			c.WaitSignal(schedule.RankFlag(before), done)
		}
		i := (position + c.Locals - round) % c.Locals
		c.load(c.buf, c.slice(i, c.Locals), c.slice(i+1, c.Locals), round > 0)
		if round < c.Locals-1 {
			c.Signal(schedule.RankFlag(c.Local), done+1, after)
		}
	}
}

// fanOutShared is step 3.
func (c *chunk) fanOutShared() {
	if c.hasResult() || c.slotReused() {
		c.waitResult()
	}
	c.copyOut()
	if c.slotReused() {
		c.CountDown(c.slotLatch(schedule.Freed), c.Locals, c.signalValue())
	}
}

// fanInByMessages brings the node's part of the chunk to its leader.
func (c *chunk) fanInByMessages() {
	g := c.localGroup()
	switch {
	case c.Kind.Reduces() || c.Kind == schedule.Barrier:
		if !c.inOutput || !c.InPlace {
			c.load(c.buf, 0, c.length, false)
		}
		g.reduceUp(g.binomial())
	case c.onlyRootSends():
		c.copyIn()
	default:
		c.copyIn()
		g.gatherUp()
	}
}

// fanOutByMessages distributes the leader's result to the node's ranks.
func (c *chunk) fanOutByMessages() {
	switch g := c.localGroup(); c.Kind {
	case schedule.Barrier, schedule.Bcast, schedule.Allreduce, schedule.Allgather, schedule.Allgatherv:
		g.bcastDown(g.binomial())
	case schedule.Scatter, schedule.ReduceScatter, schedule.ReduceScatterBlock:
		g.scatterDown()
	}
	c.copyOut()
}
