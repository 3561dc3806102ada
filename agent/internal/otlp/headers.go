// Package otlp converts between events and the log records of OpenTelemetry's protocol.
//
// [Decode] makes events of a request, and an [Encoder] makes a request of events. Both work
// on protobuf's wire format and build no messages, which would cost more than the rest of
// an event's path. OTLP's JSON is translated to and from that format, so the mapping is
// written once.
//
// What a user routes by is a header of plain text. What text cannot hold, such as types and
// nanoseconds, is in headers that begin with "otlp.". The encoder obeys those only while
// they agree with the plain ones, so a change by an interceptor wins.
package otlp

import (
	"strings"
)

// The headers for a record's own fields. The first two, and traceparent, are as the SDK's
// loggers write them.
const (
	headerTimestamp    = "timestamp"
	headerLevel        = "level"
	headerTraceID      = "trace_id"
	headerSpanID       = "span_id"
	headerEventName    = "event_name"
	headerScopeName    = "scope_name"
	headerScopeVersion = "scope_version"
	headerTraceparent  = "traceparent" // only read
)

// The prefixes of headers.
const (
	// ResourcePrefix begins the header of each attribute of a resource.
	ResourcePrefix = "resource."
	scopePrefix    = "scope."
	// escapePrefix begins the header of a record's attribute whose name is reserved.
	escapePrefix = "attributes."
	detailPrefix = "otlp."
)

// The headers for the details that make a round trip exact.
const (
	headerTime             = detailPrefix + "time"
	headerObservedTime     = detailPrefix + "observed_time"
	headerSeverityNumber   = detailPrefix + "severity_number"
	headerSeverityText     = detailPrefix + "severity_text"
	headerFlags            = detailPrefix + "flags"
	headerDropped          = detailPrefix + "dropped"
	headerBodyType         = detailPrefix + "body_type"
	headerTypes            = detailPrefix + "types" // a JSON object, from header to type
	headerResourceSchema   = detailPrefix + "resource_schema"
	headerResourceDropped  = detailPrefix + "resource_dropped"
	headerResourceEntities = detailPrefix + "resource_entities"
	headerScopeSchema      = detailPrefix + "scope_schema"
	headerScopeDropped     = detailPrefix + "scope_dropped"
)

const nanosPerMilli = 1_000_000

// isReserved reports whether a header of that name has a meaning to the agent, so that an
// attribute must not become it.
func isReserved(name []byte) bool {
	switch string(name) {
	case "", headerTimestamp, headerLevel, headerTraceID, headerSpanID, headerEventName,
		headerScopeName, headerScopeVersion, headerTraceparent:
		return true
	case "topic", "key": // a Kafka sink obeys these by default
		return true
	}
	for _, prefix := range [...]string{ResourcePrefix, scopePrefix, escapePrefix, detailPrefix, "flume.", "millrace."} {
		if len(name) >= len(prefix) && string(name[:len(prefix)]) == prefix {
			return true
		}
	}
	return false
}

// A severity is the two fields in which a record has its level.
type severity struct {
	number int32
	text   string
}

// levels has a name for every four severity numbers, from 1.
var levels = [...]string{"TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"}

// level prefers the number, since the text differs from one logger to the next.
func (s severity) level() string {
	if s.number < 1 || int(s.number) > 4*len(levels) {
		return strings.ToUpper(s.text)
	}
	return levels[(s.number-1)/4]
}

// severityOf keeps level as the text. The number is 0 if the name is not a usual one.
func severityOf(level string) severity {
	return severity{severityNumbers[strings.ToUpper(level)], level}
}

// severityNumbers has OpenTelemetry's short names, and those of syslog and common loggers.
var severityNumbers = func() map[string]int32 {
	numbers := map[string]int32{
		"FINEST": 1, "FINER": 5, "FINE": 6, "NOTICE": 10, "WARNING": 13, "ERR": 17, "SEVERE": 17,
		"CRIT": 18, "CRITICAL": 18, "ALERT": 19, "EMERG": 21, "PANIC": 21,
	}
	for i, level := range levels {
		for step, suffix := range [...]string{"", "2", "3", "4"} {
			numbers[level+suffix] = int32(4*i + step + 1)
		}
	}
	return numbers
}()
