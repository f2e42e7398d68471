package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gompi/gompi/cabi/internal/abi"
)

// goName turns COMM_WORLD into mpiCommWorld.
func goName(name string) string {
	s := "mpi"
	for word := range strings.SplitSeq(name, "_") {
		s += strings.ToUpper(word[:1]) + strings.ToLower(word[1:])
	}
	return s
}

func (p *program) goConstants() []byte {
	var t, handles, classes text
	t.line("// %s\n\npackage face\n\nconst (", notice)
	named, namedClass := map[int64]bool{}, map[int64]bool{}
	for _, s := range p.Sections {
		for _, c := range s.Constants {
			switch {
			case s.Declares == "variable":
			case p.IsHandle(s.Type.Base):
				t.line("%s handle = %#x", goName(c.Name), c.Value)
				if !named[c.Value] && !strings.HasPrefix(c.Name, "T_") {
					named[c.Value] = true
					handles.line("case %s: return %q", goName(c.Name), c.CName())
				}
			default:
				t.line("%s = %d", goName(c.Name), c.Value)
				if (strings.HasPrefix(c.Name, "ERR_") || c.Name == "SUCCESS") && !namedClass[c.Value] {
					namedClass[c.Value] = true
					classes.line("case %s: return %q", goName(c.Name), c.CName())
				}
			}
		}
	}
	t.line(")\n\nfunc predefinedName(h handle) string {\nswitch h {\n%s}\nreturn \"\"\n}", handles)
	t.line("\nfunc className(class int) string {\nswitch class {\n%s}\nreturn \"\"\n}", classes)
	return t
}

// dispatch returns the table that face.Library.Call indexes, and a thunk for each distinct way to decode a call.
func (p *program) dispatch() ([]byte, error) {
	var t, counts, thunks text
	t.line("// %s\n\npackage face\n\nvar functions = [...]function{", notice)
	named := map[string]string{}
	for id, f := range p.Functions {
		b, bound := p.bindings[f.Name]
		if !bound || p.native[f.Name] { // it is written in C
			continue
		}
		body, err := p.thunk(f, b)
		if err != nil {
			return nil, fmt.Errorf("%s and %s: %w", f.CName(), b.method, err)
		}
		name := named[body]
		if name == "" {
			name = "call" + strings.TrimPrefix(goName(f.Name), "mpi")
			named[body] = name
			thunks.line("\nfunc %s(l *Library, a *frame) error {\n%s}", name, body)
		}
		where, argument := errorTargetOf(f)
		t.line("%d: {%q, %s, %s, %d},", id, f.CName(), name, where, argument)
		if i := receiveCountOf(f); i >= 0 {
			counts.line("%q: %d,", f.CName(), i)
		}
	}
	t.line("}\n\n// receiveCounts has the index of each receive's count among its arguments.\nvar receiveCounts = map[string]int{\n%s}\n%s", counts, thunks)
	return t, nil
}

// errorTargetOf says whose error handler gets f's errors, and which argument names it.
func errorTargetOf(f abi.Function) (where string, argument int) {
	switch f.Area {
	case "File I/O":
		if first := f.Params[0]; first.Base == "File" && first.Suffix == "" {
			return "onFile", 0
		}
		return "onNullFile", 0
	case "Tool information":
		return "onCaller", 0
	}
	if f.Name == "Comm_free" || f.Name == "Comm_disconnect" || f.Name == "Win_free" || f.Name == "Session_finalize" {
		return "onReference", 0
	}
	if i := slices.IndexFunc(f.Params, func(p abi.Param) bool {
		return p.Suffix == "" && (p.Base == "Comm" || p.Base == "Win" || p.Base == "Session")
	}); i >= 0 {
		return "onObject", i
	}
	if i := slices.IndexFunc(f.Params, func(p abi.Param) bool { return p.Suffix == "" && p.Base == "Errhandler" }); i >= 0 {
		return "onHandler", i
	}
	return "onSelf", 0
}
