package placement

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gompi/gompi/internal/base/locality"
)

// A layout is a machine's topology as a policy divides it, and the load that ranks have put on it.
type layout struct {
	topology *locality.Topology // within the policy's list of CPUs
	units    []locality.CPUSet
	// domains and packages list indexes in units.
	domains, packages [][]int
	// unitLoad counts the ranks that have taken each unit, and domainLoad sums it.
	unitLoad, domainLoad []int
}

func (p *Policy) newLayout(host string, t *locality.Topology) (*layout, error) {
	var listed []locality.CPUSet
	if p.cpus != nil {
		var err error
		if listed, err = choose(t.Objects[min(p.unit, locality.Core)], p.cpus, min(p.unit, locality.Core)); err != nil {
			return nil, fmt.Errorf("the list of CPUs does not fit %s: %w", host, err)
		}
		t = t.Within(union(listed))
	}
	for _, level := range []locality.Level{p.level, p.unit, p.binding.level, p.ranking.level} {
		if len(t.Objects[level]) == 0 {
			return nil, fmt.Errorf("the system of %s describes no %v", host, level)
		}
	}
	l := &layout{topology: t, units: t.Objects[p.unit]}
	if p.ordered {
		l.units = listed
	}
	l.domains, l.packages = l.group(t.Objects[p.level], p.stride), l.group(t.Objects[locality.Package], 1)
	if p.ordered && p.level == p.unit {
		slices.SortFunc(l.domains, slices.Compare)
	}
	l.unitLoad, l.domainLoad = make([]int, len(l.units)), make([]int, len(l.domains))
	return l, nil
}

// group returns the units in each run of stride objects. A unit that is larger than an object is in several.
func (l *layout) group(objects []locality.CPUSet, stride int) [][]int {
	var groups [][]int
	for run := range slices.Chunk(objects, stride) {
		cpus := union(run)
		var members []int
		for i, unit := range l.units {
			if slices.ContainsFunc(unit, cpus.Contains) {
				members = append(members, i)
			}
		}
		groups = append(groups, members)
	}
	return groups
}

// emptiest returns the domain that the next rank of this width goes to, among those that allowed accepts, or
// -1. It goes round the domains, and passes over those that are full while any is not.
func (l *layout) emptiest(width int, allowed func(domain int) bool) int {
	layer := func(d int) int { return (l.domainLoad[d] + width - 1) / len(l.domains[d]) }
	best := -1
	for d := range l.domains {
		if allowed(d) && (best < 0 || cmp.Or(layer(d)-layer(best), l.domainLoad[d]-l.domainLoad[best]) < 0) {
			best = d
		}
	}
	return best
}

// take returns the CPUs of a domain's least loaded units, and loads them. With onePackage, they are in one
// package if that makes the rank share no more than it would otherwise.
func (l *layout) take(domain, width int, onePackage bool) locality.CPUSet {
	leastLoaded := func(units []int) []int {
		sorted := slices.SortedStableFunc(slices.Values(units), func(a, b int) int { return l.unitLoad[a] - l.unitLoad[b] })
		return sorted[:min(width, len(sorted))]
	}
	taken := leastLoaded(l.domains[domain])
	for i := 0; onePackage && i < len(l.packages); i++ {
		inside := leastLoaded(l.packages[i])
		if len(inside) == width && l.unitLoad[inside[width-1]] == l.unitLoad[taken[width-1]] {
			taken = inside
			break
		}
	}
	var cpus []int
	for _, unit := range taken {
		l.unitLoad[unit]++
		l.domainLoad[domain]++
		cpus = append(cpus, l.units[unit]...)
	}
	return locality.NewCPUSet(cpus...)
}

// choose returns the objects with the given logical numbers.
func choose(objects []locality.CPUSet, numbers []int, level locality.Level) ([]locality.CPUSet, error) {
	chosen := make([]locality.CPUSet, len(numbers))
	for i, n := range numbers {
		if n >= len(objects) {
			return nil, fmt.Errorf("there is no %v %d: the job may use %s there, numbered from 0", level, n, plural(len(objects), level))
		}
		chosen[i] = objects[n]
	}
	return chosen, nil
}

func union(sets []locality.CPUSet) locality.CPUSet {
	return locality.NewCPUSet(slices.Concat(sets...)...)
}
