package launcher

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/launcher/internal/agent"
	"github.com/gompi/gompi/launcher/internal/control"
	"github.com/gompi/gompi/launcher/internal/hosts"
)

// pendingSpawn is a Spawn that has no reply yet. Until it has, a failure of the new world is the
// caller's error, and not the job's.
type pendingSpawn struct {
	caller
	id    spawnID
	body  []byte
	world *world // nil until it has been started
}

// spawnID is a process, and its name for one of its Spawns.
type spawnID struct {
	process int
	key     string
}

// spawn starts a world. It finds the programs, chooses the hosts, and connects to those that are new.
func (r *run) spawn(from caller, request *bootstrap.Request) {
	parent := r.state.peers[from.process].app
	var apps []control.App
	var err error
	if parent == nil {
		return // it has exited
	}
	s := &pendingSpawn{caller: from, id: spawnID{from.process, request.Key}, body: request.Body}
	r.spawns[s] = true
	fail := func(err error) { r.endSpawn(s, nil, err) }
	r.inBackground(func() { apps, err = r.resolveSpawned(parent, request) }, func() {
		var newcomers []newcomer
		if err == nil && r.spawns[s] {
			newcomers, err = r.placeSpawned(request)
		}
		if err != nil {
			fail(err)
			return
		}
		r.awaitHosts(newcomers, func(err error) {
			if err != nil || !r.spawns[s] {
				fail(err)
				return
			}
			for i := range newcomers {
				n := &newcomers[i]
				if n.place = r.placeOf(n.host); n.host == r.plan.hostOf[from.process] {
					n.place = r.state.peers[from.process].place // the caller's virtual node
				}
			}
			s.world = r.startWorld(apps, newcomers, -1)
			s.world.spawn, s.world.spawnedAs = s, s.id
		})
	})
}

// endSpawn replies to a Spawn, unless that has been done. After an error its ranks are of no use.
func (r *run) endSpawn(s *pendingSpawn, reply bootstrap.Reply, err error) {
	if !r.spawns[s] {
		return
	}
	delete(r.spawns, s)
	r.reply(s.caller, reply, err)
	if s.world != nil && err != nil {
		r.dismiss(s.world)
	} else if s.world != nil {
		s.world.spawn = nil
	}
}

var errWithdrawn = errors.New("the call was withdrawn")

// withdraw undoes a Spawn that has failed in its caller, which may be after the reply.
func (r *run) withdraw(id spawnID) {
	for s := range r.spawns {
		if s.id == id {
			r.endSpawn(s, nil, errWithdrawn)
			return
		}
	}
	i := slices.IndexFunc(r.state.peers, func(p peer) bool { return p.world.spawnedAs == id })
	if i >= 0 && id.key != "" {
		r.dismiss(r.state.peers[i].world)
	}
}

// withdrawSpawnsOf ends the Spawns of a process that no longer waits for them.
func (r *run) withdrawSpawnsOf(process int) {
	for s := range r.spawns {
		if s.process == process {
			r.endSpawn(s, nil, errWithdrawn)
		}
	}
}

// resolveSpawned is resolveApps for a request. The programs inherit the parent's environment as gompirun has set it.
func (r *run) resolveSpawned(parent *control.App, request *bootstrap.Request) (apps []control.App, err error) {
	for _, p := range request.Programs {
		if len(p.Args) == 0 || p.Args[0] == "" {
			return nil, errors.New("no program to run")
		}
		app := control.App{Args: p.Args, Env: slices.Concat(parent.Env, p.Env), Dir: p.Dir, LaunchDir: cmp.Or(request.Dir, parent.LaunchDir)}
		if app.Dir != "" && !filepath.IsAbs(app.Dir) {
			app.Dir = filepath.Join(app.LaunchDir, app.Dir)
		}
		// The program that gompirun knows may be only a wrapper around the caller.
		if p.Self && parent.Path != "" && (p.Args[0] == parent.Args[0] || filepath.Base(p.Args[0]) == filepath.Base(parent.Path)) {
			app.Path = parent.Path
		} else if source, ok := findSource(app.Args[0], app.Dir, app.LaunchDir); ok {
			r.building.Lock()
			app.Path, err = r.built.get(r.lifetime, source, parent.LaunchDir)
			r.building.Unlock()
		} else if r.job.Preload {
			app.Path, err = agent.LookPath(app.Args[0], os.Getenv("PATH"), cmp.Or(app.Dir, app.LaunchDir), app.LaunchDir)
		}
		if err != nil {
			return nil, err
		}
		apps = append(apps, app)
	}
	return apps, nil
}

