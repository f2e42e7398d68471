package launcher

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gompi/gompi/internal/base/cores"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/launcher/internal/control"
)

// The launcher numbers all the processes that it ever starts: the first world's ranks, its reducers, and
// then those of each later world. Messages use that number. People see another, which counts only ranks,
// and which a replacement inherits.

// world is a set of processes that were started together, and pass their fences together.
type world struct {
	// first is the number of its rank 0. Size includes reducers.
	first, size int
	fence       fence
	// knownFrom is how many failures had been tolerated at its start. Those concern none of its ranks.
	knownFrom int
	// spawn is the request that has started it, until that has its reply. SpawnedAs stays set.
	spawn     *pendingSpawn
	spawnedAs spawnID
	// repair is the one that has started it as a replacement, until that ends. Replaces stays set.
	repair   *repair
	replaces bool
}

// newcomer is a process that is about to be started.
type newcomer struct {
	host *host
	// place tells its node from others on the host's machine.
	place int
	app   int
	rank  control.Rank // has only the binding, if there is one
}

// describeFirstWorld completes the records of the first processes, once the agents have described their hosts.
func (r *run) describeFirstWorld() (places []int) {
	p := r.plan
	places = slices.Repeat([]int{-1}, len(p.nodeNames))
	for process, node := range p.node {
		if h := p.hostOf[process]; places[node] < 0 && !h.placed {
			places[node] = r.placeOf(h)
		} else if places[node] < 0 {
			places[node] = r.nextPlace(h)
		}
		r.state.peers[process].place = places[node]
	}
	for _, h := range p.hosts {
		for _, rank := range h.ranks {
			peer := &r.state.peers[rank.Rank]
			peer.app, peer.appNumber, peer.binding = &r.apps[rank.App], rank.App, rank
		}
	}
	return places
}

// placeOf returns the place of a host's first node on its machine.
func (r *run) placeOf(h *host) int {
	if !h.placed {
		h.place, h.placed = r.nextPlace(h), true
	}
	return h.place
}

func (r *run) nextPlace(h *host) int {
	r.nodesOn[h.hello.Machine]++
	return r.nodesOn[h.hello.Machine] - 1
}

// startWorld starts processes of the apps. Unless it is negative, replaced is the process whose place the one newcomer takes.
func (r *run) startWorld(apps []control.App, newcomers []newcomer, replaced int) *world {
	s := r.state
	w := &world{first: len(s.peers), size: len(newcomers), knownFrom: len(r.faults.tolerated), replaces: replaced >= 0}
	job, firstApp := r.describeJob(), 0
	job.ID, job.Size, job.First, job.FirstShown = fmt.Sprintf("%s.%d", r.id, w.first), w.size, w.first, len(s.shown)
	job.Slots = max(job.Slots, s.running+w.size) // the universe holds the parents too
	if w.replaces {
		job.Replaces, job.FirstShown, firstApp = true, s.peers[replaced].shown, s.peers[replaced].appNumber
	}
	type node struct {
		host  *host
		place int
	}
	nodes, ranksOn := map[node]int{}, map[*host][]control.Rank{}
	var used []*host
	for rank, n := range newcomers {
		h, at := n.host, node{n.host, n.place}
		if _, known := nodes[at]; !known {
			nodes[at], job.Hosts, job.OnMachine = len(nodes), append(job.Hosts, h.Name), append(job.OnMachine, n.place)
		}
		if ranksOn[h] == nil {
			used = append(used, h)
		}
		n.rank.Rank, n.rank.App = w.first+rank, n.app
		job.Node, ranksOn[h], h.ranks = append(job.Node, nodes[at]), append(ranksOn[h], n.rank), append(h.ranks, n.rank)
		r.plan.hostOf = append(r.plan.hostOf, h)
		s.add(peer{host: h.Name, world: w, shown: job.FirstShown + rank, place: n.place, app: &apps[n.app], appNumber: firstApp + n.app, binding: n.rank})
		r.onNewRank(job.FirstShown+rank, h.Name)
		if w.replaces { // it appends to the files of the dead
			r.out.panics.Delete(job.FirstShown)
		} else if err := r.out.createFiles(job.FirstShown + rank); err != nil {
			r.failJob(jobError(1, "%v", err))
		}
	}
	r.faults.coordinator.Grow(w.first, w.size)
	job.OneMachine = len(used) == 1 || !slices.ContainsFunc(used, func(h *host) bool { return !h.local })
	for _, h := range used {
		start := &control.Start{Job: job, Apps: apps, Ranks: ranksOn[h], FirstApp: firstApp, Stdin: -1}
		r.shareCoresWith(h, start)
		r.sendStart(h, control.KindSpawn, start)
	}
	return w
}

