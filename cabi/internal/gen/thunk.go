package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gompi/gompi/cabi/internal/abi"
)

// rule makes one Go parameter from a run of C parameters.
type rule struct {
	goType string
	cTypes string // a pattern for each C parameter's shape, separated by spaces
	// In expr, $0 is the first of those arguments, $w0 the width of what it points to, and $n0 its quoted name.
	expr string
}

const (
	integer  = `(int|Aint|Count|Offset|MPIX_Stream)`
	integers = integer + `[*\[].*`
)

var rules = []rule{
	{"int", integer, "int($0)"},
	{"bool", "int", "$0 != 0"},
	{"address", `(void\*|char\*.*|\w+_function(_c)?\*)`, "address($0)"},
	{"output", `(void|char)\*`, "d.output($0, $n0)"},
	{"string", `char(\*|\[\])`, "d.string($0, $n0)"},
	{"ints", integers, "ints{address($0), $w0}"},
	{"intRef", integer + `\*`, "intRef{ints{address(d.output($0, $n0)), $w0}}"},
	{"handle", "HANDLE", "handle($0)"},
	{"*handle", `HANDLE\*`, "d.reference($0, $n0)"},
	{"optionalHandle", `HANDLE\*`, "optionalHandle($0)"},
	{"handles", `HANDLE\[\]`, "handles($0)"},
	{"*status", `(Status|F08_status|Fint)\*`, "d.status($0)"},
	{"statuses", `Status\*`, "statuses($0)"},
	{"*comm", "Comm", "d.comm($0)"},
	{"*localComm", "Comm", "d.localComm($0)"},
	{"*group", "Group", "d.group($0)"},
	{"*dtype", "Datatype", "d.dtype($0)"},
	{"*op", "Op", "d.op($0)"},
	{"*win", "Win", "d.win($0)"},
	{"*openFile", "File", "d.file($0)"},
	{"*session", "Session", "d.session($0)"},
	{"*info", "Info", "d.info($0)"},
	{"hints", "Info", "d.hints($0)"},
	{"*errhandler", "Errhandler", "d.errhandler($0)"},
	{"*request", "Request", "d.request($0)"},
	{"*object", "Comm", "d.commObject($0)"},
	{"*object", "Datatype", "d.dtypeObject($0)"},
	{"*object", "Win", "d.winObject($0)"},
	{"*object", "File", "d.fileObject($0)"},
	{"*object", "Session", "d.sessionObject($0)"},
	{"datatype.Buffer", `void\* ` + integer + " Datatype", "d.buffer($0, $1, $2)"},
	{"data", `void\* ` + integer + " Datatype", "data{address($0), int($1), handle($2)}"},
	{"parts", `void\* ` + integers + " " + integers + " Datatype", "parts{base: address($0), counts: ints{address($1), $w1}, displs: ints{address($2), $w2}, dtype: handle($3)}"},
	{"parts", `void\* ` + integers + " " + integers + ` Datatype\[\]`, "parts{base: address($0), counts: ints{address($1), $w1}, displs: ints{address($2), $w2}, dtypes: handles($3), isW: true}"},
	{"form", `Info Request\*`, "form{call: $call, kind: $form, request: d.reference($1, $n1)$count}"},
	{"form", `Request\*`, "form{call: $call, kind: $form, request: d.reference($0, $n0)$count}"},
	{"form", `Status\*`, "form{call: $call, status: d.status($0)}"},
	{"form", "", "form{call: $call}"},
	{"large", "", "$large"},
}

// results says how a Go result is stored through a C pointer. $r is the result.
var results = []rule{
	{"int", integer + `\*`, "ints{address($0), $w0}.set(0, $r)"},
	{"bool", `int\*`, "ints{address($0), 4}.set(0, boolToInt($r))"},
	{"handle", `HANDLE\*`, "putHandle($0, $r, $null)"},
	{"address", `void\*`, "output($0).putAddress($r)"},
}

