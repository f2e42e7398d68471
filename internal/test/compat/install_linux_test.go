//go:build system

package compat

import (
	"debug/elf"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/test/testenv"
)

// installScript runs after an installation into stage/opt.
const installScript = `
	$MAKE -n >/dev/null
	$MAKE -n all commands library install generate clean >/dev/null
	mkdir -p built/bin built/lib && touch built/bin/gompi built/bin/gompirun built/lib/libmpi_abi.so.1 && $MAKE clean BUILD="$PWD/built" && find built -type f
	ls "$BUILD/lib/libmpi_abi.so.1" >/dev/null
	readlink stage/opt/lib/libmpi_abi.so
	grep -E '^(Cflags|Libs):' stage/opt/lib/pkgconfig/gompi.pc
	gompicc -show
	gompicc -showme -O2 a.c
	gompicc --showme a.c
	gompicc -showme:compile
	gompicc --showme:compile
	gompicc -showme:link
	gompicc --showme:link
	for option in -c -E -S -M -MM -fsyntax-only; do gompicc -show $option a.c; done
	GOMPI_CC='echo cc' gompicc a.c
	gompicxx -show a.cc
	GOMPI_CXX='echo c++' gompicxx a.cc`

// Two spellings of the same options for the linker. The first release's gompi.pc had the one that cgo refuses.
const (
	joinedLinkerFlags = "-Wl,--enable-new-dtags,-rpath,${libdir} -lmpi_abi"
	splitLinkerFlags  = "-Wl,-rpath,${libdir} -lmpi_abi -Wl,--enable-new-dtags"
)

func TestInstallation(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "make")
	testenv.Program(t, "cc")
	testenv.Program(t, "gfortran")
	sh := newShell(t)
	source, err := filepath.Abs(root)
	must(t, err)
	sh.dir, err = filepath.EvalSymlinks(sh.dir) // as gompicc does
	must(t, err)
	must(t, os.Symlink(source, sh.dir+"/source"))
	sh.env = []string{"MAKE=make -s -C source", "BUILD=" + scratch, "PATH=" + sh.dir + "/stage/opt/bin:" + os.Getenv("PATH")}
	sh.output(`$MAKE install DESTDIR="$PWD/stage" PREFIX=/opt BUILD="$BUILD" LOAD_ADDRESS=0`)

	f := sh.transcript(installScript)
	for i := range f {
		f[i] = strings.ReplaceAll(f[i], sh.dir+"/stage/opt", "PREFIX")
		f[i] = strings.Replace(f[i], splitLinkerFlags, joinedLinkerFlags, 1)
	}
	for path := range strings.Lines(sh.output("cd stage/opt && find . ! -type d")) {
		f.addf("file %s", path)
	}
	f.cover(t, "install.txt")
	libraryFacts(t, sh.dir+"/stage/opt/lib/libmpi_abi.so.1").cover(t, "library.txt")
}

func libraryFacts(t *testing.T, path string) (f facts) {
	library, err := elf.Open(path)
	must(t, err)
	defer library.Close()
	soname, err := library.DynString(elf.DT_SONAME)
	must(t, err)
	f.addf("soname %s", strings.Join(soname, " "))
	symbols, err := library.DynamicSymbols()
	must(t, err)
	for _, s := range symbols {
		if s.Section != elf.SHN_UNDEF && s.Name != "" {
			f.addf("%s %v", s.Name, elf.ST_TYPE(s.Info))
		}
	}
	return f
}