// shareCoresWith sets the GOMAXPROCS of a host's new ranks, and tells them how busy its machine is.
func (r *run) shareCoresWith(h *host, start *control.Start) {
	load := 0
	for _, other := range r.plan.hosts {
		if other.ready && other.machineID() == h.machineID() {
			load += r.load(other)
		}
	}
	share := cores.Divide([]cores.Group{{Allowance: h.hello.Allowance, Processes: load}})[0]
	start.Job.MachineRanks, start.Job.RanksBefore, start.Job.Oversubscribed = load, load-len(start.Ranks), share.Oversubscribed
	for i := range start.Ranks {
		if start.Ranks[i].Procs == 0 {
			start.Ranks[i].Procs = share.Procs()
		}
	}
}

// load returns how many of a host's slots are taken.
func (r *run) load(h *host) (n int) {
	for _, rank := range h.ranks {
		if p := &r.state.peers[rank.Rank]; !p.exited && p.state != peerFailed && !r.state.isReducer(rank.Rank) {
			n++
		}
	}
	return n
}

// forget drops what is no longer needed of a later world's process that has exited.
func (r *run) forget(process int) {
	p, h := &r.state.peers[process], r.plan.hostOf[process]
	if p.world.first == 0 || !p.exited || p.state == peerJoined || p.state == peerDisconnected {
		return
	}
	if !r.job.KeepGoing { // then it will not be replaced
		p.app = nil
	}
	h.ranks = slices.DeleteFunc(h.ranks, func(rank control.Rank) bool { return rank.Rank == process })
	delete(h.pids, process)
}

// dismiss kills the processes of a world that is not wanted after all. Their ends are no failures.
func (r *run) dismiss(w *world) {
	w.spawn, w.repair = nil, nil
	for process := w.first; process < w.first+w.size; process++ {
		r.state.peers[process].state = peerFailed
		r.faults.coordinator.MarkDead(process)
		r.queries.rankEnded(process)
		r.kill(process)
	}
}

func (r *run) kill(process int) {
	r.order([]*host{r.plan.hostOf[process]}, &control.Message{Kind: control.KindSignal, Rank: process, Text: "SIGKILL"})
}

// caller is a process that awaits the reply to a request.
type caller struct {
	process int
	seq     uint64
}

// handleRequest takes a bootstrap.Request.
func (r *run) handleRequest(from caller, request *bootstrap.Request) {
	switch request.Op {
	case bootstrap.Spawn:
		r.spawn(from, request)
	case bootstrap.Withdraw:
		r.withdraw(spawnID{from.process, request.Key})
	case bootstrap.Adopt:
		r.adopt(from, request.Body)
	case bootstrap.Repair:
		r.joinRepair(from, request)
	case bootstrap.Publish, bootstrap.Unpublish, bootstrap.Lookup:
		var found string
		var err error
		r.inBackground(func() { found, err = r.names.Serve(request) }, func() { r.reply(from, bootstrap.Reply{[]byte(found)}, err) })
	default:
		r.reply(from, nil, errors.New("this gompirun is older than the program, and does not know the request"))
	}
}

func (r *run) reply(to caller, reply bootstrap.Reply, err error) {
	m := &bootstrap.Message{Kind: bootstrap.KindReply, Seq: to.seq, Table: reply}
	if err != nil {
		m.Table, m.Text = nil, err.Error()
	}
	r.order([]*host{r.plan.hostOf[to.process]}, &control.Message{Kind: control.KindDeliver, Rank: to.process, Payload: m})
}

// inBackground runs work on a goroutine of its own, and after that then on the event loop.
func (r *run) inBackground(work, then func()) {
	r.background.Go(func() {
		work()
		r.post(then)
	})
}
