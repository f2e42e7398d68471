//go:build system && linux && !race

package installed

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/test/testenv"
)

// inEnv runs a script after "gompi env". $OUT is an empty folder.
func inEnv(t *testing.T, prefix, script string) string {
	t.Helper()
	return run(t, []string{"GOMPI=" + prefix + "/bin/gompi", "OUT=" + t.TempDir()}, "sh", "-euc", `eval "$("$GOMPI" env)"`+"\n"+script)
}

// copyInstallation returns the prefix of a copy in a folder of that name.
func copyInstallation(t *testing.T, name string) string {
	t.Helper()
	copied := filepath.Join(t.TempDir(), name)
	run(t, nil, "cp", "-al", prefix(t), copied)
	return copied
}

func TestInstallationShadowsNothing(t *testing.T) {
	t.Parallel()
	for _, pattern := range []string{"bin/mpi*", "lib/libmpi.*", "lib/libmpich*", "lib/pkgconfig/[mo]*"} {
		if found, err := filepath.Glob(prefix(t) + "/" + pattern); err != nil || found != nil {
			t.Errorf("%s: found %q: %v", pattern, found, err)
		}
	}
}

func TestEnvTakesThePrefixAsText(t *testing.T) {
	t.Parallel()
	moved := copyInstallation(t, "it's \"$(exit 1)\" `false` [a]*\\n,é")
	wantText(t, inEnv(t, moved, `
		command -v mpicc mpicxx; command -v mpirun
		mpicc -o "$OUT/wrapped" testdata/hello.c && mpirun -np 2 "$OUT/wrapped"
		cc -o "$OUT/plain" testdata/hello.c -lmpi && mpiexec -n 3 "$OUT/plain"`),
		moved+"/lib/gompi/bin/mpicc\n", moved+"/lib/gompi/bin/mpirun\n", "gompi, 2 ranks", "gompi, 3 ranks")

	out, code := attempt(t, nil, copyInstallation(t, "a:b")+"/bin/gompi", "env")
	if code != 1 || !strings.Contains(out, "colon") {
		t.Errorf("exit code %d: %s", code, out)
	}
}

func TestEnvKeepsWhatWasSetAndCanBeRepeated(t *testing.T) {
	t.Parallel()
	root := prefix(t) + "/lib/gompi"
	out := run(t, []string{"GOMPI=" + prefix(t) + "/bin/gompi", "CPATH=", "LIBRARY_PATH=/other", "CGO_LDFLAGS=-lm"}, "sh", "-euc", `
		eval "$("$GOMPI" env)"; once=$(env)
		eval "$(gompi env)"; test "$once" = "$(env)"
		printenv CPATH LIBRARY_PATH CGO_LDFLAGS`)
	wantText(t, out, root+"/include\n", root+"/lib:/other\n", " -lm\n")
}

func TestEnvServesCMake(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "cmake")
	testenv.Program(t, "c++")
	wantText(t, inEnv(t, prefix(t), `cmake -S testdata/cmake -B "$OUT"; cmake --build "$OUT"; cd "$OUT"; ctest -V`),
		"Found MPI_C: "+prefix(t), "Found MPI_CXX: "+prefix(t), "/lib/gompi/bin/mpiexec", "gompi, 2 ranks")
}

func TestEnvServesMeson(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "meson")
	testenv.Program(t, "ninja")
	testenv.Program(t, "c++")
	out := inEnv(t, prefix(t), `meson setup "$OUT" testdata/meson; meson test -v -t 0 -C "$OUT"`)
	if strings.Count(out, "gompi, 2 ranks") != 2 {
		t.Errorf("the two programs did not run:\n%s", out)
	}
}

func TestEnvServesAutoconf(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "autoconf")
	const macro = "/usr/share/aclocal/ax_mpi.m4"
	if _, err := os.Stat(macro); err != nil {
		testenv.Missing(t, "the Autoconf Archive is not installed")
	}
	wantText(t, inEnv(t, prefix(t), `cp testdata/autoconf/* testdata/hello.c `+macro+` "$OUT"; cd "$OUT"; autoconf; ./configure; make`),
		"checking for mpicc... mpicc", "/lib/gompi/bin/mpirun", "gompi, 2 ranks")
}

// The programs run with an empty environment, as on another host.
func TestEnvServesGoBindings(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "pkg-config")
	out := inEnv(t, prefix(t), `for tag in bylink bypkgconfig; do
		CGO_ENABLED=1 go build -buildvcs=false -tags $tag -o "$OUT/$tag" ./testdata/binding
		env -i "$(command -v mpirun)" -np 2 "$OUT/$tag"
	done`)
	if strings.Count(out, "2 ranks on gompi") != 4 {
		t.Errorf("not two lines from each program:\n%s", out)
	}
}
