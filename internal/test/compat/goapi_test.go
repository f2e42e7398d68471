package compat

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
)

const module = "github.com/gompi/gompi/"

var publicPackages = []string{"collectives", "gpu", "launcher", "mpi", "mpi/mpiio", "mpi/mpitest", "mpi/mpivet", "shmem", "tagmatch", "ucx", "ucx/verbs"}

func TestGoAPI(t *testing.T) {
	t.Parallel()
	must(t, watchSources())
	files := token.NewFileSet()
	compiled := compiledPackages(t, files)
	facts(publicPackages).cover(t, "packages.txt")
	var constraints facts
	for _, name := range publicPackages {
		check := func(filename, source string) *types.Package {
			file, err := parser.ParseFile(files, filename, source, 0)
			must(t, err)
			pkg, err := (&types.Config{Importer: compiled}).Check(module+name, files, []*ast.File{file}, nil)
			must(t, err)
			return pkg
		}
		pkg, err := compiled.Import(module + name)
		must(t, err)
		source, filename := stub(pkg), "go/"+pkg.Name()+".txt"
		present := check("the stub of "+name, source)
		constraints.addConstraints(present)
		for _, release := range releases(t) {
			offered := baseline(t, release, "packages.txt", strings.Join(publicPackages, "\n")+"\n")
			if !slices.Contains(strings.Fields(offered), name) {
				continue
			}
			old := check(release+"/"+filename, baseline(t, release, filename, source))
			for _, change := range apidiff.Changes(old, present).Changes {
				if !change.Compatible {
					t.Errorf("%s, since %s: %s", name, release, change.Message)
				}
			}
		}
	}
	constraints.cover(t, "constraints.txt")
}

// compiledPackages imports from the compiler's export data, which is in the build cache.
func compiledPackages(t *testing.T, files *token.FileSet) types.Importer {
	t.Helper()
	list := exec.Command("go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}")
	for _, name := range publicPackages {
		list.Args = append(list.Args, module+name)
	}
	list.Stderr = os.Stderr
	out, err := list.Output()
	must(t, err)
	exports := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	return importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
}
