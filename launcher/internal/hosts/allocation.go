package hosts

import (
	"fmt"
	"slices"
)

// Scheduler names a batch system. The zero value is none.
type Scheduler string

// The schedulers whose allocations are understood.
const (
	Slurm      Scheduler = "Slurm"
	PBS        Scheduler = "PBS"
	LSF        Scheduler = "LSF"
	GridEngine Scheduler = "Grid Engine"
)

// Allocation is what a scheduler has granted the job that this process is in.
type Allocation struct {
	Scheduler Scheduler
	Hosts     []Host
	granted   map[string]bool // the keys of Hosts as read
	// components holds the nodes of each component of a heterogeneous Slurm job.
	components []map[string]bool
}

// FromEnvironment returns the allocation that the environment describes. Outside
// one, it has no Scheduler and no Hosts.
func FromEnvironment(getenv func(string) string) (*Allocation, error) {
	for _, read := range []func(func(string) string) (*Allocation, error){fromSlurm, fromPBS, fromLSF, fromGridEngine} {
		a, err := read(getenv)
		if err != nil {
			return nil, err
		}
		if a != nil {
			a.granted = keys(a.Hosts)
			return a, nil
		}
	}
	return &Allocation{}, nil
}

// Has reports whether the job was granted h.
func (a *Allocation) Has(h Host) bool { return a.granted[h.key()] }

// Component returns the component of a heterogeneous job that h is in, or -1 if
// the job is not one.
func (a *Allocation) Component(h Host) (int, error) {
	found := -1
	for i, nodes := range a.components {
		if !nodes[h.key()] {
			continue
		}
		if found >= 0 {
			return 0, fmt.Errorf("node %s is in the components %d and %d of the heterogeneous job, and one step cannot have the share of both: "+
				"submit the job with --exclusive", h.Name, found, i)
		}
		found = i
	}
	if found < 0 && len(a.components) > 0 {
		return 0, fmt.Errorf("host %s is in no component of the heterogeneous job", h.Name)
	}
	return found, nil
}

// IsWhole reports whether names, which are all different, are exactly the hosts of
// a component, or for -1 of the allocation.
func (a *Allocation) IsWhole(component int, names []string) bool {
	granted := a.granted
	if component >= 0 {
		granted = a.components[component]
	}
	return len(names) == len(granted) && !slices.ContainsFunc(names, func(name string) bool { return !granted[Host{Name: name}.key()] })
}

func keys(hosts []Host) map[string]bool {
	set := make(map[string]bool, len(hosts))
	for _, h := range hosts {
		set[h.key()] = true
	}
	return set
}
