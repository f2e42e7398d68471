package placement

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gompi/gompi/internal/base/locality"
	"github.com/gompi/gompi/launcher/internal/hosts"
)

// Slots says where the hosts' counts of slots come from.
type Slots uint8

const (
	// Stated slots are the user's or the scheduler's.
	Stated Slots = iota
	// FromHostfile slots are stated, except that a host without a count has one.
	FromHostfile
	// FromCPUs slots are one for each CPU.
	FromCPUs
)

// Resources is what a job may be placed on.
type Resources struct {
	Hosts []hosts.Host
	Slots Slots
	// Sequence is for a Sequential policy.
	Sequence []hosts.Host
	// Topology is called only if the hardware decides which host a rank gets. It is then called for
	// every host, even if Place fails.
	Topology func(hosts.Host) *locality.Topology
}

// Place gives each rank a host.
func (p *Policy) Place(r Resources, programs []hosts.Program) (*hosts.Map, error) {
	var err error
	if p.pins != nil {
		if r.Sequence, err = p.pinnedHosts(r); err != nil {
			return nil, err
		}
		return hosts.PlaceInOrder(r.Sequence, programs, p.rankfile)
	}
	if p.Sequential {
		return hosts.PlaceInOrder(r.Sequence, programs, "--map-by seq")
	}
	// Open MPI gives a host without a count a slot for each core. That applies only where the job's size is left
	// open and the flags speak of the hardware.
	speaksOfHardware := p.mapped && p.level != locality.Host || p.width > 1 || p.unit == locality.Thread
	if !speaksOfHardware || !slices.ContainsFunc(programs, func(each hosts.Program) bool { return each.Count == 0 }) {
		r.Slots = Stated
	}
	all := slices.Clone(r.Hosts)
	for _, program := range programs {
		all = append(all, program.Hosts...)
	}
	layouts := map[string]*layout{}
	for _, h := range all {
		if h.Slots > 0 && layouts[h.Name] == nil && p.needsTopology(h, r.Slots) {
			var errHost error
			layouts[h.Name], errHost = p.newLayout(h.Name, r.Topology(h))
			err = cmp.Or(err, errHost)
		}
	}
	if err != nil {
		return nil, err
	}
	policy := p.hosts
	policy.Fit = func(h hosts.Host) hosts.Fit { return p.fit(h, r.Slots, layouts[h.Name]) }
	return hosts.Place(r.Hosts, programs, policy)
}

func (p *Policy) needsTopology(h hosts.Host, slots Slots) bool {
	if p.hosts.Span || p.hosts.Numbering == hosts.ObjectByObject {
		return true
	}
	return p.hosts.PerNode == 0 &&
		(p.perDomain > 0 || p.width > 1 && !p.hydra || slots == FromCPUs || slots == FromHostfile && !h.Counted())
}

// fit says how many ranks the policy puts on a host. The layout is nil unless needsTopology.
func (p *Policy) fit(h hosts.Host, slots Slots, l *layout) hosts.Fit {
	f := hosts.Fit{Slots: h.Slots, Limit: hosts.MaxRanks, Objects: 1}
	if p.cpus != nil && p.perDomain == 0 {
		f.Slots = min(f.Slots, max(1, len(p.cpus)/max(1, p.width)))
	}
	if l == nil {
		return f
	}
	f.Objects = len(l.domains)
	if p.ranking.level != locality.Host {
		f.Objects = max(1, len(l.topology.Objects[p.ranking.level]))
	}
	width, room := max(1, p.width), 0
	for _, units := range l.domains {
		room += len(units) / width
	}
	switch {
	case p.hosts.PerNode > 0:
		return f
	case p.perDomain > 0:
		f.Slots = min(p.perDomain*len(l.domains), hosts.MaxRanks)
		f.Limit, f.Reason = f.Slots, fmt.Sprintf("at %d per %v", p.perDomain, p.level)
		return f
	case slots == FromCPUs:
		f.Slots = min(f.Slots/width, room)
	case slots == FromHostfile && !h.Counted():
		f.Slots = room
	case width > 1 && !p.hydra:
		f.Slots = min(f.Slots, room)
	}
	f.Slots = max(1, f.Slots)
	if p.refusesOverload() {
		f.Limit, f.Reason = room, fmt.Sprintf("with %s for each (%s)", plural(width, p.unit), overloadHint)
	}
	return f
}

const overloadHint = "--bind-to core:overload-allowed lets ranks share"

// refusesOverload reports whether it is an error for a host's ranks to share units.
func (p *Policy) refusesOverload() bool {
	return p.binding.noOverload || p.width > 1 && !p.binding.overload && p.binding.level != locality.Host
}

func plural(n int, level locality.Level) string {
	if n == 1 {
		return "1 " + level.String()
	}
	return fmt.Sprintf("%d %vs", n, level)
}
