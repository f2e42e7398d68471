package schedule

import (
	"sync/atomic"

	"github.com/gompi/gompi/internal/base/memorder"
)

// A sequence is the execution state of one of a plan's sequences of steps.
type sequence struct {
	Builder
	number, channel int
	// program is the current step, and next the index of its next op.
	program     []op
	next        int
	step, steps int

	// transfers are under way. They are the first of allTransfers, which are reused.
	transfers, allTransfers []*transfer
	completed               int // how many of the first transfers have ended
	// staging holds the packed form of messages that are under way.
	staging []byte
}

// quantum is the bytes that a sequence copies or reduces before it yields to the
// other sequences and to message progress.
const quantum = 256 << 10

// advanceSequence runs ops until one must wait or the quantum is used up.
func (x *executor) advanceSequence(seq *sequence) (moved, done bool) {
	for work := 0; x.err == nil; moved = true {
		if uint(seq.next) >= uint(len(seq.program)) {
			if seq.step == seq.steps {
				return moved, len(seq.transfers) == 0 || x.retireTransfers(seq)
			}
			x.plan.Emit(&seq.Builder, seq.number, seq.step)
			seq.program, seq.next = seq.ops, 0
			seq.step++
			continue
		}
		o := &seq.program[seq.next]
		switch o.kind {
		case opCopy:
			// Most operands are short, contiguous and whole, and need no call to find.
			if dst, a := x.memory[o.dst.Space], x.memory[o.a.Space]; o.short && dst != nil && a != nil {
				copy(dst[o.dst.Off:][:o.n], a[o.a.Off:][:o.n])
				break
			}
			if work >= quantum {
				return true, false
			}
			work += o.n * int(o.rows)
			x.copyRows(o)
		case opReduce:
			if work >= quantum {
				return true, false
			}
			work += o.n * int(o.rows)
			x.reduce(o)
		case opRound:
			if !x.beginRound(o.n, o.writes, o.n > InlineSize) {
				return moved, false
			}
		case opPost:
			x.post(o, 0, x.outboxes.length)
		case opWaitPost:
			if x.arrivedPost(o.dst.Off) == nil {
				return moved, false
			}
		case opPostBlocks:
			if !x.postBlocks(o) {
				return moved, false
			}
		case opTakeBlock:
			if !x.takeBlock(o) {
				return moved, false
			}
		case opCopyBlock:
			x.copyBlock(o)
		case opSend, opRecv:
			x.transfer(seq, o)
		case opReduceRequest:
			x.sendReduceRequest(seq, o)
		case opWait:
			if len(seq.transfers)+len(seq.staging) > 0 && !x.retireTransfers(seq) {
				return moved, false
			}
		case opSignal:
			x.signal(o, x.signature)
			x.notify(o.peer)
		case opWaitSignal:
			if !x.testSignal(o) {
				return moved, false
			}
		case opIncrement:
			if !x.increment(o) {
				seq.next += int(o.rows)
			}
		case opMove:
			x.check(x.move(o))
		case opBounceBlocks:
			x.check(x.mapping.BounceBlocks(o.dst.Space, o.n))
		case opMoveBlocks:
			x.mapping.MoveBlocks(o.n)
		case opWaitDevice:
			idle, err := x.mapping.Idle()
			x.check(err)
			if !idle {
				return true, false // report progress, since a device does not wake a sleeping rank
			}
		}
		seq.next++
	}
	return moved, false
}

// check aborts the queue if err is not nil.
func (x *executor) check(err error) {
	if err != nil {
		x.Abort(err)
	}
}

// signal runs an opSignal. The release store of the flag publishes the signature
// and all data written before.
func (s *attachment) signal(o *op, signature uint32) {
	for row := range max(int(o.rows), 1) {
		flag := o.dst.Off + row*o.dstStep
		memorder.Store64(word(s.region, flag+8), uint64(signature))
		atomic.StoreUint64(word(s.region, flag), s.segment.base+uint64(o.n))
	}
}

// signatureMatches reports whether a flag was signalled by a collective with this signature.
func (s *attachment) signatureMatches(o *op, signature uint32) bool {
	return atomic.LoadUint64(word(s.region, o.dst.Off+8)) == uint64(signature)
}

// notify wakes a local rank or AllPeers, if they sleep. It follows a store with a fence.
func (x *executor) notify(peer int32) {
	if peer != AllPeers {
		if atomic.LoadUint32(x.sleeping[peer]) != 0 {
			x.wake(int(peer))
		}
		return
	}
	for local, flag := range x.sleeping {
		if atomic.LoadUint32(flag) != 0 {
			x.wake(local)
		}
	}
}

func (x *executor) wake(local int) {
	if rank := x.comm.node()[local]; rank != x.comm.Rank {
		x.engine.Memory.Notify(x.comm.World[rank])
	}
}

// testSignal reports whether the flag of an opWaitSignal has reached its value.
func (x *executor) testSignal(o *op) bool {
	if atomic.LoadUint64(word(x.region, o.dst.Off)) < x.segment.base+uint64(o.n) {
		x.checkWitness()
		return false
	}
	if !x.signatureMatches(o, x.signature) {
		x.metSignature(AllPeers, x.comm.node())
	}
	return true
}

// increment runs an opIncrement, and reports whether this rank was the last, which
// resets the counter. The counter's upper half sums the ranks' signatures, so a rank
// can tell whether those before it are in the same collective.
func (x *executor) increment(o *op) bool {
	counter, mine := word(x.region, o.dst.Off), uint64(x.signature)<<32|1
	total := atomic.AddUint64(counter, mine)
	if total != mine*uint64(uint32(total)) {
		x.metSignature(AllPeers, x.comm.node())
	}
	if int(uint32(total)) != o.n {
		return false
	}
	memorder.Store64(counter, 0)
	return true
}
