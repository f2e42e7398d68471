package mpivet

import (
	"go/ast"
	"go/types"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/tools/go/types/typeutil"
)

// This file is what the checks know about gompi's API. A function goes by a name such as
// "mpi.Send" or "mpi.Comm.Barrier".

const module = "github.com/gompi/gompi/"

func isAPI(pkg *types.Package) bool {
	return pkg != nil && (pkg.Path() == module+"mpi" || pkg.Path() == module+"mpi/mpiio" || pkg.Path() == module+"shmem" || pkg.Path() == module+"gpu")
}

// usesAPI reports whether pkg imports the API, directly or not.
func usesAPI(pkg *types.Package) bool {
	seen := map[*types.Package]bool{}
	var visit func(*types.Package) bool
	visit = func(p *types.Package) bool {
		if p == nil || seen[p] {
			return false
		}
		seen[p] = true
		return isAPI(p) || slices.ContainsFunc(p.Imports(), visit)
	}
	return visit(pkg)
}

// callee returns the function or method that a call names, or nil.
func callee(info *types.Info, call *ast.CallExpr) *types.Func {
	if f, ok := typeutil.Callee(info, call).(*types.Func); ok {
		return f.Origin()
	}
	return nil
}

// builtinName returns "" unless the call is of a built-in function.
func builtinName(info *types.Info, call *ast.CallExpr) string {
	if b, ok := typeutil.Callee(info, call).(*types.Builtin); ok {
		return b.Name()
	}
	return ""
}

// qualifiedName is "os.Exit" or "log.Logger.Fatal". It leaves out the path of this module.
func qualifiedName(f *types.Func) string {
	if f == nil || f.Pkg() == nil {
		return ""
	}
	name := f.Name()
	if receiver := f.Signature().Recv(); receiver != nil {
		if t := namedType(receiver.Type()); t != nil {
			name = t.Obj().Name() + "." + name
		}
	}
	return strings.TrimPrefix(f.Pkg().Path(), module) + "." + name
}

// apiName is qualifiedName for a function of the API, and "" for any other.
func apiName(f *types.Func) string {
	if f == nil || !isAPI(f.Pkg()) {
		return ""
	}
	return qualifiedName(f)
}

// namedType returns the named type that t is or points to, or nil.
func namedType(t types.Type) *types.Named {
	if p, ok := types.Unalias(t).(*types.Pointer); ok {
		t = p.Elem()
	}
	named, _ := types.Unalias(t).(*types.Named)
	return named
}

// isAPIType reports whether t is, or points to, one of these types of the API.
func isAPIType(t types.Type, names ...string) bool {
	named := namedType(t)
	return named != nil && isAPI(named.Obj().Pkg()) && slices.Contains(names, named.Obj().Name())
}

// holdsRequests reports whether t is a Request or a Future, or a slice or array of them.
func holdsRequests(t types.Type) bool {
	switch t := types.Unalias(t).(type) {
	case *types.Slice:
		return holdsRequests(t.Elem())
	case *types.Array:
		return holdsRequests(t.Elem())
	}
	return isAPIType(t, "Request", "Future")
}

func isError(t types.Type) bool {
	return t != nil && types.Identical(t, types.Universe.Lookup("error").Type())
}

const dataCollectives = `(?i:mpi\.i?(neighbor)?(allgather|allreduce|alltoall|bcast|exscan|gather|reduce|scan|scatter)\w*)|` +
	`mpi\.(Total|Dot)|shmem\.(Alltoall|Broadcast|Collect|Reduce)`

