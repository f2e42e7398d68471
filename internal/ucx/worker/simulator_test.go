package worker_test

// The simulator drives several engines on mock lanes from one goroutine. A seed
// decides the job, the calls, and when each message moves; model_test.go judges
// the outcome.
//
//	go test ./internal/ucx/worker -run Simulat -sim.runs 100000   # search longer
//	go test ./internal/ucx/worker -run Simulat -sim.seed 17       # one seed, with its whole trace

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/ucx/lane"
)

const (
	defaultRuns = 1000
	traceTail   = 80
)

var (
	simRuns = flag.Uint64("sim.runs", defaultRuns, "how many seeds the simulator runs")
	simSeed = flag.Uint64("sim.seed", 0, "the one seed to run; a failure prints its whole trace")
)

var simContexts = []contextID{{0, 0}, {1, 0}, {1, agreement}, {0, 1}}

// features are what the default seeds must reach between them.
var features = []string{
	"packed in the link", "refused by a link", "stream", "remote read", "remote write", "remote failure", "full table of regions",
	"pulled", "pull denied",
	"buffered", "buffered in fragments", "held back by flow control", "synchronous", "truncated", "wrong type", "wildcard",
	"probe", "matched probe", "cancelled send", "cancelled receive", "cancelled too late", "revoked", "peer failed", "call from a callback",
	"abandoned send", "abandoned receive", "abandoned send that arrived", "receive of an abandoned send", "abandoned eager send",
}

func TestSimulatedJobsFollowTheModel(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // the offload workers, which are kept out, get no core to spin on
	first, last := uint64(1), *simRuns
	if testing.Short() {
		last = min(last, defaultRuns/5)
	}
	if *simSeed != 0 {
		first, last = *simSeed, *simSeed
	}
	reached := map[string]int{}
	for seed := first; seed <= last; seed++ {
		s := simulate(seed, false)
		if s.failure != "" {
			t.Fatal(simulate(seed, true).report(s.failure))
		}
		s.count(reached)
	}
	for _, feature := range features {
		t.Logf("%7d %s", reached[feature], feature)
		if reached[feature] == 0 && last-first+1 >= defaultRuns {
			t.Errorf("no seed reached: %s", feature)
		}
	}
}

func TestASeedRepeatsItsSimulation(t *testing.T) {
	for seed := uint64(1); seed <= 10; seed++ {
		a, b := simulate(seed, true).trace, simulate(seed, true).trace
		if !slices.Equal(a, b) {
			t.Errorf("seed %d gave two different traces, of %d and %d lines", seed, len(a), len(b))
		}
	}
}

// workload is the part of a job's character that the seed draws for the program.
type workload struct {
	ranks, tags, contexts, rounds, steps int
	// The chances that a call has a wildcard, is synchronous, has a strided buffer,
	// and that its end makes another call.
	wildcards, syncs, strides, callbacks float64
	// small keeps most messages within one fragment.
	small bool
	// Weights of the scheduler's actions.
	sends, recvs, probes, cancels, carries, polls int
	kills, revokes                                bool
	remoteFailures                                float64
	// cancellables is the chance that a call may be abandoned.
	cancellables float64
}

type simulation struct {
	seed uint64
	rng  *rand.Rand
	workload
	config  engineConfig
	net     *mockNetwork
	engines []*engine
	model   *model

	stalled  []bool   // by rank: it makes no progress, and so returns no credit
	cut      [][]bool // by sender and receiver: the link carries nothing
	told     map[int]int
	claims   []*operation // matched probes whose messages await a receive
	depth    int          // of callbacks that make calls
	draining bool
	closing  bool

	reached map[string]int
	tracing bool
	trace   []string
	failure string
}

