package locality

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func FuzzList(f *testing.F) {
	f.Add("4-7, 0,5")
	f.Fuzz(func(t *testing.T, text string) {
		numbers, err := ParseList(text)
		if err != nil {
			return
		}
		set := NewCPUSet(numbers...)
		if again, err := ParseList(set.String()); err != nil || !slices.Equal(again, set) {
			t.Errorf("%q came back as %v, %v", text, again, err)
		}
	})
}

// Hypervisors describe hardware that cannot exist. Each CPU is still in one core, NUMA node and package.
func FuzzSysfs(f *testing.F) {
	f.Add("0-1\n|0-3\n|3\n|Unified\n|512K\n|0-2\n|0-3\n|2-3\n|2-3\n|2\n|Data\n|1K\n|3\n|1,3\n")
	f.Fuzz(func(t *testing.T, texts string) {
		cpus, contents, system := CPUSet{0, 1, 2, 3}, strings.Split(texts, "|"), fstest.MapFS{}
		for _, cpu := range cpus {
			for _, name := range []string{"topology/thread_siblings_list", "topology/core_siblings_list",
				"cache/index0/level", "cache/index0/type", "cache/index0/size", "cache/index0/shared_cpu_list", "node0/cpulist"} {
				system[fmt.Sprintf("cpu%d/%s", cpu, name)] = &fstest.MapFile{Data: []byte(contents[len(system)%len(contents)])}
			}
		}
		Find(system, cpus)
		if size := CacheSize(system); size < 0 {
			t.Errorf("the cache has %d bytes", size)
		}
		topology := ReadTopology(system, cpus)
		for _, level := range []Level{Thread, Core, NUMA, Package, Host} {
			objects := topology.Objects[level]
			if !slices.Equal(slices.Sorted(slices.Values(slices.Concat(objects...))), cpus) || slices.ContainsFunc(objects, func(s CPUSet) bool { return len(s) == 0 }) {
				t.Errorf("the objects of the level %v are %v", level, objects)
			}
		}
	})
}
