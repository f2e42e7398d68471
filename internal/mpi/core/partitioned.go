package core

import (
	"cmp"
	"encoding/binary"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// Partitioned communication is a layer on ordinary messages, in two sub-contexts.
//
// The sender's Init sends an announcement under the program's tag, and the receiver's Init posts a
// receive for it. So the two match in the order of those calls, as the standard says. The
// announcement gives the sender's partitions and a tag for their data. Each partition then travels
// as one message as soon as it is ready, with its index in place of a type signature. Messages
// match in order, so those of the next run wait until the receiver starts that.

// MaxPartitions bounds the partitions of one side.
const MaxPartitions = 1 << 24

// An announcement is what the receiver learns of the sender.
type announcement struct{ Tag, Partitions, PartitionSize uint64 }

// Partitioned is one side of a partitioned transfer. It can be started again and again, also after
// its communicator has been freed.
type Partitioned struct {
	comm       Comm
	transfer   Transfer
	partitions int
	receives   bool
	data       worker.Comm
	// externals are the members outside the job, on which it has a hold until Free.
	externals []int

	// The worker's lock guards the rest.
	sender announcement
	run    *Request // nil between runs
	// unfinished counts the run's messages that have yet to end, and err is the first of their errors.
	unfinished int
	err        error
	freed      bool

	partitionedSend
	partitionedRecv
}

type partitionedSend struct {
	isReady []bool
	sends   []Request
	sent    Hooks
}

// InitPartitioned checks and keeps the arguments of a send or a receive. The buffer has so many equal partitions.
func (c *Comm) InitPartitioned(t *Transfer, partitions int, receive bool) (*Partitioned, error) {
	routed, err := c.route(t, false) // which refuses wildcards
	switch {
	case err != nil:
		return nil, err
	case c.stop != nil:
		return nil, c.failed(t, errs.New(errs.Unsupported, "a partitioned transfer cannot be cancelled, so its communicator must have no context"))
	case partitions < 1 || partitions > MaxPartitions:
		return nil, c.failed(t, errs.New(errs.Arg, "there are %d partitions; want 1 to %d", partitions, MaxPartitions))
	case t.Buffer.Count/max(int(t.Elem), 1)%partitions != 0:
		return nil, c.failed(t, errs.New(errs.Count, "%d elements do not make %d equal partitions", t.Buffer.Count/max(int(t.Elem), 1), partitions))
	}
	p := &Partitioned{comm: c.outlivingFree(), externals: c.holdExternals(), transfer: *t, partitions: partitions, receives: receive}
	p.data = worker.Comm{Context: c.Context + partitionSubContext, Rank: c.rank, Worker: c.w}
	if !receive {
		p.isReady, p.sends = make([]bool, partitions), make([]Request, partitions)
		p.sent.OnDone = func(r *Request) { p.messageEnded(r.Err()) }
		p.sender = announcement{c.Job.partitionedTags.Add(1) % (MaxTag + 1), uint64(partitions), uint64(t.Buffer.Size() / partitions)}
	}
	if routed {
		c.w.Do(p.announce)
	}
	return p, nil
}

// announce sends or receives the announcement. Free does not withdraw that, or later ones would mismatch.
func (p *Partitioned) announce() {
	w, t := p.comm.w, p.transfer
	wire := &worker.Comm{Context: p.comm.Context + announceSubContext, Rank: p.comm.rank, Worker: w}
	message, _ := binary.Append(nil, binary.LittleEndian, p.sender) // it has a fixed size
	t.Buffer, t.Elem = datatype.Of(message), 0
	if !p.receives {
		w.PostSend(wire, &t, new(Request)) // if it fails, so do the partitions
		w.Flush()
		return
	}
	t.Hooks = &Hooks{OnDone: func(r *Request) {
		_, _ = binary.Decode(message, binary.LittleEndian, &p.sender)
		p.announced(r.Err())
	}}
	w.PostRecv(wire, &t, new(Request))
}

// Start starts a run, with no partition ready. See Isend for r.
func (p *Partitioned) Start(r *Request) *Request {
	c, t := &p.comm, p.transfer
	_, call := c.BeginCall(t.Call, Starts)
	defer call.End()
	if r == nil {
		r = new(Request)
	}
	var err error
	c.w.Do(func() {
		switch {
		case p.freed:
			err = errs.New(errs.Request, "it has been freed")
		case p.run != nil:
			err = errs.New(errs.Request, "it is still running")
		case t.Peer != ProcNull || !p.receives:
			c.w.BeginTransfer(&c.wire, &t, p.receives, r)
			c.adopt(r, t.Call, nil)
			p.begin(r, call)
		default:
			r.FinishAs(nullStatus())
		}
	})
	return c.Finished(t.Call, err, r)
}

func (p *Partitioned) begin(r *Request, call *TimedCall) {
	p.run, p.err = r, nil
	if p.receives {
		call.Moved(p.transfer.Buffer.Size())
		p.beginReceiving()
		return
	}
	call.Gave(p.transfer.Peer, p.transfer.Buffer.Size())
	p.unfinished = p.partitions
	clear(p.isReady)
}

func (p *Partitioned) checkIndex(partition int) error {
	if uint(partition) >= uint(p.partitions) {
		return errs.New(errs.Arg, "%d is not one of the partitions, 0 to %d", partition, p.partitions-1)
	}
	return nil
}

// Ready sends partitions of the present run. If it refuses one, it sends none.
func (p *Partitioned) Ready(name string, partitions []int) (err error) {
	c := &p.comm
	_, call := c.BeginCall(name, Starts)
	defer call.End()
	c.w.Do(func() {
		if err = p.markReady(partitions); err != nil {
			return
		}
		t, count := p.transfer, p.transfer.Buffer.Count/p.partitions
		t.Tag, t.Hooks = int(p.sender.Tag), &p.sent
		for _, i := range partitions {
			if t.Peer == ProcNull {
				p.messageEnded(nil)
				continue
			}
			t.Buffer, t.Sig, p.sends[i] = p.transfer.Buffer.Slice(i*count, count), uint32(i), Request{}
			c.w.PostSend(&p.data, &t, &p.sends[i])
		}
		c.w.Flush()
	})
	return c.FailWith(name, p.transfer.Peer, p.transfer.Tag, err)
}

func (p *Partitioned) markReady(partitions []int) error {
	switch {
	case p.receives:
		return errs.New(errs.Request, "it is a receive")
	case p.run == nil && len(partitions) > 0:
		return errs.New(errs.Request, "it has not been started, or all its partitions have been sent")
	}
	for n, i := range partitions {
		err := p.checkIndex(i)
		if err == nil && p.isReady[i] {
			err = errs.New(errs.Arg, "partition %d is ready already", i)
		}
		if err != nil {
			for _, marked := range partitions[:n] {
				p.isReady[marked] = false
			}
			return err
		}
		p.isReady[i] = true
	}
	return nil
}

// messageEnded follows each message of a run, and ends that with the last.
func (p *Partitioned) messageEnded(err error) {
	p.err = cmp.Or(p.err, err)
	if p.unfinished--; p.unfinished > 0 {
		return
	}
	t, r := &p.transfer, p.run
	p.run = nil
	p.comm.w.FinishTransfer(r, Status{Source: t.Peer, Tag: t.Tag, Bytes: p.stored}, p.err)
}

// Free ends the use of p, which is not running.
func (p *Partitioned) Free() (err error) {
	p.comm.w.Do(func() {
		switch {
		case p.freed:
			err = errs.New(errs.Request, "it has been freed")
		case p.run != nil:
			err = errs.New(errs.Request, "a partitioned transfer cannot be freed while it runs")
		default:
			p.freed = true
			p.comm.releaseExternals(p.externals)
		}
	})
	return p.comm.Fail("Free", err)
}
