package eventjson

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/millrace/event"
)

// A Decoder reads what [Append] writes. The zero Decoder is ready to use.
type Decoder struct {
	scanner
	name, text []byte // scratch

	body                   []byte
	bodies                 int
	extraName              string
	extra                  []byte
	headers, binaryHeaders event.Headers
	slab                   strings.Builder // which header strings are cut from
}

// Decode returns the event in line, whose slices are valid until the next call.
// Field names match in any letter case, a null field or header counts as absent,
// and a header's value may be a number or a boolean. An object with no body is an
// error, since it is more likely some other JSON than an empty event.
func (d *Decoder) Decode(line []byte) (event.Event, error) { return d.decode(line, "") }

// DecodeExtra is like Decode, and also returns the string in one further field.
func (d *Decoder) DecodeExtra(line []byte, field string) (e event.Event, extra string, err error) {
	if e, err = d.decode(line, field); err != nil {
		return e, "", err
	}
	return e, d.keep(d.extra), nil
}

func (d *Decoder) decode(line []byte, extraName string) (event.Event, error) {
	d.scanner, d.bodies, d.extraName, d.extra = scanner{data: line}, 0, extraName, d.extra[:0]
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
	case d.acceptNull():
	case is("headers"):
		err = d.object(&d.name, d.header)
	case is("body"):
		d.bodies++
		// Growing step by step would leave several times a huge body in garbage.
		d.body, err = d.appendString(slices.Grow(d.body[:0], len(d.data)-d.pos))
	case is("headers_base64"):
		err = d.object(&d.name, d.binaryHeader)
	case is("body_base64"):
		d.bodies++
		if d.text, err = d.appendString(d.text[:0]); err == nil {
			d.body, err = appendDecoded(d.body[:0], d.text, "body_base64")
		}
	case d.at('"') && is(d.extraName):
		d.extra, err = d.appendString(d.extra[:0])
	case d.at('"'):
		d.text, err = d.appendString(d.text[:0])
	default:
		_, err = d.anyValue()
	}
	return err
}

func (d *Decoder) header() (err error) {
	switch {
	case d.at('"'):
		d.text, err = d.appendString(d.text[:0])
	case d.acceptNull():
		return nil
	case d.at('{'), d.at('['):
		err = d.want("a string as a header's value")
	default:
		d.text, err = d.anyValue()
	}
	d.headers = d.appendHeader(d.headers, d.name, d.text)
	return err
}

func (d *Decoder) binaryHeader() (err error) {
	if d.acceptNull() {
		return nil
	}
	if d.text, err = d.appendString(d.text[:0]); err != nil {
		return err
	}
	key, err := appendDecoded(nil, d.name, "headers_base64")
	if err != nil {
		return err
	}
	value, err := appendDecoded(nil, d.text, "headers_base64")
	d.binaryHeaders = d.appendHeader(d.binaryHeaders, key, value)
	return err
}

// appendHeader keeps the strings that the line before left in the same place,
// which are usually the same ones, and so saves allocating them.
func (d *Decoder) appendHeader(headers event.Headers, key, value []byte) event.Headers {
	var h event.Header
	if n := len(headers); n < cap(headers) {
		h = headers[:n+1][n]
	}
	if h.Key != string(key) {
		h.Key = d.keep(key)
	}
	if h.Value != string(value) {
		h.Value = d.keep(value)
	}
	return append(headers, h)
}

// keep returns a copy of text, and allocates for many at a time.
func (d *Decoder) keep(text []byte) string {
	const slabSize = 4 << 10
	if d.slab.Cap()-d.slab.Len() < len(text) {
		d.slab.Reset()
		d.slab.Grow(max(slabSize, len(text)))
	}
	d.slab.Write(text)
	return d.slab.String()[d.slab.Len()-len(text):]
}

func appendDecoded(dst, text []byte, field string) ([]byte, error) {
	dst, err := base64.StdEncoding.AppendDecode(dst, text)
	if err != nil {
		return dst, fmt.Errorf("%s: %w", field, err)
	}
	return dst, nil
}
