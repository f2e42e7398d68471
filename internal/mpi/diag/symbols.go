package diag

import (
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// A goroutine dump names functions only as text, and the packages that they are
// in import this one, so the compiler cannot check the names below.
// symbols_test.go checks each against the source.

// A methodPattern matches methods with a pointer receiver in this module. An
// empty receiver or name matches any.
type methodPattern struct {
	// dir is the package's folder. Those below it match too.
	dir, receiver, name string
}

var (
	// lockMethods is where a goroutine waits for the worker's lock.
	lockMethods = methodPattern{dir: "internal/ucx/worker", receiver: "mutex", name: "contend"}
	// parkMethod is where a goroutine sleeps until other ranks act.
	parkMethod = methodPattern{dir: "internal/ucx/worker", receiver: "Worker", name: "park"}
	// pollMethod is where it waits for them to change a window's memory.
	pollMethod = methodPattern{dir: "internal/mpi/rma", receiver: "Window", name: "Poll"}
	// fileMethods are where the library's own goroutines read and write files.
	fileMethods = methodPattern{dir: "internal/mpi/file"}
	// fenceMethods are where it waits for them in Init and Finalize.
	fenceMethods = methodPattern{dir: "internal/launcher/bootstrap", name: "Fence"}
	// deferredFinalizeMethod is where it waits for a Finalize that it has deferred.
	deferredFinalizeMethod = methodPattern{dir: "internal/mpi/core", receiver: "Job", name: "finalizeDeferred"}
)

const (
	// cBindingDir holds the Go side of the C interface, and cEntryPrefix starts the
	// names of the functions that C calls.
	cBindingDir  = "cabi/internal/"
	cEntryPrefix = "main.gompi"
)

var (
	// runtimeServices start the names of the goroutines that deliver signals, and write CPU profiles
	// and execution traces. They sleep or make system calls, but do none of the program's work.
	runtimeServices = []string{"os/signal.loop", "runtime/pprof.profileWriter", "runtime/trace.(*traceMultiplexer)."}
	// programDirs are the folders of this module that hold programs, not the library.
	programDirs = []string{"examples/", "bench/", "cmd/"}
	// dependencies are the prefixes of the other modules that the library calls.
	dependencies = []string{"golang.org/x/sys/", "github.com/vmihailenco/", "github.com/ebitengine/"}
)

// roots returns the prefix of this module's packages, and that of the files of
// Go's own, which is empty in a build with -trimpath.
var roots = sync.OnceValues(func() (module, goroot string) {
	self := reflect.TypeFor[Site]().PkgPath()
	module = self[:strings.LastIndex(self, "/internal/")+1]
	pc := reflect.ValueOf(strings.Repeat).Pointer()
	file, _ := runtime.FuncForPC(pc).FileLine(pc)
	return module, file[:strings.LastIndex(file, "strings/")]
})

// matches reports whether function, as a dump names it, is such a method or a
// closure in one.
func (p methodPattern) matches(function string) bool {
	if !strings.Contains(function, p.name) {
		return false
	}
	module, _ := roots()
	pkg, method, _ := strings.Cut(function, ".(*")
	receiver, method, _ := strings.Cut(method, ").")
	name, _, _ := strings.Cut(method, ".")
	return name != "" && strings.HasPrefix(pkg+"/", module+p.dir+"/") &&
		(p.receiver == "" || p.receiver == receiver) && (p.name == "" || p.name == name)
}

func hasAnyPrefix(s string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}
