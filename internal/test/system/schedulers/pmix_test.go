//go:build system && linux

package schedulers

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gompi/gompi/internal/test/testenv"
	"github.com/gompi/gompi/internal/test/testnet"
)

// cProgram installs the C library, with the helper beside it, and builds a program like "rank show".
var cProgram = sync.OnceValue(func() string {
	prefix := filepath.Join(bin, "c")
	for _, args := range [][]string{
		{"make", "-C", "../../../..", "library", "BUILD=" + prefix},
		{"mkdir", prefix + "/bin"},
		{"cp", bin + "/gompi-pmix", prefix + "/bin"},
		{"gcc", "testdata/show.c", "-o", prefix + "/show", "-I../../../../cabi/include", prefix + "/lib/libmpi_abi.so.1", "-Wl,-rpath," + prefix + "/lib"},
	} {
		if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
			panic(string(out))
		}
	}
	return prefix + "/show"
})

// checkPMIx runs jobs of two ranks on each of two nodes, by a command that takes a program.
func checkPMIx(t *testing.T, c *testnet.Cluster, launch string) {
	testenv.Program(t, "gcc")
	testenv.Program(t, "make")
	run := func(program string) result { return shell(t, c.Head, launch+" "+program) }
	rank := bin + "/rank "
	run(rank + "show").prints(onBoth(2, "")...)
	run(rank + "nodes").prints(slices.Repeat([]string{"2 ranks share this node"}, 4)...)
	run(rank + "sessions").prints(slices.Repeat([]string{"6 6 6"}, 4)...)
	// A rank's child is a world of its own.
	run(rank+"run "+rank+"show").prints("0/1 sum=0 node1", "0/1 sum=0 node1", "0/1 sum=0 node2", "0/1 sum=0 node2")
	run(rank+"abort").fails(7, "rank 3 on node2 aborted")
	run(rank+"leave").fails(-1, "rank 3 on node2 ended without calling Finalize")
	run(rank + "kill").fails(-1)

	const noHelper = "env PATH=/usr/bin:/bin "
	run(noHelper + cProgram()).prints(onBoth(2, "")...)
	alone := filepath.Join(t.TempDir(), "rank")
	check(os.Link(bin+"/rank", alone))
	run(noHelper+alone+" show").fails(-1, "gompi-pmix is not on the PATH")
	run("env PATH=" + bin + " " + alone + " show").prints(onBoth(2, "")...)
	clean(t, c.Hosts...)
}

func TestPMIxOfSlurm(t *testing.T) {
	c := newSlurm(t)
	if plugins := c.run("srun --mpi=list 2>&1").stdout; !strings.Contains(plugins, "pmix") {
		testenv.Missing(t, "Slurm has no PMIx plugin")
	}
	checkPMIx(t, c.Cluster, "srun --mpi=pmix -N2 --ntasks-per-node=2")
	c.run("srun --mpi=pmix -n1 -w node1 rank show : -n2 -w node2 rank show").prints(shown("node1", "node2", "node2")...)
	c.run("srun --mpi=none -n2 rank show").fails(1, "add --mpi=pmi2 or --mpi=pmix")

	b := c.submit("-N2 -n2", "srun --mpi=pmix rank signals .")
	b.await("ready", 2)
	b.warn("scancel --signal=USR1 " + b.id)
}

func TestPMIxOfOpenMPI(t *testing.T) {
	t.Parallel()
	mpirun := testenv.Peer(t, "OPENMPI") + "/bin/mpirun --allow-run-as-root --bind-to none -H node1:2,node2:2 -x PATH"
	c := testnet.Start(t, testnet.Options{Hosts: 2, SSH: true})
	checkPMIx(t, c, mpirun)
	shell(t, c.Head, mpirun+" -n 1 "+cProgram()+" appnum : -H node1:2,node2:2 -n 3 "+cProgram()+" appnum").prints("0", "1", "1", "1")
}
