package otlp

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"strconv"

	"example.com/millrace/agent/internal/eventjson"
)

// MaxDepth is how deeply arrays and maps may be nested in a value.
const MaxDepth = 64

var errTooDeep = fmt.Errorf("a value is nested more than %d levels deep", MaxDepth)

// A valueType says how to read the text of a body or a header.
type valueType string

const (
	typeString valueType = "" // the default, which no header names
	typeBool   valueType = "bool"
	typeInt    valueType = "int"
	typeDouble valueType = "double"
	typeBytes  valueType = "bytes" // base64 in a header, and as they are in a body
	typeJSON   valueType = "json"  // an array or a map
	typeEmpty  valueType = "empty"
)

// Inside JSON, a value that JSON lacks is an object with one of these keys, such as
// {"$double":"NaN"}. A map's own key that looks like one gets a further $.
const (
	markBytes  = "$bytes"
	markDouble = "$double"
)

func looksLikeMark(key []byte) bool {
	if len(key) == 0 || key[0] != '$' {
		return false
	}
	name := bytes.TrimLeft(key, "$")
	return string(name) == markBytes[1:] || string(name) == markDouble[1:]
}

// value returns the one field that an AnyValue has, or the zero field.
func (p *parser) value(anyValue []byte) (value field) {
	for f := range p.fields(anyValue) {
		switch f.tag {
		case valueString, valueBool, valueInt, valueDouble, valueArray, valueMap, valueBytes:
			value = f
		}
	}
	return value
}

// pair reads a KeyValue.
func (p *parser) pair(keyValue []byte) (key []byte, value field) {
	for f := range p.fields(keyValue) {
		switch f.tag {
		case pairKey:
			key = f.bytes
		case pairValue:
			value = p.value(f.bytes)
		}
	}
	return key, value
}

// appendText appends a value that is not a string, as a header shows it.
func (p *parser) appendText(dst []byte, value field) ([]byte, valueType) {
	switch value.tag {
	case valueBool:
		return strconv.AppendBool(dst, value.number != 0), typeBool
	case valueInt:
		return strconv.AppendInt(dst, int64(value.number), 10), typeInt
	case valueDouble:
		return appendDouble(dst, math.Float64frombits(value.number)), typeDouble
	case valueBytes:
		return base64.StdEncoding.AppendEncode(dst, value.bytes), typeBytes
	case valueArray, valueMap:
		return p.appendNested(dst, value, 0), typeJSON
	}
	return dst, typeEmpty
}

// appendNested appends a value as ordinary JSON.
func (p *parser) appendNested(dst []byte, value field, depth int) []byte {
	mark := ""
	switch value.tag {
	case 0:
		return append(dst, "null"...)
	case valueString:
		return eventjson.AppendString(dst, value.bytes)
	case valueArray, valueMap:
		return p.appendList(dst, value, depth+1)
	case valueBytes:
		mark = markBytes
	case valueDouble:
		if !isFinite(math.Float64frombits(value.number)) {
			mark = markDouble
		}
	}
	if mark == "" {
		dst, _ = p.appendText(dst, value)
		return dst
	}
	dst, _ = p.appendText(append(append(append(dst, `{"`...), mark...), `":"`...), value)
	return append(dst, `"}`...)
}

func (p *parser) appendList(dst []byte, list field, depth int) []byte {
	if depth > MaxDepth {
		p.fail(errTooDeep)
	}
	brackets := "[]"
	if list.tag == valueMap {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for item := range p.fields(list.bytes) {
		switch {
		case item.tag != listItems:
		case list.tag == valueArray:
			dst = p.appendNested(separate(dst), p.value(item.bytes), depth)
		default:
			key, value := p.pair(item.bytes)
			if looksLikeMark(key) {
				key = append([]byte("$"), key...)
			}
			dst = p.appendNested(append(eventjson.AppendString(separate(dst), key), ':'), value, depth)
		}
	}
	return append(dst, brackets[1])
}

func isFinite(number float64) bool { return !math.IsNaN(number) && !math.IsInf(number, 0) }

// appendDouble always writes a point or an exponent, which tells a double from an integer.
func appendDouble(dst []byte, number float64) []byte {
	switch size := math.Abs(number); {
	case math.IsNaN(number):
		return append(dst, "NaN"...)
	case math.IsInf(number, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(number, -1):
		return append(dst, "-Infinity"...)
	case size != 0 && size < 1e-6, size >= 1e21:
		return strconv.AppendFloat(dst, number, 'e', -1, 64)
	case number == math.Trunc(number):
		return append(strconv.AppendFloat(dst, number, 'f', -1, 64), ".0"...)
	}
	return strconv.AppendFloat(dst, number, 'f', -1, 64)
}
