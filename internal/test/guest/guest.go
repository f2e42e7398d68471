// Package guest runs a script under a Linux kernel of its own, for tests of what the host's kernel
// lacks or must not be asked to do: verbs, NFS, NUMA, Yama, cgroups. The machine is emulated by
// QEMU and has no network card. It proves logic, never speed, and a boot takes seconds of processor
// time: boot few, and do much in each. The product must not import this package.
//
// The script runs as root under bash. It sees the host's /usr and /etc, where its writes stay in
// the guest, the shared folders, and otherwise an empty file system in memory. The loopback
// interface is up, and cgroup v2 is mounted.
package guest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/test/testenv"
)

// Options describe a guest. Numbers left at 0 mean one processor, 1 GiB and ten minutes.
type Options struct {
	Script  string   // run by "bash -e"
	Env     []string // NAME=VALUE, for the script
	Modules []string // loaded before the script, which can also call modprobe
	Shares  []Share

	// Processors are numbered by thread, then core, then socket.
	Sockets, CoresPerSocket, ThreadsPerCore int
	NUMANodes                               int // each gets an equal run of the processors, and as much of the memory
	MemoryMiB                               int

	KernelArgs []string
	Timeout    time.Duration // only against a hang: a loaded host is many times slower
}

// A Share is a folder of the host that the guest sees under the same absolute path.
type Share struct {
	Path     string
	Writable bool // if not, the guest caches it, and the host must not change it meanwhile
}

// A Result is what a script did.
type Result struct {
	Output  string // standard output and error
	Status  int
	Console string // the kernel's warnings
}

// Run boots a guest and runs its script. It skips the test if the tools are missing, and fails it
// if the script does not come to an end.
func Run(t testing.TB, o Options) Result {
	t.Helper()
	m := findMachine(t)
	dir := t.TempDir()
	if err := m.prepare(dir, o); err != nil {
		t.Fatalf("preparing the guest: %v", err)
	}
	if o.Timeout == 0 {
		o.Timeout = 10 * time.Minute
	}
	ctx, cancel := context.WithTimeout(t.Context(), o.Timeout)
	defer cancel()
	qemu := exec.CommandContext(ctx, m.emulator, m.arguments(dir, o)...)
	endWithParent(qemu)
	console, runErr := qemu.CombinedOutput()

	output, _ := os.ReadFile(filepath.Join(dir, "output")) // absent if the boot failed
	text, _ := os.ReadFile(filepath.Join(dir, "status"))
	status, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		t.Fatalf("the guest's script did not end (qemu: %v; timeout: %v)\nconsole:\n%s\noutput:\n%s", runErr, ctx.Err(), console, output)
	}
	return Result{Output: string(output), Status: status, Console: string(console)}
}

const insideVariable = "GOMPI_TEST_IN_GUEST"

// Inside reports whether this process runs in a guest.
func Inside() bool { return os.Getenv(insideVariable) != "" }

// Rerun runs the calling top-level test again in a guest, after the options' script, and passes or
// fails with it. The test tells by Inside which of the two runs it is. Args are further flags.
func Rerun(t *testing.T, o Options, args ...string) Result {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	o.Shares = append([]Share{{Path: filepath.Dir(self)}}, o.Shares...)
	command := append([]string{self, "-test.v", "-test.run", "^" + regexp.QuoteMeta(t.Name()) + "$"}, args...)
	o.Script += "\nGOMPI_TEST_NO_SKIP=1 " + Quote(command...)
	r := Run(t, o)
	if r.Status != 0 || !strings.Contains(r.Output, "--- PASS: "+t.Name()+" ") {
		t.Fatalf("status %d in the guest\nconsole:\n%s\noutput:\n%s", r.Status, r.Console, r.Output)
	}
	t.Log(r.Output)
	return r
}

// Quote returns the words as a script must spell them.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, w := range words {
		quoted[i] = "'" + strings.ReplaceAll(w, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

func findMachine(t testing.TB) machine {
	t.Helper()
	m := machine{architecture: amd64, kernel: os.Getenv(amd64.kernelVariable)}
	if m.kernel == "" {
		testenv.Missing(t, m.kernelVariable+" does not name a folder that .ci/guest-kernel has filled")
	}
	if !m.runsHostPrograms() {
		testenv.Missing(t, "the guest runs the host's programs, which must be for linux/"+m.goarch)
	}
	m.emulator, m.busybox = testenv.Program(t, m.emulatorName), testenv.Program(t, "busybox")
	testenv.Program(t, "modprobe")
	return m
}
