package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gompi/gompi/internal/base/locality"
	"github.com/gompi/gompi/launcher/internal/hosts"
)

// Machine is the hardware behind a host.
type Machine struct {
	Topology *locality.Topology
	// ID, unless empty, is equal for hosts that have the same CPUs, as containers may. Their ranks are
	// kept apart like those of one host.
	ID string
}

// Binds reports whether the policy may bind ranks.
func (p *Policy) Binds() bool {
	b := &p.binding
	return b.level != locality.Host || b.user != nil || b.byNumber > 0 || p.cpus != nil || p.pins != nil && !b.given
}

// Bind returns each rank's CPUs, or nil for a rank that is not bound. The machines are those of m.Hosts.
func (p *Policy) Bind(m *hosts.Map, machines []Machine) ([]locality.CPUSet, error) {
	bound := make([]locality.CPUSet, len(m.Node))
	if !p.Binds() {
		return bound, nil
	}
	layouts := map[string]*layout{}
	for node, ranks := range m.Ranks() {
		host, machine := m.Hosts[node].Name, machines[node]
		l := layouts[machine.ID]
		var err error
		if l == nil || machine.ID == "" {
			l, err = p.newLayout(host, machine.Topology)
			layouts[machine.ID] = l
		}
		if !machine.Topology.CanBind {
			err = fmt.Errorf("the system of %s cannot bind a process to cores", host)
		}
		switch {
		case err != nil && p.binding.optional:
			continue
		case err != nil:
			return nil, err
		}
		apps := make([]int, len(ranks))
		for i, rank := range ranks {
			apps[i] = m.App[rank]
		}
		sets, err := p.bindHost(l, ranks, apps)
		if err != nil {
			return nil, fmt.Errorf("cannot bind the ranks of %s: %w", host, err)
		}
		for i, rank := range ranks {
			bound[rank] = sets[i]
		}
	}
	return bound, nil
}

// bindHost returns the CPUs of one host's ranks.
func (p *Policy) bindHost(l *layout, ranks, apps []int) (sets []locality.CPUSet, err error) {
	b, all := &p.binding, l.topology.CPUs()
	sets = make([]locality.CPUSet, len(ranks))
	for i, rank := range ranks {
		switch {
		case p.pins != nil:
			if sets[i], err = p.pins[rank].resolve(l.topology, p.unit); err != nil {
				return nil, fmt.Errorf("%s:%d: %w", p.rankfile, p.pins[rank].line, err)
			}
		case b.user != nil:
			if sets[i] = b.user[i%len(b.user)]; !all.ContainsAll(sets[i]) {
				return nil, fmt.Errorf("rank %d is to get CPUs %v, and the job may use only %v", rank, sets[i], all)
			}
		case b.byNumber > 0:
			cpus := make([]int, min(b.byNumber, len(all)))
			for j := range cpus {
				cpus[j] = all[(i*len(cpus)+j)%len(all)]
			}
			sets[i] = locality.NewCPUSet(cpus...)
		case p.cpus != nil:
			sets[i] = all
		}
	}
	// A binding that the mapping only implies is dropped rather than put ranks on one core for good.
	dropped := !b.given && p.width == 0 && !p.ordered && b.level <= locality.Core && len(ranks) > len(l.units)
	if p.pins != nil || b.level == locality.Host || dropped {
		return sets, nil
	}
	spots, err := p.mapHost(l, apps)
	if err != nil {
		return nil, err
	}
	p.number(l, spots)
	for i, s := range spots {
		objects, _ := choose(l.topology.Objects[b.level], l.topology.Touching(b.level, s.cpus), b.level) // Touching gives only numbers that exist
		sets[i] = union(objects)
	}
	return sets, nil
}

// A spot is where a rank of a program is mapped, before it has a number.
type spot struct {
	app, domain int
	cpus        locality.CPUSet
	// Its object under the ranking, and how many earlier spots of its program have that one.
	object, turn int
}

// mapHost finds a spot for each of a host's ranks, given their programs.
func (p *Policy) mapHost(l *layout, apps []int) ([]spot, error) {
	width := max(1, p.width)
	taken := make([]int, len(l.domains)) // by this host; other hosts on its machine are no reason to refuse
	hasRoom := func(d int) bool {
		if p.refusesOverload() {
			return taken[d]+width <= len(l.domains[d])
		}
		return width <= len(l.domains[d]) || p.level == locality.Host
	}
	spots := make([]spot, len(apps))
	for i, app := range apps {
		var d int
		if p.perDomain == 0 {
			d = l.emptiest(width, hasRoom)
		} else if d = i / p.perDomain; d >= len(l.domains) {
			return nil, fmt.Errorf("at %d per %v there is room for %d, not %d", p.perDomain, p.level, i, len(apps))
		}
		if d < 0 || !hasRoom(d) {
			err := fmt.Errorf("%d of its %d ranks fit with %s for each, since the job may use %s there, in %s",
				i, len(apps), plural(width, p.unit), plural(len(l.units), p.unit), plural(len(l.topology.Objects[p.level]), p.level))
			if p.refusesOverload() {
				err = fmt.Errorf("%w; %s", err, overloadHint)
			}
			return nil, err
		}
		taken[d] += width
		spots[i] = spot{app: app, domain: d, cpus: l.take(d, width, width > 1 && p.level == locality.Host && !p.hydra && !p.ordered)}
	}
	return spots, nil
}

// number sorts a host's spots into the order of their ranks.
func (p *Policy) number(l *layout, spots []spot) {
	if p.ranking.order == asMapped {
		return
	}
	turns := map[[2]int]int{}
	for i := range spots {
		s := &spots[i]
		if s.object = s.domain; p.ranking.level != locality.Host {
			s.object = slices.IndexFunc(l.topology.Objects[p.ranking.level], func(o locality.CPUSet) bool { return o.Contains(s.cpus[0]) })
		}
		if p.ranking.order == cycle {
			s.turn = turns[[2]int{s.app, s.object}]
			turns[[2]int{s.app, s.object}]++
		}
	}
	slices.SortStableFunc(spots, func(a, b spot) int { return cmp.Or(a.app-b.app, a.turn-b.turn, a.object-b.object) })
}

// Describe says what a rank with these CPUs is bound to, in the kernel's numbers and in logical ones.
func Describe(t *locality.Topology, cpus locality.CPUSet) string {
	if cpus == nil {
		return fmt.Sprintf("is not bound (CPUs %v)", t.CPUs())
	}
	var places []string
	for _, level := range []locality.Level{locality.Package, locality.NUMA, locality.Core} {
		places = append(places, fmt.Sprintf("%v %v", level, locality.CPUSet(t.Touching(level, cpus))))
	}
	return fmt.Sprintf("is bound to CPUs %v (%s)", cpus, strings.Join(places, ", "))
}
