//go:build system && !race

package join_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/test/testenv"
	"github.com/gompi/gompi/internal/test/testnet"
)

// bounded prepares a command that cannot hang the test.
func bounded(t *testing.T, h *testnet.Host, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 60*time.Second)
	t.Cleanup(cancel)
	return h.CommandContext(ctx, args[0], args[1:]...)
}

// anyFailure stands for an exit code that the launcher chooses.
const anyFailure = -2

func expectEnd(t *testing.T, cmd *exec.Cmd, output string, code int, texts ...string) {
	t.Helper()
	if got := cmd.ProcessState.ExitCode(); got != code && (code != anyFailure || got <= 0) {
		t.Errorf("exit code %d, want %d:\n%s", got, code, output)
	}
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Errorf("%q is missing from:\n%s", text, output)
		}
	}
}

func launch(t *testing.T, c *testnet.Cluster, args []string, code int, texts ...string) {
	t.Helper()
	cmd := bounded(t, c.Head, args...)
	out, _ := cmd.CombinedOutput()
	expectEnd(t, cmd, string(out), code, texts...)
}

func TestExternalLaunchers(t *testing.T) {
	program := build(t, "./testdata/rank")
	const aborted = "gompi: rank 1 on node2 aborted: no luck"
	const died = "rank 1 on node2 ended without calling Finalize"

	t.Run("srun", func(t *testing.T) {
		t.Parallel()
		c := testnet.Start(t, testnet.Options{Hosts: 2, Slurm: true})
		// Steps within one allocation do not wait for the scheduler.
		id, err := c.Head.Run("sh", "-c", "salloc --no-shell -N2 --exclusive && squeue -h -o %i")
		if err != nil {
			t.Fatal(err)
		}
		srun := func(pmi, mode string) []string {
			return []string{"srun", "--jobid=" + strings.TrimSpace(id), "--overlap", "--mpi=" + pmi, "-N2", "-n4", "--ntasks-per-node=2", "--distribution=cyclic", program, mode}
		}
		launch(t, c, srun("pmi2", "finalize"), 0, "rank=3 app=0 nodes=[0 1 0 1] hosts=[node1 node2] one=false child=1\n")
		launch(t, c, srun("pmi2", "rejoin"), 0, "rank=3 app=0 nodes=[0 1 0 1]")
		launch(t, c, srun("none", "finalize"), 3, "srun started 4 tasks that cannot find each other: add --mpi=pmi2 or --mpi=pmix to srun")
		launch(t, c, srun("pmi2", "abort"), anyFailure, aborted)
		launch(t, c, srun("pmi2", "die"), anyFailure, died)
	})

	t.Run("mpiexec", func(t *testing.T) {
		t.Parallel()
		mpiexec := filepath.Join(testenv.Peer(t, "MPICH"), "bin", "mpiexec")
		c := testnet.Start(t, testnet.Options{Hosts: 2, SSH: true})
		launch(t, c, []string{mpiexec, "-n", "2", program, "finalize"}, 0, "rank=1 app=0 nodes=[0 0] hosts=[head] one=true child=1\n")
		across := func(mode string) []string {
			return []string{mpiexec, "-hosts", "node1,node2", "-n", "2", program, mode, ":", "-n", "1", program, mode}
		}
		launch(t, c, across("finalize"), 0, "rank=2 app=1 nodes=[0 1 0] hosts=[node1 node2] one=false child=1\n")
		launch(t, c, across("rejoin"), 0, "rank=2 app=1 nodes=[0 1 0]")
		launch(t, c, across("abort"), 7, aborted)
		launch(t, c, across("die"), anyFailure, died)
	})

	// runWithoutLauncher runs a rank on each of three hosts, calls then once all
	// have joined, and checks how each ends.
	runWithoutLauncher := func(t *testing.T, c *testnet.Cluster, mode string, then func(), ends func(rank int) (int, string)) {
		var checks []func()
		var outputs []*bufio.Reader
		for rank, h := range c.Hosts {
			cmd := bounded(t, h, program, mode)
			cmd.Env = append(os.Environ(), fmt.Sprint("RANK=", rank), "WORLD_SIZE=3", "MASTER_ADDR=node1", "MASTER_PORT=29500", "GOMPI_SECRET=s")
			var stderr bytes.Buffer
			cmd.Stderr = &stderr
			stdout, err := cmd.StdoutPipe()
			if err == nil {
				err = cmd.Start()
			}
			if err != nil {
				t.Fatal(err)
			}
			outputs = append(outputs, bufio.NewReader(stdout))
			checks = append(checks, func() {
				_ = cmd.Wait()
				code, text := ends(rank)
				expectEnd(t, cmd, stderr.String(), code, text)
			})
		}
		for rank, output := range outputs {
			want := fmt.Sprintf("rank=%d app=0 nodes=[0 1 2] hosts=[node1 node2 node3] one=false child=1\n", rank)
			if got, _ := output.ReadString('\n'); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		then()
		for _, check := range checks {
			check()
		}
	}

	t.Run("no launcher", func(t *testing.T) {
		t.Parallel()
		c := testnet.Start(t, testnet.Options{Hosts: 3, Family: testnet.IPv6})
		runWithoutLauncher(t, c, "finalize", func() {}, func(int) (int, string) { return 0, "" })
		runWithoutLauncher(t, c, "rejoin", func() {}, func(int) (int, string) { return 0, "" })
		runWithoutLauncher(t, c, "abort", func() {}, func(int) (int, string) { return 7, "rank 1 on node2 aborted: no luck" })
		runWithoutLauncher(t, c, "die", func() {}, func(rank int) (int, string) {
			if rank == 1 {
				return 9, ""
			}
			return 1, died
		})
	})

	t.Run("no launcher, host cut off", func(t *testing.T) {
		t.Parallel()
		c := testnet.Start(t, testnet.Options{Hosts: 3})
		runWithoutLauncher(t, c, "wait", func() {
			if err := c.Isolate(c.Hosts[1]); err != nil {
				t.Error(err)
			}
		}, func(rank int) (int, string) {
			if rank == 1 {
				return anyFailure, "lost contact with rank 0 on node1"
			}
			return anyFailure, "lost contact with rank 1 on node2"
		})
	})
}
