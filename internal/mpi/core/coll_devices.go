package core

import "github.com/gompi/gompi/internal/base/device"

// mapsDevicesKey is the bootstrap key of a rank that can map device memory.
const mapsDevicesKey = "devices"

// leadersWithDevices is how many ranks of a node share the exchange with other nodes, each over
// connections of its own, in a job that can use devices. Their cores have nothing else to do
// during a collective, whereas one alone could not keep up with a device.
const leadersWithDevices = 4

func (j *Job) mapsDevices() bool { return j.Settings.Allows("cuda") && device.Installed() }

// nodeMapsDevices reports whether every rank of this node can map device memory. It follows the
// job's first fence.
func (j *Job) nodeMapsDevices() bool {
	if !j.mapsDevices() {
		return false
	}
	for rank, node := range j.Info.Node[:j.Info.Size] {
		if node != j.Info.Node[j.Info.Rank] || rank == j.Info.Rank {
			continue
		}
		if theirs, _ := j.Boot.Get(rank, mapsDevicesKey); len(theirs) == 0 {
			return false
		}
	}
	return true
}
