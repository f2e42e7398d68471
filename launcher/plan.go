package launcher

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/gompi/gompi/launcher/internal/control"
	"github.com/gompi/gompi/launcher/internal/hosts"
	"github.com/gompi/gompi/launcher/internal/placement"
)

// plan says where every peer of a job runs: the ranks, and then the reducers.
type plan struct {
	placed *hosts.Map
	policy *placement.Policy
	size   int
	hosts  []*host
	hostOf []*host // by peer, including those of later worlds
	// available are the hosts whose slots spawned ranks take, and spares those for replacements.
	available []hosts.Host
	spares    []candidate
	// node gives each peer's node, and nodeNames each node's host name. A node is
	// normally a host, but --virtual-nodes splits a host into several, and each
	// reducer is a node of its own.
	node      []int
	nodeNames []string

	allocation *hosts.Allocation
	// via is the scheduler whose command starts the agents, or none for ssh.
	via hosts.Scheduler
	// stepOnlyHere is true if the job stays on this host, but in a Slurm step of its own.
	stepOnlyHere bool
	warnings     []string // about how the agents are started
}

func newPlan(job *Job, pl *placer) (*plan, error) {
	if err := job.check(); err != nil {
		return nil, err
	}
	self, err := os.Hostname()
	if err != nil {
		self = "localhost"
	}
	p := &plan{policy: pl.policy}
	if err := p.readAllocation(job); err != nil {
		return nil, err
	}
	if p.placed, err = pl.place(job, p.allocation, self); err != nil {
		return nil, err
	}
	p.size = len(p.placed.Node)
	if job.Stdin != nil && (job.StdinRank < 0 || job.StdinRank >= p.size) {
		return nil, fmt.Errorf("standard input cannot go to rank %d: the ranks are 0 to %d", job.StdinRank, p.size-1)
	}
	for _, h := range p.placed.Hosts {
		p.hosts = append(p.hosts, &host{Host: h})
		p.nodeNames = append(p.nodeNames, h.Name)
	}
	for rank, node := range p.placed.Node {
		p.add(p.hosts[node], p.placed.App[rank], node)
	}
	if err := p.split(job.VirtualNodes); err != nil {
		return nil, err
	}
	if err := p.addReducers(job.Reducers, len(job.Programs)); err != nil {
		return nil, err
	}
	if p.available = pl.available; len(p.available) == 0 {
		p.available = p.placed.Hosts
	}
	if err := p.addSpares(job.SpareHosts); err != nil {
		return nil, err
	}
	p.chooseStart(job, self)
	return p, p.checkDebug(job)
}

func (job *Job) check() error {
	if len(job.Programs) == 0 {
		return errors.New("no program to run")
	}
	for _, program := range job.Programs {
		if len(program.Args) == 0 || program.Args[0] == "" {
			return errors.New("no program to run")
		}
		for _, entry := range program.Env {
			if strings.IndexByte(entry, '=') < 1 {
				return fmt.Errorf("the environment entry %q is not NAME=value", entry)
			}
		}
	}
	switch {
	case job.PerNode < 0, job.VirtualNodes < 0:
		return errors.New("a count of ranks or nodes is negative")
	case !job.KeepGoing && (job.SpareHosts != "" || job.MaxRespawns != 0):
		return errors.New("--spare-hosts and --max-respawns need --keep-going: without it, the first death ends the job")
	case job.Timeout < 0, job.ConnectTimeout < 0, job.KillAfter < 0:
		return errors.New("a time limit is negative")
	}
	return nil
}

// add places the next peer.
func (p *plan) add(h *host, app, node int) {
	h.ranks = append(h.ranks, control.Rank{Rank: len(p.node), App: app})
	p.hostOf = append(p.hostOf, h)
	p.node = append(p.node, node)
}

// split assigns the ranks to virtual nodes, in blocks whose sizes differ by at
// most one.
func (p *plan) split(nodes int) error {
	switch {
	case nodes == 0:
		return nil
	case len(p.hosts) > 1:
		return fmt.Errorf("virtual nodes split one host, but the ranks are on %d", len(p.hosts))
	case nodes > p.size:
		return fmt.Errorf("%d virtual nodes need at least %[1]d ranks, but there are %d", nodes, p.size)
	}
	for rank := range p.node {
		p.node[rank] = rank * nodes / p.size
	}
	p.nodeNames = slices.Repeat(p.nodeNames, nodes)
	return nil
}

// addReducers places the reducers. Each is a node of its own, even on a host
// that also runs ranks.
func (p *plan) addReducers(list string, app int) error {
	if list == "" {
		return nil
	}
	listed, err := hosts.ParseList(list)
	if err != nil {
		return fmt.Errorf("reducers: %w", err)
	}
	for _, h := range listed {
		on := p.include(h)
		for range h.Slots {
			p.add(on, app, len(p.nodeNames))
			p.nodeNames = append(p.nodeNames, h.Name)
		}
	}
	return nil
}

// include returns the job's record of a host, which it adds if there is none.
func (p *plan) include(h hosts.Host) *host {
	i := slices.IndexFunc(p.hosts, func(known *host) bool { return strings.EqualFold(known.Name, h.Name) })
	if i < 0 {
		i, p.hosts = len(p.hosts), append(p.hosts, &host{Host: h})
	}
	return p.hosts[i]
}

func (p *plan) addSpares(list string) error {
	if list == "" {
		return nil
	}
	listed, err := hosts.ParseList(list)
	if err != nil {
		return fmt.Errorf("spare hosts: %w", err)
	}
	for _, h := range listed {
		p.spares = append(p.spares, candidate{host: p.include(h), slots: max(h.Slots, 1)})
	}
	return nil
}

// slots returns how many ranks the job's hosts take, unless the user has said so as for MPICH.
func (p *plan) slots() (n int) {
	if stated, err := strconv.Atoi(os.Getenv("MPIEXEC_UNIVERSE_SIZE")); err == nil && stated > 0 {
		return max(min(stated, hosts.MaxRanks), p.size)
	}
	for _, h := range p.available {
		n += h.Slots
	}
	return max(n, p.size)
}

func (p *plan) String() string {
	var text strings.Builder
	text.WriteString(p.placed.String())
	if nodes := p.node[p.size-1] + 1; len(p.placed.Hosts) == 1 && nodes > 1 {
		for node := range nodes {
			first, _ := slices.BinarySearch(p.node, node)
			end, _ := slices.BinarySearch(p.node, node+1)
			fmt.Fprintf(&text, "virtual node %d: ranks %d-%d\n", node, first, end-1)
		}
	}
	for i, h := range p.hostOf[p.size:] {
		fmt.Fprintf(&text, "reducer %d: %s\n", i, h.Name)
	}
	for _, spare := range p.spares {
		fmt.Fprintf(&text, "spare host: %s\n", spare.host.Name)
	}
	return text.String()
}

// isLocal reports whether h is this host, without asking DNS.
func isLocal(h hosts.Host, self string) bool {
	if h.User != "" || h.Port != 0 {
		return false
	}
	if addr, err := netip.ParseAddr(h.Name); err == nil {
		own, _ := net.InterfaceAddrs()
		return slices.ContainsFunc(own, func(a net.Addr) bool {
			prefix, err := netip.ParsePrefix(a.String())
			return err == nil && prefix.Addr() == addr.WithZone("").Unmap()
		})
	}
	name, self := strings.ToLower(strings.TrimSuffix(h.Name, ".")), strings.ToLower(self)
	short := func(name string) string {
		label, _, _ := strings.Cut(name, ".")
		return label
	}
	return name == "localhost" || name == self || name == short(self) || short(name) == self
}
