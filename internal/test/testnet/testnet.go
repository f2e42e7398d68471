// Package testnet builds a cluster of emulated hosts on one Linux machine, for
// tests and benchmarks. It needs root.
//
// Each host has its own network, host name, boot id, System V IPC, /run and
// /dev/shm, and all but the head have their own process ids. Other files are
// shared with the machine. Links are bridges in a further namespace, and no
// namespace has a route out. The namespaces have no names: each is held by a
// process that reads a pipe from the caller, so they vanish with every process
// and private file in them when the caller ends, however it ends.
//
// Host i (from 1) is named "node<i>". On link l (from 0) it has the interface
// "eth<l>" with the addresses 10.77.<l>.<i> and fd77:<l>::<i>. The head is
// named "head" and has the number 254. Names resolve to link 0.
//
// The package owns those namespaces and the daemons in them. It changes nothing in
// the machine's own network, and the product must not import it.
package testnet

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// Family selects the IP versions that the links carry.
type Family int

// The address families.
const (
	IPv4 Family = iota
	IPv6
	DualStack
)

// Domain completes the hosts' names: node1.cluster.test resolves as node1 does.
const Domain = "cluster.test"

const (
	headNumber = 254
	maxHosts   = 250
	maxLinks   = 8
)

// Options describes a cluster.
type Options struct {
	// Hosts is the number of hosts besides the head, from 1 to 250.
	Hosts int
	// Links is the number of networks that join all hosts, up to 8. Zero means 1.
	Links int
	// Family is IPv4 unless set.
	Family Family
	// Decoys gives every host two interfaces that are listed before the real
	// ones: docker0, with 172.17.0.1 everywhere, and dead0, with 10.99.0.<i>,
	// on which every packet is lost.
	Decoys bool
	// Rate limits what each host but the head sends on each link, in bits per
	// second. Zero means no limit.
	Rate int64
	// Racks, if set, has each host's rack, from 0 to 249: {0, 0, 1, 1} puts node1
	// and node2 in one rack. On each link a rack is a bridge, with one uplink to
	// the bridge that the head is on.
	Racks []int
	// Uplink limits each rack's uplink in each direction, in bits per second.
	// Zero means no limit.
	Uplink int64
	// SSH runs sshd on every host but the head. On any host, a plain
	// "ssh node1" then logs in as root.
	SSH bool
	// Slurm runs slurmctld on the head and slurmd on the other hosts, each
	// claiming SlurmCPUs processors. It needs IPv4.
	Slurm bool
	// SlurmGPUs is how many GPUs each host claims to Slurm. They are not real: they only
	// show in a task's CUDA_VISIBLE_DEVICES. At most 4.
	SlurmGPUs int
	// SlurmSettings are lines of slurm.conf, which override the usual ones.
	SlurmSettings []string
	// SlurmTopology, unless empty, is the text of topology.conf for a tree of switches.
	SlurmTopology string
	// GridEngine runs its master on the head, and on the other hosts a queue with GridEngineSlots
	// slots and the parallel environments "mpi" and "loose". It needs IPv4.
	GridEngine bool
	// Hide lists folders that are empty on every host but the head, as if
	// their contents were not installed there.
	Hide []string
}

// Cluster is a set of running hosts.
type Cluster struct {
	// Head is where a launcher runs. It shares the caller's process ids, so a
	// command started there can be signalled like any other child.
	Head *Host
	// Hosts are node1, node2 and so on.
	Hosts []*Host

	options Options
	fabric  *Host  // holds the bridges
	expiry  string // a condition for the rules of faults, or empty
}

// New builds a cluster and returns once its daemons answer.
func New(o Options) (*Cluster, error) {
	o.Links = max(o.Links, 1)
	switch {
	case o.Hosts < 1 || o.Hosts > maxHosts || o.Links > maxLinks:
		return nil, fmt.Errorf("testnet: %d hosts on %d links: the limits are 1 to %d hosts and %d links", o.Hosts, o.Links, maxHosts, maxLinks)
	case o.Racks != nil && (len(o.Racks) != o.Hosts || slices.Min(o.Racks) < 0 || slices.Max(o.Racks) >= maxHosts):
		return nil, fmt.Errorf("testnet: Racks is %v, and must have a number from 0 to %d for each of the %d hosts", o.Racks, maxHosts-1, o.Hosts)
	case o.Uplink != 0 && o.Racks == nil:
		return nil, errors.New("testnet: Uplink needs Racks")
	case o.Slurm && o.Family == IPv6:
		return nil, errors.New("testnet: Slurm needs IPv4")
	}
	if err := Available(o); err != nil {
		return nil, fmt.Errorf("testnet: %w", err)
	}
	c := &Cluster{options: o}
	c.fabric = &Host{Name: "fabric", cluster: c}
	c.Head = &Host{Name: "head", number: headNumber, cluster: c}
	for i := 1; i <= o.Hosts; i++ {
		c.Hosts = append(c.Hosts, &Host{Name: fmt.Sprint("node", i), number: i, cluster: c})
	}
	if err := c.build(); err != nil {
		c.Close()
		return nil, fmt.Errorf("testnet: %w", err)
	}
	return c, nil
}

func (c *Cluster) build() error {
	if err := each(append(c.all(), c.fabric), (*Host).boot); err != nil {
		return err
	}
	if err := c.wire(); err != nil {
		return err
	}
	if c.options.SSH {
		if err := c.startSSH(); err != nil {
			return err
		}
	}
	if c.options.GridEngine {
		if err := c.startGridEngine(); err != nil {
			return err
		}
	}
	if c.options.Slurm {
		return c.startSlurm()
	}
	return nil
}

// Close removes the cluster and ends every process on its hosts. Commands that
// the caller started on the head are the caller's to end.
func (c *Cluster) Close() {
	var wg sync.WaitGroup
	for _, h := range append(c.all(), c.fabric) {
		wg.Go(h.halt)
	}
	wg.Wait()
}

// HostList returns "node1:slots,node2:slots,...", as launchers take it.
func (c *Cluster) HostList(slots int) string {
	entries := make([]string, len(c.Hosts))
	for i, h := range c.Hosts {
		entries[i] = fmt.Sprintf("%s:%d", h.Name, slots)
	}
	return strings.Join(entries, ",")
}

func (c *Cluster) all() []*Host { return append([]*Host{c.Head}, c.Hosts...) }

// each runs f for all the hosts at once.
func each(hosts []*Host, f func(*Host) error) error {
	errs := make([]error, len(hosts))
	var wg sync.WaitGroup
	for i, h := range hosts {
		wg.Go(func() { errs[i] = f(h) })
	}
	wg.Wait()
	return errors.Join(errs...)
}
