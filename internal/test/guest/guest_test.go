//go:build system

package guest

import (
	"os"
	"path/filepath"
	"testing"
)

// The system tests cover the rest. Run this one after changing the package:
//
//	go test -tags system ./internal/test/guest
func TestAGuestHasItsShapeAndSharesFolders(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "it's, shared")
	if err := os.Mkdir(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	r := Run(t, Options{
		Sockets: 2, ThreadsPerCore: 2, NUMANodes: 2, Modules: []string{"veth"},
		Shares: []Share{{Path: dir, Writable: true}}, Env: []string{"DIR=" + dir},
		Script: `cat /sys/devices/system/node/node1/cpulist /sys/devices/system/cpu/cpu0/topology/thread_siblings_list
			unshare -n -m ip link add v0 type veth peer name v1
			echo written >"$DIR/file"
			exit 7`,
	})
	written, err := os.ReadFile(filepath.Join(dir, "file"))
	if r.Status != 7 || r.Output != "2-3\n0-1\n" || string(written) != "written\n" {
		t.Errorf("got %+v, and the file holds %q (%v)", r, written, err)
	}
}
