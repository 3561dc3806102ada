package otel

import (
	"context"
	"errors"
	"os"

	global "go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"example.com/millrace/rpcclient"
)

const scopeName = "example.com/millrace/contrib/otel"

// Hooks returns hooks for [rpcclient.WithHooks] that make a span of each attempt to
// store events, as a child of the span in the call's context. A producer's batch holds
// the events of many callers, so its attempts start traces of their own. Probes get no
// span. A nil provider means the global one.
func Hooks(provider trace.TracerProvider) rpcclient.Hooks {
	if provider == nil {
		provider = global.GetTracerProvider()
	}
	tracer := provider.Tracer(scopeName)
	return rpcclient.Hooks{OnAttemptContext: func(ctx context.Context, a rpcclient.Attempt) {
		if a.Events == 0 {
			return
		}
		_, span := tracer.Start(ctx, "flume send",
			trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(a.Start), trace.WithAttributes(attributesOf(a)...))
		if a.Err != nil {
			span.SetStatus(codes.Error, a.Err.Error())
		}
		span.End(trace.WithTimestamp(a.Start.Add(a.Duration)))
	}}
}

// attributesOf follows the semantic conventions for messaging, where they have a name.
func attributesOf(a rpcclient.Attempt) []attribute.KeyValue {
	attrs := []attribute.KeyValue{
		attribute.String("messaging.system", "flume"),
		attribute.String("messaging.operation.name", "send"),
		attribute.String("messaging.operation.type", "send"),
		attribute.Int("messaging.batch.message_count", a.Events),
		attribute.Int("flume.bytes", a.Bytes),
		attribute.Int("flume.retries", a.Retries),
		attribute.String("flume.host.name", a.Host.Name),
	}
	if a.Host.Host != "" {
		attrs = append(attrs, attribute.String("server.address", a.Host.Host), attribute.Int("server.port", a.Host.Port))
	}
	if a.Client != "" {
		attrs = append(attrs, attribute.String("messaging.client.id", a.Client))
	}
	if a.Err != nil {
		attrs = append(attrs, attribute.String("error.type", errorType(a.Err)), attribute.Int("flume.in_doubt", a.InDoubt))
	}
	return attrs
}

func errorType(err error) string {
	switch {
	case errors.Is(err, rpcclient.ErrRejected):
		return "rejected"
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		return "timeout"
	case errors.Is(err, context.Canceled):
		return "canceled"
	default:
		return "_OTHER"
	}
}
