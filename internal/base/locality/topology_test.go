package locality_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/gompi/gompi/internal/base/locality"
	"github.com/gompi/gompi/internal/base/locality/localitytest"
)

func TestReadTopology(t *testing.T) {
	subNUMA := localitytest.Machine{Packages: 2, Cores: 4, Threads: 2, CoresPerNUMA: 2, CoresPerL3: 4}
	chiplets := localitytest.Machine{Packages: 2, Cores: 4, Threads: 1, CoresPerNUMA: 4, CoresPerL3: 2}
	type want = map[locality.Level]string
	for name, c := range map[string]struct {
		system fstest.MapFS
		cpus   locality.CPUSet
		want   want
	}{
		"NUMA nodes within a cache": {subNUMA.System(), subNUMA.CPUs(), want{
			locality.Thread:  "[0 8 2 10 4 12 6 14 1 9 3 11 5 13 7 15]",
			locality.Core:    "[0,8 2,10 4,12 6,14 1,9 3,11 5,13 7,15]",
			locality.L1Cache: "[0,8 2,10 4,12 6,14 1,9 3,11 5,13 7,15]",
			locality.NUMA:    "[0,2,8,10 4,6,12,14 1,3,9,11 5,7,13,15]",
			locality.L3Cache: "[0,2,4,6,8,10,12,14 1,3,5,7,9,11,13,15]",
			locality.Host:    "[0-15]",
		}},
		"caches within a NUMA node": {chiplets.System(), chiplets.CPUs(), want{
			locality.L3Cache: "[0,2 4,6 1,3 5,7]", locality.Package: "[0,2,4,6 1,3,5,7]",
		}},
		"a cpuset": {subNUMA.System(), locality.CPUSet{1, 6, 9, 10}, want{
			locality.Core: "[10 6 1,9]", locality.NUMA: "[10 6 1,9]", locality.Package: "[6,10 1,9]",
		}},
		"no sysfs": {fstest.MapFS{}, locality.CPUSet{2, 3}, want{
			locality.Core: "[2 3]", locality.L3Cache: "[]", locality.NUMA: "[2-3]", locality.Package: "[2-3]",
		}},
	} {
		topology := locality.ReadTopology(c.system, c.cpus)
		for level, want := range c.want {
			if got := fmt.Sprint(topology.Objects[level]); got != want {
				t.Errorf("%s, %v: got %s, want %s", name, level, got, want)
			}
		}
	}
}

// fourNodes has two packages of two NUMA nodes, numbered with a gap.
func fourNodes(t *testing.T) locality.Sysfs {
	root, err := filepath.EvalSymlinks(t.TempDir())
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	check(err)
	const node = "devices/system/node/"
	for name, text := range map[string]string{
		node + "online": "0-2,4", node + "has_cpu": "0-2,4",
		node + "node0/cpulist": "0-1", node + "node0/distance": "10 12 32 32",
		node + "node1/cpulist": "2-3", node + "node1/distance": "12 10 32 32",
		node + "node2/cpulist": "4-5", node + "node2/distance": "32 32 10 12",
		node + "node4/cpulist": "6-7", node + "node4/distance": "32 32 12 10",
		"devices/pci/a/numa_node": "1", "devices/pci/a/net/eth0/mtu": "",
		"devices/pci/b/numa_node": "4", "devices/pci/b/virtio0/net/eth1/mtu": "",
		"devices/virtual/net/vlan/lower_eth1": "", "devices/virtual/net/lo/mtu": "",
		"devices/virtual/net/bond/lower_eth0": "", "devices/virtual/net/bond/lower_vlan": "",
	} {
		check(os.MkdirAll(filepath.Join(root, filepath.Dir(name)), 0o777))
		check(os.WriteFile(filepath.Join(root, name), []byte(text+"\n"), 0o666))
	}
	check(os.MkdirAll(root+"/class/net", 0o777))
	for _, device := range []string{"pci/a/net/eth0", "pci/b/virtio0/net/eth1", "virtual/net/vlan", "virtual/net/bond", "virtual/net/lo"} {
		check(os.Symlink("../../devices/"+device, root+"/class/net/"+filepath.Base(device)))
	}
	return locality.Sysfs(root)
}

func TestDeviceDistance(t *testing.T) {
	sys := fourNodes(t)
	for _, c := range []struct {
		cpus   locality.CPUSet
		device string
		want   int
	}{
		{locality.CPUSet{2}, "eth0", 0}, {locality.CPUSet{0}, "eth0", 2}, {locality.CPUSet{6}, "eth0", 22},
		{locality.CPUSet{0, 4}, "eth1", 2}, {locality.CPUSet{0, 2, 4, 6}, "eth1", 0}, {locality.CPUSet{0}, "vlan", 22},
		{locality.CPUSet{0}, "bond", 0}, {locality.CPUSet{0}, "lo", 0}, {locality.CPUSet{0}, "absent", 0}, {nil, "eth0", 0},
	} {
		if got := sys.Distance(sys.NodesOf(c.cpus), sys.DeviceNode("class/net/"+c.device)); got != c.want {
			t.Errorf("from %v to %s: got %d, want %d", c.cpus, c.device, got, c.want)
		}
	}
}

func TestAssignDevices(t *testing.T) {
	sys := fourNodes(t)
	const n0, n1, n2, n4, all = 1, 2, 4, 16, 23
	for name, c := range map[string]struct {
		ranks         []locality.Nodes
		devices, want []int
	}{
		"unbound":                {[]locality.Nodes{all, all, all, all, all}, []int{4, 0}, []int{0, 1, 0, 1, 0}},
		"nothing known":          {[]locality.Nodes{0, 0, 0}, []int{-1, -1}, []int{0, 1, 0}},
		"numbered in reverse":    {[]locality.Nodes{n0, n1, n2, n4}, []int{4, 2, 1, 0}, []int{3, 2, 1, 0}},
		"in the same package":    {[]locality.Nodes{n0, n2}, []int{4, 4, 1, 1}, []int{2, 0}},
		"bound to packages":      {[]locality.Nodes{n0 | n1, n2 | n4, n0 | n1, n2 | n4}, []int{1, 1, 4, 4}, []int{0, 2, 1, 3}},
		"all ranks on one side":  {[]locality.Nodes{n0, n0, n0, n0}, []int{4, 4, 0, 0}, []int{2, 3, 0, 1}},
		"the nearer rank wins":   {[]locality.Nodes{n0, n1}, []int{1, 4}, []int{1, 0}},
		"more ranks than enough": {[]locality.Nodes{n0, n0, n4, n4, n4}, []int{4, 0}, []int{1, 1, 0, 0, 0}},
	} {
		if got := sys.AssignDevices(c.ranks, c.devices); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
