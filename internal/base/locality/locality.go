// Package locality reads a host's topology from sysfs: its cores, caches, NUMA nodes and
// packages, where among them a process runs, and how far its devices are. It only reads: it
// binds nothing, and knows nothing of jobs.
package locality

import (
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strconv"
	"strings"
)

// Locality says where on its node a process runs. A field is 0 if the process may run in
// several such places or the system describes none, so the zero Locality is unknown.
type Locality struct {
	// NUMA is 1 plus the number of the NUMA node.
	NUMA uint32
	// Cache is 1 plus the lowest CPU that shares the last-level cache.
	Cache uint32
	// Nodes are all the NUMA nodes that it may run in.
	Nodes Nodes
}

// System returns this machine's sysfs directory of CPUs.
func System() fs.FS { return os.DirFS("/sys/devices/system/cpu") }

// Current returns the locality of the calling thread.
func Current() Locality {
	cpus := KnownAffinity()
	l := Find(System(), cpus)
	l.Nodes = Sys.NodesOf(cpus)
	return l
}

// Affinity returns the CPUs that the calling thread may run on. Where the system does not say,
// that is all of them.
func Affinity() CPUSet {
	if cpus := KnownAffinity(); cpus != nil {
		return cpus
	}
	cpus := make(CPUSet, runtime.NumCPU())
	for i := range cpus {
		cpus[i] = i
	}
	return cpus
}

// Find returns the NUMA node and cache of a process that may run on the given CPUs. It reads the
// files of the first alone, so its cost does not grow with the machine.
func Find(system fs.FS, cpus []int) Locality {
	var l Locality
	if len(cpus) == 0 {
		return l
	}
	index, _ := largestCache(system, cpus[0])
	sharers := readSet(system, fmt.Sprintf("cpu%d/cache/index%d/shared_cpu_list", cpus[0], index))
	if sharers.ContainsAll(cpus) {
		l.Cache = 1 + uint32(sharers[0])
	}
	node, found := numaNode(system, cpus[0])
	if found && readSet(system, fmt.Sprintf("cpu%d/node%d/cpulist", cpus[0], node)).ContainsAll(cpus) {
		l.NUMA = 1 + uint32(node)
	}
	return l
}

// CacheSize returns the bytes of the last-level cache, or 0 if the system describes none, as
// on macOS. It is that of CPU 0, so all processes get the same size wherever they are bound.
func CacheSize(system fs.FS) int {
	_, size := largestCache(system, 0)
	return size
}

// largestCache returns the index and size of a CPU's largest cache, or -1 and 0.
func largestCache(system fs.FS, cpu int) (largest, size int) {
	largest = -1
	for index := 0; ; index++ {
		text, err := fs.ReadFile(system, fmt.Sprintf("cpu%d/cache/index%d/size", cpu, index))
		if err != nil {
			return largest, size
		}
		kib, err := strconv.Atoi(strings.TrimSuffix(string(text), "K\n"))
		if err == nil && kib<<10 >= size {
			largest, size = index, kib<<10
		}
	}
}

// numaNode returns the number in the name of the link from a CPU to its NUMA node.
func numaNode(system fs.FS, cpu int) (node int, found bool) {
	entries, _ := fs.ReadDir(system, fmt.Sprintf("cpu%d", cpu)) // without it the node is unknown
	for _, entry := range entries {
		digits, named := strings.CutPrefix(entry.Name(), "node")
		number, err := strconv.Atoi(digits)
		if named && err == nil {
			return number, true
		}
	}
	return 0, false
}