// placeSpawned gives each new process a host, and reserves its slot there.
func (r *run) placeSpawned(request *bootstrap.Request) (newcomers []newcomer, err error) {
	defer func() {
		if err != nil {
			unreserve(newcomers)
		}
	}()
	for app, p := range request.Programs {
		if p.Count < 0 || p.Count > hosts.MaxRanks-len(newcomers) {
			return newcomers, fmt.Errorf("%d ranks: the limits are 0 and %d", p.Count, hosts.MaxRanks)
		}
		candidates, err := r.candidatesFor(&p, request.Dir)
		if err != nil {
			return newcomers, err
		}
		for range p.Count {
			h, err := takeSlot(candidates, r.plan.policy.WithinSlots())
			if err != nil {
				return newcomers, fmt.Errorf("no room for %d ranks of %s: %w", p.Count, p.Args[0], err)
			}
			h.reserved++
			newcomers = append(newcomers, newcomer{host: h, app: app})
		}
	}
	if newcomers == nil {
		return nil, errors.New("no rank was asked for")
	}
	return newcomers, nil
}

func unreserve(newcomers []newcomer) {
	for _, n := range newcomers {
		n.host.reserved--
	}
}

// candidate is a host that may take new processes.
type candidate struct {
	host               *host
	taken, slots, most int // most is 0 for no limit
}

// candidatesFor returns the hosts that a program names, with the slots that it gives them, or else the job's.
func (r *run) candidatesFor(p *bootstrap.Program, dir string) (candidates []candidate, err error) {
	listed, named := r.plan.available, true
	switch {
	case p.Hosts != "":
		listed, err = hosts.ParseList(p.Hosts)
	case p.Hostfile != "" && filepath.IsAbs(p.Hostfile):
		listed, err = hosts.ReadFile(p.Hostfile)
	case p.Hostfile != "":
		listed, err = hosts.ReadFile(filepath.Join(dir, p.Hostfile))
	default:
		named = false
	}
	for _, each := range listed {
		h := r.hostFor(each)
		switch c := (candidate{host: h, slots: each.Slots, most: each.MaxSlots}); {
		case h.lost != nil && named:
			return nil, h.lost
		case h.lost != nil || each.Slots == 0:
		case named:
			candidates = append(candidates, c)
		default:
			c.taken = r.load(h) + h.reserved
			candidates = append(candidates, c)
		}
	}
	return candidates, err
}

// takeSlot returns the first host with a free slot. If there is none it oversubscribes the one that is
// least so, unless strict forbids that.
func takeSlot(candidates []candidate, strict bool) (*host, error) {
	var best *candidate
	for i := range candidates {
		c := &candidates[i]
		if c.taken < c.slots {
			best = c
			break
		}
		if !strict && (c.most == 0 || c.taken < c.most) && (best == nil || c.taken*best.slots < best.taken*c.slots) {
			best = c
		}
	}
	switch {
	case best != nil:
		best.taken++
		return best.host, nil
	case candidates == nil:
		return nil, errors.New("no host is left")
	case strict:
		return nil, errors.New("every slot is taken, and the job may not oversubscribe")
	}
	return nil, errors.New("every host is at its max_slots")
}

// adopt introduces a new world to the processes that have asked for it.
func (r *run) adopt(from caller, body []byte) {
	switch w := r.state.peers[from.process].world; {
	case w.repair != nil:
		r.vote(w.repair, from, body)
	case w.replaces:
		r.reply(from, nil, errors.New("a replacement cannot join its job a second time"))
	case w.spawn != nil:
		theirs := w.spawn.body
		r.endSpawn(w.spawn, bootstrap.Reply{body}, nil)
		r.reply(from, bootstrap.Reply{theirs}, nil)
	default:
		r.reply(from, nil, nil)
	}
}

// failSpawn reports whether a failure is that of a world which its parent still waits for, and then tells the parent.
func (r *run) failSpawn(failure *peerFailure) bool {
	w := r.state.peers[failure.peer].world
	if w.spawn == nil {
		return false
	}
	r.endSpawn(w.spawn, nil, failure.Error)
	return true
}
