package mpivet

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// A path names a communicator, or a struct that holds one: a variable, and then fields. It is nil if
// the expression has another form. A window, file, team or symmetric array stands for its communicator.
type path []*types.Var

// world is the variable in the path of a call that returns the world.
var world = types.NewVar(token.NoPos, nil, "the world", types.Typ[types.Invalid])

func (p path) last() *types.Var { return p[len(p)-1] }

// maxDepth bounds the steps from a variable to where its value comes from, which may be a cycle.
const maxDepth = 8

// pathOf follows calls such as Dup, and local variables that are another name for a communicator.
func (c *checker) pathOf(e ast.Expr) path { return c.pathWithin(e, maxDepth) }

func (c *checker) pathWithin(e ast.Expr, depth int) path {
	if depth == 0 {
		return nil
	}
	switch e := ast.Unparen(e).(type) {
	case *ast.UnaryExpr:
		return c.pathWithin(e.X, depth-1)
	case *ast.CallExpr:
		switch name := apiName(callee(c.info, e)); {
		case returnsWorld(name):
			return path{world}
		case keepsRanks(name):
			return c.pathWithin(communicatorOf(c.info, e), depth-1)
		}
		return nil
	case *ast.SelectorExpr:
		if field := c.variable(e); field != nil && field.IsField() {
			return extend(c.pathWithin(e.X, depth-1), field)
		}
	}
	v := c.variable(e)
	if v == nil {
		return nil
	}
	if only := c.only(v); only.expr != nil && v.Kind() == types.LocalVar {
		if alias := c.pathWithin(only.expr, depth-1); alias != nil && !c.reassigned(alias.last()) {
			return alias
		}
	}
	return path{v}
}

func extend(p path, fields ...*types.Var) path {
	if p == nil {
		return nil
	}
	return slices.Concat(p, fields)
}

// reassigned reports whether a variable may name different communicators at different times.
func (c *checker) reassigned(v *types.Var) bool { return c.assignments[v] > 1 }

// origin returns the variable from which all of v's values come, which may be v itself or world.
func (c *checker) origin(v *types.Var) *types.Var {
	if c.origins[v] == nil {
		c.origins[v] = v // for a cycle
		c.origins[v] = c.findOrigin(v)
	}
	return c.origins[v]
}

func (c *checker) findOrigin(v *types.Var) *types.Var {
	if c.worlds[v] && !c.reassigned(v) {
		return world
	}
	var common *types.Var
	for _, given := range c.given[v] {
		from := c.pathOf(given.expr)
		if from == nil {
			return v
		}
		origin := c.origin(from.last())
		// A field is another communicator in each struct, and a reassigned variable at each time.
		ambiguous := origin != world && (len(from) > 1 || c.reassigned(from.last()))
		if ambiguous || common != nil && origin != common {
			return v
		}
		common = origin
	}
	if common == nil {
		return v
	}
	return common
}

// divides reports whether members of comm are sure to differ in their rank in ranked. That is not so if
// comm may have been split from it.
func (c *checker) divides(ranked, comm path) bool {
	if comm == nil {
		return false
	}
	origin := c.origin(comm.last())
	sameStruct := slices.Equal(ranked[:len(ranked)-1], comm[:len(comm)-1])
	return origin == world || sameStruct && origin == c.origin(ranked.last())
}

// atCall rewrites a path inside a function as its caller would name it.
func (c *checker) atCall(p path, call *ast.CallExpr, signature *types.Signature) path {
	isInput := p != nil && (p[0] == signature.Recv() || slices.Contains(slices.Collect(signature.Params().Variables()), p[0]))
	switch {
	case !isInput:
		return p
	case c.reassigned(p[0]):
		return nil
	}
	return extend(c.pathOf(argumentFor(c.info, call, signature, p[0])), p[1:]...)
}

// communicatorPath returns the communicator of a call of the API, which may be a field that the receiver embeds.
func (c *checker) communicatorPath(call *ast.CallExpr) path {
	operand := communicatorOf(c.info, call)
	p := c.pathOf(operand)
	if p == nil || receiverOf(c.info, call) == nil {
		return p
	}
	embedding, t := c.info.Selections[ast.Unparen(call.Fun).(*ast.SelectorExpr)].Index(), c.info.TypeOf(operand)
	for _, i := range embedding[:len(embedding)-1] {
		field := structOf(t).Field(i)
		p, t = extend(p, field.Origin()), field.Type()
	}
	return p
}
