package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/millrace/agent/internal/charset"
	"example.com/millrace/agent/internal/otlp"
	"example.com/millrace/agent/source/internal/jsonbatch"
	"example.com/millrace/event"
)

// The handlers for what other shippers send.
const (
	linesHandler     = "lines"
	jsonLinesHandler = "json_lines"
)

// A splitter passes each record in text to add, and stops at an error.
type splitter func(text []byte, add func(record []byte) error) error

// recordEvents makes an event of each record, with the query's parameters as its headers.
func recordEvents(r *http.Request, body []byte, memory *lease, split splitter, mandatory []string) (jsonbatch.Batch, error) {
	parameters, err := queryHeaders(r, mandatory)
	if err != nil {
		return jsonbatch.Batch{}, err
	}
	text, err := toUTF8(r, body, memory)
	if err != nil {
		return jsonbatch.Batch{}, err
	}
	if err := memory.Take(len(text)); err != nil {
		return jsonbatch.Batch{}, err
	}
	// The headers' text is shared here, but each event takes its own space in a channel.
	template := event.New(nil, parameters)
	cost := jsonbatch.EventCost + len(parameters)*jsonbatch.HeaderCost + template.Size()
	var events []event.Event
	bodies := make([]byte, 0, len(text))
	err = split(text, func(record []byte) error {
		bodies = append(bodies[len(bodies):], record...)
		events = append(events, event.Event{Headers: slices.Clone(template.Headers), Body: slices.Clip(bodies)})
		return memory.Take(cost)
	})
	return jsonbatch.Batch{Events: events}, err
}

// toUTF8 converts body from the charset that its byte order mark or else Content-Type names.
func toUTF8(r *http.Request, body []byte, memory *lease) ([]byte, error) {
	var decoder transform.Transformer = transform.Nop
	if name := charsetOf(r); name != "" {
		found, err := charset.Find(name)
		if err != nil {
			return nil, fmt.Errorf("%w: the charset %.40q is unknown", errMediaType, name)
		}
		if found != nil {
			decoder = found.NewDecoder()
		}
	}
	if decoder == transform.Nop && !mayHaveBOM(body) {
		return body, nil
	}
	return recode(unicode.BOMOverride(decoder), body, memory)
}

// splitLines skips empty lines.
func splitLines(text []byte, add func([]byte) error) error {
	for line := range bytes.Lines(text) {
		line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
		if len(line) == 0 {
			continue
		}
		if err := add(line); err != nil {
			return err
		}
	}
	return nil
}

// splitObjects finds JSON objects that follow each other or are in arrays, which covers
// every JSON format of Fluent Bit and Vector. It overwrites text.
func splitObjects(text []byte, add func([]byte) error) error {
	in := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	for count := 0; ; {
		var (
			value jsontext.Value
			err   error
		)
		if next := in.PeekKind(); next == '[' && in.StackDepth() == 0 || next == ']' {
			_, err = in.ReadToken()
		} else {
			value, err = in.ReadValue()
		}
		switch {
		case err == io.EOF: //nolint:errorlint // only the bare value is a clean end
			return nil
		case err != nil:
			return fmt.Errorf("record %d is not valid JSON: %.200s", count+1, strings.TrimPrefix(err.Error(), "jsontext: "))
		case value == nil:
		case value.Kind() != '{':
			return fmt.Errorf("record %d is not a JSON object: to accept lines of any text, use handler = %s", count+1, linesHandler)
		default:
			count++
			if err := add(joinLines(value)); err != nil {
				return err
			}
		}
	}
}

// joinLines puts indented JSON on one line, in place, since most sinks write an event as a line.
func joinLines(object []byte) []byte {
	if !bytes.ContainsAny(object, "\r\n") {
		return object
	}
	joined := object[:0]
	for line := range bytes.FieldsFuncSeq(object, func(r rune) bool { return r == '\r' || r == '\n' }) {
		joined = append(joined, bytes.Trim(line, " \t")...)
	}
	return joined
}

// isJSONLines reports whether a request to the JSON handler is declared as JSON lines, and
// is not Flume's array, which may come under any Content-Type.
func isJSONLines(r *http.Request, body []byte) bool {
	if !bytes.HasPrefix(bytes.TrimLeft(body, "\ufeff \t\r\n"), []byte("{")) {
		return false
	}
	return slices.Contains(jsonLinesTypes, otlp.MediaType(r.Header))
}

var jsonLinesTypes = []string{"application/x-ndjson", "application/ndjson", "application/jsonl", "application/jsonlines", "application/x-jsonlines"}

var errMediaType = errors.New("unsupported content")
