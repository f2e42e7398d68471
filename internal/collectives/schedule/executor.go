package schedule

import (
	"errors"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/ucx/lane"
)

// An executor runs the operation at the head of a queue.
type executor struct {
	engine *Engine
	comm   *Communicator
	tag    int
	// signature marks the posts, flags and messages of the current collective. See history.
	signature uint32
	phase     phase
	// err is the cause of the first Abort.
	err error
	// deferredErr is an error that does not abort the collective. It is reported at the end.
	deferredErr error

	operation *Operation // the collective under way
	plan      Plan
	summary   *Summary // of plan
	cached    *cachedPlan
	sequences []*sequence
	active    int // sequences in use
	first     sequence
	envelope  Envelope // of the message that is being started
	bounce    [2][]byte
	// borrowed holds the engine's buffers that the operation uses.
	borrowed [][]byte
	// memory is what Refs into whole buffers address. It is nil for a user's buffer that is
	// not contiguous host memory.
	memory [Mapped][]byte
	// announced is set once this rank has posted in the current collective.
	announced bool

	// The arguments and outcome of a user's function, and callUser as a value.
	operands     [][]byte
	foldResult   []byte
	foldErr      error
	foldUnlocked func()

	// script is what remains of a Script, and nested the collective within it.
	script []Step
	nested Operation

	history history
	inquiry
	negotiation
	attachment
	plans planCache
}

// A phase says what an executor waits for. A collective goes through those that it
// needs, in the order below, and then returns to inScript.
type phase uint8

const (
	inScript       phase = iota // between the steps of a script, or after the last step of any operation
	attaching                   // waiting for the segment's address
	checkingPeers               // waiting to hear that the node's ranks, which share no memory, are alive
	awaitingRegion              // waiting until the region may be written
	awaitingOffers              // waiting for the node's ranks to enter a call that this one would map
	mappingBuffers              // waiting for the Mapping
	voting                      // waiting for the node's vote on whether every rank has a Mapping
	running
	// awaitingAbort means that another rank has aborted. This rank waits until
	// the cause reaches it too, so that it reports the right error.
	awaitingAbort
)

// enter starts a collective.
func (x *executor) enter(o *Operation) {
	cached := x.plans.latest
	if cached == nil || !cached.is(&o.key) || o.key.Kind.Irregular() && !cached.fits(o) {
		if o.key.empty() {
			return
		}
		cached = x.planFor(o)
		x.plans.latest, x.cached = cached, cached
	}
	x.operation, x.summary = o, cached.Summary
	if o.front.Count > 0 {
		x.borrowOutput(o)
	}
	x.memory[Input] = memoryOf(&o.sides[Input].whole)
	x.memory[Output] = memoryOf(&o.sides[Output].whole)
	switch {
	case x.mayMap && x.segment == nil:
		x.attachOrCheckPeers()
	case x.mayMap:
		x.negotiate()
	case cached.immediate && x.segment != nil:
		x.launchStep(cached.ops)
	default:
		x.setUp()
	}
}

// borrowOutput gives an in-place ReduceScatter on the host the memory for its result.
func (x *executor) borrowOutput(o *Operation) {
	if o.front.Memory == datatype.Host {
		out := &o.sides[Output].whole
		*out = datatype.Of(x.borrow(out.Count)[:out.Count])
	}
}

func (x *executor) borrowScratch() {
	if x.summary.Scratch > len(x.memory[Scratch]) {
		x.memory[Scratch] = x.borrow(x.summary.Scratch)
	}
}

// setUp gets what a plan needs before its first step.
func (x *executor) setUp() {
	x.borrowScratch()
	switch {
	case x.summary.UsesSegment && x.segment == nil:
		x.attachOrCheckPeers()
	case x.summary.UsesRegion:
		x.attached()
	case len(x.cached.ops) > 0:
		x.launchStep(x.cached.ops)
	default:
		x.launch()
	}
}

// attachOrCheckPeers starts a collective that needs the segment, which the queue lacks.
func (x *executor) attachOrCheckPeers() {
	if x.comm.SharingFailed {
		x.phase = checkingPeers
		x.checkPeers()
	} else {
		x.phase = attaching
		x.exchangeSegmentAddress()
	}
}

// launchStep starts a plan that is one cached step.
func (x *executor) launchStep(ops []op) {
	seq := &x.first
	x.phase, x.active = running, 1
	seq.program, seq.next, seq.step, seq.steps, seq.channel = ops, 0, 0, 0, 0
}

// attached goes on with a collective that has the segment.
func (x *executor) attached() {
	x.announced = false
	switch {
	case !x.summary.UsesRegion:
		x.launch()
	case x.summary.Witness < 0:
		x.phase, x.active = awaitingRegion, 0
	default:
		// A rank that disagrees on the size may wait for a post. It gets the signature.
		x.phase = awaitingRegion
		seq := x.useFirstSequence()
		seq.Reset()
		seq.Round(0, true)
		seq.Post(PostOf(x.summary.Local, x.summary.Locals), x.summary.Watcher)
		seq.program = seq.ops
	}
}

// launch starts the sequences of the cached plan.
func (x *executor) launch() {
	x.launchPlan(x.cached.plan)
	if len(x.cached.ops) > 0 {
		x.launchStep(x.cached.ops)
	}
}

func (x *executor) launchPlan(plan Plan) {
	x.phase, x.plan, x.memory[Shared] = running, plan, x.region
	x.useSequences(x.summary.Sequences)
	for i, seq := range x.sequences[:x.active] {
		seq.steps, seq.channel = plan.Steps(i), plan.Channel(i)
	}
}

