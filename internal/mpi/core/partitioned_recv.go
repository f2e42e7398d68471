package core

import (
	"cmp"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// postedPartitions is how many of the sender's partitions a run receives at a time.
const postedPartitions = 64

// partitionedRecv is the receiver's part of a Partitioned. Its partitions need not be the sender's.
type partitionedRecv struct {
	// isAnnounced is set once the announcement has come, or has failed with announceErr.
	isAnnounced bool
	announceErr error

	idle     []*partitionSlot
	unposted int
	posting  bool
	// stored is the bytes that the run has stored, and filled the same for each partition.
	stored int
	filled []int
}

// A partitionSlot receives one of the sender's partitions after another.
type partitionSlot struct {
	p       *Partitioned
	request Request
	hooks   Hooks
	offset  int
	// staged holds a message that begins or ends within an element of the receiver's datatype.
	staged []byte
}

func (p *Partitioned) announced(err error) {
	p.isAnnounced, p.announceErr = true, err
	if p.run != nil {
		p.beginReceiving()
	}
}

// beginReceiving follows the start of a run, and again the announcement if that comes later.
func (p *Partitioned) beginReceiving() {
	if p.filled == nil {
		p.filled = make([]int, p.partitions)
	}
	clear(p.filled)
	p.stored = 0
	if p.announceErr != nil {
		p.unfinished = 1
		p.messageEnded(p.announceErr)
		return
	}
	if !p.isAnnounced {
		return
	}
	p.unfinished, p.unposted = int(p.sender.Partitions), int(p.sender.Partitions)
	if sent, room := int(p.sender.Partitions*p.sender.PartitionSize), p.transfer.Buffer.Size(); sent > room {
		p.err = errs.New(errs.Truncate, "the sender's partitions have %d bytes in all, but the buffer has %d", sent, room)
	}
	for len(p.idle) < min(p.unposted, postedPartitions) {
		s := &partitionSlot{p: p}
		s.hooks = Hooks{OnMatch: s.matched, Allocate: s.buffer, OnDone: s.done}
		p.idle = append(p.idle, s)
	}
	p.post()
}

// post posts the idle slots. A message that is here already ends its receive at once, which calls
// post again, so only the outermost call loops.
func (p *Partitioned) post() {
	if p.posting {
		return
	}
	p.posting = true
	for p.unposted > 0 && len(p.idle) > 0 {
		s, t := p.idle[len(p.idle)-1], &p.transfer
		p.idle, p.unposted, s.request = p.idle[:len(p.idle)-1], p.unposted-1, Request{}
		p.comm.w.PostRecv(&p.data, &Transfer{Call: t.Call, Peer: t.Peer, Process: t.Process, Tag: int(p.sender.Tag), Hooks: &s.hooks}, &s.request)
	}
	p.posting = false
}

func (s *partitionSlot) matched(m worker.Match) { s.offset = int(m.Sig) * m.Size }

// buffer returns the part of the program's buffer that a message fills.
func (s *partitionSlot) buffer(size int) datatype.Buffer {
	whole := s.p.transfer.Buffer
	size = min(size, whole.Size()-s.offset)
	if size <= 0 {
		return datatype.Buffer{}
	}
	if element := whole.Size() / whole.Count; s.offset%element == 0 && size%element == 0 {
		return whole.Slice(s.offset/element, size/element)
	}
	s.staged = make([]byte, size)
	return datatype.Of(s.staged)
}

func (s *partitionSlot) done(r *Request) {
	p, err, size := s.p, r.Err(), r.Status().Bytes
	if err == nil && s.staged != nil {
		err = s.unpack()
	}
	if err == nil && size > 0 {
		p.stored += size
		each := p.transfer.Buffer.Size() / p.partitions
		for at, end := s.offset, s.offset+size; at < end; {
			n := min(end-at, each-at%each)
			p.filled[at/each] += n
			at += n
		}
	}
	s.staged, p.idle = nil, append(p.idle, s)
	p.messageEnded(err)
	p.post()
}

func (s *partitionSlot) unpack() error {
	whole := s.p.transfer.Buffer
	if whole.Memory != datatype.Host {
		return s.p.comm.w.Devices().Write(whole, s.offset, s.staged)
	}
	whole.Unpack(s.staged, s.offset)
	return nil
}

// Arrived reports whether a partition of the latest run may be read. So may all once the run has
// ended, and empty ones only then. If it has failed, that is the error.
func (p *Partitioned) Arrived(name string, partition int) (arrived bool, err error) {
	c := &p.comm
	_, call := c.BeginCall(name, Polls)
	defer call.End()
	c.w.Do(func() {
		if !p.receives {
			err = errs.New(errs.Request, "it is a send")
		}
		if err = cmp.Or(err, p.checkIndex(partition)); err != nil {
			return
		}
		each := p.transfer.Buffer.Size() / p.partitions
		done := func() bool { return p.run == nil || each > 0 && p.filled[partition] == each }
		if !done() && !c.w.PollUntil(done) {
			c.w.Unlocked(c.w.Yield)
		}
		if arrived = done(); p.run == nil {
			err = p.err
		}
	})
	return arrived && err == nil, c.FailWith(name, p.transfer.Peer, p.transfer.Tag, err)
}
