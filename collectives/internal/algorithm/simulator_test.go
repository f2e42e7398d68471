package algorithm_test

import (
	"fmt"
	"math/rand/v2"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/collectives/internal/algorithm"
	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/base/locality"
	"github.com/gompi/gompi/internal/collectives/reducer"
	"github.com/gompi/gompi/internal/collectives/schedule"
	"github.com/gompi/gompi/internal/ucx/lane"
)

func init() { schedule.NewPlan = algorithm.NewPlan }

// A simulator runs the real executors of all ranks on one goroutine, under the worst
// conditions that MPI allows: ranks advance in a random order, no send is buffered,
// and a rank that made no progress sleeps until a message ends or it is notified.
type simulator struct {
	random   *rand.Rand
	nodes    []int
	cluster  schedule.Cluster
	layout   *schedule.Layout
	world    []int
	peers    []*peer
	awake    []*peer
	waiting  map[route]*matchQueue
	segments map[uint64]*heldSegment
	mappings [][]byte
	// egress is the bytes that have left each node, and then each reducer.
	egress []int
	// racks, unless it is nil, has each node's rack, and uplink the bytes that have left each rack.
	racks   []string
	inRacks *schedule.Layout
	uplink  map[string]int
	// sharingFailed marks the nodes whose ranks cannot share memory after all.
	sharingFailed map[int]bool
	// places, unless it is nil, has each rank's locality.
	places []locality.Locality
	// notified counts the ranks that have been notified.
	notified int
	// carried counts the bytes of all messages.
	carried int
	// reported counts the reports that have been sent.
	reported int
	// revoked holds the queues to abort once all reports have arrived.
	revoked  []*schedule.Queue
	evidence []byte
}

type peer struct {
	*simulator
	rank    int
	isAwake bool
	engine  schedule.Engine
	tasks   []interface{ Advance() (moved, done bool) }
	reports []sentReport
}

type sentReport struct {
	from    int
	encoded []byte
}

type heldSegment struct {
	bytes   []byte
	holders int
}

func newSimulator(seed uint64, nodes []int, c schedule.Cluster) *simulator {
	s := &simulator{
		random: rand.New(rand.NewPCG(seed, 0)), nodes: nodes,
		waiting: make(map[route]*matchQueue), segments: make(map[uint64]*heldSegment),
	}
	s.layout = schedule.NewLayout(len(nodes), func(rank int) int { return nodes[rank] })
	c.Ranks, c.Nodes, c.MaxPerNode, c.Consecutive = len(nodes), s.layout.Nodes(), s.layout.MaxPerNode(), s.layout.Consecutive()
	s.cluster, s.egress = c, make([]int, len(nodes)+c.Reducers)
	for rank := range c.Ranks + c.Reducers {
		p := &peer{simulator: s, rank: rank}
		p.engine = schedule.Engine{Port: p, Memory: p, FirstReducer: c.Ranks, Failed: func(int) bool { return false }, Inflow: new(int)}
		p.engine.SendReport = func(to int, encoded []byte) {
			s.peers[to].reports = append(s.peers[to].reports, sentReport{rank, encoded})
			s.peers[to].wake()
			s.reported++
		}
		p.engine.Unlocked = func(f func()) { // as if another goroutine made progress meanwhile
			for _, task := range p.tasks {
				if moved, _ := task.Advance(); moved {
					p.wake()
				}
			}
			f()
		}
		s.peers = append(s.peers, p)
		if rank < c.Ranks {
			s.world = append(s.world, rank)
		} else {
			p.tasks = append(p.tasks, reducer.NewAggregator(p, c.Ranks))
		}
	}
	return s
}

func (s *simulator) setRacks(racks []string) {
	s.racks, s.uplink = racks, map[string]int{}
	s.inRacks = s.layout.InRacks(func(rank int) string { return racks[s.nodes[rank]] })
}

func (s *simulator) close() {
	for _, m := range s.mappings {
		_ = unix.Munmap(m)
	}
}

// open gives every rank a queue with the number.
func (s *simulator) open(number int, choose func(schedule.Shape) algorithm.Algorithm) []*schedule.Queue {
	queues := make([]*schedule.Queue, len(s.world))
	for rank := range queues {
		comm := &schedule.Communicator{World: s.world, Rank: rank, Context: 17, Layout: s.layout, InRacks: s.inRacks, Cluster: s.cluster, Choose: func(s schedule.Shape) string { return choose(s).String() }}
		comm.CacheSize = 64 << 10 // small, so that the larger trials use non-temporal stores
		if s.places != nil {
			comm.Locality = func(peer int) locality.Locality { return s.places[peer] }
		}
		comm.Revoke = func(_ error, evidence []byte) error {
			s.revoked, s.evidence = queues, evidence
			return errs.Revoked
		}
		comm.SharingFailed = s.sharingFailed[s.nodes[rank]]
		queues[rank] = s.peers[rank].engine.NewQueue(comm, number)
		s.peers[rank].tasks = append(s.peers[rank].tasks, queues[rank])
	}
	return queues
}

