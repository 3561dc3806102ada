package thriftcodec

import (
	"errors"

	"github.com/apache/thrift/lib/go/thrift"
	"pgregory.net/rapid"

	"example.com/millrace/event"
)

// A value is any Thrift value, which the library writes in either encoding.
type value struct {
	kind  thrift.TType
	write func(thrift.TProtocol) error
}

type field struct {
	id int16
	value
}

var (
	lyingList = value{thrift.LIST, func(p thrift.TProtocol) error { return p.WriteListBegin(inMemory, thrift.STRUCT, 1<<24) }}
	lyingMap  = value{thrift.MAP, func(p thrift.TProtocol) error {
		return p.WriteMapBegin(inMemory, thrift.STRING, thrift.STRING, 1<<24)
	}}
)

func generated(s thrift.TStruct) value {
	return value{thrift.STRUCT, func(p thrift.TProtocol) error { return s.Write(inMemory, p) }}
}

func stringOf(s string) value {
	return value{thrift.STRING, func(p thrift.TProtocol) error { return p.WriteString(inMemory, s) }}
}

func i32Of(n int32) value {
	return value{thrift.I32, func(p thrift.TProtocol) error { return p.WriteI32(inMemory, n) }}
}

func writeAll(p thrift.TProtocol, values []value) (err error) {
	for _, v := range values {
		err = errors.Join(err, v.write(p))
	}
	return err
}

func listOf(kind thrift.TType, items ...value) value {
	return value{thrift.LIST, func(p thrift.TProtocol) error {
		return errors.Join(p.WriteListBegin(inMemory, kind, len(items)), writeAll(p, items))
	}}
}

func mapOf(keyKind, valueKind thrift.TType, keysAndValues ...value) value {
	return value{thrift.MAP, func(p thrift.TProtocol) error {
		return errors.Join(p.WriteMapBegin(inMemory, keyKind, valueKind, len(keysAndValues)/2), writeAll(p, keysAndValues))
	}}
}

func headersOf(headers event.Headers) value {
	var texts []value
	for _, h := range headers {
		texts = append(texts, stringOf(h.Key), stringOf(h.Value))
	}
	return mapOf(thrift.STRING, thrift.STRING, texts...)
}

func structOf(fields ...field) value {
	return value{thrift.STRUCT, func(p thrift.TProtocol) error {
		err := p.WriteStructBegin(inMemory, "")
		for _, f := range fields {
			err = errors.Join(err, p.WriteFieldBegin(inMemory, "", f.kind, f.id), f.write(p))
		}
		return errors.Join(err, p.WriteFieldStop(inMemory), p.WriteStructEnd(inMemory))
	}}
}

// drawStructAround shuffles fields among up to three unknown ones.
func drawStructAround(t *rapid.T, depth int, fields ...field) value {
	ids := rapid.OneOf(rapid.Int16Range(3, 20), rapid.Int16Min(3), rapid.Int16Max(0))
	for range rapid.IntRange(0, 3).Draw(t, "unknown fields") {
		fields = append(fields, field{ids.Draw(t, "id"), drawValue(t, depth)})
	}
	return structOf(rapid.Permutation(fields).Draw(t, "order")...)
}

func drawValue(t *rapid.T, depth int) value {
	n := rapid.Int64().Draw(t, "number")
	choices := []value{
		{thrift.BOOL, func(p thrift.TProtocol) error { return p.WriteBool(inMemory, n%2 == 0) }},
		{thrift.BYTE, func(p thrift.TProtocol) error { return p.WriteByte(inMemory, int8(n)) }},
		{thrift.I16, func(p thrift.TProtocol) error { return p.WriteI16(inMemory, int16(n)) }},
		{thrift.I64, func(p thrift.TProtocol) error { return p.WriteI64(inMemory, n) }},
		{thrift.DOUBLE, func(p thrift.TProtocol) error { return p.WriteDouble(inMemory, float64(n)) }},
		{thrift.UUID, func(p thrift.TProtocol) error { return p.WriteUUID(inMemory, thrift.Tuuid{byte(n)}) }},
		i32Of(int32(n)),
		stringOf(rapid.String().Draw(t, "text")),
	}
	if depth > 0 {
		a, b := drawValue(t, depth-1), drawValue(t, depth-1)
		choices = append(choices, listOf(a.kind), listOf(a.kind, a, a), value{thrift.SET, listOf(b.kind, b).write},
			mapOf(a.kind, b.kind), mapOf(a.kind, b.kind, a, b), structOf(field{1, a}, field{300, b}))
	}
	return rapid.SampledFrom(choices).Draw(t, "value")
}
