package agent

import "golang.org/x/sys/unix"

// setAffinity keeps the calling thread to the processors, unless there are none.
func setAffinity(cpus []int) error {
	if len(cpus) == 0 {
		return nil
	}
	var set unix.CPUSet
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	return unix.SchedSetaffinity(0, &set)
}
