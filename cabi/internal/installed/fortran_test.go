//go:build system && linux && !race

package installed

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/test/testenv"
)

// compileFortran builds testdata/fortran/name with gompifort, and returns the result's path.
func compileFortran(t *testing.T, name string, flags ...string) string {
	t.Helper()
	testenv.Program(t, "gfortran")
	folder := t.TempDir()
	run(t, nil, append([]string{prefix(t) + "/bin/gompifort", "-J", folder, "-o", folder + "/program", "testdata/fortran/" + name}, flags...)...)
	return folder + "/program"
}

// The programs check their own results. They are optimized, which would show an interface that lets the compiler assume too much.
func TestFortranPrograms(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"arguments.f90", "sections.f90", "callbacks.f90"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			program := compileFortran(t, name, "-O2", "-std=f2018", "-Wall", "-Werror", "-ffpe-trap=invalid,zero,overflow")
			for _, nodes := range []string{"1", "2"} {
				if out := run(t, nil, launch(t, 4, "--virtual-nodes", nodes, program, t.TempDir())...); out != "ok\n" {
					t.Errorf("on %s nodes: %s", nodes, out)
				}
			}
		})
	}
}

func TestFortranErrorNamesItsLineAndLosesNoOutput(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "log")
	out, code := attempt(t, nil, launch(t, 1, compileFortran(t, "mistake.f90", "-g"), log)...)
	wantText(t, out, "MPI_ERR_RANK", "mistake.f90:7 in halo::exchange")
	if written, err := os.ReadFile(log); code == 0 || string(written) != "last words\n" {
		t.Errorf("exit code %d, and the file has %q: %v", code, written, err)
	}
}

func TestEnvServesFortran(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "gfortran")
	testenv.Program(t, "cmake")
	testenv.Program(t, "pkg-config")
	out := inEnv(t, prefix(t), `
		mpif90 -o "$OUT/wrapped" testdata/fortran/ring.f && mpirun -np 3 "$OUT/wrapped"
		eval "gfortran -o \"\$OUT/plain\" testdata/fortran/ring.f $(pkg-config --cflags --libs mpi-fort)" && "$OUT/plain"
		command -v mpifort mpif77
		cmake -S testdata/fortran -B "$OUT"; cmake --build "$OUT"; cd "$OUT"; ctest -V`)
	wantText(t, out, "gompi, 3 ranks, sum 3", "gompi, 1 ranks, sum 0", "Found MPI_Fortran: "+prefix(t), "gompi, 2 ranks, sum 1")
}

func TestFortranIsLeftOutWithoutGfortran(t *testing.T) {
	t.Parallel()
	for compiler, want := range map[string]string{"": "GOMPI_FC is empty", "cc": "cc is another compiler"} {
		build := t.TempDir()
		out := run(t, []string{"GOMPI_FC=" + compiler}, "sh", "../../fortran/build.sh", build, "cc")
		if _, err := os.Stat(build + "/fortran"); !strings.Contains(out, want) || err == nil {
			t.Errorf("GOMPI_FC=%s: %v: %s", compiler, err, out)
		}
	}
	if out, code := attempt(t, []string{"GOMPI_FC=/no/gfortran"}, "sh", "../../fortran/build.sh", t.TempDir(), "cc"); code == 0 {
		t.Errorf("a compiler that was named and does not exist is no error: %s", out)
	}
}

// The program keeps MPICH's own Fortran library, which then calls gompi.
func TestFortranProgramForMPICHRunsOnGompi(t *testing.T) {
	t.Parallel()
	mpich, program := testenv.Peer(t, "MPICH"), filepath.Join(t.TempDir(), "ring")
	run(t, nil, testenv.Program(t, "gfortran"), "-I"+mpich+"/include", "-o", program, "testdata/fortran/ring.f",
		"-L"+mpich+"/lib", "-Wl,--disable-new-dtags,-rpath,"+mpich+"/lib", "-lmpifort", "-lmpi")
	wantText(t, run(t, nil, launch(t, 3, "--replace-mpi", program)...), "gompi, 3 ranks, sum 3")
}
