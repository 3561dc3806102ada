package otlp

import (
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"example.com/millrace/agent/internal/jsonscan"
	"example.com/millrace/event"
)

// maxCachedTypes bounds the cache of an [Encoder], in bytes of text.
const maxCachedTypes = 256 << 10

// An Encoder makes requests of events. Any event can be a record, so it never fails. The
// zero Encoder is ready for one goroutine to use.
type Encoder struct {
	// Defaults are headers for the events that lack them.
	Defaults event.Headers

	out      valueWriter
	records  [2]record // the current one and the previous, swapped for each event
	sorted   []attribute
	protobuf []byte // what AppendJSON translates

	// A program logs the same few sets of attributes again and again.
	types     map[string]map[string]valueType
	typesSize int
}

// AppendJSON is like [Encoder.Append] for OTLP's JSON.
func (e *Encoder) AppendJSON(dst []byte, events []event.Event) []byte {
	e.protobuf = e.Append(e.protobuf[:0], events)
	return new(parser).appendJSON(dst, e.protobuf, requestSchema)
}

// Append appends an ExportLogsServiceRequest. The records keep the order of events, and
// neighbours share their resource and scope where those are equal.
func (e *Encoder) Append(dst []byte, events []event.Event) []byte {
	e.out.buf = dst
	now := uint64(time.Now().UnixNano())
	var resourceLogs, scopeLogs int
	r, previous := &e.records[0], &e.records[1]
	for i := range events {
		r, previous = previous, r
		r.read(e.Defaults, events[i].Headers)
		e.setTypes(r)
		newResource := i == 0 || !r.resource.equals(&previous.resource)
		newScope := newResource || !r.scope.equals(&previous.scope)
		if newScope && i > 0 {
			e.endGroup(scopeLogs, &previous.scope)
		}
		if newResource {
			if i > 0 {
				e.endGroup(resourceLogs, &previous.resource)
			}
			resourceLogs = e.out.begin(requestResourceLogs)
			e.resource(&r.resource)
		}
		if newScope {
			scopeLogs = e.out.begin(groupItems)
			e.scope(&r.scope)
		}
		e.record(r, events[i].Body, now)
	}
	if len(events) > 0 {
		e.endGroup(scopeLogs, &r.scope)
		e.endGroup(resourceLogs, &r.resource)
	}
	dst, e.out.buf = e.out.buf, nil
	return dst
}

func (e *Encoder) setTypes(r *record) {
	if r.types == "" {
		return
	}
	types, isCached := e.types[r.types]
	if !isCached {
		types = e.parseTypes(r.types)
	}
	for _, list := range [...][]attribute{r.resource.attributes, r.scope.attributes, r.attributes} {
		for i := range list {
			list[i].as = types[list[i].Key]
		}
	}
}

func (e *Encoder) parseTypes(text string) (types map[string]valueType) {
	_ = json.Unmarshal([]byte(text), &types) // a header without a type is a string
	if e.types == nil || e.typesSize > maxCachedTypes {
		e.types, e.typesSize = map[string]map[string]valueType{}, 0
	}
	e.types[strings.Clone(text)] = types
	e.typesSize += len(text)
	return types
}

func (e *Encoder) endGroup(start int, o *owner) {
	e.text(groupSchema, o.schema)
	e.out.end(start)
}

func (e *Encoder) resource(o *owner) {
	start := e.out.begin(groupOwner)
	e.attributes(resourceAttributes, o.attributes, ResourcePrefix)
	e.out.numberIfSet(resourceDropped, unsigned(o.dropped, 32))
	if o.entities != "" {
		if entities, err := fromJSON(nil, []byte(jsonscan.ValidUTF8(o.entities)), entitiesSchema); err == nil {
			e.out.buf = append(e.out.buf, entities...)
		}
	}
	e.out.end(start)
}

func (e *Encoder) scope(o *owner) {
	start := e.out.begin(groupOwner)
	e.text(scopeName, o.name)
	e.text(scopeVersion, o.version)
	e.attributes(scopeAttributes, o.attributes, scopePrefix)
	e.out.numberIfSet(scopeDropped, unsigned(o.dropped, 32))
	e.out.end(start)
}

func (e *Encoder) record(r *record, body []byte, now uint64) {
	happened, observed := r.times(now)
	severity := r.severity()
	traceID, spanID, flags := r.trace()

	start := e.out.begin(groupItems)
	e.out.numberIfSet(recordTime, happened)
	e.out.numberIfSet(recordSeverityNumber, uint64(severity.number))
	e.text(recordSeverityText, severity.text)
	e.out.body(body, valueType(r.bodyType))
	e.attributes(recordAttributes, r.attributes, escapePrefix)
	e.out.numberIfSet(recordDropped, unsigned(r.dropped, 32))
	e.out.numberIfSet(recordFlags, flags)
	e.id(recordTraceID, traceID)
	e.id(recordSpanID, spanID)
	e.out.numberIfSet(recordObservedTime, observed)
	e.text(recordEventName, r.eventName)
	e.out.end(start)
}

// attributes writes list without the prefix of its names. Names must be unique, so the last
// of a repeated header wins. It sorts to find those, as the order has no meaning.
func (e *Encoder) attributes(t tag, list []attribute, prefix string) {
	byName := func(a attribute, name string) int { return strings.Compare(a.Key, name) }
	e.sorted = append(e.sorted[:0], list...)
	slices.SortStableFunc(e.sorted, func(a, b attribute) int { return byName(a, b.Key) })
	for i, a := range e.sorted {
		if i+1 < len(e.sorted) && e.sorted[i+1].Key == a.Key {
			continue
		}
		name, hasPrefix := strings.CutPrefix(a.Key, prefix)
		if hasPrefix && prefix == escapePrefix && !strings.HasPrefix(name, prefix) {
			// An interceptor may have set the header that this attribute was not allowed to be.
			if _, isTaken := slices.BinarySearchFunc(e.sorted, name, byName); isTaken {
				name = a.Key
			}
		}
		start := e.out.begin(t)
		e.text(pairKey, name)
		e.out.value(pairValue, []byte(a.Value), a.as)
		e.out.end(start)
	}
}

func (e *Encoder) text(t tag, text string) {
	if text != "" {
		e.out.text(t, jsonscan.ValidUTF8(text))
	}
}

func (e *Encoder) id(t tag, digits string) {
	if digits != "" {
		var id [traceIDSize]byte
		size, _ := hex.Decode(id[:], []byte(digits)) // checked by record.read
		e.out.bytes(t, id[:size])
	}
}
