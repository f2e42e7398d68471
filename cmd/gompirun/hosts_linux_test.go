//go:build !race

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gompi/gompi/internal/test/testenv"
	"github.com/gompi/gompi/internal/test/testnet"
)

func installed(name string) string {
	path, err := exec.LookPath(name)
	check(err)
	return path
}

// cluster is a set of emulated hosts, with gompirun on its head.
type cluster struct {
	*testnet.Cluster
	t *testing.T
}

func newCluster(t *testing.T, o testnet.Options) cluster { return cluster{testnet.Start(t, o), t} }

func (c cluster) command(args ...string) *exec.Cmd {
	return c.Head.Command(installed("gompirun"), args...)
}

func (c cluster) start(args ...string) *job { return startJob(c.t, c.command(args...)) }

// clean waits until the hosts have no process or file of a job.
func clean(t *testing.T, hosts ...*testnet.Host) {
	t.Helper()
	eventually(t, func() string {
		for _, h := range hosts {
			processes, err := h.Processes()
			check(err)
			for _, line := range processes {
				if strings.Contains(line, "gompi-") || strings.Contains(line, "rank wait") || strings.Contains(line, "sleep 600") {
					return h.Name + " still runs " + line
				}
			}
			if files, _ := filepath.Glob(h.Path(testnet.TempDir) + "/*"); len(files) > 0 {
				return fmt.Sprint(h.Name, " still has ", files)
			}
		}
		return ""
	})
}

func script(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	syscall.ForkLock.RLock() // a fork in another test would hold the file open for writing
	defer syscall.ForkLock.RUnlock()
	check(os.WriteFile(path, []byte("#!/bin/sh\n"+text+"\n"), 0o700))
	return path
}

func wantLines(t *testing.T, j *job, want ...string) {
	t.Helper()
	got := j.lines(len(want))
	if rest := j.ends(0, ""); !slices.Equal(got, want) || rest != "" {
		t.Errorf("got %q and %q, want %q", got, rest, want)
	}
}

func TestOverSSH(t *testing.T) {
	t.Parallel()
	headOnly := script(t, "it's $here", `echo "$(hostname) $PWD ${UNSENT:-unsent} $GOMPI_LANES"`)
	c := newCluster(t, testnet.Options{Hosts: 3, SSH: true, Family: testnet.DualStack, Hide: []string{filepath.Dir(headOnly)}})
	rank := installed("rank")

	hostfile := filepath.Join(t.TempDir(), "hosts")
	check(os.WriteFile(hostfile, fmt.Appendf(nil, "\ufeffHEAD\r\nroot@node1.%s slots=2 # two\r\n[%s]:1\r\n", testnet.Domain, c.Hosts[1].Addr6(0)), 0o600))
	cmd := c.command("--map-by", "node", "--reducers", "node3", rank, "describe")
	cmd.Env = append(cmd.Environ(), "OMPI_MCA_orte_default_hostfile="+hostfile, "OMPI_MCA_plm_rsh_args=-o ConnectionAttempts=10")
	wantLines(t, startJob(t, cmd),
		"rank=0 size=4 app=0 next=1 node=0 host=HEAD reducers=1",
		"rank=1 size=4 app=0 next=4 node=1 host=node1.cluster.test reducers=1",
		"rank=2 size=4 app=0 next=9 node=2 host=fd77::2 reducers=1",
		"rank=3 size=4 app=0 next=0 node=1 host=node1.cluster.test reducers=1")

	c.start("-H", "node1", headOnly).ends(127, "host node1: cannot find the program "+headOnly+"; this host has it, and --preload-binary copies it there")
	cmd = c.command("-H", "node1,node2", "--preload-binary", "--wdir", "/usr", headOnly)
	cmd.Env = append(cmd.Environ(), "UNSENT=sent", "GOMPI_LANES=tcp")
	wantLines(t, startJob(t, cmd), "node1 /usr unsent tcp", "node2 /usr unsent tcp")

	checkBytes(t, func(args ...string) *exec.Cmd { return c.command(append([]string{"-H", "node1,node2"}, args...)...) })
	c.start("-H", "node1,node2,node3", rank, "kill").ends(137, "rank 1 on node2 was killed")
	c.start("-H", "node1,nobody-here@node2", "true").ends(1, "host node2: cannot be reached: nobody-here@node2: Permission denied")

	j := c.start("-H", "node1,node2", "sh", "-c", spawnDescendants+"echo $PMI_RANK $PPID; exec "+rank+" wait")
	_, err := c.Hosts[1].Run("sh", "-c", "kill -KILL "+strings.TrimPrefix(j.lines(4)[1], "1 "))
	check(err)
	j.ends(1, "host node2: lost: the agent ended with signal: killed")
	clean(t, c.Hosts...)

	j = c.start("-H", "node1,node2", "sh", "-c", spawnDescendants+"exec "+rank+" wait")
	j.lines(2)
	check(j.Process.Kill())
	eventually(t, j.leftovers)
	clean(t, c.Hosts...)
}

