package locality

import (
	"fmt"
	"io/fs"
	"maps"
	"math/bits"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Nodes is a set of NUMA nodes, with a bit for each of the first 64. The empty set is unknown.
type Nodes uint64

// Sysfs is the folder where sysfs is mounted. Its methods say how far devices are from CPUs.
type Sysfs string

// Sys is this machine's sysfs.
const Sys Sysfs = "/sys"

// NodesOf returns the NUMA nodes that hold any of the cpus.
func (s Sysfs) NodesOf(cpus CPUSet) Nodes {
	var nodes Nodes
	for _, node := range readSet(s.files(), "devices/system/node/has_cpu") {
		members := readSet(s.files(), fmt.Sprintf("devices/system/node/node%d/cpulist", node))
		if slices.ContainsFunc(cpus, members.Contains) {
			nodes |= 1 << node
		}
	}
	return nodes
}

func (s Sysfs) files() fs.FS { return os.DirFS(string(s)) }

// DeviceNode returns the NUMA node of a device, or -1 if it has none. The device is named by
// its folder in sysfs, such as "class/net/eth0", "class/infiniband/mlx5_0" or
// "bus/pci/devices/0000:3b:00.0".
func (s Sysfs) DeviceNode(device string) int {
	// The node is that of the nearest ancestor on a bus that has nodes.
	folder, err := filepath.EvalSymlinks(filepath.Join(string(s), device))
	for ; err == nil && len(folder) > len(s); folder = filepath.Dir(folder) {
		if node, err := strconv.Atoi(readText(os.DirFS(folder), "numa_node")); err == nil {
			return node
		}
	}
	// A VLAN, bond or bridge is where all the interfaces under it are.
	node := -1
	lowers, _ := fs.Glob(s.files(), path.Join(device, "lower_*")) // the name of a device is no pattern
	for i, lower := range lowers {
		under := s.DeviceNode(path.Join(path.Dir(device), strings.TrimPrefix(path.Base(lower), "lower_")))
		if i > 0 && under != node {
			return -1
		}
		node = under
	}
	return node
}

// Distance returns how much further a NUMA node is from the nearest of some nodes than a node
// is from itself, in the firmware's units. It is 0 if either is unknown. So a process that may
// run anywhere is near every device.
func (s Sysfs) Distance(from Nodes, to int) int {
	if from == 0 || to < 0 || from&(1<<to) != 0 {
		return 0
	}
	const local = 10 // by ACPI's definition
	online := readSet(s.files(), "devices/system/node/online")
	row := strings.Fields(readText(s.files(), fmt.Sprintf("devices/system/node/node%d/distance", to)))
	var distances []int
	for ; from != 0; from &= from - 1 {
		distance := 2 * local
		if i := slices.Index(online, bits.TrailingZeros64(uint64(from))); i >= 0 && i < len(row) {
			distance, _ = strconv.Atoi(row[i])
		}
		distances = append(distances, max(distance-local, 1))
	}
	return slices.Min(distances)
}

// DeviceDistance is the Distance from this process's CPUs to a device, named as for DeviceNode.
func DeviceDistance(device string) int {
	node := Sys.DeviceNode(device)
	if node < 0 {
		return 0
	}
	return Sys.Distance(Sys.NodesOf(Affinity()), node)
}

// AssignDevices gives each of a host's ranks one of its devices, by their NUMA nodes. The loads of
// the devices differ by at most one, because sharing a device costs more than a far one does. Within
// that, near pairs are made first. Where all are equally near, rank i gets device i modulo their number.
func (s Sysfs) AssignDevices(ranks []Nodes, deviceNodes []int) []int {
	distances := map[Nodes][]int{}
	for _, rank := range ranks {
		for _, node := range deviceNodes[len(distances[rank]):] {
			distances[rank] = append(distances[rank], s.Distance(rank, node))
		}
	}
	assigned, load := slices.Repeat([]int{-1}, len(ranks)), make([]int, len(deviceNodes))
	each, spare := len(ranks)/len(deviceNodes), len(ranks)%len(deviceNodes)
	for _, limit := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(distances))...)))) {
		for i, rank := range ranks {
			best := -1
			for device, distance := range distances[rank] {
				hasRoom := load[device] < each || load[device] == each && spare > 0
				if distance <= limit && hasRoom && (best < 0 || load[device] < load[best]) {
					best = device
				}
			}
			if assigned[i] >= 0 || best < 0 {
				continue
			}
			assigned[i] = best
			if load[best]++; load[best] > each {
				spare--
			}
		}
	}
	return assigned
}
