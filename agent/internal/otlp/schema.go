package otlp

import (
	"strings"
	"unicode"
)

// The fields of the messages in opentelemetry-proto, and of google.rpc.Status.
const (
	requestResourceLogs = 1<<3 | delimited

	// ResourceLogs and ScopeLogs have the same shape.
	groupOwner  = 1<<3 | delimited // the resource, or the scope
	groupItems  = 2<<3 | delimited // the ScopeLogs, or the records
	groupSchema = 3<<3 | delimited

	resourceAttributes = 1<<3 | delimited
	resourceDropped    = 2<<3 | varint
	resourceEntities   = 3<<3 | delimited

	scopeName       = 1<<3 | delimited
	scopeVersion    = 2<<3 | delimited
	scopeAttributes = 3<<3 | delimited
	scopeDropped    = 4<<3 | varint

	recordTime           = 1<<3 | fixed64
	recordSeverityNumber = 2<<3 | varint
	recordSeverityText   = 3<<3 | delimited
	recordBody           = 5<<3 | delimited
	recordAttributes     = 6<<3 | delimited
	recordDropped        = 7<<3 | varint
	recordFlags          = 8<<3 | fixed32
	recordTraceID        = 9<<3 | delimited
	recordSpanID         = 10<<3 | delimited
	recordObservedTime   = 11<<3 | fixed64
	recordEventName      = 12<<3 | delimited

	pairKey   = 1<<3 | delimited
	pairValue = 2<<3 | delimited
	listItems = 1<<3 | delimited // of an ArrayValue or a KeyValueList

	valueString = 1<<3 | delimited
	valueBool   = 2<<3 | varint
	valueInt    = 3<<3 | varint
	valueDouble = 4<<3 | fixed64
	valueArray  = 5<<3 | delimited
	valueMap    = 6<<3 | delimited
	valueBytes  = 7<<3 | delimited

	responsePartial = 1<<3 | delimited
	partialRejected = 1<<3 | varint
	partialMessage  = 2<<3 | delimited

	statusCode    = 1<<3 | varint
	statusMessage = 2<<3 | delimited
	statusDetails = 3<<3 | delimited

	anyType         = 1<<3 | delimited
	anyContent      = 2<<3 | delimited
	retryDelay      = 1<<3 | delimited
	durationSeconds = 1<<3 | varint
	durationNanos   = 2<<3 | varint
)

// A jsonForm is how JSON spells a field's value.
type jsonForm int

const (
	asString jsonForm = iota
	asMessage
	asBool
	asInt64
	asUint64
	asUint32
	asEnum
	asDouble
	asBase64
	asHex
)

// A schema has the fields of a message, for JSON.
type schema []fieldSchema

type fieldSchema struct {
	tag       tag
	name      string
	protoName string
	form      jsonForm
	message   *schema
	repeated  bool
}

func scalar(t tag, name string, form jsonForm) fieldSchema {
	var protoName strings.Builder
	for _, c := range name {
		if unicode.IsUpper(c) {
			protoName.WriteByte('_')
		}
		protoName.WriteRune(unicode.ToLower(c))
	}
	return fieldSchema{tag: t, name: name, protoName: protoName.String(), form: form}
}

func nested(t tag, name string, message *schema) fieldSchema {
	f := scalar(t, name, asMessage)
	f.message = message
	return f
}

func repeated(f fieldSchema) fieldSchema {
	f.repeated = true
	return f
}

// byName also accepts the names in the .proto files. The specification does not, but the
// Collector does, and ignoring them would drop a sender's records in silence.
func (s schema) byName(name []byte) *fieldSchema {
	for i := range s {
		if s[i].name == string(name) || s[i].protoName == string(name) {
			return &s[i]
		}
	}
	return nil
}

func (s schema) byTag(t tag) *fieldSchema {
	for i := range s {
		if s[i].tag == t {
			return &s[i]
		}
	}
	return nil
}

var (
	valueSchema, pairSchema = valueSchemas()

	requestSchema = schema{repeated(nested(requestResourceLogs, "resourceLogs", &schema{
		nested(groupOwner, "resource", &resourceSchema),
		repeated(nested(groupItems, "scopeLogs", &schema{
			nested(groupOwner, "scope", &scopeSchema),
			repeated(nested(groupItems, "logRecords", &recordSchema)),
			scalar(groupSchema, "schemaUrl", asString),
		})),
		scalar(groupSchema, "schemaUrl", asString),
	}))}

	resourceSchema = schema{
		repeated(nested(resourceAttributes, "attributes", pairSchema)),
		scalar(resourceDropped, "droppedAttributesCount", asUint32),
		entitiesSchema[0],
	}

	entitiesSchema = schema{repeated(nested(resourceEntities, "entityRefs", &schema{
		scalar(1<<3|delimited, "schemaUrl", asString),
		scalar(2<<3|delimited, "type", asString),
		repeated(scalar(3<<3|delimited, "idKeys", asString)),
		repeated(scalar(4<<3|delimited, "descriptionKeys", asString)),
	}))}

	scopeSchema = schema{
		scalar(scopeName, "name", asString),
		scalar(scopeVersion, "version", asString),
		repeated(nested(scopeAttributes, "attributes", pairSchema)),
		scalar(scopeDropped, "droppedAttributesCount", asUint32),
	}

	recordSchema = schema{
		scalar(recordTime, "timeUnixNano", asUint64),
		scalar(recordObservedTime, "observedTimeUnixNano", asUint64),
		scalar(recordSeverityNumber, "severityNumber", asEnum),
		scalar(recordSeverityText, "severityText", asString),
		nested(recordBody, "body", valueSchema),
		repeated(nested(recordAttributes, "attributes", pairSchema)),
		scalar(recordDropped, "droppedAttributesCount", asUint32),
		scalar(recordFlags, "flags", asUint32),
		scalar(recordTraceID, "traceId", asHex),
		scalar(recordSpanID, "spanId", asHex),
		scalar(recordEventName, "eventName", asString),
	}

	responseSchema = schema{nested(responsePartial, "partialSuccess", &schema{
		scalar(partialRejected, "rejectedLogRecords", asInt64),
		scalar(partialMessage, "errorMessage", asString),
	})}

	statusSchema = schema{scalar(statusCode, "code", asEnum), scalar(statusMessage, "message", asString)}
)

// valueSchemas returns AnyValue and KeyValue, which contain each other.
func valueSchemas() (value, pair *schema) {
	value = new(schema)
	pair = &schema{scalar(pairKey, "key", asString), nested(pairValue, "value", value)}
	*value = schema{
		scalar(valueString, "stringValue", asString),
		scalar(valueInt, "intValue", asInt64),
		scalar(valueBool, "boolValue", asBool),
		scalar(valueDouble, "doubleValue", asDouble),
		nested(valueArray, "arrayValue", &schema{repeated(nested(listItems, "values", value))}),
		nested(valueMap, "kvlistValue", &schema{repeated(nested(listItems, "values", pair))}),
		scalar(valueBytes, "bytesValue", asBase64),
	}
	return value, pair
}
