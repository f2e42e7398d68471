package locality

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
)

// A Level is a kind of object that holds CPUs.
type Level uint8

// The levels. A larger one need not contain a smaller: some processors have several NUMA
// nodes in one L3 cache.
const (
	Thread Level = iota
	Core
	L1Cache
	L2Cache
	L3Cache
	NUMA
	Package
	Host
	levels
)

// String returns the level's name in Open MPI and Hydra.
func (l Level) String() string {
	return [levels]string{"hwthread", "core", "l1cache", "l2cache", "l3cache", "numa", "package", "node"}[l]
}

// Topology describes the CPUs that a process may use on one host.
type Topology struct {
	// Objects lists each level's objects in hwloc's logical order, in which neighbours in the
	// list are neighbours in the hardware, however the kernel numbers them. A cache level that
	// the system does not describe has none. Every other level covers all the CPUs.
	Objects [levels][]CPUSet
	// CanBind is false on a system that cannot bind a process to CPUs.
	CanBind bool
}

// CurrentTopology returns the part of this host that the calling thread may run on.
func CurrentTopology() *Topology {
	t := ReadTopology(System(), Affinity())
	t.CanBind = KnownAffinity() != nil
	return t
}

// ReadTopology reads the objects that hold the given CPUs, of which there must be some.
func ReadTopology(system fs.FS, cpus CPUSet) *Topology {
	whole := map[int]*[levels]CPUSet{} // the objects of each CPU, with the CPUs that are not allowed
	for _, cpu := range cpus {
		whole[cpu] = &[levels]CPUSet{Thread: {cpu}}
	}
	for _, cpu := range cpus {
		caches := cacheIndexes(system, cpu, whole[cpu])
		for level := Core; level < Host; level++ {
			if whole[cpu][level] != nil {
				continue // read already, for another CPU of the object
			}
			object := readObject(system, cpu, level, caches)
			for _, member := range object.Intersect(cpus) {
				whole[member][level] = object
			}
		}
	}
	// Sorting by the lowest CPU of each enclosing object, outermost first, walks the tree.
	paths := map[int][]int{}
	for _, cpu := range cpus {
		objects := slices.Clone(whole[cpu][:])
		slices.SortStableFunc(objects, func(a, b CPUSet) int { return cmp.Compare(len(b), len(a)) })
		for _, object := range objects {
			if len(object) > 0 {
				paths[cpu] = append(paths[cpu], object[0])
			}
		}
	}
	order := slices.SortedFunc(slices.Values(cpus), func(a, b int) int { return slices.Compare(paths[a], paths[b]) })

	t := &Topology{CanBind: true}
	for level := range levels {
		listed := map[int]bool{}
		for _, cpu := range order {
			object := whole[cpu][level]
			switch {
			case listed[cpu]:
				continue
			case object == nil && level == Core:
				object = CPUSet{cpu}
			case object == nil && level >= NUMA:
				object = slices.DeleteFunc(slices.Clone(cpus), func(other int) bool { return whole[other][level] != nil })
			case object == nil:
				continue
			}
			// Objects overlap if the CPUs' files contradict each other. A CPU then stays in the first.
			object = slices.DeleteFunc(object.Intersect(cpus), func(member int) bool { return listed[member] })
			for _, member := range object {
				listed[member] = true
			}
			t.Objects[level] = append(t.Objects[level], object)
		}
	}
	return t
}

// cacheIndexes returns the number of the folder that describes each of a CPU's data caches.
// It reads nothing if the CPU's first cache is known, since it then shares them all.
func cacheIndexes(system fs.FS, cpu int, known *[levels]CPUSet) map[Level]int {
	indexes := map[Level]int{}
	for index := 0; known[L1Cache] == nil; index++ {
		folder := fmt.Sprintf("cpu%d/cache/index%d/", cpu, index)
		depth := readText(system, folder+"level")
		if depth == "" {
			break
		}
		level, isCache := map[string]Level{"1": L1Cache, "2": L2Cache, "3": L3Cache}[depth]
		if isCache && readText(system, folder+"type") != "Instruction" {
			indexes[level] = index
		}
	}
	return indexes
}

// readObject returns the CPUs that share an object with cpu, or nil if the system does not say.
func readObject(system fs.FS, cpu int, level Level, caches map[Level]int) CPUSet {
	var name string
	switch index, isCache := caches[level]; {
	case isCache:
		name = fmt.Sprintf("cache/index%d/shared_cpu_list", index)
	case level == Core:
		name = "topology/thread_siblings_list"
	case level == Package:
		name = "topology/core_siblings_list"
	case level == NUMA:
		node, _ := numaNode(system, cpu) // if there is none, neither is there the file
		name = fmt.Sprintf("node%d/cpulist", node)
	default:
		return nil
	}
	object := readSet(system, fmt.Sprintf("cpu%d/%s", cpu, name))
	if !object.Contains(cpu) {
		return nil
	}
	return object
}

// CPUs returns all the CPUs.
func (t *Topology) CPUs() CPUSet { return t.Objects[Host][0] }

// Within returns the part of the topology that holds the given CPUs.
func (t *Topology) Within(cpus CPUSet) *Topology {
	part := &Topology{CanBind: t.CanBind}
	for level, objects := range t.Objects {
		for _, object := range objects {
			if object = object.Intersect(cpus); len(object) > 0 {
				part.Objects[level] = append(part.Objects[level], object)
			}
		}
	}
	return part
}

// Touching returns the logical numbers of a level's objects that hold any of the cpus.
func (t *Topology) Touching(level Level, cpus CPUSet) []int {
	var numbers []int
	for i, object := range t.Objects[level] {
		if slices.ContainsFunc(object, cpus.Contains) {
			numbers = append(numbers, i)
		}
	}
	return numbers
}
