//go:build system && linux && !race

package installed

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gompi/gompi/cabi/internal/abi"
	"github.com/gompi/gompi/internal/test/testenv"
)

func table(t *testing.T) *abi.Table {
	t.Helper()
	table, err := abi.Load()
	if err != nil {
		t.Fatal(err)
	}
	return table
}

// compileWithMPICH builds a source file with MPICH's wrapper for the standard ABI.
func compileWithMPICH(t *testing.T, source string) string {
	t.Helper()
	testenv.Program(t, "cc")
	out := filepath.Join(t.TempDir(), "program")
	run(t, []string{"MPICH_CC=cc"}, testenv.Peer(t, "MPICH")+"/bin/mpicc_abi", "-Werror", "-o", out, source)
	return out
}

func libraryPath(prefix string) []string { return []string{"LD_LIBRARY_PATH=" + prefix + "/lib"} }

// probe returns a program that prints every constant and layout of the standard ABI, and
// compiles only against a header that agrees with the table's types and signatures.
func probe(table *abi.Table) string {
	var s strings.Builder
	s.WriteString("#include <mpi.h>\n#include <stddef.h>\n#include <stdio.h>\n")
	s.WriteString(`#define SHOW(x) printf("%s = %lld\n", #x, (long long)(intptr_t)(x));` + "\n")
	for _, f := range table.Callbacks {
		fmt.Fprintf(&s, "typedef %s;\n", f.Declare("MPI_"+f.Name))
	}
	for _, f := range table.Functions {
		if !f.Extension {
			fmt.Fprintf(&s, "%s;\n%s;\n", f.Declare(f.CName()), f.Declare("P"+f.CName()))
		}
	}
	s.WriteString("int main(void) {\n")
	for _, section := range table.Sections {
		if section.Extension {
			continue
		}
		name := section.Type.Declare("")
		if section.Declares == "handle" && !strings.HasPrefix(name, "MPI_T_") {
			fmt.Fprintf(&s, "SHOW(__builtin_types_compatible_p(%s, struct MPI_ABI_%s *))\n", name, section.Type.Base)
		}
		fmt.Fprintf(&s, "SHOW(sizeof(%s))\n", name)
		for _, c := range section.Constants {
			fmt.Fprintf(&s, "SHOW(MPI_%s) SHOW(__builtin_types_compatible_p(__typeof__(MPI_%[1]s), %s))\n", c.Name, name)
		}
	}
	for _, name := range []string{"MPI_Aint", "MPI_Count", "MPI_Offset", "MPI_Status"} {
		fmt.Fprintf(&s, "SHOW(sizeof(%s)) SHOW(_Alignof(%[1]s))\n", name)
	}
	for _, field := range []string{"MPI_SOURCE", "MPI_TAG", "MPI_ERROR"} {
		fmt.Fprintf(&s, "SHOW(offsetof(MPI_Status, %s))\n", field)
	}
	return s.String() + "}\n"
}

func TestConstantsLayoutsAndSignaturesMatchMPICH(t *testing.T) {
	t.Parallel()
	mpich, source := testenv.Peer(t, "MPICH"), filepath.Join(t.TempDir(), "probe.c")
	if err := os.WriteFile(source, []byte(probe(table(t))), 0o644); err != nil {
		t.Fatal(err)
	}
	run(t, nil, prefix(t)+"/bin/gompicc", "-Werror", "-o", source+".out", source)
	ours := strings.Split(run(t, nil, source+".out"), "\n")
	theirs := strings.Split(run(t, libraryPath(mpich), compileWithMPICH(t, source)), "\n")
	if len(ours) != len(theirs) || len(ours) < 700 {
		t.Fatalf("%d facts here and %d with MPICH", len(ours), len(theirs))
	}
	for i := range ours {
		if ours[i] != theirs[i] {
			t.Errorf("%s, but with MPICH %s", ours[i], theirs[i])
		}
	}
}

func TestHeaderLacksNoNameOfMPICHs(t *testing.T) {
	t.Parallel()
	const names = `\bP?MPI_\w+`
	preprocess := func(env []string, compiler string) []string {
		return regexp.MustCompile(names).FindAllString(run(t, env, compiler, "-E", "-dD", "-P", "testdata/hello.c"), -1)
	}
	ours := map[string]bool{}
	for _, name := range preprocess(nil, prefix(t)+"/bin/gompicc") {
		ours[name] = true
	}
	private := regexp.MustCompile(`^MPI_(ABI|H_ABI|ABI_(Aint|Count|Offset)|T_\w+_t)$`)
	for _, name := range preprocess([]string{"MPICH_CC=cc"}, testenv.Peer(t, "MPICH")+"/bin/mpicc_abi") {
		if !ours[name] && !private.MatchString(name) {
			t.Errorf("mpi.h lacks %s", name)
		}
	}
}

func TestExportsAreExactlyTheABI(t *testing.T) {
	t.Parallel()
	library := openLibrary(t)
	if name, err := library.DynString(elf.DT_SONAME); err != nil || len(name) != 1 || name[0] != "libmpi_abi.so.1" {
		t.Errorf("soname %q: %v", name, err)
	}
	want := map[string]elf.SymBind{"gompi_add_layer": elf.STB_GLOBAL, "gompi_let_layer_switch": elf.STB_GLOBAL}
	for _, f := range table(t).Functions {
		want[f.CName()], want["P"+f.CName()] = elf.STB_WEAK, elf.STB_GLOBAL
	}
	for _, section := range table(t).Sections {
		for _, c := range section.Constants {
			if section.Declares == "variable" {
				want[c.CName()] = elf.STB_GLOBAL
			}
		}
	}
	symbols, err := library.DynamicSymbols()
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range symbols {
		if s.Section == elf.SHN_UNDEF || elf.ST_BIND(s.Info) == elf.STB_LOCAL {
			continue
		}
		if binding, ok := want[s.Name]; !ok || binding != elf.ST_BIND(s.Info) {
			t.Errorf("exports %s as %v", s.Name, elf.ST_BIND(s.Info))
		}
		delete(want, s.Name)
	}
	if len(want) > 0 {
		t.Errorf("does not export %v", want)
	}
}

func TestMPICHsBinaryRunsHere(t *testing.T) {
	t.Parallel()
	program := compileWithMPICH(t, "testdata/hello.c")
	wantText(t, run(t, libraryPath(prefix(t)), launch(t, 3, program)...), "library gompi", "3 ranks, sum 3")
}

// isolated gives a command a network of its own, since other libraries listen on every interface that they find.
func isolated(t *testing.T, command ...string) []string {
	t.Helper()
	testenv.Root(t)
	return append([]string{testenv.Program(t, "unshare"), "-n", "sh", "-c", `"$0" link set lo up && exec "$@"`, testenv.Program(t, "ip")}, command...)
}

func TestOurBinaryRunsOnMPICH(t *testing.T) {
	t.Parallel()
	mpich := testenv.Peer(t, "MPICH")
	out := run(t, nil, isolated(t, "env", libraryPath(mpich)[0], mpich+"/bin/mpiexec", "-launcher", "fork", "-hosts", "127.0.0.1", "-n", "2", compile(t, "hello.c"))...)
	wantText(t, out, "library MPICH", "2 ranks, sum 1")
}
