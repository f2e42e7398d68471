//go:build system && linux

package verbs

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/test/guest"
	"github.com/gompi/gompi/internal/test/testenv"
)

var (
	only   = flag.String("only", "", "run just the steps whose names match")
	faults = flag.String("faults", "^(0|2|3|4|18|20|23)-", "the runs of the fault harness, among its first 64, that use verbs")
)

// network makes two Soft-RoCE devices at the ends of a veth pair. A packet from one to the other
// crosses that, although both addresses are local. One from a device to itself does not.
const network = `
ip link add v0 type veth peer name v1
ip rule add pref 100 lookup local
ip rule del pref 0
for i in 0 1; do
	echo 1 >/proc/sys/net/ipv4/conf/v$i/accept_local
	ip address add 10.1.0.$((1 + i))/24 dev v$i
	ip link set v$i up mtu 9000
	ip route add 10.1.0.$((2 - i)) dev v$i table 1$i
	ip rule add pref 10 iif lo from 10.1.0.$((1 + i)) lookup 1$i
	rdma link add rxe$i type rxe netdev v$i
done
ulimit -l unlimited

# step NAME SCRIPT runs a script with its output in a file.
step() { (set +e; TIMEFORMAT=%R; time bash -ec "$2"; echo "status $?") >"$OUT/$1" 2>&1; }
# across ARGS... runs a program on two nodes of two ranks, with a device for each.
across() { gompirun --virtual-nodes 2 --show-lanes -np 2 env GOMPI_VERBS_PORTS=rxe0 "$@" : -np 2 env GOMPI_VERBS_PORTS=rxe1 "$@"; }
# limited KIB ARGS... runs a command under a limit on locked memory, which root could otherwise exceed.
limited() { (ulimit -l $1; shift; setpriv --bounding-set -ipc_lock "$@"); }
export -f across limited
`

const (
	verified = `Verification successful`
	chosen   = `rank 0 -> \d.*: verbs has the lowest latency, via `
)

func steps() []struct{ name, script, want string } {
	return []struct{ name, script, want string }{
		{"memwatch", "memwatch.test -test.v", `--- PASS: TestGoScavenger`},
		{"lane", "verbs.test -test.v -test.run 'OnCards|OnSoftRoCE'", `--- PASS: TestConformanceOnCards `},
		{"ft-across", "across ft", chosen + `rxe0:1;(?s:.*)` + verified},
		{"ft-rails", "gompirun -np 2 --lanes verbs --show-lanes ft", chosen + `rxe0:1, rxe1:1(?s:.*)` + verified},
		{"c", "across messages\nacross windows", chosen},
		{"malloc", "gompirun -np 2 --lanes verbs --show-lanes -x GOMPI_VERBS_PORTS=rxe0 reuse", `above 64 KiB +verbs +rendezvous, read(?s:.*)all right`},
		{"no-roce", "tc qdisc add dev v0 root netem loss 100%\ntrap 'tc qdisc del dev v0 root' EXIT\nGOMPI_FAILURE_TIMEOUT=8 across ft -class S",
			`cannot reach rank 2 .* by the verbs lane: rxe0:1 (?s:.*)` + verified},
		{"faults", "GOMPI_TEST_LANES=verbs faulttest.test -test.v -test.parallel 1 -runs 64 -test.run " + guest.Quote("^TestFaults$/"+*faults), `--- PASS: TestFaults/`},
		{"little-memory", "limited 64 gompirun -np 2 --virtual-nodes 2 ft -class S", `does without the verbs lane: .*ulimit -l, is 64 KiB(?s:.*)` + verified},
		{"some-memory", "limited 4096 gompirun -np 2 --lanes verbs -x GOMPI_VERBS_PORTS=rxe0 ft", `cannot register .*ulimit -l, is 4096 KiB(?s:.*)` + verified},
		{"info", "gompi info", `verbs .*usable`},
	}
}

