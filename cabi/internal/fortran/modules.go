package main

import (
	"slices"
	"strings"

	"github.com/gompi/gompi/cabi/internal/abi"
)

// typesModule returns what the two modules share. It is the only one that has code.
func typesModule(table *abi.Table) (t text) {
	t.line("! %s\nmodule gompi_types\nimplicit none", notice)
	t.numbers(table)
	t.line(`type, bind(C) :: MPI_Status
  integer(4) :: MPI_SOURCE, MPI_TAG, MPI_ERROR
  integer(4), private :: internal(MPI_STATUS_SIZE - 3)
end type`)
	var functions text
	for _, s := range handleSections(table) {
		t.line("type, bind(C) :: MPI_%s\n  integer(4) :: MPI_VAL\nend type", s.Type.Base)
		for _, c := range [][2]string{{"==", "equals"}, {"/=", "differs"}} {
			name := "gompi_" + s.Type.Base + "_" + c[1]
			t.line("private :: %s\ninterface operator(%s)\n  module procedure %[1]s\nend interface", name, c[0])
			functions.line(`elemental logical function %s(a, b)
  type(MPI_%s), intent(in) :: a, b
  %[1]s = a%%MPI_VAL %[3]s b%%MPI_VAL
end function`, name, s.Type.Base, c[0])
		}
	}
	t.line("contains\n%send module", functions)
	return t
}

const moduleStart = `! %s
module %s
use, intrinsic :: iso_c_binding, only: c_ptr
use gompi_types
implicit none
private :: c_ptr
interface
subroutine MPI_Sizeof_f08ts(x, size, ierror)
  type(*), dimension(..) :: x
  integer(4), intent(out) :: size
  integer(4), optional, intent(out) :: ierror
end
end interface`

// syncReg is MPI_F_SYNC_REG, which C does not have.
var syncReg = procedure{
	Function:  abi.Function{Prefix: "MPI_", Name: "F_sync_reg"},
	arguments: []argument{{Param: abi.Param{Name: "buf"}, role: buffer}},
	inMPI:     true, inF08: true,
}

// mpiModule has no generic procedures where one form serves, so an array may have any rank, as with mpif.h.
func mpiModule(table *abi.Table, procedures []procedure) (t text) {
	t.line(moduleStart, notice, "mpi")
	t.generic("MPI_Sizeof", "MPI_Sizeof_f08ts")
	t.constants(table, false)
	for _, p := range append(slices.Clone(procedures), syncReg) {
		if !p.inMPI {
			continue
		}
		name := p.CName()
		if !p.hasPointerForm() {
			t.line("interface\n%send interface\nprocedure(%s) :: P%[2]s", p.body(name, p.declarations(false)), name)
			continue
		}
		// A generic name may be that of a specific procedure only if it has that one's interface body.
		declarations := p.declarations(false)
		withPointer := slices.Clone(declarations)
		withPointer[slices.IndexFunc(p.dummies(), func(a argument) bool { return a.role == pointer })] = "type(c_ptr) :: baseptr"
		for _, name := range []string{name, "P" + name} {
			t.line("interface %s\n%s%send interface", name, p.body(name, declarations), p.body(name+"_cptr", withPointer))
		}
	}
	t.line("end module")
	return t
}

func f08Module(table *abi.Table, procedures []procedure) (t text) {
	t.line(moduleStart, notice, "mpi_f08")
	t.generic("MPI_Sizeof", "MPI_Sizeof_f08ts")
	t.line("abstract interface")
	for _, f := range table.Callbacks {
		if strings.Contains(f.Name, "_function") && !strings.HasPrefix(f.Name, "T_") && !onlyMPI1(f.Name) {
			t.callback(table, f)
		}
	}
	t.line("end interface")
	t.constants(table, true)
	for _, p := range append(slices.Clone(procedures), syncReg) {
		if !p.inF08 {
			continue
		}
		t.line("interface\n%send interface", p.body(p.f08Name(), p.declarations(true)))
		generic := p.CName()
		if p.Large && !p.has(callback) { // Fortran cannot tell two procedures apart by the types of their callbacks.
			generic = strings.TrimSuffix(generic, "_c")
		}
		t.generic(generic, p.f08Name())
	}
	t.line("end module")
	return t
}

