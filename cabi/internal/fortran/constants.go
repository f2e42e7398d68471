package main

import (
	"fmt"
	"strings"

	"github.com/gompi/gompi/cabi/internal/abi"
)

// The lines of this file are valid in fixed form too. Every kind is explicit, so that they mean the same under -fdefault-integer-8.
const indent = "      "

// markers are the constants that Fortran passes by address, in the order of struct markers in cabi/fortran/bindings.h.
var markers = []struct{ name, declaration, f08Declaration string }{
	{"MPI_BOTTOM", "integer(4) :: %s", ""},
	{"MPI_IN_PLACE", "integer(4) :: %s", ""},
	{"MPI_BUFFER_AUTOMATIC", "integer(4) :: %s", "integer(4), target :: %s"},
	{"MPI_ERRCODES_IGNORE", "integer(4) :: %s(1)", ""},
	{"MPI_UNWEIGHTED", "integer(4) :: %s(1)", ""},
	{"MPI_WEIGHTS_EMPTY", "integer(4) :: %s(1)", ""},
	{"MPI_STATUS_IGNORE", "integer(4) :: %s(MPI_STATUS_SIZE)", "type(MPI_Status), target :: %s"},
	{"MPI_STATUSES_IGNORE", "integer(4) :: %s(MPI_STATUS_SIZE, 1)", "type(MPI_Status), target :: %s(1)"},
	{"MPI_ARGV_NULL", "character :: %s(1)", ""},
	{"MPI_ARGVS_NULL", "character :: %s(1, 1)", ""},
}

// handleSections returns the types of handles that Fortran has.
func handleSections(table *abi.Table) (sections []abi.Section) {
	for _, s := range table.Sections {
		if s.Declares == "handle" && !strings.HasPrefix(s.Type.Base, "T_") {
			sections = append(sections, s)
		}
	}
	return sections
}

func (t *text) parameter(kind int, name string, value int64) {
	t.line(indent+"integer(%d), parameter :: %s = %d", kind, name, value)
}

// numbers declares the constants that are the same in all three bindings.
func (t *text) numbers(table *abi.Table) {
	t.parameter(4, "MPI_INTEGER_KIND", 4)
	for _, kind := range []string{"ADDRESS", "COUNT", "OFFSET"} {
		t.parameter(4, "MPI_"+kind+"_KIND", 8)
	}
	// MPI 3.0 removed these, and no call returns them. Old programs still compare with them.
	for i, constructor := range []string{"HVECTOR", "HINDEXED", "STRUCT"} {
		t.parameter(4, "MPI_COMBINER_"+constructor+"_INTEGER", int64(-101-i))
	}
	for _, s := range table.Sections {
		for _, c := range s.Constants {
			switch {
			case s.Type == abi.Type{Base: "Offset"}:
				t.parameter(8, c.CName(), c.Value)
			case s.Type != abi.Type{Base: "int"}, strings.HasPrefix(c.Name, "T_"):
			case c.Name == "F_STATUS_SIZE":
				t.parameter(4, "MPI_STATUS_SIZE", c.Value)
			case strings.HasPrefix(c.Name, "F_"): // an index of a status
				t.parameter(4, "MPI_"+c.Name[len("F_"):], c.Value+1)
			case strings.HasPrefix(c.Name, "MAX_"): // C counts a null byte
				t.parameter(4, c.CName(), c.Value-1)
			default:
				t.parameter(4, c.CName(), c.Value)
			}
		}
	}
}

// constants declares those that differ between mpi_f08 and the others.
func (t *text) constants(table *abi.Table, f08 bool) {
	for _, name := range []string{"MPI_SUBARRAYS_SUPPORTED", "MPI_ASYNC_PROTECTS_NONBLOCKING"} {
		t.line(indent+"logical, parameter :: %s = .%t.", name, f08)
	}
	for _, s := range handleSections(table) {
		for _, c := range s.Constants {
			if f08 {
				t.line(indent+"type(MPI_%s), parameter :: %s = MPI_%[1]s(%[3]d)", s.Type.Base, c.CName(), c.Value)
			} else {
				t.parameter(4, c.CName(), c.Value)
			}
		}
	}
	for _, m := range markers {
		if f08 && m.f08Declaration != "" {
			m.declaration = m.f08Declaration
		}
		t.line(indent+"%s\n"+indent+"common /gompi_markers/ %s", fmt.Sprintf(m.declaration, m.name), m.name)
	}
	for _, s := range table.Sections {
		for _, c := range s.Constants {
			switch {
			case !strings.Contains(s.Type.Base, "_function"):
			case f08 && !onlyMPI1(s.Type.Base):
				t.line(indent+"procedure(MPI_%s) :: %s", s.Type.Base, c.CName())
			case !f08 && !strings.HasSuffix(s.Type.Base, "_c"):
				t.line(indent+"external %s", c.CName())
			}
		}
	}
}

// onlyMPI1 reports whether a type of callback belongs to MPI_KEYVAL_CREATE, which mpi_f08 does not have.
func onlyMPI1(callback string) bool {
	return callback == "Copy_function" || callback == "Delete_function"
}

func includeFile(table *abi.Table, procedures []procedure) (t text) {
	t.line("! %s\n! MPI 5.0 for Fortran in fixed or free form, as gompi provides it.", notice)
	t.numbers(table)
	t.constants(table, false)
	for _, p := range procedures {
		if p.isFunction() {
			t.line(indent+"%s, external :: %s, P%[2]s", resultType(p), p.CName())
		}
	}
	return t
}
