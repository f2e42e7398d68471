package schedule

// A Space is memory that ops address by offset. Offsets into a user's buffer
// count packed bytes.
type Space uint8

const (
	Input Space = iota
	Output
	Scratch // private to the rank
	Shared  // the current region of the node's shared segment
	Posted  // the current round of the outboxes; see PostOf
	// Bounce is this rank's bounce buffers in a mapped plan: that of the input as the destination
	// of a copy, and that of the output as its source.
	Bounce
	// Mapped is the device buffers of the node's ranks, in a mapped plan. The
	// block is the Local of a Place.
	Mapped
)

// WholeBuffer is the Block of a Ref into a buffer that is not divided into blocks.
const WholeBuffer = -1

// A Ref is the address of an op's operand. In an irregular collective Block is the
// rank whose block Off counts from.
type Ref struct {
	Space Space
	Block int32
	Off   int
}

// At returns the address off bytes after r.
func (r Ref) At(off int) Ref {
	r.Off += off
	return r
}

// At returns the address off bytes into s.
func At(s Space, off int) Ref { return Ref{s, WholeBuffer, off} }

type opKind uint8

const (
	opCopy          opKind = iota // dst = a, for rows rows that lie dstStep and srcStep apart
	opReduce                      // dst = a op b, and so on for rows operands b that lie srcStep apart
	opSend                        // start sending a to peer
	opRecv                        // start receiving dst from peer
	opReduceRequest               // start telling the reducer peer that n bytes follow
	opWait                        // wait for the sequence's sends and receives
	opSignal                      // set the flag dst, or rows flags dstStep apart, to n, and wake peer
	opWaitSignal                  // wait for the flag dst to reach n
	opIncrement                   // add 1 to the counter dst; all but the last of n ranks skip the next rows ops
	opRound                       // begin a round of the outboxes whose longest post has n bytes
	opPost                        // publish this rank's post dst, and wake peer
	opWaitPost                    // wait for the post dst
	opPostBlocks                  // begin a round of n bytes, and post at dst the input's rows blocks but block srcStep, waking peer
	opTakeBlock                   // wait for the post of blocks dst, and copy its block number rows to a
	opCopyBlock                   // dst = a, for all of a block
	opMove                        // queue dst = a on the device, at b in bounce buffers
	opBounceBlocks                // queue pass n of copying the blocks of the side dst to or from its bounce buffer
	opMoveBlocks                  // queue pass n of moving the blocks
	opWaitDevice                  // wait for the device
)

// AllPeers is the peer of a signal that any rank of the node may wait for.
const AllPeers = -1

// An op is one instruction of a step. The kinds say which fields they use.
type op struct {
	kind             opKind
	wantResult       bool // of opReduceRequest: the sender needs the result
	writes           bool // of opRound: this rank writes to its outbox
	short            bool // of opCopy: it is single, and shorter than a page
	continues        bool // of opSend and opRecv: more fragments of the block follow
	peer, rows       int32
	n                int
	dst, a, b        Ref
	dstStep, srcStep int
}

// isSingle reports whether a copy or reduction has one row, and dst and a in whole buffers.
func (o *op) isSingle() bool { return o.dst.Block&o.a.Block == WholeBuffer && o.rows == 1 }

// A Builder collects the ops of one step.
type Builder struct {
	ops []op
	// posted is set while a send or receive has not been waited for.
	posted bool
}

// Reset empties b.
func (b *Builder) Reset() { b.ops, b.posted = b.ops[:0], false }

