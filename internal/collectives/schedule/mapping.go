package schedule

import (
	"slices"
	"sync/atomic"
)

// A negotiation decides whether a call is mapped or staged, where ranks may have devices. A call
// on host memory must not wait for that, so it goes like this:
//
//  1. Each rank publishes the number of the call that it enters, and whether it offers to map it.
//     One that offers has first written a descriptor of its buffers. One that does not goes on
//     with the host's plan at once.
//  2. A rank that offers waits until every rank of the node has entered the call. If any has made
//     no offer or is already past the call, it takes the host's plan too.
//  3. Otherwise all read the descriptors and map what they need, and then vote on whether they could.
//     None passes the vote before all have reached it, so the descriptors stay until they are read.
type negotiation struct {
	// mayMap is set if the queue negotiates, and then local is this rank's index on its node.
	mayMap bool
	local  int
	calls  uint64

	segmentAddress [addressSize]byte
	descriptors    [][]byte
	call           DeviceCall
	mapped         MappedPlan
	mapping        Mapping
}

// entry returns the word in the segment's header at which a local rank publishes twice the
// number of its call, plus 1 for an offer.
func (s *segment) entry(local int) *uint64 { return word(s.Bytes, LineSize+local*slotSize) }

func (x *executor) initNegotiation() {
	node, c := x.comm.node(), x.comm
	// The ranks of another job may not be able to map, and would not negotiate.
	x.mayMap = x.engine.Device != nil && x.engine.Device.Maps() && !c.SpansJobs && c.Cluster.Shared && !c.SharingFailed && len(node) > 1 && len(node) <= MaxMapped
	x.local = slices.Index(node, c.Rank)
}

// descriptor returns a local rank's descriptor, which is always in the first region.
func (x *executor) descriptor(local int) []byte {
	return x.segment.Bytes[PageSize+descriptorOffset(local, x.segment.locals)+LineSize:][:DescriptorSize]
}

// negotiate is step 1.
func (x *executor) negotiate() {
	x.calls++
	if o := x.operation; o.mayBeOnDevice() {
		if x.mapped = x.cached.plan.OnDevices(o, x.comm); x.mapped != nil {
			x.describe(o)
			x.mapping = x.engine.Device.Offer(x.descriptor(x.local), &x.call)
		}
	}
	entry := 2 * x.calls
	if x.mapping != nil {
		entry++
	}
	atomic.StoreUint64(x.segment.entry(x.local), entry)
	x.notify(AllPeers)
	if x.mapping == nil {
		x.setUp()
	} else {
		x.phase, x.active = awaitingOffers, 0
	}
}

// awaitOffers is step 2. It reports whether the wait is over.
func (x *executor) awaitOffers() bool {
	all := true
	for local := range x.segment.locals {
		switch entry := atomic.LoadUint64(x.segment.entry(local)); {
		case entry < 2*x.calls:
			all = false
		case entry != 2*x.calls+1:
			x.stageInstead()
			return true
		}
	}
	if !all || !x.regionWritable() {
		return false
	}
	x.descriptors = x.descriptors[:0]
	for local := range x.segment.locals {
		x.descriptors = append(x.descriptors, x.descriptor(local))
	}
	x.summary, x.phase = x.mapped.Summary(), mappingBuffers
	var slots []byte
	if x.summary.Nodes > 1 {
		slots = x.segment.Bytes
	}
	x.segment.pinned = x.segment.pinned || x.summary.Sequences > 1
	x.mapping.Open(x.descriptors, x.local, slots, x.segment.pinned)
	return true
}

// stageInstead gives up the mapping, and starts the host's plan.
func (x *executor) stageInstead() {
	x.closeMapping()
	x.summary = x.cached.Summary
	x.setUp()
}

