//go:build system && linux

package schedulers

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/test/testnet"
)

// slurm is two nodes with four processors and four GPUs each, and no sshd.
type slurm struct {
	*testnet.Cluster
	t *testing.T
}

func newSlurm(t *testing.T, settings ...string) slurm {
	t.Parallel()
	return slurm{testnet.Start(t, testnet.Options{
		Hosts: 2, Slurm: true, SlurmGPUs: 4, Decoys: true,
		SlurmSettings: append(settings, "SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1"),
		SlurmTopology: "SwitchName=r1 Nodes=node1\nSwitchName=r2 Nodes=node2\nSwitchName=top Switches=r[1-2]\n",
	}), t}
}

func (c slurm) run(script string) result {
	c.t.Helper()
	return shell(c.t, c.Head, script)
}

// batch is a job of sbatch.
type batch struct {
	slurm
	id, dir string
}

// submit runs a script in a folder of its own, which gets the files stdout and stderr.
func (c slurm) submit(options, text string) batch {
	c.t.Helper()
	dir := c.t.TempDir()
	r := c.run(fmt.Sprintf("cd %s && sbatch --parsable -o stdout -e stderr %s %s", dir, options, script(dir, "job", text+"\necho $? >code")))
	if r.code != 0 {
		c.t.Fatal(r.stderr)
	}
	return batch{c, strings.TrimSpace(r.stdout), dir}
}

func (b batch) await(text string, times int) {
	b.t.Helper()
	awaitText(b.t, b.dir+"/stdout", text, times)
}

func (b batch) result() result {
	b.t.Helper()
	r := result{t: b.t, command: awaitText(b.t, b.dir+"/job", "", 0)}
	_, err := fmt.Sscan(awaitText(b.t, b.dir+"/code", "\n", 1), &r.code)
	check(err)
	r.stdout, r.stderr = awaitText(b.t, b.dir+"/stdout", "", 0), awaitText(b.t, b.dir+"/stderr", "", 0)
	return r
}

// onBoth returns what "rank show" prints for n ranks on each node.
func onBoth(n int, values string) []string {
	return shown(slices.Concat(slices.Repeat([]string{"node1 " + values}, n), slices.Repeat([]string{"node2 " + values}, n))...)
}

func TestSlurmGivesRanksTheirNodesShare(t *testing.T) {
	c := newSlurm(t)
	const show = "gompirun rank show CUDA_VISIBLE_DEVICES SLURM_CPUS_ON_NODE SLURM_CPUS_PER_TASK"
	for _, each := range []struct {
		options string
		want    []string
	}{
		{"-N2 --ntasks-per-node=4 --gpus-per-task=1", onBoth(4, "0,1,2,3 4")},
		{"-N2 --ntasks-per-node=2 --gpus=8", onBoth(2, "0,1,2,3 2")},
		{"-N2 --gpus=8 --ntasks-per-gpu=1", onBoth(4, "0,1,2,3 4")},
		{"-N2 --ntasks-per-node=2 -c2 --gpus-per-node=2 --gpu-bind=single:1", onBoth(2, "0,1 4 2")},
		{"-N2 --ntasks-per-node=1 --gres=gpu:3 --distribution=cyclic", onBoth(1, "0,1,2 1")},
		{"-N2 -n5 --gpus-per-task=1", shown("node1 0,1,2,3 4", "node1 0,1,2,3 4", "node1 0,1,2,3 4", "node1 0,1,2,3 4", "node2 0 1")},
		{"-N1 -w node2 -n2 -c2 --gpus-per-task=1", shown("node2 0,1 4 2", "node2 0,1 4 2")},
	} {
		c.submit(each.options, show).result().prints(each.want...)
	}
	c.run("salloc -Q -N2 --ntasks-per-node=2 -c2 --gpus-per-task=2 " + show).prints(onBoth(2, "0,1,2,3 4 2")...)
	c.run("salloc -Q -N2 --ntasks-per-node=1 --gpus-per-task=1 gompirun -H node2 rank show CUDA_VISIBLE_DEVICES").prints(shown("node2 0")...)
	// A step of its own first asks the nodes for their topologies.
	c.run("salloc -Q -N2 --ntasks-per-node=2 gompirun --map-by ppr:1:node:PE=1 --rank-by span rank show").prints(shown("node1", "node2")...)
	// What a script has narrowed on its own node stays so.
	c.submit("-N1 --gpus=4", "CUDA_VISIBLE_DEVICES=2 taskset -c 0 gompirun sh -c 'echo $CUDA_VISIBLE_DEVICES; grep Cpus_allowed_list /proc/self/status'").
		result().prints("2", "Cpus_allowed_list:\t0")
}

