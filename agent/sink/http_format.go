package sink

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

	"example.com/millrace/agent/internal/eventjson"
	"example.com/millrace/agent/internal/httpsink"
	"example.com/millrace/agent/internal/jsonscan"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

// A bodyFormat is how the http sink puts events in a request.
type bodyFormat string

const (
	formatBody      bodyFormat = "" // one body, as it is
	formatLines     bodyFormat = "lines"
	formatJSONArray bodyFormat = "json_array"
	formatFlume     bodyFormat = "flume"
)

var errNotText = errors.New("the event's body or a header is not UTF-8, which Flume's JSON cannot carry")

func (f *bodyFormat) key() config.Key {
	return config.Enum(f, "format",
		"`lines` is a line for each body, `json_array` an element for each body, and `flume` the JSON of Flume's http source, with headers. "+
			"If unset, it is `lines` when `batchSize` is above 1, and otherwise the request is the body as it is.",
		config.Choice(formatLines, "ndjson"), config.Choice(formatJSONArray), config.Choice(formatFlume))
}

func (f bodyFormat) contentType() string {
	if f.isArray() {
		return "application/json"
	}
	return "text/plain"
}

func (f bodyFormat) isArray() bool { return f == formatJSONArray || f == formatFlume }

func (s *httpSink) Encode(dst []byte, events []event.Event, omit func(int, error)) []byte {
	f := s.format
	if f.isArray() {
		dst = append(dst, '[')
	}
	for i, e := range events {
		switch {
		case f == formatFlume && !isText(e):
			omit(i, errNotText)
		case f == formatFlume:
			dst = append(eventjson.Append(dst, e), ',')
		case len(e.Body) == 0:
			omit(i, httpsink.ErrEmptyBody)
		case f == formatLines:
			dst = append(appendLine(dst, e.Body), '\n')
		case f == formatJSONArray:
			dst = append(appendValue(dst, view(e.Body)), ',')
		default:
			dst = append(dst, e.Body...)
		}
	}
	if f.isArray() {
		dst = append(bytes.TrimSuffix(dst, []byte(",")), ']')
	}
	return dst
}

func isText(e event.Event) bool {
	return utf8.Valid(e.Body) &&
		!slices.ContainsFunc(e.Headers, func(h event.Header) bool { return !utf8.ValidString(h.Key) || !utf8.ValidString(h.Value) })
}

// appendLine appends body with no line break. JSON needs none, and other text gets \n and \r.
func appendLine(dst, body []byte) []byte {
	if !hasLineBreak(view(body)) {
		return append(dst, body...)
	}
	body = bytes.TrimSuffix(bytes.TrimSuffix(body, []byte("\n")), []byte("\r"))
	if isJSON(view(body)) {
		return appendJSON(dst, view(body))
	}
	for _, c := range body {
		switch c {
		case '\n':
			dst = append(dst, `\n`...)
		case '\r':
			dst = append(dst, `\r`...)
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

// appendValue appends text as it is if it is JSON, and otherwise as a string.
func appendValue(dst []byte, text string) []byte {
	if isJSON(text) {
		return appendJSON(dst, text)
	}
	return eventjson.AppendString(dst, text)
}

// appendJSON appends a valid JSON text as one line of UTF-8.
func appendJSON(dst []byte, text string) []byte {
	if hasLineBreak(text) || !utf8.ValidString(text) {
		return jsonscan.AppendCompact(dst, text)
	}
	return append(dst, text...)
}

func hasLineBreak(text string) bool {
	return strings.IndexByte(text, '\n') >= 0 || strings.IndexByte(text, '\r') >= 0 // ContainsAny is several times slower
}

func isJSON(text string) bool { return mayBeJSON(text) && jsonscan.Check(text) == nil }

// mayBeJSON rules out most log lines at little cost, where the parser would format an error for each.
func mayBeJSON(text string) bool {
	text = strings.TrimSpace(text)
	if text == "" {
		return false
	}
	last := text[len(text)-1]
	switch text[0] {
	case '{':
		return last == '}'
	case '[':
		return last == ']'
	case '"':
		return last == '"'
	}
	return !strings.Contains(text, " ") // as in a number, true, false and null
}

// view returns body without copying it, since nothing modifies an event that a sink has.
func view(body []byte) string { return unsafe.String(unsafe.SliceData(body), len(body)) }
