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

// These are the quick tests of the library with MPICH's ABI. internal/test/system/prebuilt runs programs on it.

// valuesProbe returns a program that compiles only against a header with the table's signatures, and that prints each
// constant whose value there is not the one in mpich.txt, or else in constants.txt.
func valuesProbe(table *abi.Table, sets []abi.ValueSet) string {
	// MPICH lacks these, or has a variable or a function in their place.
	otherwise := regexp.MustCompile(`^(ABI_\w+|FT|TYPECLASS_LOGICAL|UNWEIGHTED|WEIGHTS_EMPTY|T_PVAR_ALL_HANDLES|\w*DUP_FN|F(08)?_STATUS(ES)?_IGNORE)$`)
	var s strings.Builder
	s.WriteString("#include <mpi.h>\n#include <stddef.h>\n#include <stdio.h>\n")
	s.WriteString(`#define WANT(x, value) if ((int)(intptr_t)(x) != value) printf("%s is %d, not %d\n", #x, (int)(intptr_t)(x), value);` + "\n")
	for _, f := range table.Callbacks {
		fmt.Fprintf(&s, "typedef %s;\n", f.Declare(f.CName()))
	}
	for _, f := range table.Functions {
		fmt.Fprintf(&s, "#undef %s\n%s;\n", f.CName(), f.Declare(f.CName()))
	}
	values := map[string]int64{"sizeof(MPI_Status)": 20, "offsetof(MPI_Status, MPI_SOURCE)": 8, "offsetof(MPI_Status, MPI_TAG)": 12,
		"offsetof(MPI_Status, MPI_ERROR)": 16, "sizeof(MPI_Aint)": 8, "sizeof(MPI_Count)": 8, "sizeof(MPI_Offset)": 8}
	for _, section := range table.Sections {
		if base := section.Type.Base; section.Declares == "handle" {
			values["sizeof("+section.Type.Declare("")+")"] = map[bool]int64{true: 8, false: 4}[base == "File" || strings.HasPrefix(base, "T_")]
		}
		for _, c := range section.Constants {
			if !otherwise.MatchString(c.Name) {
				values[c.CName()] = c.Value
			}
		}
	}
	for _, set := range sets {
		for _, c := range set.Constants {
			values[c.CName()] = c.Value
		}
	}
	s.WriteString("int main(void) {\n")
	for name, value := range values {
		fmt.Fprintf(&s, "WANT(%s, %d)\n", name, int32(value))
	}
	return s.String() + fmt.Sprintf("puts(\"%d values\");\n}\n", len(values))
}

func TestValuesOfMPICHsABIMatchItsHeader(t *testing.T) {
	t.Parallel()
	sets, err := abi.LoadMPICH()
	if err != nil {
		t.Fatal(err)
	}
	source := filepath.Join(t.TempDir(), "probe.c")
	if err := os.WriteFile(source, []byte(valuesProbe(table(t), sets)), 0o644); err != nil {
		t.Fatal(err)
	}
	run(t, nil, testenv.Program(t, "cc"), "-I"+testenv.Peer(t, "MPICH")+"/include", "-o", source+".out", source)
	if out := run(t, nil, source+".out"); !regexp.MustCompile(`^[3-9]\d\d values\n$`).MatchString(out) {
		t.Error(out)
	}
}

// dynamicSymbols returns the names that a library exports, and those that it imports.
func dynamicSymbols(t *testing.T, path string) (exports, imports map[string]bool) {
	t.Helper()
	f, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	symbols, err := f.DynamicSymbols()
	if err != nil {
		t.Fatal(err)
	}
	exports, imports = map[string]bool{}, map[string]bool{}
	for _, s := range symbols {
		exports[s.Name], imports[s.Name] = s.Section != elf.SHN_UNDEF, s.Section == elf.SHN_UNDEF
	}
	return exports, imports
}

func TestTranslationExportsWhatMPICHsUsersImport(t *testing.T) {
	t.Parallel()
	lib := testenv.Peer(t, "MPICH") + "/lib/"
	ours, _ := dynamicSymbols(t, prefix(t)+"/lib/gompi/mpich/libgompi_mpich.so")
	theirs, _ := dynamicSymbols(t, lib+"libmpi.so.12")
	_, fortran := dynamicSymbols(t, lib+"libmpifort.so.12")
	_, cxx := dynamicSymbols(t, lib+"libmpicxx.so.12")
	public := regexp.MustCompile(`^(P?MPIX?_|MPIR_Dup_fn)`)
	for name, exported := range theirs {
		if exported && !ours[name] && (public.MatchString(name) || fortran[name] || cxx[name]) {
			t.Errorf("%s is missing", name)
		}
	}
	for _, f := range table(t).Functions {
		if f.Area != "Attributes of Fortran" && (!ours[f.CName()] || !ours["P"+f.CName()]) {
			t.Errorf("%s of the table is missing", f.CName())
		}
	}
	for name, exported := range ours {
		if exported && !regexp.MustCompile(`^P?MPI[XRI]?_`).MatchString(name) {
			t.Errorf("%s is exported", name)
		}
	}
}

// compileWithPeer builds hello.c with another library's mpicc. DT_RPATH then names that library's folder.
func compileWithPeer(t *testing.T, peer string) string {
	t.Helper()
	testenv.Program(t, "cc")
	out, home := filepath.Join(t.TempDir(), "program"), testenv.Peer(t, peer)
	run(t, []string{"MPICH_CC=cc", "OMPI_CC=cc"}, home+"/bin/mpicc", "-Wl,--disable-new-dtags,-rpath,"+home+"/lib", "-o", out, "testdata/hello.c")
	return out
}

func TestReplaceMPI(t *testing.T) {
	t.Parallel()
	theirs, ours := compileWithPeer(t, "MPICH"), compile(t, "hello.c")
	wantText(t, run(t, nil, launch(t, 3, "--replace-mpi", theirs)...), "library gompi, 3 ranks, sum 3")
	wantText(t, run(t, nil, launch(t, 2, "--replace-mpi", "sh", "-c", `"$0"`, theirs, ":", "-np", "2", ours)...), "library gompi, 4 ranks, sum 6")
}

func TestOpenMPIsBinaryIsRefused(t *testing.T) {
	t.Parallel()
	program := compileWithPeer(t, "OPENMPI")
	for want, arguments := range map[string][]string{
		"is built for Open MPI (it needs libmpi.so.40)": {program},
		"run its build for MPICH":                       {"--replace-mpi", program},
		"gompirun cannot join the ranks":                {"env", program},
		"has loaded Open MPI":                           {"--replace-mpi", "env", program},
	} {
		out, code := attempt(t, nil, isolated(t, launch(t, 2, arguments...)...)...)
		if wantText(t, out, want); code == 0 || strings.Contains(out, "ranks, sum") {
			t.Errorf("%q ran: exit code %d\n%s", arguments, code, out)
		}
	}
}
