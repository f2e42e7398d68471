// Package env is the tool "gompi env". It prints the shell commands that make gompi the MPI
// library of a shell. It only names the folder that "make install" fills with the names that
// every MPI library has, such as mpicc and libmpi.so; a file added there needs no change here.
package env

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"
)

// commonNames is that folder, under the prefix. It has its own bin, include and lib.
const commonNames = "lib/gompi"

// Command returns the tool.
func Command() *cli.Command {
	return &cli.Command{
		Name:        "env",
		Usage:       "print the shell commands that make gompi the shell's MPI library",
		Description: `After eval "$(gompi env)", mpicc, mpicxx, mpifort, mpirun and mpiexec are gompi's, and so is what pkg-config, -lmpi and <mpi.h> find.`,
		Action:      run,
	}
}

func run(c *cli.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	self, err = filepath.EvalSymlinks(self)
	if err != nil {
		return err
	}
	root := filepath.Join(filepath.Dir(self), "..", commonNames)
	if _, err := os.Stat(root + "/bin/mpicc"); err != nil {
		return fmt.Errorf("%s was installed without the C library, which \"make install\" adds: %w", self, err)
	}
	if strings.Contains(root, ":") {
		return fmt.Errorf("%s cannot be on the PATH, because it has a colon; move the installation", root)
	}
	_, err = io.WriteString(c.App.Writer, script(root))
	return err
}

func script(root string) string {
	lib := root + "/lib"
	s := prepend("PATH", root+"/bin", ":") +
		prepend("PKG_CONFIG_PATH", lib+"/pkgconfig", ":") +
		prepend("CPATH", root+"/include", ":") +
		prepend("LIBRARY_PATH", lib, ":") +
		// A run path, unlike LD_LIBRARY_PATH, also holds for a rank on another host.
		prepend("LD_RUN_PATH", lib, ":")
	// The linker ignores LD_RUN_PATH if any cgo package names a run path, so cgo gets a flag too. That also
	// keeps Go from reusing packages compiled for another MPI library: its cache looks at no other variable here.
	// Go cannot pass on a flag with a character that needs escaping.
	if quoted := strconv.Quote(lib); quoted == `"`+lib+`"` {
		s += prepend("CGO_LDFLAGS", "-Xlinker -rpath -Xlinker "+quoted, " ")
	}
	return s
}

// prepend returns a command that puts item first in a list, unless it is there already. It adds no
// empty item, which in a path would stand for the working directory.
func prepend(variable, item, separator string) string {
	return fmt.Sprintf(`case "${%[1]s-}%[2]s" in %[3]s*) ;; *) export %[1]s=%[4]s"${%[1]s:+%[2]s$%[1]s}" ;; esac;`+"\n",
		variable, separator, quote(item+separator), quote(item))
}

// quote returns text as one word of a POSIX shell.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
