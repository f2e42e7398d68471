//go:build system && linux && !race

package installed

import (
	"slices"
	"testing"

	"github.com/gompi/gompi/internal/test/testenv"
)

func TestSurvivorsRecover(t *testing.T) {
	t.Parallel()
	program := compile(t, "survivors.c")
	for _, flags := range [][]string{nil, {"--virtual-nodes", "3"}, {"--check"}} {
		out := run(t, nil, launch(t, 5, slices.Concat(flags, []string{"--keep-going", program})...)...)
		wantText(t, out, "rank 4 on ", "rank 2 on ", "SIGKILL", "ok\n")
	}
}

func TestFinalizeSucceedsAfterADeath(t *testing.T) {
	t.Parallel()
	wantText(t, run(t, nil, launch(t, 3, "--keep-going", compile(t, "unnoticed_death.c"))...), "SIGKILL", "ok\n")
}

// Without gompirun to count the votes, the ranks agree by messages.
func TestAgreementUnderAnotherLauncher(t *testing.T) {
	t.Parallel()
	mpich := testenv.Peer(t, "MPICH")
	testenv.Root(t)
	out := run(t, nil, testenv.Program(t, "unshare"), "-n", "sh", "-c", `"$0" link set lo up && exec "$@"`, testenv.Program(t, "ip"),
		mpich+"/bin/mpiexec", "-launcher", "fork", "-hosts", "127.0.0.1", "-n", "4", compile(t, "programs/agreement.c"))
	wantText(t, out, "ok\n")
}