// thunk returns the Go statements that decode f's arguments, call b and store its results. It takes the
// C parameters in order, and gives each to the next Go parameter if it fits and otherwise to the next result.
func (p *program) thunk(f abi.Function, b binding) (string, error) {
	var decode, store text
	var arguments, values []string
	if b.fixed != "" {
		arguments = append(arguments, b.fixed)
	}
	params, outputs := b.params, b.results
	fails := slices.Contains(outputs, "error")
	if fails {
		outputs = outputs[:len(outputs)-1]
	}
	for at := 0; at < len(f.Params) || len(params) > 0; {
		if len(params) > 0 && params[0] == "ignored" {
			arguments, params, at = append(arguments, "ignored{}"), params[1:], len(f.Params)
		} else if expr, used, ok := p.match(rules, params, f, at); ok {
			name := fmt.Sprintf("p%d", len(arguments))
			decode.line("%s := %s", name, expr)
			arguments, params, at = append(arguments, name), params[1:], at+used
		} else if expr, _, ok := p.match(results, outputs, f, at); ok {
			name := fmt.Sprintf("r%d", len(values))
			decode.line("d.output(a[%d], %q)", at, f.Params[at].Name)
			store.line("%s", strings.ReplaceAll(expr, "$r", name))
			values, outputs, at = append(values, name), outputs[1:], at+1
		} else {
			return "", fmt.Errorf("parameter %d of the C function fits neither the parameters %v nor the results %v", at+1, params, outputs)
		}
	}
	if len(outputs) > 0 {
		return "", fmt.Errorf("no C parameter takes the results %v", outputs)
	}
	var t text
	if regexp.MustCompile(`\bd\.`).Match(decode) {
		t.line("d := decoder{l: l}\n%sif d.err != nil {\nreturn d.err\n}", decode)
	} else {
		t = decode
	}
	call := fmt.Sprintf("l.%s(%s)", b.method, strings.Join(arguments, ", "))
	switch {
	case values == nil && fails:
		t.line("return %s", call)
	case values == nil:
		t.line("%s\nreturn nil", call)
	case fails:
		t.line("%s, err := %s\n%sreturn err", strings.Join(values, ", "), call, store)
	default:
		t.line("%s := %s\n%sreturn nil", strings.Join(values, ", "), call, store)
	}
	return string(t), nil
}

// match finds a rule that makes the first of goTypes from f's parameters, starting at the given one.
func (p *program) match(set []rule, goTypes []string, f abi.Function, at int) (expr string, used int, ok bool) {
	for _, r := range set {
		patterns := strings.Fields(r.cTypes)
		if len(goTypes) == 0 || r.goType != goTypes[0] || at+len(patterns) > len(f.Params) {
			continue
		}
		if r.goType == "form" && at+len(patterns) != len(f.Params) {
			continue
		}
		params := f.Params[at : at+len(patterns)]
		if !slices.EqualFunc(patterns, params, p.fits) {
			continue
		}
		form := "nonblocking"
		if f.Form == abi.Persistent {
			form = "persistent"
		}
		pairs := []string{"$form", form, "$count", countField(f), "$call", fmt.Sprintf("%q", strings.TrimSuffix(f.CName(), "_c")), "$large", fmt.Sprintf("large(%t)", f.Large)}
		for i, param := range params {
			width := "8"
			if param.Base == "int" || param.Base == "MPIX_Stream" {
				width = "4"
			}
			pairs = append(pairs, fmt.Sprint("$", i), fmt.Sprintf("a[%d]", at+i), fmt.Sprint("$w", i), width,
				fmt.Sprint("$n", i), fmt.Sprintf("%q", param.Name), "$null", goName(param.Base+"_NULL"))
		}
		return strings.NewReplacer(pairs...).Replace(r.expr), len(patterns), true
	}
	return "", 0, false
}

// receiveCountOf returns the index of the count of a point-to-point receive, or -1 if f is none.
func receiveCountOf(f abi.Function) int {
	if f.Area != "Point to point" || !strings.Contains(strings.ToLower(f.Name), "recv") {
		return -1
	}
	return slices.IndexFunc(f.Params, func(p abi.Param) bool { return p.Name == "count" || p.Name == "recvcount" })
}

// countField returns the field of a form that gives a receive's request its count, or "".
func countField(f abi.Function) string {
	switch i := receiveCountOf(f); {
	case i < 0:
		return ""
	case f.Large:
		return fmt.Sprintf(", count: shortCount(a[%d])", i)
	default:
		return fmt.Sprintf(", count: int32(a[%d])", i)
	}
}

func (p *program) fits(pattern string, param abi.Param) bool {
	if p.IsHandle(param.Base) {
		pattern = strings.Replace(pattern, "HANDLE", param.Base, 1)
	}
	return regexp.MustCompile("^" + pattern + "$").MatchString(param.Base + param.Suffix)
}
