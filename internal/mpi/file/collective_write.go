package file

import (
	"slices"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/mpi/core"
)

// write runs the rounds of a write. An aggregator opens a round only when the write of two rounds before
// has ended, so its neighbours may then fill that slot. Their lists of runs tell it that they have.
func (x *exchange) write() error {
	var covered [slots]coverage
	for x.next != none {
		r, err := x.openRound()
		if err != nil || x.stopped {
			return err
		}
		for _, p := range r.parts {
			x.contribute(p, r.number)
		}
		if len(r.claims) > 0 {
			err = x.assemble(r, &covered[r.number%slots])
		}
		if err == nil {
			err = x.awaitMessages()
		}
		if err != nil {
			return err
		}
		x.awaitAccess()
		if len(r.claims) > 0 {
			x.startAccess(func() error { return x.writeBlock(r, &covered[r.number%slots]) })
		}
	}
	return nil
}

// contribute gives a part to its aggregator. If its data cannot be had, it gives no runs.
func (x *exchange) contribute(p part, round int) {
	slot := x.slot(p.aggregator, round)
	data := x.memory.space(p.offset, p.size, slot == nil)
	if err := x.memory.load(data, p.offset); err != nil {
		x.fail(err)
		p.runs = nil
	}
	if slot != nil {
		scatter(slot, p.runs, data)
	}
	x.send(p.aggregator, runsTag, encodeRuns(p.runs))
	if slot == nil {
		x.send(p.aggregator, dataTag, data)
	}
}

// assemble completes this rank's block, and finds which of its bytes are to be written.
func (x *exchange) assemble(r *round, covered *coverage) error {
	slot := x.slot(x.file.group.comm.Rank(), r.number)
	var given []datatype.Strided
	for _, batch := range x.distant(r.claims) {
		spaces, requests := x.stage(batch), make([]*core.Request, len(batch))
		for i, c := range batch {
			requests[i] = x.receive(c.rank, dataTag, spaces[i])
		}
		lists, err := x.receiveRuns(batch)
		if err == nil {
			err = await(requests)
		}
		if err != nil {
			return err
		}
		for i, runs := range lists {
			scatter(slot, runs, spaces[i])
			given = append(given, runs...)
		}
	}
	lists, err := x.receiveRuns(slices.DeleteFunc(slices.Clone(r.claims), func(c claim) bool { return !x.neighbors[c.rank] }))
	base, lo, hi := x.span(r)
	covered.set(append(given, slices.Concat(lists...)...), lo-base, hi-base)
	return err
}

// writeBlock writes only the bytes that ranks gave, so it cannot undo another call's write to a gap.
func (x *exchange) writeBlock(r *round, covered *coverage) error {
	s, slot := x.file.storage, x.slot(x.file.group.comm.Rank(), r.number)
	base, lo, hi := x.span(r)
	return s.guard(lo, hi, true, x.sievesWrites(), func() error {
		if x.sievesWrites() {
			return x.writeSieved(slot, covered, base, lo, hi)
		}
		for start, end := range covered.runs {
			if err := s.write(slot[start:end], base+start); err != nil {
				return err
			}
		}
		return nil
	})
}

// writeSieved fills a block's gaps from the file, and writes it at once.
func (x *exchange) writeSieved(slot []byte, covered *coverage, base, lo, hi int) error {
	s, whole := x.file.storage, slot[lo-base:hi-base]
	if covered.hasGap(hi - base) {
		whole = make([]byte, hi-lo)
		if err := s.readOrZeros(whole, lo); err != nil {
			return err
		}
		for start, end := range covered.runs {
			copy(whole[base+start-lo:], slot[start:end])
		}
	}
	return s.write(whole, lo)
}
