package file

import (
	"sync"
	"sync/atomic"

	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// The tags of a file's messages.
const (
	addTag = iota
	sumTag
	runsTag
	dataTag
)

// sharedPointer is the file pointer that the ranks share: a counter in rank 0's memory, in bytes of
// the stream. The others add to it by a message, which rank 0's offload worker answers if no call
// does. So it needs no second file, and no locks of the file system.
type sharedPointer struct {
	group *Group
	value atomic.Int64

	// asking is held while a request is under way, since answers carry no name.
	asking sync.Mutex

	// The worker's lock guards these.
	wire    worker.Comm
	request worker.Request
	amount  core.Ints
	stopped bool
}

// serve starts to answer the other ranks, on rank 0.
func (p *sharedPointer) serve() {
	c := p.group.messages
	if c.Rank() == 0 && c.Size() > 1 {
		p.wire, p.amount = worker.Comm{Context: c.Context, Worker: c.Job.Worker}, core.MakeInts(1)
		c.Job.Worker.Do(func() {
			p.listen()
			c.Job.Worker.Flush() // it may have answered a rank that was quicker to open the file
		})
	}
}

func (p *sharedPointer) listen() {
	p.request = worker.Request{}
	t := worker.Transfer{Buffer: p.amount.Buffer(), Peer: worker.AnySource, Process: worker.AnySource, Tag: addTag, Hooks: &worker.Hooks{OnDone: p.answer}}
	p.wire.Worker.PostRecv(&p.wire, &t, &p.request)
}

func (p *sharedPointer) answer(r *worker.Request) {
	rank := r.Status().Source
	if p.stopped || rank == worker.AnySource {
		return // the file is closed or revoked, or the worker has halted
	}
	if r.Err() == nil {
		before := core.Ints(nil).Append(p.addHere(p.amount.At(0)))
		t := worker.Transfer{Buffer: before.Buffer(), Peer: rank, Process: p.group.comm.Group.World()[rank], Tag: sumTag}
		p.wire.Worker.PostSend(&p.wire, &t, new(worker.Request))
	}
	p.listen()
}

func (p *sharedPointer) stop() {
	if w := p.wire.Worker; w != nil {
		w.Do(func() {
			p.stopped = true
			if p.request.Pending() {
				w.Cancel(&p.request, nil)
			}
		})
	}
}

func (p *sharedPointer) addHere(amount int) (before int) {
	return int(p.value.Add(int64(amount))) - amount
}

// add moves the pointer, and returns where it was.
func (p *sharedPointer) add(call string, amount int) (before int, err error) {
	c := p.group.messages
	if c.Rank() == 0 {
		return p.addHere(amount), nil
	}
	p.asking.Lock()
	defer p.asking.Unlock()
	answer := core.MakeInts(1)
	_, err = c.Sendrecv(
		&core.Transfer{Call: call, Buffer: core.Ints(nil).Append(amount).Buffer(), Tag: addTag},
		&core.Transfer{Call: call, Buffer: answer.Buffer(), Tag: sumTag})
	return answer.At(0), p.group.abandon(err)
}

// addInOrder is add on all ranks, in the order of their ranks.
func (p *sharedPointer) addInOrder(call string, amount int, failure error) (before int, err error) {
	rows, err := p.group.gather(call, stepOrdered, row{amount}, failure)
	if err != nil {
		return 0, err
	}
	rank, total := p.group.comm.Rank(), 0
	for i, r := range rows {
		if i == rank {
			before = total
		}
		total += r[0]
	}
	first := core.MakeInts(1)
	if rank == 0 {
		first = first[:0].Append(p.addHere(total))
	}
	err = p.group.comm.Bcast(call, first, 0)
	return first.At(0) + before, p.group.abandon(err)
}
