package locality

import "golang.org/x/sys/unix"

// KnownAffinity returns the CPUs that the calling thread may run on, or nil if the system does not say.
func KnownAffinity() []int {
	var set unix.CPUSet
	if unix.SchedGetaffinity(0, &set) != nil {
		return nil
	}
	var cpus []int
	for cpu, count := 0, set.Count(); len(cpus) < count; cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}