// The hosts are asked for their topologies, here through a tree of agents, and those that get no rank take no further part.
func TestPlacementOverSSH(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testnet.Options{Hosts: 3, SSH: true})
	daemon := filepath.Join(t.TempDir(), "daemon")
	cmd := c.command("-H", "node1,node2,node3", "-np", "1", "--map-by", "ppr:1:package", "-genvall", "--keep-detached", "sh", "-c",
		"setsid sleep 601 & echo $! >"+daemon+"; echo $(hostname) $SENT")
	cmd.Env = append(cmd.Environ(), "SENT=sent", "GOMPI_FAN_OUT=2")
	wantLines(t, startJob(t, cmd), "node1 sent")
	clean(t, c.Hosts...)
	if out, err := c.Hosts[0].Run("sh", "-c", "kill $(cat "+daemon+")"); err != nil {
		t.Errorf("the detached child has not outlived the job: %v: %s", err, out)
	}
}

func TestSSHIsTriedUntilTheDeadline(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testnet.Options{Hosts: 2, SSH: true})
	check(c.Hosts[0].StopSSH())
	c.start("-H", "node1", "--connect-timeout", "0.5", "true").ends(1, "host node1: not reached within 500ms")
	check(c.Isolate(c.Hosts[1]))
	c.start("-H", "node2", "--connect-timeout", "0.5", "true").ends(1, "host node2: not reached within 500ms: it does not answer")

	failed := filepath.Join(t.TempDir(), "failed")
	j := c.start("-H", "node1", "--connect-timeout", "80", "--ssh", script(t, "login", `ssh "$@" || { touch `+failed+`; exit 255; }`), "hostname")
	eventually(t, func() string {
		if _, err := os.Stat(failed); err != nil {
			return "no attempt has failed"
		}
		return ""
	})
	check(c.Hosts[0].StartSSH())
	if got := j.lines(1); got[0] != "node1" || j.Wait() != nil {
		t.Errorf("got %q\n%s", got, &j.stderr)
	}
}

// These hosts are scripts that stand in for ssh.
func TestOtherPlatformsAndNoisyLogins(t *testing.T) {
	login := func(setup string) string {
		return script(t, "login", `echo "Welcome"; printf "no newline"; `+setup+` exec sh -c "$2"`)
	}
	wantLines(t, local(t, "--ssh", login(""), "-H", "far", "echo", "hello"), "hello")

	sparc := "PATH=" + filepath.Dir(script(t, "uname", "echo Linux sparc64"))
	local(t, "--ssh", login(sparc+":/usr/bin:/bin;"), "-H", "far", "true").ends(1, "architecture mismatch: the host is linux/sparc64")
	wantLines(t, local(t, "--ssh", login(sparc+":$PATH;"), "-H", "far", "echo", "installed"), "installed")
	older := filepath.Dir(script(t, "gompirun", "echo gompi-agent 0; cat >/dev/null"))
	local(t, "--ssh", login(sparc+":"+older+":$PATH;"), "-H", "far", "true").ends(1, "host far: version mismatch")
}

