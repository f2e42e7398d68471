//go:build system && !race

package join_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gompi/gompi/internal/test/testenv"
	"github.com/gompi/gompi/internal/test/testnet"
)

func build(t *testing.T, folder string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), filepath.Base(folder))
	if out, err := exec.Command("go", "build", "-o", program, folder).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return program
}

// withoutLauncher starts its arguments as 8 ranks, two on each host.
const withoutLauncher = `for rank in 7 6 5 4 3 2 1 0; do
	ssh -n node$((rank / 2 + 1)) RANK=$rank WORLD_SIZE=8 MASTER_ADDR=node1 MASTER_PORT=29500 GOMPI_SECRET=s "$@" &
	started="$started $!"
done
for pid in $started; do wait $pid || exit; done`

func TestFTVerifiesUnderExternalLaunchers(t *testing.T) {
	c := testnet.Start(t, testnet.Options{Hosts: 4, Slurm: true, SSH: true, Decoys: true})
	ft := build(t, "../../../../examples/ft")
	const verified = "Verification successful"
	t.Run("srun", func(t *testing.T) {
		launch(t, c, []string{"srun", "--mpi=pmi2", "-N4", "-n16", ft, "-class", "A"}, 0, verified)
	})
	t.Run("mpiexec", func(t *testing.T) {
		mpiexec := filepath.Join(testenv.Peer(t, "MPICH"), "bin", "mpiexec")
		launch(t, c, []string{mpiexec, "-hosts", c.HostList(2), "-n", "16", ft, "-class", "S"}, 0, verified)
	})
	t.Run("no launcher", func(t *testing.T) {
		launch(t, c, []string{"sh", "-c", withoutLauncher, "sh", ft, "-class", "S"}, 0, verified)
	})
}
