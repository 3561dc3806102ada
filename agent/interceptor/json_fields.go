package interceptor

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// jsonFields finds values by their paths, in one pass that also checks the
// syntax. A path is names and array indexes joined by dots, so a.b also finds a
// member whose own name is "a.b".
type jsonFields struct {
	paths map[string]jsonPath // with a dot before each step
	slots int
	scans sync.Pool
}

// A jsonPath is a path whose value is wanted, or a prefix of such a path, or both.
type jsonPath struct {
	wanted bool
	slot   int
	// below has the slots of the wanted paths that start with this path.
	below []int
}

// add returns the position of path's value in what [jsonFields.read] finds.
func (f *jsonFields) add(path string) int {
	if f.paths == nil {
		f.paths = map[string]jsonPath{}
	}
	path = "." + path
	known := f.paths[path]
	if known.wanted {
		return known.slot
	}
	known.wanted, known.slot = true, f.slots
	f.paths[path] = known
	f.slots++
	for i := range path {
		if path[i] == '.' {
			above := f.paths[path[:i]]
			above.below = append(above.below, known.slot)
			f.paths[path[:i]] = above
		}
	}
	return known.slot
}

// normalPath also accepts the spellings $.a.b and a[0].
func normalPath(written string) (string, error) {
	path := strings.NewReplacer("[", ".", "]", "").Replace(strings.TrimPrefix(written, "$."))
	if strings.HasPrefix(written, "[") {
		path = path[1:]
	}
	if strings.Contains("."+path+".", "..") {
		return "", errors.New("the path has an empty element")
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
	// parentLengths has, for each value, the length of the path of the object or array that
	// it is a member of.
	parentLengths []int
}

// Java's JSON libraries accept both of these.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// read reports whether body is one JSON value, and if so calls use with the
// value for each path, nil if it is missing. The last of a repeated name wins.
func (f *jsonFields) read(body []byte, use func(values []jsontext.Value)) bool {
	s, _ := f.scans.Get().(*jsonScan)
	if s == nil {
		s = &jsonScan{fields: f, values: make([]jsontext.Value, f.slots), parentLengths: make([]int, f.slots)}
	}
	s.body, s.path = bytes.TrimPrefix(body, []byte("\uFEFF")), s.path[:0]
	// With no spare capacity, the decoder cannot write past the body.
	s.input = *bytes.NewBuffer(slices.Clip(s.body))
	s.decoder.Reset(&s.input, lenient...)
	valid := s.value(0) == nil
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

// value reads the value at s.path, of which the first parentLength bytes are the path of its parent.
func (s *jsonScan) value(parentLength int) (err error) {
	path := s.fields.paths[string(s.path)]
	// A repeated name replaces all that its earlier value held.
	for _, slot := range path.below {
		if s.parentLengths[slot] >= len(s.path) {
			s.values[slot] = nil
		}
	}
	var value jsontext.Value
	if len(path.below) > 0 && (s.decoder.PeekKind() == '{' || s.decoder.PeekKind() == '[') {
		value, err = s.members()
	} else {
		value, err = s.decoder.ReadValue()
	}
	if path.wanted && err == nil {
		end := int(s.decoder.InputOffset())
		s.values[path.slot], s.parentLengths[path.slot] = s.body[end-len(value):end], parentLength
	}
	return err
}

// members reads an object or an array, and returns it.
func (s *jsonScan) members() (jsontext.Value, error) {
	opener, err := s.decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	closer := jsontext.Kind('}')
	if opener.Kind() == '[' {
		closer = ']'
	}
	start, parent := s.decoder.InputOffset()-1, len(s.path)
	for i := int64(0); s.decoder.PeekKind() != closer; i++ {
		s.path = append(s.path[:parent], '.')
		if closer == ']' {
			s.path = strconv.AppendInt(s.path, i, 10)
		} else {
			name, err := s.decoder.ReadValue()
			if err != nil {
				return nil, err
			}
			s.path = appendUnquoted(s.path, name)
		}
		if err := s.value(parent); err != nil {
			return nil, err
		}
	}
	_, err = s.decoder.ReadToken()
	return s.body[start:s.decoder.InputOffset()], err
}

func appendUnquoted(dst []byte, quoted jsontext.Value) []byte {
	if inner := quoted[1 : len(quoted)-1]; bytes.IndexByte(inner, '\\') < 0 && utf8.Valid(inner) {
		return append(dst, inner...)
	}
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
	return headerValue(string(value)), true
}
