//go:build system && linux

package prebuilt

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/test/testenv"
)

// programs has the C library's own test programs, and the header that they share.
const programs = "../../../../cabi/internal/installed/testdata"

// prefix is where gompi is installed.
var prefix string

func TestMain(m *testing.M) {
	testenv.TestsMostlyWait()
	scratch, err := os.MkdirTemp("", "prebuilt-")
	if err != nil {
		panic(err)
	}
	prefix = scratch + "/gompi"
	code := 1
	if out, err := exec.Command("make", "-j3", "-C", "../../../..", "install", "GOMPI_FC=", "PREFIX="+prefix, "BUILD="+scratch+"/build").CombinedOutput(); err != nil {
		fmt.Printf("make install: %v\n%s", err, out)
	} else {
		code = m.Run()
	}
	os.RemoveAll(scratch)
	os.Exit(code)
}

// run returns the output of a command that must succeed.
func run(t *testing.T, command ...string) string {
	t.Helper()
	out, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", command, err, out)
	}
	return string(out)
}

// compile builds a program with one of MPICH's wrappers. Its DT_RPATH names MPICH's folder, as in conda's packages.
func compile(t *testing.T, wrapper string, arguments ...string) string {
	t.Helper()
	out, mpich := filepath.Join(t.TempDir(), "program"), testenv.Peer(t, "MPICH")
	run(t, slices.Concat([]string{"env", "MPICH_CC=cc", "MPICH_CXX=c++", mpich + "/bin/" + wrapper,
		"-g", "-pthread", "-Wl,--disable-new-dtags,-rpath," + mpich + "/lib", "-I" + programs, "-o", out}, arguments)...)
	return out
}

func gompirun(arguments ...string) []string {
	return append([]string{prefix + "/bin/gompirun", "--timeout", "120"}, arguments...)
}

func replaced(arguments ...string) []string {
	return gompirun(append([]string{"--replace-mpi"}, arguments...)...)
}

// isolated gives a command a network of its own, since MPICH listens on every interface that it finds.
func isolated(t *testing.T, command []string) []string {
	t.Helper()
	testenv.Root(t)
	return append([]string{testenv.Program(t, "unshare"), "-n", "sh", "-c", `"$0" link set lo up && exec "$@"`, testenv.Program(t, "ip")}, command...)
}

// wantOK runs a program that checks its own results.
func wantOK(t *testing.T, command []string) {
	t.Helper()
	if out := run(t, command...); out != "ok\n" {
		t.Errorf("%q: %s", command, out)
	}
}

func wantText(t *testing.T, got string, want ...string) {
	t.Helper()
	for _, w := range want {
		if !strings.Contains(got, w) {
			t.Errorf("no %q in:\n%s", w, got)
		}
	}
}
