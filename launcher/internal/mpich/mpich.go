// Package mpich is the launcher's side of running programs that were built for another MPI library: where the
// libraries that stand in for MPICH's are, and how a rank comes to load them. It starts no process.
//
// A program's DT_RPATH comes before LD_LIBRARY_PATH, so only preloading replaces its library. The loader
// then takes the preloaded one for any later dependency with the same soname, as when Python imports a module.
// What is preloaded is empty, and depends on the real library. That so comes after the program's own
// libraries in the search for symbols, and a profiler or libmpi_abi among those keeps its calls.
package mpich

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Files are the libraries that a host needs, under the lib folder of an installation. The first two are preloaded.
var Files = []string{"gompi/mpich/libmpi.so.12", "gompi/mpich/libmpich.so.12", "gompi/mpich/libgompi_mpich.so", "libmpi_abi.so.1"}

// Find returns the lib folder of the installation that this executable belongs to.
func Find() (string, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return "", err
	}
	dir := filepath.Join(filepath.Dir(self), "../lib")
	for _, name := range Files {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			return "", fmt.Errorf("--replace-mpi needs the C library, which \"make install\" puts beside %s: %w", self, err)
		}
	}
	return dir, nil
}

// CanPreload reports whether LD_PRELOAD can name a file in dir. The loader splits it at spaces and colons, and expands $.
func CanPreload(dir string) bool { return !strings.ContainsAny(dir, " :$") }

// Preload returns the value of LD_PRELOAD for the libraries in dir. The earlier ones stay first, since they may be profilers.
func Preload(dir, earlier string) string {
	return strings.TrimPrefix(strings.Join([]string{earlier, filepath.Join(dir, Files[0]), filepath.Join(dir, Files[1])}, ":"), ":")
}

// openMPILibraries begin the sonames of Open MPI's libraries for C and Fortran, since its version 2.
var openMPILibraries = []string{"libmpi.so.20", "libmpi.so.40", "libmpi_mpifh.so.", "libmpi_usempi"}

// OpenMPIVariable and OpenMPIRefusal stop the programs that RefuseOpenMPI cannot see: those that a script starts, or
// that load Open MPI later, as Python does. Its MPI_Init fails, and prints this as the component that it did not find.
const (
	OpenMPIVariable = "OMPI_MCA_pml"
	OpenMPIRefusal  = "none: gompirun cannot join the ranks of a program built for Open MPI; use its build for MPICH and --replace-mpi"
)

// RefuseOpenMPI returns an error if an executable is linked with Open MPI. That cannot join a job of gompirun's, and each
// rank would run as a world of one.
func RefuseOpenMPI(path string) error {
	f, err := elf.Open(path)
	if err != nil {
		return nil //nolint:nilerr // It is a script, or starting it will tell what is wrong.
	}
	defer f.Close()
	libraries, _ := f.ImportedLibraries() // a static program has none
	for _, library := range libraries {
		if slices.ContainsFunc(openMPILibraries, func(prefix string) bool { return strings.HasPrefix(library, prefix) }) {
			return fmt.Errorf("%s is built for Open MPI (it needs %s), whose ranks cannot find each other under gompirun: "+
				"build it with gompicc, run its build for MPICH with --replace-mpi, or use Open MPI's mpirun", filepath.Clean(path), library)
		}
	}
	return nil
}
