package launcher

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gompi/gompi/internal/base/cores"
	"github.com/gompi/gompi/internal/base/locality"
	"github.com/gompi/gompi/launcher/internal/hosts"
	"github.com/gompi/gompi/launcher/internal/placement"
)

// A placer gives a job's ranks their hosts.
type placer struct {
	policy *placement.Policy
	// surveyed has the topologies of other hosts, by name in lower case.
	surveyed map[string]*locality.Topology
	// assumed lists the hosts whose topologies mattered, and were taken to be like this one's.
	assumed []hosts.Host
	// available are the hosts that the job may use, whether or not they get ranks.
	available []hosts.Host
	// surveying makes place put one rank on each of those instead.
	surveying bool
}

func newPlacer(job *Job) (*placer, error) {
	request := placement.Request{
		MapBy: job.MapBy, RankBy: job.RankBy, BindTo: job.BindTo, CPUSet: job.CPUSet, Rankfile: job.Rankfile,
		PerNode: job.PerNode, Wrap: job.WrapHosts,
	}
	if job.BindCores {
		request.BindTo = cmp.Or(job.BindTo, "core")
	}
	policy, err := placement.Parse(request)
	return &placer{policy: policy}, err
}

func (pl *placer) place(job *Job, allocation *hosts.Allocation, self string) (*hosts.Map, error) {
	if pl.surveying {
		return hosts.PlaceInOrder(pl.assumed, []hosts.Program{{}}, "the survey")
	}
	r, programs, err := gatherHosts(job, allocation, self)
	if err == nil && pl.policy.NoLocal {
		err = leaveOutLocal(&r, programs, self)
	}
	if err == nil && pl.policy.Sequential {
		r.Sequence, err = pl.sequence(job, r)
	}
	if err != nil {
		return nil, err
	}
	var own *locality.Topology
	pl.assumed, pl.available = nil, slices.Clone(r.Hosts)
	for i := 0; job.PerNode > 0 && i < len(pl.available); i++ {
		pl.available[i].Slots = job.PerNode
	}
	r.Topology = func(h hosts.Host) *locality.Topology {
		if t := pl.surveyed[strings.ToLower(h.Name)]; t != nil {
			return t
		}
		// Slurm's step on this host need not have the CPUs of the job's script.
		if !job.Fork && (!isLocal(h, self) || allocation.Scheduler == hosts.Slurm && len(allocation.Hosts) > 1) {
			pl.assumed = append(pl.assumed, h)
		}
		if own == nil {
			own = locality.CurrentTopology()
		}
		return own
	}
	return pl.policy.Place(r, programs)
}

// gatherHosts returns the hosts of the job, and of those programs that have their own.
func gatherHosts(job *Job, allocation *hosts.Allocation, self string) (r placement.Resources, programs []hosts.Program, err error) {
	read := func(hostfile string, otherwise []hosts.Host) ([]hosts.Host, error) {
		if hostfile == "" {
			return otherwise, nil
		}
		if allocation.Scheduler == "" {
			r.Slots = placement.FromHostfile
		}
		return hosts.ReadFile(hostfile)
	}
	choose := func(list string, available []hosts.Host, hostfile string) ([]hosts.Host, error) {
		if list == "" {
			return available, nil
		}
		chosen, err := hosts.ParseList(list)
		switch {
		case err != nil || available == nil:
			return chosen, err
		case hostfile != "":
			return hosts.Select(available, chosen, "the hostfile")
		}
		return hosts.Select(available, chosen, "the "+string(allocation.Scheduler)+" allocation")
	}
	available, err := read(job.Hostfile, allocation.Hosts)
	if err != nil {
		return r, nil, err
	}
	for _, program := range job.Programs {
		p := hosts.Program{Name: program.Args[0], Count: program.Ranks}
		if program.Hosts != "" || program.Hostfile != "" {
			if p.Hosts, err = read(program.Hostfile, available); err == nil {
				p.Hosts, err = choose(program.Hosts, p.Hosts, cmp.Or(program.Hostfile, job.Hostfile))
			}
		}
		if err != nil {
			return r, nil, err
		}
		programs = append(programs, p)
	}
	if r.Hosts, err = choose(job.Hosts, available, job.Hostfile); err == nil && r.Hosts == nil {
		r.Hosts = []hosts.Host{{Name: self, Slots: cores.Current().Count()}}
		if !slices.ContainsFunc(programs, func(p hosts.Program) bool { return p.Hosts != nil }) {
			r.Slots = placement.FromCPUs
		}
	}
	return r, programs, err
}

// leaveOutLocal takes the slots of this host away.
func leaveOutLocal(r *placement.Resources, programs []hosts.Program, self string) error {
	for i := range programs {
		list := &programs[i].Hosts
		if *list == nil {
			list = &r.Hosts
		}
		*list = slices.DeleteFunc(slices.Clone(*list), func(h hosts.Host) bool { return isLocal(h, self) })
		if len(*list) == 0 {
			return fmt.Errorf("-nolocal leaves no host for %s: name others than %s", programs[i].Name, self)
		}
	}
	return nil
}

// sequence returns the host of each rank under --map-by seq.
func (pl *placer) sequence(job *Job, r placement.Resources) (sequence []hosts.Host, err error) {
	switch {
	case pl.policy.SequenceFile != "":
		sequence, err = hosts.ReadSequence(pl.policy.SequenceFile)
	case job.Hosts != "":
		sequence, err = hosts.ParseSequence(job.Hosts)
	case job.Hostfile != "":
		sequence, err = hosts.ReadSequence(job.Hostfile)
	case r.Slots == placement.FromCPUs:
		err = errors.New("--map-by seq needs a list of hosts: add --hostfile, or write seq:FILE=path")
	default:
		sequence = r.Hosts
	}
	if err != nil || r.Slots == placement.FromCPUs {
		return sequence, err
	}
	return hosts.Select(r.Hosts, sequence, "the hosts of the job")
}
