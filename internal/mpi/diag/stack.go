package diag

import (
	"fmt"
	"path"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

// Site is a call of the library, and its place in the program's source.
type Site struct {
	// Call is empty if it is not known. A call from C has its C name.
	Call     string `json:"call,omitempty"`
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
}

// Place returns "folder/file.go:line", or "" if that is unknown. For a call from C it is
// "folder/file.c:line in function", or only the function if the program was built without -g.
func (s Site) Place() string {
	fromC := strings.HasPrefix(s.Call, "MPI")
	if s.File == "" {
		if fromC {
			return s.Function
		}
		return ""
	}
	place := fmt.Sprintf("%s:%d", path.Join(path.Base(path.Dir(s.File)), path.Base(s.File)), s.Line)
	if fromC {
		place += " in " + s.Function
	}
	return place
}

// At returns " at " and the place, or "" if that is unknown.
func (s Site) At() string {
	if place := s.Place(); place != "" {
		return " at " + place
	}
	return ""
}

// Stack is the innermost frames of a goroutine in the library.
type Stack struct {
	pcs   [32]uintptr
	fromC CCall
}

// Capture records the caller's stack. It takes about a microsecond.
func (s *Stack) Capture() {
	clear(s.pcs[runtime.Callers(2, s.pcs[:]):])
	s.fromC = CurrentCCall()
}

// Site returns where the program called the library.
func (s *Stack) Site() Site {
	if s.fromC != (CCall{}) {
		return s.fromC.Site()
	}
	site, _ := siteOf(framesOf(s.pcs[:]))
	return site
}

// InMain reports whether the stack is that of a Go program's main function.
func (s *Stack) InMain() bool {
	return slices.ContainsFunc(framesOf(s.pcs[:]), func(f frameInfo) bool { return f.function == "main.main" })
}

func framesOf(pcs []uintptr) (all []frameInfo) {
	for frames, more := runtime.CallersFrames(pcs), true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		if f.Function != "" {
			all = append(all, frameInfo{f.Function, f.File, f.Line})
		}
	}
	return all
}

type frameInfo struct {
	function, file string
	line           int
}

// An owner says whose code a frame runs.
type owner uint8

const (
	standard owner = iota // Go's own packages
	library
	cBinding // the C interface, above which the program's frames are not Go's
	program
)

func (f *frameInfo) owner() owner {
	module, goroot := roots()
	inside, ours := strings.CutPrefix(f.function, module)
	top, _, _ := strings.Cut(f.file, "/")
	switch {
	case ours && strings.HasPrefix(inside, cBindingDir), strings.HasPrefix(inside, cEntryPrefix):
		return cBinding
	case CProgram != nil && strings.HasPrefix(f.function, "main."):
		return cBinding // in a C program, Go's main package is the library's
	case strings.HasSuffix(f.file, "_test.go"), strings.HasPrefix(inside, "main."):
		return program
	case ours && !hasAnyPrefix(inside, programDirs):
		return library
	case hasAnyPrefix(f.function, dependencies):
		return standard // like Go's own packages, it belongs to whoever called it
	case goroot != "" && strings.HasPrefix(f.file, goroot), goroot == "" && top != "" && !strings.Contains(top, ".") && !inMainModule(f.file):
		return standard
	}
	return program
}

// siteOf finds the program's innermost frame, and the call that it is making.
// Without such a frame, found is the owner of the outermost frame outside Go's
// own packages.
func siteOf(frames []frameInfo) (site Site, found owner) {
	for _, f := range frames {
		switch f.owner() {
		case library:
			site.Call, found = callName(f.function), library
		case cBinding:
			return Site{}, cBinding
		case program:
			site.Function, site.File, site.Line = f.function, f.file, f.line
			return site, program
		}
	}
	return site, found
}

// callName turns "a/b/mpi.(*Win[...]).Fence" into "Fence".
func callName(function string) string {
	parts := strings.Split(strings.ReplaceAll(path.Base(function), "[...]", ""), ".")
	for len(parts) > 2 && strings.HasPrefix(parts[len(parts)-1], "func") {
		parts = parts[:len(parts)-1]
	}
	return parts[len(parts)-1]
}

// inMainModule reports whether a file is in the program's module. With
// -trimpath, a module whose name has no dot would otherwise look like one of
// Go's own packages.
func inMainModule(file string) bool { return strings.HasPrefix(file, mainModule()+"/") }

var mainModule = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Path
	}
	return ""
})