// Copy adds dst = src for n bytes. It merges with a preceding copy that is
// adjacent or lies at a constant stride.
func (b *Builder) Copy(dst, src Ref, n int) {
	if n == 0 {
		return
	}
	if len(b.ops) > 0 {
		last := &b.ops[len(b.ops)-1]
		dstGap, srcGap := dst.Off-last.dst.Off, src.Off-last.a.Off
		if rows := int(last.rows); last.kind == opCopy && last.dst.At(dstGap) == dst && last.a.At(srcGap) == src {
			switch {
			case rows == 1 && dstGap == last.n && srcGap == last.n:
				last.n += n
				last.short = last.short && last.n < PageSize
				return
			case rows == 1 && n == last.n:
				last.rows, last.dstStep, last.srcStep, last.short = 2, dstGap, srcGap, false
				return
			case n == last.n && dstGap == rows*last.dstStep && srcGap == rows*last.srcStep:
				last.rows++
				return
			}
		}
	}
	b.ops = append(b.ops, op{kind: opCopy, dst: dst, a: src, n: n, rows: 1, short: n < PageSize && dst.Block&src.Block == WholeBuffer})
}

// Reduce adds dst = lower op upper for n bytes, where lower holds the lower ranks.
// It merges with a preceding reduction into dst where it can, so that the result
// is written once.
func (b *Builder) Reduce(dst, lower, upper Ref, n int) {
	if n == 0 {
		return
	}
	if len(b.ops) > 0 && dst == lower && dst.Space == Shared && upper.Space == Shared {
		last := &b.ops[len(b.ops)-1]
		gap := upper.Off - last.b.Off
		if last.kind == opReduce && last.dst == dst && last.n == n && last.b.At(gap) == upper &&
			(last.rows == 1 || gap == int(last.rows)*last.srcStep) {
			last.srcStep = gap / int(last.rows)
			last.rows++
			return
		}
	}
	b.ops = append(b.ops, op{kind: opReduce, dst: dst, a: lower, b: upper, n: n, rows: 1})
}

// Accumulate reduces other into dst. Below says that other holds the lower ranks.
func (b *Builder) Accumulate(dst, previous Ref, n int, below bool) {
	if below {
		b.Reduce(dst, previous, dst, n)
	} else {
		b.Reduce(dst, dst, previous, n)
	}
}

// Send starts sending n bytes to a rank. Numbers past the last rank are reducers.
func (b *Builder) Send(peer int, src Ref, n int) {
	b.ops, b.posted = append(b.ops, op{kind: opSend, peer: int32(peer), a: src, n: n}), true
}

// Recv starts receiving exactly n bytes from a rank or a reducer.
func (b *Builder) Recv(peer int, dst Ref, n int) {
	b.ops, b.posted = append(b.ops, op{kind: opRecv, peer: int32(peer), dst: dst, n: n}), true
}

// Continues says whether more fragments of a block follow the send or receive that was just
// added. Both sides must agree, or a block could be too long by whole fragments unnoticed.
func (b *Builder) Continues(more bool) { b.ops[len(b.ops)-1].continues = more }

// RequestReduction starts sending a ReduceRequest for n bytes to a reducer.
func (b *Builder) RequestReduction(peer, n int, wantResult bool) {
	b.ops, b.posted = append(b.ops, op{kind: opReduceRequest, peer: int32(peer), n: n, wantResult: wantResult}), true
}

// Wait waits for the sends and receives that have been started.
func (b *Builder) Wait() {
	if b.posted {
		b.ops, b.posted = append(b.ops, op{kind: opWait}), false
	}
}

// Signal sets the flag at an offset of the region to value, and wakes a local
// rank or AllPeers. A rank that sees the value also sees this rank's earlier writes.
func (b *Builder) Signal(flag, value, peer int) {
	b.ops = append(b.ops, op{kind: opSignal, dst: At(Shared, flag), n: value, peer: int32(peer)})
}

// SignalLatches signals the flags of count consecutive latches, and then wakes the whole node.
func (b *Builder) SignalLatches(first Latch, count, value int) {
	b.ops = append(b.ops, op{kind: opSignal, dst: At(Shared, first.Flag()), rows: int32(count), dstStep: latchSize, n: value, peer: AllPeers})
}

// WaitSignal waits until the flag has reached value.
func (b *Builder) WaitSignal(flag, value int) {
	b.ops = append(b.ops, op{kind: opWaitSignal, dst: At(Shared, flag), n: value})
}

