package source

import (
	"bytes"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"

	"example.com/millrace/agent/source/internal/jsonbatch"
	"example.com/millrace/event"
)

// Flume's handlers.
const (
	jsonHandler      = "org.apache.flume.source.http.JSONHandler"
	blobHandler      = "org.apache.flume.source.http.BLOBHandler"
	morphlineHandler = "org.apache.flume.sink.solr.morphline.BlobHandler"
)

func (s *httpSource) isBlob() bool { return s.handler == blobHandler || s.handler == morphlineHandler }

// toEvents applies the source's handler. It may overwrite body, and the events share no
// memory with it.
func (s *httpSource) toEvents(r *http.Request, body []byte, memory *lease) (jsonbatch.Batch, error) {
	switch {
	case s.isBlob():
		return s.blobEvent(r, body, memory)
	case s.handler == linesHandler:
		return recordEvents(r, body, memory, splitLines, s.mandatory)
	case s.handler == jsonLinesHandler:
		return recordEvents(r, body, memory, splitObjects, s.mandatory)
	case isJSONLines(r, body):
		return recordEvents(r, body, memory, splitObjects, nil)
	}
	return jsonEvents(r, body, memory)
}

// Flume responds to these with 500, although the sender caused them.
var (
	errCharset   = errors.New("unsupported charset")
	errParameter = errors.New("a mandatory parameter is missing")
)

// charsets are the supported ones other than UTF-8. Byte order marks are read and
// written as in Java.
var charsets = map[string]struct{ read, write encoding.Encoding }{
	"utf-16": {unicode.UTF16(unicode.BigEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM)},
	"utf-32": {utf32.UTF32(utf32.BigEndian, utf32.UseBOM), utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)},
}

func jsonEvents(r *http.Request, body []byte, memory *lease) (jsonbatch.Batch, error) {
	name := charsetOf(r)
	charset, wide := charsets[name]
	var err error
	switch {
	case wide:
		body, err = recode(charset.read.NewDecoder(), body, memory)
	case name != "" && name != "utf-8" && name != "utf8":
		err = fmt.Errorf("%w %.40q: want UTF-8, UTF-16 or UTF-32", errCharset, name)
	case mayHaveBOM(body):
		body, err = recode(unicode.BOMOverride(transform.Nop), body, memory)
	}
	if err != nil {
		return jsonbatch.Batch{}, err
	}
	batch, err := jsonbatch.Decode(body, memory)
	if errors.Is(err, jsonbatch.ErrOtherFormat) {
		err = fmt.Errorf("%w; to store each JSON object or line as it is, set the source's handler to %s or %s", err, jsonLinesHandler, linesHandler)
	}
	events := batch.Events
	for i := 0; wide && err == nil && i < len(events); i++ {
		if len(events[i].Body) > 0 {
			events[i].Body, err = recode(charset.write.NewEncoder(), events[i].Body, memory)
		}
	}
	return batch, err
}

func mayHaveBOM(text []byte) bool { return len(text) > 0 && text[0] >= utf8.RuneSelf }

func charsetOf(r *http.Request) string {
	contentType := r.Header.Get("Content-Type")
	_, rest, hasParameters := strings.Cut(contentType, ";")
	if !hasParameters || strings.EqualFold(strings.TrimSpace(rest), "charset=utf-8") { // saves an allocation for most requests
		return ""
	}
	_, parameters, _ := mime.ParseMediaType(contentType) // the type is not checked
	return strings.ToLower(parameters["charset"])
}

// recode reserves memory for a result of the same size, and afterwards for any excess.
func recode(t transform.Transformer, text []byte, memory *lease) ([]byte, error) {
	if err := memory.Take(len(text)); err != nil {
		return nil, err
	}
	recoded, _, err := transform.Bytes(t, text)
	if err != nil {
		return nil, err
	}
	return recoded, memory.Take(max(cap(recoded)-len(text), 0))
}

// blobEvent makes one event of the whole body.
func (s *httpSource) blobEvent(r *http.Request, body []byte, memory *lease) (jsonbatch.Batch, error) {
	headers, err := queryHeaders(r, s.mandatory)
	if err != nil {
		return jsonbatch.Batch{}, err
	}
	if _, inQuery := headers["Content-Type"]; s.handler == morphlineHandler && !inQuery && r.Header.Get("Content-Type") != "" {
		headers["Content-Type"] = r.Header.Get("Content-Type")
	}
	if err := memory.Take(len(body)); err != nil {
		return jsonbatch.Batch{}, err
	}
	return jsonbatch.Batch{Events: []event.Event{event.New(bytes.Clone(body), headers)}}, nil
}

// queryHeaders returns the first value of each of the query's parameters.
func queryHeaders(r *http.Request, mandatory []string) (map[string]string, error) {
	// Jetty treats a semicolon as plain text, and ParseQuery would refuse it.
	parameters, err := url.ParseQuery(strings.ReplaceAll(r.URL.RawQuery, ";", "%3B"))
	if err != nil {
		return nil, fmt.Errorf("invalid query string: %w", err)
	}
	for _, name := range mandatory {
		if !parameters.Has(name) {
			return nil, fmt.Errorf("%w: %s", errParameter, name)
		}
	}
	headers := make(map[string]string, len(parameters))
	for name, values := range parameters {
		headers[name] = values[0]
	}
	return headers, nil
}
