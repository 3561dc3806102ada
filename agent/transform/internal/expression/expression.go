// Package expression compiles and runs the transform interceptor's expressions.
//
// The syntax, the type checker, the virtual machine and most functions are those of
// github.com/expr-lang/expr. Between checking and compiling, the tree is rewritten:
//
//   - A field or a header becomes a call that fetches that one, so no map is built.
//   - Null, which the library refuses almost everywhere, passes through.
//   - Integers do not wrap around, and text is measured in characters.
//   - Loops, and values that grow, count as work. The library limits only some of the
//     memory, and no time.
package expression

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/checker"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"example.com/millrace/agent/transform/internal/fields"
	"example.com/millrace/config"
)

// A Program is a compiled expression. It is safe for concurrent use.
type Program struct {
	// Fields are the paths that it reads by name.
	Fields []string
	// Warnings are about parts that are probably not what their author meant.
	Warnings []string
	// ReadsBody is whether it uses the variable body.
	ReadsBody bool

	// One of these is set.
	code      *vm.Program
	value     func(*Env) fields.Value
	condition func(*Env) bool
}

// maxNodes is far above what anyone writes on one line of a file.
const maxNodes = 2000

// Compile compiles an expression that gives a value, and tells format which fields it
// reads. An error wraps a [*config.OffsetError].
func Compile(source string, format *fields.Parser) (*Program, error) {
	return compile(source, format, false)
}

// CompileCondition is like [Compile] for an expression that must be true or false.
func CompileCondition(source string, format *fields.Parser) (*Program, error) {
	return compile(source, format, true)
}

func compile(source string, format *fields.Parser, isCondition bool) (*Program, error) {
	settings := conf.New(map[string]any{"body": "", "headers": map[string]any{}, "fields": map[string]any{}})
	settings.MaxNodes = maxNodes
	tree, err := parser.ParseWithConfig(source, settings)
	if err != nil {
		return nil, locate(source, err)
	}
	c := &compilation{
		Program: new(Program), format: format, env: &ast.IdentifierNode{Value: "$env"},
		references: map[ast.Node]*reference{}, calls: map[ast.Node]*call{},
	}
	walk(&tree.Node, c.bind)
	if c.err != nil {
		return nil, locate(source, c.err)
	}
	result, err := checker.Check(tree, settings)
	if err != nil {
		return nil, locate(source, err)
	}
	if isCondition && result != nil && result.Kind() != reflect.Bool && result.Kind() != reflect.Interface {
		return nil, locate(source, &file.Error{Message: fmt.Sprintf("want a condition, but this has the type %v", result)})
	}

	walk(&tree.Node, c.rewrite)
	if isCondition {
		c.condition, tree.Node = c.shortcutCondition(tree.Node), asCondition(tree.Node)
	} else {
		c.value = c.shortcutValue(tree.Node)
		c.passThrough(tree.Node)
	}
	if c.condition != nil || c.value != nil {
		return c.Program, nil
	}
	walk(&tree.Node, c.resolve)
	walk(&tree.Node, c.limitContainers)
	c.code, err = compiler.Compile(tree, settings)
	return c.Program, err
}

// A compilation is the state of one [Compile].
type compilation struct {
	*Program
	format     *fields.Parser
	env        ast.Node // gives the *Env
	references map[ast.Node]*reference
	calls      map[ast.Node]*call
	err        *file.Error
}

func (c *compilation) fail(at ast.Node, format string, args ...any) {
	if c.err == nil {
		c.err = &file.Error{Location: at.Location(), Message: fmt.Sprintf(format, args...)}
	}
}

type visitor func(*ast.Node)

func (v visitor) Visit(node *ast.Node) { v(node) }

// walk visits the children of each node before the node.
func walk(root *ast.Node, visit visitor) { ast.Walk(root, visit) }

// locate converts one of the library's errors, whose positions count characters.
func locate(source string, err error) error {
	fault, ok := errors.AsType[*file.Error](err)
	if !ok {
		return err
	}
	offset := 0
	for range fault.From {
		_, size := utf8.DecodeRuneInString(source[offset:])
		offset += size
	}
	return &config.OffsetError{Offset: offset, Err: errors.New(plainWords.Replace(strings.TrimSpace(fault.Message)) + hint(fault.Message, source[offset:]))}
}

// plainWords replaces Go's terms in the library's messages.
var plainWords = strings.NewReplacer(
	"interface conversion: interface {} is nil", "a value is null", "interface conversion: interface {} is ", "a value is ",
	"map[string]interface {}", "object", "[]interface {}", "array",
	"expression.jsonText", "an integer too large to compute with", "<nil>", "null", "float64", "float", "unexpected token EOF", "the expression ends too early",
)

// hint returns advice for the usual mistakes. rest starts where the mistake is.
func hint(message, rest string) string {
	name, isUnknown := strings.CutPrefix(message, "unknown name ")
	switch {
	case isUnknown && strings.HasPrefix(rest, name+"("):
		if meant := config.Suggest(name, slices.Concat(slices.Sorted(maps.Keys(functions)), builtin.Names)...); meant != "" {
			return "; did you mean " + meant + "?"
		}
		return "; docs/agent/transform.md lists the functions"
	case isUnknown:
		return fmt.Sprintf(`; write fields.%s for a field, %[1]q for text, and headers["a-b"] for a name with a hyphen`, name)
	case strings.HasPrefix(rest, "="):
		return "; write == to compare"
	case strings.HasPrefix(rest, "@"):
		return `; write such a name as fields["@timestamp"]`
	case strings.HasPrefix(rest, "AND "), strings.HasPrefix(rest, "OR "):
		return "; write it in lower case"
	case strings.HasPrefix(rest, "#"):
		return "; put a comment on a line of its own"
	case strings.Contains(message, "escape"):
		return "; put a pattern in `backquotes`"
	}
	return ""
}

// Holds runs a condition.
func (p *Program) Holds(env *Env) (bool, error) {
	if p.condition != nil {
		return p.condition(env), nil
	}
	result, err := p.run(env)
	return result == true, err
}

// Value runs p. A time becomes a string in the format of RFC 3339.
func (p *Program) Value(env *Env) (fields.Value, error) { return p.evaluate(env, false) }

// HeaderValue is like [Program.Value], but a time becomes milliseconds since 1970, which
// is what sinks read from a header.
func (p *Program) HeaderValue(env *Env) (fields.Value, error) { return p.evaluate(env, true) }

func (p *Program) evaluate(env *Env, timeAsMillis bool) (fields.Value, error) {
	if p.value != nil {
		return p.value(env), nil
	}
	result, err := p.run(env)
	if err != nil {
		return fields.Null, err
	}
	if t, ok := result.(time.Time); ok && timeAsMillis {
		result = t.UnixMilli()
	}
	return toValue(result)
}

// maxMessage cuts short the few messages of the library that quote a value.
const maxMessage = 200

func (p *Program) run(env *Env) (any, error) {
	result, err := env.machine.Run(p.code, env)
	if err == nil {
		return result, nil
	}
	if fault, ok := errors.AsType[*file.Error](err); ok {
		message := strings.ToValidUTF8(fault.Message[:min(len(fault.Message), maxMessage)], "")
		err = fmt.Errorf("%s, at character %d of the expression", plainWords.Replace(message), fault.From+1)
	}
	return nil, err
}
