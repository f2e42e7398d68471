// Package cores counts the CPUs that a job's processes can count on, given their affinity masks,
// their cgroups' quotas, and each other. It only reads, and sets no limit.
package cores

import (
	"bytes"
	"math"
	"os"

	"github.com/gompi/gompi/internal/base/locality"
)

// Allowance is what limits one process's use of CPUs.
type Allowance struct {
	// Kernel is equal for the processes of one machine, whatever containers they are in.
	Kernel string
	// CPUs is the affinity mask, as a list such as "0-3".
	CPUs string
	// Quotas are those of the process's cgroup and of its ancestors.
	Quotas []Quota
}

// Quota is the processor time that all processes of a cgroup may use together.
type Quota struct {
	// Cgroup names it on its kernel, in any cgroup namespace.
	Cgroup uint64
	CPUs   float64
}

// Current returns the allowance of the calling thread.
func Current() Allowance {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	a := Allowance{Kernel: string(bytes.TrimSpace(boot)), CPUs: locality.Affinity().String(), Quotas: readQuotas("/")}
	if a.Kernel == "" {
		a.Kernel, _ = os.Hostname() // without /proc, nothing else tells machines apart
	}
	return a
}

// Count returns how many processes can run at full speed, and at least 1.
func (a Allowance) Count() int {
	return max(1, int(Divide([]Group{{a, 1}})[0].CPUs))
}

// Group is some processes with one allowance.
type Group struct {
	Allowance
	Processes int
}

// Share is what each process of a group gets when all processes are busy.
type Share struct {
	CPUs float64
	// Oversubscribed is true if some of its CPUs, or one of its quotas, must serve more processes
	// than can run there at once.
	Oversubscribed bool
}

// Procs returns the GOMAXPROCS that suits the share. The least is 2, since the offload worker needs a
// processor beside a goroutine that computes.
func (s Share) Procs() int { return max(2, int(s.CPUs)) }

// A mask is an affinity mask that some processes of a machine have.
type mask struct {
	cpus      locality.CPUSet
	processes int
	share     Share
}

// Divide returns the share of each group. The groups may be on any number of machines.
func Divide(groups []Group) []Share {
	type cgroup struct {
		kernel string
		id     uint64
	}
	machines, members := map[string]map[string]*mask{}, map[cgroup]int{}
	for _, g := range groups {
		if machines[g.Kernel] == nil {
			machines[g.Kernel] = map[string]*mask{}
		}
		masks := machines[g.Kernel]
		if masks[g.CPUs] == nil {
			cpus, _ := locality.ParseList(g.CPUs) // an unknown mask gives no share
			masks[g.CPUs] = &mask{cpus: locality.NewCPUSet(cpus...)}
		}
		masks[g.CPUs].processes += g.Processes
		for _, q := range g.Quotas {
			members[cgroup{g.Kernel, q.Cgroup}] += g.Processes
		}
	}
	for _, masks := range machines {
		divideCPUs(masks)
	}
	shares := make([]Share, len(groups))
	for i, g := range groups {
		s := machines[g.Kernel][g.CPUs].share
		for _, q := range g.Quotas {
			each := q.CPUs / float64(members[cgroup{g.Kernel, q.Cgroup}])
			s = Share{min(s.CPUs, each), s.Oversubscribed || each < 1}
		}
		shares[i] = s
	}
	return shares
}

// divideCPUs shares each CPU of a machine equally among the processes that may run on it.
func divideCPUs(masks map[string]*mask) {
	users := map[int]int{}
	total := 0
	var crowded []locality.CPUSet
	for _, m := range masks {
		total += m.processes
		for _, cpu := range m.cpus {
			users[cpu] += m.processes
		}
		confined := 0
		for _, other := range masks {
			if m.cpus.ContainsAll(other.cpus) {
				confined += other.processes
			}
		}
		if confined > len(m.cpus) {
			crowded = append(crowded, m.cpus)
		}
	}
	for _, m := range masks {
		for _, cpu := range m.cpus {
			m.share.CPUs += 1 / float64(users[cpu])
		}
		m.share.CPUs = math.Round(m.share.CPUs*1e6) / 1e6 // so that six sixths are a whole CPU
		m.share.Oversubscribed = total > len(users) && m.share.CPUs < 1
		for _, cpus := range crowded {
			m.share.Oversubscribed = m.share.Oversubscribed || cpus.ContainsAll(m.cpus)
		}
	}
}
