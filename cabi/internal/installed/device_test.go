//go:build system && linux && !race

package installed

import (
	"testing"
)

func TestDevicePointersOfADriverLoadedLate(t *testing.T) {
	t.Parallel()
	program, folder := compile(t, "device/program.c", "-ldl"), t.TempDir()
	run(t, nil, "cc", "-shared", "-fPIC", "-o", folder+"/libcuda.so.1", "testdata/device/driver.c")
	// The mock allocates nothing, so the library must say that it has no bounce buffer.
	wantText(t, run(t, []string{"LD_LIBRARY_PATH=" + folder}, launch(t, 2, program)...), "ok\n", "staged through the host")
}