// run goes on until every rank sleeps.
func (s *simulator) run() {
	for _, p := range s.peers {
		p.wake()
	}
	for len(s.awake) > 0 {
		i, last := s.random.IntN(len(s.awake)), len(s.awake)-1
		p := s.awake[i]
		s.awake[i], s.awake, p.isAwake = s.awake[last], s.awake[:last], false
		for len(p.reports) > 0 {
			r := p.reports[0]
			p.reports = p.reports[1:]
			if err := p.engine.Deliver(r.from, r.encoded); err != nil {
				panic(err)
			}
		}
		for _, task := range p.tasks {
			if moved, _ := task.Advance(); moved {
				p.wake()
			}
		}
	}
	if revoked := s.revoked; revoked != nil {
		s.revoked = nil
		for _, q := range revoked {
			q.Explain(s.evidence)
			q.Abort(errs.Revoked)
		}
		s.run()
	}
}

func (p *peer) wake() {
	if !p.isAwake {
		p.isAwake, p.awake = true, append(p.awake, p)
	}
}

func (s *simulator) nodeOf(rank int) int {
	if rank >= len(s.nodes) {
		return rank
	}
	return s.nodes[rank]
}

func (p *peer) Notify(rank int) {
	p.notified++
	p.peers[rank].wake()
}

// Sleeping says that every rank may be asleep.
func (p *peer) Sleeping(int) *uint32 { return new(uint32(1)) }

func (p *peer) Alloc(size int) (lane.Segment, error) {
	if !p.cluster.Shared || p.sharingFailed[p.nodeOf(p.rank)] {
		return lane.Segment{}, fmt.Errorf("rank %d has no shared memory", p.rank)
	}
	bytes, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return lane.Segment{}, err
	}
	p.mappings = append(p.mappings, bytes)
	handle := uint64(len(p.mappings))
	p.segments[handle] = &heldSegment{bytes, 1}
	return lane.Segment{Bytes: bytes, Handle: handle}, nil
}

func (p *peer) Attach(owner int, handle uint64, size int) (lane.Segment, error) {
	held := p.segments[handle]
	if held == nil || len(held.bytes) != size || p.nodeOf(owner) != p.nodeOf(p.rank) {
		return lane.Segment{}, fmt.Errorf("rank %d cannot attach segment %d of rank %d", p.rank, handle, owner)
	}
	held.holders++
	return lane.Segment{Bytes: held.bytes, Handle: handle}, nil
}

func (p *peer) Free(s lane.Segment) { p.Detach(s) }

func (p *peer) Detach(s lane.Segment) {
	p.segments[s.Handle].holders--
	if p.segments[s.Handle].holders == 0 {
		delete(p.segments, s.Handle)
	}
}

type route struct {
	context         uint64
	to, source, tag int
}

// A queue holds sends or receives, never both.
type matchQueue struct{ messages []*message }

type message struct {
	*peer
	done    func(int, error)
	buffer  datatype.Buffer
	route   route
	sending bool
	sig     uint32

	ended bool
	bytes int
	err   error
}

func (p *peer) NewTransfer(done func(int, error)) schedule.Transfer {
	return &message{peer: p, done: done}
}

func (m *message) Send(e *schedule.Envelope) bool {
	m.post(*e, e.Process, true)
	return m.ended && m.err == nil
}

func (m *message) Recv(e *schedule.Envelope) { m.post(*e, m.rank, false) }

func (m *message) post(e schedule.Envelope, to int, sending bool) {
	if e.Context == schedule.ReduceRequestContext {
		e.Peer = schedule.AnyPeer
	}
	m.ended = false
	e.Buffer.Memory = datatype.Host // simulated devices are host memory
	m.sig, m.buffer, m.route, m.sending = e.Sig, e.Buffer, route{e.Context, to, e.Peer, e.Tag}, sending
	q := m.waiting[m.route]
	if q == nil {
		m.waiting[m.route] = &matchQueue{[]*message{m}}
		return
	}
	if q.messages[0].sending == sending {
		q.messages = append(q.messages, m)
		return
	}
	send, recv := m, q.messages[0]
	recv.unlink()
	if !sending {
		send, recv = recv, send
	}
	n := datatype.Copy(recv.buffer, send.buffer)
	m.carried += n
	if from := m.nodeOf(send.rank); from != m.nodeOf(recv.rank) {
		m.egress[from] += n
		if to := m.nodeOf(recv.rank); m.racks != nil && max(from, to) < len(m.racks) && m.racks[from] != m.racks[to] {
			m.uplink[m.racks[from]] += n
		}
	}
	var err error
	if n < send.buffer.Size() {
		n, err = send.buffer.Size(), errs.Truncate
	}
	if !datatype.Matches(send.sig, recv.sig) {
		err = errs.Type
	}
	send.wake()
	recv.wake()
	send.end(0, nil)
	recv.end(n, err)
}

func (m *message) unlink() {
	q := m.waiting[m.route]
	for i, other := range q.messages {
		if other == m {
			q.messages = append(q.messages[:i], q.messages[i+1:]...)
			break
		}
	}
	if len(q.messages) == 0 {
		delete(m.waiting, m.route)
	}
}

func (m *message) Cancel() {
	m.unlink()
	m.end(0, errs.Revoked)
}

func (m *message) end(bytes int, err error) {
	m.ended, m.bytes, m.err = true, bytes, err
	if m.done != nil {
		m.done(bytes, err)
	}
}

func (m *message) Outcome() (int, bool, error) { return m.bytes, m.ended, m.err }

// onDone is the Owner of an operation.
type onDone func(error)

func (f onDone) Done(err error) { f(err) }