func TestSlurmVariablesDescribeEachRank(t *testing.T) {
	c := newSlurm(t)
	c.submit("-N2 --ntasks-per-node=2", "gompirun -x SLURM_TOPOLOGY_ADDR rank show SLURM_PROCID SLURM_LOCALID SLURM_NTASKS SLURM_NTASKS_PER_NODE "+
		"SLURMD_NODENAME SLURM_TOPOLOGY_ADDR SLURM_TOPOLOGY_ADDR_PATTERN GOMPI_AGENT_TICKET").result().prints(shown(
		"node1 0 0 4 2 node1 top.r1.node1 switch.switch.node", "node1 1 1 4 2 node1 top.r1.node1 switch.switch.node",
		"node2 2 0 4 2 node2 top.r2.node2 switch.switch.node", "node2 3 1 4 2 node2 top.r2.node2 switch.switch.node")...)

	c.checkRacks()

	// Ranks inherit the script's functions, and ignore no signal.
	c.submit("-N2 -n2", `bash -c 'f() { grep SigIgn /proc/self/status; }; export -f f; gompirun bash -c f'`).
		result().prints(slices.Repeat([]string{"SigIgn:\t0000000000000000"}, 2)...)

	c.submit("-n1 -c2 -w node1 --gpus=1 : -n3 -w node2 --gpus-per-task=1", "gompirun rank show CUDA_VISIBLE_DEVICES SLURM_TOPOLOGY_ADDR SLURM_CPUS_PER_TASK").
		result().prints(shown("node1 0 top.r1.node1 2", "node2 0,1,2 top.r2.node2", "node2 0,1,2 top.r2.node2", "node2 0,1,2 top.r2.node2")...)
	c.run("salloc -Q -n2 -w node2 : -n1 -w node1 gompirun -np 2 rank show : rank show").prints(shown("node2", "node2", "node1")...)
}

// The range has the ports of one srun, and so stands for a few hundred nodes.
func TestSlurmStartsAllAgentsInOneStep(t *testing.T) {
	c := newSlurm(t, "SrunPortRange=60001-60005", "KillOnBadExit=1")
	const inJob = "salloc -Q -N2 --ntasks-per-node=1 "
	c.run(inJob + "gompirun rank show SLURM_STEP_ID").prints(onBoth(1, "0")...)
	c.run(inJob+"gompirun rank abort").fails(7, "rank 1 on node2 ")
	c.run(inJob+`gompirun sh -c '[ $PMI_RANK = 0 ] || kill -KILL $PPID; exec sleep 600'`).fails(1, "host node2: lost: the agent ended with signal: killed")
	c.run(inJob + `gompirun --keep-going sh -c '[ $PMI_RANK = 0 ] || kill -KILL $PPID; sleep 1; hostname'`).prints("node1")
	c.run(inJob+"gompirun --hostfile "+script(t.TempDir(), "hosts", "node1\nnode9")+" true").fails(1, "cannot be reached: srun: error:")

	// A node of another platform runs its own gompirun.
	sparc := filepath.Dir(script(t.TempDir(), "uname", `[ $(hostname) = node2 ] && echo Linux sparc64 || /bin/uname "$@"`))
	c.run("PATH=" + sparc + ":$PATH " + inJob + "gompirun rank show").prints(onBoth(1, "")...)
	c.run("PATH="+sparc+":/usr/bin:/bin "+inJob+bin+"/gompirun true").fails(1, "host node2: the agent did not start (architecture mismatch", "not found")

	// Firewalls let only the chosen ports into the nodes, and only srun's into the login node.
	firewall := `nft 'add table inet f; add chain inet f in { type filter hook input priority 0; }; ` +
		`add rule inet f in iifname eth0 tcp flags syn / syn,ack tcp dport != { 6817-6818, %s } reject with tcp reset'`
	shell(t, c.Head, fmt.Sprintf(firewall, "60001-60005")).prints()
	shell(t, c.Hosts[1], fmt.Sprintf(firewall, "50000-50009")).prints()
	c.run(inJob + "gompirun --port-range 50000-50009 rank show").prints(onBoth(1, "")...)
	c.run(inJob+"gompirun --connect-timeout 5 true").fails(1, "host node2: srun has started the agent, but its port cannot be reached")
	clean(t, c.Hosts...)
}