// Increment adds this rank to a counter of n ranks. Only the last of them runs
// the ops from here to the call of EndIfLast or SignalIfLast with the same mark.
func (b *Builder) Increment(counter, n int) (mark int) {
	b.ops = append(b.ops, op{kind: opIncrement, dst: At(Shared, counter), n: n})
	return len(b.ops)
}

// SignalIfLast ends the ops that Increment began with a signal to the whole node.
func (b *Builder) SignalIfLast(mark, flag, value int) {
	b.Signal(flag, value, AllPeers)
	b.EndIfLast(mark)
}

// EndIfLast ends the ops that Increment began. The last of them must be a signal, since a
// later op could merge with a copy or a reduction. Such ranges may nest.
func (b *Builder) EndIfLast(mark int) { b.ops[mark-1].rows = int32(len(b.ops) - mark) }

// CountDown counts this rank at a latch. The last of n ranks signals value.
func (b *Builder) CountDown(latch Latch, n, value int) {
	b.SignalIfLast(b.Increment(latch.Counter(), n), latch.Flag(), value)
}

// Move queues dst = src on the device, in a mapped plan. See [Mapping].
// It merges with a preceding move that is adjacent.
func (b *Builder) Move(dst, src Ref, n, bounced int) {
	if n == 0 {
		return
	}
	if len(b.ops) > 0 {
		last := &b.ops[len(b.ops)-1]
		if last.kind == opMove && last.dst.At(last.n) == dst && last.a.At(last.n) == src && last.b.Off+last.n == bounced {
			last.n += n
			return
		}
	}
	b.ops = append(b.ops, op{kind: opMove, dst: dst, a: src, b: At(Bounce, bounced), n: n})
}

// BounceBlocks and MoveBlocks queue the calls of a Mapping with those names.
func (b *Builder) BounceBlocks(side Space, pass int) {
	b.ops = append(b.ops, op{kind: opBounceBlocks, dst: At(side, 0), n: pass})
}

func (b *Builder) MoveBlocks(pass int) { b.ops = append(b.ops, op{kind: opMoveBlocks, n: pass}) }

// WaitDevice waits for the moves that have been queued.
func (b *Builder) WaitDevice() { b.ops = append(b.ops, op{kind: opWaitDevice}) }

// Round begins a round of the outboxes. N is the length of the longest post, the same on all
// ranks. If this rank is going to write to its outbox, it waits for room.
func (b *Builder) Round(n int, writes bool) {
	b.ops = append(b.ops, op{kind: opRound, n: n, writes: writes})
}

// Post publishes what this rank has written to its post, and wakes a local rank or AllPeers.
func (b *Builder) Post(own Ref, reader int) {
	b.ops = append(b.ops, op{kind: opPost, dst: own, peer: int32(reader)})
}

// WaitPost waits for another rank's post.
func (b *Builder) WaitPost(post Ref) { b.ops = append(b.ops, op{kind: opWaitPost, dst: post}) }

// NoBlock is the index of no block.
const NoBlock = -1

// PostBlocks begins a round of n bytes, and posts the short ones of the input's blocks in it, but
// not the block with the index own. An input that is not divided is one block.
func (b *Builder) PostBlocks(post Ref, n, blocks, own, reader int) {
	b.ops = append(b.ops, op{kind: opPostBlocks, dst: post, n: n, rows: int32(blocks), srcStep: own, peer: int32(reader)})
}

// TakeBlock waits for a post of blocks, and checks that one of them has the size of the buffer or
// block dst. If it is short, it copies it there.
func (b *Builder) TakeBlock(dst, post Ref, index int) {
	b.ops = append(b.ops, op{kind: opTakeBlock, dst: post, a: dst, rows: int32(index)})
}

// CopyBlock adds dst = src for two whole buffers or blocks of any one size.
func (b *Builder) CopyBlock(dst, src Ref) {
	b.ops = append(b.ops, op{kind: opCopyBlock, dst: dst, a: src})
}
