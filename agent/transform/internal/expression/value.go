package expression

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/millrace/agent/internal/jsonscan"
	"example.com/millrace/agent/transform/internal/fields"
)

// jsonText is a number, an object or an array that passes through undecoded.
type jsonText string

// decode returns v as the machine holds it.
func (e *Env) decode(v fields.Value, verbatim bool) any {
	switch {
	case !v.IsJSON:
		return v.Text
	case v.Text == "null":
		return nil
	case v.Text == "true", v.Text == "false":
		return v.Text == "true"
	case verbatim, isLongInteger(v.Text):
		return jsonText(v.Text)
	case !v.IsContainer():
		number, _ := parseNumber(v.Text) // at worst it is too large, and so infinite
		return number
	}
	e.spend(len(v.Text)) // each level of nesting reads the text again
	if v.Text[0] == '[' {
		array := []any{}
		for _, element := range jsonscan.Members(v.Text) {
			array = append(array, e.decodeElement(element))
		}
		return array
	}
	object := map[string]any{}
	for name, value := range jsonscan.Members(v.Text) {
		object[name] = e.decodeElement(value)
	}
	return object
}

func (e *Env) decodeElement(text string) any {
	e.spend(elementWork)
	return e.decode(fields.FromJSON(text), false)
}

// isLongInteger reports whether text is an integer that is too large for an int. It is
// surely an id, which must not be rounded when it is compared or written again.
func isLongInteger(text string) bool {
	const safeDigits = 18
	if len(text) <= safeDigits || strings.Trim(text, "-0123456789") != "" {
		return false
	}
	_, err := strconv.Atoi(text)
	return err != nil
}

// parseNumber returns an int if text is one, and otherwise a float64.
func parseNumber(text string) (number any, ok bool) {
	if n, err := strconv.Atoi(text); err == nil {
		return n, true
	}
	f, err := strconv.ParseFloat(text, 64)
	return f, err == nil && !math.IsNaN(f) && !math.IsInf(f, 0)
}

func toValue(v any) (fields.Value, error) {
	switch v := v.(type) {
	case string:
		return fields.Value{Text: v}, nil
	case nil:
		return fields.Null, nil
	case jsonText:
		return fields.FromJSON(string(v)), nil
	case bool:
		return fields.FromJSON(strconv.FormatBool(v)), nil
	case int:
		return fields.FromJSON(strconv.Itoa(v)), nil
	case int64:
		return fields.FromJSON(strconv.FormatInt(v, 10)), nil
	case float64:
		return floatValue(v)
	case []byte:
		return fields.Value{Text: string(v)}, nil
	case time.Time:
		return fields.Value{Text: v.Format(time.RFC3339Nano)}, nil
	case time.Duration:
		return fields.Value{Text: v.String()}, nil
	}
	if !isContainer(v) {
		return fields.Value{Text: fmt.Sprint(v)}, nil
	}
	text, err := appendJSON(nil, v)
	return fields.Value{Text: string(text), IsJSON: true}, err
}

func isContainer(v any) bool {
	kind := reflect.ValueOf(v).Kind()
	return kind == reflect.Slice || kind == reflect.Map
}

func floatValue(f float64) (fields.Value, error) {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return fields.Null, errors.New("the result is not a finite number, as after a division by zero")
	}
	format := byte('f')
	if size := math.Abs(f); size >= 1e21 || size != 0 && size < 1e-6 { // as in JavaScript
		format = 'e'
	}
	return fields.FromJSON(strconv.FormatFloat(f, format, -1, 64)), nil
}

// appendJSON writes the members of an object in name order. It limits the size, since
// an array can hold one large string many times at no cost.
func appendJSON(dst []byte, v any) (_ []byte, err error) {
	if len(dst) > baseWork {
		return nil, errTooMuchWork
	}
	_, isBytes := v.([]byte)
	switch container := reflect.ValueOf(v); {
	case container.Kind() == reflect.Slice && !isBytes:
		dst = append(dst, '[')
		for i := 0; i < container.Len() && err == nil; i++ {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst, err = appendJSON(dst, container.Index(i).Interface())
		}
		return append(dst, ']'), err
	case container.Kind() == reflect.Map:
		members := membersOf(container)
		dst = append(dst, '{')
		for i, name := range slices.Sorted(maps.Keys(members)) {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst, err = appendJSON(append(fields.Value{Text: name}.AppendJSON(dst), ':'), members[name])
			if err != nil {
				return nil, err
			}
		}
		return append(dst, '}'), nil
	}
	value, err := toValue(v)
	return value.AppendJSON(dst), err
}

// membersOf also reads the maps of groupBy and fromPairs, whose keys have any type.
func membersOf(object reflect.Value) map[string]any {
	members := make(map[string]any, object.Len())
	for key, value := range object.Seq2() {
		members[fmt.Sprint(key)] = value.Interface()
	}
	return members
}

// textOf returns a string's content, and anything else as JSON.
func textOf(v any) string { return must(toValue(v)).String() }

func kindOf(v any) string {
	switch v.(type) {
	case string:
		return "a string"
	case bool:
		return "true or false"
	case int, float64:
		return "a number"
	case []any:
		return "an array"
	case map[string]any:
		return "an object"
	}
	return fmt.Sprintf("of type %T", v)
}
