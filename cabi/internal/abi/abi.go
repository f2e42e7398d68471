// Package abi holds the one table of the MPI 5.0 standard ABI: its names, values
// and signatures. The header, the C shim and the Go dispatch are generated from it.
// It holds no behaviour, and imports nothing of gompi.
package abi

import (
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

//go:embed constants.txt
var constantsText string

//go:embed functions.txt
var functionsText string

// Table is the whole interface. Names lack their prefix, MPI_ or MPIX_.
type Table struct {
	Sections  []Section
	Callbacks []Function
	Functions []Function
}

// Section is a run of constants of one C type.
type Section struct {
	Declares  string // "handle", "enum" or "typedef" for the type, "variable" for a variable of each name, or empty
	Extension bool   // not part of the standard ABI
	Type      Type
	Constants []Constant
}

// Constant is one named value.
type Constant struct {
	Name   string
	Prefix string
	Value  int64
}

// Type is a C type: Base, then a Suffix of stars and brackets.
type Type struct {
	Const        bool
	Base, Suffix string
}

// Param is one parameter of a function.
type Param struct {
	Name string
	Type
}

// Form tells apart the functions that one line of the table stands for.
type Form int

// The forms.
const (
	Plain Form = iota
	Nonblocking
	Persistent
)

// Function is one C function, or the type of a callback.
type Function struct {
	Name      string
	Prefix    string
	Extension bool   // not part of the standard ABI
	Family    string // the name on its line of the table
	Area      string
	Form      Form
	Large     bool // the _c form
	Params    []Param
	Variadic  bool
	Result    Type
}

// CName returns the constant's name with its prefix.
func (c Constant) CName() string { return c.Prefix + c.Name }

// CName returns the function's name with its prefix. A P before that gives the name for profilers.
func (f Function) CName() string { return f.Prefix + f.Name }

// splitPrefix takes apart a name of the table, where only the prefix MPIX_ is written.
func splitPrefix(written string) (prefix, name string) {
	if name, ok := strings.CutPrefix(written, "MPIX_"); ok {
		return "MPIX_", name
	}
	return "MPI_", written
}

// extensionMark starts the heading of names that are not part of the standard ABI.
const extensionMark = "extension: "

// Load parses the table.
func Load() (*Table, error) {
	t := new(Table)
	if err := eachLine(constantsText, t.addSection, t.addConstants); err != nil {
		return nil, fmt.Errorf("constants.txt: %w", err)
	}
	var area string
	err := eachLine(functionsText, func(heading string) { area = heading }, func(words []string) error {
		family, err := parseFamily(area, words)
		if area == "callbacks" {
			t.Callbacks = append(t.Callbacks, family...)
		} else {
			t.Functions = append(t.Functions, family...)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("functions.txt: %w", err)
	}
	return t, nil
}

// IsHandle reports whether base names an opaque handle type.
func (t *Table) IsHandle(base string) bool {
	return slices.ContainsFunc(t.Sections, func(s Section) bool { return s.Declares == "handle" && s.Type.Base == base })
}

func eachLine(text string, heading func(string), line func([]string) error) error {
	for i, s := range strings.Split(text, "\n") {
		switch {
		case s == "" || s[0] == '#':
		case s[0] == '[':
			heading(s[1 : len(s)-1])
		default:
			if err := line(strings.Fields(s)); err != nil {
				return fmt.Errorf("line %d: %w", i+1, err)
			}
		}
	}
	return nil
}

func (t *Table) addSection(heading string) {
	heading, extension := strings.CutPrefix(heading, extensionMark)
	declares, name, found := strings.Cut(heading, " ")
	if !found {
		declares, name = "", heading
	}
	base := strings.TrimRight(name, "*")
	t.Sections = append(t.Sections, Section{Declares: declares, Extension: extension, Type: Type{Base: base, Suffix: name[len(base):]}})
}

func (t *Table) addConstants(words []string) error {
	constants, err := parseConstants(words)
	section := &t.Sections[len(t.Sections)-1]
	section.Constants = append(section.Constants, constants...)
	return err
}

func parseConstants(words []string) (constants []Constant, err error) {
	for _, word := range words {
		written, text, _ := strings.Cut(word, "=")
		prefix, name := splitPrefix(written)
		value, err := strconv.ParseInt(text, 0, 64)
		if err != nil {
			return nil, err
		}
		constants = append(constants, Constant{name, prefix, value})
	}
	return constants, nil
}

var paramSyntax = regexp.MustCompile(`^(\w+):(const\.)?(\w+)(?:/(\w+))?([][*\d]*)$`)

// parseFamily returns every function that one line stands for.
func parseFamily(area string, words []string) ([]Function, error) {
	prefix, name := splitPrefix(words[0])
	area, extension := strings.CutPrefix(area, extensionMark)
	small := Function{Name: name, Prefix: prefix, Extension: extension, Family: name, Area: area, Result: Type{Base: "int"}}
	small.Large = strings.HasSuffix(small.Name, "_c")
	var forms []string
	var wide []Param
	for _, word := range words[1:] {
		switch m := paramSyntax.FindStringSubmatch(word); {
		case word[0] == '+':
			forms = append(forms, word)
		case word[0] == '=':
			small.Result.Base = word[1:]
		case word == "...":
			small.Variadic = true
		case m == nil:
			return nil, fmt.Errorf("cannot read parameter %q", word)
		default:
			p := Param{m[1], Type{Const: m[2] != "", Base: m[3], Suffix: m[5]}}
			small.Params = append(small.Params, p)
			if m[4] != "" {
				p.Base = m[4]
			}
			wide = append(wide, p)
		}
	}
	var family []Function
	for _, form := range append([]string{""}, forms...) {
		f, err := small.inForm(form, small.Params)
		if err != nil {
			return nil, err
		}
		family = append(family, f)
		if !slices.Equal(wide, small.Params) {
			f, _ = small.inForm(form, wide)
			f.Name, f.Large = f.Name+"_c", true
			family = append(family, f)
		}
	}
	return family, nil
}

func (f Function) inForm(form string, params []Param) (Function, error) {
	f.Params = slices.Clone(params)
	if form == "" {
		return f, nil
	}
	if last := len(params) - 1; params[last].Base == "Status" {
		f.Params = f.Params[:last]
	}
	switch form {
	case "+I":
		f.Name, f.Form = "I"+strings.ToLower(f.Name[:1])+f.Name[1:], Nonblocking
	case "+info_init":
		f.Params = append(f.Params, Param{"info", Type{Base: "Info"}})
		fallthrough
	case "+init":
		f.Name, f.Form = f.Name+"_init", Persistent
	default:
		return f, fmt.Errorf("unknown form %q", form)
	}
	f.Params = append(f.Params, Param{"request", Type{Base: "Request", Suffix: "*"}})
	return f, nil
}

// Declare returns the C declaration of name with this type, or the bare type if name is empty.
func (t Type) Declare(name string) string {
	s := t.Base
	if s[0] < 'a' && !strings.HasPrefix(s, "MPIX_") {
		s = "MPI_" + s
	}
	if t.Const {
		s = "const " + s
	}
	brackets := strings.TrimLeft(t.Suffix, "*")
	return strings.TrimSpace(s + " " + strings.TrimSuffix(t.Suffix, brackets) + name + brackets)
}

// Declare returns the function's C declaration under the given name.
func (f Function) Declare(name string) string {
	var params []string
	for _, p := range f.Params {
		params = append(params, p.Declare(p.Name))
	}
	if f.Variadic {
		params = append(params, "...")
	}
	if params == nil {
		params = []string{"void"}
	}
	return f.Result.Declare(name) + "(" + strings.Join(params, ", ") + ")"
}
