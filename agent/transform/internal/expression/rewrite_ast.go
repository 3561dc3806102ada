package expression

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/checker/nature"
	"github.com/expr-lang/expr/vm/runtime"
)

// callOf returns a call of fn. The machine calls a function of one or two parameters of
// type any without reflection or allocation, which it does not for one that is
// registered by name.
func callOf[F func(any) any | func(any) bool | func(any, any) any | func(any, any) bool](fn F, args ...ast.Node) ast.Node {
	callee := &ast.ConstantNode{Value: fn}
	callee.SetType(reflect.TypeFor[F]())
	node := &ast.CallNode{Callee: callee, Arguments: args}
	node.SetType(callee.Type().Out(0))
	node.SetLocation(args[len(args)-1].Location())
	return node
}

// rewrite gives one node of a checked tree its meaning for null and for fields.
func (c *compilation) rewrite(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.NilNode, *ast.BoolNode, *ast.IntegerNode, *ast.FloatNode, *ast.StringNode, *ast.ConstantNode:
		return
	case *ast.CallNode:
		if call := c.calls[n]; call != nil && !call.decodes {
			c.passThrough(n.Arguments[1])
		}
		return
	}
	// The compiler picks instructions by the checker's types, which leave out null.
	(*node).SetNature(nature.Nature{})

	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		if n.Value == "body" || n.Value == "headers" || n.Value == "fields" {
			ast.Patch(node, c.refer(&reference{variable: n.Value}))
		}
	case *ast.MemberNode:
		if ref := c.extend(n); ref != nil {
			ast.Patch(node, c.refer(ref))
		} else {
			ast.Patch(node, callOf(member, n.Node, n.Property))
		}
	case *ast.ChainNode: // every . already works as ?. does
		*node = n.Node
	case *ast.SliceNode:
		ast.Patch(node, rewriteSlice(*n))
	case *ast.BuiltinNode:
		ast.Patch(node, rewriteBuiltin(*n))
	case *ast.PredicateNode:
		c.limitLoop(n)
	case *ast.ConditionalNode:
		n.Cond = asCondition(n.Cond)
	case *ast.UnaryNode:
		if n.Operator == "!" || n.Operator == "not" {
			n.Node = asCondition(n.Node)
			n.SetType(boolType)
		}
	case *ast.BinaryNode:
		ast.Patch(node, c.rewriteBinary(n))
	}
}

var boolType = reflect.TypeFor[bool]()

var orderings = map[string]func(a, b any) bool{
	"<": runtime.Less, "<=": runtime.LessOrEqual, ">": runtime.More, ">=": runtime.MoreOrEqual,
}

func (c *compilation) rewriteBinary(n *ast.BinaryNode) ast.Node {
	switch n.Operator {
	case "<", "<=", ">", ">=":
		c.warnOfStringAndNumber(n)
		compare := orderings[n.Operator]
		return callOf(func(a, b any) bool { return a != nil && b != nil && compare(a, b) }, n.Left, n.Right)
	case "+", "-", "*":
		return callOf(arithmetic[n.Operator], n.Left, n.Right)
	case "&&", "and", "||", "or":
		n.Left, n.Right = asCondition(n.Left), asCondition(n.Right)
	case "==", "!=":
		c.warnOfStringAndNumber(n)
	case "in":
		c.warnOfStringAndNumber(n)
		n.Right = foldArray(n.Right)
	case "contains", "startsWith", "endsWith":
	default:
		return n
	}
	n.SetType(boolType)
	return n
}

// warnOfStringAndNumber finds a comparison that can never be true.
func (c *compilation) warnOfStringAndNumber(n *ast.BinaryNode) {
	ref, other := c.references[n.Left], n.Right
	if ref == nil {
		ref, other = c.references[n.Right], n.Left
	}
	if ref == nil || ref.path == nil || ref.variable == "fields" && !c.format.OnlyStrings() {
		return
	}
	if array, ok := other.(*ast.ArrayNode); ok && len(array.Nodes) > 0 {
		other = array.Nodes[0]
	}
	if _, isNumber := numberIn(other); isNumber {
		name := ref.variable + "." + strings.Join(ref.path, ".")
		c.Warnings = append(c.Warnings, fmt.Sprintf("%s is a string, and is compared with a number; write int(%[1]s) or float(%[1]s)", name))
	}
}