// The cases overlap, since each takes the 20 seconds of silence.
func TestSilentHosts(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testnet.Options{Hosts: 4, SSH: true})
	rank := installed("rank")
	stopped := c.start("-H", "node4", "sh", "-c", "echo $$; kill -STOP $$; echo resumed")
	pid := stopped.lines(1)[0]
	cut, crashed := c.start("-H", "node1,node2", rank, "wait"), c.start("-H", "node1,node3", rank, "wait")
	cut.lines(2)
	crashed.lines(2)
	check(c.Isolate(c.Hosts[1]))
	check(c.Hosts[2].Crash())
	cut.ends(1, "host node2: lost: no answer for 20s")
	crashed.ends(1, "host node3: lost: no answer for 20s")
	clean(t, c.Hosts[:2]...)
	_, err := c.Hosts[3].Run("sh", "-c", "kill -CONT "+pid)
	check(err)
	wantLines(t, stopped, "resumed")
}

func (c cluster) allocated(nodes, tasks string, command ...string) *exec.Cmd {
	return c.Head.Command("salloc", append([]string{"--quiet", "--nodes", nodes, "--ntasks", tasks}, command...)...)
}

func TestInASlurmAllocation(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testnet.Options{Hosts: 2, Slurm: true}) // and no sshd
	gompirun := func(args ...string) *exec.Cmd {
		return c.allocated("2", "5", append([]string{installed("gompirun")}, args...)...)
	}
	got := startJob(t, gompirun("sh", "-c", "hostname; rank describe >/dev/null")).ends(0, "")
	if strings.Count(got, "node1\n") != 4 || strings.Count(got, "node2\n") != 1 {
		t.Errorf("got %q", got)
	}
	checkBytes(t, gompirun)
	startJob(t, gompirun("-N", "1", "rank", "abort")).ends(7, "rank 1 on node2 aborted")
	clean(t, c.Hosts...)
}

func TestMPICHPrograms(t *testing.T) {
	t.Parallel()
	prefix := testenv.Peer(t, "MPICH")
	c := newCluster(t, testnet.Options{Hosts: 2, SSH: true})
	program := filepath.Join(t.TempDir(), "nodes")
	if out, err := exec.Command(testenv.Program(t, "gcc"), "../../internal/launcher/pmi/testdata/nodes.c", "-o", program,
		"-I"+prefix+"/include", "-L"+prefix+"/lib", "-Wl,-rpath,"+prefix+"/lib", "-lmpi").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	wantLines(t, c.start("-H", "node1:2,node2", "-l", "-n", "2", program, ":", "-n", "1", program),
		"[0] sum=3 first=0 app=0", "[1] sum=3 first=0 app=0", "[2] sum=3 first=2 app=1")
	c.start("-n", "2", program, "abort").ends(7, "rank 1 on head aborted")
}

func TestFTOnFourHosts(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testnet.Options{Hosts: 4, SSH: true, Slurm: true})
	gompirun, ft := installed("gompirun"), filepath.Join(t.TempDir(), "ft")
	if out, err := exec.Command("go", "build", "-o", ft, "../../examples/ft").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for name, cmd := range map[string]*exec.Cmd{
		"ssh, built and copied": c.command("-H", c.HostList(4), "../../examples/ft", "-class", "A"),
		"agents by srun":        c.allocated("4", "16", gompirun, ft, "-class", "A"),
	} {
		if out := startJob(t, cmd).ends(0, ""); !strings.Contains(out, "16 ranks") || !strings.Contains(out, "Verification successful") {
			t.Errorf("%s:\n%s", name, out)
		}
	}
	clean(t, c.Hosts...)
}
