//go:build system && linux && !race

package installed

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/test/testenv"
)

// Each program checks its own results, and that the library is gompi.
func TestPrograms(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("testdata/programs/*.c")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found %v: %v", paths, err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			program := compile(t, "programs/"+filepath.Base(path), "-g")
			for _, nodes := range []string{"1", "2"} {
				if out := run(t, nil, launch(t, 4, "--virtual-nodes", nodes, program)...); out != "ok\n" {
					t.Errorf("on %s nodes: %s", nodes, out)
				}
			}
		})
	}
}

func TestWithoutLauncher(t *testing.T) {
	t.Parallel()
	wantText(t, run(t, nil, compile(t, "hello.c")), "gompi", "1 ranks, sum 0")
}

func TestCxx(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "c++")
	program := filepath.Join(t.TempDir(), "hello")
	run(t, nil, prefix(t)+"/bin/gompicxx", "-Wall", "-Wextra", "-Werror", "-pedantic", "-x", "c++", "testdata/hello.c", "-o", program)
	wantText(t, run(t, nil, launch(t, 3, program)...), "gompi", "3 ranks, sum 3")
}

func TestHeaderIsC89(t *testing.T) {
	t.Parallel()
	run(t, nil, prefix(t)+"/bin/gompicc", "-std=c89", "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "testdata/hello.c")
}

func TestPkgConfig(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "pkg-config")
	program := filepath.Join(t.TempDir(), "hello")
	run(t, []string{"PKG_CONFIG_PATH=" + prefix(t) + "/lib/pkgconfig", "OUT=" + program},
		"sh", "-c", `eval "cc testdata/hello.c -o \"\$OUT\" $(pkg-config --cflags --libs gompi)"`)
	wantText(t, run(t, nil, launch(t, 2, program)...), "gompi", "2 ranks, sum 1")
}

func TestFindMPI(t *testing.T) {
	t.Parallel()
	cmake, build, bin := testenv.Program(t, "cmake"), t.TempDir(), prefix(t)+"/bin/"
	testenv.Program(t, "c++")
	out := run(t, nil, cmake, "-S", "testdata/cmake", "-B", build, "-DMPI_C_COMPILER="+bin+"gompicc", "-DMPI_CXX_COMPILER="+bin+"gompicxx")
	wantText(t, out, "Found MPI_C: "+prefix(t), "Found MPI_CXX: "+prefix(t), `version "5.0"`)
	run(t, nil, cmake, "--build", build)
	wantText(t, run(t, nil, launch(t, 2, build+"/hello")...), "gompi", "2 ranks, sum 1")
}

func TestProfilerInterposes(t *testing.T) {
	t.Parallel()
	const report = "profiler saw 1 allreduce"
	wantText(t, run(t, nil, launch(t, 2, compile(t, "hello.c", "testdata/profiler.c"))...), report, "2 ranks, sum 1")
	library := compile(t, "profiler.c", "-shared", "-fPIC")
	wantText(t, run(t, nil, launch(t, 2, "env", "LD_PRELOAD="+library, compile(t, "hello.c"))...), report, "2 ranks, sum 1")
}

func TestCAndGoRanksInOneJob(t *testing.T) {
	t.Parallel()
	c, other := compile(t, "mixed.c"), filepath.Join(t.TempDir(), "gorank")
	run(t, []string{"CGO_ENABLED=0"}, "go", "build", "-o", other, "./testdata/gorank")
	wantText(t, run(t, nil, launch(t, 1, c, ":", "-np", "1", other)...), "ok\n", "Go agrees\n")
}

func TestEndings(t *testing.T) {
	t.Parallel()
	program := compile(t, "endings.c")
	for _, c := range []struct {
		how  string
		code int
		want []string
	}{
		{"abort", 42, []string{"unflushed words", "rank 1", "MPI_Abort"}},
		{"fatal", 6, []string{"unflushed words", "rank 1", "MPI_Send", "MPI_ERR_RANK", "99"}},
		{"early", 16, []string{"MPI_Comm_rank", "MPI_Init"}},
		{"crash", 139, []string{"a whole line", "rank 1", "SIGSEGV"}},
		{"spawn", 53, []string{"MPI_Comm_spawn", "MPI_ERR_SPAWN", "exited without calling Init"}},
		{"file", 0, []string{"class 42"}},
	} {
		out, code := attempt(t, nil, launch(t, 2, program, c.how)...)
		if code != c.code || strings.Contains(out, "goroutine") {
			t.Errorf("%s: exit code %d, want %d\n%s", c.how, code, c.code, out)
		}
		wantText(t, out, c.want...)
	}
}
