package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gompi/gompi/cabi/internal/abi"
)

// mpich writes the library with MPICH's ABI. For each function of the table it has one that converts the
// arguments, calls ours, and converts the results, with the helpers of cabi/mpich/translate.h.
type mpich struct {
	*abi.Table
	sets      []abi.ValueSet
	constants map[string]int64 // ours, by C name
	byHand    map[string]bool  // the identifiers in the library's other files, which name a function of MPI only to define it
}

// translateMPICH returns the generated header and source for the folder dir.
func translateMPICH(table *abi.Table, dir string) (header, source []byte, err error) {
	m := &mpich{Table: table, constants: map[string]int64{}, byHand: map[string]bool{}}
	if m.sets, err = abi.LoadMPICH(); err != nil {
		return nil, nil, err
	}
	for _, s := range table.Sections {
		for _, c := range s.Constants {
			m.constants[c.CName()] = c.Value
		}
	}
	paths, _ := filepath.Glob(dir + "/*.c") // the pattern is well formed
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_gen.c") }) {
		written, err := os.ReadFile(path)
		if err != nil {
			return nil, nil, err
		}
		for _, name := range identifier.FindAllString(string(written), -1) {
			m.byHand[name] = true
		}
	}
	h, conversions, err := m.values()
	if err != nil {
		return nil, nil, err
	}
	var s, names text
	s.line("// %s\n\n#include \"translate.h\"\n\n%s", notice, conversions)
	h.line("// The functions of libmpi_abi, whose names this library has for its own.\nstruct functions {")
	for _, f := range table.Functions {
		h.line("    __typeof__(%s) *%s;", f.CName(), f.Name)
		names.line("    \"P%s\",", f.CName())
	}
	h.line("};\n\n// The translations that a function written by hand builds on.")
	s.line("const char *const function_names[] = {\n%s};\n", names)
	for _, f := range table.Functions {
		if err := m.function(f, &h, &s); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", f.CName(), err)
		}
	}
	m.unsupported(&s)
	return h, s, nil
}

// identifier matches a comment, a string or a name in C.
var identifier = regexp.MustCompile(`//.*|"[^"\n]*"|\w+`)

// A translation is the body of a function, in the making.
type translation struct {
	params, before, arguments, after []string
}

// function writes the translation of f, unless it is written by hand. Such code may also call it as translated_NAME.
func (m *mpich) function(f abi.Function, header, source *text) error {
	byHand, builtOn := m.byHand[f.CName()], m.byHand["translated_"+f.Name]
	switch {
	case byHand && !builtOn, f.Area == "Attributes of Fortran": // MPICH's bindings have their own calls for those.
		return nil
	case isConversion(f): // Fortran's handles are C's.
		source.line("EXPORT(%s, %s, %s handle) { return (intptr_t)handle; }", integerFor(f.Result), f.CName(), integerFor(f.Params[0].Type))
		return nil
	}
	var t translation
	for i := range f.Params {
		if err := m.param(f, i, &t); err != nil {
			return fmt.Errorf("parameter %s: %w", f.Params[i].Name, err)
		}
	}
	if f.Variadic {
		t.params = append(t.params, "...")
	} else if t.params == nil {
		t.params = []string{"void"}
	}
	result, params := f.Result.Declare(""), strings.Join(t.params, ", ")
	if builtOn {
		header.line("%s translated_%s(%s);", result, f.Name, params)
		source.line("%s translated_%s(%s) {", result, f.Name, params)
	} else {
		source.line("EXPORT(%s, %s, %s) {", result, f.CName(), params)
	}
	call := fmt.Sprintf("    int returned = CALL(%s);", strings.Join(append([]string{f.Name}, t.arguments...), ", "))
	finish := "finish(returned)"
	switch {
	case result != "int":
		call, finish = fmt.Sprintf("    %s returned = gompi()->%s(%s);", result, f.Name, strings.Join(t.arguments, ", ")), "returned"
	case strings.HasSuffix(f.Name, "_call_errhandler"):
		finish = "run_handler(returned)"
	}
	source.line("%s\n    return %s;\n}", strings.Join(slices.Concat(t.before, []string{call}, t.after), "\n"), finish)
	return nil
}

// integerFor returns the type that has the place of t in MPICH's conversions of handles. Only its MPI_File is a pointer.
func integerFor(t abi.Type) string {
	if t.Base == "File" {
		return "intptr_t"
	}
	return "int"
}

// setOf returns the name of the set of values that a parameter takes, or "" if both ABIs have the same.
func (m *mpich) setOf(f abi.Function, p abi.Param) string {
	for _, set := range m.sets {
		if set.Name == p.Base || p.Base == "int" && (slices.Contains(set.Params, p.Name) || slices.Contains(set.Params, f.Family+"."+p.Name)) {
			return set.Name
		}
	}
	return ""
}

// createsFirst matches the functions whose first parameter is only a result.
var createsFirst = regexp.MustCompile(`create|[gG]et_|Query|Add_|iflush`)

