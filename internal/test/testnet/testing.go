package testnet

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"github.com/gompi/gompi/internal/test/testenv"
)

// Available says why this machine cannot build such a cluster, or returns nil.
func Available(o Options) error {
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		return errors.New("emulated hosts need Linux and root")
	}
	needs := []string{"nsenter", "mount", "ip", "tc", "nft"}
	if o.SSH {
		needs = append(needs, "ssh", "sshd", "ssh-keygen")
	}
	if o.Slurm {
		needs = append(needs, "slurmctld", "slurmd", "sinfo", "srun")
	}
	if o.GridEngine {
		needs = append(needs, "sge_qmaster", "sge_execd", "qsub")
	}
	for _, name := range needs {
		if _, err := exec.LookPath(program(name)); err != nil {
			return fmt.Errorf("%s is not installed", name)
		}
	}
	probe := exec.Command("true")
	probe.SysProcAttr = newNamespaces(true)
	if err := probe.Run(); err != nil {
		return fmt.Errorf("namespaces cannot be made here: %w", err)
	}
	return nil
}

// Start builds a cluster that lasts as long as the test.
func Start(t testing.TB, o Options) *Cluster {
	t.Helper()
	if err := Available(o); err != nil {
		testenv.Missing(t, err.Error())
	}
	c, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}
