package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gompi/gompi/cabi/internal/abi"
)

// The helpers that this code calls are in cabi/fortran/bindings.h.

var (
	declaresCompiler = pattern(`Init|Init_thread|Session_init|Abi_[gs]et_fortran_.*`)
	// The blanks at the start of these strings count.
	verbatimStrings = pattern(`.*_set_name|Add_error_string`)
	// These use only the address of their buffers, or one element.
	takesAddress = pattern(`Get_address|Free_mem|Win_detach|File_.*_end|Fetch_and_op|Compare_and_swap`)
	// These keep using their buffers as plain memory.
	takesMemory = pattern(`Win_create|Win_attach|Buffer_attach|.*_attach_buffer|Psend_init|Precv_init`)
)

// cFile returns the procedures. One function serves all three bindings, since a handle of mpi_f08 has the
// layout of an INTEGER. Only where there is a buffer does mpi_f08 have a second one in front of it.
func cFile(procedures []procedure) (t text) {
	t.line("// %s\n\n#include \"bindings.h\"", notice)
	for _, p := range procedures {
		own, f08 := "f_"+p.Name, "f_"+p.Name
		t.function(p, own, !p.inMPI)
		switch {
		case p.has(buffer) && p.inF08:
			f08 = "f08_" + p.Name
			t.sectionsFunction(p, f08, own)
		case p.inMPI && p.takes("buffer_addr"):
			f08 = "f08_" + p.Name
			t.function(p, f08, true)
		}
		if p.inMPI {
			t.aliases(p.CName(), own)
		}
		if p.hasPointerForm() {
			t.aliases(p.CName()+"_cptr", own)
		}
		if p.inF08 {
			t.aliases(p.f08Name(), f08)
		}
	}
	return t
}

func (t *text) aliases(name, function string) {
	t.line("ALIAS(%s_, %s); ALIAS(p%[1]s_, %[2]s);", strings.ToLower(name), function)
}

// cType returns the type that C sees the Fortran argument's address point to.
func (a argument) cType() string {
	switch a.role {
	case integer:
		return abi.Type{Base: a.Base}.Declare("")
	case status, arrayStatus, typeStatus:
		return "MPI_Status"
	case buffer, pointer:
		return "void"
	case characters:
		return "char"
	case callback:
		return "procedure"
	default:
		return "int"
	}
}

// signature returns the parameters of p's function in C. gfortran passes the lengths of strings after all else.
func (p procedure) signature(bufferType string) (parameters string, names, lengths []string) {
	var list []string
	for _, a := range p.dummies() {
		cType := a.cType()
		if a.role == buffer {
			cType = bufferType
		}
		if a.role == characters {
			lengths = append(lengths, a.Name+"_length")
		}
		list, names = append(list, cType+" *"+a.Name), append(names, a.Name)
	}
	if p.hasIerror() {
		list = append(list, "int *ierror")
	}
	for _, name := range lengths {
		list = append(list, "size_t "+name)
	}
	return cmp.Or(strings.Join(list, ", "), "void"), names, lengths
}

// A conversion is the code around a call to C.
type conversion struct {
	before, after text
	values        []string // the arguments in C
}

// function writes the function that converts p's arguments and calls C.
func (t *text) function(p procedure, name string, f08 bool) {
	parameters, names, lengths := p.signature("void")
	var c conversion
	callee := p.callee
	if byHand.MatchString(p.Name) {
		callee, c.values = "fortran_"+p.Name, append(names, lengths...)
	} else {
		for _, a := range p.arguments {
			c.values = append(c.values, c.convert(p, a, f08))
		}
		c.followRequests(p)
	}
	call := callee + "(" + strings.Join(c.values, ", ") + ")"
	if p.isFunction() {
		t.line("\nstatic %s(%s) { return %s; }", p.Result.Declare(name), parameters, call)
		return
	}
	t.line("\nstatic void %s(%s) {", name, parameters)
	if declaresCompiler.MatchString(p.Name) {
		t.line("declare_compiler();")
	}
	if strings.Contains(string(c.before)+call, "&s_") {
		t.line("SCRATCH(s_);")
		c.after.line("scratch_free(&s_);")
	}
	if p.hasIerror() {
		t.line("%sint code = %s;\n%sset_ierror(ierror, code);\n}", c.before, call, c.after)
	} else {
		t.line("%s;\n}", call)
	}
}

