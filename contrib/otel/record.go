package otel

import (
	"context"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/log"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/trace"

	"example.com/millrace/event"
	"example.com/millrace/sloghandler"
)

// A recordEncoder turns log records into events, each valid until the next.
type recordEncoder struct {
	headerAttrs []string
	event       event.Event
	attrs       []attribute.KeyValue

	// Records nearly always share one resource, which is the largest part of each.
	resource     *resource.Resource
	resourceJSON string
}

func (c *recordEncoder) encode(r *sdklog.Record) event.Event {
	at, level := timeOf(r), levelOf(r)
	c.attrs = c.attrs[:0]
	for attr := range r.WalkAttributes {
		c.attrs = append(c.attrs, attr)
	}
	c.setHeaders(r, at, level)
	c.setBody(r, at, level)
	return c.event
}

func timeOf(r *sdklog.Record) time.Time {
	for _, t := range []time.Time{r.Timestamp(), r.ObservedTimestamp()} {
		if !t.IsZero() {
			return t
		}
	}
	return time.Now()
}

// levelOf prefers the number, since the text differs from one logger to the next.
func levelOf(r *sdklog.Record) string {
	severity := r.Severity()
	if severity < log.SeverityTrace1 || severity > log.SeverityFatal4 {
		return strings.ToUpper(r.SeverityText())
	}
	return strings.TrimRight(severity.String(), "234")
}

func (c *recordEncoder) setHeaders(r *sdklog.Record, at time.Time, level string) {
	headers := c.event.Headers[:0]
	headers.Set(sloghandler.TimestampHeader, strconv.FormatInt(at.UnixMilli(), 10))
	if level != "" {
		headers.Set(sloghandler.LevelHeader, level)
	}
	for _, name := range c.headerAttrs {
		if value, ok := c.attribute(r, attribute.Key(name)); ok {
			headers.Set(name, value.String())
		}
	}
	span := trace.NewSpanContext(trace.SpanContextConfig{TraceID: r.TraceID(), SpanID: r.SpanID(), TraceFlags: r.TraceFlags()})
	if span.IsValid() {
		headers = Inject(trace.ContextWithSpanContext(context.Background(), span), headers)
	}
	c.event.Headers = headers
}

func (c *recordEncoder) attribute(r *sdklog.Record, key attribute.Key) (attribute.Value, bool) {
	for _, attr := range c.attrs {
		if attr.Key == key {
			return attr.Value, true
		}
	}
	return r.Resource().Set().Value(key)
}

func (c *recordEncoder) setBody(r *sdklog.Record, at time.Time, level string) {
	c.event.Body = append(at.UTC().AppendFormat(append(c.event.Body[:0], `{"time":"`...), time.RFC3339Nano), '"')
	c.addString("level", level)
	if r.Severity() != log.SeverityUndefined {
		c.addJSON("severity_number", strconv.Itoa(int(r.Severity())))
	}
	if r.Body().Type() != attribute.EMPTY {
		c.addJSON("body", valueJSON(r.Body()))
	}
	c.addString("event_name", r.EventName())
	c.addJSON("attributes", objectJSON(c.attrs))
	if r.TraceID().IsValid() {
		c.addString("trace_id", r.TraceID().String())
	}
	if r.SpanID().IsValid() {
		c.addString("span_id", r.SpanID().String())
	}
	if r.Resource() != c.resource {
		c.resource, c.resourceJSON = r.Resource(), objectJSON(r.Resource().Attributes())
	}
	c.addJSON("resource", c.resourceJSON)
	c.addString("scope", r.InstrumentationScope().Name)
	c.event.Body = append(c.event.Body, '}')
}

// addString adds a member to the body, unless value is empty.
func (c *recordEncoder) addString(key, value string) {
	if value != "" {
		c.addJSON(key, valueJSON(attribute.StringValue(value)))
	}
}

// addJSON adds a member to the body, unless value is empty. key needs no escaping.
func (c *recordEncoder) addJSON(key, value string) {
	if value == "" {
		return
	}
	for _, part := range []string{`,"`, key, `":`, value} {
		c.event.Body = append(c.event.Body, part...)
	}
}

// valueJSON encodes v as OpenTelemetry specifies for protocols other than OTLP. String
// follows that, but quotes text, bytes and NaN only inside an array or a map.
func valueJSON(v attribute.Value) string {
	array := attribute.SliceValue(v).String()
	return array[1 : len(array)-1]
}

// objectJSON returns "" for no attributes.
func objectJSON(attrs []attribute.KeyValue) string {
	if len(attrs) == 0 {
		return ""
	}
	return attribute.MapValue(attrs...).String()
}
