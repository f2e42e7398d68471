//go:build system && linux

package schedulers

import (
	"fmt"
	"testing"

	"github.com/gompi/gompi/internal/test/testnet"
)

// inRacks returns what "rank racks" prints for ranks in these racks, of which two differ.
func inRacks(racks ...string) (lines []string) {
	for rank, rack := range racks {
		lines = append(lines, fmt.Sprintf("%d of 2 racks: %s", rank, rack))
	}
	return lines
}

func TestRacksOverSSH(t *testing.T) {
	t.Parallel()
	c := testnet.Start(t, testnet.Options{Hosts: 4, SSH: true})
	dir := t.TempDir()
	run := func(command string) result {
		return shell(t, c.Hosts[0], "cd "+dir+" && "+command+" "+bin+"/rank racks")
	}
	script(dir, "hosts", "node1 rack=a\nnode2 rack=b\nnode3 rack=a\nnode4 rack=b")
	script(dir, "ranks", "rank 0=node4 slot=0\nrank 1=node1 slot=0\nrank 2=node3 slot=0")
	// The agents form a tree, and the hostfile overrides the variable.
	run("GOMPI_RACK=c GOMPI_FAN_OUT=2 gompirun --hostfile hosts").prints(inRacks("a", "b", "a", "b")...)
	run("gompirun --hostfile hosts --rankfile ranks").prints(inRacks("b", "a", "a")...)

	// Each host's login sets its rack, which that of gompirun's host must not replace.
	login := script(dir, "login", `shift $(($# - 2)); exec ssh "$1" "export GOMPI_RACK=b; $2"`)
	run("GOMPI_RACK=a gompirun --ssh " + login + " -H node1,node2,node3").prints(inRacks("a", "b", "b")...)
}

// checkRacks needs node1 and node2 under the switches r1 and r2.
func (c slurm) checkRacks() {
	const inJob = "salloc -Q -N2 --ntasks-per-node=1 "
	c.run("GOMPI_RACK=login " + inJob + "gompirun rank racks").prints(inRacks("top/r1", "top/r2")...)
	c.run("srun --mpi=pmi2 -N2 rank racks").prints(inRacks("top/r1", "top/r2")...)
	hosts := script(c.t.TempDir(), "hosts", "node2 rack=a\nnode1 rack=b")
	c.run(inJob + "gompirun --hostfile " + hosts + " rank racks").prints(inRacks("a", "b")...)
}
