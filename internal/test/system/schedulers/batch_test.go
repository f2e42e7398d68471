//go:build system && linux

package schedulers

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/test/testnet"
)

// leavesNothing checks that a job has left no process, and no file in the shared folder.
func leavesNothing(t *testing.T, c *testnet.Cluster, shared string) {
	t.Helper()
	clean(t, c.Hosts...)
	if left, _ := filepath.Glob(shared + "/.gompi*"); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}

func TestGridEngine(t *testing.T) {
	t.Parallel()
	c := testnet.Start(t, testnet.Options{Hosts: 2, GridEngine: true}) // and no sshd
	home := t.TempDir()
	submit := func(options, text string) batch {
		t.Helper()
		dir := t.TempDir()
		job := script(dir, "job", fmt.Sprintf("export HOME=%s PATH=%s:$PATH\n%s\necho $? >code", home, bin, text))
		r := shell(t, c.Head, fmt.Sprintf("cd %s && qsub -terse -cwd -o stdout -e stderr -masterq all.q@node1 %s %s", dir, options, job))
		if r.code != 0 {
			t.Fatal(r.stderr)
		}
		return batch{slurm{c, t}, strings.TrimSpace(r.stdout), dir}
	}
	b := submit("-pe mpi 4", `MODULE='a "b" $c' gompirun rank show MODULE`)
	loose := submit("-pe loose 2", "gompirun --connect-timeout 5 true")
	b.result().prints(onBoth(2, `a "b" $c`)...)
	loose.result().fails(1, "host node2: qrsh did not start the agent", "control_slaves", "and by ssh")

	// Before it kills a job that asked for notice, Grid Engine sends every task SIGUSR2.
	b = submit("-pe mpi 2 -notify", "trap : USR2; gompirun rank signals .")
	submit("-pe mpi 2", "gompirun rank abort").result().fails(7, "rank 1 on node2")
	b.await("ready", 2)
	b.run("qdel " + b.id)
	b.result().prints(slices.Repeat([]string{"ready", "warnings=0"}, 2)...)
	leavesNothing(t, c, home)
}

// The stand-ins check their arguments as the real commands' sources and manuals describe them, and
// run the task as PBS does: on a host of the job, with no input, in another environment and folder, and with
// its output in a file of the job.
const (
	standInTask = `grep -qx "$host" $SCHEDULER/nodes || { echo "$0: host $host is not a node in job" >&2; exit 255; }
echo $(basename $0) $host >>$SCHEDULER/log
exec /usr/bin/ssh -n $host "PATH=/usr/bin:/bin PBS_NODENUM=$host exec $* >>$SCHEDULER/output 2>&1"`
	standInTmrsh   = `host=$1; shift` + "\n" + standInTask
	standInPbsdsh  = `[ "$1$3" = -h-- ] || exit 2; host=$2; shift 3` + "\n" + standInTask
	standInBlaunch = `[ "$1" = -n ] || exit 2; host=$2; shift 2` + "\n" + standInTask
)

func TestPBSAndLSFByStandIns(t *testing.T) {
	t.Parallel()
	c := testnet.Start(t, testnet.Options{Hosts: 3, SSH: true, Decoys: true})
	home, scheduler, noSSH := t.TempDir(), t.TempDir(), t.TempDir()
	check(os.WriteFile(scheduler+"/nodes", []byte("node1\nnode1\nnode2\nnode3\n"), 0o600))
	script(noSSH, "ssh", "echo Permission denied >&2; exit 255")
	commands := func(name, text string) string {
		return "PATH=" + filepath.Dir(script(t.TempDir(), name, text)) + ":$PATH "
	}
	job := fmt.Sprintf("export HOME=%s SCHEDULER=%s MODULE=loaded PBS_NODENUM=0; ", home, scheduler)
	withoutSSH := job + "PATH=" + noSSH + ":$PATH; "
	pbs := "PBS_JOBID=1.server PBS_NODEFILE=$SCHEDULER/nodes "
	tmrsh := pbs + commands("pbs_tmrsh", standInTmrsh)
	const show = "gompirun rank show MODULE PBS_NODENUM"
	everywhere := shown("node1 loaded 0", "node1 loaded 0", "node2 loaded node2", "node3 loaded node3")
	run := func(script string) result { return shell(t, c.Hosts[0], script) }

	for name, setup := range map[string]string{
		"pbs_tmrsh": tmrsh,
		"pbsdsh":    pbs + commands("pbsdsh", standInPbsdsh),
		"blaunch":   "LSB_JOBID=1 LSB_MCPU_HOSTS='node1 2 node2 1 node3 1 ' LSF_BINDIR=" + filepath.Dir(script(t.TempDir(), "blaunch", standInBlaunch)) + " ",
	} {
		run(withoutSSH + setup + show).prints(everywhere...)
		run("cat "+scheduler+"/log; rm "+scheduler+"/log").prints(name+" node2", name+" node3")
	}
	run(withoutSSH + tmrsh + "gompirun -machinefile $SCHEDULER/nodes rank show MODULE PBS_NODENUM").prints(everywhere...)
	run(withoutSSH+tmrsh+"gompirun rank kill").fails(137, "rank 3 on node3 was killed")
	run(withoutSSH + "echo hello | " + tmrsh + "gompirun --stdin 3 cat").prints("hello")

	// Each of these nodes has a home folder of its own.
	unshared := "HOME=" + testnet.HomeDir + " " + tmrsh
	run(withoutSSH+unshared+show).fails(1, "pbs_tmrsh did not start the agent", "must share "+testnet.HomeDir, "by ssh: cannot be reached: Permission denied")
	for setup, warning := range map[string]string{unshared: "trying ssh", pbs: "pbs_tmrsh or pbsdsh is not on the PATH"} {
		r := run(job + setup + "gompirun hostname")
		r.prints("node1", "node1", "node2", "node3")
		r.warns(warning)
	}
	r := run(job + "PBS_JOBID=1 PBS_NODEFILE=/absent gompirun -np 2 hostname")
	r.prints("node1", "node1")
	r.warns("so all ranks run on this host")
	run(job+"I_MPI_HYDRA_HOST_FILE=$SCHEDULER/nodes gompirun hostname").prints("node1", "node1", "node2", "node3")
	leavesNothing(t, c, home)
}
