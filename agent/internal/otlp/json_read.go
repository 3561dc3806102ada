package otlp

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"example.com/millrace/agent/internal/jsonscan"
	"example.com/millrace/event"
)

// maxMessageDepth allows [MaxDepth] maps, each three messages deep, in a record's attribute.
const maxMessageDepth = 3*MaxDepth + 6

// DecodeJSON is like [Decode] for OTLP's JSON. It overwrites text.
func DecodeJSON(text []byte, meter Meter) ([]event.Event, error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if !utf8.Valid(text) {
		if err := meter.Take(2 * len(text)); err != nil {
			return nil, err
		}
		text = bytes.ToValidUTF8(text, []byte("\ufffd"))
	}
	if err := meter.Take(len(text)); err != nil { // protobuf is the shorter of the two
		return nil, err
	}
	request, err := fromJSON(make([]byte, 0, len(text)), text, requestSchema)
	if err != nil {
		return nil, fmt.Errorf("invalid OTLP JSON: %w", err)
	}
	return Decode(request, meter)
}

// fromJSON appends the message in text to dst, as protobuf. It overwrites text.
func fromJSON(dst, text []byte, s schema) ([]byte, error) {
	// JavaScript's SDK writes half a surrogate pair when it truncates a value, and a
	// strict scanner would refuse the whole request for that.
	r := jsonReader{in: jsonscan.Lenient(text), out: writer{dst}}
	r.message(s, 0)
	if len(r.in.Rest()) > 0 {
		r.in.Want("nothing after the object")
	}
	return r.out.buf, r.in.Err()
}

type jsonReader struct {
	in  jsonscan.Scanner
	out writer
}

func (r *jsonReader) message(s schema, depth int) {
	if depth > maxMessageDepth {
		r.in.Fail(errTooDeep)
	}
	for name := range r.in.Members("an object") {
		f := s.byName(name)
		switch {
		case f == nil, r.in.Peek() == 'n' && bytes.HasPrefix(r.in.Rest(), []byte("null")):
			r.in.Skip()
		case f.repeated:
			for range r.in.Elements("an array") {
				r.value(f, depth)
			}
		default:
			r.value(f, depth)
		}
	}
}

func (r *jsonReader) value(f *fieldSchema, depth int) {
	if f.form == asMessage {
		start := r.out.begin(f.tag)
		r.message(*f.message, depth+1)
		r.out.end(start)
		return
	}
	text := r.in.Scalar("a string or a number")
	var err error
	switch f.form {
	case asString:
		r.out.bytes(f.tag, text)
	case asHex, asBase64:
		start := r.out.begin(f.tag)
		r.out.buf, err = appendDecoded(r.out.buf, text, f.form)
		r.out.end(start)
	default:
		var number uint64
		number, err = parseNumber(text, f.form)
		r.out.number(f.tag, number)
	}
	if err != nil {
		r.in.Fail(fmt.Errorf("%s is %.40q: want %s", f.name, text, formNames[f.form]))
	}
}

var formNames = map[jsonForm]string{
	asBool: "true or false", asInt64: "a 64-bit integer", asUint64: "an unsigned 64-bit integer",
	asUint32: "an unsigned 32-bit integer", asEnum: "an integer", asDouble: "a number", asBase64: "base64", asHex: "hexadecimal digits",
}

// appendDecoded accepts both alphabets of base64, with or without padding, as protobuf does.
func appendDecoded(dst, text []byte, form jsonForm) ([]byte, error) {
	if form == asHex {
		return hex.AppendDecode(dst, text)
	}
	encoding := base64.RawStdEncoding
	if bytes.ContainsAny(text, "-_") {
		encoding = base64.RawURLEncoding
	}
	return encoding.AppendDecode(dst, bytes.TrimRight(text, "="))
}

// parseNumber returns the bits that protobuf stores.
func parseNumber(text []byte, form jsonForm) (uint64, error) {
	switch form {
	case asBool:
		isTrue, err := strconv.ParseBool(string(text))
		if isTrue {
			return 1, nil
		}
		return 0, err
	case asDouble:
		number, err := strconv.ParseFloat(string(text), 64)
		return math.Float64bits(number), err
	case asEnum:
		if name, isName := bytes.CutPrefix(text, []byte("SEVERITY_NUMBER_")); isName { // as the Collector allows
			return uint64(severityNumbers[string(name)]), nil
		}
		number, err := strconv.ParseInt(plainInteger(string(text)), 10, 32)
		return uint64(number), err
	case asInt64:
		number, err := strconv.ParseInt(plainInteger(string(text)), 10, 64)
		return uint64(number), err
	case asUint32:
		return strconv.ParseUint(plainInteger(string(text)), 10, 32)
	default:
		return strconv.ParseUint(plainInteger(string(text)), 10, 64)
	}
}

// plainInteger rewrites an integer such as 1.5e18, which protobuf's JSON allows, as digits.
// It goes through no float, which would round them. Other text is returned as it is.
func plainInteger(text string) string {
	const maxDigits = 20
	mantissa, shift := text, 0
	if i := strings.IndexAny(text, "eE"); i > 0 {
		exponent, err := strconv.ParseInt(text[i+1:], 10, 16)
		if err != nil {
			return text
		}
		mantissa, shift = text[:i], int(exponent)
	}
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := whole + fraction
	shift -= len(fraction)
	for ; shift < 0 && len(digits) > 1 && strings.HasSuffix(digits, "0"); shift++ {
		digits = digits[:len(digits)-1]
	}
	if shift < 0 || shift > maxDigits {
		return text
	}
	return digits + strings.Repeat("0", shift)
}
