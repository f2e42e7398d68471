package gpu

import (
	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/base/locality"
	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/mpi"
)

// Select opens the device for this rank. The ranks of c on a node are spread evenly over its
// devices, and those that are bound to cores get the nearest. If none is bound, the device is
// the local rank modulo Count. It is not collective.
func Select(c *mpi.Comm) (*Device, error) {
	if c == nil {
		return nil, fail("Select", errs.New(errs.Comm, "it is nil"))
	}
	devices, err := list()
	if err != nil {
		return nil, fail("Select", err)
	}
	ranks := []locality.Nodes{0}
	if comm := (*core.Opaque)(c).Comm(); !comm.Null() {
		ranks = comm.LocalNodes()
	}
	return Open(nearest(locality.Sys, ranks, devices)[c.Place().LocalRank])
}

// nearest returns the number of each rank's device.
func nearest(sys locality.Sysfs, ranks []locality.Nodes, devices []device.Info) []int {
	nodes := make([]int, len(devices))
	for i, d := range devices {
		nodes[i] = sys.DeviceNode("bus/pci/devices/" + d.PCI)
	}
	return sys.AssignDevices(ranks, nodes)
}
