package otlp

import (
	"encoding/base64"
	"encoding/hex"
	"math"
	"strconv"

	"example.com/millrace/agent/internal/eventjson"
)

// appendJSON appends message in OTLP's JSON. Nothing here limits its depth, so if s can
// contain an AnyValue, the message must not come from a sender.
func (p *parser) appendJSON(dst, message []byte, s schema) []byte {
	dst = append(dst, '{')
	var written uint64 // a bit for each field's number
	for f := range p.fields(message) {
		known, bit := s.byTag(f.tag), uint64(1)<<(f.tag>>3)
		if known == nil || written&bit != 0 {
			continue
		}
		written |= bit
		dst = append(append(append(separate(dst), '"'), known.name...), '"', ':')
		if !known.repeated {
			dst = p.appendJSONValue(dst, f, known)
			continue
		}
		dst = append(dst, '[')
		for item := range p.fields(message) {
			if item.tag == f.tag {
				dst = p.appendJSONValue(separate(dst), item, known)
			}
		}
		dst = append(dst, ']')
	}
	return append(dst, '}')
}

// separate appends a comma, unless an object or an array has just begun.
func separate(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}

func (p *parser) appendJSONValue(dst []byte, f field, s *fieldSchema) []byte {
	switch s.form {
	case asMessage:
		return p.appendJSON(dst, f.bytes, *s.message)
	case asString:
		return eventjson.AppendString(dst, f.bytes)
	case asBool:
		return strconv.AppendBool(dst, f.number != 0)
	case asUint32, asEnum:
		return strconv.AppendInt(dst, int64(f.number), 10)
	case asInt64:
		dst = strconv.AppendInt(append(dst, '"'), int64(f.number), 10)
	case asUint64:
		dst = strconv.AppendUint(append(dst, '"'), f.number, 10)
	case asHex:
		dst = hex.AppendEncode(append(dst, '"'), f.bytes)
	case asBase64:
		dst = base64.StdEncoding.AppendEncode(append(dst, '"'), f.bytes)
	case asDouble:
		number := math.Float64frombits(f.number)
		if isFinite(number) {
			return appendDouble(dst, number)
		}
		dst = appendDouble(append(dst, '"'), number)
	}
	return append(dst, '"')
}
