// Package jsonscan reads the JSON that events are made of, without allocating.
//
// It exists because the libraries are several times slower on this input, and
// none accepts the syntax that senders rely on from Flume's parser, Gson.
package jsonscan

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
)

// maxDepth bounds the recursion of [Scanner.Skip].
const maxDepth = 10_000

// A Scanner reads one JSON text. It unescapes strings in place, so it overwrites
// the text, and each slice that it returns is part of the text.
//
// After an error it reads nothing more and its loops end, so callers need to check
// [Scanner.Err] only before they use what they have read.
type Scanner struct {
	text    []byte
	pos     int
	lenient bool
	depth   int // of the objects and arrays that Skip is inside
	err     error
}

// Strict returns a scanner of standard JSON. A string that is not valid Unicode is
// an error, unless it is inside an object or an array that is skipped.
func Strict(text []byte) Scanner { return Scanner{text: text} }

// Lenient returns a scanner that also accepts single quotes, unquoted words, comments,
// and control characters in strings. Half a surrogate pair becomes U+FFFD: Java and
// JavaScript write one when they truncate a string. The text must be valid UTF-8.
func Lenient(text []byte) Scanner { return Scanner{text: text, lenient: true} }

// Err returns the first error.
func (s *Scanner) Err() error { return s.err }

// Fail stops the scanner with err, unless it has already failed.
func (s *Scanner) Fail(err error) {
	if s.err == nil {
		s.err, s.pos = err, len(s.text)
	}
}

// Want fails with an error that says what was expected at the current position.
func (s *Scanner) Want(what string) { s.Fail(syntaxError(what, s.pos, len(s.text))) }

func syntaxError(want string, pos, size int) error {
	if pos >= size {
		return fmt.Errorf("want %s, but the text ends", want)
	}
	return fmt.Errorf("want %s at byte %d", want, pos+1)
}

// Rest returns the unread text, from the next token on.
func (s *Scanner) Rest() []byte {
	s.skipSpace()
	return s.text[s.pos:]
}

// Peek returns the first byte of the next token, or 0 at the end of the text.
func (s *Scanner) Peek() byte {
	s.skipSpace()
	if s.pos < len(s.text) {
		return s.text[s.pos]
	}
	return 0
}

// at reports whether c is the very next byte. Unlike Peek it is inlined, so it is
// tried first: most JSON has no white space.
func (s *Scanner) at(c byte) bool { return s.pos < len(s.text) && s.text[s.pos] == c }

// skipSpace also skips comments, if the scanner is lenient.
func (s *Scanner) skipSpace() {
	for s.pos < len(s.text) {
		switch s.text[s.pos] {
		case ' ', '\t', '\r', '\n':
			s.pos++
		case '#', '/':
			size := commentSize(s.text[s.pos:])
			if size == 0 || !s.lenient {
				return
			}
			s.pos += size
		default:
			return
		}
	}
}

// commentSize returns 0 unless text starts with a complete comment.
func commentSize(text []byte) int {
	switch {
	case text[0] == '#', bytes.HasPrefix(text, []byte("//")):
		_, after, _ := bytes.Cut(text, []byte("\n"))
		return len(text) - len(after)
	case bytes.HasPrefix(text, []byte("/*")):
		if _, after, isClosed := bytes.Cut(text[2:], []byte("*/")); isClosed {
			return len(text) - len(after)
		}
	}
	return 0
}

// accept reads mark if it is the next token, and reports whether it was.
func (s *Scanner) accept(mark byte) bool {
	if s.Peek() != mark {
		return false
	}
	s.pos++
	return true
}

// Expect reads mark, and fails with "want what" if something else is next.
func (s *Scanner) Expect(mark byte, what string) {
	if s.at(mark) {
		s.pos++
	} else if !s.accept(mark) {
		s.Want(what)
	}
}

// AcceptNull reads null if it is the next token, and reports whether it was.
func (s *Scanner) AcceptNull() bool {
	if first := s.Peek(); first != 'n' && first != 'N' {
		return false
	}
	word := s.peekWord()
	if s.keyword(word) != "null" {
		return false
	}
	s.pos += len(word)
	return true
}

// Elements reads an array. The loop's body must read one value each time. what
// describes the array, for the error if something else is next.
func (s *Scanner) Elements(what string) iter.Seq[int] {
	return func(yield func(int) bool) {
		s.Expect('[', what)
		for i := 0; s.hasItem(i, ']', "a comma or ]") && yield(i); {
			i++
		}
	}
}

// Members is like Elements for an object, and yields the name of each member.
func (s *Scanner) Members(what string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		s.Expect('{', what)
		for i := 0; s.hasItem(i, '}', "a comma or }") && yield(s.memberName()); {
			i++
		}
	}
}

// hasItem reads the comma before item i of an array or an object, or else its end.
func (s *Scanner) hasItem(i int, end byte, want string) bool {
	if i > 0 && s.at(',') {
		s.pos++
		return true
	}
	if s.accept(end) {
		return false
	}
	if i > 0 {
		s.Expect(',', want)
	}
	return s.err == nil
}

func (s *Scanner) memberName() []byte {
	name := s.String("a name in double quotes")
	s.Expect(':', "a colon")
	return name
}

// String reads a string and returns its content. It fails with "want what" if
// something else is next.
func (s *Scanner) String(what string) []byte {
	if s.at('"') || s.Peek() == '"' {
		return s.quoted('"')
	}
	if !s.lenient || s.keyword(s.peekWord()) != "" {
		s.Want(what)
	}
	return s.Scalar(what)
}

// Scalar reads any value but an object or an array, for which it fails with "want
// what". It returns a string's content, nil for null, and the spelling of any other
// value. To a lenient scanner, a number is just an unquoted string.
func (s *Scanner) Scalar(what string) []byte {
	if s.at('"') || s.Peek() == '"' || s.lenient && s.at('\'') {
		return s.quoted(s.text[s.pos])
	}
	word := s.peekWord()
	keyword := s.keyword(word)
	if len(word) == 0 || !s.lenient && !json.Valid(word) {
		s.Want(what)
		return nil
	}
	s.pos += len(word)
	if keyword == "null" {
		return nil
	}
	copy(word, keyword) // TRUE becomes true
	return word
}

var endsWord = func() (set [256]bool) {
	for _, c := range "[]{},: \t\r\n" + `"\/#;=` {
		set[c] = true
	}
	return set
}()

// peekWord returns the unquoted token at the current position, which may be empty.
func (s *Scanner) peekWord() []byte {
	end := s.pos
	for end < len(s.text) && !endsWord[s.text[end]] {
		end++
	}
	return s.text[s.pos:end]
}

// keyword returns null, true or false if word spells one of them, and otherwise "".
func (s *Scanner) keyword(word []byte) string {
	for _, keyword := range [...]string{"null", "true", "false"} {
		if string(word) == keyword || s.lenient && len(word) == len(keyword) && bytes.EqualFold(word, []byte(keyword)) {
			return keyword
		}
	}
	return ""
}

// Skip reads a value of any kind, and returns how many bytes of text it took up.
func (s *Scanner) Skip() int {
	const what = "a JSON value"
	first := s.Peek()
	start := s.pos
	if first != '{' && first != '[' {
		s.Scalar(what)
		return s.pos - start
	}
	s.depth++
	if s.depth > maxDepth {
		s.Want("less deeply nested values")
	}
	if first == '{' {
		for range s.Members(what) {
			s.Skip()
		}
	} else {
		for range s.Elements(what) {
			s.Skip()
		}
	}
	s.depth--
	return s.pos - start
}
