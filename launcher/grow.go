package launcher

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/gompi/gompi/launcher/internal/hosts"
)

// This file adds hosts to a job that is running.

// growth is a host's state for processes that start after the first. It belongs to the event loop.
type growth struct {
	// ready is set once its agent has been sent KindStart, and lost once that can start nothing more.
	ready bool
	lost  error
	// awaitedBy is not nil while the launcher connects to it.
	awaitedBy []func()
	// reserved counts the processes that have chosen it, and wait for another host.
	reserved int
	// place is valid once placed is set. See run.placeOf.
	place  int
	placed bool
	// copied holds the executables that it has been sent, and sent is closed once all so far have gone out.
	copied map[string]bool
	sent   chan struct{}
}

// hostFor returns the job's record of a host, which it makes if there is none.
func (r *run) hostFor(named hosts.Host) *host {
	self, _ := os.Hostname() // without one, only "localhost" and addresses are known for this host
	local := !r.job.Fork && isLocal(named, self)
	for _, h := range slices.Concat(r.plan.hosts, r.unconnected) {
		if strings.EqualFold(h.Name, named.Name) {
			return h
		}
	}
	if i := slices.IndexFunc(r.plan.hosts, func(h *host) bool { return local && isLocal(h.Host, self) }); i >= 0 {
		return r.plan.hosts[i]
	}
	h := &host{Host: named, local: r.job.Fork || local && r.plan.via != hosts.Slurm}
	r.unconnected = append(r.unconnected, h)
	return h
}

// awaitHosts calls then once the agents of all the newcomers' hosts are ready, or one cannot be. It ends
// their reservations. If the job is ending by then, it does nothing.
func (r *run) awaitHosts(newcomers []newcomer, then func(error)) {
	var late []*host
	for _, n := range newcomers {
		if h := n.host; !h.ready && h.lost == nil && !slices.Contains(late, h) {
			late = append(late, h)
		}
	}
	waiting := len(late) + 1
	arrived := func() {
		if waiting--; waiting > 0 {
			return
		}
		unreserve(newcomers)
		var err error
		for _, n := range newcomers {
			err = cmp.Or(err, n.host.lost, n.host.tooOld())
		}
		if !r.terminating && r.interrupt == 0 {
			then(err)
		}
	}
	for _, h := range late {
		if h.awaitedBy = append(h.awaitedBy, arrived); len(h.awaitedBy) == 1 {
			r.connectLate(h)
		}
	}
	arrived()
}

// tooOld says so if a host's agent is of a release that cannot spawn.
func (h *host) tooOld() error {
	if h.ready && h.hello.Machine == "" {
		return &Error{Rank: -1, Host: h.Name, Cause: "its gompirun is too old to start more ranks"}
	}
	return nil
}

// connectLate starts the agent of a host that the job has not used so far.
func (r *run) connectLate(h *host) {
	var err error
	h.untracked = true // until it has a link, no order is for it
	r.late = append(r.late, h)
	r.inBackground(func() { err = r.connectAll(r.lifetime, []*host{h}) }, func() {
		r.unconnected = slices.DeleteFunc(r.unconnected, func(other *host) bool { return other == h })
		if err == nil && r.terminating {
			err = errors.New("the job is ending")
		}
		if h.lost = err; err != nil {
			h.disconnect() // a later request may try again, with a new record
		} else {
			r.plan.hosts = append(r.plan.hosts, h)
			r.outstanding++
			r.tree.track(h)
			r.startAgent(h, r.describeJob())
		}
		for _, f := range h.awaitedBy {
			f()
		}
		h.awaitedBy = nil
	})
}

// markLost keeps new processes from a host.
func (r *run) markLost(h *host, cause string) {
	if h.lost == nil && r.load(h) == 0 && !r.terminating && slices.ContainsFunc(r.plan.spares, func(c candidate) bool { return c.host == h }) {
		r.logInBackground("warning: lost the spare host %s: %s", h.Name, cause)
	}
	h.lost = cmp.Or(h.lost, fmt.Errorf("host %s was lost: %s", h.Name, cause))
}
