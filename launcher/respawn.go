package launcher

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/launcher/internal/control"
)

// A repair is an agreement in which the dead do not count as absent, but are replaced. The launcher waits until
// each member has voted or died, and starts a replacement for each of the dead, which votes in its turn. That
// goes on, whoever dies meanwhile, until every member is a living voter. All then get all the votes.

// maxFailedStarts is how many replacements of one rank may die in one repair. It ends the repair of a
// program that cannot start.
const maxFailedStarts = 10

type repair struct {
	key     string
	members []int // by rank; a replacement takes the place of the dead
	votes   map[int]vote
	starts  map[int]int // by rank
}

type vote struct {
	caller
	body []byte
}

func (r *run) joinRepair(from caller, request *bootstrap.Request) {
	if slices.ContainsFunc(request.Members, func(process int) bool { return process < 0 || process >= len(r.state.peers) }) {
		r.reply(from, nil, errors.New("a member is no process of this job"))
		return
	}
	p := r.faults.repairs[request.Key]
	if p == nil {
		p = &repair{key: request.Key, members: request.Members, votes: map[int]vote{}, starts: map[int]int{}}
		r.faults.repairs[p.key] = p
	}
	r.vote(p, from, request.Body)
}

func (r *run) vote(p *repair, from caller, body []byte) {
	p.votes[from.process] = vote{from, body}
	r.advanceRepair(p)
}

// advanceRepairs follows a death, or the start of a Finalize.
func (r *run) advanceRepairs() {
	for _, p := range r.faults.repairs {
		r.advanceRepair(p)
	}
}

func (r *run) advanceRepair(p *repair) {
	var missing []int // ranks
	var err error
	waiting, survivors := false, 0
	for rank, process := range p.members {
		peer := &r.state.peers[process]
		v, voted := p.votes[process]
		switch {
		case peer.state == peerFailed || voted && len(v.body) == 0:
			missing = append(missing, rank)
			continue
		case voted:
		case peer.state == peerFinalized || r.faults.coordinator.Left(process):
			err = fmt.Errorf("rank %d on %s has called Finalize", peer.shown, peer.host)
		case peer.world.repair == p:
			waiting = true
		default:
			return // the reply, even an error, must wait for every survivor's request
		}
		if peer.world.repair != p {
			survivors++
		}
	}
	if survivors == 0 {
		err = errors.New("no rank has survived")
	}
	if r.terminating || r.interrupt != 0 {
		return
	}
	if err == nil && missing != nil {
		err, waiting = r.replace(p, missing), true
	}
	if err != nil || !waiting {
		r.endRepair(p, err)
	}
}

// replace starts a process for each of these ranks, or for none.
func (r *run) replace(p *repair, ranks []int) error {
	if limit := max(r.job.MaxRespawns, 0); r.job.MaxRespawns != 0 && r.faults.respawns+len(ranks) > limit {
		return fmt.Errorf("--max-respawns is %d, and the job has had %d and needs %d more", limit, r.faults.respawns, len(ranks))
	}
	spares := slices.DeleteFunc(slices.Clone(r.plan.spares), func(c candidate) bool { return c.host.lost != nil })
	for i := range spares {
		spares[i].taken = r.load(spares[i].host)
	}
	newcomers := make([]newcomer, len(ranks))
	for i, rank := range ranks {
		old := p.members[rank]
		dead, h := &r.state.peers[old], r.plan.hostOf[old]
		newcomers[i] = newcomer{host: h, place: dead.place, rank: dead.binding}
		if latest := r.state.shown[dead.shown]; latest != old && r.state.peers[latest].state != peerFailed {
			return fmt.Errorf("rank %d has been replaced already: call Respawn on the result of the last Respawn", dead.shown)
		}
		if p.starts[rank] == maxFailedStarts {
			return fmt.Errorf("%d replacements of rank %d have died in a row", maxFailedStarts, dead.shown)
		}
		if h.lost != nil {
			spare, err := takeSlot(spares, r.plan.policy.WithinSlots())
			if err != nil {
				return fmt.Errorf("rank %d needs one of the --spare-hosts, since %w: %w", dead.shown, h.lost, err)
			}
			newcomers[i] = newcomer{host: spare, place: r.placeOf(spare)}
		}
		if err := newcomers[i].host.tooOld(); err != nil {
			return err
		}
	}
	for i, rank := range ranks {
		old := p.members[rank]
		if failure := r.state.markFailed(old, 1, "is cut off from other ranks"); failure != nil {
			r.logInBackground("%v; the job goes on", failure.Error)
			r.broadcastFailure(failure)
		}
		w := r.startWorld([]control.App{*r.state.peers[old].app}, newcomers[i:i+1], old)
		w.repair, p.members[rank] = p, w.first
		p.starts[rank]++
		r.faults.respawns++
		r.logInBackground("rank %d starts again on %s", r.state.peers[old].shown, newcomers[i].host.Name)
	}
	return nil
}

// endRepair replies to the voters. After an error the replacements so far are of no use.
func (r *run) endRepair(p *repair, err error) {
	delete(r.faults.repairs, p.key)
	bodies := make(bootstrap.Reply, len(p.members))
	for rank, process := range p.members {
		bodies[rank] = p.votes[process].body
	}
	for _, process := range p.members {
		w := r.state.peers[process].world
		if v, voted := p.votes[process]; w.repair == p && err != nil {
			r.dismiss(w)
		} else if voted {
			r.reply(v.caller, bodies, err)
		}
		if w.repair == p {
			w.repair = nil
		}
	}
}
