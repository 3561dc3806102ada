package interceptor

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// jsonFields finds values by their paths, in one pass that also checks the
// syntax. A path is names and array indexes joined by dots, so a.b also finds a
// member whose own name is "a.b".
type jsonFields struct {
	slots   map[string]int  // by path, with a dot before each step
	parents map[string]bool // the paths that lead to those
	scans   sync.Pool
}

// add returns the position of path's value in what [jsonFields.read] finds.
func (f *jsonFields) add(path string) int {
	if f.slots == nil {
		f.slots, f.parents = map[string]int{}, map[string]bool{}
	}
	path = "." + path
	if _, known := f.slots[path]; !known {
		f.slots[path] = len(f.slots)
	}
	for i := range path {
		if path[i] == '.' {
			f.parents[path[:i]] = true
		}
	}
	return f.slots[path]
}

// normalPath also takes the spellings $.a.b and a[0].
func normalPath(written string) (string, error) {
	path := strings.NewReplacer("[", ".", "]", "").Replace(strings.TrimPrefix(written, "$."))
	if strings.HasPrefix(written, "[") {
		path = path[1:]
	}
	if strings.Contains("."+path+".", "..") {
		return "", errors.New("a step of the path is empty")
	}
	return path, nil
}

type jsonScan struct {
	fields  *jsonFields
	body    []byte
	input   bytes.Buffer // which the decoder reads in place
	decoder jsontext.Decoder
	path    []byte
	values  []jsontext.Value
}

// Java's JSON libraries take both of these.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// read reports whether body is one JSON value, and if so calls use with the
// value for each path, nil if it is missing. The last of a repeated name wins.
func (f *jsonFields) read(body []byte, use func(values []jsontext.Value)) bool {
	s, _ := f.scans.Get().(*jsonScan)
	if s == nil {
		s = &jsonScan{fields: f, values: make([]jsontext.Value, len(f.slots))}
	}
	s.body, s.path = bytes.TrimPrefix(body, []byte("\uFEFF")), s.path[:0]
	// With no spare capacity, the decoder cannot write past the body.
	s.input = *bytes.NewBuffer(slices.Clip(s.body))
	s.decoder.Reset(&s.input, lenient...)
	valid := s.value() == nil
	if valid {
		_, err := s.decoder.ReadToken()
		valid = errors.Is(err, io.EOF)
	}
	if valid {
		use(s.values)
	}
	clear(s.values)
	f.scans.Put(s)
	return valid
}

// value reads the value at s.path.
func (s *jsonScan) value() (err error) {
	slot, wanted := s.fields.slots[string(s.path)]
	start := s.decoder.InputOffset()
	if kind := s.decoder.PeekKind(); (kind == '{' || kind == '[') && s.fields.parents[string(s.path)] {
		err = s.members(kind)
	} else {
		_, err = s.decoder.ReadValue()
	}
	if wanted && err == nil {
		s.values[slot] = bytes.TrimLeft(s.body[start:s.decoder.InputOffset()], ":, \t\r\n")
	}
	return err
}

// members reads an object or an array.
func (s *jsonScan) members(opener jsontext.Kind) error {
	if _, err := s.decoder.ReadToken(); err != nil {
		return err
	}
	parent := len(s.path)
	for i := int64(0); s.decoder.PeekKind() != '}' && s.decoder.PeekKind() != ']'; i++ {
		s.path = append(s.path[:parent], '.')
		if opener == '[' {
			s.path = strconv.AppendInt(s.path, i, 10)
		} else {
			name, err := s.decoder.ReadValue()
			if err != nil {
				return err
			}
			s.path = appendUnquoted(s.path, name)
		}
		if err := s.value(); err != nil {
			return err
		}
	}
	_, err := s.decoder.ReadToken()
	return err
}

func appendUnquoted(dst []byte, quoted jsontext.Value) []byte {
	dst, _ = jsontext.AppendUnquote(dst, quoted) // reports only bytes that it replaced with U+FFFD
	return dst
}

// jsonText returns a string's content, or any other value as written. It
// reports false for null and for a missing value.
func jsonText(value jsontext.Value) (string, bool) {
	switch {
	case value == nil || value.Kind() == 'n':
		return "", false
	case value.Kind() == '"':
		var buf [64]byte
		return string(appendUnquoted(buf[:0], value)), true
	}
	return headerValue(value), true
}
