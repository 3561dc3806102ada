package otlp

import (
	"cmp"
	"encoding/hex"
	"math"
	"slices"
	"strconv"
	"strings"

	"example.com/millrace/event"
)

const (
	traceIDSize = 16
	spanIDSize  = 8
)

// An attribute is a header and its type.
type attribute struct {
	event.Header
	as valueType
}

// An owner is a resource or a scope, as an event's headers describe it.
type owner struct {
	attributes []attribute
	ownerFields
}

type ownerFields struct{ name, version, schema, dropped, entities string }

func (o *owner) equals(other *owner) bool {
	return o.ownerFields == other.ownerFields && slices.Equal(o.attributes, other.attributes)
}

// A record is an event's headers, sorted by what they mean.
type record struct {
	resource, scope owner
	attributes      []attribute

	timestamp, level, traceID, spanID, traceparent, eventName string
	time, observedTime, severityNumber, severityText          string
	flags, dropped, bodyType, types                           string
}

// read replaces r, and reuses its memory. A header that cannot be the field that it names,
// such as a timestamp that is not a number, becomes an attribute rather than being lost.
func (r *record) read(defaults, headers event.Headers) {
	*r = record{
		resource: owner{attributes: r.resource.attributes[:0]}, scope: owner{attributes: r.scope.attributes[:0]},
		attributes: r.attributes[:0],
	}
	for _, list := range [...]event.Headers{defaults, headers} {
		for _, h := range list {
			switch field := r.fieldFor(h); {
			case field != nil:
				*field = h.Value
			case strings.HasPrefix(h.Key, ResourcePrefix):
				r.resource.attributes = append(r.resource.attributes, attribute{Header: h})
			case strings.HasPrefix(h.Key, scopePrefix):
				r.scope.attributes = append(r.scope.attributes, attribute{Header: h})
			default:
				r.attributes = append(r.attributes, attribute{Header: h})
			}
		}
	}
}

// fieldFor returns nil for an attribute.
func (r *record) fieldFor(h event.Header) *string {
	onlyIf := func(isValid bool, field *string) *string {
		if isValid {
			return field
		}
		return nil
	}
	switch h.Key {
	case headerTimestamp:
		millis, err := strconv.ParseUint(h.Value, 10, 64)
		return onlyIf(err == nil && millis <= math.MaxUint64/nanosPerMilli, &r.timestamp)
	case headerTraceID:
		return onlyIf(isHex(h.Value, traceIDSize), &r.traceID)
	case headerSpanID:
		return onlyIf(isHex(h.Value, spanIDSize), &r.spanID)
	case headerTraceparent:
		_, _, _, isValid := splitTraceparent(h.Value)
		return onlyIf(isValid, &r.traceparent)
	case headerLevel:
		return &r.level
	case headerEventName:
		return &r.eventName
	case headerTime:
		return &r.time
	case headerObservedTime:
		return &r.observedTime
	case headerSeverityNumber:
		return &r.severityNumber
	case headerSeverityText:
		return &r.severityText
	case headerFlags:
		return &r.flags
	case headerDropped:
		return &r.dropped
	case headerBodyType:
		return &r.bodyType
	case headerTypes:
		return &r.types
	case headerResourceSchema:
		return &r.resource.schema
	case headerResourceDropped:
		return &r.resource.dropped
	case headerResourceEntities:
		return &r.resource.entities
	case headerScopeName:
		return &r.scope.name
	case headerScopeVersion:
		return &r.scope.version
	case headerScopeSchema:
		return &r.scope.schema
	case headerScopeDropped:
		return &r.scope.dropped
	}
	return nil
}

// times returns nanoseconds since 1970. An event that did not come from OTLP is observed now.
func (r *record) times(now uint64) (happened, observed uint64) {
	happened, observed = unsigned(r.time, 64), unsigned(r.observedTime, 64)
	exact, millis := cmp.Or(happened, observed), unsigned(r.timestamp, 64)
	switch {
	case exact == 0:
		return millis * nanosPerMilli, now
	case r.timestamp == "":
		return 0, cmp.Or(observed, now)
	case exact/nanosPerMilli != millis:
		return millis * nanosPerMilli, observed
	}
	return happened, observed
}

func (r *record) severity() severity {
	if r.severityNumber != "" {
		number, err := strconv.ParseInt(r.severityNumber, 10, 32)
		if exact := (severity{int32(number), r.severityText}); err == nil && exact.level() == r.level {
			return exact
		}
	}
	return severityOf(r.level)
}

// trace returns the ids in hexadecimal, or "".
func (r *record) trace() (traceID, spanID string, flags uint64) {
	if r.traceparent == "" || r.traceID != "" {
		return r.traceID, r.spanID, unsigned(r.flags, 32)
	}
	traceID, spanID, flags, _ = splitTraceparent(r.traceparent)
	return traceID, cmp.Or(r.spanID, spanID), flags
}

// splitTraceparent reads version 0 of W3C's header.
func splitTraceparent(text string) (traceID, spanID string, flags uint64, ok bool) {
	version, rest, _ := strings.Cut(text, "-")
	traceID, rest, _ = strings.Cut(rest, "-")
	spanID, rest, _ = strings.Cut(rest, "-")
	flags, err := strconv.ParseUint(rest, 16, 8)
	return traceID, spanID, flags, err == nil && version == "00" && isHex(traceID, traceIDSize) && isHex(spanID, spanIDSize)
}

func isHex(text string, size int) bool {
	if len(text) != 2*size {
		return false
	}
	var id [traceIDSize]byte
	_, err := hex.Decode(id[:], []byte(text))
	return err == nil
}

// unsigned returns 0 unless text is a number of that many bits.
func unsigned(text string, bits int) uint64 {
	if text == "" { // the usual case, for which an error would be allocated
		return 0
	}
	number, err := strconv.ParseUint(text, 10, bits)
	if err != nil {
		return 0
	}
	return number
}
