package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gompi/gompi/cabi/internal/abi"
)

const headerStart = `/* %s */
/* The MPI 5.0 standard ABI, as gompi provides it. */
#ifndef GOMPI_MPI_H
#define GOMPI_MPI_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef intptr_t MPI_Aint;
typedef int64_t MPI_Offset;
typedef int64_t MPI_Count;
typedef struct { int MPI_SOURCE, MPI_TAG, MPI_ERROR, MPI_internal[5]; } MPI_Status;

/* Not part of the ABI. Fortran's statuses have the layout of C's. */
typedef int MPI_Fint;
typedef struct { MPI_Fint MPI_SOURCE, MPI_TAG, MPI_ERROR, MPI_internal[5]; } MPI_F08_status;

/* Nor are ROMIO's names from before files had ordinary requests. */
#define MPIO_USES_MPI_REQUEST
#define MPIO_Request MPI_Request
#define MPIO_Test MPI_Test
#define MPIO_Wait MPI_Wait`

const headerEnd = `
#ifdef __cplusplus
}
#endif

#endif`

func (p *program) header() []byte {
	var t text
	t.line(headerStart, notice)
	for _, s := range p.Sections {
		t.line("")
		t.section(s)
	}
	t.line("")
	for _, f := range p.Callbacks {
		t.line("typedef %s;", f.Declare(f.CName()))
	}
	for _, prefix := range []string{"", "P"} {
		area := ""
		for _, f := range p.Functions {
			if f.Area != area {
				area = f.Area
				t.line("\n/* %s */", area)
			}
			t.line("%s;", f.Declare(prefix+f.CName()))
		}
	}
	t.line(headerEnd)
	return t
}

func (t *text) section(s abi.Section) {
	name := s.Type.Declare("")
	switch s.Declares {
	case "enum":
		var members []string
		for _, c := range s.Constants {
			members = append(members, fmt.Sprintf("    MPI_%s = %d", c.Name, c.Value))
		}
		t.line("typedef enum %s {\n%s\n} %[1]s;", name, strings.Join(members, ",\n"))
		return
	case "typedef":
		t.line("typedef int %s;", name)
	case "handle": // The tag is part of the ABI: C++ mangles it into names.
		t.line("typedef struct MPI_ABI_%s *%s;", s.Type.Base, name)
	}
	for _, c := range s.Constants {
		switch {
		case s.Declares == "variable":
			t.line("extern %s;", s.Type.Declare(c.CName()))
		case name != "int":
			t.line("#define %s ((%s)%d)", c.CName(), name, c.Value)
		case c.Value < 0:
			t.line("#define %s (%d)", c.CName(), c.Value)
		default:
			t.line("#define %s %d", c.CName(), c.Value)
		}
	}
}

// shim returns the C functions. Each widens its arguments into an array of
// integers and enters Go with its own number.
func (p *program) shim() []byte {
	var t text
	t.line("// %s\n\n//go:build cgo && linux\n\n#include \"native.h\"\n", notice)
	most := slices.MaxFunc(p.Functions, func(a, b abi.Function) int { return len(a.Params) - len(b.Params) })
	t.line("_Static_assert(MAX_ARGUMENTS == %d, \"MPI_%s\");\n", len(most.Params), most.Name)
	t.line("const char *const gompi_function_names[] = {")
	for _, f := range p.Functions {
		t.line("    %q,", "MPI_"+f.Name)
	}
	t.line("};\n")
	for id, f := range p.Functions {
		if p.native[f.Name] {
			continue
		}
		var names []string
		body := "("
		for i, param := range f.Params {
			names = append(names, param.Name)
			body += fmt.Sprintf("PUT(%d, %s), ", i, param.Name)
		}
		body += fmt.Sprintf("gompi_enter(%d))", id)
		switch {
		case isConversion(f):
			body = fmt.Sprintf("(%s)(intptr_t)%s", f.Result.Declare(""), names[0])
		case p.triedInC[f.Name]:
			body = fmt.Sprintf("try_%s(%s) ? MPI_SUCCESS : %s", f.Name, strings.Join(names, ", "), body)
		}
		t.line("%s { return %s; }\nALIAS(%s);", f.Declare("P"+f.CName()), body, f.CName())
	}
	t.variables(p.Sections)
	return t
}

func (t *text) variables(sections []abi.Section) {
	for _, s := range sections {
		if s.Declares != "variable" {
			continue
		}
		for _, c := range s.Constants {
			t.line("%s = (%s)%d;", s.Type.Declare(c.CName()), s.Type.Declare(""), c.Value)
		}
	}
}

// isConversion reports whether f turns a handle into an int or back. That is a cast, since every handle fits in 31 bits.
func isConversion(f abi.Function) bool {
	_, verb, _ := strings.Cut(f.Name, "_")
	return len(f.Params) == 1 && slices.Contains([]string{"toint", "fromint", "c2f", "f2c"}, verb)
}
