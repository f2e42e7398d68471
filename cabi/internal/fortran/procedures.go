package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gompi/gompi/cabi/internal/abi"
)

// A procedure is a function of the table as Fortran has it.
type procedure struct {
	abi.Function
	arguments []argument // one for each parameter in C
	callee    string     // the C function that it calls
	inMPI     bool       // mpif.h and the module mpi have it
	inF08     bool
}

// role says how an argument is declared and converted.
type role int

const (
	absent      role = iota // only C has it
	integer                 // of any kind
	narrowed                // a default INTEGER, where C has an MPI_Aint
	logical                 // an int in C
	handle                  // an INTEGER, or in mpi_f08 a derived type around one
	status                  // an array of INTEGERs, or in mpi_f08 a derived type
	arrayStatus             // an array in both modules
	typeStatus              // a derived type in both
	buffer                  // the standard's "choice"
	pointer                 // an address that the call returns
	characters
	callback
)

type intent string

const (
	unstated intent = ""
	in       intent = "in"
	out      intent = "out"
	inout    intent = "inout"
)

type argument struct {
	abi.Param
	role   role
	intent intent // as mpi_f08 states it
	shape  string // such as (*), or empty for a scalar
}

// What the signatures in C do not say about parameters. Each pattern matches "Function.parameter".
var (
	absentParams  = pattern(`(Init|Init_thread|Info_create_env)\.arg[cv]`)
	logicalParams = pattern(`.*\.(flag|commute|complete|high|is_set|logical_true|logical_false|periods|remain_dims|reorder|weighted)`)
	bitwiseFlags  = pattern(`Comm_i?agree\.flag`)
	pointerParams = pattern(`.*\.(baseptr|buffer_addr)`)
	addressParams = pattern(`.*\.(extra_state|attribute_val.*)`)
	arrayParams   = pattern(`.*\.(statuses|.*weights)`)
	inParams      = pattern(`Cancel\.request|.*\.(ranges|extra_state)|Abi_set.*|Comm_spawn.*\.(argv|commands)`)
	inoutParams   = pattern(`(.*_free|.*_free_keyval|Type_commit|Comm_disconnect|File_close|Session_finalize|Start|Startall)\..*|` +
		`(Wait|Test)(all|any|some)?\.requests?|(Mrecv|Imrecv)(_c)?\.message|Dims_create\.dims|Comm_i?agree\.flag|` +
		`.*\.(position|buflen|pset_len)|Status_set_.*\.status`)
)

// Functions that are exceptions, by name.
var (
	onlyC = pattern(`T_.*|.*_(toint|fromint|c2f|f2c|c2f08|f082c)|.*_attr_integer|Keyval_use_integers`)
	// These are from MPI-1, and take a default INTEGER for an address. mpi_f08 does not have them.
	deprecated = pattern(`Attr_.*|Keyval_.*|Address|Errhandler_(create|get|set)|Type_(extent|hindexed|hvector|lb|struct|ub)`)
	// cabi/fortran has a function fortran_NAME for each of these.
	byHand     = pattern(`.*_create_keyval|Keyval_create|Grequest_start|Register_datarep(_c)?|Comm_spawn.*|Info_get_string|Session_get_nth_pset`)
	attributes = pattern(`(Comm|Type|Win)_[gs]et_attr|Attr_(get|put)`)
)

// standardNames has the standard's names of the parameters that the table calls otherwise. Programs use them as keywords.
var standardNames = []struct {
	params *regexp.Regexp
	name   string // $0 is the table's name
}{
	{pattern(`.*\.(requests|statuses|indices|blocklengths|displacements|errcodes|commands)|Pready_list\.partitions`), "array_of_$0"},
	{pattern(`Type_(create_(darray|subarray|struct)|struct)(_c)?\.(gsizes|distribs|dargs|psizes|sizes|subsizes|starts|types)`), "array_of_$0"},
	{pattern(`Type_get_contents(_c)?\.(integers|addresses|large_counts|datatypes)`), "array_of_$0"},
	{pattern(`Comm_spawn_multiple\.(argv|maxprocs|info)`), "array_of_$0"},
	{pattern(`.*\.assertion`), "assert"},
}

func pattern(s string) *regexp.Regexp { return regexp.MustCompile("^(" + s + ")$") }

func proceduresOf(table *abi.Table) ([]procedure, error) {
	var all []procedure
	for _, f := range table.Functions {
		if onlyC.MatchString(f.Name) || f.Area == "Streams" {
			continue
		}
		p := procedure{Function: f, callee: f.CName(), inMPI: !f.Large, inF08: !deprecated.MatchString(f.Name)}
		if attributes.MatchString(f.Name) {
			p.callee = "MPIX_" + strings.NewReplacer("Attr_get", "Comm_get_attr", "Attr_put", "Comm_set_attr").Replace(f.Name) + "_integer"
		}
		for _, param := range f.Params {
			a, err := argumentOf(table, f, param)
			if err != nil {
				return nil, err
			}
			p.arguments = append(p.arguments, a)
		}
		// MPI_Aint and MPI_Count are one kind, and a generic procedure cannot have the same form twice.
		if !f.Large || !slices.Equal(p.declarations(true), all[len(all)-1].declarations(true)) {
			all = append(all, p)
		}
	}
	return all, nil
}

