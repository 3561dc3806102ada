package expression

import (
	"github.com/expr-lang/expr/ast"
)

// A function is one of ours. It takes one value that can differ from event to event.
// Its other arguments are constants, so that a pattern is compiled, and a mistake
// found, when the file is loaded.
type function struct {
	usage string
	bind  func(*call) operation
}

// A call is one use of a function.
type call struct {
	// These are set by the function.
	ifNull  any  // the result for a null value
	decodes bool // it looks into its value, rather than take it as text

	// verbatim is whether the result only passes through.
	verbatim bool

	compilation *compilation
	usage       string
	node        ast.Node
	constants   []ast.Node // those not yet read
	last        ast.Node   // the one read last
}

// replaced has the library's functions that read files, and ours that do their jobs.
var replaced = map[string]string{"date": "parseTime", "timezone": "formatTime"}

// bind runs before the type checker, and replaces what the library does not know.
func (c *compilation) bind(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		if n.Value == "null" {
			ast.Patch(node, &ast.NilNode{})
		} else if n != c.env && n.Value == "$env" {
			c.fail(n, "$env is not supported; use body, headers or fields")
		}
	case *ast.BinaryNode:
		if n.Operator == "matches" { // in Java's syntax, like every other pattern in the file
			c.bindCall(node, matchesOperator, []ast.Node{n.Left, n.Right})
		}
	case *ast.BuiltinNode:
		if f, ok := functions[n.Name]; ok {
			c.bindCall(node, f, n.Arguments)
		} else if other := replaced[n.Name]; other != "" {
			c.fail(n, "%s is not supported; use %s", n.Name, functions[other].usage)
		}
	case *ast.CallNode:
		switch callee := n.Callee.(type) {
		case *ast.IdentifierNode:
			if f, ok := functions[callee.Value]; ok {
				c.bindCall(node, f, n.Arguments)
			}
		case *ast.ConstantNode: // already bound
		default:
			c.fail(n, "there are no methods; call a function, as in lower(fields.level)")
		}
	}
}

func (c *compilation) bindCall(node *ast.Node, f function, args []ast.Node) {
	if len(args) == 0 {
		c.fail(*node, "too few arguments; want %s", f.usage)
		return
	}
	call := &call{compilation: c, usage: f.usage, node: *node, constants: args[1:], last: *node}
	apply := f.bind(call)
	if call.hasMore() {
		c.fail(call.constants[0], "too many arguments; want %s", f.usage)
	}
	ast.Patch(node, callOf(func(env, v any) any {
		if v == nil {
			return call.ifNull
		}
		e := env.(*Env)
		result := apply(e, v)
		// Calls may be nested, and each toJSON can double the size of a text.
		before, _ := v.(string)
		after, _ := result.(string)
		e.spend(max(len(after)-len(before), 0))
		return result
	}, c.env, args[0]))
	c.calls[*node] = call
}

func (c *call) hasMore() bool { return len(c.constants) > 0 }

// next returns the next constant, or nil.
func (c *call) next() ast.Node {
	if !c.hasMore() {
		c.compilation.fail(c.node, "too few arguments; want %s", c.usage)
		return nil
	}
	c.last, c.constants = c.constants[0], c.constants[1:]
	return c.last
}

// text reads the next argument.
func (c *call) text() string {
	literal, ok := c.next().(*ast.StringNode)
	if !ok {
		c.compilation.fail(c.last, "this argument of %s must be text in quotes", c.usage)
		return ""
	}
	return literal.Value
}

// number reads the next argument.
func (c *call) number(low, high float64) float64 {
	n, ok := numberIn(c.next())
	if !ok || n < low || n > high {
		c.compilation.fail(c.last, "this argument of %s must be a number from %v to %v", c.usage, low, high)
	}
	return n
}

// optionalInt reads the next argument, if there is one.
func (c *call) optionalInt(fallback, highest int) int {
	if !c.hasMore() {
		return fallback
	}
	return int(c.number(0, float64(highest)))
}

// check reports a mistake in the argument that was read last.
func (c *call) check(err error) {
	if err != nil {
		c.compilation.fail(c.last, "%v", err)
	}
}

func numberIn(node ast.Node) (n float64, ok bool) {
	switch literal := node.(type) {
	case *ast.IntegerNode:
		return float64(literal.Value), true
	case *ast.FloatNode:
		return literal.Value, true
	}
	return 0, false
}
