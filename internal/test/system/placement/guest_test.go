//go:build system && linux

package placement

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/test/guest"
)

// helpers are scripts on the guest's PATH.
var helpers = map[string]string{
	// cpus ARGS prints the affinity mask of each rank of a job.
	"cpus": `gompirun "$@" sh -c 'echo $PMI_RANK $(grep Cpus_allowed_list /proc/self/status)' | sort -n | cut -d' ' -f3 | xargs`,
	// within CGROUP COMMAND
	"within": `echo $$ >"/sys/fs/cgroup/$1/cgroup.procs" && shift && exec "$@"`,
	// A host is a cgroup.
	"podssh":  `shift $(($# - 2)); exec within "$1" sh -c "$2"`,
	"wrapper": `"$@"; exit`,
	// alone COMMAND runs two ranks without a launcher.
	"alone": `export WORLD_SIZE=2 MASTER_ADDR=127.0.0.1 MASTER_PORT=29500 GOMPI_SECRET=0123456789abcdef0123456789abcdef
		RANK=1 "$@" & RANK=0 "$@"; wait`,
	"nobody": `exec setpriv --reuid 65534 --regid 65534 --clear-groups "$@"`,
}

// The guest's CPUs 0-3 are one package and NUMA node, and 4-7 the other. CPUs 0 and 1 are a core.
const setup = `mkdir -p /tmp/bin; cp "$BIN"/* /tmp/bin; PATH=/tmp/bin:$PATH; chmod -R a+rX /tmp/bin; chmod 1777 /tmp
	cd /sys/fs/cgroup
	echo +cpu +cpuset >cgroup.subtree_control
	mkdir part half job job/step
	echo 2-5 >part/cpuset.cpus
	echo 4-7 >half/cpuset.cpus
	echo 190000 100000 >part/cpu.max
	echo 350000 100000 >half/cpu.max
	echo 250000 100000 >job/cpu.max
	echo 1 >/proc/sys/kernel/yama/ptrace_scope
	cd /tmp
	echo 'rank 0=localhost slot=1:1' >ranks
	set +e
`

var cases = []struct{ command, want string }{
	{"cpus -np 3 --bind-to core", "0-1 2-3 4-5"},
	{"cpus --map-by socket --rank-by slot --bind-to core", "0-1 4-5 2-3 6-7"},
	{"cpus -np 2 --map-by l3cache:PE=3 --use-hwthread-cpus", "0-2 4-6"},
	{"cpus --rankfile ranks", "6-7"},
	{"within part gompirun -np 1 --cpu-set 1 --report-bindings true 2>&1 | cut -d' ' -f6-", "is bound to CPUs 4-5 (package 1, numa 1, core 1)"},
	{"gompirun --map-by ppr:1:numa rank nodes", "[1 2] [1 2]"},

	// The CPUs and GOMAXPROCS of each rank, with a ! if it is oversubscribed.
	{"within job/step gompirun rank share", "0-7/2 0-7/2"},
	{"alone rank share", "0-7/4 0-7/4"},
	// The launcher's host has one package, and the pods differ from it and from each other.
	{"within half gompirun --ssh podssh --connect-timeout 300 --failure-timeout 300 -H half,part --map-by ppr:1:package rank share", "4-7/3 2-3/2! 4-5/2!"},

	// Each rank can read the other, but not the other's wrapper.
	{"nobody gompirun -np 2 wrapper wrapper rank copy", "<nil>/true <nil>/true"},
	{"nobody alone wrapper rank copy", "<nil>/true <nil>/true"},
}

func TestOnARealKernel(t *testing.T) {
	bin := t.TempDir()
	build := exec.Command("go", "build", "-ldflags=-s", "-o", bin, "../../../../cmd/gompirun", "./testdata/rank")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for name, text := range helpers {
		if err := os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+text+"\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	// The guest's uptime precedes each case, for the log.
	const separator = "--- after "
	script := setup
	for _, c := range cases {
		script += fmt.Sprintf("read up _ </proc/uptime; echo %s$up s\n%s\n", separator, c.command)
	}
	r := guest.Run(t, guest.Options{
		Sockets: 2, CoresPerSocket: 2, ThreadsPerCore: 2, NUMANodes: 2,
		Shares: []guest.Share{{Path: bin}}, Env: []string{"BIN=" + bin, "GOMPI_WAIT=sleep"}, Script: script,
	})
	t.Log(r.Output)
	outputs := strings.Split(r.Output, separator)
	if len(outputs) != len(cases)+1 {
		t.Fatalf("status %d: %s", r.Status, r.Output)
	}
	for i, c := range cases {
		_, got, _ := strings.Cut(outputs[i+1], "\n")
		if got = strings.TrimSpace(got); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.command, got, c.want)
		}
	}
}
