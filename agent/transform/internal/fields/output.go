package fields

import (
	"slices"
	"strings"

	"example.com/millrace/agent/internal/eventjson"
	"example.com/millrace/agent/internal/jsonscan"
)

// Edits are the changes that an [Output] makes. No path may be, or be inside, another
// one, unless both are removed.
type Edits struct {
	Set    []string // sorted
	Remove []string
}

// An Output appends the fields of r, after its edits, to dst. values has one for each
// of [Edits.Set]. It uses r up.
type Output func(dst []byte, r *Record, values []Value) ([]byte, error)

// JSONOutput writes an object. A field that is set keeps its place, and new ones come last.
func (p *Parser) JSONOutput(edits Edits) Output {
	if p.paths != nil {
		return newRewriter(edits).output
	}
	names := strings.Join(slices.Concat(p.names, edits.Set), "")
	plainNames := !p.open && jsonscan.PlainPrefix(names, '"', true) == len(names)
	return func(dst []byte, r *Record, values []Value) ([]byte, error) {
		edits.applyToList(r, values)
		return appendList(dst, r.list, plainNames), nil
	}
}

// CSVOutput writes a row of the given columns, or of every field if there are none.
func (p *Parser) CSVOutput(edits Edits, d Dialect, columns []string) Output {
	if p.paths != nil {
		return csvFromJSON(newRewriter(edits), d, columns)
	}
	if columns == nil && p.optional != "" { // every row must have the same columns
		edits.Remove = append(slices.Clip(edits.Remove), p.optional)
	}
	return func(dst []byte, r *Record, values []Value) ([]byte, error) {
		edits.applyToList(r, values)
		if columns == nil {
			return d.appendRow(dst, r.list)
		}
		for _, name := range columns {
			r.add("", r.get(name))
		}
		return d.appendRow(dst, r.list[len(r.list)-len(columns):])
	}
}

// csvFromJSON reads the columns from the rewritten object, so that a column that holds
// an object has the edits inside it.
func csvFromJSON(w *rewriter, d Dialect, columns []string) Output {
	edited := JSON()
	getters := make([]func(*Record) Value, len(columns))
	for i, name := range columns {
		getters[i] = edited.Getter(name)
	}
	return func(dst []byte, r *Record, values []Value) ([]byte, error) {
		object, err := w.output(dst, r, values)
		if err == nil {
			err = edited.Parse(r, string(object[len(dst):]))
		}
		if err != nil {
			return dst, err
		}
		for _, get := range getters {
			r.add("", get(r))
		}
		if columns == nil {
			for name, text := range jsonscan.Members(r.json) {
				r.add(name, FromJSON(text))
			}
		}
		return d.appendRow(object[:len(dst)], r.list)
	}
}

func (e Edits) applyToList(r *Record, values []Value) {
	for _, name := range e.Remove {
		if i := r.index(name); i >= 0 {
			r.list = slices.Delete(r.list, i, i+1)
		}
	}
	for i, name := range e.Set {
		r.set(name, values[i])
	}
}

// appendList writes an object. plainNames is whether no name needs an escape.
func appendList(dst []byte, list []field, plainNames bool) []byte {
	dst = append(dst, '{')
	for i := range list {
		f := &list[i]
		if plainNames {
			dst = append(append(append(appendComma(dst), '"'), f.name...), '"', ':')
		} else {
			dst = appendName(dst, f.name)
		}
		dst = f.value.AppendJSON(dst)
	}
	return append(dst, '}')
}

// appendName starts a member of the object that dst ends in.
func appendName(dst []byte, name string) []byte {
	return append(eventjson.AppendString(appendComma(dst), name), ':')
}

// appendComma appends one unless dst ends at the start of an object or an array.
func appendComma(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}
