//go:build system && linux && !race

package installed

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
)

func TestDynamicProcesses(t *testing.T) {
	t.Parallel()
	program, names := compile(t, "dynamic.c"), filepath.Join(t.TempDir(), "names")
	env := []string{"GOMPI_IFACE=lo", "GOMPI_NAME_DIR=" + names}
	wantText(t, run(t, env, launch(t, 2, program, "parent")...), "parent: 5 share memory", `"soft" is ignored`)
	wantText(t, run(t, env, program, "parent"), "parent: 4 share memory")
	wantText(t, run(t, env, program, "join"), "joined: 2 share memory")

	// Two jobs, of which the client's first node is the server's only one.
	var server sync.WaitGroup
	var served string
	serve := launch(t, 2, program, "server")
	server.Go(func() { served, _ = attempt(t, env, serve...) })
	if out, code := attempt(t, env, launch(t, 3, "--virtual-nodes", "3", program, "client")...); code != 7 {
		t.Errorf("the client ends with %d:\n%s", code, out)
	}
	server.Wait()
	wantText(t, served, "server: 3 share memory", "server: the client has died")
	if left, _ := os.ReadDir(names); len(left) != 1 {
		t.Errorf("the name service's folder holds %v, not only its lock", left)
	}
	wantText(t, run(t, env, program, "mistakes"), "all refused")
}
