//go:build system

// Package arm64 runs the engine's tests and FT on an emulated arm64 machine.
package arm64

import (
	"os"
	"os/exec"
	"path"
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/test/guest"
)

const module = "github.com/gompi/gompi/"

func TestEngineAndFT(t *testing.T) {
	guest.NeedArm64(t)
	root, script := t.TempDir(), ""
	tests := []string{"test", "-c", "-vet=off", "-ldflags=-s", "-o", root}
	engine := []string{"tagmatch", "internal/ucx/worker", "ucx/internal/shm", "ucx/internal/tcp"}
	for _, name := range engine {
		tests = append(tests, module+name)
		script += "time /" + path.Base(name) + ".test -test.short\n"
	}
	for _, args := range [][]string{tests, {"build", "-ldflags=-s", "-o", root, module + "cmd/gompirun", module + "examples/ft"}} {
		build := exec.Command("go", args...)
		build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH=arm64")
		if out, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	out := guest.RunOnArm64(t, root, script+"/gompirun -np 2 /ft -class S\n/gompirun -np 4 --virtual-nodes 2 /ft -class S\n")
	if strings.Count(out, "\nPASS") != len(engine) || strings.Count(out, "Verification successful") != 2 {
		t.Error(out)
	}
	t.Log(out)
}
