//go:build !race

package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/gompi/gompi/"

// rows lists the folders from the top down. A folder imports only itself and
// lower rows. A package belongs to the longest folder that contains it.
var rows = [][]string{
	{"cmd/gompirun", "cmd/gompi", "cmd/gompi-pmix"},
	{"examples", "bench", "packaging"},
	{"internal/test"},
	{"mpi", "shmem", "gpu", "cabi"},
	{"launcher"},
	{"internal/mpi"},
	{"internal/mpi/core", "internal/collectives/reducer"},
	{"collectives", "internal/collectives/gpu", "internal/collectives/exactsum"},
	{"internal/collectives/schedule"},
	{"ucx"},
	{"internal/ucx/worker", "internal/launcher/monitor"},
	{"tagmatch", "internal/ucx/lane", "internal/launcher/jobport"},
	{"internal/mpi/diag"},
	{"internal/launcher"},
	{"internal/base/device"},
	{"internal/collectives/reduce"},
	{"internal/base"},
}

var (
	withinRow = []string{"shmem>mpi", "gpu>mpi", "gpu>shmem", "cabi>gpu"}
	// The launcher knows nothing of messaging, and collectives nothing of lanes.
	neverDown = []string{
		"launcher>internal/mpi", "launcher>internal/mpi/core", "launcher>collectives", "launcher>ucx",
		"launcher>internal/ucx/worker", "launcher>tagmatch", "collectives>ucx", "internal/collectives/schedule>ucx",
	}
)

func place(pkg string) (folder string, row int) {
	for i, folders := range rows {
		for _, f := range folders {
			if (pkg == f || strings.HasPrefix(pkg, f+"/")) && len(f) > len(folder) {
				folder, row = f, i
			}
		}
	}
	return folder, row
}

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	out, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	return strings.Split(strings.TrimSpace(strings.ReplaceAll(string(out), module, "./")), "\n")
}

func TestImportsPointDown(t *testing.T) {
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...") {
		fields := strings.Fields(line)
		pkg := strings.TrimPrefix(fields[0], "./")
		from, fromRow := place(pkg)
		if from == "" {
			t.Errorf("%s has no row", pkg)
		}
		for _, path := range fields[1:] {
			imported, ours := strings.CutPrefix(path, "./")
			to, toRow := place(imported)
			edge := from + ">" + to
			switch {
			case !ours || to == from:
			case toRow < fromRow, toRow == fromRow && !slices.Contains(withinRow, edge), slices.Contains(neverDown, edge):
				t.Errorf("%s must not import %s", pkg, imported)
			case from == "examples" && strings.Contains(imported, "internal/"):
				t.Errorf("%s must use public packages only, not %s", pkg, imported)
			}
		}
	}
}

func TestTheLibraryLinksNoTools(t *testing.T) {
	for _, pkg := range goList(t, "-deps", module+"mpi", module+"shmem", module+"gpu") {
		if strings.HasPrefix(pkg, "golang.org/x/tools") || strings.HasPrefix(pkg, "github.com/google/pprof") || pkg == "go/types" {
			t.Errorf("the library depends on %s", pkg)
		}
	}
}

// Purego ties a binary to the C library, and gompirun is shipped to other hosts.
func TestOnlyGPUProgramsLoadLibraries(t *testing.T) {
	for _, pkg := range goList(t, "-deps", module+"cmd/gompirun", module+"mpi") {
		if strings.Contains(pkg, "purego") {
			t.Errorf("gompirun or mpi depends on %s", pkg)
		}
	}
}