// useSequences makes n empty sequences the active ones.
func (x *executor) useSequences(n int) {
	for len(x.sequences) < n {
		x.sequences = append(x.sequences, &sequence{number: len(x.sequences)})
	}
	x.active = n
	for _, seq := range x.sequences[:n] {
		seq.program, seq.next, seq.step, seq.steps, seq.channel = seq.program[:0], 0, 0, 0, 0
	}
}

// useFirstSequence makes one empty sequence the active one, and returns it.
func (x *executor) useFirstSequence() *sequence {
	seq := &x.first
	x.active, seq.program, seq.next, seq.step, seq.steps, seq.channel = 1, seq.program[:0], 0, 0, 0, 0
	return seq
}

// advance runs until the operation must wait. It reports whether it made progress,
// and whether the operation has ended.
func (x *executor) advance() (moved, done bool) {
	for x.err == nil {
		var advanced, finished bool
		if x.active == 1 {
			advanced, finished = x.advanceSequence(&x.first)
		} else {
			advanced, finished = x.advanceSequences()
		}
		moved = moved || advanced
		if !finished || x.err != nil {
			break
		}
		switch x.phase {
		case attaching:
			x.attachSegment()
		case checkingPeers:
			x.Abort(errs.New(errs.Unsupported, "the %v algorithm needs the ranks of each node to share memory; set GOMPI_LANES without shm", x.summary.Algorithm))
		case awaitingRegion:
			if !x.regionWritable() {
				return moved, false
			}
			x.launch()
		case awaitingAbort:
			return moved, false
		case awaitingOffers:
			if !x.awaitOffers() {
				return moved, false
			}
		case mappingBuffers:
			if !x.voteOnMapping() {
				return true, false
			}
		case voting:
			x.launchMapped()
		case running:
			if (x.summary.UsesRegion || x.operation.front.Count > 0) && !x.finish() {
				break
			}
			x.phase, x.active = inScript, 0
			fallthrough
		case inScript:
			if len(x.script) == 0 {
				if x.err == nil {
					return true, true
				}
				break
			}
			x.advanceScript()
		}
		moved = true
	}
	if x.err != nil && !x.unexplained {
		done = x.quiesce()
		moved = moved || done || x.mapping != nil
	}
	return moved, done
}

func (x *executor) advanceSequences() (moved, done bool) {
	done = true
	for _, seq := range x.sequences[:x.active] {
		advanced, finished := x.advanceSequence(seq)
		moved, done = moved || advanced, done && finished
	}
	return moved, done
}

// finish ends a plan whose sequences have all completed, and reports whether the collective has ended.
func (x *executor) finish() bool {
	if x.summary.UsesRegion {
		x.swapRegions(x.summary.MaxSignal, x.summary.EarlyExit)
	}
	if x.mapping != nil {
		x.closeMapping()
		if x.launchRest() {
			return false
		}
	}
	if o := x.operation; o.front.Count > 0 {
		x.moveToFront(o)
	}
	return true
}

// quiesce cancels the messages of an aborted operation, and reports whether its
// buffers are out of use.
func (x *executor) quiesce() bool {
	idle := true
	for _, seq := range x.sequences[:x.active] {
		for _, m := range seq.transfers {
			if !x.ended(m) && !m.cancelled {
				m.cancelled = true
				m.message.Cancel()
			}
		}
		idle = x.retireTransfers(seq) && idle
	}
	if x.mapping != nil {
		if !x.abortMapping() {
			return false
		}
		x.closeMapping()
	}
	x.script = nil
	return idle
}

// exchangeSegmentAddress starts to set up the queue's segment. The node's first rank
// allocates it and sends its address, and the others post the receive for that.
func (x *executor) exchangeSegmentAddress() {
	seq, node := x.useFirstSequence(), x.comm.node()
	seq.channel = segmentTag
	if node[0] != x.comm.Rank {
		x.message(seq, node[0], false, datatype.Of(x.segmentAddress[:]))
		return
	}
	seg, err := x.engine.allocate(x.comm.World[node[0]], len(node))
	if err != nil {
		x.Abort(err)
		return
	}
	x.attach(seg, x.comm.sleepFlags(x.engine.Memory))
	for _, rank := range node[1:] {
		x.message(seq, rank, true, datatype.Of(seg.appendAddress(x.segmentAddress[:0])))
	}
}

// checkPeers exchanges an empty message with each rank of a node that lacks shared
// memory. The cause may be that a rank died while it distributed that memory. The
// exchange then fails, and its death is reported rather than the lack of memory.
func (x *executor) checkPeers() {
	seq := x.useFirstSequence()
	seq.channel = segmentTag
	for _, rank := range x.comm.node() {
		if rank != x.comm.Rank {
			x.message(seq, rank, true, datatype.Buffer{})
			x.message(seq, rank, false, datatype.Buffer{})
		}
	}
}

// attachSegment maps the segment whose address has arrived.
func (x *executor) attachSegment() {
	if x.segment != nil {
		x.resumeAfterAttach()
		return
	}
	node := x.comm.node()
	seg, err := x.engine.attach(x.comm.World[node[0]], len(node), x.segmentAddress[:])
	switch {
	case errors.Is(err, lane.ErrGone):
		x.phase = awaitingAbort
	case err != nil:
		x.Abort(err)
	default:
		x.attach(seg, x.comm.sleepFlags(x.engine.Memory))
		x.resumeAfterAttach()
	}
}

// resumeAfterAttach goes on with the collective that has made the queue's segment.
func (x *executor) resumeAfterAttach() {
	if x.mayMap {
		x.negotiate()
	} else {
		x.attached()
	}
}
