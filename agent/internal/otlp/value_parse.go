package otlp

import (
	"bytes"
	"encoding/base64"
	"strconv"
	"unicode/utf8"

	"example.com/millrace/agent/internal/jsonscan"
)

// A valueWriter turns text back into values.
type valueWriter struct {
	writer
	scratch []byte // for a copy of the text, which a scanner overwrites
}

// value writes an AnyValue. Text that is not of the stated type is a string, and a string
// that is not UTF-8 is bytes, since a server may refuse the whole request for it.
func (w *valueWriter) value(t tag, text []byte, as valueType) {
	start := w.begin(t)
	written := false
	if as != typeString {
		w.scratch = append(w.scratch[:0], text...)
		written = w.typed(w.scratch, as)
	}
	switch {
	case written:
	case utf8.Valid(text):
		w.bytes(valueString, text)
	default:
		w.bytes(valueBytes, text)
	}
	w.end(start)
}

// body is like value for an event's body, in which bytes are not base64.
func (w *valueWriter) body(body []byte, as valueType) {
	switch {
	case as == typeBytes:
		start := w.begin(recordBody)
		w.bytes(valueBytes, body)
		w.end(start)
	case as != typeEmpty || len(body) > 0:
		w.value(recordBody, body, as)
	}
}

// typed writes the content of an AnyValue, or writes nothing and reports that text is not
// of that type. It may overwrite text.
func (w *valueWriter) typed(text []byte, as valueType) (ok bool) {
	size := len(w.buf)
	switch as {
	case typeEmpty:
		ok = len(text) == 0
	case typeBool:
		number, _ := parseNumber(text, asBool)
		w.number(valueBool, number)
		ok = string(text) == "true" || string(text) == "false"
	case typeInt:
		number, err := strconv.ParseInt(string(text), 10, 64)
		w.number(valueInt, uint64(number))
		ok = err == nil
	case typeDouble:
		number, err := parseNumber(text, asDouble)
		w.number(valueDouble, number)
		ok = err == nil
	case typeBytes:
		start := w.begin(valueBytes)
		var err error
		w.buf, err = base64.StdEncoding.AppendDecode(w.buf, text)
		w.end(start)
		ok = err == nil
	case typeJSON:
		in := jsonscan.Strict(text)
		w.nested(&in, 0)
		ok = len(in.Rest()) == 0 && in.Err() == nil
	default:
	}
	if !ok {
		w.buf = w.buf[:size]
	}
	return ok
}

// nested writes the content of an AnyValue from ordinary JSON.
func (w *valueWriter) nested(in *jsonscan.Scanner, depth int) {
	first := in.Peek()
	switch {
	case first == '"':
		w.bytes(valueString, in.String("a string"))
	case first != '[' && first != '{':
		w.word(in.Scalar("a value"))
	case first == '{' && w.marked(in):
	case depth == MaxDepth:
		in.Fail(errTooDeep)
	case first == '[':
		list := w.begin(valueArray)
		for range in.Elements("an array") {
			item := w.begin(listItems)
			w.nested(in, depth+1)
			w.end(item)
		}
		w.end(list)
	default:
		list := w.begin(valueMap)
		for key := range in.Members("an object") {
			if looksLikeMark(key) && key[1] == '$' {
				key = key[1:]
			}
			item := w.begin(listItems)
			w.bytes(pairKey, key)
			value := w.begin(pairValue)
			w.nested(in, depth+1)
			w.end(value)
			w.end(item)
		}
		w.end(list)
	}
}

// word writes null, a boolean or a number. A number that is out of range keeps its digits,
// as a string.
func (w *valueWriter) word(word []byte) {
	as := typeInt
	switch {
	case word == nil:
		return
	case word[0] == 't' || word[0] == 'f':
		as = typeBool
	case bytes.ContainsAny(word, ".eE"):
		as = typeDouble
	}
	if !w.typed(word, as) {
		w.bytes(valueString, word)
	}
}

// marked reads the next object if it stands for bytes or a double.
func (w *valueWriter) marked(in *jsonscan.Scanner) bool {
	start := bytes.TrimLeft(in.Rest()[1:], " \t\r\n")
	as := typeBytes
	if bytes.HasPrefix(start, []byte(`"`+markDouble+`"`)) {
		as = typeDouble
	} else if !bytes.HasPrefix(start, []byte(`"`+markBytes+`"`)) {
		return false
	}
	in.Expect('{', "an object")
	in.String("a name")
	in.Expect(':', "a colon")
	if !w.typed(in.String("a string"), as) {
		in.Want("a value of the stated type")
	}
	in.Expect('}', "the end of the object")
	return true
}
