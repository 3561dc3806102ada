package expression

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"example.com/millrace/agent/internal/jsonscan"
	"example.com/millrace/agent/transform/internal/fields"
)

var functions = map[string]function{
	"parseTime":  {"parseTime(text, format[, zone])", parseTime},
	"formatTime": {"formatTime(time, format[, zone])", formatTime},

	"match":        {"match(text, pattern)", match},
	"replaceRegex": {"replaceRegex(text, pattern, replacement)", replaceRegex},

	"mask":       {"mask(text[, charactersKept])", mask},
	"md5":        {"md5(text)", onText(md5Hex)},
	"sha256":     {"sha256(text)", onText(sha256Hex)},
	"hmacSHA256": {"hmacSHA256(text, key)", hmacSHA256},
	"sample":     {"sample(key, fraction)", sample},

	"urlHost":   {"urlHost(url)", onText(urlHost)},
	"urlPath":   {"urlPath(url)", onText(urlPath)},
	"urlQuery":  {"urlQuery(url[, name])", urlQuery},
	"urlDecode": {"urlDecode(text)", onText(urlDecode)},
	"inCIDR":    {"inCIDR(address, range, ...)", inCIDR},
	"maskIP":    {"maskIP(address[, bitsOfIPv4[, bitsOfIPv6]])", maskIP},

	// These replace the library's. Its conversions quote the value in their errors, write
	// 1e+06, indent JSON and round large integers. Its uniq takes quadratic time, and the
	// order of its keys, values and toPairs is random.
	"string":   {"string(value)", onText(func(text string) string { return text })},
	"int":      {"int(value)", onText(toInt)},
	"float":    {"float(value)", onText(toFloat)},
	"duration": {"duration(text)", onText(toDuration)},
	"toJSON":   {"toJSON(value)", toJSON},
	"fromJSON": {"fromJSON(text)", fromJSON},
	"uniq":     {"uniq(array)", uniq},
	"keys":     {"keys(object)", onMembers(func(name string, _ any) any { return name })},
	"values":   {"values(object)", onMembers(func(_ string, value any) any { return value })},
	"toPairs":  {"toPairs(object)", onMembers(func(name string, value any) any { return []any{name, value} })},
}

// An operation is a function with its constant arguments bound. v is never null.
type operation = func(e *Env, v any) any

// withText returns the operation that takes any value as text.
func withText[T any](f func(text string) T) operation {
	return func(_ *Env, v any) any { return f(textOf(v)) }
}

// onText binds a function that has no constants.
func onText[T any](f func(text string) T) func(*call) operation {
	return func(*call) operation { return withText(f) }
}

func onMembers(pick func(name string, value any) any) func(*call) operation {
	return func(c *call) operation {
		c.decodes = true
		return func(_ *Env, v any) any {
			object := reflect.ValueOf(v)
			if object.Kind() != reflect.Map {
				panic(fmt.Errorf("want an object, but the value is %s", kindOf(v)))
			}
			members, picked := membersOf(object), []any{}
			for _, name := range slices.Sorted(maps.Keys(members)) {
				picked = append(picked, pick(name, members[name]))
			}
			return picked
		}
	}
}

// toNumber returns null for the empty value, and for the "-" that logs write in its place.
func toNumber(text string) any {
	text = strings.TrimSpace(text)
	if text == "" || text == "-" {
		return nil
	}
	number, ok := parseNumber(text)
	if !ok {
		panic(errors.New("the value is not a number"))
	}
	return number
}

func toInt(text string) any {
	number := toNumber(text)
	f, isFloat := number.(float64)
	if !isFloat {
		return number
	}
	if math.Abs(f) >= math.MaxInt {
		panic(errors.New("the number is too large for int"))
	}
	return int(f)
}

func toFloat(text string) any {
	number := toNumber(text)
	if n, isInt := number.(int); isInt {
		return float64(n)
	}
	return number
}

func toJSON(c *call) operation {
	c.ifNull = "null"
	return func(_ *Env, v any) any { return string(must(appendJSON(nil, v))) }
}

func fromJSON(c *call) operation {
	var syntax jsonscan.Paths
	return func(e *Env, v any) any {
		text := textOf(v)
		spans, err := syntax.Find(nil, text)
		if err != nil {
			panic(fmt.Errorf("the value is not JSON: %w", err))
		}
		return e.decode(fields.FromJSON(spans[0].In(text)), c.verbatim)
	}
}

func uniq(c *call) operation {
	c.decodes = true
	return func(e *Env, v any) any {
		seen, kept := map[fields.Value]bool{}, []any{}
		for _, element := range reflect.ValueOf(asArray(v)).Seq2() {
			key := must(toValue(element.Interface()))
			e.spend(stepWork + len(key.Text))
			if !seen[key] {
				seen[key], kept = true, append(kept, element.Interface())
			}
		}
		return kept
	}
}
