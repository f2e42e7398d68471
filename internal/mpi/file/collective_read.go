package file

import (
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/mpi/core"
)

// read runs the rounds of a read. An aggregator opens a round only when it has read the block of the
// round before, so its neighbours may then copy from that slot. They have finished when they open the next.
func (x *exchange) read() error {
	if x.size > 0 {
		fileSize, err := x.file.storage.size()
		x.fail(err)
		x.size = x.region.below(fileSize, 0)
	}
	var ready *round
	for x.next != none || ready != nil {
		more := x.next != none
		r, err := x.openRound()
		if err != nil || x.stopped {
			return err
		}
		if len(r.claims) > 0 {
			x.startAccess(func() error { return x.readBlock(r) })
		}
		if ready != nil {
			if err := x.distribute(ready); err != nil {
				return err
			}
		}
		x.awaitAccess()
		if ready = nil; more {
			ready = r
		}
	}
	return nil
}

func (x *exchange) readBlock(r *round) error {
	s, slot := x.file.storage, x.slot(x.file.group.comm.Rank(), r.number)
	base, lo, hi := x.span(r)
	return s.guard(lo, hi, false, false, func() error {
		n, err := s.read(slot[lo-base:hi-base], lo)
		if err == nil && n < hi-lo {
			err = errs.New(errs.IO, "%s ends at byte %d for an aggregator, and later for another rank", s.name, lo+n)
		}
		return err
	})
}

// distribute moves the data of a round whose blocks have been read.
func (x *exchange) distribute(r *round) error {
	received := make([][]byte, len(r.parts))
	for i, p := range r.parts {
		if x.slot(p.aggregator, r.number) == nil {
			received[i] = x.memory.space(p.offset, p.size, true)
			x.receive(p.aggregator, dataTag, received[i])
			x.send(p.aggregator, runsTag, encodeRuns(p.runs))
		}
	}
	if err := x.serve(r); err != nil {
		return err
	}
	for _, p := range r.parts {
		if slot := x.slot(p.aggregator, r.number); slot != nil {
			data := x.memory.space(p.offset, p.size, false)
			collect(data, slot, p.runs)
			x.fail(x.memory.commit(data, p.offset))
		}
	}
	if err := x.awaitMessages(); err != nil {
		return err
	}
	for i, data := range received {
		if data != nil {
			x.fail(x.memory.commit(data, r.parts[i].offset))
		}
	}
	return nil
}

// serve sends their data to the ranks that cannot copy it from this one's block.
func (x *exchange) serve(r *round) error {
	slot := x.slot(x.file.group.comm.Rank(), r.number)
	var sends []*core.Request
	for _, batch := range x.distant(r.claims) {
		lists, err := x.receiveRuns(batch)
		if err == nil {
			err = await(sends) // they use the staging memory
		}
		if err != nil {
			return err
		}
		sends = sends[:0]
		for i, data := range x.stage(batch) {
			collect(data, slot, lists[i])
			sends = append(sends, x.send(batch[i].rank, dataTag, data))
		}
	}
	return nil
}
