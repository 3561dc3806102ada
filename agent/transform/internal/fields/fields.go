// Package fields splits a body into named values, and writes them as JSON or CSV.
//
// Values are slices of the body wherever they can be, and all other memory is in a
// [Record] that is used again, so an ordinary event costs no allocation. Errors never
// quote the body, because they are logged.
package fields

import (
	"slices"
	"strings"

	"example.com/millrace/agent/internal/eventjson"
	"example.com/millrace/agent/internal/jsonscan"
)

// A Value is a string, or the JSON text of anything else. Keeping that text is what
// preserves the digits of a number and the order of an object.
type Value struct {
	Text   string
	IsJSON bool
}

// Null is also the value of a missing field.
var Null = Value{Text: "null", IsJSON: true}

// FromJSON returns the value of valid JSON, or [Null] for "".
func FromJSON(text string) Value {
	switch {
	case text == "":
		return Null
	case text[0] == '"':
		return Value{Text: jsonscan.Unquote(text)}
	}
	return Value{Text: text, IsJSON: true}
}

// IsContainer reports whether v is an object or an array.
func (v Value) IsContainer() bool { return v.IsJSON && (v.Text[0] == '{' || v.Text[0] == '[') }

// AppendJSON appends v as JSON, on one line and in valid UTF-8.
func (v Value) AppendJSON(dst []byte) []byte {
	if v.IsJSON {
		return jsonscan.AppendCompact(dst, v.Text)
	}
	return eventjson.AppendString(dst, v.Text)
}

// String returns a string's content, "" for null, and anything else as JSON.
func (v Value) String() string {
	switch {
	case v == Null:
		return ""
	case v.IsContainer():
		return string(v.AppendJSON(nil))
	}
	return v.Text
}

type field struct {
	name  string
	value Value
}

// A Record holds the fields of one body at a time. The zero Record is ready to use.
type Record struct {
	// A JSON body stays as it is, with the spans of only the fields that are read.
	json  string
	spans []jsonscan.Span
	// Any other body becomes a list, in which a dot in a name has no meaning.
	list []field

	match   []int  // of a regular expression
	written []bool // by the slot of an edit
}

// add fills the field in place, which is several times faster than appending a whole one.
func (r *Record) add(name string, value Value) {
	r.list = append(r.list, field{})
	f := &r.list[len(r.list)-1]
	f.name, f.value.Text, f.value.IsJSON = name, value.Text, value.IsJSON
}

func (r *Record) index(name string) int {
	for i := range r.list {
		if r.list[i].name == name {
			return i
		}
	}
	return -1
}

// set replaces a field in its place, or else adds it.
func (r *Record) set(name string, value Value) {
	if i := r.index(name); i >= 0 {
		r.list[i].value = value
	} else {
		r.add(name, value)
	}
}

func (r *Record) get(name string) Value {
	if i := r.index(name); i >= 0 {
		return r.list[i].value
	}
	return Null
}

// All returns the fields as an object.
func (r *Record) All() Value {
	if r.json != "" {
		return FromJSON(r.spans[0].In(r.json))
	}
	return Value{Text: string(appendList(nil, r.list, false)), IsJSON: true}
}

// A Parser reads the bodies of one format. Once the last [Parser.Getter] has been
// made, it is safe for concurrent use.
type Parser struct {
	split func(r *Record, line string) error
	paths *jsonscan.Paths // nil unless the format is JSON
	names []string
	// optional is a field that only some bodies have, besides names.
	optional string
	// open is whether the body, and not the format, names the fields.
	open bool
	// typed is whether a value can be anything but a string or null.
	typed bool
}

// None returns the parser that finds no fields.
func None() *Parser { return &Parser{split: func(*Record, string) error { return nil }} }

// Parse fills r with the fields of body, ignoring a byte order mark and a line end.
func (p *Parser) Parse(r *Record, body string) error {
	r.list = r.list[:0]
	body = strings.TrimSuffix(strings.TrimSuffix(body, "\n"), "\r")
	return p.split(r, strings.TrimPrefix(body, "\uFEFF"))
}

// Getter returns the function that reads one field of a parsed record. In JSON, path
// is names and array indexes joined by dots.
func (p *Parser) Getter(path string) func(*Record) Value {
	if p.paths == nil {
		return func(r *Record) Value { return r.get(path) }
	}
	slot := p.paths.Add(path)
	return func(r *Record) Value { return FromJSON(r.spans[slot].In(r.json)) }
}

// Names returns the fields of a format that always has the same ones.
func (p *Parser) Names() (names []string, fixed bool) { return p.names, !p.open }

// Lacks reports whether no body can have the field.
func (p *Parser) Lacks(name string) bool {
	return !p.open && name != p.optional && !slices.Contains(p.names, name)
}

// OnlyStrings reports whether every value is a string or null.
func (p *Parser) OnlyStrings() bool { return !p.typed }
