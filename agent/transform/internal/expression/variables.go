package expression

import (
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"

	"example.com/millrace/agent/transform/internal/fields"
)

// A reference is one of the variables body, headers and fields, with the constant
// names and indexes that follow it.
type reference struct {
	variable string
	path     []string
	// verbatim is whether the value only passes through, and so need not be decoded.
	verbatim bool
	inLoop   bool
}

// refer returns a node for ref. It gets its function from resolve, once it is known
// that no further name follows.
func (c *compilation) refer(ref *reference) ast.Node {
	node := &ast.CallNode{Callee: &ast.NilNode{}, Arguments: []ast.Node{c.env}}
	c.references[node] = ref
	return node
}

// extend returns the reference that member is, or nil if it must be looked up at run time.
func (c *compilation) extend(member *ast.MemberNode) *reference {
	ref := c.references[member.Node]
	if ref == nil || ref.variable == "body" {
		return nil
	}
	var name string
	switch property := member.Property.(type) {
	case *ast.StringNode:
		name = property.Value
	case *ast.IntegerNode:
		name = strconv.Itoa(property.Value)
	default:
		return nil
	}
	return &reference{variable: ref.variable, path: append(slices.Clip(ref.path), name)}
}

// passThrough marks the values that node gives without looking into them. They keep the
// digits of their numbers and the order of their members.
func (c *compilation) passThrough(node ast.Node) {
	var parts []ast.Node
	switch n := node.(type) {
	case *ast.CallNode:
		if ref := c.references[n]; ref != nil {
			ref.verbatim = true
		} else if call := c.calls[n]; call != nil {
			call.verbatim = true
		}
	case *ast.ConditionalNode:
		parts = []ast.Node{n.Exp1, n.Exp2}
	case *ast.BinaryNode:
		if n.Operator == "??" {
			parts = []ast.Node{n.Left, n.Right}
		}
	case *ast.VariableDeclaratorNode:
		parts = []ast.Node{n.Expr}
	case *ast.ArrayNode:
		parts = n.Nodes
	case *ast.MapNode:
		parts = n.Pairs
	case *ast.PairNode:
		parts = []ast.Node{n.Value}
	}
	for _, part := range parts {
		c.passThrough(part)
	}
}

func (c *compilation) resolve(node *ast.Node) {
	ref := c.references[*node]
	if ref == nil {
		return
	}
	fetch := c.fetcher(ref)
	if ref.inLoop {
		fetch = cached(ref, fetch)
	}
	ast.Patch(node, callOf(fetch, c.env))
}

func (c *compilation) fetcher(ref *reference) func(env any) any {
	if ref.variable == "headers" && ref.path == nil {
		return allHeaders
	}
	get := c.getter(ref)
	return func(env any) any {
		e := env.(*Env)
		return e.decode(get(e), ref.verbatim)
	}
}

// getter reads any reference but the whole of headers. It neither fails nor allocates
// for a string without escapes.
func (c *compilation) getter(ref *reference) func(*Env) fields.Value {
	name := strings.Join(ref.path, ".")
	switch {
	case ref.variable == "body":
		c.ReadsBody = true
		return func(e *Env) fields.Value { return fields.Value{Text: e.body} }
	case ref.variable == "headers":
		return func(e *Env) fields.Value {
			if value, ok := e.headers.Get(name); ok {
				return fields.Value{Text: value}
			}
			return fields.Null
		}
	case ref.path == nil:
		return func(e *Env) fields.Value { return e.Record.All() }
	}
	c.Fields = append(c.Fields, name)
	get := c.format.Getter(name)
	return func(e *Env) fields.Value { return get(&e.Record) }
}

func allHeaders(env any) any {
	all := map[string]any{}
	for _, h := range env.(*Env).headers {
		all[h.Key] = h.Value
	}
	return all
}

// cached fetches once for each event, so that a loop does not decode a field at every turn.
func cached(ref *reference, fetch func(env any) any) func(env any) any {
	return func(env any) any {
		e := env.(*Env)
		value, ok := e.cache[ref]
		if !ok {
			if e.cache == nil {
				e.cache = map[*reference]any{}
			}
			value = fetch(env)
			e.cache[ref] = value
		}
		return value
	}
}