func argumentOf(table *abi.Table, f abi.Function, param abi.Param) (argument, error) {
	key := f.Name + "." + param.Name
	a := argument{Param: param}
	for _, n := range standardNames {
		if n.params.MatchString(key) {
			a.Name = strings.ReplaceAll(n.name, "$0", param.Name)
		}
	}
	if addressParams.MatchString(key) {
		a.Type = abi.Type{Base: "Aint"}
		if strings.Contains(f.Name, "_get") {
			a.Suffix = "*"
		}
	}
	switch {
	case absentParams.MatchString(key):
		a.role = absent
	case logicalParams.MatchString(key) && !bitwiseFlags.MatchString(key):
		a.role, a.Base = logical, "int"
	case a.Base == "Aint" && deprecated.MatchString(f.Name):
		a.role = narrowed
	case slices.Contains([]string{"int", "Aint", "Count", "Offset"}, a.Base):
		a.role = integer
	case table.IsHandle(a.Base):
		a.role = handle
	case a.Base == "Status":
		a.role = status
	case a.Base == "Fint":
		a.role = arrayStatus
	case a.Base == "F08_status":
		a.role = typeStatus
	case pointerParams.MatchString(key):
		a.role = pointer
	case a.Base == "void":
		a.role = buffer
	case a.Base == "char":
		a.role = characters
	case strings.Contains(a.Base, "_function"):
		a.role = callback
	default:
		return a, fmt.Errorf("%s: Fortran has no form for the parameter %s", f.CName(), param.Declare(param.Name))
	}
	a.shape, a.intent = shapeOf(key, a), intentOf(key, a)
	if a.needsLength() && !byHand.MatchString(f.Name) && lengthOf(f, a) == "" {
		return a, fmt.Errorf("%s: the length of %s is not known", f.CName(), param.Name)
	}
	return a, nil
}

func shapeOf(key string, a argument) string {
	switch {
	case a.Suffix == "[][3]":
		return "(3, *)"
	case a.Suffix == "**[]":
		return "(count, *)"
	case a.role == characters && a.Suffix == "[]":
		return ""
	case strings.HasSuffix(a.Suffix, "[]"), arrayParams.MatchString(key):
		return "(*)"
	}
	return ""
}

func intentOf(key string, a argument) intent {
	switch {
	case a.role == callback, key == "Get_address.location":
		return unstated
	case a.Const, a.Suffix == "", inParams.MatchString(key):
		return in
	case inoutParams.MatchString(key):
		return inout
	case a.role == buffer, a.role == status, arrayParams.MatchString(key), strings.HasSuffix(key, ".errcodes"):
		return unstated // The call may write only a part, or be given a constant such as MPI_STATUS_IGNORE.
	}
	return out
}

// needsLength reports whether the argument is an array whose elements have another size in C.
func (a argument) needsLength() bool {
	return a.shape != "" && (a.role == handle || a.role == narrowed)
}

// lengthOf returns the length of such an array as an expression in C, or "".
func lengthOf(f abi.Function, a argument) string {
	neighbors := strings.Contains(strings.ToLower(f.Name), "neighbor")
	switch {
	case a.Name == "sendtypes" && neighbors:
		return "count_peers(*comm, DESTINATIONS)"
	case a.Name == "recvtypes" && neighbors:
		return "count_peers(*comm, SOURCES)"
	case a.Name == "sendtypes":
		return "c_buffer(sendbuf) == MPI_IN_PLACE ? 0 : count_peers(*comm, RANKS)"
	case a.Name == "recvtypes":
		return "count_peers(*comm, RANKS)"
	}
	for _, p := range f.Params {
		if p.Name == "count" || p.Name == "incount" || p.Name == "max_datatypes" {
			return "*" + p.Name
		}
	}
	return ""
}

// dummies returns the arguments that Fortran has, without ierror.
func (p procedure) dummies() []argument {
	return slices.DeleteFunc(slices.Clone(p.arguments), func(a argument) bool { return a.role == absent })
}

func (p procedure) isFunction() bool { return p.Result.Base == "double" || p.Result.Base == "Aint" }

func (p procedure) hasIerror() bool { return p.Result.Base == "int" && p.Name != "Pcontrol" }

func (p procedure) has(r role) bool {
	return slices.ContainsFunc(p.arguments, func(a argument) bool { return a.role == r })
}

func (p procedure) takes(name string) bool {
	return slices.ContainsFunc(p.arguments, func(a argument) bool { return a.Name == name })
}

// f08Name returns the name of the specific procedure in mpi_f08, which the standard sets for profilers.
func (p procedure) f08Name() string {
	if p.has(buffer) {
		return p.CName() + "_f08ts"
	}
	return p.CName() + "_f08"
}

// hasPointerForm reports whether the module mpi also has the procedure with a TYPE(C_PTR), as NAME_cptr.
func (p procedure) hasPointerForm() bool { return p.inMPI && p.takes("baseptr") }
