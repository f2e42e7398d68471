package locality

import (
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
)

// maxCPUs bounds the numbers in a list. Linux itself is built for at most 8,192 CPUs.
const maxCPUs = 1 << 16

// A CPUSet holds the kernel's numbers of some hardware threads, in rising order.
type CPUSet []int

// NewCPUSet returns the set of the given numbers.
func NewCPUSet(cpus ...int) CPUSet { return slices.Compact(slices.Sorted(slices.Values(cpus))) }

// ParseList reads a list such as "4-7,0", and keeps its order.
func ParseList(text string) ([]int, error) {
	var numbers []int
	for item := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
		last, errLast := strconv.ParseUint(strings.TrimSpace(to), 10, 16)
		if errFirst != nil || errLast != nil || last < first || len(numbers) > maxCPUs {
			return nil, fmt.Errorf("%.60q is not a list of numbers and rising ranges below %d, such as 0-3,8", text, maxCPUs)
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, int(n))
		}
	}
	return numbers, nil
}

// readSet parses a file such as "0-7,64-71". It returns nil if that is missing or malformed.
func readSet(system fs.FS, name string) CPUSet {
	numbers, _ := ParseList(readText(system, name))
	return NewCPUSet(numbers...)
}

// readText returns a file without its newline, or "" if it is missing.
func readText(system fs.FS, name string) string {
	text, _ := fs.ReadFile(system, name)
	return strings.TrimSpace(string(text))
}

// String writes the set as the kernel does: "0-3,8".
func (s CPUSet) String() string { return FormatList(s) }

// FormatList is the inverse of ParseList.
func FormatList(numbers []int) string {
	var parts []string
	for len(numbers) > 0 {
		n := 1
		for n < len(numbers) && numbers[n] == numbers[0]+n {
			n++
		}
		part := strconv.Itoa(numbers[0])
		if n > 1 {
			part += "-" + strconv.Itoa(numbers[n-1])
		}
		parts, numbers = append(parts, part), numbers[n:]
	}
	return strings.Join(parts, ",")
}

// Contains reports whether cpu is in the set.
func (s CPUSet) Contains(cpu int) bool {
	_, found := slices.BinarySearch(s, cpu)
	return found
}

// ContainsAll reports whether all the cpus are in the set.
func (s CPUSet) ContainsAll(cpus []int) bool {
	return !slices.ContainsFunc(cpus, func(cpu int) bool { return !s.Contains(cpu) })
}

// Intersect returns the CPUs that are in both sets.
func (s CPUSet) Intersect(other CPUSet) CPUSet {
	return slices.DeleteFunc(slices.Clone(s), func(cpu int) bool { return !other.Contains(cpu) })
}