// One guest runs everything, since a boot is dear.
func TestSoftRoCE(t *testing.T) {
	for _, program := range []string{"make", "gcc", "rdma", "tc", "setpriv"} {
		testenv.Program(t, program)
	}
	if _, err := os.Stat("/etc/libibverbs.d/rxe.driver"); err != nil {
		testenv.Missing(t, "ibverbs-providers is not installed")
	}
	prefix, out, wanted := t.TempDir(), t.TempDir(), regexp.MustCompile(*only)
	script := network + "PATH=" + guest.Quote(prefix+"/bin") + ":$PATH\n"
	for _, s := range steps() {
		if wanted.MatchString(s.name) {
			script += "step " + guest.Quote(s.name, s.script) + "\n"
		}
	}
	script += `grep . /sys/class/infiniband/*/ports/1/hw_counters/*`
	build(t, prefix, script)
	r := guest.Run(t, guest.Options{
		Script: script, Modules: []string{"crc32_generic", "ib_uverbs", "rdma_rxe", "veth", "sch_netem"}, MemoryMiB: 2048, Timeout: time.Hour,
		Shares: []guest.Share{{Path: prefix}, {Path: out, Writable: true}},
		Env:    []string{"OUT=" + out, "GOMPI_TEST_GOMPIRUN=" + prefix + "/bin/gompirun"},
	})
	if r.Status != 0 {
		t.Fatalf("%+v", r)
	}
	t.Log(r.Output)
	for _, s := range steps() {
		if !wanted.MatchString(s.name) {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			text, err := os.ReadFile(filepath.Join(out, s.name))
			t.Logf("%s", text)
			if err != nil || !strings.HasSuffix(string(text), "status 0\n") || !regexp.MustCompile(s.want).Match(text) {
				t.Errorf("it failed, or its output lacks %q (%v)\nconsole:\n%s", s.want, err, r.Console)
			}
		})
	}
}

// build installs under prefix the programs that a script names.
func build(t *testing.T, prefix, script string) {
	root, err := filepath.Abs("../../../..")
	if err != nil {
		t.Fatal(err)
	}
	// FT and the fault harness get the lane as a user's program would: by one more import.
	work, added := t.TempDir(), map[string]string{}
	write := func(name string, text []byte) string {
		if err := os.WriteFile(filepath.Join(work, name), text, 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(work, name)
	}
	for name, folder := range map[string]string{"main": "examples/ft", "faulttest": "internal/test/faulttest"} {
		source := fmt.Appendf(nil, "package %s\nimport _ %q\n", name, "github.com/gompi/gompi/ucx/verbs")
		added[filepath.Join(root, folder, "with_verbs.go")] = write(name, source)
	}
	overlay, _ := json.Marshal(map[string]map[string]string{"Replace": added}) // strings always can be
	withVerbs, bin := "-overlay="+write("overlay", overlay), prefix+"/bin/"
	const testdata = "cabi/internal/installed/testdata"
	test := []string{"go", "test", "-c", "-vet=off", "-tags=system", withVerbs, "-o", bin}
	for _, b := range []struct {
		usedBy  string
		command []string
	}{
		{"-np", []string{"go", "build", "-o", bin, "./cmd/gompirun"}},
		{"gompi info", []string{"go", "build", "-o", bin, "./cmd/gompi"}},
		{" messages| reuse", []string{"make", "install", "GOMPI_FC=", "PREFIX=" + prefix, "BUILD=" + work}},
		{" reuse", []string{bin + "gompicc", "-o", bin + "reuse", "internal/test/system/verbs/testdata/reuse.c"}},
		{" messages", []string{bin + "gompicc", "-I", testdata, "-o", bin + "messages", testdata + "/programs/messages.c"}},
		{" windows", []string{bin + "gompicc", "-I", testdata, "-o", bin + "windows", testdata + "/programs/windows.c"}},
		{" ft", []string{"go", "build", withVerbs, "-o", bin, "./examples/ft"}},
		{"verbs.test", slices.Concat(test, []string{"./ucx/verbs"})},
		{"memwatch.test", slices.Concat(test, []string{"./ucx/verbs/internal/memwatch"})},
		{"faulttest.test", slices.Concat(test, []string{"./internal/test/faulttest"})},
	} {
		if !regexp.MustCompile(b.usedBy).MatchString(script) {
			continue
		}
		c := exec.Command(b.command[0], b.command[1:]...)
		c.Dir, c.Env = root, append(os.Environ(), "CGO_ENABLED=0")
		if out, err := c.CombinedOutput(); err != nil {
			t.Fatalf("%q: %v\n%s", b.command, err, out)
		}
	}
}
