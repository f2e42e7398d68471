package doctor

import (
	"sync"
	"time"

	"github.com/gompi/gompi/cmd/gompi/internal/doctor/diagnosis"
	"github.com/gompi/gompi/cmd/gompi/internal/doctor/probe"
	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/mpi"
)

const orderTag, replyTag = probe.FreeTag, probe.FreeTag + 1

// order is what rank 0 asks of a node.
type order struct {
	Kind     orderKind
	Paths    []probe.Path
	Peer     int
	Resource diagnosis.Resource
}

type orderKind int

const (
	stopOrder     orderKind = iota
	describeOrder           // listen on each rail, and reply with Host
	clockOrder              // reply with Clock
	connectOrder            // connect all Paths, and reply with a trial for each
	railOrder               // measure the one of Paths
	sendOrder               // measure the lanes to Peer
	receiveOrder            // answer the sendOrder of Peer
	speedOrder              // time Resource, and reply with Speed
)

type reply struct {
	Host *host
	// Clock is in nanoseconds since 1970.
	Clock  int64
	Trials []diagnosis.Trial
	Speed  float64
}

// agent carries out the orders for one node.
type agent struct {
	world *mpi.Comm
	job   *core.Job
	span  time.Duration
	rails *probe.Rails
	lanes *probe.Lanes
	node  probe.Node
}

func newAgent(world *mpi.Comm, job *core.Job, span time.Duration) (*agent, error) {
	rails, err := probe.NewRails(world.Rank(), &job.Info.Secret, &job.Settings)
	return &agent{world: world, job: job, span: span, rails: rails, lanes: probe.NewLanes(world)}, err
}

func (a *agent) close() { a.rails.Close() }

// serve carries out rank 0's orders until it says stop.
func (a *agent) serve() error {
	for {
		o, _, err := mpi.RecvValue[order](a.world, 0, orderTag)
		if err != nil || o.Kind == stopOrder {
			return err
		}
		r, err := a.carryOut(o)
		if err != nil {
			return err
		}
		if err := mpi.SendValue(a.world, r, 0, replyTag); err != nil {
			return err
		}
	}
}

func (a *agent) carryOut(o order) (r reply, err error) {
	switch o.Kind {
	case describeOrder:
		r.Host, err = a.describeHost()
	case clockOrder:
		r.Clock = time.Now().UnixNano()
	case connectOrder:
		r.Trials = make([]diagnosis.Trial, len(o.Paths))
		var connecting sync.WaitGroup
		for i, p := range o.Paths {
			connecting.Go(func() { r.Trials[i] = a.rails.Connect(p) })
		}
		connecting.Wait()
	case railOrder:
		r.Trials = append(r.Trials, a.rails.Measure(o.Paths[0], a.span))
	case sendOrder:
		r.Trials = make([]diagnosis.Trial, 1)
		r.Trials[0], err = a.lanes.Measure(o.Peer, a.span)
	case receiveOrder:
		err = a.lanes.Serve(o.Peer)
	case speedOrder:
		r.Speed = a.node.Speed(o.Resource, a.span)
	}
	return r, err
}