// foldArray builds an array of constants once, rather than for each event.
func foldArray(node ast.Node) ast.Node {
	array, ok := node.(*ast.ArrayNode)
	if !ok {
		return node
	}
	var values []any
	for _, element := range array.Nodes {
		switch element := element.(type) {
		case *ast.StringNode:
			values = append(values, element.Value)
		case *ast.IntegerNode:
			values = append(values, element.Value)
		default:
			return node
		}
	}
	return &ast.ConstantNode{Value: values}
}

// asCondition returns a node that is true or false. Null is false.
func asCondition(node ast.Node) ast.Node {
	if node.Type() == boolType {
		return node
	}
	return callOf(func(v any) bool {
		holds, ok := v.(bool)
		if !ok && v != nil {
			panic(fmt.Errorf("want true or false, but the value is %s", kindOf(v)))
		}
		return holds
	}, node)
}

func rewriteSlice(n ast.SliceNode) ast.Node {
	whole := unlessNull(&n.Node, &n)
	for _, bound := range []*ast.Node{&n.From, &n.To} {
		if *bound != nil {
			*bound = callOf(byteOffset, n.Node, *bound)
		}
	}
	return whole
}

// takeConditions are the library's loops whose second argument is a condition.
var takeConditions = []string{"all", "any", "none", "one", "filter", "count", "find", "findIndex", "findLast", "findLastIndex"}

// rewriteBuiltin takes a copy, because the parser shares the middle of a < b < c.
func rewriteBuiltin(n ast.BuiltinNode) ast.Node {
	switch {
	case len(n.Arguments) == 0 || n.Name == "type":
		return &n
	case n.Name == "get":
		return callOf(member, n.Arguments...)
	case searches[n.Name] != nil:
		return callOf(searches[n.Name], n.Arguments...)
	case n.Name == "sum" && len(n.Arguments) == 1:
		return callOf(sum, n.Arguments...)
	case n.Name == "sum":
		n.Name = "map"
		return callOf(sum, rewriteBuiltin(n))
	}
	n.Arguments = slices.Clone(n.Arguments)
	if loop, ok := n.Arguments[len(n.Arguments)-1].(*ast.PredicateNode); ok && slices.Contains(takeConditions, n.Name) {
		loop.Node = asCondition(loop.Node)
	}
	if builtin.Builtins[builtin.Index[n.Name]].Predicate || n.Name == "first" || n.Name == "last" {
		n.Arguments[0] = callOf(asArray, n.Arguments[0]) // or it would take a string for an array of bytes
	}
	return unlessNull(&n.Arguments[0], &n)
}

func asArray(v any) any {
	if v != nil && reflect.TypeOf(v).Kind() != reflect.Slice {
		panic(fmt.Errorf("want an array, but the value is %s", kindOf(v)))
	}
	return v
}

// unlessNull returns a node that is null if operand, a part of whole, is. Otherwise it is whole.
func unlessNull(operand *ast.Node, whole ast.Node) ast.Node {
	variable := &ast.IdentifierNode{Value: "$operand"}
	declaration := &ast.VariableDeclaratorNode{Name: variable.Value, Value: *operand, Expr: &ast.ConditionalNode{
		Cond: &ast.BinaryNode{Operator: "==", Left: variable, Right: &ast.NilNode{}}, Exp1: &ast.NilNode{}, Exp2: whole,
	}}
	*operand = variable
	return declaration
}

// limitLoop makes each turn of a loop count as work.
func (c *compilation) limitLoop(loop *ast.PredicateNode) {
	walk(&loop.Node, func(node *ast.Node) {
		if ref := c.references[*node]; ref != nil {
			ref.inLoop = true
		}
	})
	loop.Node = callOf(step, c.env, loop.Node)
}

// limitContainers makes each array and object that is built count as work.
func (c *compilation) limitContainers(node *ast.Node) {
	switch (*node).(type) {
	case *ast.ArrayNode, *ast.MapNode, *ast.BuiltinNode:
		*node = callOf(built, c.env, *node)
	}
}

// member returns an element of an array or a member of an object, or else null. Unlike
// the library's lookup, it cannot reach the methods of Go values.
func member(container, key any) any {
	v := reflect.ValueOf(container)
	index, isIndex := key.(int)
	switch {
	case v.Kind() == reflect.Slice && isIndex && -v.Len() <= index && index < v.Len():
		return v.Index((index + v.Len()) % v.Len()).Interface()
	case v.Kind() == reflect.Map && key != nil && reflect.TypeOf(key).AssignableTo(v.Type().Key()):
		if value := v.MapIndex(reflect.ValueOf(key)); value.IsValid() {
			return value.Interface()
		}
	}
	return nil
}