// Slurm signals only a task's own process or group under proctrack/cgroup and
// proctrack/pgid, and every descendant under proctrack/linuxproc.
func TestSlurmSignals(t *testing.T) {
	t.Parallel()
	for _, tracker := range []string{"pgid", "linuxproc"} {
		t.Run(tracker, func(t *testing.T) {
			c := newSlurm(t, "ProctrackType=proctrack/"+tracker)
			for _, nodes := range []string{"-N1 -n2", "-N2 -n2"} {
				b := c.submit(nodes, "gompirun --kill-after 120 rank signals .")
				b.await("ready", 2)
				b.warn("scancel --signal=USR1 " + b.id)

				b = c.submit(nodes, "gompirun --kill-after 120 rank signals .")
				b.await("ready", 2)
				c.run("scancel --signal=TERM " + b.id).prints()
				b.result().prints(slices.Repeat([]string{"ready", "saving", "saved"}, 2)...)
				b.saved()
			}
			b := c.submit("-N2 -n2", `gompirun --kill-after 0.5 sh -c 'trap "" TERM; echo ready; sleep 600'`)
			b.await("ready", 2)
			c.run("scancel --signal=TERM " + b.id).prints()
			b.result().fails(143, "the agent received SIGTERM")
			clean(t, c.Hosts...)
		})
	}
}

// warn runs a command, and checks that two ranks get SIGUSR1 once and go on.
func (b batch) warn(command string) {
	b.t.Helper()
	b.run(command).prints()
	b.await("warned", 2)
	b.run("scancel --signal=USR2 " + b.id).prints()
	b.result().prints(slices.Repeat([]string{"ready", "warned", "warnings=1"}, 2)...)
}

// saved checks that two ranks have got SIGTERM once, and the time to handle it.
func (b batch) saved() {
	b.t.Helper()
	for _, name := range []string{"saved0", "saved1"} {
		if text := awaitText(b.t, filepath.Join(b.dir, name), "further", 1); text != "further signals: 0" {
			b.t.Errorf("%s: %s", name, text)
		}
	}
}

func TestSlurmEndsAJob(t *testing.T) {
	c := newSlurm(t, "ProctrackType=proctrack/pgid", "KillWait=15")
	// Slurm looks at time limits every 30 seconds, so these two jobs wait while the others run.
	timed := c.submit("-N2 -n2 --time=100 --signal=USR1@600", "gompirun rank signals .")
	timed.await("ready", 2)
	c.run("scontrol update job=" + timed.id + " timelimit=9").prints()

	// A job on the script's own node is in a step too.
	alone := c.submit("-N1 -n2 -w node1 --time=100 --signal=USR1@600", "gompirun rank signals .")
	alone.await("ready", 2)
	c.run("scontrol update job=" + alone.id + " timelimit=9").prints()

	// The signal comes both to the step and to gompirun.
	b := c.submit("-N2 -n2", "trap : USR1; gompirun rank signals .")
	b.await("ready", 2)
	b.warn("scancel --full --signal=USR1 " + b.id)

	// In the second script the shell dies at once, and gompirun with it.
	for _, prefix := range []string{"exec ", ""} {
		b = c.submit("-N2 -n2", prefix+"gompirun --kill-after 120 rank signals .")
		b.await("ready", 2)
		c.run("scancel " + b.id).prints()
		b.saved()
	}
	timed.warn("true")
	alone.warn("true")
	clean(t, c.Hosts...)
}
