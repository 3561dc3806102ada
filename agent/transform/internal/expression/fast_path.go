package expression

import (
	"github.com/expr-lang/expr/ast"

	"example.com/millrace/agent/transform/internal/fields"
)

// The two commonest expressions, a copy of a field and its comparison with a string, do
// not need the machine. It would cost as much as parsing the body, and an allocation.

// shortcutValue returns nil unless node is one field or header.
func (c *compilation) shortcutValue(node ast.Node) func(*Env) fields.Value {
	if ref := c.references[node]; ref != nil && ref.path != nil {
		return c.getter(ref)
	}
	return nil
}

// shortcutCondition returns nil unless node has the form fields.a == "b", or !=.
func (c *compilation) shortcutCondition(node ast.Node) func(*Env) bool {
	n, ok := node.(*ast.BinaryNode)
	if !ok || n.Operator != "==" && n.Operator != "!=" {
		return nil
	}
	literal, ok := n.Right.(*ast.StringNode)
	if !ok {
		return nil
	}
	get := c.shortcutValue(n.Left)
	if get == nil {
		return nil
	}
	want, ifEqual := fields.Value{Text: literal.Value}, n.Operator == "=="
	return func(e *Env) bool { return (get(e) == want) == ifEqual }
}
