package core

import (
	"context"
	"sync/atomic"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/collectives/schedule"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// The special ranks and tags. They are the standard ABI's values.
const (
	AnySource = worker.AnySource
	AnyTag    = worker.AnyTag
	ProcNull  = -3
	Undefined = -32766

	MaxTag = 1<<31 - 1
)

const (
	worldContext = 0 * worker.SubContexts
	selfContext  = 1 * worker.SubContexts
)

// Comm is a communicator, with an optional Go context that cancels its calls.
// Copies are the same communicator.
type Comm struct {
	*state
	ctx  context.Context // nil for none
	stop <-chan struct{} // ctx.Done()
	held bool            // this view came from BeginCompound
	// intercept is set in a view that came from Intercepted. It is a pointer so that mpi.Comm stays comparable.
	intercept *func(name string, call *schedule.Call) error
	// outlivesFree is set in the view of a persistent request or a matched message.
	outlivesFree bool
	// untimed is set in a view whose calls are parts of another, and are not profiled themselves.
	untimed bool
}

// state is what the copies of a Comm share.
type state struct {
	Job *Job
	// Context is the communicator's context id, the first of its sub-contexts.
	Context uint64
	// Group is the local group. Remote is nil but in an inter-communicator.
	Group, Remote *Group

	w      *worker.Worker
	wire   worker.Comm
	rank   int
	peers  []int // the world ranks that point-to-point calls address
	freed  atomic.Bool
	atFree []func() // guarded by the worker's lock

	collectives *commCollectives // guarded by the worker's lock; nil until first used
	faults      commFaults

	topology     Topology
	neighborhood *schedule.Neighborhood // of topology
	userName     atomic.Pointer[string]
	// externals are the members outside the job, on which it has a hold until Free.
	externals []int
	repaired  bool // it has come from Respawn
}

// Opaque is a Comm with nothing exported. Package mpi defines its Comm as an
// Opaque, so that gompi's other packages can convert the pointer and programs
// cannot.
type Opaque struct{ comm Comm }

// Opaque returns a new Opaque for c, or nil for nil.
func (c *Comm) Opaque() *Opaque {
	if c == nil {
		return nil
	}
	return &Opaque{*c}
}

// Comm returns the communicator inside f, or nil for nil.
func (f *Opaque) Comm() *Comm {
	if f == nil {
		return nil
	}
	return &f.comm
}

// NewComm makes this rank's Comm for a context id that the members have agreed
// on. It is local. The rank must be in group.
func (j *Job) NewComm(context uint64, group, remote *Group) *Comm {
	c := j.borrowComm(context, group, remote)
	c.externals = c.holdExternals()
	return c
}

// borrowComm is NewComm for one that is never freed, and is used only while another with its members exists.
func (j *Job) borrowComm(context uint64, group, remote *Group) *Comm {
	s := &state{Job: j, Context: context, Group: group, Remote: remote, w: j.Worker, rank: group.RankOf(j.Info.Rank), peers: group.world}
	if remote != nil {
		s.peers = remote.world
	}
	s.connect()
	return &Comm{state: s}
}

// connect sets up the worker's side of a new state.
func (s *state) connect() {
	s.wire = worker.Comm{Context: s.Context, Rank: s.rank, Worker: s.w, Owner: s}
	if s.Job.Info.Trace || s.Job.Info.Profile {
		s.wire.Timer = s.timeCompletion
	}
	if s.Job.Info.Trace || s.Job.Info.Check {
		s.wire.Intercept(&interceptor{s, s.wire})
	}
}

// outlivingFree returns a view of c that Free does not affect.
func (c *Comm) outlivingFree() Comm {
	view := *c
	view.outlivesFree = true
	return view
}

// Null reports whether c is nil or the zero Comm.
func (c *Comm) Null() bool { return c == nil || c.state == nil }

// Usable returns why no call can be made on c, or nil: it is null or freed, or
// its Go context has ended. C may be nil.
func (c *Comm) Usable() error {
	if c.Null() || c.stop != nil || c.freed.Load() {
		return c.unusable()
	}
	return nil
}

func (c *Comm) unusable() error {
	switch {
	case c.Null():
		return errs.New(errs.Comm, "it is nil")
	case c.freed.Load() && !c.outlivesFree:
		return errs.New(errs.Comm, "it has been freed")
	case c.ctx == nil:
		return nil
	}
	return c.ctx.Err()
}

// Rank returns this process's rank in the local group.
func (c *Comm) Rank() int { return c.rank }

// Size returns the size of the local group.
func (c *Comm) Size() int { return len(c.Group.world) }

// Peers returns the number of ranks that calls address: those of the remote
// group if there is one.
func (c *Comm) Peers() int { return len(c.peers) }

// WithContext returns the same communicator, whose calls end when ctx does. A
// nil ctx removes that.
func (c *Comm) WithContext(ctx context.Context) *Comm {
	if c.Null() {
		return nil
	}
	if ctx == nil || ctx.Done() == nil {
		return &Comm{state: c.state, untimed: c.untimed}
	}
	return &Comm{state: c.state, ctx: ctx, stop: ctx.Done(), untimed: c.untimed}
}

// AtFree adds work for Free, which does it under the worker's lock. The caller
// holds that lock too.
func (c *Comm) AtFree(f func()) { c.atFree = append(c.atFree, f) }

// Free ends this rank's use of the communicator. Pending operations go on.
func (c *Comm) Free() error {
	switch {
	case c.Null():
		return c.unusable()
	case c.Context == c.Job.World.Context || c.Context == selfContext:
		return errs.New(errs.Comm, "a predefined communicator cannot be freed")
	case c.freed.Swap(true):
		return c.unusable()
	}
	c.w.Do(func() {
		for _, f := range c.atFree {
			f()
		}
		c.atFree = nil
		c.releaseExternals(c.externals)
	})
	return nil
}

// Place says where a rank of a communicator runs.
type Place struct {
	Host                              string
	Node, Nodes, LocalRank, LocalSize int
}

// Place returns this rank's place. Nodes are those of the local group, numbered
// in order of their first rank.
func (c *Comm) Place() Place {
	info := c.Job.Info
	here := info.Node[info.Rank]
	p := Place{Host: info.Hosts[here]}
	seen := map[int]bool{}
	for rank, world := range c.Group.world {
		node := c.w.Node(world)
		if node == here {
			if p.LocalSize == 0 {
				p.Node = len(seen)
			}
			if rank == c.rank {
				p.LocalRank = p.LocalSize
			}
			p.LocalSize++
		}
		seen[node] = true
	}
	p.Nodes = len(seen)
	return p
}
