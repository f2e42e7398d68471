package gpu

import (
	"os"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/base/locality"
)

func TestRanksGetTheDeviceOfTheirNUMANode(t *testing.T) {
	root := t.TempDir()
	if err := os.CopyFS(root, fstest.MapFS{
		"bus/pci/devices/0000:3b:00.0/numa_node": {Data: []byte("1\n")},
		"bus/pci/devices/0000:af:00.0/numa_node": {Data: []byte("0\n")},
	}); err != nil {
		t.Fatal(err)
	}
	devices := []device.Info{{PCI: "0000:3b:00.0"}, {PCI: "0000:af:00.0"}}
	got := nearest(locality.Sysfs(root), []locality.Nodes{1, 1, 2, 2}, devices)
	if want := []int{1, 1, 0, 0}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
