package expression

import (
	"errors"
	"math"
	"math/big"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/expr-lang/expr/vm/runtime"
)

// These replace operations that the library gets wrong without an error: its integers
// wrap around, and its len counts characters where its slices and indexOf count bytes.

var errOverflow = errors.New("the result is too large for an integer; use float(x) for an approximate one")

var arithmetic = map[string]func(a, b any) any{
	"+": checked(runtime.Add, (*big.Int).Add),
	"-": checked(runtime.Subtract, (*big.Int).Sub),
	"*": checked(runtime.Multiply, (*big.Int).Mul),
}

// checked returns an operator that fails if its result differs from that of exact.
func checked(operator func(a, b any) any, exact func(result, x, y *big.Int) *big.Int) func(a, b any) any {
	isLarge := func(n int) bool { return n > math.MaxInt32 || n < math.MinInt32 }
	return func(a, b any) any {
		x, aIsInt := a.(int)
		y, bIsInt := b.(int)
		if aIsInt && bIsInt && (isLarge(x) || isLarge(y)) && !exact(new(big.Int), big.NewInt(int64(x)), big.NewInt(int64(y))).IsInt64() {
			panic(errOverflow)
		}
		return operator(a, b)
	}
}

func sum(array any) any {
	if array == nil {
		return nil
	}
	var total any = 0
	for _, element := range reflect.ValueOf(asArray(array)).Seq2() {
		total = arithmetic["+"](total, element.Interface())
	}
	return total
}

// byteOffset converts a slice's bound from characters to bytes, if sliced is text. A
// negative bound counts from the end.
func byteOffset(sliced, bound any) any {
	text, ok := sliced.(string)
	if !ok {
		return bound
	}
	characters := runtime.ToInt(bound)
	if characters < 0 {
		characters += utf8.RuneCountInString(text)
	}
	for offset := range text {
		if characters <= 0 {
			return offset
		}
		characters--
	}
	return len(text)
}

var searches = map[string]func(text, part any) any{
	"indexOf": inCharacters(strings.Index), "lastIndexOf": inCharacters(strings.LastIndex),
}

func inCharacters(index func(text, part string) int) func(text, part any) any {
	return func(text, part any) any {
		if text == nil {
			return nil
		}
		offset := index(text.(string), part.(string))
		if offset < 0 {
			return -1
		}
		return utf8.RuneCountInString(text.(string)[:offset])
	}
}
