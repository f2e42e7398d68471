// Package localitytest makes the sysfs trees of imaginary machines, for tests.
package localitytest

import (
	"fmt"
	"testing/fstest"

	"github.com/gompi/gompi/internal/base/locality"
)

// Machine describes a symmetric machine. As on many servers, the kernel's numbers alternate
// between its packages, and go through all cores before they come to second threads.
type Machine struct {
	Packages, Threads int
	// Cores is per package, and the others are the cores in each such object.
	Cores, CoresPerNUMA, CoresPerL3 int
}

// cpus returns the kernel's numbers of a run of logical cores.
func (m Machine) cpus(first, cores int) locality.CPUSet {
	var cpus []int
	for core := first; core < first+cores; core++ {
		for thread := range m.Threads {
			cpus = append(cpus, thread*m.Packages*m.Cores+core%m.Cores*m.Packages+core/m.Cores)
		}
	}
	return locality.NewCPUSet(cpus...)
}

// CPUs returns all the machine's CPUs.
func (m Machine) CPUs() locality.CPUSet { return m.cpus(0, m.Packages*m.Cores) }

// System returns the machine's /sys/devices/system/cpu.
func (m Machine) System() fstest.MapFS {
	system := fstest.MapFS{}
	for core := range m.Packages * m.Cores {
		object := func(cores int) string { return m.cpus(core/cores*cores, cores).String() }
		files := map[string]string{
			"topology/thread_siblings_list":                    object(1),
			"topology/core_siblings_list":                      object(m.Cores),
			fmt.Sprintf("node%d/cpulist", core/m.CoresPerNUMA): object(m.CoresPerNUMA),
		}
		for index, cache := range [][3]string{{"1", "Data", object(1)}, {"1", "Instruction", object(m.Cores)}, {"2", "Unified", object(1)}, {"3", "Unified", object(m.CoresPerL3)}} {
			for i, name := range []string{"level", "type", "shared_cpu_list"} {
				files[fmt.Sprintf("cache/index%d/%s", index, name)] = cache[i]
			}
		}
		for _, cpu := range m.cpus(core, 1) {
			for name, text := range files {
				system[fmt.Sprintf("cpu%d/%s", cpu, name)] = &fstest.MapFile{Data: []byte(text + "\n")}
			}
		}
	}
	return system
}

// Topology returns what a process that may run anywhere reads.
func (m Machine) Topology() *locality.Topology { return locality.ReadTopology(m.System(), m.CPUs()) }
