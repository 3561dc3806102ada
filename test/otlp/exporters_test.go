//go:build otlp

package otlp

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploggrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploghttp"
	"go.opentelemetry.io/otel/log"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/trace"

	"example.com/millrace/agent/test/internal/agentproc"
)

const token = "a-token"

// exporters has OpenTelemetry's Go exporters, which have no JSON.
var exporters = map[string]func(ctx context.Context, addr string) (sdklog.Exporter, error){
	"grpc": func(ctx context.Context, addr string) (sdklog.Exporter, error) {
		return otlploggrpc.New(ctx, otlploggrpc.WithEndpointURL("http://"+addr), otlploggrpc.WithCompressor("gzip"),
			otlploggrpc.WithHeaders(map[string]string{"authorization": "Bearer " + token}), otlploggrpc.WithTimeout(time.Minute),
			otlploggrpc.WithRetry(otlploggrpc.RetryConfig{Enabled: true, InitialInterval: time.Second, MaxInterval: time.Second}))
	},
	"http/protobuf": func(ctx context.Context, addr string) (sdklog.Exporter, error) {
		return otlploghttp.New(ctx, otlploghttp.WithEndpointURL("http://"+addr+"/v1/logs"), otlploghttp.WithCompression(otlploghttp.GzipCompression),
			otlploghttp.WithHeaders(map[string]string{"authorization": "Bearer " + token}),
			otlploghttp.WithRetry(otlploghttp.RetryConfig{Enabled: true, InitialInterval: time.Second, MaxInterval: time.Second}))
	},
}

// emit sends a batch of numbered records through the SDK.
func emit(ctx context.Context, protocol, addr string, count int) error {
	exporter, err := exporters[protocol](ctx, addr)
	if err != nil {
		return err
	}
	provider := sdklog.NewLoggerProvider(
		sdklog.WithResource(resource.NewSchemaless(attribute.String("service.name", "shop"))),
		sdklog.WithProcessor(sdklog.NewBatchProcessor(exporter, sdklog.WithExportInterval(time.Hour), sdklog.WithExportTimeout(time.Minute))))
	inSpan := trace.ContextWithSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}}))
	for i := range count {
		var r log.Record
		r.SetTimestamp(time.Unix(1700000000, 123456789))
		r.SetObservedTimestamp(time.Unix(1700000001, 1))
		r.SetSeverity(log.SeverityWarn2)
		r.SetBody(attribute.StringValue(fmt.Sprint("line ", i)))
		r.AddAttributes(attribute.Int("number", i), attribute.Float64("ratio", 2))
		provider.Logger("cart").Emit(inSpan, r)
	}
	return errors.Join(provider.ForceFlush(ctx), provider.Shutdown(ctx))
}

func TestTheRecipeDeliversWhatTheExportersWould(t *testing.T) {
	const count = 100
	for in := range exporters {
		t.Run(in, func(t *testing.T) {
			direct, through := startCollector(t, nil), startCollector(t, nil)
			addr := map[string]string{"grpc": direct.grpcAddr, "http/protobuf": direct.httpAddr}[in]
			require.NoError(t, emit(t.Context(), in, addr, count))
			require.NoError(t, emit(t.Context(), in, startAgent(t, through.sinkKeys("grpc")).addr, count))
			assert.Equal(t, direct.await(t, count), through.await(t, count))
		})
	}
}

func TestExportersRetryWhileTheChannelIsFull(t *testing.T) {
	const capacity = 10
	for in := range exporters {
		t.Run(in, func(t *testing.T) {
			t.Parallel()
			var isUp atomic.Bool
			c := startCollector(t, func(plog.Logs) error {
				if !isUp.Load() {
					return errors.New("the queue is full")
				}
				return nil
			})
			a := startAgent(t, c.sinkKeys(in)+fmt.Sprintf("a1.sources.r1.auth.token = %s\n"+
				"a1.channels.c1.capacity = %d\na1.channels.c1.transactionCapacity = %[2]d\na1.channels.c1.keep-alive = 0\n", token, capacity))
			require.NoError(t, emit(t.Context(), in, a.addr, capacity))

			retried := make(chan error, 1)
			go func() { retried <- emit(t.Context(), in, a.addr, capacity) }()
			require.NoError(t, agentproc.Poll(t.Context(), func() (bool, error) {
				metrics, err := a.Metrics(t.Context())
				if err != nil {
					return false, err
				}
				calls, err := metrics.Count("SOURCE.r1", "AppendBatchReceivedCount")
				return calls > 2, err
			}))
			isUp.Store(true)
			require.NoError(t, <-retried)

			require.NoError(t, emit(t.Context(), in, a.addr, 5*capacity), "a batch that is larger than the channel")
			assert.Len(t, c.await(t, 7*capacity), 7*capacity)
		})
	}
}
