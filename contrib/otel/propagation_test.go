package otel_test

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"

	"example.com/millrace/contrib/otel"
	"example.com/millrace/event"
	"example.com/millrace/producer"
	"example.com/millrace/sloghandler"
)

func TestATraceGoesFromALogCallToTheReceiver(t *testing.T) {
	agent, p := newProducer(t, producer.Config{})
	logger := slog.New(sloghandler.New(p, &sloghandler.Options{ContextHeaders: otel.Inject}))
	logger.InfoContext(inSpan(t.Context()), "traced")
	logger.InfoContext(t.Context(), "not traced")
	require.NoError(t, p.Flush(t.Context()))

	events := agent.Events()
	want := trace.SpanContextFromContext(inSpan(t.Context())).WithRemote(true)
	require.Equal(t, want, trace.SpanContextFromContext(otel.Extract(t.Context(), events[0].Headers)))
	require.NotContains(t, events[1].Headers.Map(), "traceparent")
}

func TestInjectReplacesAllOfAnEarlierTrace(t *testing.T) {
	headers := event.New(nil, map[string]string{"traceparent": "old", "tracestate": "vendor=old", "app": "shop"}).Headers
	require.Equal(t, map[string]string{"traceparent": traceparent, "app": "shop"}, otel.Inject(inSpan(t.Context()), headers).Map())
}

func TestExtractIgnoresLetterCaseAndMalformedHeaders(t *testing.T) {
	capitalized := event.Headers{{Key: "Traceparent", Value: traceparent}, {Key: "Tracestate", Value: "vendor=1"}}
	require.Equal(t, map[string]string{"traceparent": traceparent, "tracestate": "vendor=1"},
		otel.Inject(otel.Extract(t.Context(), capitalized), nil).Map())
	require.Equal(t, t.Context(), otel.Extract(t.Context(), event.Headers{{Key: "traceparent", Value: "00-nonsense"}}))
}
