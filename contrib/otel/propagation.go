package otel

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"example.com/millrace/event"
)

// Inject sets the W3C headers traceparent and tracestate from the span in ctx, if it
// has one. As append does, it may change the given headers, and returns the result.
// It can be the ContextHeaders of a sloghandler.Handler.
//
// It does not use the global propagator, which does nothing by default and may copy
// baggage into every stored event. For another format, use a [Carrier].
func Inject(ctx context.Context, headers event.Headers) event.Headers {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return headers
	}
	carrier := Carrier{Headers: headers}
	carrier.Headers.Delete("tracestate") // it would belong to the trace that is being replaced
	propagation.TraceContext{}.Inject(ctx, &carrier)
	return carrier.Headers
}

// Extract returns ctx with the span that headers name as its remote parent. It returns
// ctx itself if they name none, or are malformed.
func Extract(ctx context.Context, headers event.Headers) context.Context {
	return propagation.TraceContext{}.Extract(ctx, &Carrier{Headers: headers})
}

// A Carrier lets any propagator read and write an event's headers.
type Carrier struct{ Headers event.Headers }

var _ propagation.TextMapCarrier = (*Carrier)(nil)

// Get returns a header's value, or "". Letter case matters only if several headers
// match, since those that came over HTTP may be capitalized.
func (c *Carrier) Get(key string) string {
	if value, ok := c.Headers.Get(key); ok {
		return value
	}
	for _, h := range c.Headers {
		if strings.EqualFold(h.Key, key) {
			return h.Value
		}
	}
	return ""
}

// Set adds or replaces a header.
func (c *Carrier) Set(key, value string) { c.Headers.Set(key, value) }

// Keys returns the names of the headers.
func (c *Carrier) Keys() []string {
	keys := make([]string, len(c.Headers))
	for i, h := range c.Headers {
		keys[i] = h.Key
	}
	return keys
}
