package expression

import (
	"errors"
	"reflect"
	"time"

	"github.com/expr-lang/expr/vm"

	"example.com/millrace/agent/transform/internal/fields"
	"example.com/millrace/event"
)

// The limits on the expressions of one event. A unit of work is about a byte of memory.
const (
	baseWork    = 32 << 20
	workPerByte = 4   // of the body
	stepWork    = 32  // for each turn of a loop, and each value in an array or object that is built
	elementWork = 128 // for each value in a decoded object or array
	loopTimeout = time.Second

	// baseMemory is in the library's units: elements of arrays, and bytes that strings grow by.
	baseMemory = 1 << 20
)

var (
	errTooMuchWork = errors.New("the expression exceeded its work or memory limit on this event's body")
	errTimeout     = errors.New("the expression's loops ran for more than " + loopTimeout.String())
)

// An Env is what expressions see of one event. It is used again for the next, and is
// not safe for concurrent use.
//
// The functions that the machine calls report an error by panicking with it, as the
// machine's own instructions do. It recovers, and adds the position.
type Env struct {
	Record fields.Record

	body    string
	headers event.Headers
	machine vm.VM

	workLeft     int
	loopsStarted time.Time
	cache        map[*reference]any // of the references in loops
}

// Reset starts on an event. The caller then parses the body into the Record.
func (e *Env) Reset(body string, headers event.Headers) {
	e.body, e.headers = body, headers
	e.workLeft, e.loopsStarted, e.cache = baseWork+workPerByte*len(body), time.Time{}, nil
	e.machine.MemoryBudget = uint(baseMemory + len(body))
}

func (e *Env) spend(work int) {
	e.workLeft -= work
	if e.workLeft < 0 {
		panic(errTooMuchWork)
	}
}

// spendOn accounts for all that is in v. A part counts each time that it appears, since
// [a, a] takes no memory to build, but twice the time to compare or to write.
func (e *Env) spendOn(v any) {
	e.spend(stepWork)
	switch v := v.(type) {
	case string:
		e.spend(len(v))
	case jsonText:
		e.spend(len(v))
	case []any:
		for _, element := range v {
			e.spendOn(element)
		}
	case map[string]any:
		for name, value := range v {
			e.spend(len(name))
			e.spendOn(value)
		}
	default:
		if isContainer(v) { // one of the library's other types, such as that of split
			for _, element := range reflect.ValueOf(v).Seq2() {
				e.spendOn(element.Interface())
			}
		}
	}
}

// built accounts for a result that is an array or an object, and returns any result.
func built(env, result any) any {
	if isContainer(result) {
		env.(*Env).spendOn(result)
	}
	return result
}

// step accounts for the result of one turn of a loop, and returns it. The clock is needed
// too, since a search through a long string gives only a small result.
func step(env, result any) any {
	e := env.(*Env)
	e.spendOn(result)
	if e.loopsStarted.IsZero() {
		e.loopsStarted = time.Now()
	} else if time.Since(e.loopsStarted) > loopTimeout {
		panic(errTimeout)
	}
	return result
}

// must returns value, or fails the expression.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
