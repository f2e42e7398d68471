package mpi_test

import (
	"context"
	"errors"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpitest"
	"github.com/gompi/gompi/shmem"
)

// zeroValues points to the zero value of each exported type of mpi, mpitest and shmem.
func zeroValues() []any {
	return []any{
		new(mpi.BFloat16), new(mpi.Comm), new(mpi.Comparison), new(mpi.Edge), new(mpi.Float16), new(mpi.Future[int]),
		new(mpi.Group), new(mpi.Loc[int]), new(mpi.LockType), new(mpi.Message), new(mpi.Op[int]), new(mpi.Option),
		new(mpi.Partitioned), new(mpi.Persistent), new(mpi.Place), new(mpi.Range), new(mpi.Reducer[int]), new(mpi.Request), new(mpi.Status),
		new(mpi.Session), new(mpi.View[int]), new(mpi.Win[int]),
		new(mpitest.Option),
		new(shmem.Array[int]), new(shmem.Signal), new(shmem.Team),
	}
}

// Reflection cannot list a package's types, so their source is read.
func TestZeroValuesCoverEveryExportedType(t *testing.T) {
	listed := map[string]bool{}
	for _, p := range zeroValues() {
		name, _, _ := strings.Cut(reflect.TypeOf(p).Elem().String(), "[")
		listed[name] = true
	}
	for _, dir := range []string{".", "mpitest", "../shmem"} {
		pkg := must(build.ImportDir(dir, 0))
		for _, name := range pkg.GoFiles {
			ast.Inspect(must(parser.ParseFile(token.NewFileSet(), filepath.Join(dir, name), nil, 0)), func(n ast.Node) bool {
				if spec, ok := n.(*ast.TypeSpec); ok && spec.Name.IsExported() {
					_, isInterface := spec.Type.(*ast.InterfaceType)
					if name := pkg.Name + "." + spec.Name.Name; !isInterface && !listed[name] {
						t.Errorf("zeroValues lacks %s", name)
					}
				}
				return true
			})
		}
	}
}

func TestNoMethodPanicsOnANilOrZeroReceiver(t *testing.T) {
	for _, p := range zeroValues() {
		zero := reflect.ValueOf(p)
		for m := range zero.Type().Methods() {
			if _, isComm := p.(*mpi.Comm); isComm && m.Name == "Abort" {
				continue // it exits: see TestAbortOnANilCommExits
			}
			receivers := map[string]reflect.Value{"zero": zero}
			// Go itself dereferences the pointer for a method with a value receiver.
			if _, byValue := zero.Type().Elem().MethodByName(m.Name); !byValue {
				receivers["nil"] = reflect.Zero(zero.Type())
			}
			for kind, receiver := range receivers {
				for _, argument := range []func(reflect.Type) reflect.Value{reflect.Zero, plausibleArgument} {
					if cause := panicOf(receiver.Method(m.Index), argument); cause != nil {
						t.Errorf("%s on a %s %v: %v", m.Name, kind, zero.Type(), cause)
					}
				}
			}
		}
	}
}

// plausibleArgument returns a value that gets further than zero past the checks
// of a call's arguments.
func plausibleArgument(t reflect.Type) reflect.Value {
	switch {
	case t == reflect.TypeFor[mpi.Op[int]]():
		return reflect.ValueOf(mpi.Op[int](mpi.Sum[int]))
	case t == reflect.TypeFor[context.Context]():
		return reflect.ValueOf(context.Background())
	case t == reflect.TypeFor[mpi.View[int]]():
		return reflect.ValueOf(mpi.Vector(make([]int, 3), 2, 1, 2))
	case t.Kind() == reflect.Int:
		return reflect.ValueOf(1).Convert(t)
	case t.Kind() == reflect.Slice:
		return reflect.MakeSlice(t, 1, 1)
	case t.Kind() == reflect.Pointer:
		return reflect.New(t.Elem())
	}
	return reflect.Zero(t)
}

func panicOf(method reflect.Value, argument func(reflect.Type) reflect.Value) (cause any) {
	var args []reflect.Value
	for t := range method.Type().Ins() {
		args = append(args, argument(t))
	}
	defer func() { cause = recover() }()
	if method.Type().IsVariadic() {
		method.CallSlice(args)
	} else {
		method.Call(args)
	}
	return nil
}

func TestAbortOnANilCommExits(t *testing.T) {
	const variable, code = "TEST_ABORT_RECEIVER", 7
	receivers := map[string]*mpi.Comm{"nil": nil, "zero": {}}
	if c, isChild := receivers[os.Getenv(variable)]; isChild {
		c.Abort(code)
	}
	for kind := range receivers {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), variable+"="+kind)
		out, err := child.CombinedOutput()
		if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != code {
			t.Errorf("on a %s Comm: %v\n%s", kind, err, out)
		}
	}
}