// convert returns the argument for C. Its converted value is a variable with the suffix _.
func (c *conversion) convert(p procedure, a argument, f08 bool) string {
	name := a.Name
	switch {
	case a.role == absent:
		return "0"
	case a.role == buffer:
		return "c_buffer(" + name + ")"
	case a.role == status, a.role == arrayStatus, a.role == typeStatus:
		return "(void *)c_status(" + name + ")"
	case a.role == callback, a.Suffix == "[][3]":
		return "(void *)" + name
	case a.role == characters && a.intent == in && verbatimStrings.MatchString(p.Name):
		return fmt.Sprintf("c_string(&s_, %s, %[1]s_length)", name)
	case a.role == characters && a.intent == in:
		return fmt.Sprintf("c_word(&s_, %s, %[1]s_length)", name)
	case a.role == characters:
		c.before.line("char *%s_ = string_room(&s_);", name)
		c.after.line("put_string(%s, %[1]s_length, %[1]s_);", name)
		return name + "_"
	case name == "buffer_addr": // Only mpi_f08 has a variable for it.
		c.before.line("void *buffer_addr_ = NULL;")
		if f08 {
			c.after.line("*(void **)buffer_addr = buffer_addr_ == MPI_BUFFER_AUTOMATIC ? &gompi_markers_.buffers[2] : buffer_addr_;")
		}
		return "&buffer_addr_"
	case a.needsLength():
		c.before.line("MPI_Count %s_length = %s;", name, lengthOf(p.Function, a))
		c.before.line("void *%s_ = widen(&s_, %[1]s, %[1]s_length);", name)
		if a.intent != in && !deprecated.MatchString(p.Name) { // MPI-1 had no const.
			c.after.line("narrow(%s, %[1]s_, %[1]s_length);", name)
		}
		return name + "_"
	case a.role == handle && a.Suffix == "":
		return fmt.Sprintf("HANDLE(%s, *%s)", a.Base, name)
	case a.Suffix == "":
		return "*" + name
	case a.role == handle, a.role == narrowed:
		c.before.line("MPI_%s %s_ = HANDLE(%[1]s, *%[2]s);", a.Base, name)
		if a.intent != in {
			c.after.line("*%s = INTEGER(%[1]s_);", name)
		}
		return "&" + name + "_"
	case strings.HasSuffix(name, "weights"):
		return "c_weights(" + name + ")"
	case name == "index" && a.shape == "":
		c.before.line("int index_ = MPI_UNDEFINED;")
		c.after.line("*index = index_, count_from_one(index, 1);")
		return "&index_"
	case name == "outcount" && p.Area == "Requests and statuses":
		c.before.line("int outcount_ = MPI_UNDEFINED;")
		c.after.line("*outcount = outcount_, count_from_one(array_of_indices, outcount_);")
		return "&outcount_"
	}
	return name
}

// followRequests lets a call that starts, completes or frees requests look after their copies of array sections.
func (c *conversion) followRequests(p procedure) {
	var event string
	switch {
	case strings.HasPrefix(p.Name, "Start"):
		event = "STARTS"
	case p.Name == "Request_free":
		event = "FREES"
	case pattern(`(Wait|Test|Request_get_status)_?(all|any|some)?`).MatchString(p.Name):
		event = "COMPLETES"
	default:
		return
	}
	requests := p.arguments[slices.IndexFunc(p.arguments, func(a argument) bool { return a.Base == "Request" })]
	c.before.line("struct copy *copies = take_copies(%s, %s, %s);", requests.Name, cmp.Or(lengthOf(p.Function, requests), "1"), event)
	c.after.line("if (copies) put_back_copies(copies, %s, %s);", requests.Name, event)
}

// sectionsFunction writes the function of mpi_f08 that takes descriptors of arrays, and passes their addresses on.
func (t *text) sectionsFunction(p procedure, name, next string) {
	parameters, values, lengths := p.signature("const struct descriptor")
	t.line("\nstatic void %s(%s) {", name, parameters)
	if takesAddress.MatchString(p.Name) {
		for i, a := range p.arguments {
			if a.role == buffer {
				values[i] += "->base"
			}
		}
		t.line("%s(%s, ierror);\n}", next, strings.Join(values, ", "))
		return
	}
	duration, request := p.duration()
	t.line("SECTIONS(s_, %s);", duration)
	for i, a := range p.arguments {
		if a.role != buffer {
			continue
		}
		access := "WRITES"
		if a.Const {
			access = "READS"
		}
		switch {
		case takesMemory.MatchString(strings.TrimSuffix(p.Name, "_c")):
			t.line("void *%s_ = contiguous_section(&s_, %[1]s);", a.Name)
		case p.describesBuffer(i):
			count := values[i+1]
			t.line("void *%s_ = %[1]s;", count)
			t.line("void *%s_ = describe_section(&s_, %[1]s, %s, *%s, &%[3]s_, &%s);", a.Name, access, count, values[i+2])
			values[i+1] += "_"
		default:
			t.line("void *%s_ = copy_section(&s_, %[1]s, %s);", a.Name, access)
		}
		values[i] += "_"
	}
	object := "NO_OBJECT, 0"
	for _, a := range p.arguments {
		if a.Suffix == "" && (a.Name == "comm" || a.Name == "win" || a.Name == "fh") {
			object = strings.ToUpper(a.Name) + ", *" + a.Name
		}
	}
	t.line("if (s_.problem) refuse_sections(&s_, %q, %s);", strings.TrimSuffix(p.CName(), "_c"), object)
	t.line("else %s(%s);", next, strings.Join(slices.Concat(values, []string{"&s_.code"}, lengths), ", "))
	t.line("set_ierror(ierror, end_sections(&s_, %s));\n}", request)
}

// duration says how long the call uses its buffers, and names its request.
func (p procedure) duration() (duration, request string) {
	switch {
	case p.Form == abi.Persistent:
		return "PERSISTENT_REQUEST", "request"
	case p.arguments[len(p.arguments)-1].Base == "Request":
		return "REQUEST", "request"
	case p.Area == "One-sided communication", strings.HasSuffix(p.Family, "_begin"):
		return "UNTIL_LATER_CALL", "NULL"
	}
	return "CALL", "NULL"
}

// describesBuffer reports whether argument i is followed by a count and a datatype that are for all of it, and for nothing else.
func (p procedure) describesBuffer(i int) bool {
	if (p.Area == "Collectives" || p.Area == "Topologies") && p.Family != "Bcast" || i+2 >= len(p.arguments) {
		return false
	}
	count, datatype := p.arguments[i+1], p.arguments[i+2]
	return strings.HasSuffix(count.Name, "count") && datatype.Base == "Datatype"
}
