package otel_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"example.com/millrace/contrib/otel"
	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

func TestEachAttemptIsASpanUnderTheCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorder := tracetest.NewSpanRecorder()
		hooks := otel.Hooks(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)))
		agent, client := newAgent(t, rpcclient.WithHooks(hooks), rpcclient.WithName("orders"))
		ctx, began := inSpan(t.Context()), time.Now()

		agent.InjectNext(1, testserver.Delay(time.Second))
		require.NoError(t, client.AppendBatch(ctx, make([]event.Event, 3)))
		agent.InjectNext(1, testserver.Reject)
		require.Error(t, client.Append(ctx, event.Event{}))
		hooks.OnAttemptContext(ctx, rpcclient.Attempt{}) // a probe

		spans := recorder.Ended()
		require.Len(t, spans, 2)
		for _, span := range spans {
			require.Equal(t, trace.SpanContextFromContext(ctx), span.Parent())
			require.Contains(t, span.Attributes(), attribute.String("messaging.client.id", "orders"))
		}
		stored, rejected := spans[0], spans[1]
		require.Equal(t, []time.Time{began, began.Add(time.Second)}, []time.Time{stored.StartTime(), stored.EndTime()})
		require.Contains(t, stored.Attributes(), attribute.Int("messaging.batch.message_count", 3))
		require.Equal(t, codes.Unset, stored.Status().Code)
		require.Equal(t, codes.Error, rejected.Status().Code)
		require.Contains(t, rejected.Attributes(), attribute.String("error.type", "rejected"))
	})
}