// param adds the translation of a parameter.
func (m *mpich) param(f abi.Function, i int, t *translation) error {
	p := f.Params[i]
	set, theirs, argument := m.setOf(f, p), p.Type, p.Name+"_"
	step := func(steps *[]string, format string, args ...any) {
		*steps = append(*steps, "    "+fmt.Sprintf(format, args...)+";")
	}
	if set != "" {
		theirs.Base = integerFor(p.Type)
	}
	switch ours := m.typeName(p.Base); {
	case slices.ContainsFunc(m.Callbacks, func(c abi.Function) bool { return c.Name == p.Base }):
		if !m.byHand["adapt_"+p.Base] {
			return fmt.Errorf("cabi/mpich/callbacks.c needs a function adapt_%s", p.Base)
		}
		theirs, argument = abi.Type{Base: "void", Suffix: "*"}, fmt.Sprintf("adapt_%s(%s)", p.Base, p.Name)
	case p.Base == "Status" || p.Base == "F08_status" || p.Base == "Fint" && p.Suffix == "*":
		theirs.Base, theirs.Suffix = "struct mpich_status", "*"
		switch {
		case strings.HasSuffix(f.Family, "_enqueue"): // The library would write it later, when nothing is there to convert it.
			t.before = slices.Insert(t.before, 0, fmt.Sprintf("    REFUSE_STATUS(%s, %q);", p.Name, f.CName()))
		case p.Const:
			step(&t.before, "STATUS_IN(%s)", p.Name)
		case p.Name == "statuses":
			step(&t.before, "STATUSES_OUT(%s, %s)", p.Name, f.Params[0].Name)
			step(&t.after, "STORE_STATUSES(%s)", p.Name)
		default:
			step(&t.before, "STATUS_OUT(%s)", p.Name)
			step(&t.after, "STORE_STATUS(%s)", p.Name)
		}
		argument = "(void *)" + argument
	case p.Name == "buffer_addr":
		argument = p.Name
		step(&t.after, "buffer_out(%s, returned)", p.Name)
	case p.Base == "void" && (strings.Contains(p.Name, "buf") || strings.HasSuffix(p.Name, "_addr")):
		argument = "buffer_in(" + p.Name + ")"
	case p.Base == "Offset" && p.Suffix == "" && p.Name == "disp":
		argument = "displacement_in(" + p.Name + ")"
	case set == "" && m.IsHandle(p.Base) && !strings.HasPrefix(p.Base, "T_"): // MPICH's handles of tools are pointers too
		return fmt.Errorf("cabi/internal/abi/mpich.txt needs a heading [%s] with MPICH's null handle", p.Base)
	case set == "":
		argument = p.Name
	case p.Suffix == "":
		argument = fmt.Sprintf("%s_in(%s)", set, p.Name)
	case p.Suffix == "*":
		kind := "OUT"
		if i == 0 && !createsFirst.MatchString(f.Name) || p.Base == "Message" && f.Family == "Mrecv" {
			kind = "INOUT"
		}
		step(&t.before, "%s(%s, %s, %s)", kind, ours, set, p.Name)
		step(&t.after, "STORE(%s, %s)", set, p.Name)
	default:
		length, isResult := arrayLength(f, p)
		switch {
		case length == "":
			return fmt.Errorf("arrayLength in cabi/internal/gen/mpich.go does not know its length")
		case isResult:
			step(&t.before, "ARRAY_OUT(%s, %s, %s)", ours, p.Name, length)
		default:
			step(&t.before, "ARRAY_IN(%s, %s, %s, %s)", ours, set, p.Name, length)
		}
		if isResult || !p.Const && p.Base == "Request" {
			step(&t.after, "STORE_ARRAY(%s, %s)", set, p.Name)
		}
		step(&t.after, "FREE_ARRAY(%s)", p.Name)
	}
	t.params, t.arguments = append(t.params, theirs.Declare(p.Name)), append(t.arguments, argument)
	return nil
}

// arrayLength returns a C expression for the length of an array whose elements need converting, and whether the call only writes it.
func arrayLength(f abi.Function, p abi.Param) (length string, isResult bool) {
	switch f.Family + "." + p.Name {
	case "Alltoallw.sendtypes":
		return "(intptr_t)sendbuf == MPICH_IN_PLACE ? 0 : count_peers(comm)", false
	case "Alltoallw.recvtypes":
		return "count_peers(comm)", false
	case "Neighbor_alltoallw.sendtypes":
		return "count_neighbors(comm).out", false
	case "Neighbor_alltoallw.recvtypes":
		return "count_neighbors(comm).in", false
	case "Comm_spawn_multiple.info":
		return "is_root(comm, root) ? count : 0", false
	case "Group_translate_ranks.ranks1", "Group_translate_ranks.ranks2":
		return "n", !p.Const
	case "Dist_graph_create_adjacent.sources":
		return "indegree", false
	case "Dist_graph_create_adjacent.destinations":
		return "outdegree", false
	case "Dist_graph_neighbors.sources":
		return "maxindegree", true
	case "Dist_graph_neighbors.destinations":
		return "maxoutdegree", true
	case "Type_create_darray.distribs", "Type_create_darray.dargs":
		return "ndims", false
	case "Type_get_contents.datatypes", "Type_get_contents_c.datatypes":
		return "max_datatypes", true
	case "T_event_get_info.datatypes":
		return "num_elements ? *num_elements : 0", true
	}
	if first := f.Params[0].Name; first == "count" || first == "incount" {
		return first, false
	}
	return "", false
}

// mpichOnly lists the extensions that only MPICH has. They exist, so that its Fortran library and programs load, and raise an error.
const mpichOnly = `Stream_comm_create_multiplex Stream_irecv Stream_irecv_c Stream_isend Stream_isend_c Stream_recv Stream_recv_c
	Stream_send Stream_send_c Async_spawn Async_start Async_get_state Grequest_class_allocate Grequest_class_create Grequest_start
	Threadcomm_finish Threadcomm_free Threadcomm_init Threadcomm_start Type_iov Type_iov_len`

func (m *mpich) unsupported(source *text) {
	for name := range strings.FieldsSeq(mpichOnly) {
		if !slices.ContainsFunc(m.Functions, func(f abi.Function) bool { return f.CName() == "MPIX_"+name }) {
			source.line("EXPORT(int, MPIX_%s, void) { return unsupported(\"MPIX_%[1]s\"); }", name)
		}
	}
}
