package launcher

import (
	"fmt"

	"github.com/gompi/gompi/internal/base/cores"
	"github.com/gompi/gompi/launcher/internal/placement"
)

// coreLoad says how a host's ranks fit on its CPUs. The fields are those of bootstrap.Job.
type coreLoad struct {
	machineRanks, ranksBefore int
	oversubscribed            bool
}

// machineID is equal for hosts that have the same CPUs, as containers on one machine may.
func (h *host) machineID() string { return h.hello.Allowance.Kernel + " " + h.hello.Allowance.CPUs }

// bind gives each rank its CPUs, and its share of them, once the agents have described their hosts.
func (r *run) bind() error {
	p := r.plan
	machines := make([]placement.Machine, len(p.placed.Hosts))
	for i, h := range p.hosts[:len(machines)] {
		machines[i] = placement.Machine{Topology: &h.hello.Topology, ID: h.machineID()}
	}
	if err := p.bind(machines); err != nil {
		return jobError(codeUsage, "%v", err)
	}
	p.shareCores()
	if r.job.ReportBindings {
		for _, line := range p.describeBindings(machines) {
			r.out.logf("%s", line)
		}
	}
	return nil
}

// bind sets the CPUs of the ranks. Reducers are not bound.
func (p *plan) bind(machines []placement.Machine) error {
	bound, err := p.policy.Bind(p.placed, machines)
	if err != nil {
		return err
	}
	for _, h := range p.hosts {
		for i, r := range h.ranks {
			if r.Rank < p.size {
				h.ranks[i].CPUs = bound[r.Rank]
			}
		}
	}
	return nil
}

// describeBindings returns a line for each rank.
func (p *plan) describeBindings(machines []placement.Machine) []string {
	lines := make([]string, p.size)
	for i, machine := range machines {
		for _, r := range p.hosts[i].ranks {
			if r.Rank < p.size {
				lines[r.Rank] = fmt.Sprintf("rank %d on %s %s", r.Rank, p.hosts[i].Name, placement.Describe(machine.Topology, r.CPUs))
			}
		}
	}
	return lines
}

// shareCores sets each peer's GOMAXPROCS, and each host's coreLoad.
func (p *plan) shareCores() {
	groups := make([]cores.Group, len(p.hostOf))
	load := map[string]int{}
	for _, h := range p.hosts {
		h.ranksBefore = load[h.machineID()]
		load[h.machineID()] += len(h.ranks)
		for _, r := range h.ranks {
			groups[r.Rank] = cores.Group{Allowance: h.hello.Allowance, Processes: 1}
			if r.CPUs != nil {
				groups[r.Rank].CPUs = r.CPUs.String()
			}
		}
	}
	shares := cores.Divide(groups)
	for _, h := range p.hosts {
		h.machineRanks = load[h.machineID()]
		for i, r := range h.ranks {
			h.ranks[i].Procs = shares[r.Rank].Procs()
			h.oversubscribed = h.oversubscribed || shares[r.Rank].Oversubscribed
		}
	}
}
