package sloghandler_test

import (
	"context"
	"io"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
	"example.com/millrace/sloghandler"
)

// A nullClient stores everything at once, so that what is timed is the handler
// and the producer.
type nullClient struct{ rpcclient.RpcClient }

func (nullClient) AppendBatch(context.Context, []event.Event) error { return nil }
func (nullClient) BatchSize() int                                   { return 100 }

func logRequests(b *testing.B, h slog.Handler) {
	b.Helper()
	b.ReportAllocs()
	logger := slog.New(h).With("service", "checkout")
	for b.Loop() {
		logger.Info("request served", "method", "GET", "path", "/carts/8231/items", "status", 200, "bytes", 5123)
	}
}

func BenchmarkJSONHandlerToDiscard(b *testing.B) {
	logRequests(b, slog.NewJSONHandler(io.Discard, nil)) //nolint:sloglint // the formatting is what is timed
}

func BenchmarkHandler(b *testing.B) {
	for name, attrs := range map[string][]string{"plain": nil, "header attributes": {"service", "method"}} {
		b.Run(name, func(b *testing.B) {
			p := producer.New(nullClient{}, producer.Config{})
			h := sloghandler.New(p, &sloghandler.Options{HeaderAttrs: attrs, Fallback: slog.DiscardHandler})
			logRequests(b, h)
			require.NoError(b, p.Close(b.Context()))
			require.Zero(b, h.Stats(), "records that were not sent would flatter the figure")
		})
	}
}

func BenchmarkWriter(b *testing.B) {
	for name, line := range map[string]string{
		"json":    `{"level":"info","ts":1767225600.123,"msg":"request served","status":200}` + "\n",
		"console": "2026-01-01T00:00:00.123Z\tINFO\trequest served\t{\"status\": 200}\n",
		"plain":   "2026/01/01 00:00:00 request served with status 200\n",
	} {
		b.Run(name, func(b *testing.B) {
			p := producer.New(nullClient{}, producer.Config{})
			w, data := sloghandler.NewWriter(p, &sloghandler.WriterOptions{Fallback: io.Discard}), []byte(line)
			b.ReportAllocs()
			for b.Loop() {
				_, _ = w.Write(data)
			}
			require.NoError(b, p.Close(b.Context()))
		})
	}
}
