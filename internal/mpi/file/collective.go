package file

import (
	"cmp"
	"math"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/collectives/schedule"
	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// A collective transfer is the two-phase I/O of Thakur, Gropp and Lusk, "Data Sieving and Collective
// I/O in ROMIO" (1999), with blocks dealt out to the aggregators in turn. It goes up the file in rounds.
// A round has at most one block for each aggregator, and starts at the lowest position that any rank
// has left, so gaps cost nothing. It opens with an all-to-all, in which each rank tells each
// aggregator how much it has in that one's block. An aggregator accesses the file for one round on a
// second goroutine, while the ranks exchange the data of another.

// longRun is the average length of runs from which gathering them gains nothing.
const longRun = 256 << 10

// none is a position past all others.
const none = math.MaxInt

func (t *transfer) collective() (moved int, err error) {
	g, s := t.file.group, stepRead
	if t.Write {
		s = stepWrite
	}
	x := &exchange{transfer: t}
	var mine row
	if t.Err == nil && t.region.ascending {
		x.size = t.region.size
		mine[2], mine[3] = x.size, t.region.runs()
	}
	mine[0], mine[1] = x.outlook()
	rows, err := g.gather(t.Call, s, mine, t.Err)
	if err != nil {
		return 0, err
	}
	if t.gathers(rows) {
		if t.Buffer.Memory != datatype.Host {
			t.noteDevicePath(errGathered)
		}
		if err := x.run(rows); err != nil {
			return 0, err
		}
		moved, err = x.size, x.failure
		if t.region.ascending || err != nil {
			return t.conclude(moved, err)
		}
	}
	return t.conclude(t.independent())
}

func (t *transfer) conclude(moved int, failure error) (int, error) {
	if err := t.file.group.Agree(t.Call, failure); err != nil {
		return 0, err
	}
	return moved, nil
}

// gathers reports whether the data go through aggregators. All ranks come to the same answer.
func (t *transfer) gathers(rows []row) bool {
	wish := t.hints.gatherReads
	if t.Write {
		wish = t.hints.gatherWrites
	}
	ranks, bytes, runs := 0, 0, 0
	for _, r := range rows {
		ranks, bytes, runs = ranks+min(r[2], 1), bytes+r[2], runs+r[3]
	}
	switch {
	case t.atomic || wish == disabled || ranks == 0:
		return false // in atomic mode, each rank's transfer needs one lock over all of it
	case wish == enabled || t.hints.onlyCollective:
		return true
	}
	return ranks > 1 && bytes/runs < longRun
}

// An exchange is one rank's part in the rounds of a collective transfer.
type exchange struct {
	*transfer
	*blocks
	// Of the first size bytes of the region, done have been given to rounds.
	size, done int
	rounds     int
	// next is the lowest position that any rank has left. A round ends with the block that holds
	// limit, or sooner, so that no rank stages much more than the buffer size for it.
	next, limit int

	// failure is this rank's own, of which the others learn in the next round.
	failure error
	stopped bool // a rank has failed

	pending []*core.Request
	access  chan error // gives the outcome of the access that is under way, or is nil
	staging []byte     // for the data of ranks that messages reach
}

// A part is what this rank has in one block.
type part struct {
	aggregator   int
	offset, size int                // in the region
	runs         []datatype.Strided // from the block's start
}

// A claim is what another rank has in this one's block.
type claim struct {
	rank, size, runs int
	lo, hi           int // positions
}

type round struct {
	number int
	parts  []part
	claims []claim
}

// The integers that each rank tells each other in a round.
const (
	atFailed = iota
	atNext
	atLimit
	atSize
	atRuns
	atLo
	atHi
	announcement // their number
)

// outlook returns this rank's share in the next and the limit of the coming round.
func (x *exchange) outlook() (next, limit int) {
	next, limit = none, none
	if x.done < x.size {
		next = x.region.position(x.done)
	}
	if budget := x.hints.bufferSize; budget < x.size-x.done {
		limit = x.region.position(x.done + budget)
	}
	return next, limit
}

// run returns only a failure of all ranks. Any other is left in x.failure.
func (x *exchange) run(rows []row) error {
	if err := x.file.prepareBlocks(x.Call, &x.hints); err != nil {
		return err
	}
	x.blocks, x.next, x.limit = x.file.blocks, none, none
	bytes := 0
	for _, r := range rows {
		x.next, x.limit, bytes = min(x.next, r[0]), min(x.limit, r[1]), bytes+r[2]
	}
	if !x.prefaulted && bytes >= len(x.aggregators)*slots*x.blocks.size {
		if err := x.prefault(x.file.group, x.Call); err != nil {
			return err
		}
	}
	var err error
	if x.Write {
		err = x.write()
	} else {
		err = x.read()
	}
	if err != nil {
		err = x.file.group.abandon(err)
		_ = x.awaitMessages() // the revocation ends them
	}
	x.awaitAccess()
	return err
}

func (x *exchange) fail(err error) { x.failure = cmp.Or(x.failure, err) }

// cut returns this rank's parts of the coming round.
func (x *exchange) cut() (parts []part) {
	if x.next == none {
		return nil
	}
	size := x.blocks.size
	last := min(x.next/size+len(x.aggregators)-1, x.limit/size)
	for x.done < x.size {
		block := x.region.position(x.done) / size
		if block > last {
			break
		}
		end := min(x.region.below((block+1)*size, x.done), x.size)
		p := part{aggregator: x.aggregators[block%len(x.aggregators)], offset: x.done, size: end - x.done}
		x.region.each(p.offset, p.size, func(s datatype.Strided) {
			s.Disp -= block * size
			p.runs = append(p.runs, s)
		})
		parts, x.done = append(parts, p), end
	}
	return parts
}

// openRound is the all-to-all that starts a round. No rank leaves it before all have entered it.
func (x *exchange) openRound() (*round, error) {
	c, r := x.file.group.comm, &round{number: x.rounds, parts: x.cut()}
	x.rounds++
	var common [announcement]int
	common[atNext], common[atLimit] = x.outlook()
	if x.failure != nil {
		common[atFailed] = 1
	}
	out, in := core.MakeInts(c.Size() * announcement)[:0], core.MakeInts(c.Size()*announcement)
	for range c.Size() {
		out = out.Append(common[:]...)
	}
	for _, p := range r.parts {
		at := (p.aggregator*announcement + atSize) * len(in) / in.Len()
		out[at:at].Append(p.size, len(p.runs), x.region.position(p.offset), x.region.position(p.offset+p.size-1)+1)
	}
	if err := c.Collective(x.Call, &schedule.Call{Kind: schedule.Alltoall, Send: out.Buffer(), Recv: in.Buffer()}); err != nil {
		return nil, err
	}
	x.next, x.limit = none, none
	for rank := range c.Size() {
		at := func(i int) int { return in.At(rank*announcement + i) }
		x.next, x.limit, x.stopped = min(x.next, at(atNext)), min(x.limit, at(atLimit)), x.stopped || at(atFailed) != 0
		if at(atSize) > 0 {
			r.claims = append(r.claims, claim{rank, at(atSize), at(atRuns), at(atLo), at(atHi)})
		}
	}
	return r, nil
}

// span returns the position of this rank's block, and the positions [lo, hi) within which the claims lie.
func (x *exchange) span(r *round) (base, lo, hi int) {
	lo = none
	for _, c := range r.claims {
		lo, hi = min(lo, c.lo), max(hi, c.hi)
	}
	return lo - lo%x.blocks.size, lo, hi
}

func (x *exchange) send(rank, tag int, data []byte) *core.Request {
	r := x.file.group.messages.Isend(&core.Transfer{Call: x.Call, Buffer: datatype.Of(data), Peer: rank, Tag: tag}, nil)
	x.pending = append(x.pending, r)
	return r
}

func (x *exchange) receive(rank, tag int, data []byte) *core.Request {
	r := x.file.group.messages.Irecv(&core.Transfer{Call: x.Call, Buffer: datatype.Of(data), Peer: rank, Tag: tag}, nil)
	x.pending = append(x.pending, r)
	return r
}

// await returns at the first error. The rest may need a rank that has given up.
func await(requests []*core.Request) error {
	for _, r := range requests {
		if _, err := r.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// awaitMessages ends all sends and receives, even if one fails.
func (x *exchange) awaitMessages() error {
	err := x.file.group.abandon(await(x.pending))
	worker.WaitAll(x.pending)
	x.pending = x.pending[:0]
	return err
}

// startAccess runs access on another goroutine, once the one before has ended.
func (x *exchange) startAccess(access func() error) {
	if x.awaitAccess(); x.failure != nil {
		return
	}
	outcome := make(chan error, 1)
	x.access = outcome
	go func() { outcome <- access() }()
}

func (x *exchange) awaitAccess() {
	if x.access != nil {
		x.fail(<-x.access)
		x.access = nil
	}
}

// runFields is the number of integers in a Strided.
const runFields = 4

func encodeRuns(runs []datatype.Strided) core.Ints {
	wire := core.MakeInts(runFields * len(runs))[:0]
	for _, s := range runs {
		wire = wire.Append(s.Disp, s.Count, s.Length, s.Stride)
	}
	return wire
}

// receiveRuns returns the runs of each claim.
func (x *exchange) receiveRuns(claims []claim) ([][]datatype.Strided, error) {
	wires, requests := make([]core.Ints, len(claims)), make([]*core.Request, len(claims))
	for i, c := range claims {
		wires[i] = core.MakeInts(runFields * c.runs)
		requests[i] = x.receive(c.rank, runsTag, wires[i])
	}
	if err := await(requests); err != nil {
		return nil, err
	}
	lists := make([][]datatype.Strided, len(claims))
	for i, wire := range wires {
		wire = wire[:requests[i].Status().Bytes]
		for at := 0; at < wire.Len(); at += runFields {
			lists[i] = append(lists[i], datatype.Strided{Disp: wire.At(at), Count: wire.At(at + 1), Length: wire.At(at + 2), Stride: wire.At(at + 3)})
		}
	}
	return lists, nil
}

// distant returns the claims of ranks that only messages reach, in batches that each fit one block.
// Unless claims overlap, there is one batch.
func (x *exchange) distant(claims []claim) (batches [][]claim) {
	room := 0
	for _, c := range claims {
		if x.neighbors[c.rank] {
			continue
		}
		if c.size > room {
			batches, room = append(batches, nil), x.blocks.size
		}
		batches[len(batches)-1], room = append(batches[len(batches)-1], c), room-c.size
	}
	return batches
}

// stage returns memory for the data of each claim of a batch.
func (x *exchange) stage(batch []claim) (spaces [][]byte) {
	size := 0
	for _, c := range batch {
		size += c.size
	}
	x.staging = resized(x.staging, size)
	rest := x.staging
	for _, c := range batch {
		spaces, rest = append(spaces, rest[:c.size]), rest[c.size:]
	}
	return spaces
}