// generic adds a specific procedure to a generic one, and does the same for their PMPI names.
func (t *text) generic(generic, specific string) {
	t.line("procedure(%s) :: P%[1]s", specific)
	for _, prefix := range []string{"", "P"} {
		t.line("interface %s%s\n  procedure %[1]s%[3]s\nend interface", prefix, generic, specific)
	}
}

// callback writes the abstract interface of a callback. The standard states no intents there.
func (t *text) callback(table *abi.Table, f abi.Function) {
	p := procedure{Function: f}
	var declarations []string
	for _, param := range f.Params {
		a, _ := argumentOf(table, f, param) // Callbacks have only parameters that functions have too.
		a.intent = unstated
		declaration := a.declare(true)
		if a.role == buffer {
			declaration = "type(c_ptr), value :: " + a.Name
		}
		p.arguments, declarations = append(p.arguments, a), append(declarations, declaration)
	}
	if p.hasIerror() {
		declarations = append(declarations, "integer(4) :: ierror")
	}
	*t = append(*t, p.body(f.CName(), declarations)...)
}

// body returns an interface body.
func (p procedure) body(name string, declarations []string) (t text) {
	var names []string
	for _, a := range p.dummies() {
		names = append(names, a.Name)
	}
	if p.hasIerror() {
		names = append(names, "ierror")
	}
	keyword := "subroutine"
	if p.isFunction() {
		keyword = resultType(p) + " function"
	}
	t.line("%s %s(%s)\n  import", keyword, name, strings.Join(names, ", &\n    "))
	for _, d := range declarations {
		t.line("  %s", d)
	}
	t.line("end")
	return t
}

func resultType(p procedure) string {
	if p.Result.Base == "double" {
		return "real(8)"
	}
	return "integer(8)"
}

// declarations returns one for each dummy argument.
func (p procedure) declarations(f08 bool) (lines []string) {
	for _, a := range p.dummies() {
		lines = append(lines, a.declare(f08))
	}
	switch {
	case p.hasIerror() && f08:
		lines = append(lines, "integer(4), optional, intent(out) :: ierror")
	case p.hasIerror():
		lines = append(lines, "integer(4) :: ierror")
	}
	return lines
}

// declare returns the argument's declaration. The module mpi states no intents, as in the standard.
//
// A buffer is a TARGET. Otherwise gfortran would assume that no later call uses it, and might keep it in registers across MPI_Wait.
func (a argument) declare(f08 bool) string {
	var declaration string
	switch {
	case a.role == buffer && f08:
		declaration = "type(*), dimension(..), asynchronous, target"
	case a.role == buffer, a.Name == "buffer_addr" && !f08:
		return "type(*), dimension(*), target :: " + a.Name + "\n!GCC$ ATTRIBUTES NO_ARG_CHECK :: " + a.Name
	case a.role == callback && f08:
		declaration = "procedure(MPI_" + a.Base + ")"
	case a.role == callback:
		declaration = "external"
	case a.role == characters:
		declaration = "character(len=*)"
	case a.role == logical:
		declaration = "logical(4)"
	case a.role == handle && f08:
		declaration = "type(MPI_" + a.Base + ")"
	case a.role == typeStatus, a.role == status && f08:
		declaration = "type(MPI_Status)"
	case a.role == arrayStatus, a.role == status && a.shape == "":
		declaration, a.shape = "integer(4)", "(MPI_STATUS_SIZE)"
	case a.role == status:
		declaration, a.shape = "integer(4)", "(MPI_STATUS_SIZE, *)"
	case a.role == pointer && f08:
		declaration = "type(c_ptr)"
	case a.role == pointer, a.role == integer && a.Base != "int":
		declaration = "integer(8)"
	default:
		declaration = "integer(4)"
	}
	if a.role == integer && (a.Name == "flag" || a.Name == "extra_state" && a.intent == in) {
		declaration += ", target" // MPIX_Comm_iagree and MPI_Grequest_start keep these addresses.
	}
	if f08 && a.intent != unstated {
		declaration += ", intent(" + string(a.intent) + ")"
	}
	return declaration + " :: " + a.Name + a.shape
}
