package eventjson

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"

	"example.com/millrace/agent/internal/eventbuf"
	"example.com/millrace/agent/internal/jsonscan"
	"example.com/millrace/event"
)

// A Decoder reads what [Append] writes. The zero Decoder is ready to use.
type Decoder struct {
	json       jsonscan.Scanner
	line       []byte // a copy, since the scanner overwrites it
	binaryBody []byte

	headers, binaryHeaders event.Headers
	arena                  eventbuf.Arena // for the text of headers
}

// Decode returns the event in line, whose slices are valid until the next call.
// Field names match in any letter case, a null field or header counts as absent,
// and a header's value may be a number or a boolean. An object with no body is an
// error, since it is more likely some other JSON than an empty event.
func (d *Decoder) Decode(line []byte) (event.Event, error) {
	e, _, err := d.DecodeExtra(line, "")
	return e, err
}

// DecodeExtra is like Decode, and also returns the string in one further field.
func (d *Decoder) DecodeExtra(line []byte, field string) (e event.Event, extra string, err error) {
	d.line = append(d.line[:0], line...)
	d.json, d.headers, d.binaryHeaders = jsonscan.Strict(d.line), d.headers[:0], d.binaryHeaders[:0]
	const wantString = "a string in double quotes"
	bodies := 0
	for name := range d.json.Members("a JSON object") {
		switch {
		case d.json.AcceptNull():
		case isField(name, "headers"):
			d.readHeaders()
		case isField(name, "body"):
			e.Body = d.json.String(wantString)
			bodies++
		case isField(name, "headers_base64"):
			d.readBinaryHeaders()
		case isField(name, "body_base64"):
			d.binaryBody = d.appendDecoded(d.binaryBody[:0], d.json.String(wantString), "body_base64")
			e.Body = d.binaryBody
			bodies++
		case isField(name, field) && d.json.Peek() == '"':
			extra = d.arena.Concat("", d.json.String(wantString))
		default:
			d.json.Skip()
		}
	}
	if len(d.json.Rest()) > 0 {
		d.json.Want("the end of the line")
	}
	if bodies != 1 {
		d.json.Fail(errors.New(`want one field named "body" or "body_base64"`))
	}
	if err := d.json.Err(); err != nil {
		return event.Event{}, "", err
	}
	e.Headers = d.headers
	if len(d.binaryHeaders) > 0 {
		e.Headers = d.binaryHeaders
	}
	return e, extra, nil
}

func isField(name []byte, want string) bool { return bytes.EqualFold(name, []byte(want)) }

func (d *Decoder) readHeaders() {
	for key := range d.json.Members("an object as the headers") {
		if value := d.json.Scalar("a string as a header's value"); value != nil {
			d.headers = d.appendHeader(d.headers, key, value)
		}
	}
}

func (d *Decoder) readBinaryHeaders() {
	const field = "headers_base64"
	for key := range d.json.Members("an object as " + field) {
		if !d.json.AcceptNull() {
			value := d.json.String("a string as a header's value")
			d.binaryHeaders = d.appendHeader(d.binaryHeaders, d.appendDecoded(nil, key, field), d.appendDecoded(nil, value, field))
		}
	}
}

// appendHeader reuses the key and the value that the previous line had at the same
// index, if they are equal. They usually are, which saves copying them.
func (d *Decoder) appendHeader(headers event.Headers, key, value []byte) event.Headers {
	var h event.Header
	if n := len(headers); n < cap(headers) {
		h = headers[:n+1][n]
	}
	if h.Key != string(key) {
		h.Key = d.arena.Concat("", key)
	}
	if h.Value != string(value) {
		h.Value = d.arena.Concat("", value)
	}
	return append(headers, h)
}

func (d *Decoder) appendDecoded(dst, text []byte, field string) []byte {
	dst, err := base64.StdEncoding.AppendDecode(dst, text)
	if err != nil {
		d.json.Fail(fmt.Errorf("%s: %w", field, err))
	}
	return dst
}
