package mpivet

import (
	"go/ast"
	"go/types"
	"iter"
	"slices"
)

// checkElements reports calls that would send elements with pointers as they lie in memory.
func (c *checker) checkElements() {
	for _, file := range c.Files {
		for id, element := range c.sliceElements(file) {
			field, pointer := findPointer(element)
			if pointer == nil {
				continue
			}
			name := func(t types.Type) string { return types.TypeString(t, c.qualify) }
			reason := name(element) + " holds a pointer"
			if field != "" {
				reason = "the field " + field[1:] + " of " + name(element) + " has the type " + name(pointer)
			}
			c.reportf("element", id, "%s needs elements without pointers, but %s: use a Value call, such as SendValue, for such a type", id.Name, reason)
		}
	}
}

func (c *checker) qualify(pkg *types.Package) string {
	if pkg == c.Pkg {
		return ""
	}
	return pkg.Name()
}

// sliceElements yields the generic functions named within n, with each type argument that must be without pointers.
func (c *checker) sliceElements(n ast.Node) iter.Seq2[*ast.Ident, types.Type] {
	return func(yield func(*ast.Ident, types.Type) bool) {
		for n := range ast.Preorder(n) {
			id, _ := n.(*ast.Ident)
			f, _ := c.info.Uses[id].(*types.Func)
			arguments := c.info.Instances[id].TypeArgs
			if f == nil || arguments == nil {
				continue
			}
			for _, i := range c.sliceParams(f.Origin()) {
				if !yield(id, arguments.At(i)) {
					return
				}
			}
		}
	}
}

// sliceParams returns the indices of the type parameters of f that must be without pointers.
func (c *checker) sliceParams(f *types.Func) (indices []int) {
	name := apiName(f)
	if name == "" {
		return c.summaryOf(f).sliceParams
	}
	signature := f.Signature()
	operands := slices.AppendSeq(slices.Collect(signature.Params().Variables()), signature.Results().Variables())
	for param := range signature.TypeParams().TypeParams() {
		if !takesAnyValue(name) && slices.ContainsFunc(operands, func(v *types.Var) bool { return isMemoryOf(v.Type(), param) }) {
			indices = append(indices, param.Index())
		}
	}
	return indices
}

// isMemoryOf reports whether t is or holds slices, views, windows or buffers of the element.
func isMemoryOf(t types.Type, element *types.TypeParam) bool {
	switch t := t.(type) {
	case *types.Slice:
		return t.Elem() == element || isMemoryOf(t.Elem(), element)
	case *types.Map:
		return isMemoryOf(t.Elem(), element)
	}
	return isAPIType(t, "View", "Win", "Array", "Buffer", "Pinned", "File") && namedType(t).TypeArgs().At(0) == element
}

// sliceParamsOf is sliceParams for a function of the program. One that also makes Value calls may choose by the type.
func (c *checker) sliceParamsOf(function ast.Node) (indices []int) {
	declaration, ok := function.(*ast.FuncDecl)
	if !ok || declaration.Type.TypeParams == nil {
		return nil
	}
	for n := range ast.Preorder(declaration.Body) {
		if call, ok := n.(*ast.CallExpr); ok && takesAnyValue(apiName(callee(c.info, call))) {
			return nil
		}
	}
	for _, element := range c.sliceElements(declaration.Body) {
		if param, ok := element.(*types.TypeParam); ok && !slices.Contains(indices, param.Index()) {
			indices = append(indices, param.Index())
		}
	}
	return indices
}

// findPointer returns the first part of t that holds a pointer, and the selectors that lead to it. A type parameter holds none.
func findPointer(t types.Type) (selectors string, part types.Type) {
	if _, ok := types.Unalias(t).(*types.TypeParam); ok {
		return "", nil
	}
	switch u := t.Underlying().(type) {
	case *types.Basic:
		if u.Kind() != types.String && u.Kind() != types.UnsafePointer {
			return "", nil
		}
	case *types.Array:
		if u.Len() == 0 {
			return "", nil
		}
		return findPointer(u.Elem())
	case *types.Struct:
		for field := range u.Fields() {
			if selectors, part := findPointer(field.Type()); part != nil {
				return "." + field.Name() + selectors, part
			}
		}
		return "", nil
	}
	return "", t
}