func simulate(seed uint64, tracing bool) (s *simulation) {
	s = &simulation{seed: seed, rng: rand.New(rand.NewPCG(seed, 0)), tracing: tracing, told: map[int]int{}, reached: map[string]int{}}
	defer func() {
		switch p := recover().(type) {
		case nil:
		case violation:
			s.failure = string(p)
		default:
			s.failure = fmt.Sprintf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	s.setUp()
	for range s.rounds {
		for range s.steps {
			s.step()
		}
		s.quiesce()
	}
	s.drain()
	s.checkCreditIsBack()
	s.close()
	return s
}

func (s *simulation) report(failure string) string {
	lines := s.trace
	if *simSeed == 0 && len(lines) > traceTail {
		lines = slices.Concat(lines[:1], []string{"..."}, lines[len(lines)-traceTail:])
	}
	return fmt.Sprintf("seed %d:\n%s\n\nseed %d: %s\nFor the whole trace: go test ./internal/ucx/worker -run Simulated -sim.seed %d",
		s.seed, strings.Join(lines, "\n"), s.seed, failure, s.seed)
}

func (s *simulation) logf(format string, args ...any) {
	if s.tracing {
		s.trace = append(s.trace, strings.Repeat("      ", s.depth)+fmt.Sprintf(format, args...))
	}
}

func (s *simulation) chance(p float64) bool { return s.rng.Float64() < p }

func oneOf[T any](s *simulation, choices ...T) T { return choices[s.rng.IntN(len(choices))] }

func (s *simulation) setUp() {
	s.workload = workload{
		ranks: oneOf(s, 1, 2, 2, 2, 3, 3, 4, 5), tags: oneOf(s, 1, 2, 3, 8), contexts: 1 + s.rng.IntN(len(simContexts)),
		rounds: oneOf(s, 1, 2, 4), steps: oneOf(s, 40, 150, 300),
		wildcards: oneOf(s, 0, 0.2, 0.6), syncs: oneOf(s, 0, 0.1, 0.5), strides: oneOf(s, 0, 0.3), callbacks: oneOf(s, 0, 0, 0.3),
		small: s.chance(0.4),
		sends: oneOf(s, 4, 8), recvs: oneOf(s, 2, 4, 8), probes: oneOf(s, 0, 1, 3), cancels: oneOf(s, 0, 1, 3),
		carries: oneOf(s, 4, 12, 30), polls: oneOf(s, 4, 12, 30),
		kills: s.chance(0.3), revokes: s.chance(0.3), remoteFailures: oneOf(s, 0, 0, 0.2),
		cancellables: oneOf(s, 0, 0.5, 1),
	}
	protocols := oneOf(s, []protocol{byCopy}, []protocol{byStream}, []protocol{byRead, bySplit}, []protocol{byCopy, byStream, byRead, bySplit})
	s.config = engineConfig{
		manual: true, remote: s.chance(0.8), indirect: s.chance(0.2), pick: func() protocol { return oneOf(s, protocols...) },
		unexpectedLimit: oneOf(s, 0, 1<<10, 4<<10, 16<<10, 64<<10, 64<<10, 16<<20), eagerLimit: oneOf(s, 0, 100, 4096, 10000, 20000, 20000),
	}
	if s.chance(0.5) {
		s.config.pull = s.pull
	}
	lanes := networkConfig{capacity: oneOf(s, 1, 2, 5, 1000), coalesces: s.chance(0.5), regions: oneOf(s, 1, 3, 1000), refuse: oneOf(s, 0, 0, 0.3)}
	s.logf("%+v; unexpected limit %d, eager limit %d, remote access %t, protocols %v; %+v",
		s.workload, s.config.unexpectedLimit, s.config.eagerLimit, s.config.remote, protocols, lanes)
	lanes.failRemote, lanes.registered = s.failRemote, s.checkRegistration
	if s.tracing {
		lanes.log = s.logf
	}
	s.net, s.model = newMockNetwork(s.ranks, s.seed, lanes), newModel(s.ranks, s.config.unexpectedLimit)
	s.stalled = make([]bool, s.ranks)
	for _, l := range s.net.lanes {
		e, err := newEngine(l, s.ranks, s.config)
		if err != nil {
			panic(err)
		}
		s.engines, s.cut = append(s.engines, e), append(s.cut, make([]bool, s.ranks))
	}
}

func (s *simulation) failRemote(local []byte) bool {
	if !s.chance(s.remoteFailures) {
		return false
	}
	for _, o := range s.model.operations {
		if o.memory != nil && o.memory.contains(local) {
			s.logf("the lane fails a remote access for %v", o)
			o.remoteFailed = true
		}
	}
	return true
}

// checkRegistration checks what the mock's instant copies cannot show: a peer may be stopped just
// before it copies, so it must not write to a cancellable buffer, and must notice a late read.
func (s *simulation) checkRegistration(memory []byte, access lane.Access) {
	for _, o := range s.model.operations {
		if o.cancellable && o.memory.contains(memory) && access != lane.RemoteRead|lane.Cancellable {
			s.net.misused("the buffer of %v was registered with access %b", o, access)
		}
	}
}

// pull reads a sender's memory, which only a pending send may lend, unless it is cancellable.
func (s *simulation) pull(peer int, to []byte, address uint64) error {
	if peer == s.model.victim || s.closing {
		return errPeerGone
	}
	if s.chance(s.remoteFailures) {
		s.reached["pull denied"]++
		return errInjected
	}
	for _, o := range s.model.sends {
		if data := o.memory.from(address); data != nil && o.rank == peer && o.pending() && !o.cancellable {
			s.reached["pulled"]++
			copy(to, data)
			return nil
		}
	}
	violated("memory of rank %d was pulled that no pending send has", peer)
	return nil
}

// living returns the ranks that are alive.
func (s *simulation) living() (ranks []int) {
	for rank := range s.ranks {
		if rank != s.model.victim {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// step does one thing, drawn by weight.
func (s *simulation) step() {
	rank := oneOf(s, s.living()...)
	n := s.rng.IntN(s.sends + s.recvs + s.probes + s.cancels + s.carries + s.polls + 1)
	drawn := func(weight int) bool {
		n -= weight
		return n < 0
	}
	switch {
	case drawn(s.sends):
		s.send(rank)
	case drawn(s.recvs):
		s.recv(rank)
	case drawn(s.probes):
		s.probe(rank)
	case drawn(s.cancels):
		oneOf(s, s.cancelSome, s.abandonSome)(rank)
	case drawn(s.carries):
		to := s.rng.IntN(s.ranks)
		for from := range s.ranks {
			if !s.cut[from][to] && s.chance(0.7) {
				s.net.carry(from, to, oneOf(s, 1, 1, 3, 20))
			}
		}
	case drawn(s.polls):
		if !s.stalled[rank] {
			s.progress(rank)
		}
	default:
		s.disturb(rank)
	}
	s.checkInvariants()
}

// disturb delays, revokes or kills.
func (s *simulation) disturb(rank int) {
	m := s.model
	switch {
	case m.victim >= 0 && !m.ranks[rank].knowsOfDeath && s.chance(0.7):
		s.announceDeath(rank)
	case s.mayKill() && s.chance(0.2):
		s.kill(rank)
	case s.revokes && s.chance(0.2):
		s.revoke(rank, oneOf(s, 1, 1, 1, 0))
	case s.chance(0.5):
		s.stalled[rank] = !s.stalled[rank]
		s.logf("rank %d stalls: %t", rank, s.stalled[rank])
	default:
		to := s.rng.IntN(s.ranks)
		s.cut[rank][to] = !s.cut[rank][to]
		s.logf("the link from rank %d to rank %d stalls: %t", rank, to, s.cut[rank][to])
	}
}

func (s *simulation) mayKill() bool { return s.kills && s.model.victim < 0 && s.ranks > 1 }

func (s *simulation) kill(rank int) {
	s.logf("rank %d is killed", rank)
	s.model.victim = rank
	s.net.kill(rank)
}

// killMidway may kill either side of a message of several fragments that has only
// begun to move. Deaths at random times seldom hit that moment.
func (s *simulation) killMidway(send *operation) {
	if !s.mayKill() || send.memory.size <= mockMaxPayload || send.peer == send.rank || !s.chance(0.2) {
		return
	}
	for range 1 + s.rng.IntN(4) {
		s.progress(send.rank)
		s.net.carry(send.rank, send.peer, 1)
		s.progress(send.peer)
		s.net.carry(send.peer, send.rank, 1)
	}
	s.kill(oneOf(s, send.rank, send.rank, send.peer))
}

func (s *simulation) announceDeath(rank int) {
	victim := s.model.victim
	if s.chance(0.5) {
		s.logf("rank %d hears that rank %d is dead", rank, victim)
		s.engines[rank].failPeer(victim, errs.New(errs.ProcFailed, "rank %d was killed", victim))
	} else {
		s.logf("rank %d loses its link to rank %d", rank, victim)
		s.net.breakLink(rank, victim)
		s.progress(rank)
	}
	s.model.ranks[rank].knowsOfDeath = true
}

func (s *simulation) revoke(rank, comm int) {
	var tell []int
	if s.chance(0.5) {
		tell = s.living()
		s.told[comm] = rank
	}
	s.logf("rank %d revokes communicator %d, and tells %v", rank, comm, tell)
	s.model.revoked[comm] = true
	s.engines[rank].revoke(comm, errors.New("by the simulator"), tell)
	s.model.ranks[rank].revoked[comm] = true
}

func (s *simulation) progress(rank int) bool { return s.engines[rank].progress() }

func (s *simulation) checkInvariants() {
	if _, err := s.net.report(); err != nil {
		violated("%v", err)
	}
	for _, rank := range s.living() {
		if held := s.engines[rank].usage().unexpectedBytes; held < 0 || held > s.config.unexpectedLimit {
			violated("rank %d holds %d unexpected bytes, with a limit of %d", rank, held, s.config.unexpectedLimit)
		}
	}
}

// commRank gives a world rank another number in each communicator.
func (s *simulation) commRank(rank int, c contextID) int {
	if rank == wildcard {
		return wildcard
	}
	return (rank + c.comm) % s.ranks
}

// size draws the size of a message, often next to a threshold.
func (s *simulation) size() int {
	if s.small && s.chance(0.9) {
		return oneOf(s, 0, 1, 8, 24, 25, s.rng.IntN(300))
	}
	near := oneOf(s, 0, 64, 128, s.config.eagerLimit, mockMaxPayload, 2*mockMaxPayload, s.rng.IntN(1000), s.rng.IntN(20000), s.rng.IntN(50000))
	return max(0, near+s.rng.IntN(3)-1)
}

func (s *simulation) buffer(size int) *testBuffer {
	if size > 0 && s.chance(s.strides) {
		block := oneOf(s, 3, 8, 50, 1000)
		for size%block != 0 {
			block--
		}
		return newTestBuffer(size, block)
	}
	return newTestBuffer(size, 0)
}

func (s *simulation) send(rank int) {
	c := call{kind: sendCall, context: simContexts[s.rng.IntN(s.contexts)], peer: s.rng.IntN(s.ranks), tag: s.rng.IntN(s.tags)}
	size := s.size()
	if o := s.some(func(o *operation) bool { return o.kind == recvCall && o.pending() }); o != nil && s.chance(0.5) {
		c.context, c.peer, size = o.context, o.rank, oneOf(s, size, o.memory.size)
		if o.tag != wildcard {
			c.tag = o.tag
		}
	}
	c.source, c.sync = s.commRank(rank, c.context), s.chance(s.syncs)
	c.ready = !c.sync && s.chance(0.1)
	o := &operation{rank: rank, call: c, memory: s.buffer(size)}
	s.start(o)
	if s.depth == 0 {
		s.killMidway(o)
		s.abandonMidway(o)
	}
}

// some returns one of the operations that fit, or nil.
func (s *simulation) some(fits func(*operation) bool) (chosen *operation) {
	seen := 0
	for _, o := range s.model.operations {
		if !fits(o) {
			continue
		}
		seen++
		if s.rng.IntN(seen) == 0 {
			chosen = o
		}
	}
	return chosen
}

// pattern draws what a receive or probe asks for, mostly a message that has been sent.
func (s *simulation) pattern(kind callKind, rank int) (c call, aim *operation) {
	c = call{kind: kind, context: simContexts[s.rng.IntN(s.contexts)], peer: s.rng.IntN(s.ranks), tag: s.rng.IntN(s.tags)}
	if s.chance(0.7) {
		aim = s.some(func(o *operation) bool {
			return o.kind == sendCall && o.peer == rank && o.taker == nil && !o.withdrawn()
		})
	}
	if aim != nil {
		c.context, c.peer, c.tag = aim.context, aim.rank, aim.tag
	}
	if s.chance(s.wildcards) {
		c.peer, c.failsWithAny = wildcard, s.chance(0.3)
	}
	if s.chance(s.wildcards) {
		c.tag = wildcard
	}
	c.source = s.commRank(c.peer, c.context)
	return c, aim
}

func (s *simulation) recv(rank int) {
	if i := slices.IndexFunc(s.claims, func(o *operation) bool { return o.rank == rank }); i >= 0 && s.chance(0.5) {
		s.recvClaimed(i)
		return
	}
	c, aim := s.pattern(recvCall, rank)
	size := s.size()
	if aim != nil {
		size = oneOf(s, size, aim.memory.size, aim.memory.size, aim.memory.size+size)
		c.sig = oneOf(s, 0, 0, 0, aim.sig)
	}
	s.start(&operation{rank: rank, call: c, memory: s.buffer(size)})
}

func (s *simulation) recvClaimed(i int) {
	probe := s.claims[i]
	s.claims = slices.Delete(s.claims, i, i+1)
	c := probe.call
	c.kind, c.claim, c.failsWithAny, c.message = recvCall, false, false, probe.outcome.message
	size := oneOf(s, probe.outcome.bytes, probe.outcome.bytes, s.size())
	s.start(&operation{rank: probe.rank, call: c, memory: s.buffer(size), probe: probe})
}

func (s *simulation) probe(rank int) {
	c, _ := s.pattern(probeCall, rank)
	c.claim = s.chance(0.5)
	if o := (&operation{rank: rank, call: c}); s.chance(0.5) {
		s.start(o)
	} else {
		s.iprobe(o)
	}
}

// iprobe enters a probe into the history only if it finds something.
func (s *simulation) iprobe(o *operation) bool {
	r, found := s.engines[o.rank].iprobe(o.call)
	if found {
		s.model.start(o)
		s.logf("%v, which does not wait", o)
		s.ended(o, r)
	}
	return found
}

func (s *simulation) start(o *operation) {
	o.cancellable = o.memory != nil && s.chance(s.cancellables)
	s.model.start(o)
	s.logf("%v", o)
	if o.kind == sendCall {
		o.memory.fill(contentOf(o.id, o.memory.size))
	}
	if o.memory != nil {
		o.buffer = o.memory.describe()
	}
	o.request = s.engines[o.rank].start(o.call, func(r result) { s.ended(o, r) })
}

func (s *simulation) ended(o *operation, r result) {
	if s.closing {
		o.ended, o.outcome = s.model.tick(), r
		return
	}
	switch {
	case r.cancelled:
		s.logf("  #%d ends: cancelled", o.id)
	case o.kind != sendCall && r.sig != 0:
		s.logf("  #%d ends: %d bytes of #%d, error %v", o.id, r.bytes, int(r.sig)-firstSig, r.err)
	default:
		s.logf("  #%d ends: error %v", o.id, r.err)
	}
	s.model.end(o, r)
	if o.kind == sendCall {
		s.model.checkData(o, contentOf(o.id, o.memory.size))
	}
	if o.memory != nil {
		o.memory.wipe()
	}
	if r.message != nil {
		s.claims = append(s.claims, o)
	}
	// Collectives make their next calls from the callback of the last.
	if !s.draining && s.depth < 2 && s.chance(s.callbacks) {
		s.depth++
		s.reached["call from a callback"]++
		oneOf(s, s.send, s.recv, s.cancelSome)(o.rank)
		s.depth--
	}
}

func (s *simulation) cancelSome(rank int) {
	o := s.some(func(o *operation) bool { return o.rank == rank && o.pending() && o.request != nil })
	if o != nil {
		s.cancel(o)
	}
}

func (s *simulation) cancel(o *operation) {
	s.logf("rank %d cancels #%d", o.rank, o.id)
	o.cancelledAt = min(o.cancelledAt, s.model.tick())
	s.engines[o.rank].cancel(o.request)
}

func (s *simulation) abandonSome(rank int) {
	if o := s.some(func(o *operation) bool { return o.rank == rank && o.pending() && o.cancellable }); o != nil {
		s.abandon(o)
	}
}

// abandonMidway is to abandoning what killMidway is to a death.
func (s *simulation) abandonMidway(send *operation) {
	if s.cancellables == 0 || s.model.victim >= 0 || send.memory.size <= mockMaxPayload || !s.chance(0.2) {
		return
	}
	for range s.rng.IntN(5) {
		s.net.carry(send.rank, send.peer, 1)
		s.progress(send.peer)
		s.net.carry(send.peer, send.rank, 1)
		s.progress(send.rank)
	}
	s.abandonSome(oneOf(s, send.rank, send.peer))
}

// abandon checks that an operation ends while no other rank moves, and nothing travels.
func (s *simulation) abandon(o *operation) {
	s.cancel(o)
	s.logf("rank %d abandons #%d", o.rank, o.id)
	o.abandoned = o.pending()
	s.engines[o.rank].abandon(o.request)
	if o.abandoned && o.kind == sendCall && !o.pending() && o.outcome.err == nil {
		s.reached["abandoned eager send"]++
	}
	for turn := 0; o.pending(); turn++ {
		if turn == 1000 {
			violated("%v waits for its peer, although it was abandoned", o)
		}
		if !s.config.indirect {
			s.net.copyDirectly(o.rank)
		}
		s.progress(o.rank)
	}
}

// quiesce lets everything move that can, and has the model check the history.
func (s *simulation) quiesce() {
	s.logf("-- nothing is held back")
	m := s.model
	var refuse float64
	s.net.configure(func(c *networkConfig) { refuse, c.refuse = c.refuse, 0 })
	for _, rank := range s.living() {
		if m.victim >= 0 && !m.ranks[rank].knowsOfDeath {
			s.announceDeath(rank)
		}
	}
	// One idle turn may still have flushed what a lane held back.
	for turn, idle := 0, 0; idle < 2; turn++ {
		if turn == 100000 {
			violated("the engines never come to rest")
		}
		idle++
		for _, rank := range s.living() {
			moved := false
			for peer := range s.ranks {
				moved = s.net.carry(peer, rank, math.MaxInt) || moved
			}
			moved = m.victim >= 0 && s.net.carry(rank, m.victim, math.MaxInt) || moved
			if s.progress(rank) || moved {
				idle = 0
			}
		}
	}
	s.net.configure(func(c *networkConfig) { c.refuse = refuse })
	for comm, teller := range s.told {
		for _, rank := range s.living() {
			m.ranks[rank].revoked[comm] = m.ranks[rank].revoked[comm] || teller != m.victim
		}
	}
	s.logf("-- at rest")
	s.checkInvariants()
	m.checkQuiescent()
	s.observe()
}

// observe notes which features the messages at rest show.
func (s *simulation) observe() {
	for _, o := range s.model.sends {
		switch {
		case o.taker != nil || o.withdrawn() || o.rank == s.model.victim:
		case !o.pending() && o.memory.size > mockMaxPayload:
			s.reached["buffered in fragments"]++
		case !o.pending():
			s.reached["buffered"]++
		case !o.sync && o.memory.size <= s.config.eagerLimit:
			s.reached["held back by flow control"]++
		}
	}
}

// drain cancels the receives and probes that wait, receives every message that
// is left, and checks that the engines hold nothing more.
func (s *simulation) drain() {
	s.draining = true
	for _, o := range s.model.operations {
		if o.kind != sendCall && o.pending() && o.rank != s.model.victim {
			s.cancel(o)
		}
	}
	for _, rank := range s.living() {
		for _, context := range simContexts {
			c := call{kind: probeCall, claim: true, context: context, peer: wildcard, source: wildcard, tag: wildcard}
			for s.iprobe(&operation{rank: rank, call: c}) {
			}
		}
	}
	s.claims = slices.DeleteFunc(s.claims, func(o *operation) bool { return o.rank == s.model.victim })
	for len(s.claims) > 0 {
		s.recvClaimed(s.rng.IntN(len(s.claims)))
	}
	s.quiesce()
	s.model.checkFinished()
	for _, rank := range s.living() {
		if u := s.engines[rank].usage(); u != (usage{}) {
			violated("at the end, rank %d still has %+v", rank, u)
		}
		if leak := s.net.leaks(rank); leak != "" {
			violated("at the end, the lane of rank %d still has %s", rank, leak)
		}
	}
}

// checkCreditIsBack checks that, with nothing buffered anywhere, each rank can
// again buffer a message that is small beside the limit.
func (s *simulation) checkCreditIsBack() {
	share := s.config.unexpectedLimit / s.ranks
	if share < 2<<10 {
		return
	}
	var sends []*operation
	for _, from := range s.living() {
		for _, to := range s.living() {
			c := call{kind: sendCall, context: contextID{1, agreement}, peer: to}
			o := &operation{rank: from, call: c, memory: newTestBuffer(min(share/4, s.config.eagerLimit), 0)}
			s.start(o)
			sends = append(sends, o)
		}
	}
	s.quiesce()
	for _, o := range sends {
		if o.pending() {
			violated("%v is not buffered, although the receiver holds nothing: credit has leaked", o)
		}
	}
}

// close closes all engines. The victim's is closed in the middle of its work.
func (s *simulation) close() {
	s.closing = true
	s.net.configure(func(c *networkConfig) { c.log = nil })
	for rank, e := range s.engines {
		if err := e.close(); err != nil {
			violated("closing rank %d: %v", rank, err)
		}
		if leak := s.net.leaks(rank); leak != "" {
			violated("after Close, the lane of rank %d still has %s", rank, leak)
		}
	}
	for _, o := range s.model.operations {
		if o.pending() {
			violated("%v outlived Close", o)
		}
	}
}

// count adds up the features that this simulation has reached.
func (s *simulation) count(total map[string]int) {
	c, _ := s.net.report()
	maps.Copy(s.reached, map[string]int{
		"packed in the link": c.packed, "refused by a link": c.refusals, "stream": c.streams, "remote read": c.reads,
		"remote write": c.writes, "remote failure": c.remoteFailures, "full table of regions": c.fullTables,
	})
	for feature, n := range s.reached {
		total[feature] += n
	}
	for _, o := range s.model.operations {
		r := o.outcome
		for feature, has := range map[string]bool{
			"synchronous": o.sync && o.receiver != nil, "wildcard": o.kind == recvCall && o.probe == nil && o.found != nil && o.peer == wildcard,
			"truncated": errors.Is(r.err, errs.Truncate), "wrong type": errors.Is(r.err, errs.Type),
			"probe": o.kind == probeCall && !o.claim && o.found != nil, "matched probe": o.probe != nil && o.probe.request != nil,
			"cancelled send": r.cancelled && o.kind == sendCall, "cancelled receive": r.cancelled && o.kind == recvCall,
			"abandoned send": o.kind == sendCall && errors.Is(r.err, errAbandoned), "abandoned receive": o.kind == recvCall && errors.Is(r.err, errAbandoned),
			"abandoned send that arrived":  errors.Is(r.err, errAbandoned) && o.receiver != nil && o.receiver.outcome.err == nil,
			"receive of an abandoned send": o.kind == recvCall && o.found != nil && o.found.abandoned && r.err != nil,
			"cancelled too late":           o.cancelledAt != never && o.receiver != nil,
			"revoked":                      errors.Is(r.err, errs.Revoked), "peer failed": errors.Is(r.err, errs.ProcFailed),
		} {
			if has {
				total[feature]++
			}
		}
	}
}
