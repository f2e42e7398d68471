//go:build system && linux

package prebuilt

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gompi/gompi/internal/test/testenv"
	"github.com/gompi/gompi/internal/test/testnet"
)

// The C library's own programs call nearly every function, and check the results by the names of the constants.
func TestLibrarysProgramsPassWithMPICHsHeader(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob(programs + "/programs/*.c")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found %v: %v", paths, err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			// MPICH lacks some of gompi's names. These are left for the translation to define, or have gompi's values.
			lib := prefix + "/lib/gompi/mpich"
			program := compile(t, "mpicc", path, "-DMPIX_FT=599", "-DMPIX_TYPECLASS_LOGICAL=191", "-L"+lib, "-Wl,-rpath,"+lib, "-lgompi_mpich", "-lm")
			wantOK(t, replaced("-np", "4", program))
		})
	}
}

// These programs pass on MPICH itself, which shows that they expect the right things.
func TestWhatOnlyMPICHHas(t *testing.T) {
	t.Parallel()
	for source, wrapper := range map[string]string{"translation.c": "mpicc", "bindings.cpp": "mpicxx"} {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			program := compile(t, wrapper, "testdata/"+source)
			wantOK(t, isolated(t, gompirun("-np", "2", program, "MPICH")))
			wantOK(t, replaced("-np", "2", program, "gompi"))
		})
	}
}

func TestReportsNameTheProgramsLine(t *testing.T) {
	t.Parallel()
	command := replaced("-np", "2", "--on-deadlock", "abort", compile(t, "mpicc", "testdata/deadlock.c"))
	out, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	if err == nil {
		t.Error("the job succeeded")
	}
	wantText(t, string(out), "deadlock", "MPI_Recv", "deadlock.c:3", "wait_for_ever")
}

func TestProfilersKeepTheirCalls(t *testing.T) {
	t.Parallel()
	const report = "profiler saw 1 allreduce"
	profiler, hello := compile(t, "mpicc", "-shared", "-fPIC", programs+"/profiler.c"), programs+"/hello.c"
	wantText(t, run(t, replaced("-np", "2", compile(t, "mpicc", hello, profiler))...), report, "library gompi, 2 ranks")
	wantText(t, run(t, replaced("-np", "2", "-x", "LD_PRELOAD="+profiler, compile(t, "mpicc", hello))...), report, "library gompi, 2 ranks")
}

// The other hosts have neither gompi nor MPICH.
func TestLibrariesAreCopiedToEveryHost(t *testing.T) {
	t.Parallel()
	program := compile(t, "mpicc", programs+"/hello.c")
	c := testnet.Start(t, testnet.Options{Hosts: 2, SSH: true, Hide: []string{prefix, testenv.Peer(t, "MPICH")}})
	command := replaced("-H", c.HostList(2), "--preload-binary", program)
	out, err := c.Head.Run(command[0], command[1:]...)
	if err != nil {
		t.Fatal(err, out)
	}
	wantText(t, out, "library gompi, 4 ranks, sum 6")
}

func TestWithoutTheLibrary(t *testing.T) {
	t.Parallel()
	alone := filepath.Join(t.TempDir(), "gompirun")
	run(t, "cp", prefix+"/bin/gompirun", alone)
	out, err := exec.Command(alone, "--replace-mpi", "-np", "1", "true").CombinedOutput()
	if err == nil {
		t.Error("the job succeeded")
	}
	wantText(t, string(out), "--replace-mpi needs the C library", "make install")
}

// conda-forge's Python loads MPICH's library only as it imports a module.
func TestPython(t *testing.T) {
	t.Parallel()
	python := testenv.Peer(t, "PYTHON") + "/bin/python"
	for _, script := range []string{"messages.py", "hdf5.py"} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			wantOK(t, slices.Concat(replaced("-np", "4", "--virtual-nodes", "2"), []string{python, "-m", "mpi4py", "testdata/" + script, t.TempDir()}))
		})
	}
}
