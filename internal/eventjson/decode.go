package eventjson

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"

	"example.com/millrace/event"
)

// A Decoder reads what [Append] writes. The zero Decoder is ready to use.
type Decoder struct {
	scanner
	name, text []byte // scratch

	body                   []byte
	bodies                 int
	headers, binaryHeaders event.Headers
}

// Decode returns the event in line, whose slices are valid until the next call.
// Field names match in any letter case, a null field counts as absent, and a
// header's value may be a number or a boolean. An object with no body is an
// error, since it is more likely some other JSON than an empty event.
func (d *Decoder) Decode(line []byte) (event.Event, error) {
	d.scanner, d.bodies = scanner{data: line}, 0
	d.headers, d.binaryHeaders = d.headers[:0], d.binaryHeaders[:0]
	if err := d.object(&d.name, d.field); err != nil {
		return event.Event{}, err
	}
	if d.skipSpace(); d.pos < len(line) {
		return event.Event{}, d.want("the end of the line")
	}
	if d.bodies != 1 {
		return event.Event{}, errors.New(`want one field named "body" or "body_base64"`)
	}
	if len(d.binaryHeaders) > 0 {
		return event.Event{Headers: d.binaryHeaders, Body: d.body}, nil
	}
	return event.Event{Headers: d.headers, Body: d.body}, nil
}

func (d *Decoder) field() (err error) {
	is := func(name string) bool { return bytes.EqualFold(d.name, []byte(name)) }
	switch {
	case d.accept("null"):
	case is("headers"):
		err = d.object(&d.name, d.header)
	case is("body"):
		d.bodies++
		d.body, err = d.appendString(d.body[:0])
	case is("headers_base64"):
		err = d.object(&d.name, d.binaryHeader)
	case is("body_base64"):
		d.bodies++
		if d.text, err = d.appendString(d.text[:0]); err == nil {
			d.body, err = appendDecoded(d.body[:0], d.text, "body_base64")
		}
	case d.at(`"`):
		d.text, err = d.appendString(d.text[:0])
	default:
		_, err = d.anyValue()
	}
	return err
}

func (d *Decoder) header() (err error) {
	switch {
	case d.at(`"`):
		d.text, err = d.appendString(d.text[:0])
	case d.at("{"), d.at("["), d.at("null"):
		err = d.want("a string as a header's value")
	default:
		d.text, err = d.anyValue()
	}
	d.headers = appendHeader(d.headers, d.name, d.text)
	return err
}

func (d *Decoder) binaryHeader() (err error) {
	if d.text, err = d.appendString(d.text[:0]); err != nil {
		return err
	}
	key, err := appendDecoded(nil, d.name, "headers_base64")
	if err != nil {
		return err
	}
	value, err := appendDecoded(nil, d.text, "headers_base64")
	d.binaryHeaders = appendHeader(d.binaryHeaders, key, value)
	return err
}

// appendHeader keeps the strings that the line before left in the same place,
// which are usually the same ones, and so saves allocating them.
func appendHeader(headers event.Headers, key, value []byte) event.Headers {
	var h event.Header
	if n := len(headers); n < cap(headers) {
		h = headers[:n+1][n]
	}
	if h.Key != string(key) {
		h.Key = string(key)
	}
	if h.Value != string(value) {
		h.Value = string(value)
	}
	return append(headers, h)
}

func appendDecoded(dst, text []byte, field string) ([]byte, error) {
	dst, err := base64.StdEncoding.AppendDecode(dst, text)
	if err != nil {
		return dst, fmt.Errorf("%s: %w", field, err)
	}
	return dst, nil
}
