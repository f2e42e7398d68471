package core

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/gompi/gompi/internal/mpi/diag"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// A group holds the worker's indices of its members. Within a job those are the ranks of the world. An
// index of a process outside the job means nothing to any other process, so it never travels. This file
// translates for the launcher and for people, and keeps such processes connected while they are needed.

// holdExternals takes a hold on each member outside the job, and returns those.
func (s *state) holdExternals() (held []int) {
	if !s.Job.dynamic.introduced.Load() {
		return nil
	}
	for _, g := range []*Group{s.Group, cmp.Or(s.Remote, &Group{})} {
		for _, peer := range g.world {
			if s.w.IsExternal(peer) {
				s.w.Hold(peer)
				held = append(held, peer)
			}
		}
	}
	return held
}

// releaseExternals undoes holdExternals, once the pending operations have ended. It needs the worker's lock.
func (s *state) releaseExternals(held []int) {
	if held != nil {
		s.w.ReleaseWhenIdle(s.Context, held)
	}
}

// spansJobs reports whether a member is outside this job. All members get the same answer.
func (s *state) spansJobs() bool {
	return s.Job.dynamic.introduced.Load() && slices.ContainsFunc(s.members(), s.w.IsExternal)
}

// localFirst orders the groups of an inter-communicator, in the same way on all members.
func (s *state) localFirst() bool {
	ours, theirs := s.Group.world[0], s.Remote.world[0]
	a, knowsOurs := s.Job.processOf(ours)
	b, knowsTheirs := s.Job.processOf(theirs)
	if knowsOurs && knowsTheirs && s.oneLauncher() {
		return a < b
	}
	return s.w.Process(ours).Compare(s.w.Process(theirs)) < 0
}

// oneLauncher reports whether this rank's launcher has started all members.
func (s *state) oneLauncher() bool {
	unknown := func(peer int) bool { _, known := s.Job.processOf(peer); return !known }
	return !s.Job.dynamic.introduced.Load() || !slices.ContainsFunc(s.Group.world, unknown) && (s.Remote == nil || !slices.ContainsFunc(s.Remote.world, unknown))
}

// Enclosing returns a communicator in which the members of g can find each other, for the constructors that have
// no parent. That is the world, unless g spans jobs. Its context then derives from the members. It is never freed.
func (j *Job) Enclosing(g *Group) *Comm {
	if !slices.ContainsFunc(g.world, j.Worker.IsExternal) {
		return j.World
	}
	hash := sha256.New()
	for _, peer := range g.world {
		fmt.Fprint(hash, j.Worker.Process(peer))
	}
	number := numbersPerJob + uint64(Ints(hash.Sum(nil)).At(0))%numbersPerJob
	return j.borrowComm(number*worker.SubContexts, g, nil)
}

// Bridge is Enclosing for this rank and a peer. It also returns the peer's rank there.
func (j *Job) Bridge(peer int) (*Comm, int) {
	pair := []int{j.Info.Rank, peer}
	slices.SortFunc(pair, func(a, b int) int { return j.Worker.Process(a).Compare(j.Worker.Process(b)) })
	c := j.Enclosing(NewGroup(pair))
	return c, c.Group.RankOf(peer)
}

// sameLauncher reports whether this rank's launcher has started the process with this address, which may be nil.
func (j *Job) sameLauncher(a *worker.Address) bool {
	return a != nil && a.Launcher != "" && a.Launcher == j.Info.Launcher
}

// processOf returns the launcher's number for a peer, if it has one.
func (j *Job) processOf(peer int) (process int, known bool) {
	if !j.Worker.IsExternal(peer) {
		return j.Info.Process(peer), true
	}
	if a := j.Worker.External(peer); j.sameLauncher(a) {
		return a.Number, true
	}
	return 0, false
}

// processesOf is processOf for those of the peers that have a number. The result is not nil.
func (j *Job) processesOf(peers []int) []int {
	processes := make([]int, 0, len(peers))
	for _, peer := range peers {
		if process, known := j.processOf(peer); known {
			processes = append(processes, process)
		}
	}
	return processes
}

// peerOf is the inverse of processOf. It needs the worker's lock.
func (j *Job) peerOf(process int) (peer int, known bool) {
	if rank := process - j.Info.First; rank >= 0 && rank < j.Info.Peers() {
		return rank, true
	}
	for peer, a := range j.Worker.Externals() {
		if j.sameLauncher(a) && a.Number == process {
			return peer, true
		}
	}
	return 0, false
}

// shown returns the number by which reports call a peer. It leaves a wildcard as it is.
func (j *Job) shown(peer int) int {
	switch a := j.Worker.External(peer); {
	case peer < 0:
		return peer
	case !j.Worker.IsExternal(peer):
		return j.Info.ShownAs(peer)
	case j.sameLauncher(a):
		return a.ShownAs
	}
	return diag.OtherJob
}

// ShownRank returns the number by which output and reports call this process.
func (j *Job) ShownRank() int { return j.Info.ShownAs(j.Info.Rank) }

func (j *Job) shownAll(peers []int) []int {
	shown := make([]int, len(peers))
	for i, peer := range peers {
		shown[i] = j.shown(peer)
	}
	return shown
}

// byShown renumbers a map of peers for a report. Processes of other launchers are left out.
func byShown[V any](j *Job, byPeer map[int]V) map[int]V {
	renumbered := make(map[int]V, len(byPeer))
	for peer, v := range byPeer {
		renumbered[j.shown(peer)] = v
	}
	delete(renumbered, diag.OtherJob)
	return renumbered
}

// carriedByShown is byShown for the traffic to each peer, with that to the peers which have gone. A rank and
// its replacements count as one. It needs the worker's lock.
func (j *Job) carriedByShown() map[int]diag.Volume {
	carried := map[int]diag.Volume{}
	maps.Copy(carried, j.Worker.Departed())
	for peer, volume := range j.Worker.Carried() {
		carried[j.shown(peer)] = carried[j.shown(peer)].Plus(volume)
	}
	delete(carried, diag.OtherJob)
	return carried
}

// shownLinks is byShown for links, which it changes.
func (j *Job) shownLinks(links []diag.Link) []diag.Link {
	for i := range links {
		links[i].Peer = j.shown(links[i].Peer)
	}
	return slices.DeleteFunc(links, func(l diag.Link) bool { return l.Peer == diag.OtherJob })
}

// awaitsOtherLauncher reports whether this rank is connected to a process that its monitor cannot see. It
// needs the worker's lock.
func (j *Job) awaitsOtherLauncher() bool {
	for _, a := range j.Worker.Externals() {
		if !j.sameLauncher(a) {
			return true
		}
	}
	return false
}

// disconnectAll returns once every process outside the job has let go of this one, or has died. As the standard
// says, Finalize is collective over the processes that are still connected.
func (j *Job) disconnectAll() {
	if w := j.Worker; j.dynamic.introduced.Load() {
		w.Do(func() {
			w.ReleaseAll()
			w.Until(func() bool { return !w.Connected() }, nil)
		})
	}
}
