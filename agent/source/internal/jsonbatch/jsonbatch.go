// Package jsonbatch reads the JSON that senders post to an HTTP source:
//
//	[{"headers": {"host": "a"}, "body": "text"}]
//
// It accepts what senders have come to rely on from Gson, which Flume reads it
// with.
package jsonbatch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/millrace/event"
)

// ErrNull means that there is null, or nothing, in place of the batch or of an
// event.
var ErrNull = errors.New("null or nothing")

// The memory that an event and a header take while being decoded, besides text.
const (
	eventCost  = 96
	headerCost = 72
)

// A Meter is asked before memory is used, and refuses with an error.
type Meter interface{ Take(bytes int) error }

// A Batch is the content of one request.
type Batch struct {
	Events []event.Event
	// IgnoredBytes is the size of the values of unknown fields, and IgnoredField
	// names one of them.
	IgnoredBytes int64
	IgnoredField string
}

// Decode returns the events in text, which must be under 2 GiB. They share no
// memory with it. A meter's error is returned as it is.
//
// Both fields are optional, match in any letter case, and may be null. Others
// are ignored beside a body, and are an error without one. A number or a boolean
// counts as the text that spells it. A header whose value is null is left out.
func Decode(text []byte, meter Meter) (Batch, error) {
	if !utf8.Valid(text) {
		return Batch{}, errors.New("the text is not UTF-8: send it as that, or name its charset in Content-Type")
	}
	batch, err := decodeStrict(text, meter)
	if !isSyntax(err) {
		return batch, err
	}
	relaxed, relaxedErr := tighten(text, meter)
	if relaxedErr == nil {
		batch, relaxedErr = decodeStrict(relaxed, meter)
	}
	if isSyntax(relaxedErr) {
		// The first error's offset is in the text that was sent.
		return Batch{}, errors.New("bad JSON: " + strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	return batch, relaxedErr
}

var errTrailing = errors.New("text follows the array")

func isSyntax(err error) bool {
	_, ok := errors.AsType[*jsontext.SyntacticError](err)
	return ok || errors.Is(err, errTrailing)
}

// A span is where a string, number or boolean lies. The zero span is null.
type span struct{ start, end int32 }

func (s span) size() int { return int(s.end - s.start) }

// A scanner notes where each event's parts lie, so that all can then be copied
// into memory of the right size.
type scanner struct {
	json  jsontext.Decoder
	input bytes.Buffer // the one reader that json does not copy from
	text  []byte
	meter Meter
	// prepaid is what the meter granted for outlines that were then discarded.
	prepaid int

	events  []outline
	headers [][2]span

	ignoredBytes int64
	ignoredField span
}

type outline struct {
	body       span
	headersEnd int32
}

var (
	scanners = sync.Pool{New: func() any { return new(scanner) }}
	// The text is known to be UTF-8, so the second only admits half a surrogate
	// pair, which Java and JavaScript write when they cut a string short.
	options = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
)

func decodeStrict(text []byte, meter Meter) (Batch, error) {
	s := scanners.Get().(*scanner)
	s.reset(text, meter)
	defer func() {
		const worthKeeping = 1 << 14
		s.reset(nil, nil)
		if cap(s.events)+cap(s.headers) < worthKeeping {
			scanners.Put(s)
		}
	}()
	usual, err := s.outlineUsual()
	if !usual && err == nil {
		s.events, s.headers, s.prepaid = s.events[:0], s.headers[:0], eventCost*len(s.events)+headerCost*len(s.headers)
		err = s.batch()
	}
	if err != nil {
		return Batch{}, err
	}
	events, err := s.build()
	return Batch{Events: events, IgnoredBytes: s.ignoredBytes, IgnoredField: s.fieldName(s.ignoredField)}, err
}

func (s *scanner) reset(text []byte, meter Meter) {
	s.input, s.text, s.meter = *bytes.NewBuffer(text), text, meter
	s.json.Reset(&s.input, options...)
	s.events, s.headers, s.prepaid = s.events[:0], s.headers[:0], 0
	s.ignoredBytes, s.ignoredField = 0, span{}
}

func (s *scanner) batch() error {
	const want = "an array of events"
	first, err := s.json.ReadToken()
	switch {
	case err == io.EOF, err == nil && first.Kind() == 'n': //nolint:errorlint // a wrapped one is a syntax error
		return fmt.Errorf("want %s, not %w", want, ErrNull)
	case err != nil:
		return err
	case first.Kind() != '[':
		return fmt.Errorf(`want %s, such as [{"headers":{},"body":"text"}]`, want)
	}
	if err := s.until(']', s.event); err != nil {
		return err
	}
	if len(bytes.TrimSpace(s.text[s.json.InputOffset():])) > 0 {
		return errTrailing
	}
	return nil
}

// until calls item for each element or member, and then passes the end.
func (s *scanner) until(end jsontext.Kind, item func() error) error {
	for s.json.PeekKind() != end {
		if err := item(); err != nil {
			return err
		}
	}
	_, err := s.json.ReadToken()
	return err
}

func (s *scanner) wrong(want string) error {
	return fmt.Errorf("event %d: want %s", len(s.events)+1, want)
}

func (s *scanner) event() error {
	first, err := s.json.ReadToken()
	switch {
	case err != nil:
		return err
	case first.Kind() == 'n':
		return fmt.Errorf("%w, not %w", s.wrong("an object"), ErrNull)
	case first.Kind() != '{':
		return s.wrong("an object")
	}
	var e outline
	var unknown span // the name of the largest unknown field
	var unknownSize int
	headersStart := len(s.headers)
	err = s.until('}', func() error {
		name, err := s.scalar("a name")
		if err != nil {
			return err
		}
		var short [16]byte
		switch field := s.appendText(short[:0], name); {
		case bytes.EqualFold(field, []byte("body")):
			e.body, err = s.scalar("a string as the body")
			return err
		case bytes.EqualFold(field, []byte("headers")):
			s.headers = s.headers[:headersStart]
			return s.headerList()
		}
		value, err := s.json.ReadValue()
		if err != nil || value[0] == 'n' {
			return err
		}
		s.ignoredBytes, s.ignoredField = s.ignoredBytes+int64(len(value)), name
		if len(value) > unknownSize {
			unknown, unknownSize = name, len(value)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if unknownSize > 0 && e.body.size() == 0 {
		return fmt.Errorf(`event %d has no "body", and its field %q would be lost: want events such as {"headers":{},"body":"text"}`,
			len(s.events)+1, s.fieldName(unknown))
	}
	return s.addEvent(e)
}

// fieldName returns as much of a name as suits a message.
func (s *scanner) fieldName(at span) string {
	if at.size() == 0 {
		return ""
	}
	return fmt.Sprintf("%.40s", s.appendText(nil, at))
}

// addEvent gives e the headers since the last event.
func (s *scanner) addEvent(e outline) error {
	e.headersEnd = int32(len(s.headers))
	s.events = append(s.events, e)
	return s.charge(eventCost)
}

func (s *scanner) addHeader(key, value span) error {
	s.headers = append(s.headers, [2]span{key, value})
	return s.charge(headerCost)
}

func (s *scanner) charge(bytes int) error {
	covered := min(bytes, s.prepaid)
	s.prepaid -= covered
	return s.meter.Take(bytes - covered)
}

const wantHeaders = "an object as the headers"

func (s *scanner) headerList() error {
	first, err := s.json.ReadToken()
	if err != nil {
		return err
	}
	switch first.Kind() {
	case 'n':
		return nil
	case '{':
		return s.until('}', s.header)
	case '[': // PHP writes an empty map so
		return s.until(']', s.pair)
	default:
		return s.wrong(wantHeaders)
	}
}

// pair reads a header written as ["key", "value"].
func (s *scanner) pair() error {
	expect := func(kind jsontext.Kind) error {
		token, err := s.json.ReadToken()
		if err == nil && token.Kind() != kind {
			return s.wrong(wantHeaders)
		}
		return err
	}
	if err := expect('['); err != nil {
		return err
	}
	if err := s.header(); err != nil {
		return err
	}
	return expect(']')
}

func (s *scanner) header() error {
	key, err := s.scalar("a string as a header's key")
	if err != nil {
		return err
	}
	value, err := s.scalar("a string as a header's value")
	if err != nil || key.size() == 0 || value.size() == 0 {
		return err
	}
	return s.addHeader(key, value)
}

func (s *scanner) scalar(want string) (span, error) {
	value, err := s.json.ReadValue()
	if err != nil {
		return span{}, err
	}
	switch value[0] {
	case 'n':
		return span{}, nil
	case '{', '[':
		return span{}, s.wrong(want)
	}
	end := int32(s.json.InputOffset())
	return span{end - int32(len(value)), end}, nil
}

func (s *scanner) appendText(dst []byte, at span) []byte {
	raw := s.text[at.start:at.end]
	if len(raw) == 0 || raw[0] != '"' {
		return append(dst, raw...)
	}
	// The string is valid, so only its escapes and its end stop plainLength.
	for rest, start := raw[1:], len(dst); ; rest = rest[2:] {
		n := plainLength(rest)
		dst, rest = append(dst, rest[:n]...), rest[n:]
		if rest[0] == '"' {
			return dst
		}
		if rest[1] == 'u' {
			dst, _ = jsontext.AppendUnquote(dst[:start], raw) // half a surrogate pair becomes U+FFFD
			return dst
		}
		dst = append(dst, escaped[rest[1]])
	}
}

func (s *scanner) build() ([]event.Event, error) {
	var bodyBytes, headerBytes int
	for _, e := range s.events {
		bodyBytes += e.body.size()
	}
	for _, h := range s.headers {
		headerBytes += h[0].size() + h[1].size()
	}
	if err := s.meter.Take(bodyBytes + 2*headerBytes); err != nil {
		return nil, err
	}
	headers := s.buildHeaders(headerBytes)
	events, bodies := make([]event.Event, len(s.events)), make([]byte, 0, bodyBytes)
	var headersStart int32
	for i, e := range s.events {
		bodies = s.appendText(bodies[len(bodies):], e.body)
		events[i].Body = slices.Clip(bodies)
		if e.headersEnd > headersStart {
			events[i].Headers = slices.Clip(headers[headersStart:e.headersEnd])
		}
		headersStart = e.headersEnd
	}
	return events, nil
}

// buildHeaders cuts every key and value from one string.
func (s *scanner) buildHeaders(size int) event.Headers {
	joined := make([]byte, 0, size)
	for i := range s.headers {
		for j, at := range s.headers[i] {
			start := len(joined)
			joined = s.appendText(joined, at)
			s.headers[i][j] = span{int32(start), int32(len(joined))}
		}
	}
	text, headers := string(joined), make(event.Headers, len(s.headers))
	for i, h := range s.headers {
		headers[i] = event.Header{Key: text[h[0].start:h[0].end], Value: text[h[1].start:h[1].end]}
	}
	return headers
}
