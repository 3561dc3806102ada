package eventjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// A scanner reads the JSON that events are made of. encoding/json would be
// several times slower, and would replace text that is not Unicode in silence.
type scanner struct {
	data []byte
	pos  int
}

func (s *scanner) want(what string) error {
	if s.pos >= len(s.data) {
		return fmt.Errorf("want %s, but the line ends", what)
	}
	return fmt.Errorf("want %s at byte %d", what, s.pos+1)
}

func (s *scanner) skipSpace() {
	for ; s.pos < len(s.data); s.pos++ {
		if c := s.data[s.pos]; c > ' ' || (c != ' ' && c != '\t' && c != '\r' && c != '\n') {
			return
		}
	}
}

// at reports whether c comes next, after any white space.
func (s *scanner) at(c byte) bool {
	s.skipSpace()
	return s.pos < len(s.data) && s.data[s.pos] == c
}

// accept is like at, and also passes c.
func (s *scanner) accept(c byte) bool {
	found := s.at(c)
	if found {
		s.pos++
	}
	return found
}

func (s *scanner) acceptNull() bool {
	found := s.at('n') && bytes.HasPrefix(s.data[s.pos:], []byte("null"))
	if found {
		s.pos += len("null")
	}
	return found
}

// object reads an object. For each member it leaves the name in *name, and
// calls value to read the rest.
func (s *scanner) object(name *[]byte, value func() error) (err error) {
	if !s.accept('{') {
		return s.want("a JSON object")
	}
	for first := true; !s.accept('}'); first = false {
		if !first && !s.accept(',') {
			return s.want("a comma or }")
		}
		if *name, err = s.appendString((*name)[:0]); err != nil {
			return err
		}
		if !s.accept(':') {
			return s.want("a colon")
		}
		if err := value(); err != nil {
			return err
		}
	}
	return nil
}

// anyValue reads a value of any kind, and returns it as written.
func (s *scanner) anyValue() ([]byte, error) {
	s.skipSpace()
	var raw json.RawMessage
	if err := json.NewDecoder(bytes.NewReader(s.data[s.pos:])).Decode(&raw); err != nil {
		return nil, s.want("a JSON value")
	}
	s.pos += len(raw)
	return raw, nil
}

func (s *scanner) appendString(dst []byte) ([]byte, error) {
	if !s.accept('"') {
		return dst, s.want("a string in double quotes")
	}
	for {
		rest := s.data[s.pos:]
		n := plainPrefix(rest)
		dst, s.pos = append(dst, rest[:n]...), s.pos+n
		if n < len(rest) && rest[n] == '"' {
			s.pos++
			return dst, nil
		}

		r, size := utf8.DecodeRune(rest[n:])
		switch {
		case size == 0:
			return dst, s.want("a closing quote")
		case r == '\\':
			if r, size = unescape(rest[n:]); size == 0 {
				return dst, s.want("a valid escape of a whole character")
			}
		case r < ' ':
			return dst, s.want("the control character escaped")
		case r == utf8.RuneError && size == 1:
			return dst, s.want("UTF-8")
		}
		dst, s.pos = utf8.AppendRune(dst, r), s.pos+size
	}
}

// unescape returns the character that text starts by escaping, and the size of
// the escape, which is 0 if it is malformed.
func unescape(text []byte) (r rune, size int) {
	const unitSize = len(`\u0000`)
	if len(text) < 2 {
		return 0, 0
	}
	if i := strings.IndexByte(`"\/bfnrt`, text[1]); i >= 0 {
		return rune("\"\\/\b\f\n\r\t"[i]), 2
	}
	unit := func(text []byte) rune {
		if len(text) >= unitSize && string(text[:2]) == `\u` {
			if value, err := strconv.ParseUint(string(text[2:unitSize]), 16, 16); err == nil {
				return rune(value)
			}
		}
		return -1
	}
	switch r = unit(text); {
	case r < 0:
		return 0, 0
	case !utf16.IsSurrogate(r):
		return r, unitSize
	}
	if r = utf16.DecodeRune(r, unit(text[unitSize:])); r == utf8.RuneError {
		return 0, 0
	}
	return r, 2 * unitSize
}