var (
	// isCollective leaves out Finalize, which ranks reach by any path, and CreateGroup, which only some call.
	isCollective = matcher(dataCollectives + `|mpi\.(Map|MapSeq|WinAllocate\w*|WinCreate\w*|Win\.(Fence|Free))|` +
		`mpi\.Comm\.(Agree|Barrier|BarrierInit|Cart|Create|CreateInter|DistGraph\w*|Dup|Graph|Ibarrier|Idup|Merge|Respawn|Shrink|Spawn|SpawnOn|Split|SplitNode|Sub)|` +
		`mpi/mpiio\.(Open|ReadArray|Shape|WriteArray|File\.(\w+All|\w+Ordered|Close|Preallocate|SeekShared|Set\w+|Sync))|` +
		`shmem\.(Alloc|NewTeam|Wrap|Array\.Free|Team\.(Barrier|Split\w+|Sync))`)
	// movesData matches the calls that read or write the slices that they are given, or set up such a call.
	movesData = matcher(dataCollectives + `|(?i:mpi\.\w*(send|recv)\w*|(mpi\.Win|shmem\.Array)\.r?(put|get|accumulate)\w*|mpi/mpiio\.File\.i?(read|write)\w*)`)
	// fillsBuffer matches those of them that write their only slice.
	fillsBuffer = matcher(`(?i:.*(recv|get|read).*)`)
	// takesAnyValue matches the generic calls whose type may hold pointers.
	takesAnyValue = matcher(`mpi\.(\w+Value|Map|MapSeq)`)

	returnsRank  = matcher(`mpi\.Comm\.Rank|shmem\.Team\.PE`)
	returnsWorld = matcher(`mpi\.(Init|World|Session\.World)`)
	// passesWorld matches the functions that call their argument with the world.
	passesWorld = matcher(`mpi\.Main|shmem\.Main|mpi/mpitest\.(Run|Bench)`)
	// keepsRanks matches the calls whose result has the same members as their communicator.
	keepsRanks = matcher(`mpi\.(Comm\.(Dup|WithContext)|WinAllocate\w*|WinCreate\w*)|mpi/mpiio\.Open|shmem\.(NewTeam|Alloc|Wrap|Team\.Comm)`)
	releases   = matcher(`.*\.(Free|Finalize|Close)`)

	neverReturns = matcher(`mpi\.Comm\.Abort|os\.Exit|runtime\.Goexit|log\.(Logger\.)?(Fatal|Panic)\w*|testing\.(common|TB)\.(Fatal\w*|FailNow|Skip(f|Now)?)`)
	makesError   = matcher(`errors\.New|fmt\.Errorf`)
)

func matcher(pattern string) func(string) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(` + pattern + `)$`) })
	return func(name string) bool { return compiled().MatchString(name) }
}

// communicatorOf returns the receiver of a method call of the API, or the first argument of a function.
func communicatorOf(info *types.Info, call *ast.CallExpr) ast.Expr {
	if callee(info, call).Signature().Recv() != nil {
		return receiverOf(info, call)
	}
	if len(call.Args) == 0 {
		return nil
	}
	return call.Args[0]
}

// receiverOf returns nil unless the call has the form x.Method(...).
func receiverOf(info *types.Info, call *ast.CallExpr) ast.Expr {
	if selector, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok {
		if s := info.Selections[selector]; s != nil && s.Kind() == types.MethodVal {
			return selector.X
		}
	}
	return nil
}

// A bufferArgument is a slice that a call of the API reads or writes.
type bufferArgument struct {
	slice ast.Expr
	// written is false for a slice that is only read, or written only at some ranks.
	written bool
	// rootOnly is set if the other ranks ignore it.
	rootOnly bool
}

// buffersOf returns the slices that a call reads or writes, or will once it is started.
func buffersOf(info *types.Info, call *ast.CallExpr) (buffers []bufferArgument) {
	f := callee(info, call)
	name := apiName(f)
	if !movesData(name) || takesAnyValue(name) || len(call.Args) != f.Signature().Params().Len() {
		return nil
	}
	params := slices.Collect(f.Signature().Params().Variables())
	rooted := slices.ContainsFunc(params, func(p *types.Var) bool { return p.Name() == "root" })
	scatters := strings.Contains(strings.ToLower(name), "scatter")
	for i, param := range params {
		b := bufferArgument{slice: call.Args[i]}
		switch param.Name() {
		case "send":
			b.rootOnly = rooted && scatters
		case "recv":
			b.written, b.rootOnly = true, rooted && !scatters
		case "buf", "v":
			b.written = fillsBuffer(name)
		default:
			continue
		}
		if view, ok := ast.Unparen(b.slice).(*ast.CallExpr); ok && apiName(callee(info, view)) == "mpi.ViewOf" {
			b.slice = view.Args[0]
		}
		if isSlice(info.TypeOf(b.slice)) {
			buffers = append(buffers, b)
		}
	}
	return buffers
}

func isSlice(t types.Type) bool {
	if t == nil {
		return false
	}
	_, ok := t.Underlying().(*types.Slice)
	return ok
}
