package producer_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
	"example.com/millrace/rpcserver"
	"example.com/millrace/testserver"
)

func standardEvent() event.Event {
	return event.NewText(strings.Repeat("x", 200), map[string]string{"host": "web-01", "app": "shop", "level": "INFO"})
}

func clientOfNullAgent(b *testing.B) rpcclient.RpcClient {
	b.Helper()
	discard := rpcserver.HandlerFunc(func(context.Context, []event.Event) error { return nil })
	client, err := rpcclient.NewAvro(testserver.New(b, testserver.WithHandler(discard), testserver.WithBatchLimit(rpcserver.DefaultBatchEvents)).Addr())
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, client.Close()) })
	return client
}

// BenchmarkSend times one event, from Send until it is stored.
func BenchmarkSend(b *testing.B) {
	for name, config := range map[string]producer.Config{"plain": {}, "with IDs": {IDHeader: "id"}} {
		b.Run(name, func(b *testing.B) {
			p, e, ctx := producer.New(clientOfNullAgent(b), config), standardEvent(), b.Context()
			b.ReportAllocs()
			b.ResetTimer()
			for range b.N { // b.Loop would stop the timer before Close
				if err := p.Send(ctx, e); err != nil {
					b.Fatal(err)
				}
			}
			require.NoError(b, p.Close(ctx))
		})
	}
}

// BenchmarkAppendBatch times one event of a batch of 100, for comparison.
func BenchmarkAppendBatch(b *testing.B) {
	client, events := clientOfNullAgent(b), slices.Repeat([]event.Event{standardEvent()}, 100)
	b.ResetTimer()
	for left := b.N; left > 0; left -= len(events) {
		if err := client.AppendBatch(b.Context(), events[:min(left, len(events))]); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkAppend times one event, sent alone or merged with those of other callers.
func BenchmarkAppend(b *testing.B) {
	for _, callers := range []int{1, 64} {
		b.Run(fmt.Sprint(callers, " callers"), func(b *testing.B) {
			sendConcurrently(b, callers, clientOfNullAgent(b).Append)
		})
	}
}

// BenchmarkSpool times one event, from Send through the disk until it is stored.
func BenchmarkSpool(b *testing.B) {
	for _, callers := range []int{1, 64} {
		b.Run(fmt.Sprint(callers, " callers"), func(b *testing.B) {
			p, err := producer.Open(clientOfNullAgent(b), producer.Config{SpoolDir: b.TempDir()})
			require.NoError(b, err)
			sendConcurrently(b, callers, p.Send)
			require.NoError(b, p.Close(b.Context()))
		})
	}
}

func sendConcurrently(b *testing.B, callers int, send func(context.Context, event.Event) error) {
	b.Helper()
	e, ctx := standardEvent(), b.Context()
	b.ReportAllocs()
	b.ResetTimer()
	var sending sync.WaitGroup
	for caller := range callers {
		sending.Go(func() {
			for n := caller; n < b.N; n += callers {
				if err := send(ctx, e); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	sending.Wait()
}