// voteOnMapping starts the vote once this rank's mapping has succeeded or failed, and reports
// whether it has. The vote is a barrier of the node.
func (x *executor) voteOnMapping() bool {
	done, ok := x.mapping.Prepare()
	if !done {
		return false
	}
	x.region[descriptorOffset(x.local, x.segment.locals)] = 0
	if ok {
		x.region[descriptorOffset(x.local, x.segment.locals)] = 1
	}
	x.phase = voting
	seq := x.useFirstSequence()
	seq.Reset()
	seq.CountDown(Finished, x.segment.locals, 1)
	seq.WaitSignal(Finished.Flag(), 1)
	seq.program, seq.next = seq.ops, 0
	return true
}

// launchMapped finishes the vote. It launches the mapped plan if every rank could map, and the
// host's otherwise.
func (x *executor) launchMapped() {
	all := true
	for local := range x.segment.locals {
		all = all && x.region[descriptorOffset(local, x.segment.locals)] == 1
	}
	x.swapRegions(1, false)
	if !all {
		x.stageInstead()
		return
	}
	node := x.mapping.Node()
	x.mapped.Assign(node)
	if slices.Contains(node.Leaders, x.local) {
		atomic.StoreUint64(x.busyFlag(x.local), 1)
		if atomic.LoadUint64(x.abortFlag()) != 0 {
			x.phase = awaitingAbort
			return
		}
	}
	x.borrowScratch()
	x.launchPlan(x.mapped)
}

// launchRest follows a mapped plan. It starts the exchange with other nodes if that remains, and
// reports whether it does.
func (x *executor) launchRest() bool {
	rest := x.mapped.Rest()
	if rest == nil {
		return false
	}
	x.summary = rest.Summary()
	x.borrowScratch()
	x.launchPlan(rest)
	return true
}

// abortFlag is set for good when a rank aborts a mapped call.
//
// Device leaders access the buffers of other ranks, so a rank that aborts must not
// return before they are done. A leader sets its busy flag and then reads the abort
// flag. An aborting rank sets the abort flag and then reads the busy flags. So
// either the leader does not start, or the aborting rank waits for it.
func (x *executor) abortFlag() *uint64 { return word(x.segment.Bytes, 8) }

// busyFlag is set while a device leader may access the buffers of others. It is
// always in the first region.
func (x *executor) busyFlag(local int) *uint64 {
	return word(x.segment.Bytes, PageSize+descriptorOffset(local, x.segment.locals)+8)
}

// abortMapping tells the node that this rank aborts, and reports whether no move
// can touch its buffers any more.
func (x *executor) abortMapping() bool {
	atomic.StoreUint64(x.abortFlag(), 1)
	if idle, _ := x.mapping.Idle(); !idle {
		return false
	}
	atomic.StoreUint64(x.busyFlag(x.local), 0)
	for local, rank := range x.comm.node() {
		if atomic.LoadUint64(x.busyFlag(local)) != 0 && !x.engine.Failed(x.comm.World[rank]) {
			return false
		}
	}
	return true
}

func (x *executor) closeMapping() {
	if x.mapping != nil {
		atomic.StoreUint64(x.busyFlag(x.local), 0)
		x.mapping.Close()
		x.mapping = nil
	}
}

// move queues a move of a mapped plan.
func (x *executor) move(o *op) error {
	place := func(r Ref) Place {
		if r.Space == Shared {
			return Place{Host: x.region[r.Off : r.Off+o.n]}
		}
		return Place{Local: int(r.Block), Off: r.Off}
	}
	return x.mapping.Move(place(o.dst), place(o.a), o.n, o.b.Off)
}

// bounceRow queues one row of an opCopy from or to a bounce buffer.
func (x *executor) bounceRow(o *op, dst, src int) {
	if o.dst.Space == Bounce {
		x.check(x.mapping.Bounce(Input, dst, x.view(o.a), src, o.n))
	} else {
		x.check(x.mapping.Bounce(Output, src, x.view(o.dst), dst, o.n))
	}
}
