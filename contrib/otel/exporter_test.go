package otel_test

import (
	"context"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/log"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	"go.opentelemetry.io/otel/sdk/resource"

	"example.com/millrace/contrib/otel"
	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
)

func records(bodies ...string) []sdklog.Record {
	all := make([]sdklog.Record, len(bodies))
	for i, body := range bodies {
		all[i].SetBody(attribute.StringValue(body))
	}
	return all
}

func TestRecordsBecomeJSONEventsWithHeaders(t *testing.T) {
	agent, p := newProducer(t, producer.Config{})
	exporter := otel.NewExporter(p, &otel.ExporterOptions{HeaderAttrs: []string{"service.name", "tenant", "absent"}})
	provider := sdklog.NewLoggerProvider(
		sdklog.WithProcessor(sdklog.NewBatchProcessor(exporter)),
		sdklog.WithResource(resource.NewSchemaless(attribute.String("service.name", "shop"), attribute.String("tenant", "none"))))

	var full, bare log.Record
	full.SetTimestamp(time.UnixMilli(1700000000123))
	full.SetSeverity(log.SeverityError3)
	full.SetSeverityText("critical")
	full.SetEventName("payment.failed")
	full.SetBody(attribute.StringValue("a \"quote\"\n\xff"))
	full.AddAttributes(attribute.Int("tenant", 7), attribute.Float64("ratio", math.NaN()),
		attribute.Map("card", attribute.ByteSlice("hash", []byte{1, 2}), attribute.BoolSlice("checks", []bool{true})))
	bare.SetObservedTimestamp(time.UnixMilli(1700000001000))
	provider.Logger("checkout").Emit(inSpan(t.Context()), full)
	provider.Logger("checkout").Emit(t.Context(), bare)
	require.NoError(t, provider.Shutdown(t.Context()))

	events := agent.Events()
	require.Len(t, events, 2)
	require.JSONEq(t, `{
		"time": "2023-11-14T22:13:20.123Z", "level": "ERROR", "severity_number": 19,
		"body": "a \"quote\"\n\ufffd", "event_name": "payment.failed",
		"attributes": {"tenant": 7, "ratio": "NaN", "card": {"hash": "AQI=", "checks": [true]}},
		"trace_id": "01000000000000000000000000000000", "span_id": "0200000000000000",
		"resource": {"service.name": "shop", "tenant": "none"}, "scope": "checkout"}`, string(events[0].Body))
	require.Equal(t, map[string]string{
		"timestamp": "1700000000123", "level": "ERROR", "traceparent": traceparent, "service.name": "shop", "tenant": "7",
	}, events[0].Headers.Map())
	require.JSONEq(t, `{"time": "2023-11-14T22:13:21Z", "resource": {"service.name": "shop", "tenant": "none"}, "scope": "checkout"}`,
		string(events[1].Body))
	require.Equal(t, map[string]string{"timestamp": "1700000001000", "service.name": "shop", "tenant": "none"}, events[1].Headers.Map())
}

func TestARecordThatIsTooLargeIsReportedAndTheOthersAreSent(t *testing.T) {
	agent, p := newProducer(t, producer.Config{})
	exporter := otel.NewExporter(p, nil)
	require.ErrorIs(t, exporter.Export(t.Context(), records("a", strings.Repeat("x", 5000), "b")), rpcclient.ErrTooLarge)
	require.NoError(t, exporter.ForceFlush(t.Context()))
	require.Len(t, agent.Events(), 2)
}

func TestExportWaitsForSpaceUntilItsContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent, p := newProducer(t, producer.Config{MaxEvents: 1})
		exporter := otel.NewExporter(p, nil)
		require.NoError(t, exporter.Export(t.Context(), records("a", "b", "c")))
		require.NoError(t, exporter.ForceFlush(t.Context()))
		require.Len(t, agent.Events(), 3)

		agent.Stop()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, exporter.Export(ctx, records("d", "e")), context.DeadlineExceeded)
		require.ErrorIs(t, exporter.Shutdown(ctx), context.DeadlineExceeded)

		require.NoError(t, exporter.Shutdown(ctx))
		require.NoError(t, exporter.ForceFlush(ctx))
		require.ErrorIs(t, exporter.Export(t.Context(), records("f")), sdklog.ErrExporterShutdown)
	})
}
