package otel_test

import (
	"context"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/goleak"

	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

const traceparent = "00-01000000000000000000000000000000-0200000000000000-01"

// inSpan returns a context with the span that traceparent names.
func inSpan(ctx context.Context) context.Context {
	return trace.ContextWithSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}, TraceFlags: trace.FlagsSampled,
	}))
}

// newAgent returns an agent and its client, connected in memory.
func newAgent(t *testing.T, opts ...rpcclient.Option) (*testserver.Server, rpcclient.RpcClient) {
	t.Helper()
	network := new(testserver.Network)
	agent := testserver.New(t, testserver.WithNetwork(network))
	props := agent.Properties()
	props[rpcclient.KeyMaxEventSize] = "4096"
	client, err := rpcclient.New(props, append(opts, rpcclient.WithDialer(network.Dial))...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return agent, client
}

func newProducer(t *testing.T, config producer.Config) (*testserver.Server, *producer.Producer) {
	t.Helper()
	agent, client := newAgent(t)
	p := producer.New(client, config)
	t.Cleanup(func() { _ = p.Close(t.Context()) })
	return agent, p
}
